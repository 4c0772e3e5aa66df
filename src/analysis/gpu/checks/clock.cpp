#include "analysis/gpu/checks/clock.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "support/bits.hpp"

namespace stridescope::analysis::checks {

// A leaf has the times of one warp's lanes, or the one time of a whole block.
struct Clock::Node {
  std::uint64_t prefix = 0;  // The key bits above `bit`; all of them in a leaf.
  std::uint64_t bit = 0;     // Where the two halves differ; 0 in a leaf.
  std::shared_ptr<const Node> low, high;
  std::vector<Time> times;
};

namespace {

using Node = Clock::Node;
using Tree = std::shared_ptr<const Node>;

constexpr unsigned kWarpBits = 7;
constexpr std::uint32_t kWholeBlock = (1U << kWarpBits) - 1;

std::uint64_t key_of(std::uint64_t block, std::uint32_t warp) { return block << kWarpBits | warp; }
std::uint64_t above(std::uint64_t key, std::uint64_t bit) { return key & ~(2 * bit - 1); }

Tree leaf(std::uint64_t key, std::vector<Time> times) {
  return std::make_shared<Node>(Node{.prefix = key, .times = std::move(times)});
}

Tree branch(std::uint64_t prefix, std::uint64_t bit, Tree low, Tree high) {
  return std::make_shared<Node>(Node{prefix, bit, std::move(low), std::move(high)});
}

bool dominates(const std::vector<Time>& a, const std::vector<Time>& b) {
  return a.size() >= b.size() && std::equal(b.begin(), b.end(), a.begin(), std::less_equal<>());
}

Tree merge_leaves(const Tree& a, const Tree& b) {
  if (dominates(b->times, a->times)) return b;
  if (dominates(a->times, b->times)) return a;
  std::vector<Time> times = a->times;
  times.resize(std::max(times.size(), b->times.size()));
  for (std::size_t lane = 0; lane < b->times.size(); ++lane) times[lane] = std::max(times[lane], b->times[lane]);
  return leaf(a->prefix, std::move(times));
}

// Returns one of its arguments wherever that is the answer, so that clocks go on sharing branches.
Tree merge(const Tree& a, const Tree& b) {
  if (a == b || a == nullptr) return b;
  if (b == nullptr) return a;
  if (a->bit == b->bit && a->prefix == b->prefix) {
    if (a->bit == 0) return merge_leaves(a, b);
    Tree low = merge(a->low, b->low), high = merge(a->high, b->high);
    if (low == b->low && high == b->high) return b;
    if (low == a->low && high == a->high) return a;
    return branch(a->prefix, a->bit, std::move(low), std::move(high));
  }
  const Tree& outer = a->bit > b->bit ? a : b;
  const Tree& inner = a->bit > b->bit ? b : a;
  if (outer->bit != inner->bit && above(inner->prefix, outer->bit) == outer->prefix) {
    const bool in_high = (inner->prefix & outer->bit) != 0;
    const Tree& half = in_high ? outer->high : outer->low;
    const Tree merged = merge(inner, half);
    if (merged == half) return outer;
    return branch(outer->prefix, outer->bit, in_high ? outer->low : merged, in_high ? merged : outer->high);
  }
  const std::uint64_t bit = std::bit_floor(a->prefix ^ b->prefix);
  const bool a_is_high = (a->prefix & bit) != 0;
  return branch(above(a->prefix, bit), bit, a_is_high ? b : a, a_is_high ? a : b);
}

Time time_at(const Node* node, std::uint64_t key, std::uint32_t lane) {
  while (node->bit != 0) node = (key & node->bit) != 0 ? node->high.get() : node->low.get();
  return node->prefix == key && lane < node->times.size() ? node->times[lane] : 0;
}

}  // namespace

Clock Clock::of_block(std::uint64_t block, Time time) {
  return time == 0 ? Clock() : Clock(leaf(key_of(block, kWholeBlock), {time}));
}

Clock Clock::of_lanes(std::uint64_t block, std::uint32_t warp, memory::LaneMask lanes, Time time) {
  if (time == 0) return {};
  std::vector<Time> times(std::bit_width(lanes));
  for (unsigned lane : SetBits(lanes)) times[lane] = time;
  return Clock(leaf(key_of(block, warp), std::move(times)));
}

bool Clock::covers(const Thread& thread, Time time) const {
  return root_ != nullptr && (time < time_at(root_.get(), key_of(thread.block, kWholeBlock), 0) ||
                              time < time_at(root_.get(), key_of(thread.block, thread.warp), thread.lane));
}

bool Clock::join(const Clock& other) {
  if (other.root_ == nullptr || other.root_ == root_) return false;
  Tree merged = merge(root_, other.root_);
  const bool changed = merged != root_;
  root_ = std::move(merged);
  return changed;
}

}  // namespace stridescope::analysis::checks
