#include "replay/gpu/restate/survey.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "support/bits.hpp"

namespace stridescope::replay {
namespace {

using engine::AccessKind;

constexpr std::uint8_t kExecutionsKept = 8;
constexpr std::size_t kMostEventsOfAWarp = 768, kMostCountedAddresses = 1 << 16;
constexpr std::uint32_t kNoPattern = ~0U, kThreadsThatVote = 12;

}  // namespace

Survey::Survey(const engine::Kernel& kernel, std::uint32_t threads)
    : sites_(kernel.sites.size()),
      warp_width_(kernel.warp_width),
      threads_(threads),
      warps_(divide_up(threads, kernel.warp_width), {{}, std::vector<std::uint8_t>(sites_)}),
      pattern_of_site_(sites_, kNoPattern) {}

void Survey::access(const engine::Access& access) {
  Warp& warp = warps_[access.warp->index];
  if (access.space == engine::Space::local || warp.seen[access.site] == kExecutionsKept ||
      warp.events.size() == kMostEventsOfAWarp)
    return;
  ++warp.seen[access.site];
  std::uint32_t& pattern = pattern_of_site_[access.site];
  if (pattern == kNoPattern || patterns_[pattern].id != access.pattern->id) {
    pattern = static_cast<std::uint32_t>(patterns_.size());
    patterns_.push_back(*access.pattern);
  }
  warp.events.push_back({{access.site, access.kind, access.space, access.base}, pattern});
}

bool Survey::saw(std::uint32_t site) const { return pattern_of_site_[site] != kNoPattern; }

std::vector<Survey::Touch> Survey::touches_of(std::uint32_t thread) const {
  const unsigned lane = thread % warp_width_;
  std::vector<Touch> touches;
  for (const Event& event : warps_[thread / warp_width_].events) {
    const memory::LanePattern& pattern = patterns_[event.pattern];
    if ((pattern.lanes >> lane & 1) == 0) continue;
    touches.push_back(event.first);
    touches.back().address += static_cast<std::uint64_t>(pattern.offsets[lane]);
  }
  return touches;
}

// Each begins a row of any block whose sides are powers of two, or is the next but one, so its partners are in the row.
std::vector<std::uint32_t> Survey::probes() const {
  std::vector<std::uint32_t> threads{0};
  for (const std::uint32_t thread : {2U, threads_ / 2 / warp_width_ * warp_width_}) {
    if (thread != 0 && thread < threads_) threads.push_back(thread);
  }
  return threads;
}

const std::vector<std::optional<std::int64_t>>& Survey::steps() const {
  if (!steps_.empty()) return steps_;
  std::map<std::uint32_t, std::map<std::int64_t, unsigned>> votes;
  for (std::uint32_t thread = 0; thread < threads_; thread += threads_ / kThreadsThatVote + 1) {
    std::map<std::uint32_t, std::uint64_t> latest;
    for (const Touch& touch : touches_of(thread)) {
      const auto [entry, is_first] = latest.try_emplace(touch.site, touch.address);
      if (!is_first)
        ++votes[touch.site][static_cast<std::int64_t>(touch.address - std::exchange(entry->second, touch.address))];
    }
  }
  steps_.resize(sites_);
  for (const auto& [site, counts] : votes) {
    unsigned all = 0;
    for (const auto& [step, count] : counts) all += count;
    for (const auto& [step, count] : counts) {
      if (2 * count > all) steps_[site] = step;
    }
  }
  return steps_;
}

double Survey::loads_per_address(const analysis::SiteSet& sites) const {
  std::vector<std::uint64_t> addresses;
  for (const Warp& warp : warps_) {
    const std::size_t enough = addresses.size() + kMostCountedAddresses / warps_.size();
    for (const Event& event : warp.events) {
      if (!sites[event.first.site] || addresses.size() >= enough) continue;
      const memory::LanePattern& pattern = patterns_[event.pattern];
      for (const unsigned lane : SetBits(pattern.lanes))
        addresses.push_back(event.first.address + static_cast<std::uint64_t>(pattern.offsets[lane]));
    }
  }
  std::ranges::sort(addresses);
  const auto loads = static_cast<double>(addresses.size());
  const auto repeats = static_cast<double>(std::ranges::unique(addresses).size());
  return loads > 0 ? loads / (loads - repeats) : 1;
}

std::vector<double> shared_loads(const Survey& survey, const Survey& other, std::uint32_t distance, std::size_t sites) {
  std::vector<double> loads(sites), shared(sites);
  for (const std::uint32_t thread : survey.probes()) {
    if (thread + distance >= other.threads()) continue;
    std::vector<std::pair<engine::Space, std::uint64_t>> theirs;
    for (const Survey::Touch& touch : other.touches_of(thread + distance)) {
      // Each block has shared memory of its own.
      if (touch.kind == AccessKind::load && (&survey == &other || touch.space != engine::Space::shared))
        theirs.emplace_back(touch.space, touch.address);
    }
    std::ranges::sort(theirs);
    for (const Survey::Touch& touch : survey.touches_of(thread)) {
      if (touch.kind != AccessKind::load || theirs.empty()) continue;
      ++loads[touch.site];
      shared[touch.site] += std::ranges::binary_search(theirs, std::pair(touch.space, touch.address)) ? 1 : 0;
    }
  }
  for (std::size_t site = 0; site < sites; ++site) shared[site] /= std::max(loads[site], 1.0);
  return shared;
}

}  // namespace stridescope::replay
