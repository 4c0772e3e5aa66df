// What the race checker keeps for a running block.
#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <memory>
#include <memory_resource>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "analysis/gpu/checks/async_uses.hpp"
#include "analysis/gpu/checks/copy_ranges.hpp"
#include "analysis/gpu/checks/pending_copies.hpp"

namespace stridescope::analysis::checks {

// The record of a block's shared memory since its last barrier.
struct SharedShadow {
  static constexpr std::size_t kUsualBytes = 64 << 10;

  std::unique_ptr<std::byte[]> buffer = std::make_unique_for_overwrite<std::byte[]>(kUsualBytes);
  std::pmr::monotonic_buffer_resource arena{buffer.get(), kUsualBytes};
  Shadow shadow{arena};
};

// Only kernels with SiteRoles::is_asynchronous use this.
struct AsyncState {
  // An mbarrier, or a cluster's barrier.
  struct Phases {
    Clock arrived, completed;
    Time count = 0;
  };
  struct Warp {
    Time product_groups = 0, copy_groups = 0;  // Committed so far.
    Clock handed_over;                         // The phases that its cp.async copies complete on.
  };
  // A warp of another block that has used this one's shared memory, and its last access.
  struct Guest {
    Party party;
    std::uint64_t address = 0;
    Thread thread;  // Or the agent whose work ends the access.
    Time time = 0;
  };
  using Parts = std::bitset<1024>;  // By SharedPiece::index, modulo this size.

  AsyncUses uses;
  std::unordered_map<std::uint32_t, Phases> phases;  // By address.
  std::vector<Warp> warps;
  std::map<std::tuple<std::uint64_t, std::uint32_t, std::uint32_t>, Guest> guests;  // By block, warp and site.
  Parts read, written;  // By the ordinary accesses in the block's log and shadow.
};

struct BlockState {
  BlockOrder order;
  Signals signals;
  PendingCopies copies;
  CopyRanges ranges;
  AsyncState async;
  AccessLog log;
  std::uint64_t fingerprint = 0;
  bool has_writes = false;
  bool has_fingerprint = true;
  bool had_partial_barrier = false;
  std::unique_ptr<SharedShadow> shadow;  // Set once part of the log has been checked.
};

}  // namespace stridescope::analysis::checks
