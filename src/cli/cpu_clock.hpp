// The clock's part of a run: sampled while the program runs, and added to the profile afterwards.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "frontends/cpu/clock/sampler.hpp"
#include "profile/profile.hpp"

namespace stridescope::cli {

class CpuClock {
 public:
  explicit CpuClock(bool is_wanted) : is_wanted_(is_wanted) {}

  // Call the first just before the program starts, on the thread that starts it, and the second when it has ended.
  void start();
  void stop();

  // A program that holds no instrumented code gets a CPU with nothing but the clock, if it ran long enough.
  void add_to(profile::Profile& profile, const std::filesystem::path& run_folder) const;

 private:
  bool is_wanted_;
  std::optional<cpu::ClockSampler> sampler_;
  cpu::Samples samples_;
};

// The part of the CPU's accesses that the records' models saw.
double modelled_share(const std::vector<profile::Profile>& records);
// Those with a loop, a branch or a sample, which the report may quote.
std::set<std::string> timed_files(const profile::CpuTime& time);

}  // namespace stridescope::cli
