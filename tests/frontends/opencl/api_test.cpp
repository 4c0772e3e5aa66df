// Drives the driver through the system's ICD loader, as a program does.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <future>
#include <numeric>
#include <thread>

namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Ints = std::vector<cl_int>;
using Sizes = std::vector<std::size_t>;

class Opencl : public testing::Test {
 protected:
  void SetUp() override {
    setenv("OCL_ICD_VENDORS", STRIDESCOPE_ICD, 1);
    cl_platform_id platform = nullptr;
    ASSERT_EQ(clGetPlatformIDs(1, &platform, nullptr), CL_SUCCESS);
    ASSERT_EQ(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device_, nullptr), CL_SUCCESS);
    context_ = clCreateContext(nullptr, 1, &device_, nullptr, nullptr, nullptr);
    queue_ = clCreateCommandQueue(context_, device_, CL_QUEUE_PROFILING_ENABLE, nullptr);
  }

  cl_program source(const char* text) { return clCreateProgramWithSource(context_, 1, &text, nullptr, nullptr); }
  std::string log(cl_program program) {
    std::string text(4096, '\0');
    clGetProgramBuildInfo(program, device_, CL_PROGRAM_BUILD_LOG, text.size(), text.data(), nullptr);
    return text.c_str();
  }
  cl_kernel kernel(cl_program program, const char* options = "") {
    EXPECT_EQ(clBuildProgram(program, 0, nullptr, options, nullptr, nullptr), CL_SUCCESS) << log(program);
    return clCreateKernel(program, "k", nullptr);
  }
  cl_kernel kernel(const char* text, const char* options = "") { return kernel(source(text), options); }

  template <class T = cl_int>
  cl_mem buffer(std::vector<T> items) {
    return clCreateBuffer(context_, CL_MEM_COPY_HOST_PTR, items.size() * sizeof(T), items.data(), nullptr);
  }
  template <class T = cl_int>
  std::vector<T> read(cl_mem memory) {
    std::size_t size = 0;
    clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof size, &size, nullptr);
    std::vector<T> items(size / sizeof(T));
    EXPECT_EQ(clEnqueueReadBuffer(queue_, memory, CL_TRUE, 0, size, items.data(), 0, nullptr, nullptr), CL_SUCCESS);
    return items;
  }

  template <class... Values>
  static cl_kernel with(cl_kernel kernel, const Values&... values) {
    cl_uint index = 0;
    EXPECT_THAT(Ints{clSetKernelArg(kernel, index++, sizeof values, &values)...}, testing::Each(CL_SUCCESS));
    return kernel;
  }
  cl_int launch(cl_kernel kernel, const Sizes& global, const Sizes& local = {}, const Sizes& offset = {}) {
    return clEnqueueNDRangeKernel(queue_, kernel, static_cast<cl_uint>(global.size()), offset.data(), global.data(),
                                  local.data(), 0, nullptr, &event_);
  }

  static cl_int status_of(cl_event event) {
    cl_int status = 0;
    clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    return status;
  }

  cl_device_id device_ = nullptr;
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;
  cl_event event_ = nullptr;
  cl_int code_ = CL_SUCCESS;
};

TEST_F(Opencl, WorkItemsKnowTheirRange) {
  cl_mem out = buffer<cl_ulong>(std::vector<cl_ulong>(6));
  cl_kernel k = kernel(R"(kernel void k(global ulong* out) {
    if (get_global_id(0) != 13 || get_local_id(1) != 2) return;
    vstore3((ulong3)(get_work_dim(), get_global_id(1), get_global_size(0)), 0, out);
    vstore3((ulong3)(get_group_id(0), get_local_size(3), get_global_offset(1)), 1, out);
  })");
  ASSERT_EQ(launch(with(k, out), {4, 3}, {2, 3}, {10, 1ULL << 33}), CL_SUCCESS);
  EXPECT_THAT(read<cl_ulong>(out), ElementsAre(2, (1ULL << 33) + 2, 4, 1, 1, 1ULL << 33));
}

TEST_F(Opencl, PassesEveryKindOfArgument) {
  const char* text = R"(
    typedef struct { char a; double b; } Pair;
    inline int twice(int x) { return 2 * x; }
    kernel void k(global int* out, constant int* table, char c, int3 v, Pair p, global int* none, local char* small,
                  local int4* wide) {
      local int own[4];
      int i = get_local_id(0);
      small[i] = c, wide[i] = (int4)(v.z), own[i] = table[i];
      barrier(CLK_LOCAL_MEM_FENCE);
      out[i] = twice(own[3 - i]) + small[3 - i] + wide[3 - i].w + p.a * p.b + (none == 0);
    })";
  struct Pair {
    char a;
    double b;
  };
  for (const char* options : {"", "-cl-opt-disable"}) {
    cl_mem out = buffer(Ints(4));
    cl_kernel k = with(kernel(text, options), out, buffer({1, 2, 3, 4}), cl_char{-10}, cl_int3{{0, 0, 100}},
                       Pair{4, 250}, cl_mem{});
    clSetKernelArg(k, 6, 5, nullptr);
    clSetKernelArg(k, 7, 64, nullptr);
    ASSERT_EQ(launch(k, {4}), CL_SUCCESS);
    EXPECT_THAT(read(out), ElementsAre(1099, 1097, 1095, 1093)) << options;
  }
}

