// Kernels whose threads have the wrong work, with their twins, at sizes for a device of two SMs.
#include <cooperative_groups.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include "../../validation/fixes/twin_kernels.cuh"

template <bool kFixed>
__global__ void untiled(const float* a, const float* b, float* c, int n) {
  constexpr int kEach = kFixed ? 4 : 1;
  const int column = (blockIdx.x * blockDim.x) * kEach + threadIdx.x,
            row = (blockIdx.y * blockDim.y + threadIdx.y) * kEach;
  float sums[kEach][kEach] = {};
  for (int k = 0; k < n; ++k) {
    for (int i = 0; i < kEach; ++i) {
      for (int j = 0; j < kEach; ++j) sums[i][j] += a[(row + i) * n + k] * b[k * n + column + j * blockDim.x];
    }
  }
  for (int i = 0; i < kEach; ++i) {
    for (int j = 0; j < kEach; ++j) c[(row + i) * n + column + j * blockDim.x] = sums[i][j];
  }
}

// Each value needs the one before, so the row cannot be shared out.
__global__ void recurrence(const float* matrix, float* out) {
  float value = 0;
  for (unsigned k = 0; k < 64; ++k) value = value * value + matrix[thread_in_grid() * 65 + k];
  out[thread_in_grid()] = value;
}

__global__ void real_doubles(double* values) {
  double x = values[thread_in_grid()];
  for (int step = 0; step < 32; ++step) x = 0.9 * x + 0.1 * (1.0 - 0.3 * x * x);
  values[thread_in_grid()] = x;
}

// The second reads its neighbours' results, which one kernel could not wait for.
__global__ void neighbours(const float* in, float* out) {
  out[thread_in_grid()] = in[thread_in_grid()] + in[thread_in_grid() + 32];
}

__global__ void holes(float* out) {
  if (threadIdx.x % 8 < 3) out[thread_in_grid()] = 1;
}

__global__ void staged(const float* in, float* out) {
  __shared__ float tile[32][32];
  __pipeline_memcpy_async(&tile[threadIdx.x][threadIdx.y], &in[blockIdx.x * 1024 + threadIdx.y * 32 + threadIdx.x], 4);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  out[blockIdx.x * 1024 + threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.y][threadIdx.x];
}

__global__ void fragments(float* out, int steps) {
  using namespace nvcuda::wmma;
  __shared__ alignas(32) half tile[64][64];
  for (int i = threadIdx.x; i < 64 * 64; i += blockDim.x) tile[i / 64][i % 64] = half(1);
  __syncthreads();
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  fill_fragment(c, 0.0f);
  for (int k = 0; k < steps; ++k) {
    load_matrix_sync(a, &tile[threadIdx.x / 32 % 4 * 16][k % 4 * 16], 64);
    load_matrix_sync(b, &tile[k / 4 % 4 * 16][k % 4 * 16], 64);
    mma_sync(c, a, b, c);
  }
  store_matrix_sync(out + thread_in_grid() / 32 * 256, c, 16, mem_row_major);
}

__global__ void grid_barriers() {
  for (int step = 0; step < 32; ++step) cooperative_groups::this_grid().sync();
}

// It empties its list, so on the data that it leaves it has nothing to do.
__global__ void work_list(unsigned* pending, float* records) {
  if (pending[thread_in_grid()] == 0) return;
  pending[thread_in_grid()] = 0;
  for (int field = 0; field < 7; ++field) records[7 * thread_in_grid() + field] = field;
}

__global__ void block_total(float* out) {
  __shared__ float sum;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  atomicAdd(&sum, out[threadIdx.x]);
  __syncthreads();
  if (threadIdx.x == 0) out[0] = sum;
}

__global__ void chain_of_sums(float* out, int steps) {
  float x = out[0];
  for (int step = 0; step < steps; ++step) x = x * x + 1;
  out[0] = x;
}

int main() {
  constexpr unsigned kCount = 1 << 20;
  // Each kernel has data of its own, so that none follows from the one before.
  const auto data = [] { return array<float>(kCount); };
  const auto words = [] { return array<unsigned>(kCount, true); };
  float* out = data();
  unsigned* bits = words();
#define TWINS(kernel, slow_grid, fixed_grid, ...) \
  kernel<false><<<slow_grid, 256>>>(__VA_ARGS__), kernel<true><<<fixed_grid, 256>>>(__VA_ARGS__)
  untiled<false><<<dim3(8, 32), dim3(32, 8)>>>(data(), data(), out, 256);
  untiled<true><<<dim3(2, 8), dim3(32, 8)>>>(data(), data(), out, 256);
  TWINS(row_norms, 4, 128, data(), out, 512);
  column_sums<false><<<1, 64>>>(data(), out, 2048, 64);
  column_sums<true><<<2, dim3(32, 32)>>>(data(), out, 2048, 64);
  TWINS(two_sums, 4, 4, data(), data(), data(), data(), 256, 1024);
  TWINS(invert_bytes, 1024, 64, array<unsigned char>(kCount), array<unsigned char>(kCount));
  TWINS(literals, 64, 64, data(), 32);
  TWINS(waves, 64, 64, data(), out, 16);
  TWINS(digits, 64, 64, words(), bits, 10);
  TWINS(ragged_rows, 4, 128, data(), out);
  TWINS(total, 64, 64, data(), out);

  float* sums = data();
  add<false><<<1024, 256>>>(data(), data(), sums);
  clip<<<1024, 256>>>(sums, out);
  add<true><<<1024, 256>>>(data(), data(), sums);
  neighbours<<<1024, 256>>>(sums, out);

  recurrence<<<16, 256>>>(data(), out);
  real_doubles<<<64, 256>>>(array<double>(kCount));
  holes<<<256, 256>>>(out);
  holes<<<128, 256>>>(out);
  holes<<<128, 256>>>(out);
  staged<<<32, dim3(32, 32)>>>(data(), out);
  fragments<<<4, 256>>>(out, 48);
  cudaLaunchCooperativeKernel(reinterpret_cast<void*>(grid_barriers), 32, 32, nullptr);
  work_list<<<64, 256>>>(words(), out);
  block_total<<<1, 256>>>(data());
  chain_of_sums<<<1, 1>>>(data(), 20000);
  return cudaDeviceSynchronize();
}
