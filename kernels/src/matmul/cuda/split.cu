#include "matmul/cuda/limbs.cuh"

namespace stridescope::kernels::cuda {
namespace {

constexpr unsigned kThreads = 256, kMatricesPerPair = 2 * kStepsPerPair;

/// The four words of one row of a, or column of b, that start at `from`. Its values lie `step` bytes apart, and `count`
/// of them are left.
template <Form kForm>
__device__ uint4 load_terms(const std::byte* from, std::ptrdiff_t step, std::size_t count, ElementType type,
                            Half half) {
  constexpr unsigned kValues = is_bytes(kForm) ? 4 : 1;
  const bool holds_words = is_bytes(kForm) ? step == 1 : step == 4 && size_of(type) == 4;
  if (holds_words && count >= 4 * kValues && reinterpret_cast<std::uintptr_t>(from) % sizeof(uint4) == 0) {
    return __ldg(reinterpret_cast<const uint4*>(from));
  }
  const auto four = [&](const auto& word) { return uint4{word(0), word(1), word(2), word(3)}; };
  const auto value = [&](int i, ElementType as) {
    return static_cast<unsigned>(i) < count ? load_word(from + i * step, as) : 0;
  };
  if constexpr (is_bytes(kForm)) {
    const auto byte = [&](int i) { return value(i, ElementType::uint8); };
    return four(
        [&](int i) { return byte(4 * i) | byte(4 * i + 1) << 8 | byte(4 * i + 2) << 16 | byte(4 * i + 3) << 24; });
  } else if constexpr (kForm == Form::halves_of_longs) {
    if (half == Half::high) from += 4;
    return four([&](int i) {
      return __byte_perm(value(i, ElementType::int32), 0, half == Half::reversed_low ? 0x0123 : 0x3210);
    });
  } else {
    if (size_of(type) == 4) return four([&](int i) { return value(i, ElementType::int32); });
    return four([&](int i) { return value(i, type); });
  }
}

/// Transposes four words as a 4 x 4 matrix of bytes, and writes each word of the result to its limb.
__device__ void store_limbs(uint4 terms, std::byte* to) {
  const unsigned low_xy = __byte_perm(terms.x, terms.y, 0x5140), high_xy = __byte_perm(terms.x, terms.y, 0x7362);
  const unsigned low_zw = __byte_perm(terms.z, terms.w, 0x5140), high_zw = __byte_perm(terms.z, terms.w, 0x7362);
  const auto limb = [&](unsigned index) -> unsigned& { return *reinterpret_cast<unsigned*>(to + index * kLimbBytes); };
  limb(0) = __byte_perm(low_xy, low_zw, 0x5410);
  limb(1) = __byte_perm(low_xy, low_zw, 0x7632);
  limb(2) = __byte_perm(high_xy, high_zw, 0x5410);
  limb(3) = __byte_perm(high_xy, high_zw, 0x7632);
}

/// A block splits one pair of steps of one band. Each store of a warp is one whole 8 x 16 matrix.
template <Form kForm>
__global__ void __launch_bounds__(kThreads) split_pair(LimbProduct limbs) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  const Product& p = limbs.product;
  const unsigned band = blockIdx.x / limbs.pairs, pair = blockIdx.x % limbs.pairs;
  const bool of_a = band < limbs.a_bands();
  const std::size_t line = std::size_t{of_a ? band : band - limbs.a_bands()} * kBandRows + threadIdx.x / 4;
  const Strided from = (of_a ? p.a : p.b.transposed()).at(line, 0);
  const std::size_t k = line < (of_a ? p.m : p.n) ? p.k : 0;

  uint4 terms[kMatricesPerPair];
#pragma unroll
  for (unsigned i = 0; i < kMatricesPerPair; ++i) {
    const std::size_t word = (std::size_t{pair} * kMatricesPerPair + i) * 16 + threadIdx.x % 4 * 4,
                      term = is_bytes(kForm) ? 4 * word : word;
    terms[i] = load_terms<kForm>(from.at(0, term).data, from.col, term < k ? k - term : 0, p.type,
                                 of_a ? limbs.pass.of_a : limbs.pass.of_b);
  }
  std::byte* const to = limbs.pair_of(band, pair) + threadIdx.x / 32 * kRowGroupBytes + threadIdx.x % 32 * 4;
#pragma unroll
  for (unsigned i = 0; i < kMatricesPerPair; ++i) store_limbs(terms[i], to + i / 2 * kStepBytes + i % 2 * kMatrixBytes);

  if (limbs.slices.count == 1 || limbs.pass.adds) return;
  // A sliced product has fewer tiles than the card has multiprocessors, so c is small.
  const unsigned cols = p.n, elements = p.m * cols;
  for (std::size_t at = std::size_t{blockIdx.x} * kThreads + threadIdx.x; at < elements;
       at += gridDim.x * std::size_t{kThreads}) {
    const auto index = static_cast<unsigned>(at);
    using Sum = std::conditional_t<kForm == Form::halves_of_longs, std::uint64_t, std::uint32_t>;
    *reinterpret_cast<Sum*>(p.c.at(index / cols, index % cols).data) = 0;
  }
}

}  // namespace

void split_into_limbs(const LimbProduct& p, cudaStream_t stream) {
  with_form(p.form, [&](auto form) {
    launch(split_pair<form()>, (p.a_bands() + p.col_tiles) * p.pairs, kThreads, 0, stream, p);
  });
}

}  // namespace stridescope::kernels::cuda
