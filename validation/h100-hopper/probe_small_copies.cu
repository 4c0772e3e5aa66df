// Times cp.async and the test of an mbarrier, and reads the SMs' clock while the tensor cores work.
#include <cstdint>
#include <cstdio>

__device__ long long elapsed[2];

__device__ void copy(const void* to, const void* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(unsigned(__cvta_generic_to_shared(to))), "l"(from));
}

// Each warp starts kCopies of 512 bytes in a turn, and waits for all but kDepth - 1 turns.
template <int kCopies, int kDepth, int kLoads>
__global__ void stream(const uint4* data, int turns, int row_lanes) {
  extern __shared__ uint4 tile[];
  const uint4* from = data + threadIdx.x / row_lanes * 8 + threadIdx.x % row_lanes;
  long long start = 0, issuing = 0;
  for (int turn = -turns; turn < turns; ++turn) {
    if (turn == 0) __syncthreads(), start = clock64(), issuing = 0;
    const long long before = clock64();
    for (int i = 0; i < kCopies; ++i)
      copy(tile + i * blockDim.x + threadIdx.x, from + (turn * kCopies + i & 127) * 512);
    asm volatile("cp.async.commit_group;");
    issuing += clock64() - before;
    for (int i = 0; i < kLoads; ++i) {
      asm volatile(
          "{.reg .b32 r<4>; ld.volatile.shared.v4.b32 {r0, r1, r2, r3}, [%0];}" ::"r"(1024 + threadIdx.x * 16));
    }
    asm volatile("cp.async.wait_group %0;" ::"n"(kDepth - 1));
  }
  __syncthreads();
  if (blockIdx.x + threadIdx.x == 0) elapsed[0] = (clock64() - start) / turns, elapsed[1] = issuing / turns;
}

template <int kCopies, int kDepth, int kLoads = 0>
void time_copies(const uint4* data, int warps, int row_lanes = 8) {
  std::printf("%d copies, depth %d, %d loads, %d warps, rows of %d; cycles a turn and of its issue:", kCopies, kDepth,
              kLoads, warps, 16 * row_lanes);
  const struct {
    const char* name;
    int blocks;
  } grids[] = {{"one SM", 1}, {"all SMs on the same data", 132}};
  for (const auto& grid : grids) {
    long long cycles[2];
    stream<kCopies, kDepth, kLoads><<<grid.blocks, 32 * warps, 48 << 10>>>(data, 256, row_lanes);
    cudaMemcpyFromSymbol(cycles, elapsed, sizeof cycles);
    std::printf(" %s %lld %lld,", grid.name, cycles[0], cycles[1]);
  }
  std::puts("");
}

__global__ void tests(int turns) {
  __shared__ std::uint64_t barrier;
  const unsigned address = __cvta_generic_to_shared(&barrier);
  asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(address));
  unsigned passed = 1;
  const long long start = clock64();
#pragma unroll 16
  for (int turn = 0; turn < turns; ++turn) {
    asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %0; selp.u32 %0, 1, 0, p;}"
                 : "+r"(passed)
                 : "r"(address));
  }
  elapsed[0] = (clock64() - start) / turns, elapsed[1] = passed;
}

template <int kKind>
__global__ void work(int turns, float* out) {
  float sums[4] = {};
  double wide[2] = {};
  long long begin, end;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(begin));
  const long long start = clock64();
  for (int turn = 0; turn < turns; ++turn) {
    if (kKind == 0) sums[0] = sums[0] * 0.5F + 1;
    if (kKind == 1) {
      asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4}, {%4}, {%0,%1,%2,%3};"
                   : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                   : "r"(0x34563123 + threadIdx.x));
    }
    if (kKind == 2) {
      asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%2}, {%0,%1};"
                   : "+d"(wide[0]), "+d"(wide[1])
                   : "d"(0.3 + threadIdx.x));
    }
  }
  out[threadIdx.x] = sums[0] + sums[1] + sums[2] + sums[3] + wide[0] + wide[1];
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(end));
  if (blockIdx.x + threadIdx.x == 0) elapsed[0] = clock64() - start, elapsed[1] = end - begin;
}

template <int kKind>
void time_clock(const char* name, float* out) {
  for (const int turns : {1000, 100000}) {
    std::printf("MHz in %d turns of %s, by blocks:", turns, name);
    for (const int blocks : {1, 8, 16, 64, 132, 528}) {
      long long times[2];
      for (int i = 0; i < 3; ++i) work<kKind><<<blocks, 128>>>(turns, out);
      cudaMemcpyFromSymbol(times, elapsed, sizeof times);
      std::printf(" %d: %.0f", blocks, 1e3 * times[0] / times[1]);
    }
    std::puts("");
  }
}

int main() {
  uint4* data;
  cudaMalloc(&data, 32 << 20);
  cudaMemset(data, 1, 32 << 20);
  time_copies<1, 1>(data, 1);
  time_copies<4, 1>(data, 1);
  time_copies<4, 1>(data, 4);
  time_copies<16, 1>(data, 4);
  time_copies<16, 4>(data, 4);
  time_copies<8, 4>(data, 8);
  time_copies<8, 4>(data, 8, 4);
  time_copies<8, 4, 16>(data, 8);
  time_copies<8, 4, 32>(data, 8);
  time_copies<8, 4, 32>(data, 8, 4);
  long long cycles;
  tests<<<1, 1>>>(1024);
  cudaMemcpyFromSymbol(&cycles, elapsed, sizeof cycles);
  std::printf("dependent tests of a complete phase, with a select and a shift: %lld cycles\n", cycles);
  time_clock<0>("fma", reinterpret_cast<float*>(data));
  time_clock<1>("mma", reinterpret_cast<float*>(data));
  time_clock<2>("mma of doubles", reinterpret_cast<float*>(data));
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
