// Prints the status of calls at the edges of the rules. Each group runs in a process of its own, and
// statuses.txt is an H100's output.
#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <thread>

#define SHOW(...) printf("%s -> %d\n", #__VA_ARGS__, static_cast<int>(__VA_ARGS__))

__global__ void fail() { assert(false); }
__global__ void touch(int* memory) { *memory = 1; }
__global__ void use_heap(void** out) { *out = malloc(16); }
__global__ void print() { printf("printed\n"); }
__global__ void wait_for(volatile int* flag) {
  while (*flag == 0) {
  }
}

void without_a_context() {
  CUdeviceptr memory;
  CUdevice device;
  CUcontext context;
  CUstream stream;
  size_t size;
  int value;
  SHOW(cuDriverGetVersion(&value));
  SHOW(cuDeviceGetCount(&value));
  SHOW(cuDeviceGet(&device, 0));
  SHOW(cuCtxGetCurrent(&context));
  SHOW(cuMemAlloc(&memory, 4));
  SHOW(cuInit(0));
  SHOW(cuDeviceGet(&device, 0));
  SHOW(cuCtxGetCurrent(&context));
  SHOW(context == nullptr);
  SHOW(cuCtxGetDevice(&device));
  SHOW(cuMemAlloc(&memory, 4));
  SHOW(cuMemGetInfo(&size, &size));
  SHOW(cuStreamCreate(&stream, 0));
  SHOW(cuCtxSynchronize());
  SHOW(cuMemAddressReserve(&memory, 2 << 20, 0, 0, 0));
  SHOW(cudaGetDeviceCount(&value));
  SHOW(cuMemAlloc(&memory, 4));
  SHOW(cudaSetDevice(0));
  SHOW(cuMemAlloc(&memory, 4));
  SHOW(cuMemFree(memory + 1));
  SHOW(cudaGetLastError());
  std::thread([&] {
    CUdeviceptr other;
    SHOW(cuMemAlloc(&other, 4));
    SHOW(cuMemFree(memory));
  }).join();
}

void after_a_reset() {
  cudaStream_t stream;
  cudaEvent_t event;
  void* memory;
  cudaStreamCreate(&stream), cudaEventCreate(&event);
  fail<<<1, 1>>>();
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaDeviceReset());
  SHOW(cudaMalloc(&memory, 4));
  SHOW(cudaDeviceSynchronize());
}

void limits() {
  void **out, *made;
  cudaMalloc(&out, sizeof made);
  SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
  use_heap<<<1, 1>>>(out);
  cudaMemcpy(&made, out, sizeof made, cudaMemcpyDeviceToHost);
  SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
  SHOW(cudaMemset(made, 0, 4));
  SHOW(cudaFree(made));
  SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 2 << 20));
  print<<<1, 1>>>(), cudaDeviceSynchronize();
  SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 4 << 20));
  cudaMallocManaged(&made, 64);
  SHOW(cudaMemPrefetchAsync(made, 64, {cudaMemLocationTypeDevice, 63}, 0));
  SHOW(cudaMemAdvise(made, 64, cudaMemAdviseSetPreferredLocation, {cudaMemLocationTypeDevice, 63}));
  char host[256];
  cudaMemcpy3DParms copy = {};
  cudaMalloc(&made, 4096);
  copy.srcPtr = {made, 16, 16, 4}, copy.srcPos = {12, 0, 0}, copy.dstPtr = {host, 16, 16, 2};
  copy.extent = {8, 2, 2}, copy.kind = cudaMemcpyDeviceToHost;
  SHOW(cudaMemcpy3D(&copy));
  copy.srcPos = {0, 3, 0};
  SHOW(cudaMemcpy3D(&copy));
}

void unfinished_work() {
  int *flag, *device, value = 0;
  float ms;
  cudaStream_t stream;
  cudaEvent_t start, end;
  cudaMallocHost(&flag, 4), cudaMalloc(&device, 4), *flag = 0;
  cudaStreamCreate(&stream), cudaEventCreate(&start), cudaEventCreate(&end);
  cudaEventRecord(start, stream), wait_for<<<1, 1, 0, stream>>>(flag), cudaEventRecord(end, stream);
  SHOW(cudaStreamQuery(stream));
  SHOW(cudaGetLastError());
  SHOW(cudaStreamQuery(nullptr));
  SHOW(cudaEventQuery(end));
  SHOW(cudaEventElapsedTime(&ms, start, end));
  SHOW(cudaGetLastError());
  SHOW(cudaMemcpyAsync(device, &value, 4, cudaMemcpyHostToDevice, stream));
  SHOW(cudaStreamDestroy(stream));
  *static_cast<volatile int*>(flag) = 1;
  SHOW(cudaEventSynchronize(end));
  cudaLaunchHostFunc(
      nullptr,
      [](void* memory) {
        int count;
        SHOW(cudaFree(memory));
        SHOW(cudaGetDeviceCount(&count));
        SHOW(cudaGetDevice(&count));
        SHOW(cudaMemsetAsync(memory, 0, 4));
      },
      device);
  cudaDeviceSynchronize();
  fflush(stdout);
  if (fork() == 0) SHOW(cudaMalloc(&device, 4)), SHOW(cudaGetDeviceCount(&value)), fflush(stdout), _exit(0);
  wait(nullptr);
}

void during_capture() {
  cudaStream_t stream, other;
  cudaEvent_t done, unused;
  cudaGraph_t graph;
  int *device, value;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  cudaEventCreate(&done), cudaEventCreate(&unused), cudaMalloc(&device, 4);
  cudaEventRecord(done, other), cudaDeviceSynchronize();
#define CAPTURING(...) \
  cudaStreamBeginCapture(stream, mode), SHOW(__VA_ARGS__), SHOW(cudaStreamEndCapture(stream, &graph))
  for (const auto mode : {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeRelaxed}) {
    CAPTURING(cudaStreamWaitEvent(stream, done));
    CAPTURING(cudaStreamWaitEvent(stream, unused));
    CAPTURING(cudaStreamQuery(other));
    CAPTURING(cudaStreamSynchronize(other));
    CAPTURING(cudaEventSynchronize(done));
    CAPTURING(cudaEventQuery(unused));
    CAPTURING(cudaMemcpy(&value, device, 4, cudaMemcpyDeviceToHost));
  }
  cudaStreamCaptureStatus status;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  std::thread([&] { SHOW(cudaStreamEndCapture(stream, &graph)); }).join();
  SHOW((cudaStreamIsCapturing(stream, &status), status));
  SHOW(cudaStreamEndCapture(stream, &graph));
}

void without_access() {
  CUmemAllocationProp properties = {};
  CUmemGenericAllocationHandle handle;
  CUdeviceptr memory;
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED, properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  cudaFree(nullptr);
  cuMemCreate(&handle, 2 << 20, &properties, 0), cuMemAddressReserve(&memory, 2 << 20, 0, 0, 0);
  cuMemMap(memory, 2 << 20, 0, handle, 0);
  SHOW(cuMemsetD8(memory, 0, 4));
  touch<<<1, 1>>>(reinterpret_cast<int*>(memory));
  SHOW(cudaDeviceSynchronize());
}

int main() {
  for (const auto group : {without_a_context, after_a_reset, limits, unfinished_work, during_capture, without_access}) {
    fflush(stdout);
    if (fork() == 0) return alarm(20), group(), 0;
    wait(nullptr);
  }
}
