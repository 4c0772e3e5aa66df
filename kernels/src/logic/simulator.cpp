// What the back ends share on the host: checks, the cycle count and the signatures.
#include <algorithm>
#include <stdexcept>

#include "logic/semantics.hpp"
#include "stridescope/kernels/logic.hpp"

namespace stridescope::kernels {
namespace {

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(std::string("logic simulator: ") + message);
}

// Divides, because the product might overflow.
bool holds(std::size_t size, std::size_t cycles, std::size_t words_per_cycle) {
  return words_per_cycle == 0 ? size == 0 : size % words_per_cycle == 0 && size / words_per_cycle == cycles;
}

}  // namespace

LogicSimulator::LogicSimulator(const Circuit& circuit, std::size_t stimuli, std::span<const Literal> probes)
    : stimuli_(stimuli),
      input_count_(circuit.input_count),
      output_count_(circuit.outputs.size()),
      probe_count_(probes.size()) {
  require(stimuli >= 1 && stimuli <= kMaxStimuli, "the number of stimuli must be from 1 to kMaxStimuli");
  require(circuit.variable_count() - 1 <= kMaxCircuitVariables, "the circuit is larger than kMaxCircuitVariables");
  for (std::size_t i = 0; i < circuit.gates.size(); ++i) {
    require(std::max(circuit.gates[i].left, circuit.gates[i].right) < circuit.gate(i),
            "a gate reads itself or a later variable");
  }
  const auto exists = [&](Literal literal) { return literal / 2 < circuit.variable_count(); };
  require(std::ranges::all_of(circuit.latches, exists, &Latch::next), "a latch reads a variable that does not exist");
  require(std::ranges::all_of(circuit.outputs, exists), "an output reads a variable that does not exist");
  require(std::ranges::all_of(probes, exists), "a probe reads a variable that does not exist");
}

void LogicSimulator::run(std::span<const std::uint32_t> inputs, std::size_t cycles, std::span<std::uint32_t> trace) {
  require(holds(inputs.size(), cycles, input_count_ * words()), "`inputs` must hold cycles x inputs x words() words");
  advance({.cycles = cycles, .inputs = inputs.data()}, trace);
}

void LogicSimulator::run_random(std::uint64_t seed, std::size_t cycles, std::span<std::uint32_t> trace) {
  advance({.cycles = cycles, .seed_key = logic::mix64(seed), .held = held_.empty() ? nullptr : held_.data()}, trace);
}

void LogicSimulator::hold(std::size_t input, std::optional<bool> value) {
  require(input < input_count_, "the input to hold does not exist");
  held_.resize(input_count_, logic::kNotHeld);
  held_[input] = value ? *value : logic::kNotHeld;
}

void LogicSimulator::advance(logic::Job job, std::span<std::uint32_t> trace) {
  require(trace.empty() || holds(trace.size(), job.cycles, probe_count_ * words()),
          "`trace` must be empty or hold cycles x probes x words() words");
  if (job.cycles == 0) return;
  job.trace = trace.empty() ? nullptr : trace.data();
  job.first_cycle = cycle_;
  job.first_ring_row = logic::ring_start(cycle_, output_count_);
  job.words = words();
  execute(job);
  cycle_ += job.cycles;
}

std::vector<std::uint64_t> LogicSimulator::signatures() const {
  std::vector<std::uint64_t> signatures(stimuli_);
  std::vector<std::uint32_t> row(words());
  const std::uint32_t oldest = logic::ring_start(cycle_, output_count_);
  for (std::uint32_t age = 0; age < logic::kSignatureRows; ++age) {
    read_state_row(logic::ring_row(oldest, age), row);
    for (std::size_t i = 0; i < stimuli_; ++i) signatures[i] = signatures[i] << 1 | (row[i / 32] >> i % 32 & 1);
  }
  return signatures;
}

}  // namespace stridescope::kernels
