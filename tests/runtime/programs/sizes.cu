// Runs that are too long to observe whole. The first argument picks one, and the second is its size.
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

__global__ void product(const float* a, const float* b, float* c, int n) {
  const int row = blockIdx.x * 16 + threadIdx.x, col = blockIdx.y * 16 + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + col];
  c[row * n + col] = sum;
}

__global__ void smooth(const float* in, float* out, int n) {
  const int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y, at = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1) out[at] = 0.25f * (in[at - 1] + in[at + 1] + in[at - n] + in[at + n]);
}

__global__ void counted(unsigned* out, int turns) {
  unsigned state = threadIdx.x;
  for (int i = 0; i < turns; ++i) state = (state ^ state >> 7) * 1664525u + i;
  out[blockIdx.x * blockDim.x + threadIdx.x] = state;
}

__global__ void columns(const float* in, float* out, int turns) {
  float sum = 0;
  for (int i = 0; i < turns; ++i) sum += in[threadIdx.x * 4096 + i % 4096];
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

// One warp, which no sample of the grid is likely to hold, takes far longer than all others.
__global__ void straggler(unsigned* out, unsigned block) {
  unsigned state = threadIdx.x;
  const int turns = blockIdx.x == block && threadIdx.x < 32 ? 200000 : 50;
#pragma unroll 1
  for (int i = 0; i < turns; ++i) state = (state ^ state >> 7) * 1664525u + i;
  if (state == 1) out[0] = 1;
}

// Each block waits for the next, and keeps a record of its waiting.
__global__ void relay(volatile unsigned* flags, unsigned* waits) {
  if (threadIdx.x != 0) return;
  while (blockIdx.x + 1 < gridDim.x && flags[blockIdx.x + 1] == 0) atomicAdd(&waits[blockIdx.x], 1);
  flags[blockIdx.x] = 1;
}

__global__ void searching(unsigned* out, unsigned long long wanted) {
  unsigned long long state = threadIdx.x + 1;
  while (state != wanted) state = state * 6364136223846793005ull + 1442695040888963407ull;
  out[blockIdx.x * blockDim.x + threadIdx.x] = 1;
}

// In one step, two blocks store to one word.
__global__ void step_on(unsigned* data, unsigned* flag, int step, int racy_step) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int k = 0; k < 64; ++k) data[i] = (data[i] ^ data[i] >> 3) * 5 + k;
  flag[step == racy_step ? i / 2 % 256 : i] = i;
}

__global__ void look_up(const unsigned* indices, const float* table, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int k = 0; k < 8; ++k) out[i] += table[indices[i] ^ k << 10];
}

// One block, which no sample of the grid is likely to hold, takes a path of its own.
__global__ void rare_path(unsigned* out, unsigned block) {
  __shared__ unsigned word;
  unsigned state = threadIdx.x;
  for (int i = 0; i < 50; ++i) state = (state ^ state >> 7) * 1664525u + block;
  if (blockIdx.x == block) word = state;
  __syncthreads();
  if (blockIdx.x == block) out[threadIdx.x] = word;
  if (state == 1) out[1024] = 1;
}

__constant__ unsigned bias;
__global__ void gather(unsigned* const* sources, const unsigned* pinned, const unsigned* managed,
                       cudaTextureObject_t texture, unsigned* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned sum = bias + *pinned + *managed + tex1Dfetch<unsigned>(texture, 0);
  for (int k = 0; k < 32; ++k) sum += sources[0][(i + k) % 1024];
  out[i] += sum;
}
__global__ void total(const unsigned* in, unsigned* sum) { atomicAdd(sum, in[blockIdx.x * blockDim.x + threadIdx.x]); }

