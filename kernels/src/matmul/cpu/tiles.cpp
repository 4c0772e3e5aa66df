#include "matmul/cpu/tiles.hpp"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "matmul/cpu/tiles.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#undef STRIDESCOPE_X86_VECTORS
#define STRIDESCOPE_X86_VECTORS (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)
#define STRIDESCOPE_UNROLL _Pragma("GCC unroll 8")

HWY_BEFORE_NAMESPACE();
namespace stridescope::kernels::cpu::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t kLanes = HWY_LANES(std::uint32_t);
// As many as leave registers for a row of b, one value of a and a product.
constexpr std::size_t kTileVectors = kLanes == 16 || HWY_TARGET == HWY_NEON ? 4 : 2;
constexpr TileShape kShape{kLanes, kTileVectors};

template <class T, Format kWords, std::size_t kVectorLanes = kLanes>
struct Arithmetic {
  static constexpr Format kFormat = kWords;
  static constexpr std::size_t kWidth = kVectorLanes;
  using Lane = T;
  using Tag = hn::CappedTag<T, kWidth>;
  using Vector = hn::Vec<Tag>;

  static HWY_INLINE Vector load(const Word* from) { return hn::LoadU(Tag(), reinterpret_cast<const T*>(from)); }
  static HWY_INLINE void store(Vector value, Word* to) { hn::StoreU(value, Tag(), reinterpret_cast<T*>(to)); }
  static HWY_INLINE Vector broadcast(const Word* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return hn::Set(Tag(), value);
  }
};

template <std::size_t kWidth>
struct FloatsOf : Arithmetic<float, Format::float32, kWidth> {
  using Vector = typename FloatsOf::Arithmetic::Vector;
  static HWY_INLINE void multiply_add(Vector a, Vector b, Vector& sum) {
#if STRIDESCOPE_X86_VECTORS
    // Left to itself, GCC picks forms that move the sums between registers, and then spills them.
    asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
    sum = hn::MulAdd(a, b, sum);
#endif
  }
};

template <std::size_t kWidth>
struct IntegersOf : Arithmetic<std::uint32_t, Format::int32, kWidth> {
  using Vector = typename IntegersOf::Arithmetic::Vector;
  static HWY_INLINE void multiply_add(Vector a, Vector b, Vector& sum) {
#if STRIDESCOPE_X86_VECTORS
    // As one statement, or GCC gathers a tile's products before it adds any, and spills them.
    Vector product;
    asm("vpmulld %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum.raw), "=&v"(product.raw) : "v"(a.raw), "v"(b.raw));
#else
    sum = hn::Add(sum, hn::Mul(a, b));
#endif
  }
};

using Floats = FloatsOf<kLanes>;
using Integers = IntegersOf<kLanes>;

#if HWY_TARGET != HWY_SCALAR
struct Widening {
  static constexpr Format kFormat = Format::widening;
  static constexpr std::size_t kWidth = kLanes;
  using Tag = hn::ScalableTag<std::uint64_t>;
  using Vector = hn::Vec<Tag>;

  static HWY_INLINE Vector load(const Word* from) { return hn::BitCast(Tag(), Integers::load(from)); }
  static HWY_INLINE void store(Vector value, Word* to) { Integers::store(hn::BitCast(Integers::Tag(), value), to); }
  static HWY_INLINE Vector broadcast(const Word* from) { return hn::BitCast(Tag(), Integers::broadcast(from)); }
  static HWY_INLINE void multiply_add(Vector a, Vector b, Vector& sum) {
#if STRIDESCOPE_X86_VECTORS
    Vector product;
    asm("vpmuldq %3, %2, %1\n\tvpaddq %1, %0, %0" : "+v"(sum.raw), "=&v"(product.raw) : "v"(a.raw), "v"(b.raw));
#else
    const hn::ScalableTag<std::int32_t> words;
    sum = hn::Add(sum, hn::BitCast(Tag(), hn::MulEven(hn::BitCast(words, a), hn::BitCast(words, b))));
#endif
  }
};
#endif

#if STRIDESCOPE_X86_VECTORS
// Highway 1.0 has no dot products, and no target that tells which processors do. Assembly needs no target.
#undef STRIDESCOPE_VNNI
#if HWY_TARGET == HWY_AVX2
#define STRIDESCOPE_VNNI(instruction) "%{vex%} " instruction " %2, %1, %0"
bool has_dot_products() { return __builtin_cpu_supports("avxvnni"); }
#else
#define STRIDESCOPE_VNNI(instruction) instruction " %2, %1, %0"
bool has_dot_products() { return __builtin_cpu_supports("avx512vnni"); }
#endif

struct Pairs : Arithmetic<std::uint32_t, Format::int16> {
  static HWY_INLINE void multiply_add(Vector a, Vector b, Vector& sum) {
    Vector product;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum.raw), "=&v"(product.raw) : "v"(a.raw), "v"(b.raw));
  }
};

