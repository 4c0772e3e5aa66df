// Multiplies limbs with Hopper's wgmma. A block stays on its multiprocessor and works through jobs: one thread keeps
// bulk copies ahead in a ring of stages, and two warpgroups each multiply one band of a by the band of b.
#include "matmul/cuda/limbs.cuh"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include <cuda/ptx>
#endif

namespace stridescope::kernels::cuda {
namespace {

constexpr unsigned kMultiplyingWarps = 8, kThreads = (kMultiplyingWarps + 1) * 32;
constexpr unsigned kStages = 4, kStageBytes = kTileBands * kPairBytes;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
namespace ptx = ::cuda::ptx;

/// `full` completes when a stage's bytes have arrived, and `empty` when every warp has finished reading them.
struct Barriers {
  std::uint64_t full[kStages], empty[kStages];
};

/// Waits until the barrier has completed for use number `turn` of the ring.
__device__ void wait_for(std::uint64_t (&barriers)[kStages], unsigned turn) {
  while (!ptx::mbarrier_try_wait_parity(&barriers[turn % kStages], turn / kStages % 2)) {
  }
}

__device__ void copy_stages(const LimbProduct& p, std::byte* stages, Barriers& barriers) {
  unsigned turn = 0;
  for (unsigned index = blockIdx.x; index < p.jobs(); index += gridDim.x) {
    const Job job = p.job(index);
    if (turn == 0) cudaGridDependencySynchronize();
    for (unsigned pair = 0; pair < job.pairs; ++pair, ++turn) {
      if (turn >= kStages) wait_for(barriers.empty, turn - kStages);
      std::uint64_t* const full = &barriers.full[turn % kStages];
      ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, full, unsigned{kStageBytes});
#pragma unroll
      for (unsigned band = 0; band < kTileBands; ++band) {
        ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global,
                           stages + turn % kStages * kStageBytes + band * kPairBytes,
                           job.bands[band] + std::size_t{pair} * kPairBytes, unsigned{kPairBytes}, full);
      }
    }
  }
}

/// Where wgmma finds unswizzled matrices: the first, the distance to the next 16 terms, and to the next 8 rows.
__device__ std::uint64_t describe(unsigned address) {
  return address / 16 | std::uint64_t{kMatrixBytes / 16} << 16 | std::uint64_t{kRowGroupBytes / 16} << 32;
}

/// A warpgroup's 64 x 64 accumulator, as one thread holds it.
using Sums = unsigned[32];

#define STRIDESCOPE_4(s, i) "+r"(s[i]), "+r"(s[i + 1]), "+r"(s[i + 2]), "+r"(s[i + 3])
#define STRIDESCOPE_16(s, i) \
  STRIDESCOPE_4(s, i), STRIDESCOPE_4(s, i + 4), STRIDESCOPE_4(s, i + 8), STRIDESCOPE_4(s, i + 12)

#define STRIDESCOPE_WGMMA(types)                                                                               \
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k32.s32." types                                             \
               " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "                      \
               "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, %32, %33, 1;" \
               : STRIDESCOPE_16(sums, 0), STRIDESCOPE_16(sums, 16)                                             \
               : "l"(a), "l"(b))

template <Form kForm>
__device__ void start_multiply_add(std::uint64_t a, std::uint64_t b, Sums& sums) {
  if constexpr (kForm == Form::signed_bytes) {
    STRIDESCOPE_WGMMA("s8.s8");
  } else {
    STRIDESCOPE_WGMMA("u8.u8");
  }
}

/// Keeps the compiler from moving a use of the accumulators to where the tensor cores still have them.
__device__ void pin(Sums (&all)[kLimbs]) {
#pragma unroll
  for (Sums& sums : all) asm volatile("" : STRIDESCOPE_16(sums, 0), STRIDESCOPE_16(sums, 16)::"memory");
}

