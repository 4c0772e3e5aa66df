// Twins for mbarriers, bulk and tensor copies, wgmma and clusters.
#include <cooperative_groups.h>
#include <cuda_pipeline.h>

#include "../../../../validation/h100-hopper/hopper.cuh"
#include "suite/suite.cuh"

namespace cg = cooperative_groups;

// Macros, so that a fault stands on the line that uses one.
#define LOAD(to, from, bytes, full)                                                                             \
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"( \
                   shared_address(to)),                                                                         \
               "l"(from), "r"(bytes), "r"(shared_address(&full))                                                \
               : "memory")
#define STORE(to, from, bytes)                                                                                      \
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;" ::"l"(to), \
               "r"(shared_address(from)), "r"(bytes)                                                                \
               : "memory")
#define WAIT(barrier, parity)                                                                                  \
  asm volatile("{.reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again;}" ::"r"( \
                   shared_address(&barrier)),                                                                  \
               "r"(parity)                                                                                     \
               : "memory")
#define MULTIPLY(d, tile)                                                                            \
  asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 " LIST_4 \
               ",%4,%4,1,1,1,0,0; wgmma.commit_group.sync.aligned;"                                  \
               : SUMS_4(0)                                                                           \
               : "l"(describe(shared_address(tile), 16, 1024))                                       \
               : "memory")

constexpr int kTile = 512, kTileBytes = 4 * kTile;

__device__ CUtensorMap rows;

__device__ void prepare(std::uint64_t& barrier, unsigned count) {
  if (threadIdx.x == 0) init(barrier, count), fence_proxy();
  __syncthreads();
}

template <bool kFaulty>
__global__ void read_before_the_wait(int* in, int* out, int*) {
  __shared__ alignas(128) int tile[kTile];
  __shared__ std::uint64_t full;
  prepare(full, 1);
  if (threadIdx.x == 0) {
    expect(full, kTileBytes);
    LOAD(tile, in, kTileBytes, full);
  }
  __syncthreads();
  if (!kFaulty) WAIT(full, 0);
  out[threadIdx.x] = tile[kTile - 1 - threadIdx.x];  // fault: data-race
  WAIT(full, 0);
}

template <bool kFaulty>
__global__ void small_copies_on_an_mbarrier(int* in, int* out, int*) {
  __shared__ int tile[64];
  __shared__ std::uint64_t full;
  prepare(full, 64);
  __pipeline_memcpy_async(&tile[threadIdx.x], &in[threadIdx.x], 4);
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(&full)) : "memory");
  __syncthreads();
  if (!kFaulty) WAIT(full, 0);
  out[threadIdx.x] = tile[63 - threadIdx.x];  // fault: data-race
  WAIT(full, 0);
}

template <bool kFaulty>
__global__ void parity_never_changes(int* in, int* out, int*) {
  __shared__ alignas(128) int tile[kTile];
  __shared__ std::uint64_t full;
  prepare(full, 1);
  for (int turn = 0; turn < in[2]; ++turn) {
    if (threadIdx.x == 32) {
      expect(full, kTileBytes);
      LOAD(tile, in + turn * kTile, kTileBytes, full);  // fault: data-race
    }
    if (threadIdx.x < 32) WAIT(full, kFaulty ? 0 : turn % 2);
    if (threadIdx.x < 32) out[threadIdx.x] += tile[threadIdx.x];
    __syncthreads();
  }
}

template <bool kFaulty>
__global__ void too_few_bytes(int*, int* out, int*) {
  __shared__ alignas(1024) int tiles[2][kTile];
  __shared__ std::uint64_t full;
  prepare(full, 1);
  if (threadIdx.x == 0) {
    expect(full, kFaulty ? kTileBytes : 2 * kTileBytes);
    for (int i = 0; i < 2; ++i) load_box(shared_address(tiles[i]), rows, 0, 16 * i, full);
  }
  WAIT(full, 0);
  out[threadIdx.x] = tiles[1][threadIdx.x];  // fault: data-race
}

template <bool kFaulty>
__global__ void too_many_bytes(int* in, int* out, int*) {
  __shared__ alignas(128) int tile[kTile];
  __shared__ std::uint64_t full;
  prepare(full, 1);
  if (threadIdx.x == 0) {
    expect(full, kTileBytes + 16 * kFaulty);
    LOAD(tile, in, kTileBytes, full);
  }
  WAIT(full, 0);  // fault: deadlock
  out[threadIdx.x] = tile[threadIdx.x];
}

template <bool kFaulty>
__global__ void refilled_while_read(int* in, int* out, int*) {
  __shared__ alignas(128) int tile[kTile];
  __shared__ std::uint64_t full[2];
  prepare(full[0], 1), prepare(full[1], 1);
  for (int turn = 0; turn < 2; ++turn) {
    if (threadIdx.x == 32) expect(full[turn], kTileBytes);
    if (threadIdx.x == 32) LOAD(tile, in + turn * kTile, kTileBytes, full[turn]);  // fault: data-race
    WAIT(full[turn], 0);
    out[threadIdx.x] += tile[threadIdx.x];
    if (!kFaulty) __syncthreads();
  }
}

