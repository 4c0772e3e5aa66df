// The product on tensor cores, which multiply bytes.
//
// With a = sum(a_i 2^8i) and b = sum(b_j 2^8j), only the ten products with i + j < 4 count modulo 2^32. Those with the
// same i + j share an accumulator. Accumulators wrap, so the result is exact for any inner size.
//
// Words of four 8-bit values need only the four products with i = j, and 64-bit values take several passes.
//
// One kernel splits a and b into limbs, and writes them as the tensor cores will read them from shared memory:
//   operand = [band of 64 rows of a, or columns of b][step of 32 terms][limb][8 rows][16 terms][row][term]
// Each innermost 8 x 16 bytes is what both ldmatrix and wgmma take as one matrix, and covers every bank once.
#pragma once

#include <type_traits>

#include "matmul/cuda/product.hpp"

namespace stridescope::kernels::cuda {

constexpr unsigned kLimbs = 4;
constexpr unsigned kBandRows = 64, kStepTerms = 32;
constexpr unsigned kMatrixBytes = 8 * 16, kRowGroupBytes = 2 * kMatrixBytes;
constexpr unsigned kLimbBytes = kBandRows * kStepTerms, kStepBytes = kLimbs * kLimbBytes;
/// Steps come in pairs, and a block's tile of c takes two bands of a and one of b.
constexpr unsigned kStepsPerPair = 2, kPairBytes = kStepsPerPair * kStepBytes;
constexpr unsigned kTileRows = 2 * kBandRows, kTileCols = kBandRows, kTileBands = 3;

/// What the four limbs of a word are.
enum class Form : std::uint8_t { words, halves_of_longs, unsigned_bytes, signed_bytes };

constexpr bool is_bytes(Form form) { return form == Form::unsigned_bytes || form == Form::signed_bytes; }

/// The accumulator for limb i of a by limb j of b, or kLimbs if that product does not count.
constexpr unsigned accumulator_of(Form form, unsigned i, unsigned j) {
  if (is_bytes(form)) return i == j ? 0 : kLimbs;
  return i + j < kLimbs ? i + j : kLimbs;
}

/// Calls `use` with the form as a constant.
template <class Use>
void with_form(Form form, const Use& use) {
  if (form == Form::words) return use(std::integral_constant<Form, Form::words>());
  if (form == Form::halves_of_longs) return use(std::integral_constant<Form, Form::halves_of_longs>());
  if (form == Form::unsigned_bytes) return use(std::integral_constant<Form, Form::unsigned_bytes>());
  use(std::integral_constant<Form, Form::signed_bytes>());
}

enum class Half : std::uint8_t { low, high, reversed_low };

/// One product of halves of 64-bit values.
struct Pass {
  Half of_a, of_b;
  std::uint8_t shifts[kLimbs];  ///< Each accumulator is worth 2^shift.
  bool adds;                    ///< To what c holds.
};

/// One slice of the sums of one tile.
struct Job {
  const std::byte* bands[kTileBands];
  unsigned pairs;
  std::size_t row, col;
};

struct LimbProduct {
  Product product;
  Form form;
  Pass pass;
  std::byte* limbs;
  unsigned row_tiles, col_tiles, pairs;
  Slices slices;

  LimbProduct(const Product& p, Pass pass_of_longs, unsigned multiprocessors)
      : product(p),
        form(p.type == ElementType::int8    ? Form::signed_bytes
             : p.type == ElementType::uint8 ? Form::unsigned_bytes
             : size_of(p.type) == 8         ? Form::halves_of_longs
                                            : Form::words),
        pass(pass_of_longs),
        limbs(nullptr),
        row_tiles(divide_up(p.m, kTileRows)),
        col_tiles(divide_up(p.n, kTileCols)),
        pairs(divide_up(p.k, kStepsPerPair * kStepTerms * (is_bytes(form) ? kLimbs : 1))),
        slices(Slices::of(pairs, row_tiles * col_tiles, multiprocessors, 2)) {}

