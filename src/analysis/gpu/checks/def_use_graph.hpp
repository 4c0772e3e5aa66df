// The sites that can run next after each site, and the ones that write and read each register.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "engine/kernel.hpp"

namespace stridescope::analysis::checks {

using Sites = std::vector<std::uint32_t>;

class DefUseGraph {
 public:
  using Test = std::function<bool(const engine::Site&)>;

  explicit DefUseGraph(const engine::Kernel& kernel);

  // Control and values pass through calls unseen.
  bool opaque() const { return opaque_; }
  std::uint32_t first_site() const { return kernel_.basic_blocks[kernel_.entry_block].first_site; }

  Sites next(std::uint32_t site) const;
  Sites reachable(Sites starts, const Test& stops_at = {}) const;
  // Marks the sites whose results reach an operand of a sink without passing through memory.
  std::vector<bool> feeding(const Test& is_sink) const;
  // The sites with an operand that a load's result reaches in that way.
  Sites fed_by(std::uint32_t load, const Test& stops_at = {}) const;
  // The sites whose results reach these registers in that way.
  Sites sources_of(const std::vector<std::uint32_t>& registers) const;
  std::vector<bool> registers_fed_by(const Test& is_source) const;
  bool only_selected(const engine::Site& load) const;
  // Whether a loop can come back to a load without a step of its address. If that never moves, also without a barrier.
  bool can_retry(std::uint32_t load) const;
  // Whether a branch leaves a loop that holds the site.
  bool leaves_loop_of(std::uint32_t branch, std::uint32_t site) const;

 private:
  Sites closure(Sites pending, const std::function<Sites(std::uint32_t)>& step) const;
  Sites sites_where(const Test& test) const;
  Sites readers_of(std::uint32_t site) const;
  Sites writers_for(std::uint32_t site) const;

  const engine::Kernel& kernel_;
  std::vector<Sites> writers_, readers_;
  Sites passers_, receivers_;  // Of calls' arguments and results. Any of the first may feed any of the second.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> loops_;  // Their first and last basic blocks.
  bool opaque_ = false;
};

}  // namespace stridescope::analysis::checks
