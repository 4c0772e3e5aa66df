// Whole programs whose time is in their launches, copies and allocations, each with a fixed form. A line of output is
// a program, its form, and the microseconds between two events around its work.
//
//   programs RUNS             every program and form; the median of RUNS runs
//   programs 1 NAME FORM      one of them; FORM is "slow" or "fixed"
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

constexpr auto kUp = cudaMemcpyHostToDevice, kDown = cudaMemcpyDeviceToHost;

__global__ void scale(float* data) { data[blockIdx.x * blockDim.x + threadIdx.x] *= 1.5f; }
__global__ void blend(const float* in, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = 0.5f * in[i] + 1;
}
__global__ void sum_of_four(const float4* in, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 four = in[i];
  out[i] = four.x + four.y + four.z + four.w;
}
__global__ void row_sums(const float* in, float* out) {
  float sum = 0;
  for (int k = threadIdx.x; k < 256; k += 32) sum += in[blockIdx.x * 256 + k];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(0xffffffff, sum, step);
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}
__global__ void iterate(float* data, int turns) {
  float x = data[blockIdx.x * blockDim.x + threadIdx.x];
  for (int i = 0; i < turns; ++i) x = x * x * 0.25f + 0.5f;
  data[blockIdx.x * blockDim.x + threadIdx.x] = x;
}
__global__ void doze(int times) {
  for (int i = 0; i < times; ++i) __nanosleep(50000);
}

// Owns what a program sets up before its first event.
struct Run {
  ~Run() {
    for (void* memory : on_device) cudaFree(memory);
    for (void* memory : pinned) cudaFreeHost(memory);
    for (cudaStream_t stream : streams) cudaStreamDestroy(stream);
  }
  float* device(size_t floats) {
    cudaMalloc(&on_device.emplace_back(), 4 * floats);
    cudaMemset(on_device.back(), 0, 4 * floats);
    return static_cast<float*>(on_device.back());
  }
  float* managed(size_t floats) {
    cudaMallocManaged(&on_device.emplace_back(), 4 * floats);
    return static_cast<float*>(memset(on_device.back(), 0, 4 * floats));
  }
  float* host(size_t floats, bool pin) {
    if (!pin) return pageable.emplace_back(floats, 1.0f).data();
    cudaMallocHost(&pinned.emplace_back(), 4 * floats);
    return static_cast<float*>(memset(pinned.back(), 0, 4 * floats));
  }
  cudaStream_t stream() {
    cudaStreamCreate(&streams.emplace_back());
    return streams.back();
  }
  void start() {
    cudaEventCreate(&first), cudaEventCreate(&last);
    cudaDeviceSynchronize();
    cudaEventRecord(first);
  }
  float microseconds() {
    float ms = 0;
    cudaEventRecord(last), cudaEventSynchronize(last), cudaEventElapsedTime(&ms, first, last);
    return 1000 * ms;
  }

  bool fixed;
  std::vector<void*> on_device, pinned;
  std::vector<std::vector<float>> pageable;
  std::vector<cudaStream_t> streams;
  cudaEvent_t first, last;
};

void launch_for_each_row(Run& run) {
  float *in = run.device(512 * 256), *out = run.device(512);
  run.start();
  if (run.fixed) return row_sums<<<512, 32>>>(in, out);
  for (int row = 0; row < 512; ++row) row_sums<<<1, 32>>>(in + 256 * row, out + row);
}

void launch_and_wait_for_each_tile(Run& run) {
  float* data = run.device(200 * 1024);
  run.start();
  if (run.fixed) return scale<<<800, 256>>>(data);
  for (int tile = 0; tile < 200; ++tile) scale<<<4, 256>>>(data + 1024 * tile), cudaDeviceSynchronize();
}

void chain_of_short_steps(Run& run) {
  float *a = run.device(2048), *b = run.device(2048);
  const cudaStream_t stream = run.stream();
  const auto steps = [&](int count) {
    for (int step = 0; step < count; ++step) blend<<<8, 256, 0, stream>>>(a, b), std::swap(a, b);
  };
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), steps(50), cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  run.start();
  if (!run.fixed) return steps(1000);
  for (int turn = 0; turn < 20; ++turn) cudaGraphLaunch(executable, stream);
}

void rows(Run& run, bool pin, cudaMemcpyKind kind, int count, int width) {
  float *host = run.host(count * width, pin), *data = run.device(count * width);
  run.start();
  const int step = run.fixed ? count * width : width;
  if (kind == kDown) scale<<<count * width / 256, 256>>>(data);
  for (int at = 0; at < count * width; at += step) {
    kind == kUp ? cudaMemcpy(data + at, host + at, 4 * step, kind) : cudaMemcpy(host + at, data + at, 4 * step, kind);
  }
  if (kind == kUp) scale<<<count * width / 256, 256>>>(data);
}
void upload_pinned_rows(Run& run) { rows(run, true, kUp, 1024, 256); }
void upload_pageable_rows(Run& run) { rows(run, false, kUp, 2048, 64); }
void download_pageable_rows(Run& run) { rows(run, false, kDown, 512, 512); }

