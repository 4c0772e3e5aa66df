#include "analysis/gpu/cost/schedule/matrix_shapes.hpp"

#include <cstdio>
#include <string>

#include "support/text.hpp"

namespace stridescope::analysis {
namespace {

using device::MatrixType;

constexpr float kLanes = 32, kWarpsOfAGroup = 4;

struct Shape {
  unsigned m = 16, n = 8, k = 16;
};

void fill(Step& step, Shape shape, MatrixType type, bool by_warpgroup) {
  step.matrix_type = type;
  step.by_warpgroup = by_warpgroup;
  step.has_eight_rows = shape.m == 8 && shape.n == 8;
  step.flops = 2.0F * static_cast<float>(shape.m * shape.n * shape.k) / kLanes / (by_warpgroup ? kWarpsOfAGroup : 1);
}

// "16x8x16", or run together as "16816": m is 16 or 8, and n is then 8.
Shape machine_shape(std::string_view opcode) {
  Shape shape;
  for (const std::string_view part : split(opcode, '.')) {
    const std::string text(part);
    if (Shape read; std::sscanf(text.c_str(), "%ux%ux%u", &read.m, &read.n, &read.k) == 3) return read;
    if (std::sscanf(text.c_str(), "168%u", &shape.k) == 1) return shape;
    if (std::sscanf(text.c_str(), "88%u", &shape.k) == 1) return {8, 8, shape.k};
  }
  return shape;
}

}  // namespace

void read_machine_shape(const toolchain::Instruction& instruction, Step& step) {
  const std::string_view mnemonic = instruction.mnemonic();
  Shape shape = machine_shape(instruction.opcode);
  MatrixType type = MatrixType::byte;
  if (mnemonic.starts_with('D')) {
    type = MatrixType::fp64;
  } else if (mnemonic.starts_with('H')) {
    type = instruction.has_modifier("TF32")  ? MatrixType::tf32
           : instruction.has_modifier("F32") ? MatrixType::half
                                             : MatrixType::half_sum;
  } else if (instruction.has_modifier("S4") || instruction.has_modifier("U4")) {
    shape.k /= 2;  // Two of these take the place of a byte.
  }
  fill(step, shape, type, mnemonic.ends_with("GMMA"));
}

void read_ptx_shape(std::string_view opcode, Step& step) {
  Shape shape;
  for (const std::string_view part : split(opcode, '.')) {
    if (Shape read; std::sscanf(std::string(part).c_str(), "m%un%uk%u", &read.m, &read.n, &read.k) == 3) shape = read;
  }
  const auto has = [&](std::string_view part) { return opcode.find(part) != std::string_view::npos; };
  const MatrixType type = has(".f64")    ? MatrixType::fp64
                          : has(".tf32") ? MatrixType::tf32
                          : has(".s32")  ? MatrixType::byte
                          : has(".f32")  ? MatrixType::half
                                         : MatrixType::half_sum;
  fill(step, shape, type, opcode.starts_with("wgmma"));
}

}  // namespace stridescope::analysis
