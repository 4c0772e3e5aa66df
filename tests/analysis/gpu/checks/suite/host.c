// Launches kernels of kernels.cl: host FILE faulty|correct NAME...
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <string.h>

enum { kLength = 256, kGroup = 64, kLongestSource = 1 << 16 };

static cl_int launch(cl_context context, cl_command_queue queue, cl_kernel kernel) {
  int counting[kLength], zeros[kLength] = {0};
  for (int i = 0; i < kLength; ++i) counting[i] = i;
  const cl_mem arrays[] = {clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof counting, counting, NULL),
                           clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL),
                           clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof zeros, NULL, NULL)};
  for (cl_uint i = 0; i < 3; ++i) clSetKernelArg(kernel, i, sizeof(cl_mem), &arrays[i]);
  const size_t length = kLength, group = kGroup;
  const cl_int status = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &length, &group, 0, NULL, NULL);
  for (cl_uint i = 0; i < 3; ++i) clReleaseMemObject(arrays[i]);
  return status != CL_SUCCESS ? status : clFinish(queue);
}

int main(int argc, char** argv) {
  static char source[kLongestSource];
  FILE* file = argc > 3 ? fopen(argv[1], "r") : NULL;
  if (file == NULL || fread(source, 1, sizeof source - 1, file) == 0) return 2;
  fclose(file);

  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  const char* text = source;
  cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
  const char* options = strcmp(argv[2], "faulty") == 0 ? "-cl-std=CL3.0 -DFAULTY=1" : "-cl-std=CL3.0 -DFAULTY=0";
  if (clBuildProgram(program, 1, &device, options, NULL, NULL) != CL_SUCCESS) return 3;
  for (int i = 3; i < argc; ++i) {
    printf("%s %s %d\n", argv[i], argv[2], launch(context, queue, clCreateKernel(program, argv[i], NULL)));
  }
  return 0;
}
