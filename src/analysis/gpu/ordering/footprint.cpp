#include "analysis/gpu/ordering/footprint.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "support/bits.hpp"

namespace stridescope::analysis {
namespace {

using engine::AccessKind;
using Shape = memory::LanePattern::Shape;

bool is_strong(const engine::Site& site) { return site.is_volatile || site.order != engine::Order::weak; }

// After a fence that reaches the host, any store may be the flag that it polls.
bool fences_for_the_host(const engine::Kernel& kernel) {
  return std::ranges::any_of(
      kernel.sites, [](const engine::Site& site) { return site.is_fence && site.scope == engine::Scope::system; });
}

UseKind kind_of(const engine::Site& site, AccessKind access, bool polls) {
  if (access == AccessKind::load) return polls ? UseKind::poll : is_strong(site) ? UseKind::atomic_read : UseKind::read;
  if (access == AccessKind::atomic)
    return site.scope == engine::Scope::system ? UseKind::signal : UseKind::atomic_write;
  return is_strong(site) ? UseKind::signal : UseKind::write;
}

bool is_unbroken(memory::LaneMask lanes) {
  lanes >>= std::countr_zero(lanes);
  return (lanes & (lanes + 1)) == 0;
}

}  // namespace

class FootprintObserver::Collector final : public engine::Observer {
 public:
  struct Part {
    ByteSet::Builder bytes;
    std::uint32_t site = ~0U;
  };
  using Key = std::pair<std::uint32_t, UseKind>;

  Collector(const engine::Kernel& kernel, const std::vector<bool>& polls)
      : kernel_(kernel), polls_(polls), signals_(fences_for_the_host(kernel)), latest_(kernel.sites.size()) {}

  bool follows(const engine::Access& load) const override { return load.allocation != nullptr; }

  void access(const engine::Access& access) override {
    if (access.allocation == nullptr) return;
    Latest& latest = latest_[access.site];
    if (latest.allocation != access.allocation || latest.kind != access.kind) latest = find_parts(access);
    add(access, *latest.part);
    if (latest.polled != nullptr) add(access, *latest.polled);
  }

  void block_started(const engine::BlockInfo& /*block*/) override { ++blocks; }

  std::map<Key, Part> parts;
  std::uint64_t blocks = 0;

 private:
  struct Latest {
    const engine::Allocation* allocation = nullptr;
    AccessKind kind = AccessKind::none;
    Part* part = nullptr;
    Part* polled = nullptr;  // An atomic that polls also writes.
  };

  Latest find_parts(const engine::Access& access) {
    const auto part_for = [&](UseKind kind) {
      Part& part = parts[{access.allocation->id, kind}];
      part.site = std::min(part.site, access.site);
      return &part;
    };
    const bool polls = polls_[access.site];
    UseKind kind = kind_of(kernel_.sites[access.site], access.kind, polls);
    if (signals_ && access.allocation->is_shared_with_host() && writes(kind)) kind = UseKind::signal;
    return {access.allocation, access.kind, part_for(kind), polls && writes(kind) ? part_for(UseKind::poll) : nullptr};
  }

  static void add(const engine::Access& access, Part& part) {
    const memory::LanePattern& pattern = *access.pattern;
    const bool is_dense =
        pattern.shape == Shape::strided && pattern.stride == access.width && is_unbroken(pattern.lanes);
    if (pattern.shape == Shape::uniform || is_dense) {
      return part.bytes.add(access.base + pattern.lowest, pattern.highest - pattern.lowest + access.width);
    }
    for (const unsigned lane : SetBits(pattern.lanes)) part.bytes.add(access.address(lane), access.width);
  }

  const engine::Kernel& kernel_;
  const std::vector<bool>& polls_;
  bool signals_;
  std::vector<Latest> latest_;  // By site.
};

std::vector<bool> polling_sites(const engine::Kernel& kernel) {
  // A loop's blocks are adjacent, so a block is in one if it or a later block branches back as far. A function, whose
  // blocks precede the entry, may be called from one.
  std::vector<bool> polls(kernel.sites.size());
  std::uint32_t earliest_target = ~0U;
  for (auto block = static_cast<std::uint32_t>(kernel.basic_blocks.size()); block-- > 0;) {
    const engine::BasicBlock& code = kernel.basic_blocks[block];
    for (const std::uint32_t next : code.successors) earliest_target = std::min(earliest_target, next);
    if (earliest_target > block && block >= kernel.entry_block) continue;
    for (std::uint32_t index = code.first_site; index < code.end_site; ++index) {
      const engine::Site& site = kernel.sites[index];
      const bool sees_others =
          site.access == AccessKind::atomic ? site.result_used : site.access == AccessKind::load && is_strong(site);
      polls[index] = sees_others && (site.space == engine::Space::global || site.space == engine::Space::generic);
    }
  }
  return polls;
}

FootprintObserver::FootprintObserver(const engine::Launch& launch)
    : launch_(launch), kernel_(*launch.kernel), collectors_(std::max(launch.threads, 1U)) {}

FootprintObserver::~FootprintObserver() = default;

engine::Observer& FootprintObserver::observer(unsigned thread) {
  if (polls_.empty()) polls_ = polling_sites(kernel_);
  if (!collectors_[thread]) collectors_[thread] = std::make_unique<Collector>(kernel_, polls_);
  return *collectors_[thread];
}

bool FootprintObserver::saw_every_block() const {
  std::uint64_t blocks = 0;
  for (const auto& collector : collectors_) blocks += collector ? collector->blocks : 0;
  return blocks >= launch_.grid.count();
}

Footprint FootprintObserver::finish() {
  std::map<Collector::Key, Collector::Part*> merged;
  for (const auto& collector : collectors_) {
    if (!collector) continue;
    for (auto& [key, part] : collector->parts) {
      Collector::Part*& total = merged.try_emplace(key, &part).first->second;
      if (total == &part) continue;
      total->bytes.add(part.bytes);
      total->site = std::min(total->site, part.site);
    }
  }
  Footprint footprint;
  for (const auto& [key, part] : merged) {
    auto bytes = std::make_shared<const ByteSet>(part->bytes.build());
    if (bytes->empty()) continue;
    footprint.push_back(
        {key.first, key.second, std::move(bytes), std::make_shared<const SourceLine>(kernel_.line_of(part->site))});
  }
  return footprint;
}

}  // namespace stridescope::analysis
