// Half-precision products C = A * B' with tensor copies and wgmma, from naive to tuned.
// Usage: products SIZE RUNS [NAME]. Prints each kernel's median time and a checksum of its result.
#include <cstdlib>
#include <cstring>

#include "hopper.cuh"

constexpr int kDepth = 64;  // Of a stage.

enum Plan {
  kInStep,       // One thread copies, and all wait for the whole block after each stage.
  kSpecialised,  // A warp of its own copies.
  kPaired,       // And two blocks share their copies of B.
};

template <int kWarpgroups, int kColumns, int kStages, int kRowBytes, Plan kPlan>
__global__ void __launch_bounds__(128 * kWarpgroups + (kPlan == kInStep ? 0 : 32))
    product(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, half* c, int size) {
  constexpr int kRows = 64 * kWarpgroups, kStageBytes = (kRows + kColumns) * 2 * kDepth,
                kBlocks = kPlan == kPaired ? 2 : 1;
  extern __shared__ __align__(1024) char tiles[];
  __shared__ std::uint64_t full[kStages], empty[kStages];
  const int turns = size / kDepth, rank = blockIdx.x % kBlocks;
  __builtin_assume(turns > 0);
  if (threadIdx.x < kStages) init(full[threadIdx.x], 1), init(empty[threadIdx.x], kWarpgroups * kBlocks);
  fence_proxy();
  kPlan == kPaired ? sync_cluster() : __syncthreads();

  const auto copy = [&](int turn) {
    const unsigned stage = turn % kStages, to = shared_address(tiles) + stage * kStageBytes,
                   to_b = to + kRows * 2 * kDepth;
    expect(full[stage], kStageBytes);
#pragma unroll
    for (int byte = 0; byte < 2 * kDepth; byte += kRowBytes) {
      const int x = turn * kDepth + byte / 2, part = rank * kColumns / 2;
      load_box(to + byte * kRows, a, x, blockIdx.x * kRows, full[stage]);
      if (kPlan == kPaired) {
        load_box_for_pair(to_b + byte * kColumns + part * kRowBytes, b, x, blockIdx.y * kColumns + part, full[stage]);
      } else {
        load_box(to_b + byte * kColumns, b, x, blockIdx.y * kColumns, full[stage]);
      }
    }
  };
  const int warpgroup = __shfl_sync(~0U, threadIdx.x / 128, 0);
  if (warpgroup == kWarpgroups) {
    for (int turn = 0; turn < turns && threadIdx.x % 32 == 0; ++turn) {
      wait(empty[turn % kStages], (turn / kStages + 1) % 2);
      copy(turn);
    }
  } else {
    for (int turn = 0; kPlan == kInStep && threadIdx.x == 0 && turn < kStages; ++turn) copy(turn);
    float sums[kColumns / 2] = {};
    pin(sums);
#pragma unroll 1
    for (int turn = 0; turn < turns; ++turn) {
      const unsigned from = shared_address(tiles) + turn % kStages * kStageBytes, from_b = from + kRows * 2 * kDepth;
      wait(full[turn % kStages], turn / kStages % 2);
      begin_products();
#pragma unroll
      for (int byte = 0; byte < 2 * kDepth; byte += 32) {
        const int within = byte % kRowBytes, slab = byte - within;
        multiply(sums, describe(from + slab * kRows + warpgroup * 64 * kRowBytes + within, kRowBytes, 16 * kRows),
                 describe(from_b + slab * kColumns + within, kRowBytes, 16 * kColumns));
      }
      commit_products();
      if (kPlan == kInStep) {
        finish_products<0>();
        __syncthreads();
        if (threadIdx.x == 0 && turn + kStages < turns) copy(turn + kStages);
      } else {
        finish_products<1>();
        if (turn > 0 && threadIdx.x % 128 < kBlocks) arrive(empty[(turn - 1) % kStages], threadIdx.x % 128);
      }
    }
    finish_products<0>();
    pin(sums);
    half* corner = c + (blockIdx.x * kRows + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4) * size +
                   blockIdx.y * kColumns + threadIdx.x % 4 * 2;
#pragma unroll
    for (int i = 0; i < kColumns / 2; i += 2)
      *reinterpret_cast<half2*>(corner + i / 2 % 2 * 8 * size + i / 4 * 8) = __floats2half2_rn(sums[i], sums[i + 1]);
  }
  if (kPlan == kPaired) sync_cluster();
}

