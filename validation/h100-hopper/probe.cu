// Measures wgmma, the copy engine and cluster barriers, in cycles of one SM while all SMs do the same.
#include "hopper.cuh"

constexpr int kRounds = 64;
__device__ long long cycles;
__device__ float sink;
extern __shared__ __align__(1024) char tiles[];

enum Kind { kHalf, kRegisterA, kTf32, kFp8, kTransposed };

// Each round commits `kGroup` products, and lets `kRunning` groups run on.
template <int kN, int kGroup, int kRunning, Kind kKind = kHalf>
__global__ void products(unsigned row_bytes, unsigned leading, unsigned stride) {
  float d[kN / 2] = {};
  const std::uint64_t a = (describe(shared_address(tiles), row_bytes, leading) & ~(0x3FFFULL << 32)) |
                          std::uint64_t{stride / 16} << 32,
                      b = a + 512;
  __syncthreads();
  const long long start = clock64();
#pragma unroll 1
  for (int round = 0; round < kRounds; ++round) {
    begin_products();
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      if constexpr (kKind == kHalf) multiply(d, a, b);
      if constexpr (kKind == kRegisterA)
        asm volatile("wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 " LIST_16 ",{%17,%17,%17,%17},%16,1,1,1,0;"
                     : SUMS_16(0)
                     : "l"(b), "r"(leading));
      if constexpr (kKind == kTf32)
        asm volatile("wgmma.mma_async.sync.aligned.m64n128k8.f32.tf32.tf32 " LIST_64 ",%64,%65,1,1,1;"
                     : SUMS_64(0)
                     : "l"(a), "l"(b));
      if constexpr (kKind == kFp8)
        asm volatile("wgmma.mma_async.sync.aligned.m64n128k32.f32.e4m3.e4m3 " LIST_64 ",%64,%65,1,1,1;"
                     : SUMS_64(0)
                     : "l"(a), "l"(b));
      if constexpr (kKind == kTransposed)
        asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 " LIST_32 ",%32,%33,1,1,1,1,1;"
                     : SUMS_16(0), SUMS_16(16)
                     : "l"(a), "l"(b));
    }
    commit_products();
    finish_products<kRunning>();
  }
  finish_products<0>();
  pin(d);
  __syncthreads();
  if (blockIdx.x == 0 && threadIdx.x == 0) cycles = clock64() - start;
  if (d[0] == 1234.5F) sink = d[1];
}

// Keeps `depth` boxes in flight. Rows repeat after `rows`, which decides whether L2 holds them.
__global__ void boxes(const __grid_constant__ CUtensorMap map, int box_rows, int row_bytes, int depth, int rows) {
  __shared__ std::uint64_t full[8];
  for (std::uint64_t& barrier : full) init(barrier, 1);
  fence_proxy();
  long long start = 0;
  for (int turn = 0, stage = 0, lap = 0; turn < kRounds + 2 * depth; ++turn) {
    if (lap > 0) wait(full[stage], (lap - 1) & 1);
    if (turn == depth) start = clock64();
    if (turn == kRounds + depth && blockIdx.x == 0) cycles = clock64() - start;
    if (turn < kRounds + depth) {
      expect(full[stage], box_rows * row_bytes);
      load_box(shared_address(tiles) + stage * (box_rows * row_bytes + 1023 & ~1023), map, turn % 16 * 64,
               (blockIdx.x * 8 + turn / 16) * 256 & rows - 1, full[stage]);
    }
    if (++stage == depth) stage = 0, ++lap;
  }
}

__global__ void __cluster_dims__(2, 1, 1) cluster_barriers() {
  const long long start = clock64();
  for (int round = 0; round < kRounds; ++round) sync_cluster();
  if (blockIdx.x == 0 && threadIdx.x == 0) cycles = clock64() - start;
}

// Two warps, of one block or of two, wake each other in turn.
__global__ void __cluster_dims__(2, 1, 1) handovers(bool remote) {
  __shared__ std::uint64_t turn[2];
  if (threadIdx.x == 0) init(turn[0], 1), init(turn[1], 1);
  sync_cluster();
  const unsigned side = threadIdx.x / 32;
  const long long start = clock64();
  if (threadIdx.x % 32 == 0 && blockIdx.x == side * remote) {
    for (int round = 0; round < kRounds; ++round) {
      wait(turn[side], (round + 1 - side) & 1);
      arrive(turn[1 - side], (1 - side) * remote);
    }
    if (side == 0) cycles = (clock64() - start) / 2;
  }
  sync_cluster();
}

template <class... Parameters, class... Arguments>
double measure(void (*kernel)(Parameters...), int blocks, int threads, Arguments... arguments) {
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 200 << 10);
  for (int run = 0; run < 3; ++run) kernel<<<blocks, threads, 200 << 10>>>(arguments...);
  long long result = -1;
  cudaMemcpyFromSymbol(&result, cycles, sizeof result);
  return static_cast<double>(result) / kRounds;
}

template <int kN>
void shapes() {
  for (const int threads : {128, 256}) {
    std::printf("wgmma n=%d warpgroups=%d: alone %.1f, four %.1f; streaming", kN, threads / 128,
                measure(products<kN, 1, 0>, 132, threads, 128, 16, 1024),
                measure(products<kN, 4, 0>, 132, threads, 128, 16, 1024));
    for (const int row : {128, 64, 32, 16})
      std::printf(" row%d %.1f", row, measure(products<kN, 4, 1>, 132, threads, row, 4096, 8 * row) / 4);
    std::printf("\n");
  }
}

int main() {
  shapes<8>(), shapes<32>(), shapes<64>(), shapes<128>(), shapes<256>();
  std::printf(
      "two warpgroups: n=32 from registers %.1f, n=128 tf32 %.1f, n=128 fp8 %.1f, n=64 transposed %.1f and %.1f\n",
      measure(products<32, 4, 1, kRegisterA>, 132, 256, 128, 16, 1024) / 4,
      measure(products<128, 4, 1, kTf32>, 132, 256, 128, 16, 1024) / 4,
      measure(products<128, 4, 1, kFp8>, 132, 256, 128, 16, 1024) / 4,
      measure(products<64, 4, 1, kTransposed>, 132, 256, 128, 2048, 1024) / 4,
      measure(products<64, 4, 1, kTransposed>, 132, 256, 16, 2048, 128) / 4);
  half* matrix;
  cudaMalloc(&matrix, 1024ULL << 19);
  for (const int blocks : {1, 132}) {
    for (const int rows : {4096, 1 << 18}) {
      for (const auto [box_rows, row_bytes] :
           {std::pair(1, 16), {64, 128}, {128, 128}, {256, 64}, {256, 32}, {256, 16}}) {
        std::printf("box %dx%d, %d blocks, %d rows:", box_rows, row_bytes, blocks, rows);
        const CUtensorMap map = map_of(matrix, rows, 1024, box_rows, row_bytes);
        for (const int depth : {1, 2, 8})
          std::printf(" depth%d %.0f", depth, measure(boxes, blocks, 1, map, box_rows, row_bytes, depth, rows));
        std::printf("\n");
      }
    }
  }
  std::printf("cluster barrier %.0f, handover %.0f, between blocks %.0f\n", measure(cluster_barriers, 2, 128),
              measure(handovers, 2, 64, false), measure(handovers, 2, 64, true));
  std::printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
