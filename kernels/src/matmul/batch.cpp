#include "matmul/batch.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace stridescope::kernels {
namespace {

using Shape = std::span<const std::int64_t>;

std::string text_of(Shape shape) {
  std::string text = "(";
  for (const std::int64_t size : shape) text += (text.size() > 1 ? ", " : "") + std::to_string(size);
  return text + (shape.size() == 1 ? ",)" : ")");
}

[[noreturn, gnu::cold]] void refuse(const std::string& reason) { throw std::invalid_argument("matmul: " + reason); }

[[noreturn, gnu::cold]] void refuse_shapes(Shape a, Shape b, const std::string& reason) {
  refuse("shapes do not match: a is " + text_of(a) + " and b is " + text_of(b) + ", but " + reason);
}

std::size_t batch_rank(Shape shape) { return std::max<std::size_t>(shape.size(), 2) - 2; }

/// The size or stride of the batch axis that is `depth` from the innermost, or `absent`.
std::int64_t on_batch_axis(Shape values, std::size_t depth, std::int64_t absent) {
  return depth < batch_rank(values) ? values[batch_rank(values) - 1 - depth] : absent;
}

/// Fills `shape`, and returns its rank.
std::size_t infer_shape(Shape a, Shape b, std::array<std::int64_t, detail::kMostAxes>& shape) {
  if (a.empty() || b.empty()) refuse_shapes(a, b, "each needs at least one axis");
  if (std::max(a.size(), b.size()) > shape.size()) refuse("an array may have up to 64 axes");
  if (a.back() != b[batch_rank(b)]) refuse_shapes(a, b, "the rows of a must be as long as the columns of b");
  std::size_t rank = 0;
  for (std::size_t depth = std::max(batch_rank(a), batch_rank(b)); depth-- > 0;) {
    const std::int64_t of_a = on_batch_axis(a, depth, 1), of_b = on_batch_axis(b, depth, 1);
    if (of_a != of_b && of_a != 1 && of_b != 1) refuse_shapes(a, b, "their batch axes must be equal, or 1");
    shape[rank++] = of_a == 1 ? of_b : of_a;
  }
  if (a.size() > 1) shape[rank++] = a[a.size() - 2];
  if (b.size() > 1) shape[rank++] = b.back();
  return rank;
}

struct Extent {
  __int128_t begin = 0, end = 0;  // Equal for an empty array.

  bool meets(const Extent& other) const { return std::max(begin, other.begin) < std::min(end, other.end); }
};

Extent extent_of(const ConstArrayView& array, const char* name) {
  const auto refuse_array = [&](const char* reason) { refuse(name + (" " + text_of(array.shape)) + reason); };
  if (array.type > ElementType::float32) refuse_array(" has an unknown type");
  if (array.strides.size() != array.shape.size()) refuse_array(" needs a stride for each axis");
  __int128_t low = 0, high = 0, elements = 1;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    if (array.shape[axis] < 0) refuse_array(" has a negative size");
    if (array.shape[axis] == 0) return {};
    (array.strides[axis] < 0 ? low : high) += __int128_t{array.shape[axis] - 1} * array.strides[axis];
    elements *= array.shape[axis];
    if (std::max(high - low, elements) > PTRDIFF_MAX / 8) refuse_array(" does not fit in memory");
  }
  const auto address = reinterpret_cast<std::uintptr_t>(array.data), bytes = size_of(array.type);
  if (address == 0) refuse_array(" has no data");
  if ((address & (bytes - 1)) != 0) refuse_array(" is not aligned to its elements");
  return {address + low * bytes, address + (high + 1) * bytes};
}

/// True unless each axis steps past all that the axes of shorter steps cover.
bool may_repeat_elements(const ArrayView& array) {
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    if (array.shape[axis] == 1) continue;
    std::int64_t covered = 0;
    for (std::size_t other = 0; other < array.shape.size(); ++other) {
      if (other != axis && std::abs(array.strides[other]) <= std::abs(array.strides[axis]))
        covered += (array.shape[other] - 1) * std::abs(array.strides[other]);
    }
    if (covered >= std::abs(array.strides[axis])) return true;
  }
  return false;
}

