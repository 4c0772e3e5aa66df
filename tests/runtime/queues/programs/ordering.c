// With no argument, each marked line gets its error. With "fixed" the program is correct, and with "stuck" it waits for
// an event that it never sets.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kWords = 1 << 14 };

int main(int count, char** words) {
  const int fixed = count > 1;
  const char* source = "kernel void next(global int* a) { a[get_global_id(0)] += 1; }";
  const cl_queue_properties any_order[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
  const size_t size = kWords;
  const int zero = 0;
  cl_platform_id platform;
  cl_device_id device;
  cl_event launched;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  cl_command_queue loose = clCreateCommandQueueWithProperties(context, device, any_order, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  clBuildProgram(program, 0, NULL, "", NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "next", NULL);
  cl_mem buffer = clCreateBuffer(context, 0, 4 * size, NULL, NULL);
  clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
  clEnqueueFillBuffer(queue, buffer, &zero, 4, 0, 4 * size, 0, NULL, NULL);
  if (fixed && strcmp(words[1], "stuck") == 0) {
    cl_event never = clCreateUserEvent(context, NULL);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, NULL, 1, &never, NULL);
  }
  clFinish(queue);  // The stuck program ends here.

  int* host = calloc(size, 4);
  clEnqueueNDRangeKernel(loose, kernel, 1, NULL, &size, NULL, 0, NULL, &launched);
  const cl_event* after = fixed ? &launched : NULL;
  clEnqueueReadBuffer(loose, buffer, CL_TRUE, 0, 4, host, fixed, after, NULL);  // expect: missing-synchronization
  clFinish(loose);

  clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 4 * size, host, 0, NULL, NULL);
  if (fixed) clFinish(queue);
  printf("%d", host[kWords / 2]);  // expect: missing-synchronization

  static int small;
  clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 4, &small, 0, NULL, NULL);
  if (fixed) clFinish(queue);
  printf(" %d", small);

  int* mapped = clEnqueueMapBuffer(queue, buffer, CL_FALSE, CL_MAP_READ | CL_MAP_WRITE, 0, 4, 0, NULL, NULL, NULL);
  if (fixed) clFinish(queue);
  *mapped = 10;  // expect: missing-synchronization
  if (fixed) clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL);
  clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, NULL, 0, NULL, NULL);  // expect: missing-synchronization
  clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &small, 0, NULL, NULL);
  printf(" %d\n", small);

  clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, 4 * size + !fixed, host, 0, NULL, NULL);  // expect: failed-call
  clEnqueueReadBuffer(queue, buffer, fixed, 0, 4, &small, 0, NULL, NULL);  // expect: missing-synchronization
}