template <Form kForm>
__device__ void start_pair(std::uint64_t a, std::uint64_t b, Sums (&sums)[kLimbs]) {
  constexpr unsigned kNextLimb = kLimbBytes / 16, kNextStep = kStepBytes / 16;
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (unsigned step = 0; step < kStepsPerPair; ++step, a += kNextStep, b += kNextStep) {
#pragma unroll
    for (unsigned i = 0; i < kLimbs; ++i) {
#pragma unroll
      for (unsigned j = 0; j < kLimbs; ++j) {
        const unsigned accumulator = accumulator_of(kForm, i, j);
        if (accumulator < kLimbs) start_multiply_add<kForm>(a + i * kNextLimb, b + j * kNextLimb, sums[accumulator]);
      }
    }
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int kPairsLeftRunning>
__device__ void finish_pairs() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPairsLeftRunning) : "memory");
}

template <Form kForm>
__device__ void multiply_stages(const LimbProduct& p, const std::byte* stages, Barriers& barriers) {
  // The shuffle shows the compiler that the value is the same across the warp.
  const unsigned warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
  const auto release = [&](unsigned turn) {
    if (threadIdx.x % 32 == 0) ptx::mbarrier_arrive(&barriers.empty[turn % kStages]);
  };
  unsigned turn = 0;
  for (unsigned index = blockIdx.x; index < p.jobs(); index += gridDim.x) {
    const Job job = p.job(index);
    Sums sums[kLimbs] = {};
    pin(sums);
    for (unsigned pair = 0; pair < job.pairs; ++pair, ++turn) {
      wait_for(barriers.full, turn);
      const unsigned stage = shared_address(stages) + turn % kStages * kStageBytes;
      start_pair<kForm>(describe(stage + warp / 4 * kPairBytes), describe(stage + 2 * kPairBytes), sums);
      finish_pairs<1>();
      if (pair > 0) release(turn - 1);
    }
    finish_pairs<0>();
    release(turn - 1);
    pin(sums);
#pragma unroll
    for (unsigned piece = 0; piece < kTileCols / 8; ++piece) {
      p.write_piece<kForm>(job.row + warp * 16, job.col + piece * 8,
                           [&](int accumulator, int i) { return sums[accumulator][piece * 4 + i]; });
    }
  }
}
#endif

template <Form kForm>
__global__ void __launch_bounds__(kThreads, 1) multiply_limbs_wgmma(const __grid_constant__ LimbProduct p) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  extern __shared__ __align__(128) std::byte stages[];
  __shared__ Barriers barriers;
  if (threadIdx.x < kStages) {
    ptx::mbarrier_init(&barriers.full[threadIdx.x], 1);
    ptx::mbarrier_init(&barriers.empty[threadIdx.x], unsigned{kMultiplyingWarps});
    ptx::fence_proxy_async();
  }
  __syncthreads();
  if (threadIdx.x < kMultiplyingWarps * 32) {
    multiply_stages<kForm>(p, stages, barriers);
  } else if (threadIdx.x == kMultiplyingWarps * 32) {
    copy_stages(p, stages, barriers);
  }
#endif
}

}  // namespace

// The kernel has a body, and with it static shared memory, only in code for sm_90a.
bool has_wgmma() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, multiply_limbs_wgmma<Form::words>));
  return attributes.sharedSizeBytes > 0;
}

void multiply_with_wgmma(const LimbProduct& p, unsigned multiprocessors, cudaStream_t stream) {
  constexpr int kSharedBytes = kStages * kStageBytes;
  // Blocks start while the limbs are still being split, and wait for them just before their first copy.
  cudaLaunchAttribute overlap{cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{min(p.jobs(), multiprocessors), kThreads, kSharedBytes, stream, &overlap, 1};
  with_form(p.form, [&](auto form) {
    check(
        cudaFuncSetAttribute(multiply_limbs_wgmma<form()>, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes));
    check(cudaLaunchKernelEx(&config, multiply_limbs_wgmma<form()>, p));
  });
}

}  // namespace stridescope::kernels::cuda
