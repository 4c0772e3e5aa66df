// Launches in clusters: their shapes, registers, barrier and shared memory. clusters.txt is what an H100 prints.
#include <cooperative_groups.h>

#include "recording.cuh"

namespace cg = cooperative_groups;

__device__ void note_place(unsigned* out) {
  const cg::cluster_group cluster = cg::this_cluster();
  const cg::grid_group grid = cg::this_grid();
  const dim3 within = cluster.block_index(), size = cluster.dim_blocks(), index = grid.cluster_index();
  unsigned is_explicit;
  asm("{.reg .pred p; mov.pred p, %is_explicit_cluster; selp.b32 %0, 1, 0, p;}" : "=r"(is_explicit));
  const unsigned values[] = {within.x,
                             within.y,
                             within.z,
                             size.x,
                             size.y,
                             size.z,
                             index.x,
                             index.y,
                             index.z,
                             cluster.block_rank(),
                             cluster.num_blocks(),
                             grid.dim_clusters().x,
                             grid.dim_clusters().y,
                             is_explicit,
                             blockDim.x,
                             gridDim.x};
  for (int i = 0; i < 16 && threadIdx.x == 0; ++i) out[16 * grid.block_rank() + i] = values[i];
}
__global__ void place(unsigned* out) { note_place(out); }
__global__ void __cluster_dims__(2, 2, 1) place_in_four(unsigned* out) { note_place(out); }
__global__ void __cluster_dims__() place_in_some(unsigned* out) { note_place(out); }
__global__ void __launch_bounds__(64, 1, 2) place_in_two_at_most(unsigned* out) { note_place(out); }
__block_size__((64, 1, 1)) __global__ void place_sized(unsigned* out) { note_place(out); }
__block_size__((64, 1, 1), (2, 1, 1)) __global__ void place_sized_in_two(unsigned* out) { note_place(out); }

__global__ void exchange(unsigned* out) {
  __shared__ unsigned own[64], total;
  __shared__ alignas(16) unsigned sent[64], copied[64], spread[64];
  __shared__ std::uint64_t full;
  const cg::cluster_group cluster = cg::this_cluster();
  const unsigned next = (cluster.block_rank() + 1) % cluster.num_blocks(), t = threadIdx.x;
  own[t] = 100 * blockIdx.x + t;
  if (t == 0) {
    total = 0;
    asm volatile("mbarrier.init.shared.b64 [%0], 2; fence.mbarrier_init.release.cluster;" ::"r"(shared_address(&full))
                 : "memory");
  }
  asm volatile("fence.proxy.async;" ::: "memory");
  cluster.sync();
  const auto in_next = [&](const void* pointer) {
    unsigned address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared_address(pointer)), "r"(next));
    return address;
  };
  const unsigned* theirs = cluster.map_shared_rank(own, next);
  const unsigned read = theirs[63 - t] + 1000000 * cluster.query_shared_rank(theirs);
  atomicAdd(cluster.map_shared_rank(&total, 0), t + blockIdx.x);
  asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];" ::"r"(in_next(sent + t)),
               "r"(read), "r"(in_next(&full))
               : "memory");
  if (t == 0) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 768;" ::"r"(shared_address(&full)) : "memory");
    asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(in_next(&full)) : "memory");
    asm volatile("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];" ::"r"(
                     in_next(copied)),
                 "r"(shared_address(own)), "r"(in_next(&full))
                 : "memory");
    if (cluster.block_rank() == 0) {
      asm volatile(
          "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 256, [%2], "
          "%3;" ::"r"(shared_address(spread)),
          "l"(out + 2048), "r"(shared_address(&full)), "h"(short((1 << cluster.num_blocks()) - 1))
          : "memory");
    }
  }
  asm volatile(
      "{.reg .pred p; again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%0], 0; @!p bra again;}" ::"r"(
          shared_address(&full))
      : "memory");
  cluster.sync();
  out[64 * blockIdx.x + t] = read + 3 * sent[t] + 5 * copied[t] + 7 * spread[t] + total;
}

cudaLaunchAttribute attribute;

