// Which addresses each thread of one block touches. Only the first few executions of each instruction are kept, so a
// survey costs the same however long the kernel's loops are.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "analysis/gpu/cost/schedule/dataflow.hpp"
#include "engine/events.hpp"

namespace stridescope::replay {

// Observes a run of one block on one host thread.
class Survey final : public engine::LaunchObserver, private engine::Observer {
 public:
  struct Touch {
    std::uint32_t site = 0;
    engine::AccessKind kind = engine::AccessKind::load;
    engine::Space space = engine::Space::global;
    std::uint64_t address = 0;
  };

  Survey(const engine::Kernel& kernel, std::uint32_t threads);

  engine::Observer& observer(unsigned /*thread*/) override { return *this; }

  std::uint32_t threads() const { return threads_; }
  bool saw(std::uint32_t site) const;
  // In the order of execution.
  std::vector<Touch> touches_of(std::uint32_t thread) const;
  // A few threads, spread over the block, for which the others are taken to stand.
  std::vector<std::uint32_t> probes() const;

  // How far an instruction's address usually moves from one execution to the next, if it moves regularly.
  std::optional<std::int64_t> step_of(std::uint32_t site) const { return steps()[site]; }
  // How many times over the block loads each address that these instructions load.
  double loads_per_address(const analysis::SiteSet& sites) const;

 private:
  struct Event {
    Touch first;  // Of the first active lane.
    std::uint32_t pattern = 0;
  };
  struct Warp {
    std::vector<Event> events;
    std::vector<std::uint8_t> seen;  // By site.
  };

  void access(const engine::Access& access) override;
  const std::vector<std::optional<std::int64_t>>& steps() const;

  std::size_t sites_;
  unsigned warp_width_;
  std::uint32_t threads_;
  std::vector<Warp> warps_;
  std::vector<memory::LanePattern> patterns_;
  std::vector<std::uint32_t> pattern_of_site_;  // Its latest.
  mutable std::vector<std::optional<std::int64_t>> steps_;
};

// For each site, the share of one thread's loads that a partner makes too. The partner is `distance` threads on in the
// block that `other` surveyed.
std::vector<double> shared_loads(const Survey& survey, const Survey& other, std::uint32_t distance, std::size_t sites);

}  // namespace stridescope::replay
