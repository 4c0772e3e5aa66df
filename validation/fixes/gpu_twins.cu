// Launches the twins at sizes that fill an H100.
//
//   gpu_twins NAME... slow|fixed    launches each kernel once, for an analysis
//   gpu_twins time                  prints the median time of every kernel in ns, on a card
#include <algorithm>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include "twin_kernels.cuh"

using Launch = std::function<void()>;

template <class... Parameters, class... Arguments>
Launch launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, Arguments... arguments) {
  return [=] { kernel<<<grid, block>>>(arguments...); };
}

#define TWIN(kernel, ...) \
  {#kernel, [](bool fixed) { return launch(fixed ? kernel<true> : kernel<false>, __VA_ARGS__); }}

constexpr unsigned kMillion = 1 << 20;

Launch add_and_clip(bool fixed) {
  float *a = array<float>(8 * kMillion), *b = array<float>(8 * kMillion), *out = array<float>(8 * kMillion);
  if (fixed) return launch(add<true>, 32768, 256, a, b, out);
  float* sums = array<float>(8 * kMillion);
  return [=] { add<false><<<32768, 256>>>(a, b, sums), clip<<<32768, 256>>>(sums, out); };
}

const std::vector<std::pair<std::string, Launch (*)(bool)>> kTwins = {
    TWIN(product, dim3(16, 64), dim3(32, 8), array<float>(512 * 512), array<float>(512 * 512), array<float>(512 * 512),
         512),
    TWIN(blur, dim3(128, 128), dim3(16, 16), array<float>(4 * kMillion), array<float>(4 * kMillion), 2048),
    TWIN(energy, 16384, 256, array<float>(32 * kMillion), array<float>(4 * kMillion), 4 * kMillion),
    TWIN(powers, 4096, 256, array<float>(kMillion), array<float>(12 * kMillion), kMillion),
    TWIN(row_sums, 512, 256, array<float>(16 * kMillion), array<float>(131072), 131072, 128),
    TWIN(transpose, dim3(64, 64), dim3(32, 8), array<float>(4 * kMillion), array<float>(4 * kMillion), 2048),
    TWIN(filter_state, 2048, 128, array<double>(2048), array<double>(2048 * 128), 64),
    TWIN(full_tile, 1024, 384, array<float>(32 * 384), array<float>(1024 * 384), 64),
    TWIN(substitute, 4096, 256, array<unsigned>(kMillion, true), array<unsigned>(kMillion)),
    TWIN(key_schedule, 1024, 256, array<unsigned>(kMillion / 4, true), array<unsigned>(8 * kMillion), kMillion / 4),
    TWIN(many_registers, 2048, 256, array<unsigned>(16 * kMillion), array<unsigned>(kMillion / 2), 24, 0),
    TWIN(tiny_blocks, fixed ? 8192 : 16384, fixed ? 64 : 32, array<unsigned>(16 * kMillion),
         array<unsigned>(kMillion / 2), 24),
    TWIN(few_blocks, fixed ? 1056 : 8, 256, array<float>(4 * kMillion), array<float>(4 * kMillion), 4 * kMillion),
    TWIN(histogram, 1024, 256, array<unsigned>(4 * kMillion, true), array<unsigned>(256), 4 * kMillion),
    TWIN(indexed_array, 2048, 128, array<unsigned>(kMillion / 4, true), array<unsigned>(kMillion / 4), 64),
    TWIN(spills, 1024, 256, array<unsigned>(64), array<unsigned>(kMillion / 4), 16),
    TWIN(row_norms, fixed ? 1024 : 32, 256, array<float>(8 * kMillion), array<float>(8192), 1024),
    TWIN(column_sums, fixed ? 64 : 8, fixed ? dim3(32, 32) : dim3(256), array<float>(4 * kMillion), array<float>(2048),
         2048, 2048),
    TWIN(forces, fixed ? 256 : 1024, 256, array<float>(kMillion / 4), array<float>(kMillion / 4), 256),
    TWIN(two_sums, 256, 256, array<float>(8 * kMillion), array<float>(128), array<float>(65536), array<float>(65536),
         128, 65536),
    TWIN(invert_bytes, fixed ? 2048 : 32768, 256, array<unsigned char>(8 * kMillion),
         array<unsigned char>(8 * kMillion)),
    TWIN(literals, 2048, 256, array<float>(kMillion / 2), 32),
    TWIN(waves, 2048, 256, array<float>(kMillion / 2), array<float>(kMillion / 2), 16),
    TWIN(digits, 2048, 256, array<unsigned>(kMillion / 2, true), array<unsigned>(kMillion / 2), 10),
    TWIN(ragged_rows, fixed ? 4096 : 128, 256, array<float>(2 * kMillion), array<float>(32768)),
    TWIN(two_paths, 1024, 256, array<float>(kMillion / 4), 512),
    TWIN(total, 1024, 256, array<float>(kMillion / 4), array<float>(1)),
    {"add_and_clip", add_and_clip},
};

float median_ns(const Launch& run) {
  cudaEvent_t start, end;
  cudaEventCreate(&start);
  cudaEventCreate(&end);
  constexpr int kBatch = 10;
  std::vector<float> times(11);
  for (float& time : times) {
    cudaEventRecord(start);
    for (int i = 0; i < kBatch; ++i) run();
    cudaEventRecord(end);
    cudaEventSynchronize(end);
    cudaEventElapsedTime(&time, start, end);
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2] * 1e6F / kBatch;
}

int main(int argc, char** argv) {
  const unsigned* boxes = array<unsigned>(1024, true);
  cudaMemcpyToSymbol(constant_boxes, boxes, sizeof constant_boxes, 0, cudaMemcpyDeviceToDevice);
  cudaMemcpyToSymbol(global_boxes, boxes, sizeof global_boxes, 0, cudaMemcpyDeviceToDevice);
  for (const auto& [name, prepare] : kTwins) {
    if (argc == 2) std::printf("%s,%.0f,%.0f\n", name.c_str(), median_ns(prepare(false)), median_ns(prepare(true)));
    if (argc > 2 && std::count(argv + 1, argv + argc, name) != 0) prepare(std::string(argv[argc - 1]) == "fixed")();
  }
  return cudaDeviceSynchronize() != cudaSuccess || cudaGetLastError() != cudaSuccess;
}