cudaLaunchConfig_t configure(dim3 grid, dim3 block, dim3 cluster, std::size_t shared_bytes = 0) {
  attribute = {.id = cudaLaunchAttributeClusterDimension};
  attribute.val.clusterDim = {cluster.x, cluster.y, cluster.z};
  return {grid, block, shared_bytes, nullptr, &attribute, cluster.y != 0};
}

void launch(const char* name, void (*kernel)(unsigned*), dim3 grid, dim3 cluster, unsigned threads = 64) {
  Random random;
  Bytes bytes(16384);
  for (std::uint8_t& byte : bytes) byte = random();
  unsigned* out = on_device<unsigned>(bytes);
  const cudaLaunchConfig_t config = configure(grid, threads, cluster);
  if (const cudaError_t error = cudaLaunchKernelEx(&config, kernel, out))
    return void(std::printf("%s %s\n", name, cudaGetErrorName(error)));
  record(name, on_host(out, bytes.size()));
}

int main(int argc, char**) {
  const dim3 none(0, 0, 0);
  if (argc == 1) {
    launch("plain", place, {4, 2}, none);
    launch("one", place, {4, 2}, 1);
    launch("cube", place, {4, 6, 2}, {2, 2, 2});
    launch("odd", place, {6, 2}, 3);
    launch("compiled", place_in_four, {4, 4}, none);
    launch("repeated", place_in_four, {4, 4}, {2, 2});
    launch("sized", place_sized, 3, none, 1);
    launch("sized-in-two", place_sized_in_two, 3, none, 1);
    for (const unsigned size : {2, 4, 8}) launch(("exchange" + std::to_string(size)).c_str(), exchange, 16, size);
    return 0;
  }
  launch("indivisible", place, 5, 2);
  launch("empty", place, 4, {0, 1, 1});
  launch("nine", place, 9, 9);
  launch("sixteen", place, 16, 16);
  launch("differs", place_in_four, {4, 4}, {4, 1});
  launch("compiled-indivisible", place_in_four, {3, 4}, none);
  launch("unstated", place_in_some, 4, none);
  launch("bounded", place_in_two_at_most, 4, 4);
  launch("sized-again", place_sized, 3, none, 64);
  launch("sized-otherwise", place_sized, 3, none, 32);
  std::printf("required %d\n", cudaFuncSetAttribute(place_in_some, cudaFuncAttributeRequiredClusterWidth, 2));
  launch("half-required", place_in_some, 4, none);
  cudaFuncSetAttribute(place_in_some, cudaFuncAttributeRequiredClusterHeight, 1);
  cudaFuncSetAttribute(place_in_some, cudaFuncAttributeRequiredClusterDepth, 1);
  launch("required", place_in_some, 4, none);
  launch("required-differs", place_in_some, 4, 4);
  std::printf("required again %d\n", cudaFuncSetAttribute(place_in_four, cudaFuncAttributeRequiredClusterWidth, 4));
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, place_in_four);
  std::printf("attributes %d %d %d %d\n", attributes.clusterDimMustBeSet, attributes.requiredClusterWidth,
              attributes.requiredClusterHeight, attributes.requiredClusterDepth);
  cudaFuncSetAttribute(place, cudaFuncAttributeMaxDynamicSharedMemorySize, 200000);
  for (const int allowed : {0, 1}) {
    cudaFuncSetAttribute(place, cudaFuncAttributeNonPortableClusterSizeAllowed, allowed);
    int most = 0;
    const cudaLaunchConfig_t config = configure(720720, 128, none);
    const cudaError_t error = cudaOccupancyMaxPotentialClusterSize(&most, place, &config);
    std::printf("largest %d %d\n", error, most);
  }
  launch("sixteen-allowed", place, 16, 16);
  launch("seventeen", place, 17, 17);
  for (const int shared_bytes : {200000, 100000, 0}) {
    std::printf("resident");
    for (unsigned size = 1; size <= 16; ++size) {
      int clusters = -1;
      const cudaLaunchConfig_t config = configure(720720, 128, size, shared_bytes);
      cudaOccupancyMaxActiveClusters(&clusters, place, &config);
      std::printf(" %d", clusters);
    }
    std::printf("\n");
  }
}
