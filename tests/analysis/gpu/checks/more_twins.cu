// Twins like those of the suite, which no other checker has been run on.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_pipeline.h>

#include <cuda/barrier>

#include "suite/suite.cuh"

namespace cg = cooperative_groups;

template <bool kFaulty>
__global__ void copy_still_in_flight(int* in, int* out, int*) {
  __shared__ int stages[2][64];
  for (int stage = 0; stage < 2; ++stage) {
    __pipeline_memcpy_async(&stages[stage][threadIdx.x], &in[64 * stage + threadIdx.x], 4);
    __pipeline_commit();
  }
  __pipeline_wait_prior(1);
  out[threadIdx.x] = stages[kFaulty][threadIdx.x];  // fault: data-race
  __pipeline_wait_prior(0);
}

template <bool kFaulty>
__global__ void barrier_before_the_wait(int* in, int* out, int*) {
  __shared__ int tile[64];
  __pipeline_memcpy_async(&tile[threadIdx.x], &in[threadIdx.x], 4);
  __pipeline_commit();
  if (kFaulty) __syncthreads();
  __pipeline_wait_prior(0);
  if (!kFaulty) __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x ^ 1];  // fault: data-race
}

template <bool kFaulty>
__global__ void bulk_copy_too_long(int* in, int* out, int*) {
  __shared__ alignas(16) int tile[512];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> filled;
  const cg::thread_block block = cg::this_thread_block();
  if (threadIdx.x == 0) init(&filled, blockDim.x);
  block.sync();
  const cuda::aligned_size_t<16> size(sizeof tile);
  cuda::memcpy_async(block, tile, in + kLength - (kFaulty ? 508 : 512), size, filled);  // fault: out-of-bounds
  filled.arrive_and_wait();
  out[threadIdx.x] = tile[7 * threadIdx.x];
}

template <bool kFaulty>
__global__ void volatile_sum(int* in, int* out, int*) {
  volatile int* sum = &out[kFaulty ? 0 : blockIdx.x];
  if (threadIdx.x == 0) *sum = *sum + in[blockIdx.x + 1];  // fault: data-race
}

// The idle threads of the faulty twin go straight to the kernel's end, as if they had returned.
template <bool kFaulty>
__global__ void barrier_inside_the_guard(int* in, int* out, int*) {
  __shared__ int partial[128];
  partial[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  for (int gap = 64; gap > 0; gap /= 2) {
    if (threadIdx.x < gap) {
      partial[threadIdx.x] += partial[threadIdx.x + gap];
      if (kFaulty) __syncthreads();  // fault: barrier-divergence
    }
    if (!kFaulty) __syncthreads();
  }
  if (threadIdx.x == 0) *out = partial[0];
}

#define LEAVE_FROM(count) \
  if (threadIdx.x >= (count)) return

template <bool kFaulty>
__global__ void lane_outside_its_mask(int* in, int* out, int*) {
  LEAVE_FROM(32);
  __syncthreads();
  out[threadIdx.x] = __shfl_xor_sync(kFaulty ? 0xffff : ~0U, in[threadIdx.x], 1);  // fault: barrier-divergence
}

template <bool kFaulty>
__global__ void tile_of_several_warps(int* in, int* out, int*) {
  const auto tile = cg::tiled_partition<128>(cg::this_thread_block());
  const int sum = cg::reduce(tile, in[threadIdx.x], cg::plus<int>());
  out[kFaulty ? tile.thread_rank() : threadIdx.x] = sum + cg::inclusive_scan(tile, 1);  // fault: data-race
}

// In the correct twin, a value is its own flag, and the loop goes on only once it has come.
template <bool kFaulty>
__global__ void down_a_tree(int* in, int* out, int* zeros) {
  volatile int* depths = zeros;
  for (int node = threadIdx.x + 1; node < in[1000];) {
    const int depth = depths[node];  // fault: data-race
    if (kFaulty || node == 1 || depth > 0) {
      out[node] = depth + 1;
      for (int child = 0; child < 2; ++child) depths[2 * node + child] = depth + 1;
      node += blockDim.x;
    }
  }
}

template <bool kFaulty>
__global__ void source_not_yet_written(int*, int* out, int* zeros) {
  __shared__ int tile[64];
  zeros[threadIdx.x] = threadIdx.x;
  if (!kFaulty) __syncthreads();
  __pipeline_memcpy_async(&tile[threadIdx.x], &zeros[63 - threadIdx.x], 4);  // fault: data-race
  __pipeline_commit();
  __pipeline_wait_prior(0);
  out[threadIdx.x] = tile[threadIdx.x];
}

template <bool kFaulty>
__global__ void source_overwritten(int* in, int* out, int*) {
  __shared__ int tile[64];
  __pipeline_memcpy_async(&tile[threadIdx.x], &in[threadIdx.x], 4);
  __pipeline_commit();
  if (!kFaulty) __pipeline_wait_prior(0);
  in[threadIdx.x] = 0;  // fault: data-race
  __pipeline_wait_prior(0);
  out[threadIdx.x] = tile[threadIdx.x];
}

template <bool kFaulty>
__global__ void target_overwritten(int* in, int* out, int*) {
  __shared__ int tile[64];
  __pipeline_memcpy_async(&tile[threadIdx.x], &in[threadIdx.x], 4);
  __pipeline_commit();
  if (!kFaulty) __pipeline_wait_prior(0);
  if (in[threadIdx.x] % 2 == 0) tile[threadIdx.x] = 0;  // fault: data-race
  __pipeline_wait_prior(0);
  out[threadIdx.x] = tile[threadIdx.x];
}

// Threads do return early, but not those that miss the barrier.
template <bool kFaulty>
__global__ void skipped_after_a_return(int* in, int* out, int*) {
  __shared__ int tile[64];
  if (threadIdx.x >= in[60]) return;
  tile[threadIdx.x] = threadIdx.x;
  if (!kFaulty) __syncthreads();
  if (threadIdx.x < 32) {
    if (kFaulty) __syncthreads();  // fault: barrier-divergence
    out[threadIdx.x] = tile[threadIdx.x ^ 1];
  }
}

int main(int argc, char** argv) {
  return run_cases({{TWINS(copy_still_in_flight), 1, 64},
                    {TWINS(barrier_before_the_wait), 1, 64},
                    {TWINS(bulk_copy_too_long), 1, 64},
                    {TWINS(volatile_sum), 8, 32},
                    {TWINS(down_a_tree), 1, 64},
                    {TWINS(barrier_inside_the_guard), 1, 128},
                    {TWINS(lane_outside_its_mask), 1, 64},
                    {TWINS(tile_of_several_warps), 1, 256},
                    {TWINS(source_not_yet_written), 1, 64},
                    {TWINS(source_overwritten), 1, 64},
                    {TWINS(target_overwritten), 1, 64},
                    {TWINS(skipped_after_a_return), 1, 64}},
                   argc, argv);
}
