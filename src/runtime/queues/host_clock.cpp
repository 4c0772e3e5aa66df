#include "runtime/queues/host_clock.hpp"

#include <sys/resource.h>
#include <time.h>

#include <algorithm>

namespace stridescope::runtime {
namespace {

using namespace std::chrono_literals;
using Nanoseconds = std::chrono::duration<double, std::nano>;

constexpr auto kShortestPause = 1ms;
// Asking costs two system calls, so an answer serves for this long.
constexpr auto kFreshness = 100us;

struct Usage {
  static Usage of_this_thread(HostClock::Clock::time_point now) {
    rusage usage{};
    timespec time{};
    getrusage(RUSAGE_THREAD, &usage);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return {now, std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec), usage.ru_nvcsw};
  }

  HostClock::Clock::time_point at;
  std::chrono::nanoseconds running{};
  long sleeps = 0;
};
thread_local Usage usage;

}  // namespace

void HostClock::call_begins() {
  const Clock::time_point now = Clock::now();
  const Clock::duration discounted = std::exchange(discounted_, {});
  const Clock::duration gap = last_thread_ == &usage ? now - ended_ - discounted : Clock::duration();
  gap_ns_ = Nanoseconds(gap).count();
  if (gap < kShortestPause) return;
  const Usage later = Usage::of_this_thread(now);
  const Clock::duration own =
      later.sleeps != usage.sleeps ? gap : std::min(gap, later.running - usage.running - discounted);
  if (own >= kShortestPause) pause_ns_ += Nanoseconds(own).count();
}

void HostClock::call_ends() {
  ended_ = Clock::now();
  last_thread_ = &usage;
  if (ended_ > usage.at + kFreshness) usage = Usage::of_this_thread(ended_);
}

}  // namespace stridescope::runtime
