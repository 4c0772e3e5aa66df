// Races, barriers and waits.
#include <cooperative_groups.h>

#include "suite.cuh"

namespace cg = cooperative_groups;

template <bool kFaulty>
__global__ void reverse_in_shared(int* in, int* out, int*) {
  __shared__ int tile[128];
  tile[threadIdx.x] = in[thread_in_grid()];
  if (!kFaulty) __syncthreads();
  out[thread_in_grid()] = tile[127 - threadIdx.x];  // fault: data-race
}

template <bool kFaulty>
__global__ void tile_reused(int* in, int* out, int*) {
  __shared__ int tile[128];
  int sum = 0;
  for (int round = 0; round < in[4]; ++round) {
    tile[threadIdx.x] = in[128 * round + threadIdx.x];
    __syncthreads();
    sum += tile[(threadIdx.x + 40) % 128];  // fault: data-race
    if (!kFaulty) __syncthreads();
  }
  out[thread_in_grid()] = sum;
}

template <bool kFaulty>
__global__ void tree_sum(int* in, int* out, int*) {
  __shared__ int partial[256];
  partial[threadIdx.x] = in[thread_in_grid()];
  __syncthreads();
  for (int gap = blockDim.x / 2; gap > 0; gap /= 2) {
    if (threadIdx.x < gap) partial[threadIdx.x] += partial[threadIdx.x + gap];  // fault: data-race
    if (!kFaulty) __syncthreads();
  }
  if (threadIdx.x == 0) out[blockIdx.x] = partial[0];
}

template <bool kFaulty>
__global__ void scan_in_place(int* in, int* out, int*) {
  __shared__ int sums[128];
  sums[threadIdx.x] = in[thread_in_grid()];
  __syncthreads();
  for (int gap = 1; gap < blockDim.x; gap *= 2) {
    int left = 0;
    if (threadIdx.x >= gap) left = sums[threadIdx.x - gap];  // fault: data-race
    if (!kFaulty) __syncthreads();
    sums[threadIdx.x] += left;
    __syncthreads();
  }
  out[thread_in_grid()] = sums[threadIdx.x];
}

template <bool kFaulty>
__global__ void lanes_exchange(int* in, int* out, int*) {
  __shared__ int slots[64];
  slots[threadIdx.x] = in[threadIdx.x];
  if (!kFaulty) __syncwarp();
  out[threadIdx.x] = slots[threadIdx.x ^ 1];  // fault: data-race
}

template <bool kFaulty>
__global__ void vote_is_no_barrier(int* in, int* out, int*) {
  __shared__ int slots[32];
  slots[threadIdx.x] = in[threadIdx.x];
  const int votes = __ballot_sync(~0U, threadIdx.x % 3 == 0);
  if (!kFaulty) __syncwarp();
  out[threadIdx.x] = slots[31 - threadIdx.x] + votes;  // fault: data-race
}

template <bool kFaulty>
__global__ void half_warp_tiles(int* in, int* out, int*) {
  __shared__ int slots[64];
  slots[threadIdx.x] = in[threadIdx.x];
  __syncwarp(threadIdx.x % 32 < 16 ? 0xffff : 0xffff0000);
  out[threadIdx.x] = slots[threadIdx.x ^ (kFaulty ? 16 : 8)];  // fault: data-race
}

// Volatile accesses are strong, so the memory model lets the lanes of the correct twin go without a barrier.
template <bool kFaulty>
__global__ void volatile_warp_sum(int* in, int* out, int*) {
  __shared__ int partial[64];
  partial[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  if (threadIdx.x >= 32) return;
  std::conditional_t<kFaulty, int, volatile int>* sums = partial;
  for (int gap = blockDim.x / 2; gap > 0; gap /= 2) sums[threadIdx.x] += sums[threadIdx.x + gap];  // fault: data-race
  if (threadIdx.x == 0) out[0] = sums[0];
}

template <bool kFaulty>
__global__ void named_barriers(int* in, int* out, int*) {
  __shared__ int slots[128];
  slots[threadIdx.x] = in[threadIdx.x];
  asm volatile("bar.sync %0, 64;" ::"r"(1 + threadIdx.x / 64) : "memory");
  out[threadIdx.x] = slots[threadIdx.x ^ (kFaulty ? 64 : 32)];  // fault: data-race
}

template <bool kFaulty>
__global__ void shared_histogram(int* in, int* out, int*) {
  __shared__ int bins[64];
  if (threadIdx.x < 64) bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[in[thread_in_grid()] % 64], 1);
  if (!kFaulty) __syncthreads();
  if (threadIdx.x < 64) atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);  // fault: data-race
}

