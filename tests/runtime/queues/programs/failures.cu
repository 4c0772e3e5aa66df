// Its argument names a way to fail.
#include <aio.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <mutex>
#include <string>

__global__ void touch(int* memory) { *memory = 1; }  // The freed memory.
__global__ void positive(int n) { assert(n > 0); }
__global__ void give_up() { __trap(); }
__global__ void wait_for(volatile int* flag) {
  while (*flag == 0) {
  }
}

void misuse() {
  char host[256] = {}, *device, *too_much;
  cudaMalloc(&device, 128);
  cudaMalloc(&too_much, size_t{1} << 45);
  cudaSetDevice(1);
  cudaMemcpy(device, host, 256, cudaMemcpyHostToDevice);  // expect: failed-call
  cudaFree(device);
  cudaFree(device);                    // expect: failed-call
  positive<<<dim3(1, 70000), 1>>>(1);  // expect: refused-launch

  cudaStream_t stream;
  cudaStreamCreate(&stream);
  const auto capture = [&](auto work) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), work(), cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    return executable;
  };
  int* memory;
  const cudaGraphExec_t keeps = capture([&] { cudaMallocAsync(&memory, 4, stream); });
  cudaGraphLaunch(keeps, stream);
  cudaGraphLaunch(keeps, stream);  // expect: failed-call
  const auto uses_after_free = [&] {
    cudaMallocAsync(&memory, 4, stream), cudaFreeAsync(memory, stream), touch<<<1, 1, 0, stream>>>(memory);
  };
  cudaGraphLaunch(capture(uses_after_free), stream);
  positive<<<1, 1>>>(0);
}

// None of these fails.
void system_calls() {
  int *memory, ends[2], copy = 0;
  cudaMallocManaged(&memory, 4096);
  const auto on_the_device = [&] { return touch<<<1, 1>>>(memory), cudaDeviceSynchronize(), memory; };
  assert(stat("/", reinterpret_cast<struct stat*>(on_the_device())) == 0);
  assert(getcwd(reinterpret_cast<char*>(on_the_device()), 4096) != nullptr);
  assert(pipe(on_the_device()) == 0 && pipe(ends) == 0);
  const iovec part{on_the_device(), sizeof copy};
  assert(vmsplice(ends[1], &part, 1, 0) == sizeof copy && read(ends[0], &copy, sizeof copy) == sizeof copy &&
         copy == 1);
  aiocb request{};
  request.aio_fildes = ends[1], request.aio_buf = on_the_device(), request.aio_nbytes = sizeof copy;
  const aiocb* const requests[] = {&request};
  assert(aio_write(&request) == 0 && aio_suspend(requests, 1, nullptr) == 0 && aio_return(&request) == sizeof copy);
}

int main(int, char** words) {
  const std::string way = words[1];
  if (way == "misuse") misuse();
  if (way == "system-calls") system_calls();
  if (way == "trap") give_up<<<1, 1>>>();
  if (way == "flag") {
    int* flag;
    cudaMallocHost(&flag, 4);
    *flag = 0;
    wait_for<<<1, 1>>>(flag);
  }
  static std::mutex mutex;
  if (way == "lock") {
    mutex.lock();
    cudaLaunchHostFunc(nullptr, [](void*) { mutex.lock(); }, nullptr);
  }
  puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
