#include "frontends/cuda/libraries/roofline.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "device/gpu.hpp"

namespace stridescope::cuda::libraries {
namespace {

// These are fitted to an H100's times, and taken to hold for other devices in proportion to their peaks.
struct ProductFit {
  double share_of_peak;
  double start_cycles;  // Filling the pipeline, and writing the last tiles.
  double ramp;          // A product too small to fill the device takes this times the root of its ideal time more.
};
constexpr std::array<ProductFit, 5> kProductFits = {
    {{0.92, 3000, 30}, {0.80, 5400, 50}, {0.88, 5000, 80}, {0.82, 2500, 20}, {0.82, 2500, 20}}};  // By Arithmetic.
constexpr double kShareOfDram = 0.93, kShareOfL2 = 0.55;
// Each partition of L2 keeps its own copy of what it reads.
constexpr double kShareOfL2Size = 0.6;

double lanes_of(const device::Gpu& gpu, device::Pipe pipe) {
  return gpu.lanes_per_cycle[static_cast<std::size_t>(pipe)];
}

double operations_per_ns(const device::Gpu& gpu, Arithmetic arithmetic, bool is_product) {
  double multiply_adds = lanes_of(gpu, arithmetic == Arithmetic::fp64 ? device::Pipe::fp64 : device::Pipe::fp32);
  if (is_product && arithmetic != Arithmetic::fp32) {
    using enum device::MatrixType;
    const device::MatrixType type = std::array{fp64, fp64, tf32, half, byte}[static_cast<std::size_t>(arithmetic)];
    const double gain = type == fp64 ? 1 : gpu.tensor.warpgroup_gain;
    multiply_adds = std::max(multiply_adds, gain * gpu.tensor.multiply_adds[static_cast<std::size_t>(type)]);
  }
  return 2 * multiply_adds * gpu.sms * gpu.clock_ghz();
}

}  // namespace

Effort product_effort(Arithmetic arithmetic, double rows, double columns, double depth, double batch) {
  return {.arithmetic = arithmetic, .is_product = true, .operations = 2 * rows * columns * depth * batch};
}

double stride_ns(const device::Gpu& gpu, const Effort& effort) {
  constexpr double kLineBytes = 128;
  const StridedInput& input = effort.strided;
  const double requests =
      input.elements * (std::min(input.stride_bytes, kLineBytes) - input.element_bytes) / kLineBytes;
  return std::max(requests, 0.0) * gpu.l2.read_request_ns / gpu.l2.slices;
}

double estimate_ns(const device::Gpu& gpu, const Effort& effort) {
  const ProductFit& fit = kProductFits[static_cast<std::size_t>(effort.arithmetic)];
  const double arithmetic = (effort.operations + effort.other_operations) /
                                operations_per_ns(gpu, effort.arithmetic, effort.is_product) / fit.share_of_peak +
                            effort.exponentials / (lanes_of(gpu, device::Pipe::special) * gpu.sms * gpu.clock_ghz());
  const bool fits_l2 = effort.bytes < kShareOfL2Size * static_cast<double>(gpu.l2.bytes);
  const double bandwidth = fits_l2 ? kShareOfL2 * gpu.l2.read_gb_per_s : kShareOfDram * gpu.dram.read_gb_per_s;
  const double memory = effort.passes * effort.bytes / bandwidth + stride_ns(gpu, effort);
  const double start = effort.is_product ? fit.start_cycles / gpu.clock_ghz() + fit.ramp * std::sqrt(arithmetic) : 0;
  return effort.kernels * gpu.dispatch.launch_ns + effort.idle_cycles / gpu.clock_ghz() + start +
         std::hypot(arithmetic, memory);
}

}  // namespace stridescope::cuda::libraries
