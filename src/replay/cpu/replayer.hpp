// Prices a change by running the sample with and without it. Each row's total for the whole run is scaled by that
// row's own ratio, so it does not matter that some phases of the run are sampled more densely than others.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "analysis/cpu/sample.hpp"

namespace stridescope::replay {

// The address that an access would have had. The first argument is the number of its window.
using Remap = std::function<std::uint64_t(std::size_t, const SampledAccess&)>;

struct Variant {
  Remap remap;
  std::vector<memory::AddressRange> huge_pages;
  std::optional<device::Cpu::Pages> pages;
};

struct CpuTotals {
  double misses = 0, page_walks = 0, stall_cycles = 0;
};

class Replayer {
 public:
  // The run must outlive this.
  explicit Replayer(const CpuRun& run) : run_(run) {}

  CpuTotals before() const;
  CpuTotals after(const Variant& variant);
  // The run's misses if each row missed as often for each access as it does in the changed sample. It is for a change
  // that leaves nothing of the sample's luck, so that a ratio would only add noise.
  double misses_by_rate(const Variant& variant);

 private:
  struct Sampled {
    std::uint64_t accesses = 0;
    memory::MissCounts misses;
  };

  std::vector<Sampled> replay(const Variant& variant) const;

  const CpuRun& run_;
  std::vector<Sampled> baseline_;
};

}  // namespace stridescope::replay
