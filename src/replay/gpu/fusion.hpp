// Prices making one kernel of two that follow each other, where the second reads what the first has just written.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "replay/gpu/measured_launch.hpp"

namespace stridescope::replay {

class Fusion {
 public:
  // The device must outlive this.
  explicit Fusion(const device::Gpu& gpu) : gpu_(gpu) {}

  // Call it for every launch, in order. The trial covers this launch and the one before.
  std::optional<profile::Trial> after(const MeasuredLaunch& measured);
  // Something else has come between the last launch and the next.
  void interrupt() { previous_.reset(); }

 private:
  struct Use {
    double bytes = 0;
    bool once = false;  // Each element, by neighbouring lanes.
    SourceLine where;
  };
  using Uses = std::map<std::uint32_t, Use>;  // By the allocation's id.

  struct Stage {
    std::string symbol;
    // A copy, since the program may unload the module.
    std::shared_ptr<const engine::Kernel> kernel;
    analysis::CompiledKernel compiled;
    analysis::LaunchShape shape;
    analysis::Counters counters;  // Their allocations may have been freed since.
    std::vector<std::uint32_t> allocation_of_access;
    double duration_ns = 0;
    Uses loads, stores;
    bool is_elementwise = false;  // Each thread touches one element of each array, or those that all threads do.
  };

  Stage stage_of(const MeasuredLaunch& measured);
  static std::optional<std::uint32_t> array_between(const Stage& first, const Stage& second);
  analysis::Price price_without(const Stage& stage, engine::AccessKind kind, const std::set<std::uint32_t>& ids,
                                bool is_guest) const;
  double fused_ns(const Stage& first, const Stage& second, std::uint32_t between, bool drops_store) const;

  const device::Gpu& gpu_;
  std::optional<Stage> previous_;
  std::map<std::shared_ptr<const analysis::Schedule>, std::shared_ptr<const engine::Kernel>> kernels_;
  std::map<std::uint32_t, std::set<std::string>> readers_;  // By allocation.
  // What fusing leaves of the time, by the two symbols and their blocks.
  std::map<std::tuple<std::string, std::string, std::uint64_t, std::uint64_t, bool>, double> ratios_;
};

}  // namespace stridescope::replay
