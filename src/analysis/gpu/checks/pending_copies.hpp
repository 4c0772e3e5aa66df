// A block's asynchronous copies that nothing has waited for yet.
//
// A commit or a wait by any lane counts for its whole warp. That can only complete a copy early, and so never invents
// a race.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

#include "analysis/gpu/checks/conflicts.hpp"

namespace stridescope::analysis::checks {

class PendingCopies {
 public:
  void clear();
  void start(const engine::Access& store, unsigned warp_width);
  // For a commit, a wait, or the hand-over to an mbarrier. `complete` gets the store of each copy that leaves here.
  void follow(const engine::WarpInfo& warp, const engine::Site& site,
              const std::function<void(const engine::Access&)>& complete);
  void check(const engine::Access& read, unsigned warp_width, Conflicts& conflicts) const;
  void check(const engine::AsyncAccess& access, unsigned warp_width, Conflicts& conflicts) const;

 private:
  struct Copy {
    engine::Access store;
    memory::LanePattern pattern;
    std::vector<std::byte> values;
    std::uint64_t group = 0;
  };
  struct Warp {
    std::deque<Copy> copies;
    std::uint64_t groups = 0;  // Committed so far.
  };
  struct Writer {
    static constexpr std::uint32_t kNone = ~0U;
    std::uint32_t site = kNone, thread = 0;
  };

  void check_word(std::uint64_t address, const Party& party, std::uint64_t block, Conflicts& conflicts) const;
  void mark(const engine::Access& store, std::uint32_t site, std::uint32_t first_thread);

  std::vector<Warp> warps_;
  std::vector<Writer> words_;  // Of shared memory.
};

}  // namespace stridescope::analysis::checks
