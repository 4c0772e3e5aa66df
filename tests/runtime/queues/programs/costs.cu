// Its first argument names a rule, whose marked line gets that finding. With a second, the line is fixed.
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

__global__ void scale(float* data) { data[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }
__global__ void sample(const float* in, float* out) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void doze() {
  for (int i = 0; i < 10; ++i) __nanosleep(500000);
}
__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}
__global__ void chase(const volatile int* next, int* cycles) {
  int at = 0;
  const long long start = clock64();
  for (int i = 0; i < 100; ++i) at = next[at];
  *cycles = (clock64() - start) / 100 + at;
}

constexpr int kFloats = 1 << 16, kBytes = 4 * kFloats;
constexpr auto kUp = cudaMemcpyHostToDevice, kDown = cudaMemcpyDeviceToHost;

template <class Work>
void show_time(const char* what, Work work) {
  cudaEvent_t start, end;
  float ms = 0;
  cudaEventCreate(&start), cudaEventCreate(&end);
  nvtxRangePushA(what);
  cudaEventRecord(start), cudaEventSynchronize(start), work(), cudaEventRecord(end), cudaEventSynchronize(end);
  nvtxRangePop();
  cudaEventElapsedTime(&ms, start, end);
  printf("%s %g\n", what, ms);
}

void show_times(float* data) {
  cudaStream_t streams[8];
  for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
  show_time("sleep", [] { doze<<<1, 1>>>(); });
  show_time("spin", [] { spin<<<1, 1>>>(200000); });
  show_time("streams", [&] {
    for (cudaStream_t stream : streams) spin<<<1, 1, 0, stream>>>(200000);
  });
  show_time("host", [] { usleep(20000); });
  cudaEvent_t start, end;
  float ms = 0;
  cudaEventCreate(&start), cudaEventCreate(&end);
  spin<<<1, 1>>>(200000), cudaEventRecord(start), spin<<<1, 1>>>(0), cudaEventRecord(end), cudaEventSynchronize(end);
  cudaEventElapsedTime(&ms, start, end);
  printf("queued %g\n", ms);
  int cycles;
  chase<<<1, 1>>>(reinterpret_cast<int*>(data), reinterpret_cast<int*>(data) + 1);
  cudaMemcpy(&cycles, data + 1, sizeof cycles, kDown);
  printf("load %d\n", cycles);
}

int main(int count, char** words) {
  const std::string rule = words[1];
  const bool fixed = count > 2;
  float *data, *out, *pinned, *managed, *pageable = static_cast<float*>(calloc(kFloats, 4)), sum = 0;
  cudaMalloc(&data, kBytes);
  cudaMalloc(&out, 128);
  cudaMallocHost(&pinned, kBytes);
  cudaMallocManaged(&managed, kBytes);
  std::memset(pinned, 0, kBytes);
  std::memset(managed, 0, 128);
  cudaMemcpy(data, pageable, kBytes, kUp);
  if (rule == "times") show_times(data);
  for (int step = 0; step < (rule == "times" ? 0 : 32); ++step) {
    if (rule == "small-launches" && !(fixed && step > 0)) {
      scale<<<fixed ? 32 : 1, 32>>>(data + 32 * step);  // expect: small-launches
    } else if (rule == "small-copies" && !(fixed && step > 0)) {
      cudaMemcpy(data + 64 * step, pinned + 64 * step, fixed ? 8192 : 256, kUp);  // expect: small-copies
    } else if (rule == "pageable-copy") {
      pinned[0] = pageable[0] = step + 1;
      cudaMemcpy(data, fixed ? pinned : pageable, kBytes, kUp);  // expect: pageable-copy
    } else if (rule == "unchanged" && !(fixed && step > 0)) {
      cudaMemcpy(data, pinned, kBytes, kUp);  // expect: unchanged
    } else if (rule == "unread") {
      scale<<<1, 32>>>(data);
      cudaMemcpy(pinned, data, kBytes, kDown);  // expect: unread
      if (fixed) sum += pinned[0];
    } else if (rule == "repeated-allocation" && !fixed) {
      float* scratch;
      cudaMalloc(&scratch, 4 << 20);  // expect: repeated-allocation
      sample<<<1, 32>>>(data, scratch);
      cudaFree(scratch);
    } else if (rule == "managed-migration") {
      scale<<<1, 32>>>(managed), cudaDeviceSynchronize();
      if (!fixed) managed[0] += 1;  // expect: managed-migration
    } else if (rule == "host-memory-access" && step < 8) {
      scale<<<kFloats / 256, 256>>>(fixed ? data : pinned);  // expect: host-memory-access
    }
    if (rule == "pageable-copy" || rule == "unchanged" || step == 31) sample<<<1, 32>>>(data, out);
  }
  return cudaDeviceSynchronize() + (sum < 0);
}
