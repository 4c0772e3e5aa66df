#include "logic/command/simulate.hpp"

#include <algorithm>
#include <array>
#include <iomanip>

#include "logic/checked_simulator.hpp"
#include "logic/command/files.hpp"
#include "logic/command/stimuli.hpp"
#include "logic/text.hpp"
#include "stridescope/kernels/logic_io.hpp"
#ifdef STRIDESCOPE_LOGIC_CUDA
#include "stridescope/kernels/logic_cuda.hpp"
#endif

namespace stridescope::kernels::logic {
namespace {

std::string read_circuit_file(const std::string& path) {
  constexpr std::size_t kChunk = 1 << 20, kMostChunks = 512;
  std::ifstream file;
  open(file, path);
  std::string bytes;
  while (file) {
    const std::size_t size = bytes.size();
    if (size == kMostChunks * kChunk) throw std::runtime_error(path + ": a circuit file must be under 512 MiB");
    bytes.resize(size + kChunk);
    bytes.resize(size + static_cast<std::size_t>(file.read(bytes.data() + size, kChunk).gcount()));
  }
  return bytes;
}

// Comments, and then the header of a stimulus.
void list_signals(const Circuit& circuit, const InputTable& inputs, std::ostream& out) {
  constexpr std::array kKinds = {"input     ", "latch     ", "output    ", "assertion ", "constraint"};
  const auto shown = [](std::string name) {
    std::ranges::replace_if(name, std::not_fn(is_printable), '?');
    return name;
  };
  std::string header;
  for (const Bus& bus : buses_of(signals_of(circuit))) {
    const bool is_input = bus.kind() == SignalKind::input;
    const bool is_read =
        is_input && std::ranges::any_of(bus.bits, [&](const Signal& bit) { return inputs.is_read(bit); });
    out << "# " << kKinds[static_cast<std::size_t>(bus.kind())] << ' ' << shown(bus.name) << bus.range()
        << (is_input && !is_read ? " (not read, so it needs no column)\n" : "\n");
    if (is_read) header += (header.empty() ? "" : " ") + shown(bus.label());
  }
  if (!header.empty()) out << header << '\n';
}

// The text trace and the VCD, as far as the options ask for them.
class Traces {
 public:
  Traces(const Options& options, const Circuit& circuit, bool as_text, std::ostream& out)
      : options_(options), out_(out) {
    if (as_text) add(make_text_writer(out, circuit));
    if (options.vcd.empty()) return;
    add(make_vcd_writer(vcd_, circuit, options.signals));
    const auto is_vcd = [&](const std::string& path) {
      std::error_code missing;
      return std::filesystem::equivalent(path, options.vcd, missing);
    };
    if (is_vcd(options.circuit) || std::ranges::any_of(options.stimulus_files, is_vcd)) {
      throw std::runtime_error("--vcd would overwrite the input file " + options.vcd);
    }
  }

  const std::vector<Literal>& probes() const { return probes_; }

  // The VCD is opened late, so that a run that fails at once leaves an earlier one in place.
  void open_vcd() {
    if (!options_.vcd.empty() && !vcd_.is_open()) open(vcd_, options_.vcd);
  }

  void write_cycle(ProbeValues values) {
    for (const auto& [writer, first_probe] : writers_)
      writer->write_cycle({values.first_row + first_probe * values.words, values.words, values.stimulus});
  }

  void flush() {
    if (!out_.flush()) throw std::runtime_error("cannot write to standard output");
    if (vcd_.is_open() && !vcd_.flush()) throw std::runtime_error("cannot write to " + options_.vcd);
  }

  void finish() {
    open_vcd();
    for (const auto& entry : writers_) entry.first->finish();
    flush();
  }

 private:
  void add(std::unique_ptr<TraceWriter> writer) {
    const std::vector<Literal> probes = writer->probes();
    writers_.emplace_back(std::move(writer), probes_.size());
    probes_.insert(probes_.end(), probes.begin(), probes.end());
  }

  const Options& options_;
  std::ostream& out_;
  std::ofstream vcd_;
  std::vector<std::pair<std::unique_ptr<TraceWriter>, std::size_t>> writers_;
  std::vector<Literal> probes_;
};

std::unique_ptr<LogicSimulator> make_simulator(const Options& options, const Circuit& circuit, std::size_t stimuli,
                                               std::span<const Literal> probes) {
  if (!options.cuda) return make_logic_simulator(circuit, stimuli, probes);
#ifdef STRIDESCOPE_LOGIC_CUDA
  return cuda::make_logic_simulator(circuit, stimuli, probes);
#else
  throw std::runtime_error("--cuda: this program was built without CUDA");
#endif
}

struct Outcome {
  std::uint64_t cycles = 0;
  std::optional<AssertionFailure> failure;
  std::size_t excused = 0;
  std::vector<std::uint64_t> signatures;
};

// One pass over the cycles, which ends with the first in which an assertion fails.
class Passes {
 public:
  Passes(const Options& options, const Circuit& circuit, std::size_t input_words)
      : options_(options), circuit_(circuit), input_words_(input_words) {}

