// Whole programs, chosen by the first argument. The correct ones print "ok".
#include <mma.h>
#include <nvtx3/nvToolsExtMem.h>

#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

template <class T>
T* allocate(std::size_t count) {
  T* memory = nullptr;
  cudaMalloc(&memory, count * sizeof(T));
  return memory;
}

template <class T>
T first_of(const T* memory) {
  T value{};
  cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDeviceToHost);
  return value;
}

__device__ int lock, total, places = 2;
__device__ unsigned long long retries;

__global__ void lock_that_counts(int* out) {
  while (atomicCAS(&lock, 0, 1) != 0) atomicAdd(&retries, 1);
  __threadfence();
  *out = ++total;
  __threadfence();
  atomicExch(&lock, 0);
}

__global__ void semaphore(int* out) {
  while (atomicSub(&places, 1) <= 0) atomicAdd(&places, 1);
  atomicAdd(out, 1);
  atomicAdd(&places, 1);
}

// The waiting lanes look at more flags in a turn, and for more turns, than any history would hold.
__global__ void long_wait(int* out) {
  __shared__ volatile int flags[100];
  for (int i = threadIdx.x; i < 100; i += 32) flags[i] = 0;
  __syncwarp();
  int turns = 0;
  for (int seen = 0; threadIdx.x != 31 && seen == 0 && turns >= 0; ++turns) {
    for (int i = 0; i < 100; ++i) seen += flags[(i + turns) % 100];
  }
  flags[threadIdx.x] = 1;
  atomicAdd(out, 1);
}

__global__ void tile_as_vectors(float4* out) {
  __shared__ float tile[128];
  __shared__ float weights[3];
  if (threadIdx.x < 3) weights[threadIdx.x] = threadIdx.x;
  __syncthreads();
  for (int i = threadIdx.x; i < 128; i += 32) tile[i] = i + weights[i % 3];
  __syncthreads();
  out[threadIdx.x] = reinterpret_cast<float4*>(tile)[threadIdx.x];
}

__global__ void early_return(int* out, int count) {
  __shared__ int tile[64];
  if (threadIdx.x >= count) {
    out[threadIdx.x] = 0;
    return;
  }
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = tile[count - 1 - threadIdx.x];
}

