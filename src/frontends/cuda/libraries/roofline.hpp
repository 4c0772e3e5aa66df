// The time that a tuned library takes for a call, from the device's peaks. validation/libraries has the card's times.
#pragma once

#include <cstdint>

namespace stridescope::device {
struct Gpu;
}

namespace stridescope::cuda::libraries {

enum class Arithmetic : std::uint8_t { fp64, fp32, tf32, fp16, fp8 };

// An input of an elementwise operator whose neighbouring elements lie apart.
struct StridedInput {
  std::uint32_t number = 0;  // From 1.
  double elements = 0, element_bytes = 0, stride_bytes = 0;
};

struct Effort {
  Arithmetic arithmetic = Arithmetic::fp32;
  bool is_product = false;
  double operations = 0;        // On floating-point numbers.
  double other_operations = 0;  // They take as long each.
  double exponentials = 0;
  double idle_cycles = 0;
  double bytes = 0;   // That it moves. Unless it is given, those of its operands.
  double passes = 1;  // How often it moves those bytes.
  double kernels = 1;
  StridedInput strided;
};

Effort product_effort(Arithmetic arithmetic, double rows, double columns, double depth, double batch);

double estimate_ns(const device::Gpu& gpu, const Effort& effort);
// The part of that which the strided input adds.
double stride_ns(const device::Gpu& gpu, const Effort& effort);

}  // namespace stridescope::cuda::libraries
