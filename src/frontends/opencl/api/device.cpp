// Answers device queries as the modelled card would.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "device/gpu.hpp"
#include "frontends/opencl/api/objects.hpp"
#include "frontends/opencl/executable.hpp"
#include "runtime/context.hpp"

namespace stridescope::opencl {
namespace {

const device::Gpu& gpu() { return runtime::Context::get().gpu(); }
bool is_nvidia() { return gpu().vendor == device::Vendor::nvidia; }

std::vector<std::string_view> extensions() {
  std::vector<std::string_view> names = {"cl_khr_icd"};
  std::ranges::copy(toolchain::opencl_extensions(), std::back_inserter(names));
  if (is_nvidia()) names.insert(names.end(), {"cl_nv_compiler_options", "cl_nv_device_attribute_query"});
  return names;
}

std::vector<cl_name_version> with_version(std::span<const std::string_view> names, cl_version version) {
  std::vector<cl_name_version> list;
  for (const std::string_view name : names) {
    name.copy(list.emplace_back(cl_name_version{.version = version}).name, CL_NAME_VERSION_MAX_NAME_SIZE - 1);
  }
  return list;
}

// Queries whose answer is a cl_uint or a cl_bool.
std::map<cl_device_info, cl_uint> narrow_answers() {
  std::map<cl_device_info, cl_uint> answers = {
      {CL_DEVICE_VENDOR_ID, is_nvidia() ? 0x10DE : 0x1002},
      {CL_DEVICE_MAX_COMPUTE_UNITS, gpu().sms},
      {CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS, 3},
      {CL_DEVICE_MAX_CLOCK_FREQUENCY, static_cast<cl_uint>(gpu().clock_mhz)},
      {CL_DEVICE_ADDRESS_BITS, 64},
      {CL_DEVICE_MEM_BASE_ADDR_ALIGN, kBufferAlignment * 8},
      {CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE, kBufferAlignment},
      {CL_DEVICE_GLOBAL_MEM_CACHE_TYPE, CL_READ_WRITE_CACHE},
      {CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE, is_nvidia() ? 128 : gpu().l1.fetch_bytes},
      {CL_DEVICE_MAX_CONSTANT_ARGS, 8},
      {CL_DEVICE_LOCAL_MEM_TYPE, CL_LOCAL},
      {CL_DEVICE_ERROR_CORRECTION_SUPPORT, gpu().dram.ecc},
      {CL_DEVICE_NUMERIC_VERSION, CL_MAKE_VERSION(3, 0, 0)},
  };
  for (const cl_device_info name :
       {CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR, CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT,
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT, CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG,
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT, CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE,
        CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR, CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT, CL_DEVICE_NATIVE_VECTOR_WIDTH_INT,
        CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE,
        CL_DEVICE_ENDIAN_LITTLE, CL_DEVICE_AVAILABLE, CL_DEVICE_COMPILER_AVAILABLE, CL_DEVICE_LINKER_AVAILABLE,
        CL_DEVICE_PREFERRED_INTEROP_USER_SYNC, CL_DEVICE_REFERENCE_COUNT}) {
    answers[name] = 1;
  }
  for (const cl_device_info name : {CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF,
                                    CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF,
                                    CL_DEVICE_IMAGE_SUPPORT,
                                    CL_DEVICE_MAX_READ_IMAGE_ARGS,
                                    CL_DEVICE_MAX_WRITE_IMAGE_ARGS,
                                    CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS,
                                    CL_DEVICE_MAX_SAMPLERS,
                                    CL_DEVICE_IMAGE_PITCH_ALIGNMENT,
                                    CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT,
                                    CL_DEVICE_HOST_UNIFIED_MEMORY,
                                    CL_DEVICE_PARTITION_MAX_SUB_DEVICES,
                                    CL_DEVICE_MAX_PIPE_ARGS,
                                    CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS,
                                    CL_DEVICE_PIPE_MAX_PACKET_SIZE,
                                    CL_DEVICE_PIPE_SUPPORT,
                                    CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE,
                                    CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE,
                                    CL_DEVICE_MAX_ON_DEVICE_QUEUES,
                                    CL_DEVICE_MAX_ON_DEVICE_EVENTS,
                                    CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT,
                                    CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT,
                                    CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT,
                                    CL_DEVICE_MAX_NUM_SUB_GROUPS,
                                    CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS,
                                    CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT,
                                    CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT,
                                    CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT}) {
    answers[name] = 0;
  }
  if (!is_nvidia()) {
    answers[CL_DEVICE_WAVEFRONT_WIDTH_AMD] = gpu().warp_width;
    return answers;
  }
  // NVIDIA's driver also answers these, which no header names: the copy engines, and the PCI bus, slot and domain.
  answers.insert({{0x4007, 1}, {0x4008, 0}, {0x4009, 0}, {0x400A, 0}});
  answers.insert({{CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, gpu().compute_major},
                  {CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, gpu().compute_minor},
                  {CL_DEVICE_REGISTERS_PER_BLOCK_NV, gpu().limits.registers_per_block},
                  {CL_DEVICE_WARP_SIZE_NV, gpu().warp_width},
                  {CL_DEVICE_GPU_OVERLAP_NV, CL_TRUE},
                  {CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV, CL_FALSE},
                  {CL_DEVICE_INTEGRATED_MEMORY_NV, CL_FALSE}});
  return answers;
}

// Queries whose answer is a cl_ulong, a bit field, a size_t or a null pointer.
std::map<cl_device_info, cl_ulong> wide_answers() {
  static_assert(sizeof(std::size_t) == sizeof(cl_ulong) && sizeof(void*) == sizeof(cl_ulong));
  constexpr cl_device_fp_config kIeee =
      CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF | CL_FP_FMA;
  constexpr cl_device_atomic_capabilities kAtomics = CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_ORDER_ACQ_REL |
                                                     CL_DEVICE_ATOMIC_ORDER_SEQ_CST |
                                                     CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP | CL_DEVICE_ATOMIC_SCOPE_DEVICE;
  std::map<cl_device_info, cl_ulong> answers = {
      {CL_DEVICE_TYPE, CL_DEVICE_TYPE_GPU},
      {CL_DEVICE_MAX_WORK_GROUP_SIZE, largest_work_group()},
      {CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, gpu().warp_width},
      {CL_DEVICE_MAX_MEM_ALLOC_SIZE, largest_buffer()},
      {CL_DEVICE_MAX_PARAMETER_SIZE, 4096},
      {CL_DEVICE_SINGLE_FP_CONFIG, kIeee | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT},
      {CL_DEVICE_DOUBLE_FP_CONFIG, kIeee},
      {CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, gpu().l2.bytes},
      {CL_DEVICE_GLOBAL_MEM_SIZE, gpu().dram.bytes},
      {CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, gpu().limits.constant_bytes},
      {CL_DEVICE_LOCAL_MEM_SIZE, gpu().limits.shared_per_block},
      {CL_DEVICE_PROFILING_TIMER_RESOLUTION, 1},
      {CL_DEVICE_EXECUTION_CAPABILITIES, CL_EXEC_KERNEL},
      {CL_DEVICE_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE},
      {CL_DEVICE_PRINTF_BUFFER_SIZE, 1 << 20},
      {CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES, kAtomics},
      {CL_DEVICE_ATOMIC_FENCE_CAPABILITIES, kAtomics},
  };
  for (const cl_device_info name :
       {CL_DEVICE_HALF_FP_CONFIG, CL_DEVICE_IMAGE2D_MAX_WIDTH, CL_DEVICE_IMAGE2D_MAX_HEIGHT,
        CL_DEVICE_IMAGE3D_MAX_WIDTH, CL_DEVICE_IMAGE3D_MAX_HEIGHT, CL_DEVICE_IMAGE3D_MAX_DEPTH,
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE, CL_DEVICE_PARENT_DEVICE,
        CL_DEVICE_PARTITION_PROPERTIES, CL_DEVICE_PARTITION_AFFINITY_DOMAIN, CL_DEVICE_SVM_CAPABILITIES,
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE, CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE,
        CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES, CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES}) {
    answers[name] = 0;
  }
  return answers;
}

void get_device_info(cl_device_id device, cl_device_info name, std::size_t size, void* value, std::size_t* size_out) {
  require_device(device);
  const Answer answer(size, value, size_out);
  static const auto& narrow = *new auto(narrow_answers());
  static const auto& wide = *new auto(wide_answers());
  if (narrow.contains(name)) return answer.value<cl_uint>(narrow.at(name));
  if (wide.contains(name)) return answer.value<cl_ulong>(wide.at(name));
  const Dim3 block = gpu().limits.block;
  switch (name) {
    case CL_DEVICE_PLATFORM: return answer.value<cl_platform_id>(the_platform());
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: return answer.value<Sizes>({block.x, block.y, block.z});
    case CL_DEVICE_NAME: return answer.text(gpu().product);
    case CL_DEVICE_VENDOR: return answer.text(is_nvidia() ? "NVIDIA Corporation" : "Advanced Micro Devices, Inc.");
    case CL_DRIVER_VERSION: return answer.text(STRIDESCOPE_VERSION);
    case CL_DEVICE_PROFILE: return answer.text("FULL_PROFILE");
    case CL_DEVICE_VERSION: return answer.text("OpenCL 3.0 stridescope");
    case CL_DEVICE_OPENCL_C_VERSION: return answer.text("OpenCL C 1.2 ");
    case CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED: return answer.text("v0000-01-01-00");
    case CL_DEVICE_EXTENSIONS: return answer.text(fmt::to_string(fmt::join(extensions(), " ")));
    case CL_DEVICE_EXTENSIONS_WITH_VERSION: return answer.list(with_version(extensions(), CL_MAKE_VERSION(1, 0, 0)));
    case CL_DEVICE_OPENCL_C_FEATURES:
      return answer.list(with_version(toolchain::opencl_features(), CL_MAKE_VERSION(3, 0, 0)));
    case CL_DEVICE_OPENCL_C_ALL_VERSIONS:
      return answer.list<cl_name_version>({{CL_MAKE_VERSION(1, 0, 0), "OpenCL C"},
                                           {CL_MAKE_VERSION(1, 1, 0), "OpenCL C"},
                                           {CL_MAKE_VERSION(1, 2, 0), "OpenCL C"},
                                           {CL_MAKE_VERSION(3, 0, 0), "OpenCL C"}});
    case CL_DEVICE_BUILT_IN_KERNELS:
    case CL_DEVICE_IL_VERSION: return answer.text("");
    case CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION:
    case CL_DEVICE_ILS_WITH_VERSION:
    case CL_DEVICE_PARTITION_TYPE: return answer.bytes({});
    default: throw Failure{CL_INVALID_VALUE};
  }
}

}  // namespace

// The least that the specification allows.
std::uint64_t largest_buffer() { return gpu().dram.bytes / 4; }

void add_device_calls(cl_icd_dispatch& table) {
  table.clGetDeviceInfo = entry<get_device_info>;
  table.clRetainDevice = entry<require_device>;
  table.clReleaseDevice = entry<require_device>;
}

}  // namespace stridescope::opencl