struct Bench {
  int size, runs;
  const char* only;
  half *a, *b, *c;

  // `resident` limits the blocks on an SM through their shared memory.
  template <int kWarpgroups, int kColumns, int kStages, int kRowBytes, Plan kPlan>
  void run(const char* name, int resident = 8) const {
    if (only != nullptr && std::strcmp(only, name) != 0) return;
    const auto kernel = product<kWarpgroups, kColumns, kStages, kRowBytes, kPlan>;
    const unsigned rows = 64 * kWarpgroups, blocks = kPlan == kPaired ? 2 : 1;
    const std::size_t shared_bytes = std::max<int>(kStages * (rows + kColumns) * 2 * kDepth, (200 << 10) / resident);
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
    cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {blocks, 1, 1};
    const cudaLaunchConfig_t config{{size / rows, unsigned(size / kColumns)},
                                    2 * rows + (kPlan == kInStep ? 0 : 32),
                                    shared_bytes,
                                    nullptr,
                                    &cluster,
                                    blocks - 1};
    const CUtensorMap a_map = map_of(a, size, size, rows, kRowBytes),
                      b_map = map_of(b, size, size, kColumns / blocks, kRowBytes);
    std::vector<cudaEvent_t> events(runs + 1);
    for (cudaEvent_t& event : events) cudaEventCreate(&event);
    cudaEventRecord(events[0]);
    for (int i = 1; i <= runs; ++i) {
      cudaLaunchKernelEx(&config, kernel, a_map, b_map, c, size);
      cudaEventRecord(events[i]);
    }
    std::vector<std::uint16_t> result(std::size_t(size) * size);
    cudaMemcpy(result.data(), c, 2 * result.size(), cudaMemcpyDeviceToHost);
    std::vector<float> times(runs);
    for (int i = 0; i < runs; ++i) cudaEventElapsedTime(&times[i], events[i], events[i + 1]);
    std::sort(times.begin(), times.end());
    std::uint32_t checksum = 0;
    for (const std::uint16_t bits : result) checksum = checksum * 31 + bits;
    std::printf("%s,%d,%.1f,%08x,%s\n", name, size, 1000 * times[runs / 2], checksum,
                cudaGetErrorName(cudaGetLastError()));
  }
};

int main(int argc, char** argv) {
  Bench bench{std::atoi(argv[1]), std::atoi(argv[2]), argc > 3 ? argv[3] : nullptr};
  std::vector<std::uint16_t> values(std::size_t(bench.size) * bench.size);
  std::uint32_t state = 1;
  for (half** matrix : {&bench.a, &bench.b, &bench.c}) {
    for (std::uint16_t& bits : values) bits = ((state = state * 1664525 + 1013904223) >> 16 & 0x8FFF) | 0x3000;
    cudaMalloc(matrix, 2 * values.size());
    cudaMemcpy(*matrix, values.data(), 2 * values.size(), cudaMemcpyHostToDevice);
  }
  bench.run<1, 32, 1, 16, kInStep>("tiny-unswizzled", 1);
  bench.run<1, 64, 1, 128, kInStep>("small-alone", 1);
  bench.run<1, 64, 1, 128, kInStep>("small");
  bench.run<1, 64, 4, 128, kInStep>("small-staged", 1);
  bench.run<2, 128, 1, 128, kInStep>("one-stage", 1);
  bench.run<2, 128, 2, 128, kInStep>("two-stages", 1);
  bench.run<2, 128, 4, 128, kInStep>("four-stages", 1);
  bench.run<2, 128, 4, 16, kSpecialised>("unswizzled", 1);
  bench.run<2, 128, 4, 32, kSpecialised>("swizzle-32", 1);
  bench.run<2, 128, 4, 64, kSpecialised>("swizzle-64", 1);
  bench.run<2, 128, 2, 128, kSpecialised>("specialised-two-stages", 1);
  bench.run<2, 128, 4, 128, kSpecialised>("specialised", 1);
  bench.run<2, 128, 3, 128, kSpecialised>("specialised-two-blocks");
  bench.run<2, 256, 4, 128, kSpecialised>("wide");
  bench.run<2, 256, 4, 128, kPaired>("wide-paired");
}