template <bool kFaulty>
__global__ void lost_update(int*, int* bins, int*) {
  if (kFaulty) bins[threadIdx.x] += 1;  // fault: data-race
  if (!kFaulty) atomicAdd(&bins[threadIdx.x], 1);
}

template <bool kFaulty>
__global__ void stencil_in_place(int* in, int* out, int*) {
  const int i = thread_in_grid() + 1;
  const int sum = in[i - 1] + in[i + 1];  // fault: data-race
  __syncthreads();
  (kFaulty ? in : out)[i] = sum;
}

template <bool kFaulty>
__global__ void last_writer_wins(int* in, int* out, int*) {
  if (in[thread_in_grid()] % 100 == 7) out[0] = kFaulty ? thread_in_grid() : 1;  // fault: data-race
}

template <bool kFaulty>
__global__ void neighbouring_bytes(int* in, int* out, int*) {
  char* bytes = reinterpret_cast<char*>(out);
  bytes[thread_in_grid()] = static_cast<char>(threadIdx.x);
  if (threadIdx.x == 0) in[blockIdx.x] = kFaulty ? out[blockIdx.x * 16] : bytes[blockIdx.x * 64];  // fault: data-race
}

template <bool kFaulty>
__global__ void counter_zeroed_inside(int* in, int* out, int*) {
  int* counter = &out[kFaulty ? 0 : blockIdx.x];
  if (threadIdx.x == 0 && (!kFaulty || blockIdx.x == 0)) *counter = 0;
  __syncthreads();
  atomicAdd(counter, in[thread_in_grid()]);  // fault: data-race
}

template <bool kFaulty>
__global__ void block_scope_atomic(int*, int* out, int*) {
  atomicAdd_block(&out[kFaulty ? 0 : blockIdx.x], 1);  // fault: data-race
}

template <bool kFaulty>
__global__ void compare_and_swap_loop(int* in, int* out, int*) {
  const int value = in[thread_in_grid()];
  int old = *out, assumed;  // fault: data-race
  do {
    assumed = old;
    if (kFaulty) *out = assumed * 3 + value;
    if (!kFaulty) old = atomicCAS(out, assumed, assumed * 3 + value);
  } while (old != assumed);
}

template <bool kFaulty>
__global__ void lock_without_release(int*, int* out, int* lock) {
  if (threadIdx.x != 0) return;
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  *out += 1;  // fault: data-race
  if (!kFaulty) __threadfence();
  atomicExch(lock, 0);
}

template <bool kFaulty>
__global__ void lock_without_acquire(int*, int* out, int* lock) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  if (!kFaulty) __threadfence();
  *out += 1;  // fault: data-race
  __threadfence();
  atomicExch(lock, 0);
}

template <bool kFaulty>
__global__ void wrong_lock(int*, int* out, int* locks) {
  if (threadIdx.x != 0) return;
  int* lock = &locks[blockIdx.x % 2];
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  out[kFaulty ? 0 : blockIdx.x % 2] += 1;  // fault: data-race
  __threadfence();
  atomicExch(lock, 0);
}

template <bool kFaulty>
__global__ void last_block(int* in, int* partial, int* tickets) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = in[blockIdx.x];
    if (!kFaulty) __threadfence();
    is_last = atomicAdd(tickets, 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last && threadIdx.x < gridDim.x) atomicAdd(&tickets[1], partial[threadIdx.x]);  // fault: data-race
}

template <bool kFaulty>
__global__ void fence_too_narrow(int* in, int* out, int* flags) {
  volatile int* ready = flags;
  if (blockIdx.x == 0) {
    out[threadIdx.x] = in[threadIdx.x];
    kFaulty ? __threadfence_block() : __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) *ready = 1;
    return;
  }
  while (*ready == 0) {
  }
  __threadfence();
  in[64 + threadIdx.x] = out[threadIdx.x];  // fault: data-race
}

template <bool kFaulty>
__global__ void chained_scan(int* in, int* out, int* flags) {
  volatile int *sums = out, *ready = flags;
  if (threadIdx.x != 0) return;
  int before = 0;
  if (blockIdx.x > 0) {
    while (ready[blockIdx.x - 1] == 0) {
    }
    before = sums[blockIdx.x - 1];  // fault: data-race
  }
  sums[blockIdx.x] = before + in[blockIdx.x];
  if (!kFaulty) __threadfence();
  ready[blockIdx.x] = 1;
}

