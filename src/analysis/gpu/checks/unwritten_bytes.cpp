#include "analysis/gpu/checks/unwritten_bytes.hpp"

#include <algorithm>
#include <vector>

namespace stridescope::analysis::checks {
namespace {

constexpr std::uint64_t kLargestStruct = 256, kLongestAlignment = 16;
constexpr std::size_t kMostHolesInAStruct = 8, kMostHoles = 1 << 16;

struct Hole {
  std::uint64_t start = 0, end = 0;

  std::uint64_t size() const { return end - start; }
};

std::uint64_t alignment_of(std::uint64_t number) { return number & -number; }

// Where the bytes from `at` on stop being written, or unwritten.
std::uint64_t end_of_run(const engine::DefinedBytes& defined, std::uint64_t at, std::uint64_t end, bool written) {
  if (written) at = std::max(at, std::min(defined.prefix(), end));
  const std::uint8_t whole_word = written ? engine::DefinedBytes::kWholeWord : 0;
  while (at < end && defined.any(at, 1) == written) {
    for (++at; at % 4 == 0 && at + 4 <= end && defined.words()[at / 4] == whole_word;) at += 4;
  }
  return at;
}

// The first ones, from the start of the range.
std::vector<Hole> holes_in(const engine::DefinedBytes& defined, std::uint64_t offset, std::uint64_t size) {
  std::vector<Hole> holes;
  for (std::uint64_t at = end_of_run(defined, offset, offset + size, true);
       at < offset + size && holes.size() < kMostHoles;) {
    const std::uint64_t end = end_of_run(defined, at, offset + size, false);
    holes.push_back({at - offset, end - offset});
    at = end_of_run(defined, end, offset + size, true);
  }
  return holes;
}

// Less than a word anywhere, or what aligns a field of a lone struct.
bool aligns_a_field(const Hole& hole, std::uint64_t size) {
  return hole.start != 0 &&
         hole.size() < std::min(alignment_of(hole.end), size <= kLargestStruct / 4 ? kLongestAlignment : 4);
}

// Padding makes a row's length rounder than its data, or adds a little to it. A grid that is too narrow leaves the
// data rounder than the row.
bool pads_rows(const Hole& hole, std::uint64_t period) {
  return period <= kLargestStruct / 4 || hole.size() <= kLongestAlignment ||
         alignment_of(period - hole.size()) <= alignment_of(period);
}

// Whether every struct or row of the range, to the last, has the same holes after its data.
bool repeat_throughout(const std::vector<Hole>& holes, std::uint64_t size) {
  for (std::size_t count = 1; count <= kMostHolesInAStruct && count < holes.size() && holes[0].start != 0; ++count) {
    const std::uint64_t period = holes[count].start - holes[0].start;
    bool repeats = holes.size() == kMostHoles || holes[holes.size() - count].start + period >= size;
    for (std::size_t i = count; repeats && i < holes.size(); ++i)
      repeats = holes[i].start == holes[i - count].start + period &&
                holes[i].end == std::min(holes[i - count].end + period, size);
    if (repeats && holes[0].start < period) return count > 1 || pads_rows(holes[0], period);
  }
  return false;
}

}  // namespace

std::optional<profile::UninitializedCopy> unwritten_bytes(const engine::DefinedBytes& defined, std::uint64_t offset,
                                                          std::uint64_t size) {
  std::vector<Hole> holes = holes_in(defined, offset, size);
  if (repeat_throughout(holes, size)) return std::nullopt;
  std::erase_if(holes, [&](const Hole& hole) { return aligns_a_field(hole, size); });
  if (holes.empty()) return std::nullopt;
  profile::UninitializedCopy copy{.offset = static_cast<double>(offset + holes[0].start),
                                  .copied_bytes = static_cast<double>(size),
                                  .is_tail = holes.size() == 1 && holes[0].end == size};
  for (const Hole& hole : holes) copy.unwritten_bytes += static_cast<double>(hole.size());
  return copy;
}

}  // namespace stridescope::analysis::checks
