#include "engine/interpret/copy_engine.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "engine/interpret/mbarrier.hpp"

namespace stridescope::engine {

BulkCopy::BulkCopy(Executor& x, const Op& op, unsigned lane, TensorBox box)
    : x_(x), op_(op), lane_(lane), box_(std::move(box)), data_(box_.bytes()) {
  x.progressed = true;
}

BulkCopy::Located BulkCopy::locate_shared(const Place& place, std::uint64_t bytes, AccessKind kind) {
  const ObjectBounds bounds = locate(x_, Space::shared, place.origin, place.address);
  if (!admits(x_, op_, lane_, bounds, place.address, bytes, kind)) return {};
  return {&owner_of(x_, bounds), static_cast<std::uint32_t>(place.address - bounds.bias)};
}

void BulkCopy::each_stretch(std::uint32_t start, auto visit) const {
  if (box_.swizzle_bytes == kChunk) return visit(start, 0U, box_.bytes());
  for (std::uint32_t row = 0; row < box_.rows.size(); ++row) {
    for (std::uint32_t byte = 0; byte < box_.row_bytes; byte += kChunk)
      visit(swizzled(start + row * box_.pitch + byte, box_.swizzle_bytes), row * box_.row_bytes + byte, kChunk);
  }
}

void BulkCopy::announce_chunks(Allocation& allocation, AccessKind kind) {
  if (chunks_ == 0) return;
  x_.simd.wide.describe(x_.patterns.blank(), chunk_addresses_.data(), chunks_, x_.width);
  const simd::Pattern& pattern = x_.patterns.intern(x_.width);
  const std::uint64_t base = chunk_addresses_[std::countr_zero(chunks_)], offset = base - allocation.address;
  const Access event{.warp = &x_.warp->info,
                     .site = op_.site,
                     .kind = kind,
                     .width = kChunk,
                     .base = base,
                     .pattern = &pattern,
                     .allocation = &allocation,
                     .stored = chunk_values_.data(),
                     .memory = allocation.data + offset,
                     .wrote = std::exchange(chunks_, 0)};
  for (Observer* observer : x_.observers) observer->access(event);
  if (x_.run.undo && kind != AccessKind::load) x_.run.undo->save(allocation, offset, pattern, kChunk);
}

// A card writes the whole chunk in which a row of the tensor ends.
void BulkCopy::each_global_row(const Origin& origin, std::uint64_t start, AccessKind kind, auto visit) {
  const ObjectBounds bounds = locate(x_, Space::global, origin, start);
  const bool is_watched = !x_.observers.empty() || (x_.run.undo && kind != AccessKind::load);
  // Chunks are announced as if lanes moved them. Stores are checked for races, so theirs must not have exited.
  const LaneMask lanes = kind == AccessKind::load ? low_bits(x_.width) : x_.warp->info.live;
  for (TensorBox::Row& row : box_.rows) {
    if (row.from < row.to && !admits(x_, op_, lane_, bounds, row.address + row.from, row.to - row.from, kind)) row = {};
    if (row.from >= row.to) continue;
    if (kind != AccessKind::load)
      row.to = static_cast<std::uint32_t>(std::min(round_up(row.to, kChunk), bounds.start + bounds.size - row.address));
    const std::byte* const values = &data_[static_cast<std::size_t>(&row - box_.rows.data()) * box_.row_bytes];
    for (std::uint32_t byte = row.from; is_watched && byte < row.to; byte += kChunk) {
      if (chunks_ == lanes) announce_chunks(*bounds.allocation, kind);
      const auto lane = static_cast<std::size_t>(std::countr_zero(lanes & ~chunks_));
      chunks_ |= LaneMask{1} << lane;
      chunk_addresses_[lane] = row.address + byte;
      if (kind == AccessKind::store) std::memcpy(&chunk_values_[lane * kChunk], values + byte, kChunk);
    }
  }
  if (bounds.allocation == nullptr || bounds.allocation->freed()) return;
  announce_chunks(*bounds.allocation, kind);
  x_.touched.add(*bounds.allocation, kind);
  for (std::uint32_t index = 0; index < box_.rows.size(); ++index) {
    const TensorBox::Row& row = box_.rows[index];
    if (row.from < row.to)
      visit(bounds, row.address + row.from - bounds.allocation->address, index * box_.row_bytes + row.from,
            row.to - row.from);
  }
}

void BulkCopy::announce(AccessKind kind, const Located& tile, const Located& completion) {
  if (x_.observers.empty()) return;
  SharedFootprint footprint;
  each_stretch(tile.offset, [&](std::uint32_t at, std::uint32_t, std::uint32_t bytes) { footprint.add(at, bytes); });
  AsyncAccess event{.warp = &x_.warp->info,
                    .lane = lane_,
                    .site = op_.site,
                    .kind = kind,
                    .owner = &tile.owner->info,
                    .pieces = footprint.pieces(),
                    .bytes = box_.bytes(),
                    .rows = std::exchange(has_announced_rows_, true) ? 0 : static_cast<std::uint32_t>(box_.rows.size()),
                    .is_swizzled = box_.swizzle_bytes != kChunk};
  if (completion.owner != nullptr) {
    const MbarrierState state = mbarrier::state_at(*completion.owner, completion.offset);
    event.mbarrier_owner = &completion.owner->info;
    event.mbarrier = completion.offset;
    event.is_expected = state.missing_bytes > 0 || state.missing_arrivals != state.expected_arrivals;
  }
  for (Observer* observer : x_.observers) observer->async_access(event);
}

void BulkCopy::read_global(const Origin& origin, std::uint64_t start, std::uint16_t fill) {
  for (std::size_t at = 0; fill != 0 && at < data_.size(); at += sizeof fill)
    std::memcpy(&data_[at], &fill, sizeof fill);
  each_global_row(origin, start, AccessKind::load,
                  [&](const ObjectBounds& bounds, std::uint64_t offset, std::uint32_t at, std::uint32_t bytes) {
                    const Allocation& source = *bounds.allocation;
                    std::memcpy(&data_[at], source.data + offset, bytes);
                    if (!x_.run.check_definedness || source.defined.all(offset, bytes)) return;
                    for (std::uint32_t word = 0; word + 4 <= bytes; word += 4) {
                      if (!source.defined.any(offset + word, 4))
                        undefined_.emplace_back(at + word, fault_at(x_, op_, Fault::Kind::uninitialized_read, lane_,
                                                                    bounds, source.address + offset + word));
                    }
                  });
}

void BulkCopy::read_shared(const Place& from, const std::optional<Place>& completion) {
  const Located tile = locate_shared(from, extent(), AccessKind::load);
  if (tile.owner == nullptr) return;
  announce(AccessKind::load, tile, completion ? locate_shared(*completion, 8, AccessKind::atomic) : Located());
  const Allocation& shared = tile.owner->shared;
  const bool is_defined = !x_.run.check_definedness || shared.defined.all(tile.offset, extent());
  const ObjectBounds bounds = locate(x_, Space::shared, from.origin, from.address);
  each_stretch(tile.offset, [&](std::uint32_t offset, std::uint32_t at, std::uint32_t bytes) {
    std::memcpy(&data_[at], shared.data + offset, bytes);
    for (std::uint32_t word = 0; !is_defined && word < bytes; word += 4) {
      if (!shared.defined.any(offset + word, 4))
        undefined_.emplace_back(
            at + word, fault_at(x_, op_, Fault::Kind::uninitialized_read, lane_, bounds, bounds.bias + offset + word));
    }
  });
}

// What was undefined stays so, and is reported where it is used or copied to the host.
void BulkCopy::write_global(const Origin& origin, std::uint64_t start, Reduction reduction) {
  const AccessKind kind = reduction != nullptr ? AccessKind::atomic : AccessKind::store;
  auto undefined = undefined_.begin();
  each_global_row(
      origin, start, kind,
      [&](const ObjectBounds& bounds, std::uint64_t offset, std::uint32_t at, std::uint32_t bytes) {
        Allocation& target = *bounds.allocation;
        if (reduction != nullptr && x_.run.check_definedness && !target.defined.any(offset, bytes))
          x_.report(fault_at(x_, op_, Fault::Kind::uninitialized_read, lane_, bounds, target.address + offset));
        reduction != nullptr ? reduction(target.data + offset, {&data_[at], bytes})
                             : void(std::memcpy(target.data + offset, &data_[at], bytes));
        if (x_.run.undo && !x_.run.check_definedness) return;
        std::uint32_t done = 0;
        for (; undefined != undefined_.end() && undefined->first < at + bytes; ++undefined) {
          if (undefined->first < at) continue;
          target.defined.mark(offset + done, undefined->first - at - done);
          done = std::min(undefined->first - at + 4, bytes);
        }
        target.defined.mark(offset + done, bytes - done);
      });
}

void BulkCopy::write_shared(const Place& to, const Place& mbarrier, Reduction reduction) {
  const Located tile = locate_shared(to, extent(), AccessKind::store),
                completion = locate_shared(mbarrier, 8, AccessKind::atomic);
  if (completion.owner == nullptr) return;
  if (tile.owner != nullptr) {
    if (tile.owner != completion.owner)
      return x_.reject(op_, lane_, OperandField::mbarrier_block, completion.owner->info.rank);
    announce(reduction != nullptr ? AccessKind::atomic : AccessKind::store, tile, completion);
    Allocation& shared = tile.owner->shared;
    auto undefined = undefined_.begin();
    each_stretch(tile.offset, [&](std::uint32_t offset, std::uint32_t at, std::uint32_t bytes) {
      reduction != nullptr ? reduction(shared.data + offset, {&data_[at], bytes})
                           : void(std::memcpy(shared.data + offset, &data_[at], bytes));
      if (x_.run.check_definedness) shared.defined.mark(offset, bytes);
      for (; undefined != undefined_.end() && undefined->first < at + bytes; ++undefined) {
        shared.defined.undefine(offset + undefined->first - at, 4);
        tile.owner->undefined_stores[offset + undefined->first - at] = {undefined->second};
      }
    });
  }
  const bool completes =
      mbarrier::count_down(*completion.owner, completion.offset, mbarrier::bytes_completed(box_.bytes()));
  const PhaseEvent event{&x_.warp->info,          LaneMask{1} << lane_, op_.site, PhaseEvent::Kind::bytes,
                         &completion.owner->info, completion.offset,    completes};
  for (Observer* observer : x_.observers) observer->phase(event);
}

}  // namespace stridescope::engine
