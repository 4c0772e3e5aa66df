// A simulator with its assertions checked, for the interfaces of other languages.
#pragma once

#include <functional>

#include "stridescope/kernels/logic_signals.hpp"

namespace stridescope::kernels::logic {

// Inputs and traces pass through buffers of about a megabyte, however many cycles there are.
constexpr std::size_t cycles_per_buffer(std::size_t words_per_cycle) { return 1 + (1 << 18) / (1 + words_per_cycle); }

class CheckedSimulator {
 public:
  using Make = std::function<std::unique_ptr<LogicSimulator>(const Circuit&, std::size_t, std::span<const Literal>)>;
  // Gives the input rows of some cycles, counted from the start of the call.
  using Inputs = std::function<std::span<const std::uint32_t>(std::size_t first, std::size_t cycles)>;
  // Takes the rows of the watched signals in one cycle.
  using Watcher = std::function<void(std::size_t cycle, const std::uint32_t* rows)>;

  CheckedSimulator(const Circuit& circuit, std::size_t stimuli, std::span<const Literal> watched, const Make& make);

  LogicSimulator& simulator() const { return *simulator_; }
  const std::optional<AssertionFailure>& failure() const { return monitor_.failure(); }

  // Without `inputs` they are random.
  void run(std::size_t cycles, const Inputs& inputs, std::uint64_t seed, const Watcher& watcher);

 private:
  AssertionMonitor monitor_;
  std::size_t inputs_, probes_;
  std::unique_ptr<LogicSimulator> simulator_;
};

}  // namespace stridescope::kernels::logic