void check_arrays(const ConstArrayView& a, const ConstArrayView& b, const ArrayView& c) {
  const Extent of_a = extent_of(a, "a"), of_b = extent_of(b, "b"), of_c = extent_of(c, "the output");
  if (a.type != b.type) refuse("a is " + std::string(name_of(a.type)) + ", but b is " + std::string(name_of(b.type)));
  if (c.type != product_type(a.type)) {
    refuse("the output must be " + std::string(name_of(product_type(a.type))) + ", not " +
           std::string(name_of(c.type)));
  }
  std::array<std::int64_t, detail::kMostAxes> sizes;
  const Shape shape(sizes.data(), infer_shape(a.shape, b.shape, sizes));
  if (!std::ranges::equal(shape, c.shape)) {
    refuse_shapes(a.shape, b.shape, "the output is " + text_of(c.shape) + " in place of " + text_of(shape));
  }
  if (of_c.meets(of_a) || of_c.meets(of_b)) refuse("the output overlaps an input");
  if (of_c.begin != of_c.end && may_repeat_elements(c)) refuse("the output's strides may repeat an element");
}

/// The stride of an axis of one element is free, so it gets the one that a row-major matrix has.
detail::Strided matrix_of(const ConstArrayView& array, bool has_rows, bool has_cols, std::size_t rows,
                          std::size_t cols) {
  const auto bytes = static_cast<std::ptrdiff_t>(size_of(array.type));
  const std::ptrdiff_t col = has_cols && cols > 1 ? array.strides.back() : 1;
  const std::ptrdiff_t row = has_rows && rows > 1 ? array.strides[array.strides.size() - 1 - has_cols] : cols;
  return {static_cast<std::byte*>(const_cast<void*>(array.data)), row * bytes, col * bytes};
}

void add_axis(detail::Batch& batch, const detail::BatchAxis& axis) {
  const auto continues = [](std::ptrdiff_t outer, std::ptrdiff_t inner, std::size_t size) {
    return outer == inner * static_cast<std::ptrdiff_t>(size);
  };
  detail::StridedProduct& p = batch.first;
  // Matrices that follow each other and share b are one taller matrix.
  if (batch.rank == 0 && axis.b == 0 &&
      (p.m == 1 || (continues(axis.a, p.a.row, p.m) && continues(axis.c, p.c.row, p.m)))) {
    if (p.m == 1) p.a.row = axis.a, p.c.row = axis.c;
    p.m *= axis.size;
    return;
  }
  batch.count *= axis.size;
  if (batch.rank > 0) {
    detail::BatchAxis& inner = batch.axes[batch.rank - 1];
    if (continues(axis.a, inner.a, inner.size) && continues(axis.b, inner.b, inner.size) &&
        continues(axis.c, inner.c, inner.size)) {
      inner.size *= axis.size;
      return;
    }
  }
  batch.axes[batch.rank++] = axis;
}

}  // namespace

std::string_view name_of(ElementType type) {
  constexpr std::array kNames = {"int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32"};
  return kNames.at(static_cast<std::size_t>(type));
}

bool may_overlap(const ConstArrayView& one, const ConstArrayView& other) {
  return extent_of(one, "an array").meets(extent_of(other, "an array"));
}

std::vector<std::int64_t> product_shape(Shape a, Shape b) {
  std::array<std::int64_t, detail::kMostAxes> shape;
  return {shape.begin(), shape.begin() + infer_shape(a, b, shape)};
}

detail::Batch detail::plan_batch(const ConstArrayView& a, const ConstArrayView& b, const ArrayView& c) {
  check_arrays(a, b, c);
  const bool has_rows = a.shape.size() > 1, has_cols = b.shape.size() > 1;
  const std::size_t m = has_rows ? a.shape[a.shape.size() - 2] : 1, k = a.shape.back(),
                    n = has_cols ? b.shape.back() : 1;
  Batch batch;
  batch.first = {matrix_of(a, has_rows, true, m, k),
                 matrix_of(b, true, has_cols, k, n),
                 matrix_of(c, has_rows, has_cols, m, n),
                 m,
                 k,
                 n,
                 a.type};
  batch.count = std::ranges::count(c.shape, 0) == 0;
  batch.rank = 0;
  const std::size_t rank = c.shape.size() - has_rows - has_cols;
  for (std::size_t depth = 0; depth < rank && batch.count > 0; ++depth) {
    const auto step = [&](const ConstArrayView& array) {
      const bool is_broadcast = on_batch_axis(array.shape, depth, 1) == 1;
      return is_broadcast ? 0
                          : on_batch_axis(array.strides, depth, 0) * static_cast<std::ptrdiff_t>(size_of(array.type));
    };
    const auto size = static_cast<std::size_t>(c.shape[rank - 1 - depth]);
    if (size > 1)
      add_axis(batch,
               {size, step(a), step(b), c.strides[rank - 1 - depth] * static_cast<std::ptrdiff_t>(size_of(c.type))});
  }
  return batch;
}

}  // namespace stridescope::kernels
