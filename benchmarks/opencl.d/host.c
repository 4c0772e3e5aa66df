// host FILE KERNEL GROUPS RUNS wall|cpu: prints the best time of a launch in seconds, and the sum of two of its
// results.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kFloats = 1 << 22, kGroup = 256 };

static void check(cl_int status) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "OpenCL error %d\n", status);
  exit(1);
}

static double now(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int count, char** words) {
  static char text[1 << 16];
  static float numbers[kFloats];
  FILE* file = count == 6 ? fopen(words[1], "r") : NULL;
  if (file == NULL || fread(text, 1, sizeof text - 1, file) == 0) return 2;
  for (int i = 0; i < kFloats; ++i) numbers[i] = (float)(rand() % 4096) / 4096;

  cl_platform_id platform;
  cl_device_id device;
  check(clGetPlatformIDs(1, &platform, NULL));
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  const char* source = text;
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  check(clBuildProgram(program, 1, &device, "", NULL, NULL));
  cl_kernel kernel = clCreateKernel(program, words[2], NULL);
  cl_mem buffers[3];
  for (cl_uint i = 0; i < 3; ++i) {
    buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof numbers, numbers, NULL);
    check(clSetKernelArg(kernel, i, sizeof buffers[i], &buffers[i]));
  }

  const size_t local = kGroup, global = local * (size_t)atoi(words[3]);
  const clockid_t clock = words[5][0] == 'c' ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC;
  double best = 1e9;
  for (int run = atoi(words[4]); run > 0; --run) {
    // A changed input keeps a launch from being skipped as a repeat.
    const float changed = 1 / (float)(run + 1);
    check(clEnqueueWriteBuffer(queue, buffers[0], CL_TRUE, sizeof numbers - sizeof changed, sizeof changed, &changed, 0,
                               NULL, NULL));
    const double start = now(clock);
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
    check(clFinish(queue));
    const double took = now(clock) - start;
    if (took < best) best = took;
  }
  check(clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, 2 * sizeof(float), numbers, 0, NULL, NULL));
  printf("%.9f %.6g\n", best, numbers[0] + numbers[1]);
}
