#include "matmul/cpu/blocked.hpp"

#include <unistd.h>

#include <bit>

#include "matmul/cpu/packing.hpp"
#include "matmul/cpu/tiles.hpp"
#include "matmul/cpu/workspace.hpp"

namespace stridescope::kernels::cpu {
namespace {

/// The sizes of the caches, in words.
struct Caches {
  std::size_t l1, l2;
};

const Caches& caches() {
  // Many Arm systems report no sizes.
  const auto words = [](int name, long at_least) { return std::max(sysconf(name), at_least) / sizeof(Word); };
  static const Caches kCaches{words(_SC_LEVEL1_DCACHE_SIZE, 32 << 10), words(_SC_LEVEL2_CACHE_SIZE, 256 << 10)};
  return kCaches;
}

Word* thread_workspace(std::size_t words) {
  thread_local Workspace workspace;
  return workspace.reserve(words);
}

/// The format in which operands are multiplied where they lie.
Format unpacked(Format format) { return values_per_word(format) == 1 ? format : Format::int32; }

Encoding full_range(const TileKernels& kernels) {
  return {kernels.has(Format::halves) ? Format::halves : Format::int32};
}

/// Packs a once and b a block at a time, for half of L2. Returns how many columns were done before a value did not fit.
std::size_t multiply_slab(const TileKernels& kernels, const Product& slab, Encoding encoding) {
  constexpr std::size_t kPanelsThatRepayPackingA = 16;
  const TileShape shape = kernels.shape;
  const std::size_t words = packed_words(encoding.format, slab.k, shape.lanes);
  const std::size_t max_cols = std::max(shape.cols(), caches().l2 / 2 / words);
  const std::size_t b_words = round_up((std::min(slab.n, max_cols) + 2 * shape.cols()) * words, kWordsPerLine);
  const std::size_t a_stride = spread_stride(words);
  const bool packs_a = values_per_word(encoding.format) > 1 || slab.n > kPanelsThatRepayPackingA * shape.cols();
  Word* const packed_b = thread_workspace(b_words + (packs_a ? slab.m * a_stride : 0));
  const Output packed_a{packed_b + b_words, a_stride};
  if (packs_a && !pack_a(slab, encoding, packed_a)) return 0;

  std::size_t done = 0;
  for_each_block(slab.n, max_cols, shape.cols(), [&](Range cols) {
    Product block = slab.cols(cols);
    if (done != cols.begin || !pack_b(block, encoding, shape, packed_b)) return;
    if (packs_a) block.a = packed_a;
    block.b = {packed_b, 0};
    kernels.run(encoding.format, block);
    done = cols.end;
  });
  return done;
}

/// Slabs are as deep as lets a strip of a stay near L1 while a panel of b passes. A slab of a, a few times L2, waits in
/// the last-level cache.
void multiply_packed(const TileKernels& kernels, const Product& product, Encoding encoding) {
  const std::size_t words = std::min(caches().l1 * 3 / 8 / kTileRows, caches().l1 * 3 / 2 / kernels.shape.cols());
  const std::size_t values = values_per_word(encoding.format);
  const std::size_t max_terms = encoding.format == Format::halves ? words * 2 / 3 : words * values;
  for_each_block(product.m, 8 * caches().l2 / words, kTileRows, [&](Range rows) {
    for_each_block(product.k, max_terms, values * kWordsPerLine, [&](Range terms) {
      const Product slab = product.rows(rows).terms(terms);
      const std::size_t done = multiply_slab(kernels, slab, encoding);
      if (done == slab.n) return;
      const Encoding wider = encoding.format == Format::int8 ? Encoding{Format::int16} : full_range(kernels);
      multiply_packed(kernels, slab.cols({done, slab.n}), wider);
    });
  });
}

/// For a few rows of a, which use b too little to repay packing it: b is read once, a few whole rows at a time.
void multiply_streaming(const TileKernels& kernels, const Product& product, Format format) {
  const std::size_t max_terms = std::max<std::size_t>(8, caches().l1 / 2 / product.b.stride);
  for_each_block(product.n, caches().l2 / 4 / std::max(product.m, max_terms), kernels.shape.cols(), [&](Range cols) {
    Product block = product.cols(cols);
    const Output c = block.c;
    // Rows of c that are summed into many times are kept where they cannot evict each other.
    const bool buffers_c = block.m > 1 && block.k > 8 * max_terms && !block.accumulate;
    if (buffers_c) block.c = {thread_workspace(block.m * spread_stride(block.n)), spread_stride(block.n)};
    for_each_block(block.k, max_terms, 4, [&](Range terms) { kernels.run(format, block.terms(terms)); });
    for (std::size_t row = 0; buffers_c && row < block.m; ++row) {
      std::copy_n(block.c.at(row, 0).data, block.n, c.at(row, 0).data);
    }
  });
}

/// For one row of a. The tiles take the ragged end, and a block of c stays in L1.
void multiply_row(const TileKernels& kernels, const Product& product, Format format) {
  const std::size_t lanes = kernels.shape.lanes,
                    whole = product.n % lanes == 0 ? product.n : (product.n / lanes - 1) * lanes;
  for_each_block(whole, caches().l1 / 2, lanes,
                 [&](Range cols) { kernels.multiply_row[static_cast<std::size_t>(format)](product.cols(cols)); });
  if (whole < product.n) kernels.run(format, product.cols({whole, product.n}));
}

/// A row or two of a wait on the loads of b, which cost more across lines. So the columns up to a boundary go first.
void multiply_streaming_aligned(const TileKernels& kernels, const Product& product, Format format) {
  const std::size_t to_aligned = -reinterpret_cast<std::uintptr_t>(product.b.data) / sizeof(Word) % kWordsPerLine;
  if (to_aligned == 0 || product.b.stride % kWordsPerLine != 0 || product.n < 16 * kWordsPerLine) {
    return multiply_streaming(kernels, product, format);
  }
  multiply_streaming(kernels, product.cols({0, to_aligned + kWordsPerLine}), format);
  multiply_streaming(kernels, product.cols({to_aligned + kWordsPerLine, product.n}), format);
}

/// For fewer columns than lanes and long sums: vectors run along k.
void multiply_by_dots(const TileKernels& kernels, const Product& product, Format format) {
  for_each_block(product.k, caches().l2 / 4 / product.n, kWordsPerLine, [&](Range terms) {
    Product block = product.terms(terms);
    if (block.b.stride > 1) {
      const std::size_t stride = round_up(block.k, kWordsPerLine);
      Word* const transposed = thread_workspace(block.n * stride);
      for (std::size_t col = 0; col < block.n; ++col) {
        for (std::size_t term = 0; term < block.k; ++term)
          transposed[col * stride + term] = *block.b.at(term, col).data;
      }
      block.b = {transposed, stride};
    }
    kernels.multiply_transposed[static_cast<std::size_t>(format)](block);
  });
}

/// For fewer columns than lanes, in shorter vectors. A block of b stays in L1 while all the rows of a pass.
void multiply_narrow(const TileKernels& kernels, const Product& product, Format format) {
  constexpr std::size_t kMostTerms = 256;
  const auto run = kernels.multiply_narrow[static_cast<std::size_t>(format)];
  if (product.k <= kMostTerms || product.m <= kTileRows) return run(product);
  for_each_block(product.k, kMostTerms, 1, [&](Range terms) { run(product.terms(terms)); });
}

/// Counts vector operations. Adding up a vector's lanes takes about four, and transposing b one for each value.
bool dots_cost_less(const Product& p, std::size_t lanes) {
  if (p.k < lanes) return false;
  const std::size_t dots = p.m * p.n * ((p.k >> std::countr_zero(lanes)) + 4) + (p.b.stride > 1 ? p.k * p.n : 0);
  return dots < p.m * p.k * (std::has_single_bit(p.n) ? 1 : 2);
}

/// Whether each packed value is used often enough to repay converting it.
bool repays_encoding(const Product& product) { return product.m >= 24 && product.n >= 48 && product.k >= 48; }

struct ValueRange {
  std::int32_t low = 0, high = 0;

