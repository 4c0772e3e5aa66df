// What work that is not observed does to L2: it sweeps once over the memory that it uses, its arrays side by side.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "device/gpu.hpp"
#include "memory/gpu/l2.hpp"

namespace stridescope::analysis {

// Lines spread evenly over a span.
struct SweptRange {
  std::uint32_t first_line = 0, span = 0, lines = 0;
  bool reads = false, writes = false;  // Neither, for what a copy engine leaves behind.
  bool is_shared = false;              // SMs on both sides of L2 read each line.

  bool operator==(const SweptRange&) const = default;
};

using Sweep = std::vector<SweptRange>;

struct SweepResult {
  struct Shares {
    double missed = 0, far = 0;
  };

  std::vector<Shares> reads;  // For each range.
  double written_back = 0;    // The share of the written lines that went on to DRAM meanwhile.
};

// Takes no longer for a sweep that is many times the size of L2.
SweepResult sweep_l2(const device::Gpu& gpu, const Sweep& sweep, memory::GpuL2& l2);

// Sweeps wait until a launch needs L2. By then later ones have undone most of them.
class PendingSweeps {
 public:
  PendingSweeps(const device::Gpu& gpu, memory::GpuL2& l2) : gpu_(gpu), l2_(l2) {}

  void add(Sweep sweep);
  void apply();

 private:
  void drop_what_leaves_no_trace();
  void apply_oldest();

  const device::Gpu& gpu_;
  memory::GpuL2& l2_;
  std::deque<Sweep> sweeps_;
  std::size_t kept_ = 0;  // When they were last thinned out.
};

}  // namespace stridescope::analysis
