// The time that a tuned library takes for a call, from the device's peaks. validation/libraries has the card's times.
#pragma once

#include <cstdint>

namespace stridescope::device {
struct Gpu;
}

namespace stridescope::cuda::libraries {

enum class Arithmetic : std::uint8_t { fp64, fp32, tf32, fp16, fp8 };

struct Effort {
  Arithmetic arithmetic = Arithmetic::fp32;
  double operations = 0;
  double bytes = 0;    // Of its operands. Queueing a call adds them.
  double passes = 1;   // Kernels that it takes, each of which moves those bytes.
  double kernels = 1;
  double rows = 0, columns = 0, depth = 0, batch = 0;  // Of a matrix product.
};

Effort product_effort(Arithmetic arithmetic, double rows, double columns, double depth, double batch);

double estimate_ns(const device::Gpu& gpu, const Effort& effort);

}  // namespace stridescope::cuda::libraries
