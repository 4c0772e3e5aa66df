// Synchronous circuits, and a simulator that runs one stimulus in each bit of a machine word.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace stridescope::kernels {

// Twice a variable's index, plus one for its complement. Literal 0 is false and literal 1 is true.
using Literal = std::uint32_t;

struct Latch {
  Literal next = 0;
  bool initial = false;
  bool uninitialized = false;  // The circuit gives no reset value, so `initial` is a convention.
};

struct AndGate {
  Literal left = 0, right = 0;
};

// An and-inverter graph. Variable 0 is the constant; the inputs, the latches and the gates follow in that order,
// and a gate reads only earlier variables.
struct Circuit {
  std::uint32_t input_count = 0;
  std::vector<Latch> latches;
  std::vector<AndGate> gates;
  std::vector<Literal> outputs;
  std::vector<Literal> bad_states, constraints;  // An AssertionMonitor checks these.
  std::map<std::string, std::string> names;      // By position as AIGER writes it: "i0", "l3", "o1", "b0", "c0".

  Literal input(std::size_t index) const { return static_cast<Literal>(2 * (1 + index)); }
  Literal latch(std::size_t index) const { return input(input_count + index); }
  Literal gate(std::size_t index) const { return latch(latches.size() + index); }
  std::size_t variable_count() const { return 1 + std::size_t{input_count} + latches.size() + gates.size(); }
};

inline constexpr std::size_t kMaxCircuitVariables = 8'000'000;  // Inputs, latches and gates together.
inline constexpr std::size_t kMaxStimuli = std::size_t{1} << 26;

namespace logic {
struct Job;
}

// Runs a batch of stimuli from the reset state. Each call continues where the last one stopped.
//
// Signals travel as rows of words() words: stimulus s is bit s % 32 of word s / 32. A buffer holds the rows of its
// first cycle, then those of the next. Bits past the last stimulus mean nothing.
// A buffer of the wrong size throws std::invalid_argument.
class LogicSimulator {
 public:
  virtual ~LogicSimulator() = default;

  // `inputs` has a row for each input and cycle. `trace`, unless empty, receives a row for each probe and cycle.
  void run(std::span<const std::uint32_t> inputs, std::size_t cycles, std::span<std::uint32_t> trace = {});

  // As run(), on inputs that depend only on the seed, the stimulus, the cycle and the input's position.
  void run_random(std::uint64_t seed, std::size_t cycles, std::span<std::uint32_t> trace = {});

  // Keeps an input at a value in later calls of run_random(), or with none makes it random again.
  void hold(std::size_t input, std::optional<bool> value);

  // For each stimulus, a 63-bit checksum of every output in every cycle so far.
  std::vector<std::uint64_t> signatures() const;

  std::size_t words() const { return (stimuli_ + 31) / 32; }

 protected:
  LogicSimulator(const Circuit& circuit, std::size_t stimuli, std::span<const Literal> probes);

 private:
  void advance(logic::Job job, std::span<std::uint32_t> trace);
  virtual void execute(const logic::Job& job) = 0;
  virtual void read_state_row(std::size_t row, std::span<std::uint32_t> words) const = 0;

  std::size_t stimuli_, input_count_, output_count_, probe_count_;
  std::uint64_t cycle_ = 0;
  std::vector<std::uint8_t> held_;
};

// A simulator on the CPU, with oneTBB's threads. `probes` are the signals that a trace records, before each cycle's
// latches are committed. Throws std::invalid_argument if the circuit breaks the rules above or a limit is passed.
std::unique_ptr<LogicSimulator> make_logic_simulator(const Circuit& circuit, std::size_t stimuli,
                                                     std::span<const Literal> probes = {});

}  // namespace stridescope::kernels
