#include "frontends/cuda/libraries/roofline.hpp"

#include <algorithm>

#include "device/gpu.hpp"

namespace stridescope::cuda::libraries {

Effort product_effort(Arithmetic arithmetic, double rows, double columns, double depth, double batch) {
  return {.arithmetic = arithmetic,
          .operations = 2 * rows * columns * depth * batch,
          .rows = rows,
          .columns = columns,
          .depth = depth,
          .batch = batch};
}

double estimate_ns(const device::Gpu& gpu, const Effort& effort) {
  return gpu.dispatch.launch_ns + std::max(effort.bytes / gpu.dram.read_gb_per_s, effort.operations / 5e4);
}

}  // namespace stridescope::cuda::libraries
