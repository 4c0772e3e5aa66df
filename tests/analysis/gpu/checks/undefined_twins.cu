// Twins for the routes of undefined values, for volatile and read-only data, and for lanes that wait for each other.
#include <mma.h>

#include "suite/suite.cuh"

namespace wmma = nvcuda::wmma;

template <bool kFaulty>
__global__ void argmax(int* in, int* out, int*) {
  __shared__ int best, first;
  if (threadIdx.x == 0) best = 0, first = 1 << 30;
  __syncthreads();
  atomicMax(&best, in[threadIdx.x]);
  if (!kFaulty) __syncthreads();
  if (best == in[threadIdx.x]) atomicMin(&first, threadIdx.x);  // fault: data-race
  __syncthreads();
  *out = first;
}

template <bool kFaulty>
__global__ void guess_for_a_neighbour(int* in, int* out, int*) {
  const int value = in[thread_in_grid()];
  if (kFaulty) atomicMax(&out[1], value);
  if (value > out[kFaulty]) atomicMax(&out[0], value);  // fault: data-race
}

template <bool kFaulty>
__global__ void volatile_between_warps(int* in, int* out, int*) {
  __shared__ volatile int box[32];
  if (threadIdx.x < 32) box[threadIdx.x] = 0;
  __syncthreads();
  if (threadIdx.x >= 32) box[threadIdx.x - 32] = in[threadIdx.x];
  if (!kFaulty) __syncthreads();
  if (threadIdx.x < 32) out[threadIdx.x] = box[threadIdx.x];  // fault: data-race
}

