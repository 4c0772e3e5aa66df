// Accesses that wait to be checked, one entry for a whole warp.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "analysis/gpu/checks/block_order.hpp"
#include "engine/events.hpp"

namespace stridescope::analysis::checks {

class AccessLog {
 public:
  static constexpr std::uint32_t kRegular = ~0U;

  struct Entry {
    Viewpoint from;
    const engine::Allocation* allocation = nullptr;
    std::uint64_t base = 0;
    std::int64_t stride = 0;
    LaneMask lanes = 0;
    std::uint32_t site = 0;
    std::uint32_t offsets = kRegular;  // Where the lanes' offsets begin, unless the stride gives them.
    std::uint32_t values = 0;          // Where the stored bytes begin.
    std::uint32_t width = 0;

    std::size_t lanes_spanned() const { return std::bit_width(lanes); }
  };

  void add(const engine::Access& access, const Role& role, const BlockOrder& order) {
    using Shape = memory::LanePattern::Shape;
    const memory::LanePattern& pattern = *access.pattern;
    Entry& entry = entries_.emplace_back();
    entry = {.from = order.viewpoint(access.warp->index, access.space),
             .allocation = access.allocation,
             .base = access.base,
             .stride = pattern.shape == Shape::strided ? pattern.stride : 0,
             .lanes = pattern.lanes,
             .site = access.site,
             .width = access.width};
    const std::size_t lanes = entry.lanes_spanned();
    if (pattern.shape != Shape::strided && pattern.shape != Shape::uniform) {
      entry.offsets = static_cast<std::uint32_t>(offsets_.size());
      offsets_.insert(offsets_.end(), pattern.offsets.begin(), pattern.offsets.begin() + lanes);
    }
    if (role.kind == Kind::write) {
      entry.values = static_cast<std::uint32_t>(values_.size());
      if (access.stored != nullptr) {
        values_.insert(values_.end(), access.stored, access.stored + lanes * access.width);
      } else {
        values_.resize(values_.size() + lanes * access.width);
      }
    }
    if (entry.from.extra != nullptr && (kept_.empty() || kept_.back().get() != entry.from.extra)) {
      kept_.push_back(order.knowledge(access.warp->index));
    }
  }

  // A lane's read of many bytes.
  void add_range(const engine::AsyncAccess& copy, const engine::Allocation* allocation, std::uint64_t begin,
                 std::uint64_t end, const BlockOrder& order) {
    entries_.push_back({.from = order.viewpoint(copy.warp->index, engine::Space::global),
                        .allocation = allocation,
                        .base = begin,
                        .lanes = LaneMask{1} << copy.lane,
                        .site = copy.site,
                        .width = static_cast<std::uint32_t>(end - begin)});
    kept_.push_back(order.knowledge(copy.warp->index));
  }

  // Makes this the log of one plain store, whose viewpoint has no knowledge beyond barriers.
  void assign(Entry store, std::span<const std::int64_t> offsets, std::span<const std::byte> values) {
    store.offsets = store.offsets == kRegular ? kRegular : 0;
    store.values = 0;
    entries_.assign(1, store);
    offsets_.assign(offsets.begin(), offsets.end());
    values_.assign(values.begin(), values.end());
  }

  void clear() {
    entries_.clear();
    offsets_.clear();
    values_.clear();
    kept_.clear();
  }

  std::span<const Entry> entries() const { return entries_; }
  std::uint64_t address(const Entry& entry, unsigned lane) const {
    if (entry.offsets != kRegular) return entry.base + static_cast<std::uint64_t>(offsets_[entry.offsets + lane]);
    return entry.base + static_cast<std::uint64_t>(entry.stride) * (lane - std::countr_zero(entry.lanes));
  }
  std::span<const std::int64_t> offsets(const Entry& entry) const {
    if (entry.offsets == kRegular) return {};
    return std::span(offsets_).subspan(entry.offsets, entry.lanes_spanned());
  }
  // Of a plain store.
  std::span<const std::byte> values(const Entry& entry) const {
    return {value(entry, 0), entry.lanes_spanned() * entry.width};
  }
  const std::byte* value(const Entry& entry, unsigned lane) const {
    return &values_[entry.values + std::size_t{lane} * entry.width];
  }

 private:
  std::vector<Entry> entries_;
  std::vector<std::int64_t> offsets_;
  std::vector<std::byte> values_;
  std::vector<std::shared_ptr<const Knowledge>> kept_;  // What the viewpoints point to.
};

}  // namespace stridescope::analysis::checks
