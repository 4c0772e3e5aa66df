#include "engine/tensor_map.hpp"

#include <fmt/core.h>

#include "support/bits.hpp"

namespace stridescope::engine {
namespace {

using Problem = std::optional<std::string>;

constexpr std::uint32_t kLongestSide = 256, kMostPixels = 1024, kLongestStep = 8;
constexpr std::uint64_t kLargestBoxBytes = 228 << 10, kStrideLimit = 1ULL << 40;

Problem problem_of_modes(const TensorMap& map) {
  if (map.rank() > TensorMap::kMostDimensions) return "tensorRank must be from 1 to 5";
  if (map.type > TensorMap::Type::tf32_ftz) return "tensorDataType is no type that the device can copy";
  if (map.interleave > 2) return "interleave is no CUtensorMapInterleave";
  if (map.swizzle > 3) return "swizzle must be none, or over 32, 64 or 128 bytes";
  if (map.fills_with_nan > 1) return "oobFill is no CUtensorMapFloatOOBfill";
  if (map.fills_with_nan != 0 && map.element().is_integer()) return "oobFill asks for NaN in a tensor of integers";
  if ((map.interleave != 0 || map.is_im2col != 0) && map.rank() < 3)
    return fmt::format("tensorRank is {}, and {} needs at least 3", map.rank(),
                       map.is_im2col != 0 ? "im2col" : "interleave");
  return std::nullopt;
}

Problem problem_of_tensor(const TensorMap& map) {
  const unsigned alignment = map.interleave == 2 ? 32 : 16;
  if (map.address % alignment != 0) return fmt::format("globalAddress is not a multiple of {}", alignment);
  for (unsigned i = 0; i < map.rank(); ++i) {
    if (map.steps[i] == 0 || map.steps[i] > kLongestStep)
      return fmt::format("elementStrides[{}] must be from 1 to {}", i, kLongestStep);
    if (i + 1 < map.rank() && (map.strides[i] % alignment != 0 || map.strides[i] >= kStrideLimit))
      return fmt::format("globalStrides[{}] is {}, and must be a multiple of {} bytes below 2^40", i, map.strides[i],
                         alignment);
  }
  return std::nullopt;
}

Problem problem_of_row(const TensorMap& map, const char* name) {
  const std::uint32_t bytes = map.box[0] * map.element().bytes(), swizzle = 16U << map.swizzle;
  if (map.box[0] == 0 || map.box[0] > kLongestSide)
    return fmt::format("{} is {}, and must be from 1 to {}", name, map.box[0], kLongestSide);
  if (bytes % 16 != 0) return fmt::format("{} makes rows of {} bytes, which is not a multiple of 16", name, bytes);
  if (map.interleave == 0 && map.swizzle != 0 && bytes > swizzle)
    return fmt::format("{} makes rows of {} bytes, and swizzle allows {}", name, bytes, swizzle);
  return std::nullopt;
}

Problem problem_of_box(const TensorMap& map) {
  std::uint64_t bytes = std::uint64_t{map.box[0]} * map.element().bytes();
  for (unsigned i = 1; i < map.rank(); ++i) {
    if (map.box[i] == 0 || map.box[i] > kLongestSide)
      return fmt::format("boxDim[{}] is {}, and must be from 1 to {}", i, map.box[i], kLongestSide);
    bytes *= divide_up(map.box[i], map.steps[i]);
  }
  if (bytes > kLargestBoxBytes)
    return fmt::format("boxDim makes a box of {} bytes, which no shared memory holds", bytes);
  return std::nullopt;
}

Problem problem_of_pixels(const TensorMap& map) {
  if (map.box[1] == 0 || map.box[1] > kMostPixels)
    return fmt::format("pixelsPerColumn is {}, and must be from 1 to {}", map.box[1], kMostPixels);
  const int limit = 1 << (16 / (map.rank() - 2) - 1);
  for (unsigned i = 0; i + 2 < map.rank(); ++i) {
    for (const auto& [name, corner] :
         {std::pair("Lower", map.lower_corner[i]), std::pair("Upper", map.upper_corner[i])}) {
      if (corner < -limit || corner >= limit)
        return fmt::format("pixelBox{}Corner[{}] must be from {} to {}", name, i, -limit, limit - 1);
    }
    if (std::int64_t{map.last[i + 1]} + map.upper_corner[i] < map.lower_corner[i])
      return fmt::format("pixelBoxLowerCorner[{0}] and pixelBoxUpperCorner[{0}] leave no pixel between them", i);
  }
  return std::nullopt;
}

}  // namespace

ptx::Type TensorMap::element() const {
  using ptx::kF32;
  constexpr std::array kTypes = {ptx::kU32.with_bits(8),
                                 ptx::kU32.with_bits(16),
                                 ptx::kU32,
                                 ptx::kS32,
                                 ptx::kU64,
                                 ptx::kS64,
                                 ptx::kF16,
                                 kF32,
                                 kF32,
                                 ptx::kF64,
                                 ptx::kBF16,
                                 kF32,
                                 kF32};
  return kTypes.at(static_cast<std::size_t>(type));
}

std::optional<std::string> TensorMap::problem() const {
  Problem found = problem_of_modes(*this);
  if (!found) found = problem_of_tensor(*this);
  if (!found) found = problem_of_row(*this, is_im2col != 0 ? "channelsPerPixel" : "boxDim[0]");
  if (!found) found = is_im2col != 0 ? problem_of_pixels(*this) : problem_of_box(*this);
  return found;
}

}  // namespace stridescope::engine
