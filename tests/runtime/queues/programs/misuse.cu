// Prints the status of calls at the edge of what CUDA allows. misuse.txt is an H100's output.
#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#define SHOW(call) (std::printf("%s -> %lld\n", #call, static_cast<long long>(call)), cudaGetLastError())
#define LAST(...) (__VA_ARGS__, std::printf("%s -> %d\n", #__VA_ARGS__, cudaGetLastError()))

__device__ int symbol[4], status;
__global__ void nothing() {}
__global__ void touch(int* memory) { *memory = 1; }
__global__ void __launch_bounds__(64) bounded() {}
__global__ void rank() {
  unsigned size;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(size));
  status = size;
}
__global__ void roomy() {
  extern __shared__ int cells[];
  cells[threadIdx.x] = 1;
}
__global__ void parent(int threads, int shared) {
  roomy<<<1, threads, shared>>>();
  status = cudaGetLastError();
}
__global__ void many_tails() {
  for (int i = 0; i < 20000 && status == 0; ++i) {
    nothing<<<1, 1, 0, cudaStreamTailLaunch>>>();
    status = cudaGetLastError();
  }
}
__global__ void take(size_t bytes) { status = malloc(bytes) != nullptr; }

int take_status() {
  int value = -1, zero = 0;
  cudaMemcpyFromSymbol(&value, status, sizeof value);
  cudaMemcpyToSymbol(status, &zero, sizeof zero);
  return value;
}

char host[8192], *device, *pinned, *managed, *other;
size_t size;
int value;
float ms;
cudaStream_t stream, second;
cudaEvent_t event, untimed;
cudaGraph_t graph;
cudaGraphExec_t executable;

void prepare() {
  cudaMalloc(&device, 1024), cudaMemset(device, 0, 1024);
  cudaMallocHost(&pinned, 1024), cudaMallocManaged(&managed, 1024);
  cudaStreamCreate(&stream), cudaStreamCreate(&second);
  cudaEventCreate(&event), cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
}

void memory() {
  prepare();
  SHOW(cudaFree(device + 4));
  SHOW(cudaFree(host));
  SHOW(cudaFree(pinned));
  SHOW(cudaFreeHost(device));
  SHOW(cudaFreeHost(host));
  SHOW(cudaFreeHost(managed));
  SHOW(cudaFreeHost(nullptr));
  SHOW(cudaFreeAsync(host, stream));
  SHOW(cudaFreeAsync(nullptr, stream));
  SHOW(cudaMalloc(&other, 0));
  SHOW(cudaMallocManaged(&other, 0));
  SHOW(cudaMallocManaged(&other, 4, 0));
  SHOW(cudaMallocHost(&other, 0));
  SHOW(cudaHostAlloc(&other, 4, 0x100));
  SHOW(cudaMallocPitch(&other, &size, 0, 4));
  SHOW(cudaHostRegister(host, 4096, 0));
  SHOW(cudaHostRegister(host, 4096, 0));
  SHOW(cudaHostUnregister(host + 16));
  SHOW(cudaHostUnregister(host));
  SHOW(cudaHostUnregister(host));
  SHOW(cudaHostRegister(pinned, 64, 0));
  SHOW(cudaHostRegister(host, 0, 0));
  SHOW(cudaHostUnregister(pinned));
  SHOW(cudaHostGetDevicePointer(&other, host, 0));
  SHOW(cudaHostGetDevicePointer(&other, pinned, 1));
  SHOW(cudaMemPrefetchAsync(device, 64, {cudaMemLocationTypeDevice, 0}, 0));
  SHOW(cudaMemPrefetchAsync(managed, 1 << 24, {cudaMemLocationTypeDevice, 0}, 0));
  SHOW(cudaMemAdvise(device, 64, cudaMemAdviseSetReadMostly, {cudaMemLocationTypeDevice, 0}));
  SHOW(cudaStreamAttachMemAsync(stream, device));
  SHOW(cudaGetSymbolAddress(reinterpret_cast<void**>(&other), symbol));
  SHOW(cudaFree(other));
}

