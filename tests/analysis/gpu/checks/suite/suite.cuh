// Each kernel of the suite is two twins: kernel<true> has the fault that a "fault:" comment names on its line, and
// kernel<false> is correct. With no arguments a program runs all that can end. `PROGRAM correct` runs the correct
// twins, and `PROGRAM NAME faulty|correct` runs one.
#pragma once

#include <cstdio>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

constexpr int kLength = 4096;

// `in` counts up from 0, and the other two start as zeros.
using Kernel = void (*)(int* in, int* out, int* flags);

struct Arrays {
  int *in, *out, *flags;
};

struct Case {
  std::string name;
  Kernel faulty, correct;
  dim3 grid, block;
  std::function<void(Arrays&, bool faulty)> prepare = nullptr;
  int shared_bytes = 0;
  bool hangs = false, cooperative = false;
};

#define TWINS(kernel) #kernel, kernel<true>, kernel<false>

inline int* zeros() {
  int* array = nullptr;
  cudaMalloc(&array, kLength * sizeof(int));
  cudaMemset(array, 0, kLength * sizeof(int));
  return array;
}

inline void run(const Case& test, bool faulty) {
  std::vector<int> counting(kLength);
  std::iota(counting.begin(), counting.end(), 0);
  Arrays arrays{zeros(), zeros(), zeros()};
  cudaMemcpy(arrays.in, counting.data(), kLength * sizeof(int), cudaMemcpyHostToDevice);
  const Arrays first = arrays;
  if (test.prepare) test.prepare(arrays, faulty);

  const void* kernel = reinterpret_cast<const void*>(faulty ? test.faulty : test.correct);
  void* arguments[] = {&arrays.in, &arrays.out, &arrays.flags};
  if (test.cooperative) {
    cudaLaunchCooperativeKernel(kernel, test.grid, test.block, arguments, test.shared_bytes);
  } else {
    cudaLaunchKernel(kernel, test.grid, test.block, arguments, test.shared_bytes);
  }
  std::printf("%s %s %s\n", test.name.c_str(), faulty ? "faulty" : "correct",
              cudaGetErrorName(cudaDeviceSynchronize()));
  // A case may have freed or replaced an array.
  for (int* array : {first.in, first.out, first.flags, arrays.in, arrays.out}) {
    cudaPointerAttributes attributes{};
    if (cudaPointerGetAttributes(&attributes, array) == cudaSuccess && attributes.type == cudaMemoryTypeDevice)
      cudaFree(array);
  }
}

inline int run_cases(const std::vector<Case>& cases, int argc, char** argv) {
  for (const Case& test : cases) {
    if (argc == 3) {
      if (test.name == argv[1]) run(test, std::string(argv[2]) == "faulty");
      continue;
    }
    run(test, false);
    if (!test.hangs && argc == 1) run(test, true);
  }
  return 0;
}

__device__ inline int thread_in_grid() { return blockIdx.x * blockDim.x + threadIdx.x; }
