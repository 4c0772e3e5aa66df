// Carries out one lane's bulk copy, at once. Observers hear of its end in global memory as ordinary accesses of 16
// bytes a lane, and of its end in shared memory as an AsyncAccess.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/interpret/access.hpp"
#include "engine/semantics/reduction.hpp"
#include "engine/semantics/tensor_box.hpp"
#include "engine/shared_footprint.hpp"

namespace stridescope::engine {

class BulkCopy {
 public:
  static constexpr std::uint32_t kChunk = 16;

  // An address in the cluster's shared memory, and what it was computed from.
  struct Place {
    std::uint32_t address = 0;
    Origin origin;
  };

  // A copy without a map has a box of one row.
  BulkCopy(Executor& x, const Op& op, unsigned lane, TensorBox box);

  // First one of these. Bytes outside the tensor become `fill`, repeated.
  void read_global(const Origin& origin, std::uint64_t start, std::uint16_t fill);
  // With `completion`, the read lasts until that mbarrier's phase completes, and otherwise until its group does.
  void read_shared(const Place& from, const std::optional<Place>& completion);
  std::span<std::byte> data() { return data_; }

  // Then one of these, which store unless there is a reduction.
  void write_global(const Origin& origin, std::uint64_t start, Reduction reduction);
  void write_shared(const Place& to, const Place& mbarrier, Reduction reduction);

 private:
  struct Located {
    ThreadBlock* owner = nullptr;  // Null after a fault.
    std::uint32_t offset = 0;
  };

  Located locate_shared(const Place& place, std::uint64_t bytes, AccessKind kind);
  std::uint64_t extent() const {
    return (box_.rows.size() - 1) * box_.pitch +
           round_up(box_.row_bytes, box_.swizzle_bytes == kChunk ? 1 : box_.swizzle_bytes);
  }
  // Calls visit(offset in shared memory, offset in the data, bytes) for each stretch that stays together.
  void each_stretch(std::uint32_t start, auto visit) const;
  // Calls visit(the allocation, offset in it, offset in the data, bytes) for what lies inside the tensor.
  void each_global_row(const Origin& origin, std::uint64_t start, AccessKind kind, auto visit);
  void announce_chunks(Allocation& allocation, AccessKind kind);
  void announce(AccessKind kind, const Located& tile, const Located& mbarrier);

  Executor& x_;
  const Op& op_;
  unsigned lane_;
  TensorBox box_;
  std::vector<std::byte> data_;
  std::vector<std::pair<std::uint32_t, Fault>> undefined_;  // Words of the data that nothing had written.
  bool has_announced_rows_ = false;

  // Those that observers have yet to hear of, one for each live lane.
  alignas(64) std::array<std::uint64_t, memory::kMaxLanes> chunk_addresses_{};
  std::array<std::byte, memory::kMaxLanes * kChunk> chunk_values_;
  LaneMask chunks_ = 0;
};

}  // namespace stridescope::engine