template <bool kFaulty>
__global__ void volatile_maximum(int* in, int* out, int*) {
  __shared__ volatile int best[128];
  best[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  for (int gap = blockDim.x / 2; gap > 0; gap /= 2) {
    if (threadIdx.x < gap) best[threadIdx.x] = max(best[threadIdx.x], best[threadIdx.x + gap]);  // fault: data-race
    if (!kFaulty && gap > 32) __syncthreads();
  }
  if (threadIdx.x == 0) *out = best[0];
}

template <bool kFaulty>
__global__ void volatile_behind_a_flag(int* in, int* out, int*) {
  __shared__ volatile int box, ready;
  if (threadIdx.x == 0) box = ready = 0;
  __syncthreads();
  if (threadIdx.x == 32) box = in[7], ready = 1;
  if (threadIdx.x != 0) return;
  while (!kFaulty && ready == 0) continue;
  *out = box;  // fault: data-race
}

// A monitor may see any value of the counter.
template <bool kFaulty>
__global__ void progress_of_another_block(int* in, int* out, int* flags) {
  std::conditional_t<kFaulty, int, volatile int>* progress = flags;
  if (blockIdx.x == 0) *progress = in[3];
  if (blockIdx.x == 1) *out = *progress;  // fault: data-race
}

template <bool kFaulty>
__global__ void read_only_cache(int* data, int* out, int*) {
  data[threadIdx.x] = __ldg(&data[threadIdx.x]) + 1;
  __syncthreads();
  out[threadIdx.x] = kFaulty ? __ldg(&data[threadIdx.x ^ 1]) : data[threadIdx.x ^ 1];  // fault: data-race
}

template <bool kFaulty>
__global__ void fence_of_another_lane(int* in, int* out, int* flags) {
  volatile int* ready = flags;
  if (blockIdx.x == 0) {
    if (threadIdx.x == 1) *out = in[5], __threadfence();
    if (!kFaulty) __syncwarp();
    if (threadIdx.x == 0) *ready = 1;
  } else if (threadIdx.x == 0) {
    while (*ready == 0) continue;
    __threadfence();
    in[0] = *out;  // fault: data-race
  }
}

template <bool kFaulty>
__global__ void wait_of_another_lane(int* in, int* out, int* flags) {
  volatile int* ready = flags;
  if (blockIdx.x == 0) {
    if (threadIdx.x == 0) *out = 5, __threadfence(), *ready = 1;
    return;
  }
  if (threadIdx.x == 0) {
    while (*ready == 0) continue;
    __threadfence();
  }
  if (!kFaulty) __syncwarp();
  in[threadIdx.x] = *out;  // fault: data-race
}

template <bool kFaulty>
__global__ void absent_lanes(int* in, int* out, int*) {
  const unsigned count = in[20], mask = __ballot_sync(~0U, threadIdx.x < count);
  if (threadIdx.x >= count) return;
  int value = 100 + threadIdx.x;
  for (int step = 16; step > 0; step /= 2) {
    const int other = __shfl_down_sync(mask, value, step);  // fault: uninitialized-read
    if (kFaulty || threadIdx.x + step < count) value = min(value, other);
  }
  if (threadIdx.x == 0) *out = value;
}

template <bool kFaulty>
__global__ void in_managed(int*, int* sums, int*) {
  sums[threadIdx.x] += 1;  // fault: uninitialized-read
}

template <bool kFaulty>
__global__ void in_ballot(int* in, int* out, int*) {
  out[threadIdx.x] = __ballot_sync(~0U, in[threadIdx.x] > 0);  // fault: uninitialized-read
}

template <bool kFaulty>
__global__ void in_warp_sum(int* in, int* out, int*) {
  out[threadIdx.x] = __reduce_add_sync(~0U, in[threadIdx.x]);  // fault: uninitialized-read
}

template <bool kFaulty>
__global__ void in_block_count(int* in, int* out, int*) {
  out[threadIdx.x] = __syncthreads_count(in[threadIdx.x] > 0);  // fault: uninitialized-read
}

__device__ __noinline__ int thrice(int value) { return 3 * value; }

template <bool kFaulty>
__global__ void through_a_call(int* in, int* out, int*) {
  out[threadIdx.x] = thrice(in[threadIdx.x]);  // fault: uninitialized-read
}

template <bool kFaulty>
__global__ void in_printf(int* in, int*, int*) {
  if (threadIdx.x == 31) printf("%d\n", in[threadIdx.x]);  // fault: uninitialized-read
}

template <bool kFaulty>
__global__ void in_local_array(int* in, int* out, int*) {
  int bins[64];
  for (int i = 0; i < in[kFaulty ? 32 : 64]; ++i) bins[i] = i;
  out[threadIdx.x] = bins[in[threadIdx.x + 20]] + 1;  // fault: uninitialized-read
}

template <bool kFaulty>
__global__ void in_accumulator(int* in, int* out, int* zeros) {
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> c;
  wmma::load_matrix_sync(a, reinterpret_cast<half*>(zeros), 16);
  wmma::load_matrix_sync(b, reinterpret_cast<half*>(zeros), 16);
  wmma::load_matrix_sync(c, reinterpret_cast<float*>(in), 16, wmma::mem_row_major);  // fault: uninitialized-read
  wmma::mma_sync(c, a, b, c);
  wmma::store_matrix_sync(reinterpret_cast<float*>(out), c, 16, wmma::mem_row_major);
}

// The correct twin uses only the rows of the product that its eight rows of A give.
template <bool kFaulty>
__global__ void in_factor(int*, int* out, int* zeros) {
  __shared__ alignas(32) half rows[16][16];
  __shared__ alignas(32) float sums[16][16];
  for (int i = threadIdx.x; i < 8 * 16; i += 32) rows[i / 16][i % 16] = 1.0F;
  __syncthreads();
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> c;
  wmma::fill_fragment(c, 1);
  wmma::load_matrix_sync(a, rows[0], 16);  // fault: uninitialized-read
  wmma::load_matrix_sync(b, reinterpret_cast<half*>(zeros), 16);
  wmma::mma_sync(c, a, b, c);
  wmma::store_matrix_sync(sums[0], c, 16, wmma::mem_row_major);
  __syncthreads();
  out[threadIdx.x] = sums[threadIdx.x % (kFaulty ? 16 : 8)][threadIdx.x / 2];
}

template <bool kFaulty>
__global__ void argmax_in_one_array(int* in, int* out, int*) {
  const int best = in[1], where = in[9];
  atomicMax(&out[best], threadIdx.x);
  if (!kFaulty) __syncthreads();
  if (out[best] == threadIdx.x) atomicMax(&out[best + where], threadIdx.x);  // fault: data-race
}

template <bool kFaulty>
__global__ void guess_as_a_result(int* in, int* out, int*) {
  __shared__ int best;
  if (threadIdx.x == 0) best = 0;
  __syncthreads();
  const int value = in[threadIdx.x], guess = best;  // fault: data-race
  if (value > guess) atomicMax(&best, value);
  __syncthreads();
  out[threadIdx.x] = kFaulty ? max(guess, value) : best;
}

template <bool kFaulty>
__global__ void volatile_sort(int* in, int* out, int*) {
  __shared__ volatile int keys[128];
  keys[threadIdx.x] = in[threadIdx.x] * 37 % 101;
  __syncthreads();
  for (unsigned gap = blockDim.x / 2; gap > 0; gap /= 2) {
    const int own = keys[threadIdx.x], other = keys[threadIdx.x ^ gap];  // fault: data-race
    if (!kFaulty) __syncthreads();
    if (own > other) keys[threadIdx.x] = threadIdx.x * gap;
    __syncthreads();
  }
  out[threadIdx.x] = keys[threadIdx.x];
}

// The correct twin only marks cells, and a thread may see a mark or not.
template <bool kFaulty>
__global__ void volatile_only_compared(int* in, int* out, int*) {
  __shared__ volatile int cells[64];
  cells[threadIdx.x] = 0;
  __syncthreads();
  cells[threadIdx.x] = kFaulty ? in[threadIdx.x] : 11;
  if (cells[63 - threadIdx.x] > 10) atomicAdd(out, 1);  // fault: data-race
}

__device__ __noinline__ int peek(const volatile int* cell) { return *cell; }

template <bool kFaulty>
__global__ void count_while_it_grows(int*, int* out, int* count) {
  atomicAdd(count, 1);
  out[thread_in_grid()] = kFaulty ? *count : peek(count);  // fault: data-race
}

template <bool kFaulty>
__global__ void third_reader(int* in, int* out, int*) {
  __shared__ int tile[32];
  const unsigned warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  if (warp == 0) tile[lane] = in[lane];
  __syncthreads();
  for (unsigned turn = 0; turn < 3; ++turn) {
    if (warp == turn) out[threadIdx.x] = tile[lane];  // fault: data-race
  }
  if (!kFaulty || warp != 0) asm volatile("bar.sync 1, %0;" ::"n"(kFaulty ? 96 : 128) : "memory");
  if (warp == 3) tile[lane] = 0;
}

template <bool kFaulty>
__global__ void one_reader_of_five(int* in, int* out, int* done) {
  if (blockIdx.x == 5) {
    while (atomicAdd(done, 0) < (kFaulty ? 4 : 5)) continue;
    __threadfence();
    in[threadIdx.x] = 0;
    return;
  }
  out[thread_in_grid()] = in[threadIdx.x];  // fault: data-race
  __syncwarp();
  if (threadIdx.x == 0 && (!kFaulty || blockIdx.x != 1)) __threadfence(), atomicAdd(done, 1);
}

template <bool kFaulty>
__global__ void half_of_a_pair(int*, int* out, int*) {
  __shared__ half2 pairs[32];
  pairs[threadIdx.x].x = 1.0F;
  __syncthreads();
  const half2 pair = __hadd2(pairs[threadIdx.x ^ 1], half2(1.0F, 1.0F));  // fault: uninitialized-read
  out[threadIdx.x] = kFaulty ? __high2float(pair) : __low2float(pair);
}

template <bool kFaulty>
__global__ void byte_of_a_local_word(int* in, int* out, int*) {
  char digits[64];
  for (int i = 0; i < in[kFaulty ? 30 : 32]; ++i) digits[i] = i;
  out[threadIdx.x] = digits[in[threadIdx.x]] + 1;  // fault: uninitialized-read
}

void unwritten_flags(Arrays& arrays, bool) { cudaMalloc(&arrays.flags, kLength * sizeof(int)); }

template <bool kFaulty>
__global__ void bit_field(int*, int* out, int* fresh) {
  struct Fields {
    unsigned low : 4, high : 4;
  };
  if (!kFaulty) reinterpret_cast<Fields*>(fresh)[threadIdx.x].low = 3;
  if (kFaulty) fresh[threadIdx.x] |= 3;  // fault: uninitialized-read
  __syncthreads();
  out[threadIdx.x] = reinterpret_cast<Fields*>(fresh)[threadIdx.x ^ 1].low;
}

template <bool kFaulty>
__global__ void atomic_on_a_byte(int*, int*, int* fresh) {
  if (!kFaulty) reinterpret_cast<char*>(fresh)[4 * threadIdx.x] = 1;
  __syncthreads();
  int* const word = &fresh[threadIdx.x ^ 1];
  int seen = *word, old;  // fault: uninitialized-read
  do {
    old = seen;
    seen = atomicCAS(word, old, (old & ~255) | ((old + 1) & 255));
  } while (seen != old);
}

template <bool kFaulty>
__global__ void exchanged_for_nothing(int*, int* out, int* fresh) {
  const int old = atomicExch(&fresh[threadIdx.x], 1);  // fault: uninitialized-read
  out[threadIdx.x] = kFaulty ? old : fresh[threadIdx.x];
}

template <bool kFaulty>
__global__ void managed_but_for_its_end(int*, int* sums, int*) {
  sums[kLength - 1 - threadIdx.x] += 1;  // fault: uninitialized-read
}

void managed_one_short(Arrays& arrays, bool faulty) {
  cudaMallocManaged(&arrays.out, kLength * sizeof(int));
  std::iota(arrays.out, arrays.out + kLength - (faulty ? 1 : 0), 0);
}

void unwritten_input(Arrays& arrays, bool faulty) {
  if (!faulty) return;
  cudaMalloc(&arrays.in, kLength * sizeof(int));
  cudaMemset(arrays.in, 0, 31 * sizeof(int));
}

void managed_output(Arrays& arrays, bool faulty) {
  cudaMallocManaged(&arrays.out, kLength * sizeof(int));
  if (!faulty) std::fill_n(arrays.out, kLength, 0);
}

int main(int argc, char** argv) {
  // The host's stores are followed only while no other thread runs, so that case comes first.
  return run_cases({{TWINS(managed_but_for_its_end), 1, 32, managed_one_short},
                    {TWINS(argmax), 1, 64},
                    {TWINS(guess_for_a_neighbour), 4, 64},
                    {TWINS(volatile_between_warps), 1, 64},
                    {TWINS(volatile_maximum), 1, 128},
                    {TWINS(volatile_behind_a_flag), 1, 64},
                    {TWINS(progress_of_another_block), 2, 1},
                    {TWINS(read_only_cache), 1, 32},
                    {TWINS(fence_of_another_lane), 2, 32},
                    {TWINS(wait_of_another_lane), 2, 32},
                    {TWINS(absent_lanes), 1, 32},
                    {TWINS(in_managed), 1, 32, managed_output},
                    {TWINS(in_ballot), 1, 32, unwritten_input},
                    {TWINS(in_warp_sum), 1, 32, unwritten_input},
                    {TWINS(in_block_count), 1, 32, unwritten_input},
                    {TWINS(through_a_call), 1, 32, unwritten_input},
                    {TWINS(in_printf), 1, 32, unwritten_input},
                    {TWINS(in_local_array), 1, 32},
                    {TWINS(in_accumulator), 1, 32, unwritten_input},
                    {TWINS(in_factor), 1, 32},
                    {TWINS(argmax_in_one_array), 1, 64},
                    {TWINS(guess_as_a_result), 1, 64},
                    {TWINS(volatile_sort), 1, 128},
                    {TWINS(volatile_only_compared), 1, 64},
                    {TWINS(count_while_it_grows), 4, 64},
                    {TWINS(third_reader), 1, 128},
                    {TWINS(one_reader_of_five), 6, 32},
                    {TWINS(half_of_a_pair), 1, 32},
                    {TWINS(byte_of_a_local_word), 1, 32},
                    {TWINS(bit_field), 1, 32, unwritten_flags},
                    {TWINS(atomic_on_a_byte), 1, 32, unwritten_flags},
                    {TWINS(exchanged_for_nothing), 1, 32, unwritten_flags}},
                   argc, argv);
}
