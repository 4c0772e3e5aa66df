// Slow kernels, each with a twin in which the edit that stridescope advises has been made: kernel<false> is the slow
// one and kernel<true> the edited one.
#pragma once

#include <type_traits>
#include <vector>

__device__ unsigned thread_in_grid() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <bool kFixed>
__global__ void product(const float* a, const float* b, float* c, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const int row = kFixed ? y : x, column = kFixed ? x : y;
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

template <bool kFixed>
__global__ void blur(const float* in, float* out, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const int row = kFixed ? y : x, column = kFixed ? x : y;
  if (row == 0 || column == 0 || row >= n - 1 || column >= n - 1) return;
  const int at = row * n + column;
  out[at] = (in[at] + in[at - 1] + in[at + 1] + in[at - n] + in[at + n]) / 5;
}

// Particles of 8 floats, of which this reads two.
template <bool kFixed>
__global__ void energy(const float* particles, float* out, unsigned count) {
  const unsigned i = thread_in_grid();
  const auto field = [&](unsigned f) { return particles[kFixed ? f * count + i : 8 * i + f]; };
  out[i] = field(3) * field(6) * field(6);
}

template <bool kFixed>
__global__ void powers(const float* in, float* records, unsigned count) {
  const unsigned i = thread_in_grid();
  float power = 1;
  for (unsigned f = 0; f < 12; ++f) records[kFixed ? f * count + i : 12 * i + f] = power *= in[i];
}

template <bool kFixed>
__global__ void row_sums(const float* matrix, float* sums, unsigned rows, unsigned columns) {
  const unsigned row = thread_in_grid();
  float sum = 0;
  for (unsigned k = 0; k < columns; ++k) sum += matrix[kFixed ? k * rows + row : row * columns + k];
  sums[row] = sum;
}

template <bool kFixed>
__global__ void transpose(const float* in, float* out, int n) {
  __shared__ float tile[32][32 + kFixed];
  const int x = blockIdx.x * 32, y = blockIdx.y * 32;
  for (int r = threadIdx.y; r < 32; r += 8) tile[r][threadIdx.x] = in[(y + r) * n + x + threadIdx.x];
  __syncthreads();
  for (int r = threadIdx.y; r < 32; r += 8) out[(x + r) * n + y + threadIdx.x] = tile[threadIdx.x][r];
}

template <bool kFixed>
__global__ void filter_state(const double* in, double* out, int steps) {
  __shared__ double state[128][16 + kFixed];
  for (int k = 0; k < 16; ++k) state[threadIdx.x][k] = in[k * 128 + threadIdx.x];
  for (int step = 0; step < steps; ++step) state[threadIdx.x][step % 16] += state[threadIdx.x][step * 7 % 16];
  out[thread_in_grid()] = state[threadIdx.x][steps % 16];
}

// The tile takes all the static shared memory that a block may have, so padding is ruled out.
template <bool kFixed>
__global__ void full_tile(const float* in, float* out, int steps) {
  __shared__ float rows[384][32];
  const auto at = [&](int column) -> float& { return rows[threadIdx.x][kFixed ? column ^ threadIdx.x % 32 : column]; };
  for (int k = 0; k < steps && k < 32; ++k) at(k) = in[k * 384 + threadIdx.x];
  float sum = 0;
  for (int step = 0; step < steps; ++step) sum += at(step * 5 % 32);
  out[thread_in_grid()] = sum;
}

__constant__ unsigned constant_boxes[1024];
__device__ unsigned global_boxes[1024];

template <bool kFixed>
__global__ void substitute(const unsigned* in, unsigned* out) {
  __shared__ unsigned boxes[kFixed ? 1024 : 1];
  if (kFixed) {
    for (int k = 0; k < 1024; k += 256) boxes[k + threadIdx.x] = global_boxes[k + threadIdx.x];
    __syncthreads();
  }
  unsigned value = in[thread_in_grid()];
  for (int round = 0; round < 16; ++round) value = value * 5 + (kFixed ? boxes : constant_boxes)[value >> 22];
  out[thread_in_grid()] = value;
}

// Two causes, neither of which gains much alone.
template <bool kFixed>
__global__ void key_schedule(const unsigned* keys, unsigned* schedules, unsigned count) {
  const unsigned i = thread_in_grid();
  unsigned key = keys[i];
  for (unsigned round = 0; round < 32; ++round) {
    key = key * 0x2c9277b5U + 1;
    unsigned word = 0;
    for (unsigned box = 0; box < 4; ++box) {
      word ^= (kFixed ? global_boxes : constant_boxes)[64 * box + (key >> (8 + 6 * box) & 63)];
    }
    schedules[kFixed ? round * count + i : 32 * i + round] = word;
  }
}

template <int kWords>
__device__ unsigned stir(const unsigned* in, unsigned seed, int rounds) {
  unsigned state[kWords];
#pragma unroll
  for (int k = 0; k < kWords; ++k) state[k] = in[k] + seed;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int k = 0; k < kWords; ++k) state[k] = state[k] * state[(k + 1) % kWords] + seed;
  }
