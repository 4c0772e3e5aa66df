#pragma once

#include <cstddef>
#include <memory>

#include "profile/profile.hpp"

namespace stridescope::profile {

// Later launches count in their kernel's totals only.
inline constexpr std::size_t kListedLaunches = 2048;

// Adds up launches, processes or whole profiles, in time that depends on the part and not on the total. Counters add;
// so do faults with one cause and trials with the same changes; particulars are those of the costliest record.
// Findings are left out, since they have to be worked out again.
class Merger {
 public:
  Merger();
  ~Merger();

  // Throws an Error if the part is for another device.
  void add(const Profile& part);
  const Profile& total() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stridescope::profile