TEST_F(Opencl, RunsAtomicsAndMath) {
  cl_mem counts = buffer<cl_long>({0, 0}), reals = buffer<double>({0.5, 0.5, 0.5});
  cl_kernel k = kernel(R"(kernel void k(global long* counts, global double* reals) {
    atom_add(counts, 1L << 32);
    atomic_fetch_max((global atomic_long*)counts + 1, ctz((int)get_global_id(0) + 1));
    if (get_global_id(0) == 0) reals[0] = exp(reals[0]), reals[1] = native_sin((float)reals[1]), reals[2] = powr(reals[2], 3);
  })",
                       "-cl-std=CL3.0");
  ASSERT_EQ(launch(with(k, counts, reals), {1000}), CL_SUCCESS);
  EXPECT_THAT(read<cl_long>(counts), ElementsAre(1000LL << 32, 9));
  EXPECT_THAT(read<double>(reals), ElementsAre(testing::DoubleEq(std::exp(0.5)),
                                               testing::DoubleNear(std::sin(0.5), 1e-5), testing::DoubleEq(0.125)));
}

TEST_F(Opencl, LoadsVectorsFromAnyElement) {
  std::vector<char> bytes(17);
  std::iota(bytes.begin(), bytes.end(), 0);
  cl_mem out = buffer(std::vector<char>(16));
  cl_kernel k = kernel("kernel void k(global char* in, global char16* out) { *out = vload16(0, in + 1); }");
  ASSERT_EQ(launch(with(k, buffer(bytes), out), {1}), CL_SUCCESS);
  EXPECT_EQ(read<char>(out), std::vector(bytes.begin() + 1, bytes.end()));
}

TEST_F(Opencl, PrintsScalarsVectorsAndStrings) {
  cl_kernel k = kernel(R"(kernel void k() {
    printf("%d %s %.1v3hlf %v2hhu %ld %g\n", -1, "ok", (float3)(1, 2, 3), (uchar2)(4, 5), 1L << 40, 0.5f);
  })");
  testing::internal::CaptureStdout();
  EXPECT_EQ(launch(k, {1}), CL_SUCCESS);
  clFinish(queue_);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "-1 ok 1.0,2.0,3.0 4,5 1099511627776 0.5\n");
}

TEST_F(Opencl, SubBuffersAndRectanglesShareTheParentsBytes) {
  Ints numbers(64);
  std::iota(numbers.begin(), numbers.end(), 0);
  cl_mem parent = buffer(numbers), corner = buffer(Ints(4));
  const cl_buffer_region region = {128, 16};
  cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr);
  ASSERT_EQ(launch(with(kernel("kernel void k(global int* p) { p[get_global_id(0)] *= -1; }"), part), {4}), CL_SUCCESS);
  const std::array<std::size_t, 3> origin = {12, 3, 0}, zero = {}, size = {8, 2, 1};
  ASSERT_EQ(clEnqueueCopyBufferRect(queue_, parent, corner, origin.data(), zero.data(), size.data(), 32, 0, 0, 0, 0,
                                    nullptr, nullptr),
            CL_SUCCESS);
  EXPECT_THAT(read(corner), ElementsAre(27, 28, -35, 36));
  EXPECT_EQ(clEnqueueCopyBuffer(queue_, parent, part, 124, 0, 8, 0, nullptr, nullptr), CL_MEM_COPY_OVERLAP);
  const cl_int seven = 7;
  clEnqueueFillBuffer(queue_, part, &seven, 4, 4, 8, 0, nullptr, nullptr);
  clReleaseMemObject(parent);
  EXPECT_THAT(read(part), ElementsAre(-32, 7, 7, -35));
}