#pragma unroll
  for (int k = 0; k < kWords; ++k) seed ^= state[k];
  return seed;
}

// Dependent, coalesced loads that land anywhere in 2^24 words.
__device__ unsigned chase(const unsigned* links, int steps) {
  unsigned at = thread_in_grid();
#pragma unroll 1
  for (int step = 0; step < steps; ++step)
    at = ((links[at] == 1) + at / 32 * 2654435761U + 77) % (1 << 19) * 32 + at % 32;
  return at;
}

template <bool kFixed>
__global__ void __maxnreg__(kFixed ? 32 : 255)
    many_registers(const unsigned* links, unsigned* out, int steps, int rounds) {
  const unsigned at = chase(links, steps);
  out[thread_in_grid()] = rounds > 0 ? stir<108>(links, at, rounds) : at;
}

template <bool kFixed>
__global__ void tiny_blocks(const unsigned* links, unsigned* out, int steps) {
  out[thread_in_grid()] = chase(links, steps);
}

template <bool kFixed>
__global__ void few_blocks(const float* x, float* y, unsigned count) {
  for (unsigned i = thread_in_grid(); i < count; i += gridDim.x * blockDim.x) y[i] += 2 * x[i];
}

template <bool kFixed>
__global__ void histogram(const unsigned* in, unsigned* bins, unsigned count) {
  __shared__ unsigned own[kFixed ? 256 : 1];
  if (kFixed) {
    own[threadIdx.x] = 0;
    __syncthreads();
  }
  for (unsigned i = thread_in_grid(); i < count; i += gridDim.x * blockDim.x) {
    if (kFixed) atomicAdd(&own[in[i] >> 24], 1);
    if (!kFixed) atomicAdd(&bins[in[i] >> 24], 1);
  }
  if (kFixed) {
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
  }
}

template <bool kFixed>
__global__ void indexed_array(const unsigned* in, unsigned* out, int steps) {
  __shared__ unsigned in_shared[kFixed ? 32 : 1][128];
  unsigned in_thread[32];
  const auto at = [&](unsigned k) -> unsigned& { return kFixed ? in_shared[k][threadIdx.x] : in_thread[k]; };
  unsigned value = in[thread_in_grid()];
  for (unsigned k = 0; k < 32; ++k) at(k) = value + k;
  for (int step = 0; step < steps; ++step) value = at(value >> 27) += value * 2654435761U;
  out[thread_in_grid()] = value;
}

template <bool kFixed>
__global__ void __maxnreg__(kFixed ? 255 : 32) spills(const unsigned* in, unsigned* out, int rounds) {
  out[thread_in_grid()] = stir<64>(in, thread_in_grid(), rounds);
}

template <bool kFixed>
__global__ void row_norms(const float* matrix, float* norms, unsigned columns) {
  const unsigned row = thread_in_grid() / (kFixed ? 32 : 1), lane = kFixed ? threadIdx.x % 32 : 0;
  float sum = 0;
  for (unsigned k = lane; k < columns; k += kFixed ? 32 : 1)
    sum += matrix[row * columns + k] * matrix[row * columns + k];
  for (int step = 16; kFixed && step > 0; step /= 2) sum += __shfl_xor_sync(~0U, sum, step);
  if (lane == 0) norms[row] = sum;
}

template <bool kFixed>
__global__ void column_sums(const float* matrix, float* sums, unsigned rows, unsigned columns) {
  __shared__ float parts[kFixed ? 32 : 1][32];
  const unsigned column = thread_in_grid();
  float sum = 0;
  for (unsigned k = kFixed ? threadIdx.y : 0; k < rows; k += kFixed ? 32 : 1) sum += matrix[k * columns + column];
  if (kFixed) {
    parts[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y != 0) return;
    for (int k = 1; k < 32; ++k) sum += parts[k][threadIdx.x];
  }
  sums[column] = sum;
}

template <bool kFixed>
__global__ void forces(const float* places, float* out, int count) {
  constexpr int kEach = kFixed ? 4 : 1;
  const unsigned first = blockIdx.x * blockDim.x * kEach + threadIdx.x;
  float own[kEach], sum[kEach] = {};
  for (int r = 0; r < kEach; ++r) own[r] = places[first + r * blockDim.x];
  for (int k = 0; k < count; ++k) {
    for (int r = 0; r < kEach; ++r) sum[r] += fabsf(places[k] - own[r]);
  }
  for (int r = 0; r < kEach; ++r) out[first + r * blockDim.x] = sum[r];
}

