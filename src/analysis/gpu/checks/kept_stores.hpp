// Plain stores that wait to be entered in a shadow, packed one after another.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

#include "analysis/gpu/checks/access_log.hpp"
#include "analysis/gpu/checks/chunks.hpp"

namespace stridescope::analysis::checks {

class KeptStores {
 public:
  bool empty() const { return pieces_.empty(); }

  // The store's viewpoint must have no knowledge beyond barriers.
  void add(const AccessLog& log, const AccessLog::Entry& store);

  // Passes the stores on in order, each as a log of its own, and frees them as it goes.
  void drain(const std::function<void(const AccessLog&)>& take);

 private:
  struct Piece {
    Chunk chunk = take_chunk();
    std::size_t used = 0;
  };

  std::deque<Piece> pieces_;
  std::vector<std::int64_t> offsets_;  // The last irregular store's. They are written down only when they change.
};

}  // namespace stridescope::analysis::checks