__global__ void return_in_else(int* out, int count) {
  __shared__ int tile[64];
  if (threadIdx.x < count) {
    tile[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = tile[count - 1 - threadIdx.x];
  } else {
    return;
  }
  out[threadIdx.x] *= 2;
}

__global__ void fill_slab(float* whole, std::size_t first) { whole[first + threadIdx.x] = 1; }

__block_size__((64, 1, 1)) __global__ void count_threads(int* out) { atomicAdd(out, 1); }

__device__ __noinline__ void add(float* to, float value) { atomicAdd(to, value); }
__global__ void subnormal_sum(float* out, float value, bool in_shared) {
  __shared__ float sum;
  sum = *out = 0;
  add(in_shared ? &sum : out, value);
  *out = sum;
}

__device__ __noinline__ int descend(int depth) {
  volatile int frame[32];
  for (int i = 0; i < 32; ++i) frame[i] = depth + i;
  return depth == 0 ? 0 : descend(depth - 1) + frame[depth & 31];
}
__global__ void recurse(int* out, int depth) { *out = descend(depth); }

struct Padded {
  char tag;
  double value;
  int count;
};
__global__ void fill_structs(Padded* out) {
  out[threadIdx.x].tag = 1, out[threadIdx.x].value = 2, out[threadIdx.x].count = 3;
}
__global__ void fill_rows(int* out, int pitch) { out[blockIdx.x * pitch + threadIdx.x] = 1; }
__global__ void compact(int* out, int* count) {
  if (threadIdx.x % 3 == 0) out[atomicAdd(count, 1)] = threadIdx.x;
}

__global__ void fill(int* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = i;  // The pool's overrun.
}

__global__ void gather(const unsigned char* table, int row, int width, unsigned char* out) {
  out[threadIdx.x] = table[row * width + int(threadIdx.x)];  // The index wraps.
}

template <int kRow>
__global__ void fragment_of(half* out) {
  using namespace nvcuda::wmma;
  __shared__ alignas(32) half tile[16][kRow];
  for (int i = threadIdx.x; i < 256; i += 32) tile[i / 16][i % 16] = 1.0F;
  __syncthreads();
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  load_matrix_sync(a, tile[0], kRow);  // The rows are misaligned.
  out[threadIdx.x] = a.x[0];
}

__global__ void product_of_tiles(float* out, int steps) {
  using namespace nvcuda::wmma;
  __shared__ alignas(32) half tile[64][64];
  for (int i = threadIdx.x; i < 64 * 64; i += blockDim.x) tile[i / 64][i % 64] = 1.0F;
  __syncthreads();
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  fill_fragment(c, 0);
  for (int k = 0; k < steps; ++k) {
    load_matrix_sync(a, &tile[threadIdx.x / 32 % 4 * 16][k % 4 * 16], 64);
    load_matrix_sync(b, &tile[k / 4 % 4 * 16][k % 4 * 16], 64);
    mma_sync(c, a, b, c);
  }
  store_matrix_sync(out + (blockIdx.x * 8 + threadIdx.x / 32) * 256, c, 16, mem_row_major);
}

__global__ void fetch(cudaTextureObject_t texture, int* out) {
  out[threadIdx.x] = tex1Dfetch<int>(texture, threadIdx.x);  // The texel.
}

cudaTextureObject_t texture_over(int* memory, std::size_t count) {
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {memory, cudaCreateChannelDesc<int>(), count * sizeof(int)};
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture = 0;
  cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
  return texture;
}

int* zeroed(std::size_t count) {
  int* memory = allocate<int>(count);
  cudaMemset(memory, 0, count * sizeof(int));
  return memory;
}

template <class T>
void copy_back(const T* memory, std::size_t count) {
  std::vector<T> host(count);
  cudaMemcpy(host.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost);  // The copy back.
}

bool correct() {
  int* out = nullptr;
  bool ok = true;
  for (const auto kernel : {lock_that_counts, semaphore, long_wait}) {
    kernel<<<1, 32>>>(out = zeroed(1));
    ok &= first_of(out) == 32;
  }
  float4* vectors = allocate<float4>(32);
  tile_as_vectors<<<1, 32>>>(vectors);
  early_return<<<1, 64>>>(out = zeroed(64), 32);
  ok &= first_of(vectors).y == 2 && first_of(out) == 31;
  float* slab = allocate<float>(32);
  for (const std::size_t first : {100'000'000ULL, 200'000'000ULL, 1ULL << 40})
    fill_slab<<<1, 32>>>(reinterpret_cast<float*>(reinterpret_cast<std::uintptr_t>(slab) - first * sizeof(float)),
                         first);
  ok &= first_of(slab) == 1;
  float* const later = allocate<float>(32);
  fill_slab<<<1, 32>>>(slab + 1, later - (slab + 1));  // As if its bias had put it there.
  return_in_else<<<1, 64>>>(out, 32);
  ok &= first_of(later) == 1 && first_of(out) == 62;
  fetch<<<1, 32>>>(texture_over(zeroed(32), 32), out);
  count_threads<<<1, 1>>>(out = zeroed(1));
  subnormal_sum<<<1, 1>>>(slab, 1e-40F, true);
  ok &= first_of(out) == 64 && first_of(slab) == 1e-40F;
  recurse<<<1, 1>>>(out, 3);
  cudaDeviceSetLimit(cudaLimitStackSize, 32768);
  recurse<<<1, 1>>>(out, 100);
  fragment_of<24><<<1, 32>>>(allocate<half>(32));

  Padded* structs = allocate<Padded>(50);
  fill_structs<<<1, 50>>>(structs);
  copy_back(structs, 50), copy_back(structs, 1);
  fill_rows<<<10, 100>>>(out = allocate<int>(1280), 128);
  copy_back(out, 1280);
  compact<<<1, 64>>>(out = allocate<int>(64), zeroed(1));
  copy_back(out, 64), copy_back(allocate<int>(1000), 1000);
  return ok && cudaDeviceSynchronize() == cudaSuccess;
}

void pool(bool is_marked) {
  int* whole = zeroed(1 << 16);
  const nvtxMemVirtualRangeDesc_t range{sizeof(int) << 16, whole},
      parts[] = {{3840, whole + 1024}, {3840, whole + 1984}};
  if (is_marked) {
    const nvtxMemHeapDesc_t heap{
        NVTX_EXT_COMPATID_MEM,         sizeof heap,  0,     NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
        NVTX_MEM_TYPE_VIRTUAL_ADDRESS, sizeof range, &range};
    const nvtxMemRegionsRegisterBatch_t batch{
        NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, nvtxMemHeapRegister(nullptr, &heap), 2,
        sizeof range,          parts};
    nvtxMemRegionsRegister(nullptr, &batch);
  }
  fill<<<4, 256>>>(whole + 1984, 960);
  fill<<<4, 256>>>(whole + 1024, 1024);
}

void parts_that_were_filled(int count) {
  int* const first = allocate<int>(1 << 16) + 1024;
  for (int* part : {first, first + 960}) cudaMemset(part, 0, 960 * sizeof(int));
  fill<<<4, 256>>>(first, count);
}

int main(int, char** argv) {
  const std::string name = argv[1];
  int* out = allocate<int>(1000);
  if (name == "correct") std::puts(correct() ? "ok" : "wrong");
  if (name == "stack") recurse<<<1, 1>>>(out, 20);
  if (name == "rounds-down") fill<<<1000 / 256, 256>>>(out, 1000), copy_back(out, 1000);
  if (name == "one-short") fill<<<4, 256>>>(out, 999), copy_back(out, 1000);
  if (name == "narrow-grid") fill_rows<<<10, 64>>>(out, 100), copy_back(out, 1000);
  if (name == "wraps")
    gather<<<1, 32>>>(allocate<unsigned char>(280000ULL * 8192), 270000, 8192, allocate<unsigned char>(32));
  if (name == "fragment") fragment_of<18><<<1, 32>>>(allocate<half>(32));
  if (name == "pool" || name == "marked-pool") pool(name == "marked-pool");
  if (name == "parts" || name == "overrun-parts") parts_that_were_filled(name == "parts" ? 960 : 1024);
  if (name == "tiles") product_of_tiles<<<4, 256>>>(allocate<float>(4 * 8 * 256), 48);
  if (name == "texel") fetch<<<1, 32>>>(texture_over(allocate<int>(32), 32), out);
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