  bool fits_signed(int bits) const { return low >= -(1 << (bits - 1)) && high < 1 << (bits - 1); }
  bool fits(int bits) const { return fits_signed(bits) || (low >= 0 && high < 1 << bits); }
};

ValueRange sample(Input matrix, std::size_t rows, std::size_t cols) {
  constexpr std::size_t kRun = 16;
  ValueRange range;
  for (const Input run : {matrix, matrix.at(rows / 2, (cols - kRun) / 2), matrix.at(rows - 1, cols - kRun)}) {
    for (std::size_t i = 0; i < kRun; ++i) {
      range.low = std::min(range.low, static_cast<std::int32_t>(run.data[i]));
      range.high = std::max(range.high, static_cast<std::int32_t>(run.data[i]));
    }
  }
  return range;
}

}  // namespace

Encoding guess_encoding(const Product& product) {
  if (!repays_encoding(product)) return {Format::int32};
  const TileKernels& kernels = tile_kernels();
  const ValueRange a = sample(product.a, product.m, product.k), b = sample(product.b, product.k, product.n);
  for (const auto& [format, bits] : {std::pair{Format::int8, 8}, std::pair{Format::int16, 16}}) {
    if (kernels.has(format) && a.fits(bits) && b.fits(bits))
      return {format, !a.fits_signed(bits), !b.fits_signed(bits)};
  }
  return full_range(kernels);
}

void multiply_blocked(const Product& product, const Encoding& encoding) {
  const TileKernels& kernels = tile_kernels();
  const std::size_t lanes = kernels.shape.lanes;
  const Format plain = unpacked(encoding.format);
  if (product.n < lanes) {
    return (dots_cost_less(product, lanes) ? multiply_by_dots : multiply_narrow)(kernels, product, plain);
  }
  if (encoding.format != plain && repays_encoding(product)) return multiply_packed(kernels, product, encoding);
  // A small b is read where it lies.
  if (product.k * product.b.stride <= 2 * caches().l1) return kernels.run(plain, product);
  if (product.m == 1 && product.n >= 16 * lanes && plain != Format::widening)
    return multiply_row(kernels, product, plain);
  if (product.m <= 2) return multiply_streaming_aligned(kernels, product, plain);
  if (product.m <= 16) return multiply_streaming(kernels, product, plain);
  multiply_packed(kernels, product, {plain});
}

}  // namespace stridescope::kernels::cpu