template <bool kFaulty>
__global__ void stage_released_early(int*, int* out, int* zeros) {
  __shared__ alignas(128) int tile[kTile];
  __shared__ std::uint64_t full, empty;
  prepare(full, 1), prepare(empty, 1);
  float d[4] = {};
  for (int turn = 0; turn < 3; ++turn) {
    if (threadIdx.x == 128) {
      WAIT(empty, (turn + 1) % 2);
      expect(full, kTileBytes);
      LOAD(tile, zeros, kTileBytes, full);  // fault: data-race
    }
    if (threadIdx.x >= 128) continue;
    WAIT(full, turn % 2);
    MULTIPLY(d, tile);
    kFaulty ? finish_products<1>() : finish_products<0>();
    if (threadIdx.x == 0) arrive(empty, 0);
  }
  if (threadIdx.x >= 128) return;
  finish_products<0>();
  pin(d);
  out[threadIdx.x] = d[0];
}

template <bool kFaulty>
__global__ void product_before_the_copy(int*, int* out, int* zeros) {
  __shared__ alignas(128) int tile[kTile];
  __pipeline_memcpy_async(&tile[4 * threadIdx.x], &zeros[4 * threadIdx.x], 16);
  __pipeline_commit();
  if (!kFaulty) __pipeline_wait_prior(0);
  __syncthreads();
  float d[4] = {};
  MULTIPLY(d, tile);  // fault: data-race
  finish_products<0>();
  pin(d);
  out[threadIdx.x] = d[0];
}

template <bool kFaulty>
__global__ void product_without_proxy_fence(int*, int* out, int*) {
  __shared__ alignas(128) int tile[kTile];
  for (int i = threadIdx.x; i < kTile; i += 128) tile[i] = 0;
  if (!kFaulty) fence_proxy();
  __syncthreads();
  float d[4] = {};
  MULTIPLY(d, tile);  // fault: data-race
  finish_products<0>();
  pin(d);
  out[threadIdx.x] = d[0];
}

template <bool kFaulty>
__global__ void accumulator_read_early(int*, int* out, int*) {
  __shared__ alignas(128) int tile[kTile];
  for (int i = threadIdx.x; i < kTile; i += 128) tile[i] = 0;
  fence_proxy();
  __syncthreads();
  float d[4] = {};
  MULTIPLY(d, tile);
  kFaulty ? finish_products<1>() : finish_products<0>();
  pin(d);
  out[threadIdx.x] = d[2];  // fault: data-race
  finish_products<0>();
}

template <bool kFaulty>
__global__ void store_without_proxy_fence(int* in, int* out, int*) {
  __shared__ alignas(128) int tile[64];
  tile[threadIdx.x] = in[threadIdx.x];
  if (!kFaulty) fence_proxy();
  __syncthreads();
  if (threadIdx.x == 0) STORE(out, tile, 256);  // fault: data-race
  asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
}

template <bool kFaulty>
__global__ void store_without_barrier(int* in, int* out, int*) {
  __shared__ alignas(128) int tile[64];
  tile[threadIdx.x] = in[threadIdx.x];
  fence_proxy();
  if (!kFaulty) __syncthreads();
  if (threadIdx.x == 32) STORE(out, tile, 256);  // fault: data-race
  asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
}

template <bool kFaulty>
__global__ void overwritten_while_stored(int* in, int* out, int*) {
  __shared__ alignas(128) int tile[64];
  for (int turn = 0; turn < in[2]; ++turn) {
    tile[threadIdx.x] = in[threadIdx.x] + turn;  // fault: data-race
    fence_proxy();
    __syncthreads();
    if (threadIdx.x == 0) STORE(out + 64 * turn, tile, 256);
    if (threadIdx.x == 0) asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(int{kFaulty}) : "memory");
    __syncthreads();
  }
}

template <bool kFaulty>
__global__ void __cluster_dims__(2) neighbour_leaves(int* in, int* out, int*) {
  __shared__ int cells[64];
  const cg::cluster_group cluster = cg::this_cluster();
  cells[threadIdx.x] = in[thread_in_grid()];
  cluster.sync();
  out[thread_in_grid()] = cluster.map_shared_rank(cells, cluster.block_rank() ^ 1)[threadIdx.x];  // fault: data-race
  if (!kFaulty) cluster.sync();
}

template <bool kFaulty>
__global__ void __cluster_dims__(2) neighbour_not_started(int* in, int* out, int*) {
  __shared__ int cells[64];
  const cg::cluster_group cluster = cg::this_cluster();
  if (!kFaulty) cluster.sync();
  cluster.map_shared_rank(cells, cluster.block_rank() ^ 1)[threadIdx.x] = in[thread_in_grid()];  // fault: data-race
  cluster.sync();
  out[thread_in_grid()] = cells[threadIdx.x];
}

