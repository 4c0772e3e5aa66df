// Which bytes of global memory a tensor copy moves, and how they lie in shared memory.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/tensor_map.hpp"

namespace stridescope::engine {

// Its rows follow each other in shared memory, `pitch` bytes apart before they are swizzled.
struct TensorBox {
  struct Row {
    std::uint64_t address = 0;
    std::uint32_t from = 0, to = 0;  // The bytes of it that lie inside the tensor.
  };

  std::vector<Row> rows;
  std::uint32_t row_bytes = 0, pitch = 0, swizzle_bytes = 16;

  std::uint32_t bytes() const { return static_cast<std::uint32_t>(rows.size()) * row_bytes; }
};

using TensorCoordinates = std::array<std::int32_t, TensorMap::kMostDimensions>;

// The map must have no problem. `offsets` are those of im2col, from the second dimension on.
TensorBox box_at(const TensorMap& map, const TensorCoordinates& start, const TensorCoordinates& offsets);

}  // namespace stridescope::engine
