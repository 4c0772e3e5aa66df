// The names under which the CPU model and its replays hand particulars to the rules. Sizes are bytes.
#pragma once

#include <string>

#include "profile/profile.hpp"

namespace stridescope::replay::cpu_key {

// Of the CPU.
inline constexpr const char* kInstructionSet = "instruction_set";
inline constexpr const char* kCacheBytes = "cache_bytes";  // A series, from L1.
inline constexpr const char* kLineBytes = "line_bytes";
inline constexpr const char* kWays = "l1d_ways";
inline constexpr const char* kPageBytes = "page_bytes";
inline constexpr const char* kHugePageBytes = "huge_page_bytes";
inline constexpr const char* kTlbEntries = "tlb_entries";
inline constexpr const char* kTouchedBytes = "touched_bytes";
inline constexpr const char* kThreads = "threads";

// Of a line.
inline constexpr const char* kStride = "stride";  // Absent if no step dominates.
inline constexpr const char* kElementBytes = "element_bytes";
inline constexpr const char* kBytesUsed = "bytes_used";
inline constexpr const char* kLinesBeyondL2 = "lines_beyond_l2";  // Prefetched or not.
inline constexpr const char* kChained = "chained";
inline constexpr const char* kEvictor = "evictor";  // The array that most often took its lines in a conflict.
inline constexpr const char* kPartner = "partner";  // The array written by the other thread in false sharing.
inline constexpr const char* kPartnerFile = "partner_file";
inline constexpr const char* kPartnerLine = "partner_line";
inline constexpr const char* kOwnOffset = "own_offset";  // Both from the start of this line's array.
inline constexpr const char* kPartnerOffset = "partner_offset";

// Of a line's array.
inline constexpr const char* kArrayBytes = "array_bytes";  // Of the largest object; absent for small heap objects.
inline constexpr const char* kDeclaredFile = "declared_file";
inline constexpr const char* kDeclaredLine = "declared_line";
inline constexpr const char* kDeclaredElementBytes = "declared_element_bytes";
inline constexpr const char* kRowBytes = "row_bytes";  // Also of a change, which pads rows of this length.
inline constexpr const char* kMembers = "members";     // A line of "offset name line file" for each.

// Of a change.
inline constexpr const char* kPadding = "padding_bytes";
inline constexpr const char* kStallSaved = "stall_cycles_saved";
inline constexpr const char* kSetsAfter = "sets_after";
inline constexpr const char* kSetsBefore = "sets_before";  // Also of a line: the lines of one walk in each set.

// The kinds of change.
inline constexpr const char* kPadRows = "pad-rows";
inline constexpr const char* kOffsetArrays = "offset-arrays";
inline constexpr const char* kOtherOrder = "other-order";
inline constexpr const char* kSeparateThreads = "separate-threads";
inline constexpr const char* kHugePages = "huge-pages";

inline double number(const profile::Evidence& evidence, const char* name) {
  const auto found = evidence.numbers.find(name);
  return found == evidence.numbers.end() ? 0 : found->second;
}

inline std::string text(const profile::Evidence& evidence, const char* name) {
  const auto found = evidence.texts.find(name);
  return found == evidence.texts.end() ? "" : found->second;
}

inline std::vector<double> series(const profile::Evidence& evidence, const char* name) {
  const auto found = evidence.series.find(name);
  return found == evidence.series.end() ? std::vector<double>() : found->second;
}

}  // namespace stridescope::replay::cpu_key