void upload_rows_in_a_stream(Run& run) {
  float *host = run.host(1 << 18, true), *data = run.device(1 << 18);
  const cudaStream_t stream = run.stream();
  run.start();
  const int step = run.fixed ? 1 << 18 : 256;
  for (int at = 0; at < 1 << 18; at += step) cudaMemcpyAsync(data + at, host + at, 4 * step, kUp, stream);
  scale<<<1024, 256, 0, stream>>>(data);
}

void upload_frames(Run& run) {
  const int n = 1 << 21;
  float *host = run.host(n, run.fixed), *frame = run.device(n), *grey = run.device(n / 4);
  run.start();
  for (int number = 0; number < 6; ++number) {
    host[n / 2] = number;
    cudaMemcpy(frame, host, 4 * n, kUp);
    sum_of_four<<<n / 1024, 256>>>(reinterpret_cast<float4*>(frame), grey);
  }
}

void download_frames(Run& run) {
  const int n = 1 << 19;
  float *host = run.host(n, run.fixed), *frame = run.device(n);
  run.start();
  for (int number = 0; number < 8; ++number) {
    blend<<<n / 256, 256>>>(frame, frame);
    cudaMemcpy(host, frame, 4 * n, kDown);
    if (host[n / 2] < 0) abort();
  }
}

void round_trips(Run& run) {
  const int n = 1 << 16;
  float *host = run.host(n, run.fixed), *data = run.device(n);
  run.start();
  for (int step = 0; step < 30; ++step) {
    cudaMemcpy(data, host, 4 * n, kUp);
    scale<<<n / 256, 256>>>(data);
    cudaMemcpy(host, data, 4 * n, kDown);
    host[n / 2] += 1;
  }
}

void upload_constants_each_step(Run& run) {
  const int n = 1 << 20;
  float *host = run.host(n, true), *table = run.device(n), *out = run.device(n / 4);
  run.start();
  for (int step = 0; step < 12; ++step) {
    if (step == 0 || !run.fixed) cudaMemcpy(table, host, 4 * n, kUp);
    sum_of_four<<<n / 1024, 256>>>(reinterpret_cast<float4*>(table), out);
  }
}

void download_unread_state(Run& run) {
  const int n = 1 << 18;
  float *host = run.host(n, true), *state = run.device(n);
  run.start();
  for (int step = 0; step < 20; ++step) {
    blend<<<n / 256, 256>>>(state, state);
    if (step == 19 || !run.fixed) cudaMemcpy(host, state, 4 * n, kDown);
  }
  if (host[n / 2] < 0) abort();
}

void scratch(Run& run, size_t bytes, int steps, bool pooled) {
  float *state = run.device(1 << 14), *room = run.fixed ? run.device(bytes / 4) : nullptr;
  run.start();
  for (int step = 0; step < steps; ++step) {
    if (!run.fixed) pooled ? cudaMallocAsync(&room, bytes, nullptr) : cudaMalloc(&room, bytes);
    blend<<<64, 256>>>(state, room), blend<<<64, 256>>>(room, state);
    if (!run.fixed) pooled ? cudaFreeAsync(room, nullptr) : cudaFree(room);
    if (pooled) cudaDeviceSynchronize();
  }
}
void large_scratch_each_step(Run& run) { scratch(run, 32 << 20, 30, false); }
void small_scratch_each_step(Run& run) { scratch(run, 1 << 16, 100, false); }
void pooled_scratch_each_step(Run& run) { scratch(run, 4 << 20, 30, true); }

void pinned_buffer_each_step(Run& run) {
  const int n = 1 << 16;
  float *state = run.device(n), *host = run.fixed ? run.host(16 * n, true) : nullptr;
  run.start();
  for (int step = 0; step < 12; ++step) {
    if (!run.fixed) cudaMallocHost(&host, 64 * n);
    blend<<<n / 256, 256>>>(state, state);
    cudaMemcpy(host, state, 4 * n, kDown);
    if (host[n / 2] < 0) abort();
    if (!run.fixed) cudaFreeHost(host);
  }
}

void managed_turns(Run& run, int n, int steps) {
  float* data = run.managed(n);
  run.start();
  for (int step = 0; step < steps; ++step) {
    scale<<<n / 256, 256>>>(data);
    if (run.fixed) continue;
    cudaDeviceSynchronize();
    for (int i = 0; i < n; i += 1024) data[i] += 1;
  }
}
void managed_array_in_turns(Run& run) { managed_turns(run, 1 << 20, 6); }
void managed_page_in_turns(Run& run) { managed_turns(run, 1024, 50); }