  __host__ __device__ unsigned a_bands() const { return 2 * row_tiles; }
  __host__ __device__ unsigned jobs() const { return row_tiles * col_tiles * slices.count; }
  std::size_t limb_bytes() const { return std::size_t{a_bands() + col_tiles} * pairs * kPairBytes; }

  __device__ std::byte* pair_of(unsigned band, unsigned pair) const {
    return limbs + (std::size_t{band} * pairs + pair) * kPairBytes;
  }

  /// Neighbouring jobs cover a few rows of tiles column by column, so blocks that run together share bands in L2.
  __device__ Job job(unsigned index) const {
    constexpr unsigned kRowsTogether = 8;
    const unsigned tile = index / slices.count, first_pair = index % slices.count * slices.steps_each;
    const unsigned first_row = tile / (kRowsTogether * col_tiles) * kRowsTogether;
    const unsigned rows = min(kRowsTogether, row_tiles - first_row), within = tile - first_row * col_tiles;
    const unsigned row = first_row + within % rows, col = within / rows;
    return {{pair_of(2 * row, first_pair), pair_of(2 * row + 1, first_pair), pair_of(a_bands() + col, first_pair)},
            min(static_cast<unsigned>(slices.steps_each), pairs - first_pair),
            std::size_t{row} * kTileRows,
            std::size_t{col} * kTileCols};
  }

  /// Joins the accumulators of the 16 x 8 piece of c at (row, col), and writes this lane's four elements of it.
  /// `sum(accumulator, i)` is element i of an accumulator.
  template <Form kForm, class Sum>
  __device__ void write_piece(std::size_t row, std::size_t col, const Sum& sum) const {
    const auto joined = [&](int i) {
      if constexpr (kForm == Form::halves_of_longs) {
        unsigned long long total = 0;
#pragma unroll
        for (unsigned s = 0; s < kLimbs; ++s)
          total += pass.shifts[s] < 64 ? static_cast<unsigned long long>(sum(s, i)) << pass.shifts[s] : 0;
        return total;
      } else {
        return is_bytes(kForm) ? sum(0, i) : sum(0, i) + (sum(1, i) << 8) + (sum(2, i) << 16) + (sum(3, i) << 24);
      }
    };
    const unsigned lane = threadIdx.x % 32;
    write_two(row + lane / 4, col + lane % 4 * 2, joined(0), joined(1));
    write_two(row + lane / 4 + 8, col + lane % 4 * 2, joined(2), joined(3));
  }

 private:
  template <class T>
  __device__ void write_two(std::size_t row, std::size_t col, T first, T second) const {
    using Pair = std::conditional_t<sizeof(T) == 4, uint2, ulonglong2>;
    if (row >= product.m || col >= product.n) return;
    T *const out = reinterpret_cast<T*>(product.c.at(row, col).data), *const next = reinterpret_cast<T*>(
                                                                          product.c.at(row, col + 1).data);
    const bool both = col + 1 < product.n;
    if (slices.count > 1 || (sizeof(T) == 8 && pass.adds)) {
      atomicAdd(out, first);
      if (both) atomicAdd(next, second);
    } else if (both && next == out + 1 && reinterpret_cast<std::uintptr_t>(out) % sizeof(Pair) == 0) {
      __stwb(reinterpret_cast<Pair*>(out), Pair{first, second});
    } else {
      *out = first;
      if (both) *next = second;
    }
  }
};

__device__ inline unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

/// Fills `limbs`, and clears c if the sums are sliced and the pass does not add to it.
void split_into_limbs(const LimbProduct& p, cudaStream_t stream);

bool has_mma();
void multiply_with_mma(const LimbProduct& p, cudaStream_t stream);

bool has_wgmma();
void multiply_with_wgmma(const LimbProduct& p, unsigned multiprocessors, cudaStream_t stream);

}  // namespace stridescope::kernels::cuda
