// The timeline in words, and as a trace for Perfetto.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "profile/profile.hpp"

namespace stridescope::report {

struct TimePart {
  const char* name;
  profile::WorkKind kind;
  double ns = 0;
};

// The parts that take any time, the largest first.
std::vector<TimePart> time_parts(const profile::TimeShares& shares);
// "about 8.1 ms: 92% copies, 5% waiting on launches, 3% kernels"
std::string timeline_text(const profile::Timeline& timeline);

// The row in which a span is drawn. They sort as they are shown: ranges, the host, and then the queues.
using Track = std::tuple<std::uint32_t, int, std::uint32_t>;
Track track_of(const profile::TimelineSpan& span);
std::string track_name(const Track& track);

// In the JSON of Chrome's trace events.
std::string to_trace(const profile::Profile& profile);

}  // namespace stridescope::report