template <class T>
T* on_device(const std::vector<T>& values) {
  T* device = nullptr;
  cudaMalloc(&device, values.size() * sizeof(T));
  cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

std::vector<float> ramp(size_t count) {
  std::vector<float> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = i * i % 13;
  return values;
}

void print_sum(const void* device, size_t words) {
  std::vector<unsigned> host(words);
  cudaMemcpy(host.data(), device, 4 * words, cudaMemcpyDeviceToHost);
  unsigned sum = 0;
  for (const unsigned word : host) sum = sum * 31 + word;
  std::printf("%u\n", sum);
}

// A timing loop, in which each kind of input changes once.
void repeat(int turns) {
  constexpr unsigned kCount = 1 << 16;
  unsigned *ones = on_device(std::vector(1024, 1u)), *twos = on_device(std::vector(1024, 2u));
  unsigned** sources = on_device(std::vector{ones});
  unsigned *out = on_device(std::vector(kCount, 0u)), *sum = on_device(std::vector{0u}), *pinned, *managed;
  cudaMallocHost(&pinned, 4);
  cudaMallocManaged(&managed, 4);
  *pinned = *managed = 0;
  cudaResourceDesc texels{cudaResourceTypeLinear};
  texels.res.linear = {on_device(std::vector{0u}), cudaCreateChannelDesc<unsigned>(), 4};
  cudaTextureObject_t texture = 0;
  const cudaTextureDesc settings{};
  cudaCreateTextureObject(&texture, &texels, &settings, nullptr);
  for (unsigned change = 0, seven = 7; change < 8; ++change) {
    if (change == 1) *pinned = 1;
    if (change == 2) *managed = 2;
    if (change == 3) cudaMemcpyToSymbol(bias, &seven, 4);
    if (change == 4) cudaMemcpy(sources, &twos, sizeof twos, cudaMemcpyHostToDevice);
    if (change == 5) cudaMemset(twos, 0, 2048);
    if (change == 6) cudaMemset(texels.res.linear.devPtr, 9, 1);
    if (change == 7) {
      cudaDestroyTextureObject(texture);
      texels.res.linear.devPtr = ones;
      cudaCreateTextureObject(&texture, &texels, &settings, nullptr);
    }
    for (int turn = 0; turn < turns; ++turn) {
      cudaMemset(out, 0, 4 * kCount);
      cudaMemset(sum, 0, 4);
      gather<<<kCount / 256, 256>>>(sources, pinned, managed, texture, out);
      total<<<kCount / 256, 256>>>(out, sum);
    }
    unsigned result = 0;
    cudaMemcpy(&result, sum, 4, cudaMemcpyDeviceToHost);
    std::printf("%u ", result / kCount);
  }
}

int main(int, char** arguments) {
  const std::string mode = arguments[1];
  const int size = std::atoi(arguments[2]);
  unsigned* out = on_device(std::vector(1 << 20, 0u));
  std::puts("started");
  if (mode == "product") {
    float *a = on_device(ramp(size * size)), *c = on_device(ramp(size * size));
    product<<<dim3(size / 16, size / 16), dim3(16, 16)>>>(a, on_device(ramp(size * size)), c, size);
    print_sum(c, size * size);
  } else if (mode == "smooth") {
    float *a = on_device(ramp(size * size)), *b = on_device(ramp(size * size));
    for (int step = 0; step < 3; ++step, std::swap(a, b))
      smooth<<<dim3(size / 32, size / 8), dim3(32, 8)>>>(a, b, size);
    print_sum(a, size * size);
  } else if (mode == "counted" || mode == "managed") {
    if (mode == "managed") cudaMallocManaged(&out, 4 << 20);
    std::fflush(stdout);
    counted<<<264, 256>>>(out, size);
    cudaDeviceSynchronize();
    if (mode == "managed") std::printf("%u\n", out[0]);
    std::puts("launched");
    print_sum(out, 1024);
  } else if (mode == "columns") {
    columns<<<264, 256>>>(on_device(ramp(1 << 20)), reinterpret_cast<float*>(out), size);
    print_sum(out, 1024);
  } else if (mode == "fill") {
    cudaMalloc(&out, size_t(size) << 20);
    cudaMemset(out, 1, size_t(size) << 20);
    std::puts("filled");
  } else if (mode == "searching") {
    searching<<<264, 256>>>(out, size);
    print_sum(out, 1024);
  } else if (mode == "steps") {
    unsigned* flag = on_device(std::vector(1 << 16, 0u));
    for (int step = 0; step < 150; ++step) step_on<<<256, 256>>>(out, flag, step, size);
    print_sum(out, 1 << 16);
  } else if (mode == "look_up") {
    // The same launch reads in order at first, and later all over its table.
    std::vector<unsigned> order(size);
    float *table = on_device(ramp(size)), *sums = on_device(ramp(size));
    for (const unsigned step : {1, 4099}) {
      for (int i = 0; i < size; ++i) order[i] = i * step % size;
      cudaMemcpy(out, order.data(), 4 * size, cudaMemcpyHostToDevice);
      for (int turn = 0; turn < (step == 1 ? 24 : 4); ++turn) look_up<<<size / 256, 256>>>(out, table, sums);
    }
    print_sum(sums, size);
  } else if (mode == "rare_path") {
    rare_path<<<40000, 256>>>(out, size);
  } else if (mode == "relay") {
    relay<<<size, 1024>>>(out, on_device(std::vector(size, 0u)));
    print_sum(out, size);
  } else if (mode == "straggler") {
    straggler<<<20000, 256>>>(out, size);
  } else if (mode == "repeat") {
    repeat(size);
  }
}
