// Arrays of any rank, strides and element type, as NumPy and DLPack describe them.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace stridescope::kernels {

enum class ElementType : std::uint8_t { int8, uint8, int16, uint16, int32, uint32, int64, uint64, float32 };

constexpr std::size_t size_of(ElementType type) {
  return type == ElementType::float32 ? 4 : std::size_t{1} << static_cast<int>(type) / 2;
}

std::string_view name_of(ElementType type);

/// An array that someone else owns, aligned to its elements. Strides count elements, and may be negative or 0.
template <class Data>
struct BasicArrayView {
  Data* data;
  ElementType type;
  std::span<const std::int64_t> shape, strides;

  template <std::same_as<const Data> Constant>
  operator BasicArrayView<Constant>() const {
    return {data, type, shape, strides};
  }
};
using ArrayView = BasicArrayView<void>;
using ConstArrayView = BasicArrayView<const void>;

/// Whether the bytes from the lowest element to the highest of one array meet those of the other.
bool may_overlap(const ConstArrayView& one, const ConstArrayView& other);

/// The type of a product: 8-bit and 16-bit values are summed in int32, and the others in their own type.
constexpr ElementType product_type(ElementType type) { return size_of(type) < 4 ? ElementType::int32 : type; }

/// The shape of a product, by NumPy's rules: the last two axes are a matrix, the others are broadcast, and an array of
/// one axis is a vector. Throws std::invalid_argument if the shapes do not match.
std::vector<std::int64_t> product_shape(std::span<const std::int64_t> a, std::span<const std::int64_t> b);

}  // namespace stridescope::kernels