template <bool kFaulty>
__global__ void __cluster_dims__(4) block_barrier_for_a_cluster(int* in, int* out, int*) {
  __shared__ int bins[64];
  const cg::cluster_group cluster = cg::this_cluster();
  bins[threadIdx.x] = 0;
  cluster.sync();
  atomicAdd(cluster.map_shared_rank(bins, threadIdx.x % 4) + in[threadIdx.x], 1);
  kFaulty ? __syncthreads() : cluster.sync();
  out[thread_in_grid()] = bins[threadIdx.x];  // fault: data-race
  cluster.sync();
}

template <bool kFaulty>
__global__ void __cluster_dims__(2) multicast_into_a_busy_tile(int*, int* out, int*) {
  __shared__ alignas(1024) int tile[kTile];
  __shared__ std::uint64_t full[2];
  prepare(full[0], 1), prepare(full[1], 1);
  sync_cluster();
  for (int turn = 0; turn < 2; ++turn) {
    if (threadIdx.x == 0) expect(full[turn], kTileBytes);
    if (threadIdx.x == 0 && blockIdx.x % 2 == 1)
      asm volatile(
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1, "
          "{0, 0}], [%2], 3;" ::"r"(shared_address(tile)),
          "l"(&rows), "r"(shared_address(&full[turn]))
          : "memory");
    WAIT(full[turn], 0);
    out[thread_in_grid()] += tile[threadIdx.x];  // fault: data-race
    (kFaulty && turn == 0) ? __syncthreads() : sync_cluster();
  }
}

template <bool kFaulty>
__global__ void updated_in_place(int* in, int*, int*) {
  __shared__ alignas(128) int tile[kTile];
  __shared__ std::uint64_t full;
  prepare(full, 1);
  int* const own = in + blockIdx.x * kTile;
  if (threadIdx.x == 0) {
    expect(full, kTileBytes);
    LOAD(tile, own, kTileBytes, full);
  }
  __syncthreads();
  if (!kFaulty) WAIT(full, 0);
  own[8 * threadIdx.x] = 0;  // fault: data-race
  WAIT(full, 0);
}

template <bool kFaulty>
__global__ void source_of_another_block(int*, int*, int* zeros) {
  __shared__ alignas(128) int tile[kTile];
  __shared__ std::uint64_t full;
  zeros[blockIdx.x * kTile + threadIdx.x] = 1;
  prepare(full, 1);
  if (threadIdx.x != 0) return;
  expect(full, kTileBytes);
  LOAD(tile, zeros + (blockIdx.x ^ kFaulty) * kTile, kTileBytes, full);  // fault: data-race
  WAIT(full, 0);
}

template <bool kFaulty>
__global__ void target_of_a_store(int* in, int* out, int*) {
  __shared__ alignas(128) int tile[32];
  tile[threadIdx.x] = threadIdx.x;
  fence_proxy();
  __syncthreads();
  if (threadIdx.x != 0) return;
  STORE(out, tile, 128);
  if (!kFaulty) asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
  *in = out[7];  // fault: data-race
  asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
}

void encode_rows(Arrays& arrays, bool) {
  const CUtensorMap map = map_of(reinterpret_cast<half*>(arrays.in), 128, 64, 16, 128);
  cudaMemcpyToSymbol(rows, &map, sizeof map);
}

int main(int argc, char** argv) {
  return run_cases({{TWINS(read_before_the_wait), 1, 64},
                    {TWINS(small_copies_on_an_mbarrier), 1, 64},
                    {TWINS(parity_never_changes), 1, 64},
                    {TWINS(too_few_bytes), 1, 64, encode_rows},
                    {TWINS(too_many_bytes), 1, 64, nullptr, 0, true},
                    {TWINS(refilled_while_read), 1, 64},
                    {TWINS(stage_released_early), 1, 160},
                    {TWINS(product_before_the_copy), 1, 128},
                    {TWINS(product_without_proxy_fence), 1, 128},
                    {TWINS(accumulator_read_early), 1, 128},
                    {TWINS(store_without_proxy_fence), 1, 64},
                    {TWINS(store_without_barrier), 1, 64},
                    {TWINS(overwritten_while_stored), 1, 64},
                    {TWINS(neighbour_leaves), 4, 64},
                    {TWINS(neighbour_not_started), 4, 64},
                    {TWINS(block_barrier_for_a_cluster), 8, 64},
                    {TWINS(multicast_into_a_busy_tile), 4, 64, encode_rows},
                    {TWINS(updated_in_place), 4, 64},
                    {TWINS(source_of_another_block), 2, 64},
                    {TWINS(target_of_a_store), 1, 32}},
                   argc, argv);
}
