// With no argument, each marked line gets its error. With one, the program is correct and gets none.
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>

bool fixed;
cudaStream_t first, second;
volatile int sink;

__global__ void fill(int* out, int value) { out[blockIdx.x * blockDim.x + threadIdx.x] = value; }
__global__ void twice(const int* in, int* out) { out[threadIdx.x] = 2 * in[threadIdx.x]; }
__global__ void every_other(char* out) { out[2 * threadIdx.x] = 1; }
__global__ void count(int* total) { atomicAdd(total, 1); }
__global__ void wait_for(volatile int* flag, const int* in, int* out) {
  while (*flag == 0) {
  }
  __threadfence();
  *out = *in;
}
__global__ void publish(int* data, volatile int* flag) {
  *data = 7;
  __threadfence_system();
  *flag = 1;
}
__global__ void work_until(volatile int* stop, int* turns) {
  while (*stop == 0) atomicAdd(turns, 1);
}

int* on_device(int words = 1024) {
  int* memory;
  cudaMalloc(&memory, 4 * words);
  cudaMemset(memory, 0, 4 * words);
  cudaDeviceSynchronize();
  return memory;
}
int* pinned(int words = 1024) {
  int* memory;
  cudaMallocHost(&memory, 4 * words);
  return static_cast<int*>(memset(memory, 0, 4 * words));
}
void check(const char* what, bool holds) {
  if (!holds) printf("wrong: %s\n", what);
}

void host_reads_an_asynchronous_copy() {
  int *values = on_device(), *result = pinned();
  cudaMemcpyAsync(result, values, 4, cudaMemcpyDeviceToHost, first);
  usleep(2000);
  if (fixed) cudaStreamSynchronize(first);
  sink = *result;  // expect: missing-synchronization
}

void host_overwrites_the_source_of_a_copy() {
  int *values = on_device(), *staging = pinned();
  cudaMemcpyAsync(values, staging, 4096, cudaMemcpyHostToDevice, first);
  sink = staging[3];
  if (fixed) cudaStreamSynchronize(first);
  memset(staging, 1, 4096 + sink);  // expect: missing-synchronization
  sink = 0;
}

void host_reads_managed_memory() {
  int* total;
  cudaMallocManaged(&total, 4);
  *total = 0;
  count<<<1, 32>>>(total);
  if (fixed) cudaDeviceSynchronize();
  sink = *total;  // expect: missing-synchronization
}

void host_waits_for_one_stream_of_two() {
  int* results = pinned();
  fill<<<1, 1, 0, first>>>(results, 1);
  fill<<<1, 1, 0, second>>>(results + 1, 2);
  cudaStreamSynchronize(first);
  if (fixed) cudaStreamSynchronize(second);
  sink = results[0];
  sink = results[1];  // expect: missing-synchronization
}

void host_writes_a_result_to_a_file() {
  int* results = pinned();
  const int file = open("/dev/null", O_WRONLY);
  fill<<<1, 32, 0, first>>>(results, 1);
  if (fixed) cudaStreamSynchronize(first);
  check("write", write(file, results, 128) == 128);  // expect: missing-synchronization
}

void default_stream_passes_a_non_blocking_one() {
  int *out = on_device(), host[32];
  fill<<<1, 32, 0, first>>>(out, 1);
  if (fixed) cudaStreamSynchronize(first);
  cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);  // expect: missing-synchronization
}

void kernels_in_two_streams() {
  int *middle = on_device(), *out = on_device();
  cudaEvent_t done;
  cudaEventCreate(&done);
  fill<<<1, 32, 0, first>>>(middle, 1);
  cudaEventRecord(done, first);
  if (fixed) cudaStreamWaitEvent(second, done);
  twice<<<1, 32, 0, second>>>(middle, out);  // expect: missing-synchronization
}

void graph_lacks_an_edge() {
  int *middle = on_device(), *out = on_device();
  cudaEvent_t fork, join;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaEventCreate(&fork), cudaEventCreate(&join);
  cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
  cudaEventRecord(fork, first);
  fill<<<1, 32, 0, first>>>(middle, 1);
  if (fixed) cudaEventRecord(fork, first);
  cudaStreamWaitEvent(second, fork);
  twice<<<1, 32, 0, second>>>(middle, out);  // expect: missing-synchronization
  cudaEventRecord(join, second), cudaStreamWaitEvent(first, join);
  cudaStreamEndCapture(first, &graph);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, first);
}

void freed_in_another_stream() {
  int* scratch;
  cudaMallocAsync(&scratch, 128, first);
  fill<<<1, 32, 0, first>>>(scratch, 1);
  cudaFreeAsync(scratch, fixed ? first : second);  // expect: missing-synchronization
}

void each_frame_keeps_a_buffer() {
  for (int frame = 0; frame < 10; ++frame) {
    int* depth;
    cudaMalloc(&depth, 1024);  // expect: memory-leak
    fill<<<1, 32>>>(depth, frame);
    if (fixed) cudaFree(depth);
  }
}

// The rest are correct either way.

