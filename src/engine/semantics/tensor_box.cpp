#include "engine/semantics/tensor_box.hpp"

#include <algorithm>

namespace stridescope::engine {
namespace {

using Position = std::array<std::int64_t, TensorMap::kMostDimensions>;

// In an interleaved tensor the first dimension counts groups of channels.
std::uint32_t unit_bytes(const TensorMap& map) {
  return map.interleave != 0 ? 8U << map.interleave : map.element().bytes();
}

TensorBox::Row row_at(const TensorMap& map, const Position& at, const TensorCoordinates& offsets) {
  const std::int64_t unit = unit_bytes(map), length = map.box[0];
  TensorBox::Row row{.address = map.address + static_cast<std::uint64_t>(at[0] * unit)};
  for (unsigned i = 1; i < map.rank(); ++i) {
    const auto index = static_cast<std::uint64_t>(at[i] + offsets[i]);
    if (index > map.last[i]) return {};
    row.address += index * map.strides[i - 1];
  }
  row.from = static_cast<std::uint32_t>(unit * std::clamp<std::int64_t>(-at[0], 0, length));
  row.to = static_cast<std::uint32_t>(unit * std::clamp<std::int64_t>(map.last[0] - at[0] + 1, 0, length));
  return row;
}

// False after the last row. An interleaved box has one slice of channels.
bool step_in_tile(const TensorMap& map, const TensorCoordinates& start, Position& at) {
  for (unsigned i = 1; i < map.rank(); ++i) {
    at[i] += map.steps[i];
    if (at[i] - start[i] < (map.interleave != 0 && i + 2 == map.rank() ? 1 : map.box[i])) return true;
    at[i] = start[i];
  }
  return false;
}

// Pixels run through the space between the corners, and on into the next image.
void step_to_next_pixel(const TensorMap& map, Position& at) {
  for (unsigned i = 1; i + 1 < map.rank(); ++i) {
    at[i] += map.steps[i];
    if (at[i] <= std::int64_t{map.last[i]} + map.upper_corner[i - 1]) return;
    at[i] = map.lower_corner[i - 1];
  }
  at[map.last_dimension] += std::max<int>(map.steps[map.last_dimension], 1);
}

}  // namespace

TensorBox box_at(const TensorMap& map, const TensorCoordinates& start, const TensorCoordinates& offsets) {
  TensorBox box{.row_bytes = map.box[0] * unit_bytes(map), .swizzle_bytes = 16U << map.swizzle};
  box.pitch = std::max(box.row_bytes, box.swizzle_bytes);
  Position at{};
  std::ranges::copy(start, at.begin());
  if (map.is_im2col != 0) {
    for (; box.rows.size() < map.box[1]; step_to_next_pixel(map, at)) box.rows.push_back(row_at(map, at, offsets));
    return box;
  }
  do box.rows.push_back(row_at(map, at, {}));
  while (step_in_tile(map, start, at));
  return box;
}

}  // namespace stridescope::engine