void copies() {
  prepare();
  SHOW(cudaMemset(device, 0, 1025));
  SHOW(cudaMemset(nullptr, 0, 0));
  SHOW(cudaMemset(nullptr, 0, 4));
  SHOW(cudaMemset(host, 0, 4));
  SHOW(cudaMemset(pinned, 0, 4));
  SHOW(cudaMemset2D(device, 16, 0, 32, 2));
  SHOW(cudaMemset2D(device, 512, 0, 32, 3));
  SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(device, nullptr, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(nullptr, device, 4, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy(host, device, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(device, host, 4, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy(device, host, 4, cudaMemcpyDeviceToDevice));
  SHOW(cudaMemcpy(host, device, 4, cudaMemcpyDeviceToDevice));
  SHOW(cudaMemcpy(device, device + 512, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(device, device + 512, 4, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy(device, host, 4, cudaMemcpyHostToHost));
  SHOW(cudaMemcpy(host, host + 8, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(pinned, device, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(device, pinned, 4, cudaMemcpyDeviceToDevice));
  SHOW(cudaMemcpy(device, host, 4, static_cast<cudaMemcpyKind>(7)));
  SHOW(cudaMemcpy(device + 1020, host, 8, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpyAsync(pinned + 1020, device, 8, cudaMemcpyDeviceToHost, stream));
  SHOW(cudaMemcpy(host, managed, 2048, cudaMemcpyDefault));
  SHOW(cudaMemcpy2D(device, 16, host, 32, 32, 2, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy2D(device, 512, host, 32, 32, 3, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpyToSymbol(symbol, host, 20));
  SHOW(cudaMemcpyToSymbol(symbol, host, 8, 12));
  SHOW(cudaMemcpyToSymbol(symbol, host, 4, 0, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpyToSymbol(value, host, 4));
  SHOW(cudaMemcpyFromSymbol(host, "symbol", 4));
  SHOW(cudaMemcpy(symbol, host, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpyPeer(device, 0, device + 512, 5, 4));
  SHOW(cudaDeviceSynchronize());
}

void launches() {
  prepare();
  LAST(nothing<<<0, 1>>>());
  LAST(nothing<<<1, 1025>>>());
  LAST(nothing<<<1, dim3(1, 1, 65)>>>());
  LAST(bounded<<<1, 128>>>());
  LAST(roomy<<<1, 1, 49153>>>());
  SHOW(cudaFuncSetAttribute(roomy, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
  SHOW(cudaFuncSetAttribute(roomy, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
  SHOW((parent<<<1, 1>>>(1025, 128), take_status()));
  SHOW((parent<<<1, 1>>>(1, 65536), take_status()));
  SHOW(cudaFuncSetAttribute(roomy, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536));
  SHOW((parent<<<1, 1>>>(1, 65536), take_status()));
  SHOW((many_tails<<<1, 1>>>(), take_status()));
  SHOW((take<<<1, 1>>>(16 << 20), take_status()));
  SHOW(cudaFuncSetAttribute(rank, cudaFuncAttributeRequiredClusterWidth, 2));
  SHOW(cudaFuncSetAttribute(rank, cudaFuncAttributeRequiredClusterHeight, 1));
  SHOW(cudaFuncSetAttribute(rank, cudaFuncAttributeRequiredClusterDepth, 1));
  LAST(rank<<<4, 1>>>());
  SHOW(take_status());
  LAST(rank<<<3, 1>>>());
  SHOW(cudaLaunchKernel(reinterpret_cast<void*>(take_status), 1, 1, nullptr));
  SHOW(cudaLaunchKernel(touch, 1, 1, nullptr));
  SHOW(cudaLaunchCooperativeKernel(nothing, 100000, 32, nullptr));
  SHOW(cudaDeviceSynchronize());
}

void events_and_streams() {
  prepare();
  SHOW(cudaEventQuery(event));
  SHOW(cudaEventSynchronize(event));
  SHOW(cudaEventElapsedTime(&ms, event, event));
  cudaEventRecord(event), cudaEventRecord(untimed), cudaDeviceSynchronize();
  SHOW(cudaEventElapsedTime(&ms, event, untimed));
  SHOW(cudaEventRecord(nullptr));
  SHOW(cudaEventDestroy(nullptr));
  SHOW(cudaEventCreateWithFlags(&event, cudaEventInterprocess));
  SHOW(cudaEventCreateWithFlags(&event, 0x100));
  SHOW(cudaStreamCreateWithFlags(&second, 8));
  SHOW(cudaStreamCreateWithPriority(&second, 0, -100));
  SHOW(cudaStreamWaitEvent(stream, untimed, 8));
  SHOW(cudaStreamDestroy(nullptr));
  SHOW(cudaStreamAddCallback(stream, nullptr, nullptr, 0));
  SHOW(cudaSetDevice(-1));
  SHOW(cudaDeviceEnablePeerAccess(0, 0));
  SHOW(cudaDeviceSetLimit(cudaLimitStackSize, 1 << 20));
  SHOW(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
  SHOW(cudaSetDeviceFlags(0x1000));
}

#define CAPTURED(...)                                                                \
  (cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), SHOW((__VA_ARGS__)), \
   SHOW(cudaStreamEndCapture(stream, &graph)))

void graphs() {
  prepare();
  CAPTURED(cudaMalloc(&other, 4));
  CAPTURED(cudaMallocHost(&other, 4));
  CAPTURED(cudaFree(managed));
  CAPTURED(cudaDeviceSynchronize());
  CAPTURED(cudaStreamSynchronize(stream));
  CAPTURED(cudaMemset(device, 0, 4));
  CAPTURED(cudaMemcpyAsync(device, host, 4, cudaMemcpyHostToDevice, stream));
  CAPTURED(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CAPTURED(cudaEventRecord(event, stream), cudaEventQuery(event));
  CAPTURED(cudaEventRecord(event, stream), cudaStreamWaitEvent(second, event), cudaMemsetAsync(device, 0, 4, second));
  CAPTURED(cudaStreamAddCallback(stream, [](cudaStream_t, cudaError_t, void*) {}, nullptr, 0));
  SHOW(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal));
  CAPTURED(cudaMallocAsync(&other, 4, stream));
  SHOW(cudaGraphInstantiate(&executable, graph));
  cudaGraphExec_t twin;
  SHOW(cudaGraphInstantiate(&twin, graph));
  SHOW(cudaGraphLaunch(executable, stream));
  SHOW(cudaFreeAsync(other, stream));
  SHOW(cudaGraphLaunch(executable, stream));
  SHOW(cudaStreamSynchronize(stream));
  SHOW(cudaFree(other));
  SHOW(cudaGraphLaunch(nullptr, stream));
}

void pools_and_resets() {
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.maxSize = 32 << 20;
  cudaMemPool_t pool;
  SHOW(cudaMemPoolCreate(&pool, &properties));
  SHOW(cudaMallocFromPoolAsync(&other, 256 << 20, pool, nullptr));
  cudaDeviceGetDefaultMemPool(&pool, 0);
  SHOW(cudaMemPoolDestroy(pool));
  prepare();
  cudaDeviceSetLimit(cudaLimitStackSize, 4096);
  cudaMallocAsync(&other, 64, nullptr), cudaDeviceSynchronize();
  SHOW(cudaDeviceReset());
  SHOW((cudaDeviceGetLimit(&size, cudaLimitStackSize), size));
  SHOW(cudaFree(device));
  SHOW(cudaFreeHost(pinned));
  SHOW(cudaFree(other));
}

void driver() {
  CUcontext context, inner;
  CUdeviceptr memory;
  CUmodule module;
  cuInit(0), cuDeviceTotalMem(&size, 0);
  for (int turn = 0; turn < 4; ++turn) {
    cuCtxCreate(&context, nullptr, 0, 0);
    std::printf("a third of the device -> %d\n", cuMemAlloc(&memory, size / 3));
    cuCtxDestroy(context);
  }
  cuCtxCreate(&context, nullptr, 0, 0);
  SHOW(cuInit(1));
  SHOW(cuMemAlloc(&memory, 0));
  SHOW(cuMemAlloc(&memory, size_t{1} << 42));
  SHOW(cuMemAlloc(&memory, 64));
  SHOW(cuMemsetD32(memory + 2, 0, 1));
  SHOW(cuMemsetD16(memory + 1, 0, 1));
  SHOW(cuMemcpyHtoD(memory, host, 65));
  SHOW(cuModuleLoadData(&module, "no code"));
  SHOW(cuMemAddressReserve(&memory, 12345, 0, 0, 0));
  SHOW(cuMemAlloc(&memory, 64));
  cuCtxCreate(&inner, nullptr, 0, 0);
  SHOW(cuMemsetD8(memory, 0, 4));
  touch<<<1, 1>>>(reinterpret_cast<int*>(memory));
  SHOW(cudaDeviceSynchronize());
}

int main() {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  for (const auto group : {memory, copies, launches, events_and_streams, graphs, pools_and_resets, driver}) {
    if (fork() == 0) return alarm(30), group(), 0;
    int ended = 0;
    wait(&ended);
    std::printf("ended %d\n", ended);
  }
}
