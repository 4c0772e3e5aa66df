// Launches from a kernel: a child's own children end before the next in its stream, and a tail launch comes last.
#include <cstdio>

__device__ int order[5], count;

static __global__ void append(int value, bool has_child) {
  order[count++] = value;
  if (has_child) append<<<1, 1>>>(value + 1, false);
}

__global__ void show() {
  for (int value : order) printf("%d ", value);
  int* memory = nullptr;
  printf("%s, ", cudaGetErrorString(cudaMalloc(&memory, sizeof(int))));
  *memory = 1;
  cudaFree(memory);
  printf("%s\n", cudaGetErrorString(cudaMalloc(&memory, 1ULL << 40)));
}

__global__ void parent() {
  order[count++] = 1;
  append<<<1, 1, 0, cudaStreamTailLaunch>>>(5, false);
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  append<<<1, 1, 0, stream>>>(2, true);
  append<<<1, 1, 0, stream>>>(4, false);
  append<<<1, 2048, 0, stream>>>(9, false);
  cudaStreamDestroy(stream);
}

__global__ void mark(int* marks, int index) { marks[index] = 1; }
__global__ void spawn(int* marks) { mark<<<1, 1>>>(marks, blockIdx.x * blockDim.x + threadIdx.x); }

int main() {
  // More children than freed allocations are remembered.
  int* marks = nullptr;
  cudaMallocManaged(&marks, 9216 * sizeof(int));
  spawn<<<9, 1024>>>(marks);
  parent<<<1, 1>>>();
  show<<<1, 1>>>();
  const cudaError_t status = cudaDeviceSynchronize();
  cudaFree(marks);
  return status;
}
