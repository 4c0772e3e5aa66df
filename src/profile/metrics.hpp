#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

// Every metric, under its JSON name, with the way two records of it combine.
// clang-format off
#define STRIDESCOPE_METRICS(X) \
  X(warp_instructions, sum) \
  X(active_lanes, sum) \
  X(global_load_requests, sum) \
  X(global_load_sectors, sum) \
  X(global_store_requests, sum) \
  X(global_store_sectors, sum) \
  X(global_sectors, sum) \
  X(global_sectors_ideal, sum) \
  X(shared_requests, sum) \
  X(shared_wavefronts, sum) \
  X(shared_wavefronts_ideal, sum) \
  X(shared_wavefronts_ptx, sum) \
  X(local_sectors, sum) \
  X(constant_requests, sum) \
  X(constant_replays, sum) \
  X(machine_instructions, sum) \
  X(branches, sum) \
  X(divergent_branches, sum) \
  X(atomic_requests, sum) \
  X(atomic_lanes, sum) \
  X(atomic_passes, sum) \
  X(atomic_hot_line_passes, sum) \
  X(local_requests, sum) \
  X(local_sectors_ideal, sum) \
  X(registers, max) \
  X(occupancy_pct, max) \
  X(l2_read_sectors, sum) \
  X(dram_read_bytes, sum) \
  X(duration_ns, sum) \
  X(floor_ns, sum) \
  X(flops, sum) \
  X(distinct_bytes, sum) \
  X(l2_write_sectors, sum) \
  X(dram_write_bytes, sum) \
  \
  X(loads, sum) \
  X(stores, sum) \
  X(l1d_misses, sum) \
  X(l1d_cold_misses, sum) \
  X(l1d_capacity_misses, sum) \
  X(l1d_conflict_misses, sum) \
  X(l1d_coherence_misses, sum) \
  X(l2_misses, sum) \
  X(l3_misses, sum) \
  X(tlb_misses, sum) \
  X(l1d_false_sharing_misses, sum) \
  X(l1d_prefetched_misses, sum) \
  X(memory_lines, sum) \
  X(cold_stall_cycles, sum) \
  X(capacity_stall_cycles, sum) \
  X(conflict_stall_cycles, sum) \
  X(false_sharing_stall_cycles, sum) \
  X(true_sharing_stall_cycles, sum) \
  X(tlb_stall_cycles, sum) \
  X(l1d_misses_uncertainty, sum) \
  X(modelled_accesses, sum) \
  X(compute_cycles, sum) \
  X(branch_misses, sum) \
  X(stall_cycles, sum)
// clang-format on

namespace stridescope::profile {

enum class Metric {
#define STRIDESCOPE_ENUMERATOR(name, combine) name,
  STRIDESCOPE_METRICS(STRIDESCOPE_ENUMERATOR)
#undef STRIDESCOPE_ENUMERATOR
};

enum class Combine { sum, max };

struct MetricInfo {
  std::string_view name;
  Combine combine;
};

inline constexpr std::array kMetrics = {
#define STRIDESCOPE_INFO(name, combine) MetricInfo{#name, Combine::combine},
    STRIDESCOPE_METRICS(STRIDESCOPE_INFO)
#undef STRIDESCOPE_INFO
};

std::optional<Metric> metric_named(std::string_view name);
constexpr std::string_view name_of(Metric metric) { return kMetrics[static_cast<std::size_t>(metric)].name; }

// A figure for each metric. One that was never written reads as 0 and stays out of the JSON.
class Metrics {
 public:
  double operator[](Metric metric) const { return values_[index(metric)]; }
  bool has(Metric metric) const { return present_[index(metric)]; }
  void set(Metric metric, double value) {
    values_[index(metric)] = value;
    present_[index(metric)] = true;
  }
  void add(Metric metric, double value) { set(metric, (*this)[metric] + value); }
  void merge(const Metrics& other);

  bool operator==(const Metrics&) const = default;

 private:
  static std::size_t index(Metric metric) { return static_cast<std::size_t>(metric); }

  std::array<double, kMetrics.size()> values_{};
  std::array<bool, kMetrics.size()> present_{};
};

}  // namespace stridescope::profile
