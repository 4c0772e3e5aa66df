#include "matmul/cpu/converted.hpp"

#include "matmul/cpu/blocked.hpp"
#include "matmul/cpu/elements.hpp"
#include "matmul/cpu/threads.hpp"
#include "matmul/cpu/tiles.hpp"
#include "matmul/cpu/workspace.hpp"

namespace stridescope::kernels::cpu {
namespace {

using detail::StridedProduct;

constexpr std::size_t kLongBytes = sizeof(std::uint64_t);

/// Room for the converted blocks. A thread keeps small ones, since getting memory takes longer than a small product.
class Buffers {
 public:
  enum Use : std::uint8_t { a, b, c, long_b, sums, kUses };

  Output matrix(Use use, std::size_t rows, std::size_t cols) {
    constexpr std::size_t kMostKeptWords = 1 << 19;
    thread_local std::array<Workspace, kUses> kept;
    // Dot products read a single column as one run.
    const std::size_t stride = cols < kWordsPerLine ? cols : spread_stride(cols);
    return {(rows * stride <= kMostKeptWords ? kept : own_)[use].reserve(rows * stride), stride};
  }

 private:
  std::array<Workspace, kUses> own_;
};

Input words_of(const Strided& matrix, ElementType type, std::size_t rows, std::size_t cols, Buffers& buffers,
               Buffers::Use use) {
  if (size_of(type) == sizeof(Word) && is_row_major(matrix, cols, sizeof(Word))) return words_in_place(matrix);
  const Output copy = buffers.matrix(use, rows, cols);
  load_words(matrix, type, rows, cols, copy);
  return copy;
}

void add_block_of_words(const StridedProduct& p, Output c, bool accumulate, Buffers& buffers) {
  const Input a = words_of(p.a, p.type, p.m, p.k, buffers, Buffers::a);
  const Input b = words_of(p.b, p.type, p.k, p.n, buffers, Buffers::b);
  multiply_on_this_thread({a, b, c, p.m, p.k, p.n, accumulate}, format_of(p.type));
}

// With a = al + 2^32 ah, and b likewise, a b = al bl + 2^32 (al bh + ah bl) modulo 2^64. The first product needs 64-bit
// sums unless the values are small. The second is one of words, [al ah] by [bh; bl], less the halves that are zero.
void add_block_of_longs(const StridedProduct& p, Output c, bool accumulate, Buffers& buffers) {
  constexpr std::size_t kShortestChunk = 128;
  const std::size_t m = p.m, k = p.k, n = p.n;
  const Output a = buffers.matrix(Buffers::a, m, 2 * k), b = buffers.matrix(Buffers::b, 2 * k, n);
  const int a_bits = load_low_words(p.a, m, k, a), b_bits = load_low_words(p.b, k, n, b.at(k, 0));
  const auto add_product = [&](Input left, Input right, Range terms, int shift, bool adds) {
    const Output sums = buffers.matrix(Buffers::sums, m, n);
    multiply_on_this_thread({left.at(0, terms.begin), right.at(terms.begin, 0), sums, m, terms.size(), n},
                            Format::int32);
    add_words(sums, shift, m, n, c, adds);
  };

  const std::size_t terms_that_fit = a_bits + b_bits <= 32 ? (std::size_t{1} << (33 - a_bits - b_bits)) - 1 : 0;
  if (terms_that_fit >= std::min(k, kShortestChunk - 1)) {
    return for_each_block(k, terms_that_fit, 1,
                          [&](Range terms) { add_product(a, b.at(k, 0), terms, 0, accumulate || terms.begin > 0); });
  }

  const bool copies_b = !is_row_major(p.b, n, kLongBytes);
  const Output long_b = copies_b ? buffers.matrix(Buffers::long_b, k, 2 * n) : words_in_place(p.b);
  if (copies_b) copy_elements(p.b, kLongBytes, k, n, as_strided(long_b, kLongBytes));
  multiply_blocked({a, long_b, c, m, k, 2 * n, accumulate}, {Format::widening});

  if (b_bits > 32) load_high_words(p.b, k, n, b);
  if (a_bits > 32) load_high_words(p.a, m, k, a.at(0, k));
  if (std::max(a_bits, b_bits) > 32) add_product(a, b, {b_bits > 32 ? 0 : k, a_bits > 32 ? 2 * k : k}, 32, true);
}

bool is_for_plain_loops(const StridedProduct& p) {
  constexpr std::size_t kFewestMultiplyAdds = 512, kThinnestLongs = 8;
  if (std::max({p.m, p.k, p.n}) <= kFewestMultiplyAdds && p.m * p.k * p.n < kFewestMultiplyAdds) return true;
  return size_of(p.type) == kLongBytes &&
         (std::min({p.m, 4 * p.k, p.n}) < kThinnestLongs || !tile_kernels().has(Format::widening));
}

}  // namespace

void multiply_converted(const StridedProduct& p) {
  if (is_for_plain_loops(p)) return multiply_directly(p);
  // A thin product uses each converted value so little that it must still be in L2. A thick one wants Strassen's
  // method.
  const std::size_t bytes = size_of(product_type(p.type));
  const std::size_t side = std::clamp<std::size_t>(16 * std::min(p.m, p.n), 256, bytes == kLongBytes ? 1024 : 2048);
  const std::size_t depth = side * side / std::min(side, std::max(p.m, p.n));
  const auto add_block = bytes == kLongBytes ? add_block_of_longs : add_block_of_words;
  Buffers buffers;
  for_each_block(p.m, side, kTileRows, [&](Range rows) {
    for_each_block(p.n, side, kWordsPerLine, [&](Range cols) {
      const Strided out = p.c.at(rows.begin, cols.begin);
      const bool copies_c = !is_row_major(out, cols.size(), bytes);
      const Output c =
          copies_c ? buffers.matrix(Buffers::c, rows.size(), cols.size() * bytes / sizeof(Word)) : words_in_place(out);
      for_each_block(p.k, depth, kWordsPerLine, [&](Range terms) {
        const StridedProduct block{p.a.at(rows.begin, terms.begin),
                                   p.b.at(terms.begin, cols.begin),
                                   out,
                                   rows.size(),
                                   terms.size(),
                                   cols.size(),
                                   p.type};
        add_block(block, c, terms.begin > 0, buffers);
      });
      if (copies_c) copy_elements(as_strided(c, bytes), bytes, rows.size(), cols.size(), out);
    });
  });
}

}  // namespace stridescope::kernels::cpu