template <Format kWords>
struct DotProducts : Arithmetic<std::uint32_t, kWords> {
  using Vector = Integers::Vector;
  static HWY_INLINE void multiply_add(Vector a, Vector b, Vector& sum) {
    if constexpr (kWords == Format::int8) {
      asm(STRIDESCOPE_VNNI("vpdpbusd") : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    } else {
      asm(STRIDESCOPE_VNNI("vpdpwssd") : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    }
  }
};
#endif

/// A panel of b and the columns of c that it makes. The last vector of a row starts at `b_last` and `c_last`.
struct Panel {
  const Word* b;
  std::size_t b_stride, b_last;
  Word* c;
  std::size_t c_last;
};

template <class Math, std::size_t kRows, std::size_t kVectors>
struct Tile {
  using Vector = typename Math::Vector;
  Vector sums[kRows][kVectors];

  static constexpr std::size_t offset(std::size_t v, std::size_t last) {
    return v + 1 < kVectors ? v * Math::kWidth : last;
  }

  HWY_INLINE Tile(Input& a, Panel& panel) {
    STRIDESCOPE_UNROLL for (std::size_t r = 0; r < kRows; ++r) {
      STRIDESCOPE_UNROLL for (std::size_t v = 0; v < kVectors; ++v) {
        sums[r][v] = is_narrow(Math::kFormat)
                         ? hn::Add(Math::broadcast(a.data + r * a.stride), Math::load(panel.b + v * kLanes))
                         : hn::Zero(typename Math::Tag());
      }
    }
    if constexpr (is_narrow(Math::kFormat)) {
      ++a.data;
      panel.b += panel.b_stride;
    }
  }

  HWY_INLINE void add_word(Input& a, Panel& panel) {
    Vector b[kVectors];
    STRIDESCOPE_UNROLL for (std::size_t v = 0; v < kVectors; ++v) b[v] = Math::load(panel.b + offset(v, panel.b_last));
    STRIDESCOPE_UNROLL for (std::size_t r = 0; r < kRows; ++r) {
      const Vector value = Math::broadcast(a.data + r * a.stride);
      STRIDESCOPE_UNROLL for (std::size_t v = 0; v < kVectors; ++v) Math::multiply_add(value, b[v], sums[r][v]);
    }
    panel.b += panel.b_stride;
    ++a.data;
  }

  HWY_INLINE void add_words(Input& a, Panel& panel, std::size_t words) {
    const Word* const end = a.data + words;
    if constexpr (kRows == kTileRows && kVectors == kTileVectors) {
      for (std::size_t quads = words / 4; quads > 0; --quads) {
        STRIDESCOPE_UNROLL for (int word = 0; word < 4; ++word) add_word(a, panel);
      }
    }
    while (a.data != end) add_word(a, panel);
  }

  HWY_INLINE void shift_to_high_halves() {
    STRIDESCOPE_UNROLL for (auto& row : sums) {
      STRIDESCOPE_UNROLL for (Vector& sum : row) sum = hn::ShiftLeft<16>(sum);
    }
  }

  // A row is read whole before any of it is written, since its last vector may overlap the one before.
  HWY_INLINE void finish(Output c, std::size_t last, bool accumulate) {
    STRIDESCOPE_UNROLL for (std::size_t r = 0; r < kRows; ++r, c.data += c.stride) {
      if (accumulate) {
        STRIDESCOPE_UNROLL for (std::size_t v = 0; v < kVectors; ++v) {
          sums[r][v] = hn::Add(sums[r][v], Math::load(c.data + offset(v, last)));
        }
      }
      STRIDESCOPE_UNROLL for (std::size_t v = 0; v < kVectors; ++v) Math::store(sums[r][v], c.data + offset(v, last));
    }
  }
};

/// One tile, with as many vectors as `cols` needs.
template <class Math, std::size_t kRows, std::size_t kVectors = kTileVectors>
HWY_INLINE void multiply_tile(Input a, Panel panel, std::size_t cols, std::size_t terms, const Product& block) {
  if constexpr (kVectors > 1) {
    if (cols <= (kVectors - 1) * kLanes) return multiply_tile<Math, kRows, kVectors - 1>(a, panel, cols, terms, block);
  }
  Tile<Math, kRows, kVectors> tile(a, panel);
  if constexpr (Math::kFormat == Format::halves) {
    tile.add_words(a, panel, terms);
    tile.shift_to_high_halves();
  }
  tile.add_words(a, panel, terms / values_per_word(Math::kFormat));
  tile.finish({panel.c, block.c.stride}, panel.c_last, block.accumulate);
}

HWY_INLINE void prefetch_rows(Input from, std::size_t rows, std::size_t words) {
  for (std::size_t r = 0; r < rows; ++r, from.data += from.stride) {
    for (std::size_t word = 0; word < words; word += kWordsPerLine) __builtin_prefetch(from.data + word);
  }
}

/// A strip of a stays in L1 while the panels of b stream past it.
template <class Math, std::size_t kRows>
HWY_INLINE void multiply_strip(const Product& block, std::size_t row) {
  const bool packed = block.b.stride == 0;
  const std::size_t terms = padded_terms(Math::kFormat, block.k, kLanes);
  const std::size_t words = packed_words(Math::kFormat, block.k, kLanes);
  const Input a = block.a.at(row, 0);
  Panel panel{block.b.data, block.b.stride, 0, block.c.at(row, 0).data, 0};
  const bool fetch_next_strip = packed && row + 2 * kRows <= block.m;
  std::size_t fetched = 0;
  std::size_t rest = block.n;
  if constexpr (kRows <= 2 && values_per_word(Math::kFormat) == 1) {
    // So few rows wait on b, and have the registers to ask for more of it at once.
    constexpr std::size_t kWideCols = 4 * kLanes;
    panel.b_last = panel.c_last = kWideCols - kLanes;
    for (; !packed && rest >= kWideCols + kLanes; rest -= kWideCols, panel.b += kWideCols, panel.c += kWideCols) {
      multiply_tile<Math, kRows, 4>(a, panel, kWideCols, terms, block);
    }
  }
  while (rest > 0) {
    const std::size_t cols = kShape.panel_cols(rest);
    panel.b_last = panel.c_last = cols - kLanes;
    if (packed) {
      panel.b_stride = round_up(cols, kLanes);
      panel.b_last = panel.b_stride - kLanes;
      prefetch_rows({panel.c + kWordsPerLine - 1, block.c.stride}, kRows, kShape.cols());
      if (fetch_next_strip && fetched < words) {
        const std::size_t share = std::min(4 * kShape.cols(), words - fetched);
        prefetch_rows(a.at(kRows, fetched), kRows, share);
        fetched += share;
      }
    }
    multiply_tile<Math, kRows>(a, panel, cols, terms, block);
    panel.b += packed ? panel.b_stride * words : cols;
    panel.c += cols;
    rest -= cols;
  }
}

/// Returns the first row that is left when fewer than kRows are.
template <class Math, std::size_t kRows>
HWY_NOINLINE std::size_t multiply_strips(const Product& product, std::size_t row, std::size_t end) {
  const Product block = product;  // A copy that stores to c cannot change.
  for (; row + kRows <= end; row += kRows) multiply_strip<Math, kRows>(block, row);
  return row;
}

template <class Math>
void multiply(const Product& block) {
  // Two strips of four rows keep the multipliers busier than one of six and one of two.
  const bool ends_in_fours = block.m % kTileRows == 2 && block.m > 2;
  std::size_t row = 0;
  if (block.m >= kTileRows) row = multiply_strips<Math, kTileRows>(block, 0, block.m - (ends_in_fours ? 8 : 0));
  if (block.m - row >= 4) row = multiply_strips<Math, 4>(block, row, block.m);
  if (block.m - row >= 2) row = multiply_strips<Math, 2>(block, row, block.m);
  if (row < block.m) multiply_strips<Math, 1>(block, row, block.m);
}

/// Returns the first row that is left when fewer than kRows are.
template <class Math, std::size_t kRows, std::size_t kVectors>
HWY_INLINE std::size_t multiply_narrow_strips(const Product& block, std::size_t row) {
  const std::size_t last = kVectors == 1 ? 0 : block.n - Math::kWidth;
  for (; row + kRows <= block.m; row += kRows) {
    Input a = block.a.at(row, 0);
    Panel panel{block.b.data, block.b.stride, last, block.c.at(row, 0).data, last};
    Tile<Math, kRows, kVectors> tile(a, panel);
    for (std::size_t term = 0; term < block.k; ++term) tile.add_word(a, panel);
    tile.finish({panel.c, block.c.stride}, panel.c_last, block.accumulate);
  }
  return row;
}

template <class Math, std::size_t kVectors>
HWY_NOINLINE void multiply_narrow_rows(const Product& block) {
  std::size_t row = multiply_narrow_strips<Math, kTileRows, kVectors>(block, 0);
  row = multiply_narrow_strips<Math, 4, kVectors>(block, row);
  row = multiply_narrow_strips<Math, 2, kVectors>(block, row);
  multiply_narrow_strips<Math, 1, kVectors>(block, row);
}

/// A row is one shorter vector, or two that overlap.
template <template <std::size_t> class MathOf, std::size_t kWidth = (kLanes + 1) / 2>
void multiply_narrow(const Product& block) {
  if constexpr (kWidth > 1) {
    if (block.n < kWidth) return multiply_narrow<MathOf, kWidth / 2>(block);
    if (block.n > kWidth) return multiply_narrow_rows<MathOf<kWidth>, 2>(block);
  }
  multiply_narrow_rows<MathOf<kWidth>, 1>(block);
}

/// Adds kTerms rows of b to c, so that b is read along its rows, as the prefetchers expect.
template <class Math, std::size_t kTerms>
HWY_INLINE std::size_t add_rows(const Product& block, std::size_t term) {
  using Vector = typename Math::Vector;
  for (; term + kTerms <= block.k; term += kTerms) {
    Vector factors[kTerms];
    STRIDESCOPE_UNROLL for (std::size_t t = 0; t < kTerms; ++t) factors[t] = Math::broadcast(block.a.data + term + t);
    for (std::size_t col = 0; col < block.n; col += kLanes) {
      Vector sum = Math::load(block.c.data + col);
      STRIDESCOPE_UNROLL for (std::size_t t = 0; t < kTerms; ++t)
          Math::multiply_add(factors[t], Math::load(block.b.at(term + t, col).data), sum);
      Math::store(sum, block.c.data + col);
    }
  }
  return term;
}

template <class Math>
void multiply_row(const Product& product) {
  const Product block = product;  // A copy that stores to c cannot change.
  if (!block.accumulate) std::fill_n(block.c.data, block.n, 0);
  add_rows<Math, 1>(block, add_rows<Math, 4>(block, 0));
}

template <class Math, std::size_t kRows, std::size_t kCols>
HWY_INLINE void dot_tile(const Product& block, std::size_t row, std::size_t col) {
  using Vector = typename Math::Vector;
  const typename Math::Tag tag;
  const Input a = block.a.at(row, 0), b = block.b.at(col, 0);
  Vector sums[kRows][kCols];
  // In long sums the loop starts where the first row of a is aligned. The two ragged ends are read as whole
  // vectors too, with what the loop covers zeroed.
  const std::size_t to_aligned = -reinterpret_cast<std::uintptr_t>(a.data) / sizeof(Word);
  const std::size_t head = (block.k > 16 * kLanes ? to_aligned : block.k) % kLanes;
  const std::size_t tail = (block.k - head) % kLanes;
  const auto in_head = hn::FirstN(tag, head), before_tail = hn::FirstN(tag, kLanes - tail);
  STRIDESCOPE_UNROLL for (std::size_t r = 0; r < kRows; ++r) {
    STRIDESCOPE_UNROLL for (std::size_t j = 0; j < kCols; ++j) {
      const Word *const left = a.at(r, 0).data, *const right = b.at(j, 0).data;
      const std::size_t last = block.k - kLanes;
      sums[r][j] = hn::IfThenElseZero(in_head, hn::Mul(Math::load(left), Math::load(right)));
      if (tail == 0) continue;
      const Vector products = hn::Mul(Math::load(left + last), Math::load(right + last));
      sums[r][j] = hn::Add(sums[r][j], hn::IfThenZeroElse(before_tail, products));
    }
  }
  std::size_t term = head;
  if constexpr (kRows * kCols == 1) {
    // One sum alone would wait for each of its own additions.
    Vector more[] = {hn::Zero(tag), hn::Zero(tag), hn::Zero(tag), hn::Zero(tag)};
    for (; term + 4 * kLanes <= block.k - tail; term += 4 * kLanes) {
      STRIDESCOPE_UNROLL for (std::size_t i = 0; i < 4; ++i)
          Math::multiply_add(Math::load(a.data + term + i * kLanes), Math::load(b.data + term + i * kLanes), more[i]);
    }
    sums[0][0] = hn::Add(hn::Add(sums[0][0], hn::Add(more[0], more[1])), hn::Add(more[2], more[3]));
  }
  for (; term < block.k - tail; term += kLanes) {
    Vector column[kCols];
    STRIDESCOPE_UNROLL for (std::size_t j = 0; j < kCols; ++j) column[j] = Math::load(b.at(j, term).data);
    STRIDESCOPE_UNROLL for (std::size_t r = 0; r < kRows; ++r) {
      const Vector values = Math::load(a.at(r, term).data);
      STRIDESCOPE_UNROLL for (std::size_t j = 0; j < kCols; ++j) Math::multiply_add(values, column[j], sums[r][j]);
    }
  }
  STRIDESCOPE_UNROLL for (std::size_t r = 0; r < kRows; ++r) {
    STRIDESCOPE_UNROLL for (std::size_t j = 0; j < kCols; ++j) {
      Word* const out = block.c.at(row + r, col + j).data;
      Vector total = hn::SumOfLanes(tag, sums[r][j]);
      if (block.accumulate) total = hn::Add(total, Math::broadcast(out));
      const typename Math::Lane value = hn::GetLane(total);
      std::memcpy(out, &value, sizeof value);
    }
  }
}

template <class Math, std::size_t kRows>
HWY_INLINE void dot_strip(const Product& block, std::size_t row) {
  std::size_t col = 0;
  for (; col + 2 <= block.n; col += 2) dot_tile<Math, kRows, 2>(block, row, col);
  if (col < block.n) dot_tile<Math, kRows, 1>(block, row, col);
}

template <class Math>
void multiply_transposed(const Product& block) {
  std::size_t row = 0;
  // One column leaves the registers to ask memory for more rows at once.
  for (; block.n == 1 && row + 8 <= block.m; row += 8) dot_tile<Math, 8, 1>(block, row, 0);
  for (; row + 4 <= block.m; row += 4) dot_strip<Math, 4>(block, row);
  for (; row < block.m; ++row) dot_strip<Math, 1>(block, row);
}

void combine(Output out, Input x, Input y, bool subtract, std::size_t rows, std::size_t cols) {
  for (std::size_t row = 0; row < rows; ++row, out = out.at(1, 0), x = x.at(1, 0), y = y.at(1, 0)) {
    std::size_t col = 0;
    for (; col + kLanes <= cols; col += kLanes) {
      const auto left = Integers::load(x.data + col), right = Integers::load(y.data + col);
      Integers::store(subtract ? hn::Sub(left, right) : hn::Add(left, right), out.data + col);
    }
    for (; col < cols; ++col) out.data[col] = subtract ? x.data[col] - y.data[col] : x.data[col] + y.data[col];
  }
}

TileKernels make_kernels() {
  TileKernels kernels{kShape,
                      {multiply<Floats>, multiply<Integers>},
                      {multiply_narrow<FloatsOf>, multiply_narrow<IntegersOf>},
                      {multiply_transposed<Floats>, multiply_transposed<Integers>},
                      {multiply_row<Floats>, multiply_row<Integers>},
                      combine};
  [[maybe_unused]] auto& [floats, integers, pairs, quads, halves, widening] = kernels.multiply;
#if HWY_TARGET != HWY_SCALAR
  widening = multiply<Widening>;
#endif
#if STRIDESCOPE_X86_VECTORS
  pairs = multiply<Pairs>;
  if (has_dot_products()) {
    pairs = multiply<DotProducts<Format::int16>>;
    quads = multiply<DotProducts<Format::int8>>;
    // A 32-bit multiply costs Intel's cores two operations and its addition a third; halves take one and a half.
    if (__builtin_cpu_is("intel")) halves = multiply<DotProducts<Format::halves>>;
  }
#endif
  return kernels;
}

const TileKernels* target_kernels() {
  static const TileKernels kKernels = make_kernels();
  return &kKernels;
}

}  // namespace
}  // namespace stridescope::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridescope::kernels::cpu {

HWY_EXPORT(target_kernels);
const TileKernels& tile_kernels() { return *HWY_DYNAMIC_DISPATCH(target_kernels)(); }

}  // namespace stridescope::kernels::cpu
#endif
