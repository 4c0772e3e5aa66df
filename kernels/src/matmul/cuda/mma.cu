// Multiplies limbs with mma.sync. Eight warps each make 32 x 32 of the tile, while cp.async fetches two steps ahead.
#include <cuda_pipeline_primitives.h>

#include "matmul/cuda/limbs.cuh"

namespace stridescope::kernels::cuda {
namespace {

constexpr unsigned kThreads = 256, kStages = 3, kStageBytes = kTileBands * kStepBytes;

#if __CUDA_ARCH__ >= 800
/// Sixteen rows of one limb of one step: [rows 0-7 or 8-15][terms 0-15 or 16-31].
struct Fragment {
  unsigned words[2][2];
};

__device__ Fragment load_fragment(const std::byte* rows) {
  Fragment f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f.words[0][0]), "=r"(f.words[0][1]), "=r"(f.words[1][0]), "=r"(f.words[1][1])
               : "r"(shared_address(rows + threadIdx.x % 32 * 16))
               : "memory");
  return f;
}

#define STRIDESCOPE_MMA(types)                                               \
  asm("mma.sync.aligned.m16n8k32.row.col.s32." types                         \
      ".s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])           \
      : "r"(a.words[0][0]), "r"(a.words[1][0]), "r"(a.words[0][1]), "r"(a.words[1][1]), "r"(b[0]), "r"(b[1]))

template <Form kForm>
__device__ void multiply_add(const Fragment& a, const unsigned (&b)[2], unsigned (&sums)[4]) {
  if constexpr (kForm == Form::signed_bytes) {
    STRIDESCOPE_MMA("s8.s8");
  } else {
    STRIDESCOPE_MMA("u8.u8");
  }
}

/// [accumulator][16 rows][8 columns][element]
using Sums = unsigned[kLimbs][2][4][4];

template <Form kForm>
__device__ void multiply_step(const std::byte* a_rows, const std::byte* b_cols, Sums& sums) {
  Fragment b[kLimbs][2];
#pragma unroll
  for (unsigned i = 0; i < kLimbs * 2; ++i)
    b[i / 2][i % 2] = load_fragment(b_cols + i / 2 * kLimbBytes + i % 2 * 2 * kRowGroupBytes);
#pragma unroll
  for (unsigned i = 0; i < kLimbs * 2; ++i) {
    const unsigned a_limb = i / 2, rows = i % 2;
    const Fragment a = load_fragment(a_rows + a_limb * kLimbBytes + rows * 2 * kRowGroupBytes);
#pragma unroll
    for (unsigned b_limb = 0; b_limb < kLimbs; ++b_limb) {
      const unsigned accumulator = accumulator_of(kForm, a_limb, b_limb);
      if (accumulator == kLimbs) continue;
#pragma unroll
      for (unsigned cols = 0; cols < 4; ++cols) {
        multiply_add<kForm>(a, b[b_limb][cols / 2].words[cols % 2], sums[accumulator][rows][cols]);
      }
    }
  }
}
#endif

template <Form kForm>
__global__ void __launch_bounds__(kThreads) multiply_limbs_mma(LimbProduct p) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ __align__(128) std::byte stages[];
  const Job job = p.job(blockIdx.x);
  const unsigned steps = job.pairs * kStepsPerPair;
  const auto fetch = [&](unsigned step) {
    constexpr unsigned kCopies = kStepBytes / (kThreads * 16);
#pragma unroll
    for (unsigned i = 0; i < kTileBands * kCopies; ++i) {
      if (step >= steps) break;
      const unsigned band = i / kCopies, at = (i % kCopies * kThreads + threadIdx.x) * 16;
      __pipeline_memcpy_async(stages + step % kStages * kStageBytes + band * kStepBytes + at,
                              job.bands[band] + std::size_t{step} * kStepBytes + at, 16);
    }
    __pipeline_commit();
  };

  const unsigned warp = threadIdx.x / 32, row = warp / 2 * 32, col = warp % 2 * 32;
  const unsigned a_offset = row / kBandRows * kStepBytes + row % kBandRows / 8 * kRowGroupBytes;
  const unsigned b_offset = 2 * kStepBytes + col / 8 * kRowGroupBytes;
  Sums sums = {};
  for (unsigned step = 0; step < kStages - 1; ++step) fetch(step);
  for (unsigned step = 0; step < steps; ++step) {
    __pipeline_wait_prior(kStages - 2);
    __syncthreads();
    fetch(step + kStages - 1);
    const std::byte* const stage = stages + step % kStages * kStageBytes;
    multiply_step<kForm>(stage + a_offset, stage + b_offset, sums);
  }

#pragma unroll
  for (unsigned piece = 0; piece < 8; ++piece) {
    p.write_piece<kForm>(job.row + row + piece / 4 * 16, job.col + col + piece % 4 * 8,
                         [&](int accumulator, int i) { return sums[accumulator][piece / 4][piece % 4][i]; });
  }
#endif
}

}  // namespace

bool has_mma() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, multiply_limbs_mma<Form::words>));
  return attributes.ptxVersion >= 80;
}

void multiply_with_mma(const LimbProduct& p, cudaStream_t stream) {
  constexpr int kSharedBytes = kStages * kStageBytes;
  with_form(p.form, [&](auto form) {
    check(cudaFuncSetAttribute(multiply_limbs_mma<form()>, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes));
    launch(multiply_limbs_mma<form()>, p.jobs(), kThreads, kSharedBytes, stream, p);
  });
}

}  // namespace stridescope::kernels::cuda