TEST_F(Opencl, MappingKeepsHostMemoryInStep) {
  Ints host = {1, 2, 3, 4};
  cl_mem memory = clCreateBuffer(context_, CL_MEM_USE_HOST_PTR, 16, host.data(), nullptr);
  cl_kernel k = with(kernel("kernel void k(global int* p) { p[get_global_id(0)] *= -1; }"), memory);
  launch(k, {4});
  void* mapped = clEnqueueMapBuffer(queue_, memory, CL_TRUE, CL_MAP_WRITE, 8, 8, 0, nullptr, nullptr, nullptr);
  EXPECT_EQ(mapped, &host[2]);
  EXPECT_EQ(host[2], -3);
  host[3] = 9;
  EXPECT_EQ(clEnqueueUnmapMemObject(queue_, memory, mapped, 0, nullptr, nullptr), CL_SUCCESS);
  EXPECT_EQ(clEnqueueUnmapMemObject(queue_, memory, mapped, 0, nullptr, nullptr), CL_INVALID_VALUE);
  EXPECT_THAT(read(memory), ElementsAre(-1, -2, -3, 9));
}

TEST_F(Opencl, CommandsWaitForAUserEventWithTheirOwnArguments) {
  cl_mem out = buffer({1});
  cl_kernel k = kernel("kernel void k(global int* p, int digit) { *p = *p * 10 + digit; }");
  cl_event gate = clCreateUserEvent(context_, nullptr);
  clEnqueueBarrierWithWaitList(queue_, 1, &gate, nullptr);
  launch(with(k, out, 2), {1});
  launch(with(k, out, 3), {1});
  EXPECT_EQ(status_of(event_), CL_SUBMITTED);
  std::promise<cl_int> seen;
  const auto note_status = [](cl_event event, cl_int, void* to) {
    static_cast<std::promise<cl_int>*>(to)->set_value(status_of(event));
  };
  clSetEventCallback(event_, CL_COMPLETE, note_status, &seen);
  std::thread other([&] { clSetUserEventStatus(gate, CL_COMPLETE); });
  EXPECT_THAT(read(out), ElementsAre(123));
  other.join();
  EXPECT_EQ(seen.get_future().get(), CL_COMPLETE);
}

