#include "logic/checked_simulator.hpp"

namespace stridescope::kernels::logic {

CheckedSimulator::CheckedSimulator(const Circuit& circuit, std::size_t stimuli, std::span<const Literal> watched,
                                   const Make& make)
    : monitor_(circuit, std::min(stimuli, kMaxStimuli)),
      inputs_(circuit.input_count),
      probes_(monitor_.probes().size() + watched.size()) {
  std::vector<Literal> probes = monitor_.probes();
  probes.insert(probes.end(), watched.begin(), watched.end());
  simulator_ = make(circuit, stimuli, probes);
}

void CheckedSimulator::run(std::size_t cycles, const Inputs& inputs, std::uint64_t seed, const Watcher& watcher) {
  const std::size_t words = simulator_->words();
  const std::size_t trace_words = watcher || !monitor_.probes().empty() ? probes_ * words : 0;
  const std::size_t chunk = std::min(cycles, cycles_per_buffer(trace_words + (inputs ? inputs_ * words : 0)));
  std::vector<std::uint32_t> buffer(chunk * trace_words);
  for (std::size_t first = 0; first < cycles; first += chunk) {
    const std::size_t count = std::min(chunk, cycles - first);
    const std::span trace(buffer.data(), count * trace_words);
    inputs ? simulator_->run(inputs(first, count), count, trace) : simulator_->run_random(seed, count, trace);
    for (std::size_t cycle = 0; cycle < count && trace_words > 0; ++cycle) {
      monitor_.check_cycle(&trace[cycle * trace_words]);
      if (watcher) watcher(first + cycle, trace.data() + cycle * trace_words + monitor_.probes().size() * words);
    }
  }
}

}  // namespace stridescope::kernels::logic
