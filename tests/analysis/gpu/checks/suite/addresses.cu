// Bad addresses and undefined values.
#include "suite.cuh"

__constant__ int weights[16];
__constant__ int more_weights[16];

template <bool kFaulty>
__global__ void one_past_the_end(int* in, int* out, int*) {
  const int i = thread_in_grid();
  if (i < kLength + kFaulty) out[i] = i;  // fault: out-of-bounds
}

template <bool kFaulty>
__global__ void before_the_start(int* in, int* out, int*) {
  const int i = thread_in_grid();
  if (kFaulty || i > 0) out[i] = in[i - 1];  // fault: out-of-bounds
}

// On a card the next allocation lies there.
template <bool kFaulty>
__global__ void into_the_next_array(int* in, int* out, int*) {
  out[threadIdx.x] = in[threadIdx.x + (kFaulty ? kLength + 1024 : 1024)];  // fault: out-of-bounds
}

template <bool kFaulty>
__global__ void shared_neighbour(int* in, int* out, int*) {
  __shared__ int first[64], second[64];
  first[threadIdx.x] = second[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  const int next = kFaulty ? threadIdx.x + 1 : (threadIdx.x + 1) % 64;
  out[threadIdx.x] = first[next] + second[63 - threadIdx.x];  // fault: out-of-bounds
}

template <bool kFaulty>
__global__ void dynamic_shared_too_small(int* in, int* out, int*) {
  extern __shared__ int staged[];
  const int slot = kFaulty ? threadIdx.x : threadIdx.x % 32;
  if (kFaulty || threadIdx.x < 32) staged[slot] = in[threadIdx.x];  // fault: out-of-bounds
  __syncthreads();
  out[threadIdx.x] = staged[threadIdx.x % 32];
}

template <bool kFaulty>
__global__ void local_array(int* in, int* out, int*) {
  int counts[24];
  for (int i = 0; i < 24; ++i) counts[i] = in[i] * threadIdx.x;
  out[threadIdx.x] = counts[in[threadIdx.x] % (kFaulty ? 25 : 24)];  // fault: out-of-bounds
}

template <bool kFaulty>
__global__ void constant_table(int* in, int* out, int*) {
  const int i = in[threadIdx.x] % (kFaulty ? 17 : 16);
  out[threadIdx.x] = weights[i] + more_weights[i / 2];  // fault: out-of-bounds
}

template <bool kFaulty>
__global__ void atomic_past_the_end(int* in, int* bins, int*) {
  atomicAdd(&bins[in[thread_in_grid()] + kFaulty], 1);  // fault: out-of-bounds
}

template <bool kFaulty>
__global__ void null_pointer(int* in, int* out, int*) {
  out[threadIdx.x] = in[threadIdx.x];  // fault: out-of-bounds
}

template <bool kFaulty>
__global__ void misaligned_vector(int* in, int* out, int*) {
  const int4 four = reinterpret_cast<int4*>(in + (kFaulty ? 1 : 4))[threadIdx.x];  // fault: misaligned-access
  out[threadIdx.x] = four.x + four.y + four.z + four.w;
}

template <bool kFaulty>
__global__ void misaligned_shared(int* in, int* out, int*) {
  extern __shared__ int staged[];
  double* sums = reinterpret_cast<double*>(staged + in[kFaulty ? 1 : 2]);
  sums[threadIdx.x] = in[threadIdx.x];  // fault: misaligned-access
  __syncthreads();
  if (!kFaulty) out[threadIdx.x] = sums[31 - threadIdx.x];
}

template <bool kFaulty>
__global__ void freed_input(int* in, int* out, int*) {
  out[threadIdx.x] = in[threadIdx.x];  // fault: use-after-free
}

template <bool kFaulty>
__global__ void sum_into_fresh_memory(int* in, int* out, int*) {
  out[threadIdx.x] += in[threadIdx.x];  // fault: uninitialized-read
}

template <bool kFaulty>
__global__ void copy_counted_elements(int* in, int* out, int*) {
  out[thread_in_grid()] = 2 * in[thread_in_grid()];  // fault: uninitialized-read
}

template <bool kFaulty>
__global__ void shared_half_written(int* in, int* out, int*) {
  __shared__ int partial[64];
  if (!kFaulty || threadIdx.x < 48) partial[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  if (threadIdx.x < 32)
    out[threadIdx.x] = partial[threadIdx.x] + partial[threadIdx.x + 32];  // fault: uninitialized-read
}

struct alignas(8) Padded {
  int value;
  int unused;
};

template <bool kFaulty>
__global__ void padding_copied(int* in, int* out, int* flags) {
  Padded* items = reinterpret_cast<Padded*>(out);
  items[threadIdx.x].value = in[threadIdx.x];
  __syncthreads();
  const Padded item = items[31 - threadIdx.x];  // fault: uninitialized-read
  items[32 + threadIdx.x] = item;
  flags[threadIdx.x] = 3 * (kFaulty ? item.unused : item.value);
}

int* fresh() {
  int* array = nullptr;
  cudaMalloc(&array, kLength * sizeof(int));
  return array;
}

int main(int argc, char** argv) {
  const auto null_input = [](Arrays& arrays, bool faulty) { arrays.in = faulty ? nullptr : arrays.in; };
  const auto free_input = [](Arrays& arrays, bool faulty) { cudaFree(faulty ? arrays.in : arrays.flags); };
  const auto fresh_if_faulty = [](Arrays& arrays, bool faulty) { arrays.out = faulty ? fresh() : arrays.out; };
  const auto fresh_output = [](Arrays& arrays, bool) { arrays.out = fresh(); };
  const auto copy_input = [](Arrays& arrays, bool faulty) {
    int* copy = fresh();
    cudaMemcpy(copy, arrays.in, faulty ? kLength : kLength * sizeof(int), cudaMemcpyDeviceToDevice);
    arrays.in = copy;
  };
  return run_cases({{TWINS(one_past_the_end), 33, 128},
                    {TWINS(before_the_start), 4, 128},
                    {TWINS(into_the_next_array), 1, 64},
                    {TWINS(shared_neighbour), 1, 64},
                    {TWINS(dynamic_shared_too_small), 1, 128, nullptr, 128},
                    {TWINS(local_array), 1, 64},
                    {TWINS(constant_table), 1, 64},
                    {TWINS(atomic_past_the_end), 32, 128},
                    {TWINS(null_pointer), 1, 32, null_input},
                    {TWINS(misaligned_vector), 1, 32},
                    {TWINS(misaligned_shared), 1, 32, nullptr, 512},
                    {TWINS(freed_input), 1, 32, free_input},
                    {TWINS(sum_into_fresh_memory), 1, 64, fresh_if_faulty},
                    {TWINS(copy_counted_elements), 32, 128, copy_input},
                    {TWINS(shared_half_written), 1, 64},
                    {TWINS(padding_copied), 1, 32, fresh_output}},
                   argc, argv);
}
