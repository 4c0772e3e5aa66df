// What the parts of the CPU product pass to each other. Matrices are untyped 32-bit words, so only the innermost loops
// know whether they hold integers or floats.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace stridescope::kernels::cpu {

using Word [[gnu::may_alias]] = std::uint32_t;

constexpr std::size_t divide_up(std::size_t value, std::size_t divisor) { return (value + divisor - 1) / divisor; }
constexpr std::size_t round_up(std::size_t value, std::size_t unit) { return divide_up(value, unit) * unit; }

inline constexpr std::size_t kWordsPerLine = 16;

/// A stride of an odd number of cache lines, so that neighbouring rows fall into different sets.
constexpr std::size_t spread_stride(std::size_t cols) { return round_up(cols, kWordsPerLine) | kWordsPerLine; }

struct Input {
  const Word* data;
  std::size_t stride;

  Input at(std::size_t row, std::size_t col) const { return {data + row * stride + col, stride}; }
};

struct Output {
  Word* data;
  std::size_t stride;

  Output at(std::size_t row, std::size_t col) const { return {data + row * stride + col, stride}; }
  operator Input() const { return {data, stride}; }
};

struct Range {
  std::size_t begin, end;

  std::size_t size() const { return end - begin; }
};

/// c = a b, or c += a b, where a is m x k and b is k x n.
struct Product {
  Input a, b;
  Output c;
  std::size_t m, k, n;
  bool accumulate = false;

  Product rows(Range r) const { return {a.at(r.begin, 0), b, c.at(r.begin, 0), r.size(), k, n, accumulate}; }
  Product cols(Range r) const { return {a, b.at(0, r.begin), c.at(0, r.begin), m, k, r.size(), accumulate}; }
  /// The terms `r` of every sum, to be added once the terms before them have been.
  Product terms(Range r) const {
    return {a.at(0, r.begin), b.at(r.begin, 0), c, m, r.size(), n, accumulate || r.begin > 0};
  }
};

/// How the words that reach the innermost loop are multiplied.
enum class Format : std::uint8_t {
  float32,
  int32,
  int16,   ///< Two values a word.
  int8,    ///< Four values a word: unsigned in a, signed in b.
  halves,  ///< Any int32, as 16-bit halves: a word of cross terms for each value, then the low halves in pairs.
  /// Sums of 64 bits. Two words of b or c are one element, and only the low word of b counts, as signed.
  widening,
};

constexpr std::size_t values_per_word(Format format) {
  if (format == Format::int8) return 4;
  return format == Format::int16 || format == Format::halves ? 2 : 1;
}

/// Narrow values are shifted into the range that the instruction takes. Their packed rows of a and columns of b start
/// with one more word, which takes the shift out of the sums again.
constexpr bool is_narrow(Format format) { return format == Format::int16 || format == Format::int8; }

struct Encoding {
  Format format;
  /// Whether the narrow values of each operand are taken to start at zero, or to be centred on it.
  bool a_unsigned = false, b_unsigned = false;
};

/// The register tile: kTileRows rows of up to `vectors` vectors.
struct TileShape {
  std::size_t lanes, vectors;

  std::size_t cols() const { return lanes * vectors; }

  /// The width of the next panel of b when `rest` columns are left. No panel is narrower than a vector, so a ragged
  /// one lets its last vector overlap the one before, and nothing needs a mask.
  std::size_t panel_cols(std::size_t rest) const {
    if (rest <= cols()) return rest;
    return rest < cols() + lanes ? cols() - lanes : cols();
  }
};
inline constexpr std::size_t kTileRows = 6;

/// How many terms a packed row holds, padding included, when it stands for `k`.
constexpr std::size_t padded_terms(Format format, std::size_t k, std::size_t lanes) {
  return values_per_word(format) == 1 ? k : round_up(k, values_per_word(format) * lanes);
}

/// The words in a packed row of a, or column of b, that stands for `k` terms.
constexpr std::size_t packed_words(Format format, std::size_t k, std::size_t lanes) {
  const std::size_t terms = padded_terms(format, k, lanes);
  return terms / values_per_word(format) + (format == Format::halves ? terms : 0) + (is_narrow(format) ? 1 : 0);
}

/// Part `index` of `size` cut into `parts` nearly equal multiples of `unit`. The last part takes the ragged end.
inline Range part_of(std::size_t size, std::size_t unit, std::size_t parts, std::size_t index) {
  const std::size_t units = size / unit;
  return {units * index / parts * unit, index + 1 == parts ? size : units * (index + 1) / parts * unit};
}

/// Visits `size` in nearly equal blocks of less than `limit` + `unit`, none under `unit` unless `size` is.
template <class Visit>
void for_each_block(std::size_t size, std::size_t limit, std::size_t unit, const Visit& visit) {
  if (size <= limit) return visit(Range{0, size});
  const std::size_t parts = std::max<std::size_t>(1, divide_up(size / unit, std::max<std::size_t>(1, limit / unit)));
  for (std::size_t index = 0; index < parts; ++index) visit(part_of(size, unit, parts, index));
}

}  // namespace stridescope::kernels::cpu
