#pragma once

#include <memory>
#include <vector>

#include "engine/launch.hpp"
#include "profile/profile.hpp"

namespace stridescope::analysis {

class ArrayNames;

// Watches one launch for data races, stores that repeat another thread's, and fences that order nothing.
class RaceChecker final : public engine::LaunchObserver {
 public:
  // The launch must outlive the checker.
  explicit RaceChecker(const engine::Launch& launch);
  ~RaceChecker() override;

  engine::Observer& observer(unsigned thread) override;
  bool wants_stored_values() const override { return true; }
  void round_ended() override;
  void catch_up() override;

  // Once the launch has ended.
  std::vector<profile::Fault> faults(const ArrayNames& names);
  // After `faults`: whether some address had more users than the checker keeps, where that could matter.
  bool may_have_missed_races() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stridescope::analysis