template <bool kFaulty>
__global__ void release_and_acquire(int* in, int* out, int* flags) {
  if (blockIdx.x == 0) {
    *out = in[5];
    if (kFaulty) __nv_atomic_store_n(flags, 1, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE);
    if (!kFaulty) __nv_atomic_store_n(flags, 1, __NV_ATOMIC_RELEASE, __NV_THREAD_SCOPE_DEVICE);
    return;
  }
  while (__nv_atomic_load_n(flags, __NV_ATOMIC_ACQUIRE, __NV_THREAD_SCOPE_DEVICE) == 0) {
  }
  in[0] = *out;  // fault: data-race
}

template <bool kFaulty>
__global__ void grid_barrier(int* in, int* out, int*) {
  const int i = thread_in_grid(), count = gridDim.x * blockDim.x;
  for (int round = 0; round < 3; ++round) {
    out[i] = in[i] + round;
    kFaulty ? __syncthreads() : cg::this_grid().sync();
    in[i] = out[count - 1 - i];  // fault: data-race
    cg::this_grid().sync();
  }
}

template <bool kFaulty>
__global__ void barriers_in_branches(int* in, int* out, int*) {
  const bool even = (kFaulty ? threadIdx.x : blockIdx.x) % 2 == 0;
  if (even) {
    out[thread_in_grid()] = in[thread_in_grid()];
    __syncthreads();  // fault: barrier-divergence
  }
  in[thread_in_grid()] += 1;
}

template <bool kFaulty>
__global__ void barrier_in_uneven_loop(int* in, int* out, int*) {
  const int rounds = kFaulty ? 1 + threadIdx.x % 2 : in[2];
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    out[thread_in_grid()] += round;
    __syncthreads();  // fault: barrier-divergence
  }
  in[1000 + thread_in_grid()] = 0;
}

template <bool kFaulty>
__global__ void lock_never_released(int*, int* out, int* lock) {
  if (threadIdx.x != 0) return;
  while (atomicCAS(lock, 0, 1) != 0) continue;  // fault: deadlock
  atomicAdd(out, 1);
  if (!kFaulty || blockIdx.x != 1) atomicExch(lock, 0);
  if (blockIdx.x == 1) atomicAdd(out, 1);
}

template <bool kFaulty>
__global__ void waits_for_unstarted_block(int*, int*, int* flags) {
  if (threadIdx.x != 0) return;
  volatile int* done = flags;
  const int awaited = kFaulty ? gridDim.x - 1 : 0;
  if (blockIdx.x == awaited) *done = 1;
  while (*done == 0) continue;  // fault: deadlock
}

int main(int argc, char** argv) {
  return run_cases({{TWINS(reverse_in_shared), 4, 128},
                    {TWINS(tile_reused), 4, 128},
                    {TWINS(tree_sum), 4, 256},
                    {TWINS(scan_in_place), 4, 128},
                    {TWINS(lanes_exchange), 1, 64},
                    {TWINS(vote_is_no_barrier), 1, 32},
                    {TWINS(half_warp_tiles), 1, 64},
                    {TWINS(volatile_warp_sum), 1, 64},
                    {TWINS(named_barriers), 1, 128},
                    {TWINS(shared_histogram), 4, 256},
                    {TWINS(lost_update), 200, 64},
                    {TWINS(stencil_in_place), 8, 128},
                    {TWINS(last_writer_wins), 32, 128},
                    {TWINS(neighbouring_bytes), 4, 64},
                    {TWINS(counter_zeroed_inside), 8, 64},
                    {TWINS(block_scope_atomic), 8, 64},
                    {TWINS(compare_and_swap_loop), 4, 64},
                    {TWINS(lock_without_release), 40, 32},
                    {TWINS(lock_without_acquire), 2, 64},
                    {TWINS(wrong_lock), 8, 32},
                    {TWINS(last_block), 200, 256},
                    {TWINS(fence_too_narrow), 2, 64},
                    {TWINS(chained_scan), 150, 32},
                    {TWINS(release_and_acquire), 2, 1},
                    {TWINS(grid_barrier), 16, 128, nullptr, 0, false, true},
                    {TWINS(barriers_in_branches), 2, 64},
                    {TWINS(barrier_in_uneven_loop), 2, 64},
                    {TWINS(lock_never_released), 4, 32, nullptr, 0, true},
                    {TWINS(waits_for_unstarted_block), 600, 1024, nullptr, 0, true}},
                   argc, argv);
}
