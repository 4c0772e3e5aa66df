// Correct programs that lean on every kind of ordering. None may get an error.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_pipeline.h>

#include <cub/block/block_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cuda/atomic>
#include <cuda/barrier>

namespace cg = cooperative_groups;

constexpr int kCount = 1 << 16, kBlock = 128, kItems = 4;

// Too wide to share a word with its status, so the scan hands it over with fences.
struct Wide {
  long long parts[3];

  __host__ __device__ Wide operator+(const Wide& other) const {
    return {{parts[0] + other.parts[0], parts[1] + other.parts[1], parts[2] + other.parts[2]}};
  }
};

__global__ void sort_blocks(int* data) {
  using Sort = cub::BlockRadixSort<int, kBlock, kItems>;
  __shared__ Sort::TempStorage storage;
  int* own = data + (blockIdx.x * kBlock + threadIdx.x) * kItems;
  int keys[kItems];
  for (int i = 0; i < kItems; ++i) keys[i] = own[i];
  Sort(storage).Sort(keys, 0, 8);
  for (int i = 0; i < kItems; ++i) own[i] = keys[i];
}

__global__ void tiles(int* data) {
  __shared__ int slots[kBlock];
  const auto small = cg::tiled_partition<8>(cg::this_thread_block());
  const auto large = cg::tiled_partition<64>(cg::this_thread_block());
  int value = threadIdx.x;
  for (int gap = 4; gap > 0; gap /= 2) {
    slots[threadIdx.x] = value;
    small.sync();
    value += slots[threadIdx.x ^ gap];
    small.sync();
  }
  slots[threadIdx.x] = value;
  large.sync();
  data[blockIdx.x * kBlock + threadIdx.x] = cg::reduce(large, slots[threadIdx.x ^ 32], cg::plus<int>());
}

__global__ void pipelined(const int* in, int* out) {
  __shared__ int stages[2][kBlock];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (threadIdx.x == 0) init(&barrier, kBlock);
  __syncthreads();
  int sum = 0;
  for (int round = 0; round < 4; ++round) {
    __pipeline_memcpy_async(&stages[round % 2][threadIdx.x], &in[round * kBlock + threadIdx.x], sizeof(int));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    barrier.arrive_and_wait();
    sum += stages[round % 2][kBlock - 1 - threadIdx.x];
  }
  out[blockIdx.x * kBlock + threadIdx.x] = sum;
}

__global__ void ticket_lock(int* state) {
  cuda::atomic_ref<int, cuda::thread_scope_device> next(state[0]), serving(state[1]);
  const int ticket = next.fetch_add(1, cuda::memory_order_relaxed);
  while (serving.load(cuda::memory_order_acquire) != ticket) continue;
  state[2] += 1;
  serving.store(ticket + 1, cuda::memory_order_release);
}

__global__ void hash_insert(int* table) {
  const int key = 1 + (blockIdx.x * kBlock + threadIdx.x) % 700;
  for (unsigned slot = key * 31 % 1024;; slot = (slot + 1) % 1024) {
    int found = table[slot];
    if (found == 0) found = atomicCAS(&table[slot], 0, key);
    if (found == 0 || found == key) return;
  }
}

__global__ void last_block_resets(unsigned* state) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) state[1 + blockIdx.x] = blockIdx.x;
  __threadfence();
  if (threadIdx.x == 0) is_last = atomicInc(state, gridDim.x) == gridDim.x - 1;
  __syncthreads();
  if (!is_last) return;
  state[1000 + threadIdx.x] = state[1 + threadIdx.x];
  if (threadIdx.x == 1) state[0] = 0;
}

template <class T>
T* zeros() {
  T* data = nullptr;
  cudaMalloc(&data, kCount * sizeof(T));
  cudaMemset(data, 0, kCount * sizeof(T));
  return data;
}

template <class T>
void scan_in_place() {
  T* data = zeros<T>();
  void* storage = nullptr;
  std::size_t bytes = 0;
  cub::DeviceScan::InclusiveSum(storage, bytes, data, data, kCount);
  cudaMalloc(&storage, bytes);
  cub::DeviceScan::InclusiveSum(storage, bytes, data, data, kCount);
}

int main() {
  scan_in_place<int>();
  scan_in_place<Wide>();
  sort_blocks<<<8, kBlock>>>(zeros<int>());
  tiles<<<8, kBlock>>>(zeros<int>());
  pipelined<<<8, kBlock>>>(zeros<int>(), zeros<int>());
  ticket_lock<<<3, 40>>>(zeros<int>());
  last_block_resets<<<kBlock, kBlock>>>(zeros<unsigned>());
  hash_insert<<<16, kBlock>>>(zeros<int>());
  return cudaDeviceSynchronize();
}
