#include "matmul/cpu/elements.hpp"

#include <bit>
#include <cstdlib>
#include <utility>

namespace stridescope::kernels::cpu {
namespace {

using Long [[gnu::may_alias]] = std::uint64_t;

/// to = convert(from), for each element. Returns what `convert` has become.
template <class From, class To, class Convert>
Convert map_elements(Strided from, std::size_t rows, std::size_t cols, Strided to, Convert convert) {
  if (cols == 1) std::swap(rows, cols), from = from.transposed(), to = to.transposed();
  if (from.col == sizeof(From) && to.col == sizeof(To)) {
    for (std::size_t row = 0; row < rows; ++row) {
      const From* __restrict const in = &from.element<From>(row, 0);
      To* __restrict const out = &to.element<To>(row, 0);
      for (std::size_t col = 0; col < cols; ++col) out[col] = convert(in[col]);
    }
    return convert;
  }
  // A few columns at a time: as many lines as one set of L1 holds, since a transposed matrix's may all share one.
  const bool is_transposed = std::abs(from.col) > std::abs(from.row) || std::abs(to.col) > std::abs(to.row);
  const std::size_t width = is_transposed && rows > 1 ? 8 : cols, height = 128;
  for (std::size_t top = 0; top < rows; top += height) {
    for (std::size_t left = 0; left < cols; left += width) {
      for (std::size_t row = top; row < std::min(rows, top + height); ++row) {
        for (std::size_t col = left; col < std::min(cols, left + width); ++col)
          to.element<To>(row, col) = convert(from.element<From>(row, col));
      }
    }
  }
  return convert;
}

/// Calls `visit(value, sum)` with one value of the operands' type and one of the type that sums them.
void with_types(ElementType type, const auto& visit) {
  switch (type) {
    case ElementType::int8: return visit(std::int8_t{}, std::uint32_t{});
    case ElementType::uint8: return visit(std::uint8_t{}, std::uint32_t{});
    case ElementType::int16: return visit(std::int16_t{}, std::uint32_t{});
    case ElementType::uint16: return visit(std::uint16_t{}, std::uint32_t{});
    case ElementType::int32:
    case ElementType::uint32: return visit(std::uint32_t{}, std::uint32_t{});
    case ElementType::int64:
    case ElementType::uint64: return visit(std::uint64_t{}, std::uint64_t{});
    case ElementType::float32: return visit(float{}, float{});
  }
}

/// Dot products of kRows rows with each column, so that each value of b is used that often.
template <class T, class Sum, std::size_t kRows>
std::size_t multiply_by_dots(const detail::StridedProduct p, std::size_t row) {
  for (; row + kRows <= p.m; row += kRows) {
    for (std::size_t col = 0; col < p.n; ++col) {
      Sum sums[kRows] = {};
      for (std::size_t term = 0; term < p.k; ++term) {
        const auto factor = static_cast<Sum>(p.b.element<T>(term, col));
        for (std::size_t r = 0; r < kRows; ++r) sums[r] += static_cast<Sum>(p.a.element<T>(row + r, term)) * factor;
      }
      for (std::size_t r = 0; r < kRows; ++r) p.c.element<Sum>(row + r, col) = sums[r];
    }
  }
  return row;
}

template <class T, class Sum>
void multiply_elements(const detail::StridedProduct& p) {
  // Where the rows of a lie side by side, eight of them share a line. A block of terms then stays in L1 for the next.
  constexpr std::size_t kTerms = 8, kLongSum = 64;
  if (p.k < kLongSum || std::abs(p.a.col) <= std::abs(p.a.row) || p.m < kLongSum) {
    multiply_by_dots<T, Sum, 1>(p, multiply_by_dots<T, Sum, 4>(p, 0));
    return;
  }
  const detail::StridedProduct q = p;
  for (std::size_t first = 0; first < q.k; first += kTerms) {
    const std::size_t end = std::min(q.k, first + kTerms);
    for (std::size_t row = 0; row < q.m; ++row) {
      for (std::size_t col = 0; col < q.n; ++col) {
        Sum sum = first == 0 ? 0 : q.c.element<Sum>(row, col);
        for (std::size_t term = first; term < end; ++term)
          sum += static_cast<Sum>(q.a.element<T>(row, term)) * static_cast<Sum>(q.b.element<T>(term, col));
        q.c.element<Sum>(row, col) = sum;
      }
    }
  }
}

}  // namespace

void multiply_directly(const detail::StridedProduct& product) {
  with_types(product.type, [&]<class T, class Sum>(T, Sum) {
    multiply_elements<T, Sum>(product.m >= product.n ? product : product.transposed());
  });
}

void load_words(const Strided& from, ElementType type, std::size_t rows, std::size_t cols, Output to) {
  with_types(type, [&]<class T, class Sum>(T, Sum) {
    if constexpr (sizeof(T) <= sizeof(Word))
      map_elements<T, Sum>(from, rows, cols, as_strided(to), [](T value) { return static_cast<Sum>(value); });
  });
}

int load_low_words(const Strided& from, std::size_t rows, std::size_t cols, Output to) {
  // A value needs the bits up to the highest one that differs from the one below it.
  struct Low {
    std::uint64_t changes = 0;
    std::uint32_t operator()(std::uint64_t value) {
      return changes |= value ^ value << 1, static_cast<std::uint32_t>(value);
    }
  };
  return static_cast<int>(
      std::bit_width(map_elements<std::uint64_t, std::uint32_t>(from, rows, cols, as_strided(to), Low()).changes));
}

void load_high_words(const Strided& from, std::size_t rows, std::size_t cols, Output to) {
  map_elements<std::uint64_t, std::uint32_t>(from, rows, cols, as_strided(to), [](std::uint64_t value) {
    return static_cast<std::uint32_t>((value + 0x80000000) >> 32);
  });
}

void add_words(Input words, int shift, std::size_t rows, std::size_t cols, Output longs, bool accumulate) {
  for (std::size_t row = 0; row < rows; ++row) {
    const Word* __restrict const in = words.at(row, 0).data;
    Long* __restrict const out = reinterpret_cast<Long*>(longs.at(row, 0).data);
    for (std::size_t col = 0; col < cols; ++col)
      out[col] =
          (accumulate ? out[col] : 0) + (static_cast<std::uint64_t>(static_cast<std::int32_t>(in[col])) << shift);
  }
}

void copy_elements(const Strided& from, std::size_t bytes, std::size_t rows, std::size_t cols, const Strided& to) {
  const auto same = [](auto value) { return value; };
  if (bytes == sizeof(std::uint64_t)) {
    map_elements<std::uint64_t, std::uint64_t>(from, rows, cols, to, same);
  } else {
    map_elements<std::uint32_t, std::uint32_t>(from, rows, cols, to, same);
  }
}

}  // namespace stridescope::kernels::cpu
