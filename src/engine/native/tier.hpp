// Decides when a launch that nobody observes goes over to compiled code. That code gives the interpreter's results in
// the interpreter's order, so nothing but the speed depends on when it arrives.
#pragma once

#include <memory>
#include <vector>

#include "engine/interpret/executor.hpp"

namespace stridescope::engine::native {

class Packer;
struct Version;

class Tier {
 public:
  // The launch's prologue has run.
  explicit Tier(LaunchState& run);
  ~Tier();

  // Call between rounds, with the warp instructions so far.
  void advance(std::uint64_t instructions);
  // Call between rounds, for each executor that is to run.
  void equip(Executor& x);
  void forget_freed_memory();
  // For code that reads a resting warp's registers.
  void unpack(ThreadBlock& block) const;
  void finish(std::uint64_t instructions, Outcome& outcome);

 private:
  void start_compiling();

  LaunchState& run_;
  std::shared_ptr<Version> version_;
  std::uint64_t expected_ = 0;
  std::unique_ptr<Packer> packer_;
  std::vector<std::unique_ptr<Runner>> runners_;
};

}  // namespace stridescope::engine::native