TEST_F(Opencl, AFailedEventCancelsWhatWaitsForIt) {
  cl_mem out = buffer({1});
  cl_event gate = clCreateUserEvent(context_, nullptr);
  const cl_int two = 2;
  clEnqueueWriteBuffer(queue_, out, CL_FALSE, 0, 4, &two, 1, &gate, &event_);
  clSetUserEventStatus(gate, -1);
  EXPECT_EQ(clWaitForEvents(1, &event_), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  EXPECT_THAT(read(out), ElementsAre(1));
}

TEST_F(Opencl, ADeadlockFailsTheNextSynchronisation) {
  EXPECT_EQ(launch(with(kernel("kernel void k(volatile global int* p) { while (*p == 0) {} }"), buffer({0})), {1}),
            CL_SUCCESS);
  EXPECT_EQ(clFinish(queue_), CL_OUT_OF_RESOURCES);
  EXPECT_LT(status_of(event_), 0);
}

TEST_F(Opencl, LinksObjectsLibrariesAndHeaders) {
  cl_program header = source("int triple(int);\nextern constant int base;");
  const char* name = "lib/triple.h";
  std::array programs = {source("#include <lib/triple.h>\nkernel void k(global int* p) { *p = triple(base); }"),
                         source("constant int base = BASE; int triple(int x) { return 3 * x; }")};
  for (cl_program program : programs) {
    ASSERT_EQ(clCompileProgram(program, 0, nullptr, "-D BASE=5", 1, &header, &name, nullptr, nullptr), CL_SUCCESS)
        << log(program);
  }
  cl_program unfinished = clLinkProgram(context_, 0, nullptr, "", 1, programs.data(), nullptr, nullptr, &code_);
  EXPECT_EQ(code_, CL_LINK_PROGRAM_FAILURE);
  EXPECT_THAT(log(unfinished), HasSubstr("undefined function 'triple'"));

  programs[1] = clLinkProgram(context_, 0, nullptr, "-create-library", 1, &programs[1], nullptr, nullptr, nullptr);
  cl_program linked = clLinkProgram(context_, 0, nullptr, "", 2, programs.data(), nullptr, nullptr, &code_);
  ASSERT_EQ(code_, CL_SUCCESS) << log(linked);
  EXPECT_EQ(clBuildProgram(linked, 0, nullptr, "", nullptr, nullptr), CL_INVALID_OPERATION);

  std::size_t size = 0;
  clGetProgramInfo(linked, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
  std::vector<unsigned char> binary(size);
  const unsigned char* bytes = binary.data();
  clGetProgramInfo(linked, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, nullptr);
  cl_mem out = buffer({0});
  launch(with(kernel(clCreateProgramWithBinary(context_, 1, &device_, &size, &bytes, nullptr, nullptr)), out), {1});
  EXPECT_THAT(read(out), ElementsAre(15));
  --size;
  clCreateProgramWithBinary(context_, 1, &device_, &size, &bytes, nullptr, &code_);
  EXPECT_EQ(code_, CL_INVALID_BINARY);
}

TEST_F(Opencl, BadBuildsGiveTheirCodeAndLog) {
  cl_program program = source("kernel void k() {\n  oops;\n}");
  EXPECT_EQ(clBuildProgram(program, 0, nullptr, "--fast", nullptr, nullptr), CL_INVALID_BUILD_OPTIONS);
  EXPECT_EQ(clBuildProgram(program, 0, nullptr, nullptr, nullptr, nullptr), CL_BUILD_PROGRAM_FAILURE);
  EXPECT_THAT(log(program), HasSubstr(":2:3: error: use of undeclared identifier 'oops'"));
  clCreateKernel(program, "k", &code_);
  EXPECT_EQ(code_, CL_INVALID_PROGRAM_EXECUTABLE);
}

TEST_F(Opencl, BadLaunchesGiveTheirCodes) {
  cl_kernel k = kernel("kernel void k(constant int* p, local int* tile) {}");
  const cl_int number = 0;
  EXPECT_EQ(clSetKernelArg(k, 2, 4, &number), CL_INVALID_ARG_INDEX);
  EXPECT_EQ(clSetKernelArg(k, 0, 4, &number), CL_INVALID_ARG_SIZE);
  EXPECT_EQ(clSetKernelArg(k, 0, sizeof(cl_mem), &queue_), CL_INVALID_MEM_OBJECT);
  EXPECT_EQ(clSetKernelArg(k, 1, 4, &number), CL_INVALID_ARG_VALUE);
  EXPECT_EQ(launch(with(k, buffer({0})), {8}), CL_INVALID_KERNEL_ARGS);
  clSetKernelArg(k, 1, 4, nullptr);
  EXPECT_EQ(launch(k, {8}), CL_SUCCESS);
  EXPECT_EQ(launch(k, {0}), CL_SUCCESS);
  EXPECT_EQ(launch(k, {8, 1, 1, 1}), CL_INVALID_WORK_DIMENSION);
  EXPECT_EQ(launch(k, {8}, {3}), CL_INVALID_WORK_GROUP_SIZE);
  EXPECT_EQ(launch(k, {64, 64}, {64, 64}), CL_INVALID_WORK_GROUP_SIZE);
  EXPECT_EQ(launch(k, {1, 1, 128}, {1, 1, 128}), CL_INVALID_WORK_ITEM_SIZE);
  EXPECT_EQ(launch(k, {8}, {}, {SIZE_MAX}), CL_INVALID_GLOBAL_OFFSET);
  EXPECT_EQ(launch(with(k, buffer(Ints(1 << 15))), {8}), CL_OUT_OF_RESOURCES);
  clSetKernelArg(k, 1, SIZE_MAX, nullptr);
  EXPECT_EQ(launch(with(k, buffer({0})), {8}), CL_OUT_OF_RESOURCES);
}

TEST_F(Opencl, BadBufferCallsGiveTheirCodes) {
  const auto created = [&](cl_mem_flags flags, std::size_t size, void* host) {
    clCreateBuffer(context_, flags, size, host, &code_);
    return code_;
  };
  cl_int number = 0;
  EXPECT_EQ(created(0, 0, nullptr), CL_INVALID_BUFFER_SIZE);
  EXPECT_EQ(created(0, SIZE_MAX, nullptr), CL_INVALID_BUFFER_SIZE);
  EXPECT_EQ(created(0, 4, &number), CL_INVALID_HOST_PTR);
  EXPECT_EQ(created(CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4, nullptr), CL_INVALID_VALUE);
  cl_mem memory = clCreateBuffer(context_, CL_MEM_HOST_READ_ONLY, 256, nullptr, nullptr);
  EXPECT_EQ(clEnqueueReadBuffer(queue_, memory, CL_TRUE, 253, 4, &number, 0, nullptr, nullptr), CL_INVALID_VALUE);
  EXPECT_EQ(clEnqueueReadBuffer(queue_, memory, CL_TRUE, SIZE_MAX, 4, &number, 0, nullptr, nullptr), CL_INVALID_VALUE);
  EXPECT_EQ(clEnqueueReadBuffer(queue_, memory, CL_TRUE, 0, 4, &number, 1, nullptr, nullptr),
            CL_INVALID_EVENT_WAIT_LIST);
  EXPECT_EQ(clEnqueueWriteBuffer(queue_, memory, CL_TRUE, 0, 4, &number, 0, nullptr, nullptr), CL_INVALID_OPERATION);
  const cl_buffer_region region = {4, 4};
  clCreateSubBuffer(memory, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &code_);
  EXPECT_EQ(code_, CL_MISALIGNED_SUB_BUFFER_OFFSET);
  clCreateSampler(context_, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST, &code_);
  EXPECT_EQ(code_, CL_INVALID_OPERATION);
}

}  // namespace
