// Where a run's inputs come from: files, or a seed.
#pragma once

#include <functional>

#include "logic/command/simulate.hpp"
#include "stridescope/kernels/logic_signals.hpp"

namespace stridescope::kernels::logic {

// Runs a simulator for up to that many more cycles, with room for their trace. Returns how many ran: 0 at the end.
using Feed = std::function<std::size_t(LogicSimulator&, std::size_t cycles, std::span<std::uint32_t> trace)>;

class Stimuli {
 public:
  virtual ~Stimuli() = default;

  virtual std::size_t count() const = 0;
  virtual std::string name(std::size_t stimulus) const = 0;  // "stimulus 3 (reset.txt)"
  // Words that the feed of all needs for a cycle.
  virtual std::size_t words_per_cycle() const = 0;

  // All of them, once. With `keep`, one() can then give any of them again.
  virtual Feed all(bool keep) = 0;
  virtual Feed one(std::size_t stimulus) = 0;
};

// The table must outlive the result.
std::unique_ptr<Stimuli> open_stimuli(const Options& options, const InputTable& inputs, std::istream& in);

}  // namespace stridescope::kernels::logic