void buffers_are_held_until_the_end() {
  int* layers[10];
  for (int*& layer : layers) cudaMalloc(&layer, 1024), fill<<<1, 32>>>(layer, 1);
  for (int* layer : layers) twice<<<1, 32>>>(layer, layer);
}

void streams_interleave_their_bytes() {
  int *bytes = on_device(), *total = on_device();
  every_other<<<1, 64, 0, first>>>(reinterpret_cast<char*>(bytes));
  every_other<<<1, 64, 0, second>>>(reinterpret_cast<char*>(bytes) + 1);
  count<<<1, 32, 0, first>>>(total), count<<<1, 32, 0, second>>>(total);
}

void kernels_wait_for_each_other() {
  int *memory = on_device(), result = 0;
  wait_for<<<1, 1, 0, first>>>(memory, memory + 1, memory + 2);
  publish<<<1, 1, 0, second>>>(memory + 1, memory);
  cudaDeviceSynchronize();
  cudaMemcpy(&result, memory + 2, 4, cudaMemcpyDeviceToHost);
  check("what one kernel told another", result == 7);
}

void host_polls_a_flag() {
  int* memory = pinned();
  publish<<<1, 1, 0, first>>>(memory + 1, memory);
  while (*static_cast<volatile int*>(memory) == 0) {
  }
  check("what a kernel told the host", memory[1] == 7);
}

void another_thread_signals_a_kernel() {
  int* memory = pinned();
  wait_for<<<1, 1, 0, first>>>(memory, memory + 1, memory + 2);
  check("a query of a waiting kernel",
        cudaStreamQuery(first) == cudaErrorNotReady && cudaGetLastError() == cudaSuccess);
  std::thread signaller([=] { usleep(200000), memory[1] = 9, __atomic_store_n(memory, 1, __ATOMIC_RELEASE); });
  check("the wait", cudaStreamSynchronize(first) == cudaSuccess && memory[2] == 9);
  signaller.join();
}

void host_stops_a_working_kernel() {
  int *stop = pinned(), *turns = on_device();
  work_until<<<1, 1, 0, first>>>(stop, turns);
  *static_cast<volatile int*>(stop) = 1;
  while (cudaStreamQuery(first) == cudaErrorNotReady) {
  }
}

void host_function_takes_the_callers_lock() {
  static std::mutex mutex;
  int *values = pinned(), *out = pinned(), staged = 5, *copy = on_device();
  {
    const std::lock_guard lock(mutex);
    cudaLaunchHostFunc(
        first, [](void* data) { std::lock_guard<std::mutex>{mutex}, *static_cast<int*>(data) = 4; }, values);
    twice<<<1, 1, 0, first>>>(values, out);
    cudaMemcpyAsync(copy, &staged, 4, cudaMemcpyHostToDevice, first);
    staged = 0;
  }
  cudaMemcpyAsync(&staged, copy, 4, cudaMemcpyDeviceToHost, first);
  check("work behind a host function", *out == 8 && staged == 5);
}

sigjmp_buf recovery;

void program_has_its_own_handler_and_system_calls() {
  int *managed, *shared_page = pinned(), zeros = open("/dev/zero", O_RDONLY);
  cudaMallocManaged(&managed, 1 << 18);
  const auto on_the_device = [&] { fill<<<256, 256>>>(managed, 3), cudaDeviceSynchronize(); };
  on_the_device();
  signal(SIGSEGV, [](int) { siglongjmp(recovery, 1); });
  check("managed memory after a handler is set", managed[0] == 3);
  const bool has_faulted = sigsetjmp(recovery, 1) != 0;
  if (!has_faulted) sink = *static_cast<volatile int*>(nullptr);
  check("the program's handler", has_faulted && signal(SIGSEGV, SIG_DFL) != SIG_DFL);

  on_the_device();
  check("read", read(zeros, managed, 1 << 18) == 1 << 18 && managed[65535] == 0);
  on_the_device();
  check("fwrite", fwrite(managed, 4, 1 << 16, tmpfile()) == 1 << 16);
  on_the_device();
  std::thread([&] {
    sigset_t all;
    sigfillset(&all), pthread_sigmask(SIG_BLOCK, &all, nullptr);
    check("a thread that blocks signals", managed[40000] == 3);
  }).join();
  fill<<<1, 32, 0, first>>>(shared_page, 1);
  check("read beside a kernel's bytes", read(zeros, shared_page + 32, 64) == 64);
}

int main(int count, char**) {
  fixed = count > 1;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  for (const auto test :
       {host_reads_an_asynchronous_copy, host_overwrites_the_source_of_a_copy, host_reads_managed_memory,
        host_waits_for_one_stream_of_two, host_writes_a_result_to_a_file, default_stream_passes_a_non_blocking_one,
        kernels_in_two_streams, graph_lacks_an_edge, freed_in_another_stream, each_frame_keeps_a_buffer,
        buffers_are_held_until_the_end, streams_interleave_their_bytes, kernels_wait_for_each_other, host_polls_a_flag,
        another_thread_signals_a_kernel, host_stops_a_working_kernel, host_function_takes_the_callers_lock,
        program_has_its_own_handler_and_system_calls}) {
    test();
    check("the status", cudaDeviceSynchronize() == cudaSuccess);
  }
  puts("done");
}
