// A tensor map, as the driver encodes it into a CUtensorMap and tensor copies read it. Programs treat it as opaque.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "ptx/type.hpp"

namespace stridescope::engine {

struct TensorMap {
  static constexpr unsigned kMostDimensions = 5;
  // Numbered as for tensormap.replace.
  enum class Type : std::uint8_t { u8, u16, u32, s32, u64, s64, f16, f32, f32_ftz, f64, bf16, tf32, tf32_ftz };

  std::uint64_t address = 0;
  std::uint64_t unused = 0;  // Libraries clear a bit here, to get round a fault in NVIDIA's driver.
  std::array<std::uint64_t, kMostDimensions - 1> strides{};  // In bytes, from the second dimension on.
  std::array<std::uint32_t, kMostDimensions> last{};         // Each dimension's size, less 1.
  std::array<std::uint32_t, kMostDimensions> box{};          // For im2col, the channels and then the pixels.
  std::array<std::uint8_t, kMostDimensions> steps{};
  std::uint8_t last_dimension = 0;
  Type type = Type::u8;
  std::uint8_t interleave = 0, swizzle = 0;  // None, or 8 << interleave and 16 << swizzle bytes.
  std::uint8_t fills_with_nan = 0, is_im2col = 0;
  std::array<std::int16_t, 3> lower_corner{}, upper_corner{};

  unsigned rank() const { return last_dimension + 1U; }
  ptx::Type element() const;
  // What the driver refuses about it, in the words of its parameters.
  std::optional<std::string> problem() const;
};
static_assert(sizeof(TensorMap) <= 128);

// Where a swizzle over rows of `row_bytes` (16 for none) puts an address of shared memory. `phase` counts the lines of
// 128 bytes by which the pattern's start lies past its natural boundary.
constexpr std::uint32_t swizzled(std::uint32_t address, std::uint32_t row_bytes, std::uint32_t phase = 0) {
  return address ^ ((((address >> 7) - phase) << 4) & (row_bytes - 16));
}

}  // namespace stridescope::engine
