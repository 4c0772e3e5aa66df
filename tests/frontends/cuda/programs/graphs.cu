// Builds, changes and launches graphs, shares memory with a child process, and signals a running kernel.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

__global__ void affine(int* value, int scale, int shift) { *value = *value * scale + shift; }

__global__ void add_when_told(const volatile int* message, int* value) {
  while (*message == 0) {
  }
  *value += *message;
}

int read(const int* value) {
  int copy = -1;
  cudaMemcpy(&copy, value, sizeof copy, cudaMemcpyDeviceToHost);
  return copy;
}

void explicit_graph(int* value) {
  int scale = 3, shift = 1;
  void* arguments[] = {&value, &scale, &shift};
  const cudaKernelNodeParams kernel{reinterpret_cast<void*>(affine), 1, 1, 0, arguments};
  const cudaMemsetParams fill{value, 4, 5, 4, 1, 1};
  cudaGraph_t graph, parent;
  cudaGraphNode_t late, early, child;
  cudaGraphExec_t executable, nested;

  // The edges decide the order, and the arguments are copied at once.
  cudaGraphCreate(&graph, 0);
  cudaGraphAddKernelNode(&late, graph, nullptr, 0, &kernel);
  cudaGraphAddMemsetNode(&early, graph, nullptr, 0, &fill);
  cudaGraphAddDependencies(graph, &early, &late, 1);
  scale = 10;
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, nullptr);
  std::printf("built %d\n", read(value));

  cudaGraphExecKernelNodeSetParams(executable, late, &kernel);
  cudaGraphLaunch(executable, nullptr);
  std::printf("changed %d\n", read(value));

  cudaGraphExecUpdateResultInfo result;
  cudaGraphExecUpdate(executable, graph, &result);
  cudaGraphNodeSetEnabled(executable, early, 0);
  cudaGraphLaunch(executable, nullptr);
  std::printf("updated %d\n", read(value));

  cudaGraphCreate(&parent, 0);
  cudaGraphAddChildGraphNode(&child, parent, nullptr, 0, graph);
  cudaGraphDestroy(graph);
  cudaGraphInstantiate(&nested, parent);
  cudaGraphLaunch(nested, nullptr);
  std::printf("nested %d\n", read(value));
  std::printf("%s\n", cudaGetErrorName(cudaGraphExecUpdate(executable, parent, &result)));
}

// Built with --default-stream per-thread, so the null stream can capture.
void captured_allocation(int* value) {
  int* scratch = nullptr;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal);
  cudaMallocAsync(&scratch, sizeof(int), nullptr);
  cudaMemcpyAsync(scratch, value, sizeof(int), cudaMemcpyDefault);
  affine<<<1, 1>>>(scratch, 2, 0);
  cudaMemcpyAsync(value, scratch, sizeof(int), cudaMemcpyDefault);
  cudaFreeAsync(scratch, nullptr);
  cudaStreamEndCapture(nullptr, &graph);
  cudaGraphInstantiate(&executable, graph);
  for (int i = 0; i < 3; ++i) cudaGraphLaunch(executable, nullptr);
  std::printf("captured %d\n", read(value));
}

int add_in_child(int channel) {
  cudaIpcMemHandle_t handle;
  if (::read(channel, &handle, sizeof handle) != sizeof handle) return 1;
  void* opened = nullptr;
  cudaIpcOpenMemHandle(&opened, handle, cudaIpcMemLazyEnablePeerAccess);
  affine<<<1, 1>>>(static_cast<int*>(opened), 1, 1000);
  return cudaIpcCloseMemHandle(opened);
}

void shared_with_child(int* value, int channel) {
  cudaIpcMemHandle_t handle;
  cudaIpcGetMemHandle(&handle, value);
  if (write(channel, &handle, sizeof handle) == sizeof handle) wait(nullptr);
  std::printf("shared %d\n", read(value));
}

void told_after_the_launch(int* value) {
  int* message = nullptr;
  cudaMallocHost(&message, sizeof(int));
  *message = 0;
  add_when_told<<<1, 1>>>(message, value);
  affine<<<1, 1>>>(value, 2, 0);
  *message = 2;
  std::printf("told %d\n", read(value));
}

int main() {
  // A child can use CUDA only if it was forked before its parent's first call.
  int channel[2];
  if (pipe(channel) != 0) return 1;
  if (fork() == 0) {
    close(channel[1]);
    _exit(add_in_child(channel[0]));
  }
  int* value = nullptr;
  cudaMalloc(&value, sizeof(int));
  explicit_graph(value);
  captured_allocation(value);
  shared_with_child(value, channel[1]);
  told_after_the_launch(value);
  return cudaFree(value);
}