void managed_without_prefetch(Run& run) {
  const int n = 1 << 22;
  float *data = run.managed(n), *out = run.device(n / 4);
  run.start();
  if (run.fixed) cudaMemPrefetchAsync(data, 4 * n, {cudaMemLocationTypeDevice, 0}, 0);
  sum_of_four<<<n / 1024, 256>>>(reinterpret_cast<float4*>(data), out);
}

void reread_pinned_input(Run& run) {
  const int n = 1 << 20;
  float *host = run.host(n, true), *copy = run.device(n), *out = run.device(n / 4);
  run.start();
  if (run.fixed) cudaMemcpy(copy, host, 4 * n, kUp);
  for (int step = 0; step < 8; ++step)
    sum_of_four<<<n / 1024, 256>>>(reinterpret_cast<float4*>(run.fixed ? copy : host), out);
}

void update_pinned_state(Run& run) {
  const int n = 1 << 18;
  float *host = run.host(n, true), *copy = run.device(n);
  run.start();
  if (run.fixed) cudaMemcpy(copy, host, 4 * n, kUp);
  for (int step = 0; step < 12; ++step) scale<<<n / 256, 256>>>(run.fixed ? copy : host);
  if (run.fixed) cudaMemcpy(host, copy, 4 * n, kDown);
}

void narrow_kernels_in_one_stream(Run& run) {
  float* data = run.device(8 * 64);
  for (int i = 0; i < 8; ++i) run.stream();
  run.start();
  for (int i = 0; i < 8; ++i) iterate<<<2, 32, 0, run.streams[run.fixed ? i : 0]>>>(data + 64 * i, 40000);
}

void full_kernels_in_streams(Run& run) {
  const int n = 132 * 1024;
  float* data = run.device(4 * n);
  for (int i = 0; i < 4; ++i) run.stream();
  run.start();
  for (int i = 0; i < 4; ++i) iterate<<<n / 256, 256, 0, run.streams[run.fixed ? i : 0]>>>(data + n * i, 600);
}

void chunks_in_one_stream(Run& run) {
  const int n = 1 << 20;
  float *host = run.host(8 * n, true), *data = run.device(8 * n);
  for (int i = 0; i < 4; ++i) run.stream();
  run.start();
  for (int i = 0; i < 8; ++i) {
    const cudaStream_t stream = run.streams[run.fixed ? i % 4 : 0];
    cudaMemcpyAsync(data + n * i, host + n * i, 4 * n, kUp, stream);
    iterate<<<2, 32, 0, stream>>>(data + n * i, 15000);
    cudaMemcpyAsync(host + n * i, data + n * i, 4 * n, kDown, stream);
  }
}

void sleeps_in_one_stream(Run& run) {
  for (int i = 0; i < 4; ++i) run.stream();
  run.start();
  for (int i = 0; i < 4; ++i) doze<<<1, 32, 0, run.streams[run.fixed ? i : 0]>>>(10);
}

#define PROGRAM(name) {#name, name}
const std::pair<std::string, void (*)(Run&)> kPrograms[] = {PROGRAM(launch_for_each_row),
                                                            PROGRAM(launch_and_wait_for_each_tile),
                                                            PROGRAM(chain_of_short_steps),
                                                            PROGRAM(upload_pinned_rows),
                                                            PROGRAM(upload_pageable_rows),
                                                            PROGRAM(download_pageable_rows),
                                                            PROGRAM(upload_rows_in_a_stream),
                                                            PROGRAM(upload_frames),
                                                            PROGRAM(download_frames),
                                                            PROGRAM(round_trips),
                                                            PROGRAM(upload_constants_each_step),
                                                            PROGRAM(download_unread_state),
                                                            PROGRAM(large_scratch_each_step),
                                                            PROGRAM(small_scratch_each_step),
                                                            PROGRAM(pooled_scratch_each_step),
                                                            PROGRAM(pinned_buffer_each_step),
                                                            PROGRAM(managed_array_in_turns),
                                                            PROGRAM(managed_page_in_turns),
                                                            PROGRAM(managed_without_prefetch),
                                                            PROGRAM(reread_pinned_input),
                                                            PROGRAM(update_pinned_state),
                                                            PROGRAM(narrow_kernels_in_one_stream),
                                                            PROGRAM(full_kernels_in_streams),
                                                            PROGRAM(chunks_in_one_stream),
                                                            PROGRAM(sleeps_in_one_stream)};

int main(int count, char** words) {
  for (const auto& [name, program] : kPrograms) {
    for (const std::string form : {"slow", "fixed"}) {
      if (count > 3 && (name != words[2] || form != words[3])) continue;
      std::vector<float> times;
      for (int i = 0; i < (count > 1 ? atoi(words[1]) : 1); ++i) {
        Run run{form == "fixed"};
        program(run);
        times.push_back(run.microseconds());
      }
      std::sort(times.begin(), times.end());
      printf("%s,%s,%.1f\n", name.c_str(), form.c_str(), times[times.size() / 2]);
    }
  }
  return cudaGetLastError();
}
