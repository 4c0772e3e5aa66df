// Overruns a sub-buffer, writes a buffer that is read-only and reads one that is write-only, unless given an argument.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

static const char* source =
    "kernel void overrun(global int* a) { a[get_global_id(0)] = 1; }\n"
    "kernel void write_it(global int* a) { a[get_global_id(0)] = 1; }\n"
    "kernel void read_it(global int* a) { a[get_global_id(0)] += 1; }\n";

static void launch(cl_command_queue queue, cl_program program, const char* name, cl_mem buffer, size_t items) {
  cl_kernel kernel = clCreateKernel(program, name, NULL);
  clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
  clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
}

int main(int argc, char** argv) {
  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  clBuildProgram(program, 0, NULL, NULL, NULL, NULL);

  const int faulty = argc == 1;
  int data[512] = {0};
  const cl_mem_flags flags[] = {CL_MEM_READ_WRITE, faulty ? CL_MEM_READ_ONLY : CL_MEM_WRITE_ONLY,
                                faulty ? CL_MEM_WRITE_ONLY : CL_MEM_READ_WRITE};
  cl_mem buffers[3];
  for (int i = 0; i < 3; ++i)
    buffers[i] = clCreateBuffer(context, flags[i] | CL_MEM_COPY_HOST_PTR, sizeof data, data, NULL);
  const cl_buffer_region part = {512, 512};
  launch(queue, program, "overrun", clCreateSubBuffer(buffers[0], 0, CL_BUFFER_CREATE_TYPE_REGION, &part, NULL),
         faulty ? 160 : 128);
  launch(queue, program, "write_it", buffers[1], 32);
  launch(queue, program, "read_it", buffers[2], 32);
  return clFinish(queue);
}
