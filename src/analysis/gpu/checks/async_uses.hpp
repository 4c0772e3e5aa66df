// What asynchronous work has done to one block's shared memory. Each access must come after the end of the earlier ones
// that it conflicts with, and an asynchronous read must also have a proxy fence between it and an ordinary store.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/gpu/checks/conflicts.hpp"

namespace stridescope::analysis::checks {

class AsyncUses {
 public:
  using Pieces = std::span<const engine::SharedPiece>;

  // An access, and what its thread knows.
  struct Visitor {
    Party party;
    const Knowledge* knowledge = nullptr;
    unsigned lane = 0;
  };

  struct Work {
    Party party;
    Completion end;
    Conflict::Cause cause{};  // If something does not wait for that.
  };

  void clear() { parts_.clear(); }

  void check(Pieces pieces, bool is_write, const Visitor& visitor, Conflicts& conflicts) const;
  // After the check.
  void add_write(Pieces pieces, const Work& work);
  void add_read(Pieces pieces, const Work& work);

  void note_store(Pieces pieces, const Party& party, const Viewpoint& from);
  // It serves the stores that are ordered before it, and all those of its own warp.
  void proxy_fence(const Viewpoint& from, unsigned lane, unsigned warp_width);
  void check_fenced(Pieces pieces, const Party& reader, Conflicts& conflicts) const;

 private:
  struct Use {
    std::uint64_t words = 0;
    Work work;
  };
  struct Store {
    std::uint64_t words = 0;
    Party party;
    std::uint32_t warp = 0;
    Time time = 0;
  };
  struct Part {
    std::vector<Use> writes, reads;
    std::vector<Store> unfenced;
  };

  Part& part_at(const engine::SharedPiece& piece);

  std::vector<Part> parts_;  // By SharedPiece::index.
};

}  // namespace stridescope::analysis::checks