  Outcome run(const Feed& feed, std::size_t stimuli, Traces* traces, std::size_t shown) const {
    AssertionMonitor monitor(options_.no_assertions ? Circuit() : circuit_, stimuli);
    std::vector<Literal> probes = monitor.probes();
    if (traces) probes.insert(probes.end(), traces->probes().begin(), traces->probes().end());
    const auto simulator = make_simulator(options_, circuit_, stimuli, probes);
    const std::size_t words = simulator->words(), trace_words = probes.size() * words;
    const std::size_t chunk = cycles_per_buffer(input_words_ + trace_words);
    std::vector<std::uint32_t> trace(chunk * trace_words);
    const std::uint64_t limit = options_.cycles.value_or(UINT64_MAX);
    std::uint64_t done = 0;
    while (done < limit && !monitor.failure()) {
      const std::size_t room = std::min<std::uint64_t>(chunk, limit - done);
      const std::size_t cycles = feed(*simulator, room, {trace.data(), room * trace_words});
      if (cycles == 0) break;
      if (traces) traces->open_vcd();
      for (std::size_t cycle = 0; cycle < cycles && trace_words > 0 && !monitor.failure(); ++cycle) {
        const std::uint32_t* const rows = trace.data() + cycle * trace_words;
        monitor.check_cycle(rows);
        if (traces) traces->write_cycle({rows + monitor.probes().size() * words, words, shown});
      }
      if (traces) traces->flush();
      done += cycles;
    }
    if (traces) traces->finish();
    return {done, monitor.failure(), monitor.excused(),
            options_.signatures ? simulator->signatures() : std::vector<std::uint64_t>()};
  }

 private:
  const Options& options_;
  const Circuit& circuit_;
  std::size_t input_words_;
};

std::string describe(const AssertionFailure& failure, const Circuit& circuit, const Stimuli& stimuli) {
  const std::string position = 'b' + std::to_string(failure.assertion);
  const auto name = circuit.names.find(position);
  return "assertion " + (name == circuit.names.end() ? position : excerpt(name->second)) + " fails in cycle " +
         std::to_string(failure.cycle) + " of " + stimuli.name(failure.stimulus);
}

}  // namespace

bool simulate(const Options& options, std::istream& in, std::ostream& out, std::ostream& notes) {
  const Circuit circuit = parse_aiger(read_circuit_file(options.circuit), options.circuit);
  const InputTable inputs(circuit);
  if (options.list) return list_signals(circuit, inputs, out), true;
  if (const auto count = std::ranges::count(circuit.latches, true, &Latch::uninitialized)) {
    notes << options.circuit << ": note: latches without a reset value start at 0 (" << count << " of them)\n";
  }
  const std::unique_ptr<Stimuli> stimuli = open_stimuli(options, inputs, in);
  if (options.shown >= stimuli->count()) {
    throw std::runtime_error("--show: the stimuli are numbered from 0 to " + std::to_string(stimuli->count() - 1));
  }
  Traces traces(options, circuit, !options.signatures && !options.quiet, out);
  const Passes passes(options, circuit, stimuli->words_per_cycle());

  // The trace follows the stimulus that fails, and only a pass over all of them can tell which that is.
  const bool checks = !circuit.bad_states.empty() && !options.no_assertions;
  const bool searches = checks && (stimuli->count() > 1 || options.signatures);
  const Outcome outcome =
      passes.run(stimuli->all(searches), stimuli->count(), searches ? nullptr : &traces, options.shown);
  if (searches && outcome.failure) {
    Traces of_failure(options, circuit, !options.quiet, out);
    passes.run(stimuli->one(outcome.failure->stimulus), 1, &of_failure, 0);
  } else if (searches && !traces.probes().empty()) {
    passes.run(stimuli->one(options.shown), 1, &traces, 0);
  }
  if (outcome.failure) {
    notes << options.circuit << ": " << describe(*outcome.failure, circuit, *stimuli) << "; the trace ends there\n";
    return false;
  }

  if (stimuli->count() > 1 && !options.signatures && !traces.probes().empty()) {
    notes << "note: the trace is that of stimulus " << options.shown << "; --signatures covers them all\n";
  }
  if (outcome.excused > 0) {
    notes << "note: " << outcome.excused << " of " << stimuli->count()
          << " stimuli broke a constraint, and were not checked from then on\n";
  }
  if (outcome.cycles == 0 && options.cycles != 0) notes << "note: no cycle was read from the stimulus\n";
  out << std::hex << std::setfill('0');
  for (std::uint64_t signature : outcome.signatures) out << std::setw(16) << signature << '\n';
  traces.flush();
  return true;
}

}  // namespace stridescope::kernels::logic
