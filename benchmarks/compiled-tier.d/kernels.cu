// One kernel of each common kind. All read `a` and `b`, which hold numbers from 0 to 1, and write `c`.
#include <cuda_fp16.h>
#include <mma.h>

#define KERNEL(name) extern "C" __global__ void name(const float* a, const float* b, float* c, int n)

__device__ int thread_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int thread_y() { return blockIdx.y * blockDim.y + threadIdx.y; }

KERNEL(saxpy) {
  const int i = thread_x();
  if (i < n) c[i] = 2 * a[i] + b[i];
}

KERNEL(stencil) {
  const int x = thread_x(), y = thread_y(), i = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1) c[i] = 0.2F * (a[i] + a[i - 1] + a[i + 1] + a[i - n] + a[i + n]);
}

KERNEL(transpose) {
  __shared__ float tile[32][33];
  for (int i = threadIdx.y; i < 32; i += 8) tile[i][threadIdx.x] = a[(blockIdx.y * 32 + i) * n + thread_x()];
  __syncthreads();
  for (int i = threadIdx.y; i < 32; i += 8)
    c[(blockIdx.x * 32 + i) * n + blockIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][i];
}

KERNEL(naive_product) {
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[thread_y() * n + k] * b[k * n + thread_x()];
  c[thread_y() * n + thread_x()] = sum;
}

KERNEL(strided_product) {
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[thread_x() * n + k] * b[k * n + thread_y()];
  c[thread_x() * n + thread_y()] = sum;
}

KERNEL(tiled_product) {
  __shared__ float left[16][16], right[16][16];
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    left[threadIdx.y][threadIdx.x] = a[thread_y() * n + start + threadIdx.x];
    right[threadIdx.y][threadIdx.x] = b[(start + threadIdx.y) * n + thread_x()];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += left[threadIdx.y][k] * right[k][threadIdx.x];
    __syncthreads();
  }
  c[thread_y() * n + thread_x()] = sum;
}

KERNEL(register_product) {
  __shared__ float left[8][128], right[8][128];
  const int t = threadIdx.x, row = t / 16 * 8, column = t % 16 * 8;
  float sums[8][8] = {};
  for (int start = 0; start < n; start += 8) {
    for (int i = 0; i < 4; ++i) left[t % 2 * 4 + i][t / 2] = a[(blockIdx.y * 128 + t / 2) * n + start + t % 2 * 4 + i];
    reinterpret_cast<float4*>(right)[t] =
        reinterpret_cast<const float4*>(&b[(start + t / 32) * n + blockIdx.x * 128])[t % 32];
    __syncthreads();
    for (int k = 0; k < 8; ++k) {
      for (int i = 0; i < 64; ++i) sums[i / 8][i % 8] += left[k][row + i / 8] * right[k][column + i % 8];
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 64; ++i)
    c[(blockIdx.y * 128 + row + i / 8) * n + blockIdx.x * 128 + column + i % 8] = sums[i / 8][i % 8];
}

KERNEL(wmma_product) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sums;
  fill_fragment(sums, 0);
  const int row = thread_y() * 16, column = thread_x() / 32 * 16;
  for (int k = 0; k < n; k += 16) {
    load_matrix_sync(left, reinterpret_cast<const half*>(a) + row * n + k, n);
    load_matrix_sync(right, reinterpret_cast<const half*>(b) + column * n + k, n);
    mma_sync(sums, left, right, sums);
  }
  store_matrix_sync(c + row * n + column, sums, n, mem_row_major);
}

KERNEL(tree_sum) {
  __shared__ float sums[256];
  sums[threadIdx.x] = a[thread_x()];
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) c[blockIdx.x] = sums[0];
}

KERNEL(softmax) {
  const int row = thread_x() / 32 * n, lane = threadIdx.x % 32;
  float sum = 0;
  for (int i = lane; i < n; i += 32) sum += expf(a[row + i]);
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  for (int i = lane; i < n; i += 32) c[row + i] = expf(a[row + i]) / sum;
}

KERNEL(bodies) {
  const float4 own = reinterpret_cast<const float4*>(a)[thread_x()];
  float pull = 0;
  for (int i = 0; i < n; ++i) {
    const float4 other = reinterpret_cast<const float4*>(a)[i];
    const float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z,
                inverse = rsqrtf(x * x + y * y + z * z + 0.01F);
    pull += x * other.w * inverse * inverse * inverse;
  }
  c[thread_x()] = pull;
}

KERNEL(mandelbrot) {
  const double re = 3.0 * thread_x() / n - 2, im = 2.0 * thread_y() / n - 1;
  int turns = 0;
  for (double x = 0, y = 0; turns < 200 && x * x + y * y < 4; ++turns) {
    const double next = x * x - y * y + re;
    y = 2 * x * y + im;
    x = next;
  }
  c[thread_y() * n + thread_x()] = turns;
}

KERNEL(hashes) {
  unsigned state = thread_x() * 2654435761U, hits = 0;
  for (int i = 0; i < n; ++i) {
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    hits += state % 1000 < 300;
  }
  c[thread_x()] = hits;
}

KERNEL(sparse_rows) {
  const int i = thread_x();
  float sum = 0;
  for (int k = 0, length = 4 + a[i] * 12; k < length; ++k) sum += b[int(a[i * 4 + k] * n)];
  c[i] = sum;
}

KERNEL(neighbours) {
  float sum = 0;
  for (int k = 0; k < 64; ++k) sum += b[int(a[k * n + thread_x()] * n)];
  c[thread_x()] = sum;
}

KERNEL(shared_histogram) {
  __shared__ int bins[256];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = thread_x(); i < n; i += blockDim.x * gridDim.x) atomicAdd(&bins[int(a[i] * 256)], 1);
  __syncthreads();
  c[thread_x()] = bins[threadIdx.x];
}

KERNEL(scattered_atomics) { atomicAdd(&c[int(a[thread_x()] * n)], b[thread_x()]); }

KERNEL(tickets) {
  if (a[thread_x()] < 0.1F) c[1 + atomicAdd(reinterpret_cast<unsigned*>(c), 1) % (1 << 20)] = b[thread_x()];
}
