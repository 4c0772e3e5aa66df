// The product with plain multiplies: one launch and no workspace, which wins on small and thin shapes.
#include <algorithm>

#include "matmul/cuda/product.hpp"

namespace stridescope::kernels::cuda {
namespace {

constexpr unsigned kThreads = 256;

// How each width of operand is read and summed.
struct Words {
  using Sum = unsigned;
  static __device__ Sum load(const std::byte* from, ElementType) { return load_word(from, ElementType::int32); }
};
struct NarrowValues {
  using Sum = unsigned;
  static __device__ Sum load(const std::byte* from, ElementType type) { return load_word(from, type); }
};
struct Longs {
  using Sum = unsigned long long;
  static __device__ Sum load(const std::byte* from, ElementType) { return __ldg(reinterpret_cast<const Sum*>(from)); }
};

/// A thread makes one element, of any product of the batch: for matrices much smaller than a tile, and to clear c.
template <class Values>
__global__ void __launch_bounds__(kThreads) multiply_elements(Product first, BatchAxis axis) {
  const std::size_t index = std::size_t{blockIdx.x} * kThreads + threadIdx.x, line = index / first.n;
  if (line >= axis.size * first.m) return;
  const Product p = first.along(axis, line / first.m);
  const std::size_t row = line % p.m, col = index % p.n;
  typename Values::Sum sum = 0;
  for (std::size_t term = 0; term < p.k; ++term)
    sum += Values::load(p.a.at(row, term).data, p.type) * Values::load(p.b.at(term, col).data, p.type);
  *reinterpret_cast<typename Values::Sum*>(p.c.at(row, col).data) = sum;
}

/// A block makes kRows x kCols of c, kTerms terms at a time; a thread makes kOwnRows x kOwnCols of those.
template <class Values, unsigned kRows, unsigned kCols, unsigned kTerms, unsigned kOwnRows, unsigned kOwnCols>
__global__ void __launch_bounds__(kThreads)
    multiply_tile(Product first, BatchAxis axis, Slices slices, unsigned col_tiles) {
  using Sum = typename Values::Sum;
  constexpr unsigned kAcross = kCols / kOwnCols, kDown = kRows / kOwnRows;
  constexpr unsigned kALoads = kRows * kTerms / kThreads, kBLoads = kTerms * kCols / kThreads;
  static_assert(kAcross * kDown == kThreads && kALoads > 0 && kBLoads > 0);
  __shared__ alignas(16) Sum a_tile[kRows][kTerms + 4];
  __shared__ alignas(16) Sum b_tile[kTerms][kCols];

  const Product p = first.along(axis, blockIdx.z);
  const std::size_t first_row = std::size_t{blockIdx.x / col_tiles} * kRows;
  const std::size_t first_col = std::size_t{blockIdx.x % col_tiles} * kCols;
  const std::size_t begin = blockIdx.y * slices.steps_each * kTerms;
  const std::size_t end = min(p.k, begin + slices.steps_each * kTerms);
  const unsigned own_row = threadIdx.x / kAcross, own_col = threadIdx.x % kAcross * kOwnCols;

  Sum a_next[kALoads], b_next[kBLoads];
  // A thread's values are a fixed step apart, so their addresses take no multiplication.
  constexpr unsigned kRowStep = kThreads / kTerms, kTermStep = kThreads / kCols;
  const std::size_t a_row = first_row + threadIdx.x / kTerms, b_col = first_col + threadIdx.x % kCols;
  const unsigned a_term = threadIdx.x % kTerms, b_term = threadIdx.x / kCols;
  const auto rows_left = static_cast<unsigned>(min(p.m - min(a_row, p.m), std::size_t{kRows}));
  const auto fetch = [&](std::size_t first_term) {
    const auto terms = static_cast<unsigned>(min(end - first_term, std::size_t{kTerms}));
    const unsigned a_rows = a_term < terms ? rows_left : 0, b_terms = b_col < p.n ? terms : 0;
    const std::byte *a = p.a.at(a_row, first_term + a_term).data, *b = p.b.at(first_term + b_term, b_col).data;
#pragma unroll
    for (unsigned i = 0; i < kALoads; ++i, a += kRowStep * p.a.row)
      a_next[i] = i * kRowStep < a_rows ? Values::load(a, p.type) : 0;
#pragma unroll
    for (unsigned i = 0; i < kBLoads; ++i, b += kTermStep * p.b.row)
      b_next[i] = b_term + i * kTermStep < b_terms ? Values::load(b, p.type) : 0;
  };

  Sum sums[kOwnRows][kOwnCols] = {};
  fetch(begin);
  for (std::size_t first_term = begin; first_term < end; first_term += kTerms) {
#pragma unroll
    for (unsigned i = 0, at = threadIdx.x; i < kALoads; ++i, at += kThreads)
      a_tile[at / kTerms][at % kTerms] = a_next[i];
#pragma unroll
    for (unsigned i = 0, at = threadIdx.x; i < kBLoads; ++i, at += kThreads) b_tile[at / kCols][at % kCols] = b_next[i];
    __syncthreads();
    if (first_term + kTerms < end) fetch(first_term + kTerms);
#pragma unroll
    for (unsigned term = 0; term < kTerms; ++term) {
#pragma unroll
      for (unsigned r = 0; r < kOwnRows; ++r) {
#pragma unroll
        for (unsigned j = 0; j < kOwnCols; ++j)
          sums[r][j] += a_tile[own_row + r * kDown][term] * b_tile[term][own_col + j];
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (unsigned r = 0; r < kOwnRows; ++r) {
    const std::size_t row = first_row + own_row + r * kDown, col = first_col + own_col;
    const Strided out = p.c.at(row, col);
    if (row >= p.m) break;
    if constexpr (kOwnCols * sizeof(Sum) == sizeof(uint4)) {
      if (slices.count == 1 && col + kOwnCols <= p.n && out.col == sizeof(Sum) &&
          reinterpret_cast<std::uintptr_t>(out.data) % sizeof(uint4) == 0) {
        uint4 bytes;
        memcpy(&bytes, sums[r], sizeof bytes);
        __stwb(reinterpret_cast<uint4*>(out.data), bytes);
        continue;
      }
    }
#pragma unroll
    for (unsigned j = 0; j < kOwnCols; ++j) {
      if (col + j >= p.n) break;
      Sum* const element = reinterpret_cast<Sum*>(out.at(0, j).data);
      if (slices.count > 1) {
        atomicAdd(element, sums[r][j]);
      } else {
        *element = sums[r][j];
      }
    }
  }
}

template <class Values>
void launch_elements(const Product& p, const BatchAxis& axis, cudaStream_t stream) {
  launch(multiply_elements<Values>, divide_up(axis.size * p.m * p.n, kThreads), kThreads, 0, stream, p, axis);
}

template <class Values, unsigned kRows, unsigned kCols, unsigned kTerms, unsigned kOwnRows, unsigned kOwnCols>
void launch_tiles(const Product& p, const BatchAxis& axis, unsigned multiprocessors, cudaStream_t stream) {
  // A short sum is done sooner than c could be cleared for slices of it.
  constexpr std::size_t kLongestUnsliced = 512, kDeepestGrid = 65535;
  const std::size_t col_tiles = divide_up(p.n, kCols), tiles = divide_up(p.m, kRows) * col_tiles;
  const std::size_t wanted_blocks = p.k > kLongestUnsliced ? 4 * multiprocessors : 1;
  const Slices slices = Slices::of(divide_up(p.k, kTerms), tiles * axis.size, wanted_blocks, 2);
  if (slices.count > 1) launch_elements<Values>({p.a, p.b, p.c, p.m, 0, p.n, p.type}, axis, stream);
  for (std::size_t done = 0; done < axis.size; done += kDeepestGrid) {
    launch(multiply_tile<Values, kRows, kCols, kTerms, kOwnRows, kOwnCols>,
           dim3(tiles, slices.count, std::min(axis.size - done, kDeepestGrid)), kThreads, 0, stream,
           p.along(axis, done), axis, slices, static_cast<unsigned>(col_tiles));
  }
}

template <class Values>
void multiply_values(const Product& p, const BatchAxis& axis, unsigned multiprocessors, cudaStream_t stream) {
  if (p.k == 0 || (p.m * p.n <= 256 && (p.k <= 16 || axis.size >= multiprocessors) && p.k <= 512))
    return launch_elements<Values>(p, axis, stream);
  if (p.m <= 16 && p.n > 32) return launch_tiles<Values, 8, 128, 32, 4, 1>(p, axis, multiprocessors, stream);
  if (p.n <= 16 && p.m > 32) return launch_tiles<Values, 128, 8, 32, 2, 2>(p, axis, multiprocessors, stream);
  if (axis.size * p.m * p.n < std::size_t{multiprocessors} * 64 * 64 || std::max(p.m, p.n) <= 32)
    return launch_tiles<Values, 32, 32, 64, 2, 2>(p, axis, multiprocessors, stream);
  // Short sums wait for their stores, which are quickest at 16 bytes a thread.
  constexpr unsigned kStored = sizeof(uint4) / sizeof(typename Values::Sum);
  if (p.k <= 8) return launch_tiles<Values, 32, 32 * kStored, 8, 4, kStored>(p, axis, multiprocessors, stream);
  launch_tiles<Values, 64, 64, 16, 4, 4>(p, axis, multiprocessors, stream);
}

}  // namespace

void multiply_plainly(const Product& first, const BatchAxis& axis, unsigned multiprocessors, cudaStream_t stream) {
  const std::size_t bytes = size_of(first.type);
  const auto multiply = bytes == 4   ? multiply_values<Words>
                        : bytes == 8 ? multiply_values<Longs>
                                     : multiply_values<NarrowValues>;
  multiply(first, axis, multiprocessors, stream);
}

}  // namespace stridescope::kernels::cuda