template <bool kFixed>
__global__ void two_sums(const float* matrix, const float* x, float* sums, float* squares, int rows, int columns) {
  const unsigned column = thread_in_grid();
  float sum = 0, square = 0;
  float &into_sum = kFixed ? sum : sums[column], &into_square = kFixed ? square : squares[column];
  for (int k = 0; k < rows; ++k) {
    into_sum += matrix[k * columns + column] * x[k];
    into_square += matrix[k * columns + column] * matrix[k * columns + column];
  }
  if (kFixed) sums[column] += sum, squares[column] += square;
}

template <bool kFixed>
__global__ void invert_bytes(const unsigned char* in, unsigned char* out) {
  using Piece = std::conditional_t<kFixed, uint4, unsigned char>;
  Piece piece = reinterpret_cast<const Piece*>(in)[thread_in_grid()];
  for (unsigned k = 0; k < sizeof piece; ++k) reinterpret_cast<unsigned char*>(&piece)[k] ^= 0xff;
  reinterpret_cast<Piece*>(out)[thread_in_grid()] = piece;
}

template <bool kFixed>
__global__ void literals(float* values, int steps) {
  float x = values[thread_in_grid()] - 1;
  for (int step = 0; step < steps; ++step)
    x = kFixed ? 0.9f * x + 0.1f * (1.0f - 0.3f * x * x) : 0.9 * x + 0.1 * (1.0 - 0.3 * x * x);
  values[thread_in_grid()] = x + 1;
}

template <bool kFixed>
__global__ void waves(const float* in, float* out, int steps) {
  const float x = in[thread_in_grid()];
  float sum = 0;
  for (int step = 1; step <= steps; ++step)
    sum += kFixed ? __sinf(x * step) * __logf(x + step) : sinf(x * step) * logf(x + step);
  out[thread_in_grid()] = sum;
}

template <bool kFixed>
__global__ void digits(const unsigned* in, unsigned* out, unsigned long long given_base) {
  const unsigned long long base = kFixed ? 10 : given_base;
  unsigned long long value = in[thread_in_grid()] * 0x9e3779b97f4a7c15, sum = 0;
  for (int step = 0; step < 8; ++step, value /= base) sum += value % base;
  out[thread_in_grid()] = sum;
}

// One row in 1,024 is 64 times as long as the others.
template <bool kFixed>
__global__ void ragged_rows(const float* values, float* sums) {
  const unsigned row = thread_in_grid() / (kFixed ? 32 : 1), lane = kFixed ? threadIdx.x % 32 : 0;
  const unsigned start = 32 * row + 2016 * ((row + 1023) / 1024), end = start + (row % 1024 == 0 ? 2048 : 32);
  float sum = 0;
  for (unsigned k = start + lane; k < end; k += kFixed ? 32 : 1) sum += values[k];
  for (int step = 16; kFixed && step > 0; step /= 2) sum += __shfl_xor_sync(~0U, sum, step);
  if (lane == 0) sums[row] = sum;
}

template <bool kFixed>
__global__ void two_paths(float* values, int steps) {
  float x = values[thread_in_grid()];
  if ((kFixed ? threadIdx.x / 32 : threadIdx.x) % 2 == 0) {
    for (int step = 0; step < steps; ++step) x = x * 0.5f + 1;
  } else {
    for (int step = 0; step < steps; ++step) x = x * x * 0.25f + 1;
  }
  values[thread_in_grid()] = x;
}

template <bool kFixed>
__global__ void total(const float* in, float* sum) {
  __shared__ float parts[kFixed ? 8 : 1];
  float value = in[thread_in_grid()];
  if (kFixed) {
    for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(~0U, value, step);
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x != 0) return;
    for (int k = 1; k < 8; ++k) value += parts[k];
  }
  atomicAdd(sum, value);
}

template <bool kFused>
__global__ void add(const float* a, const float* b, float* out) {
  const float sum = a[thread_in_grid()] + b[thread_in_grid()];
  out[thread_in_grid()] = kFused ? fmaxf(sum - 3, 0) : sum;
}

__global__ void clip(const float* in, float* out) { out[thread_in_grid()] = fmaxf(in[thread_in_grid()] - 3, 0); }

// Pseudo-random words that are also floats from 1 to 2 or, if `whole`, that use every bit.
template <class T>
T* array(std::size_t count, bool whole = false) {
  std::vector<unsigned> words(count * sizeof(T) / sizeof(unsigned));
  unsigned state = 1;
  for (unsigned& word : words) {
    state = state * 1664525 + 1013904223;
    word = whole ? state : 0x3f800000 | state >> 9;
  }
  T* data = nullptr;
  cudaMalloc(&data, count * sizeof(T));
  cudaMemcpy(data, words.data(), count * sizeof(T), cudaMemcpyHostToDevice);
  return data;
}
