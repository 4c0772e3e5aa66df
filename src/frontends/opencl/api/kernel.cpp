// Kernel objects, their arguments and their launches.
#include <fmt/format.h>

#include <algorithm>

#include "device/gpu.hpp"
#include "frontends/opencl/api/commands.hpp"
#include "runtime/context.hpp"

namespace stridescope::opencl {
namespace {

using toolchain::OpenclArgument;
using toolchain::OpenclKernel;
using Space = OpenclArgument::Space;

const device::Gpu& gpu() { return runtime::Context::get().gpu(); }
runtime::Function& function_of(const Kernel& kernel) { return kernel.executable->function(*kernel.signature); }

const std::vector<OpenclKernel>& kernels_of(cl_program handle) {
  const Program& program = Program::from(handle);
  require(program.executable != nullptr, CL_INVALID_PROGRAM_EXECUTABLE);
  return program.executable->kernels();
}

cl_kernel new_kernel(Program& program, const OpenclKernel& signature) {
  const auto kernel = std::make_shared<Kernel>();
  kernel->program = program.shared_from_this();
  kernel->executable = program.executable;
  kernel->signature = &signature;
  kernel->arguments.resize(signature.arguments.size());
  return kernel->hand_out();
}

cl_kernel create_kernel(cl_program program, const char* name) {
  const std::vector<OpenclKernel>& kernels = kernels_of(program);
  require(name != nullptr, CL_INVALID_VALUE);
  const auto signature = std::ranges::find(kernels, std::string_view(name), &OpenclKernel::name);
  require(signature != kernels.end(), CL_INVALID_KERNEL_NAME);
  return new_kernel(*program, *signature);
}

void create_all_kernels(cl_program program, cl_uint capacity, cl_kernel* created, cl_uint* count) {
  const std::vector<OpenclKernel>& kernels = kernels_of(program);
  if (created != nullptr) {
    require(capacity >= kernels.size(), CL_INVALID_VALUE);
    for (const OpenclKernel& signature : kernels) *created++ = new_kernel(*program, signature);
  }
  if (count != nullptr) *count = static_cast<cl_uint>(kernels.size());
}

cl_kernel clone_kernel(cl_kernel handle) {
  const Kernel& original = Kernel::from(handle);
  cl_kernel clone = new_kernel(*original.program, *original.signature);
  clone->arguments = original.arguments;
  return clone;
}

const OpenclArgument& argument_of(cl_kernel handle, cl_uint index) {
  const std::vector<OpenclArgument>& arguments = Kernel::from(handle).signature->arguments;
  require(index < arguments.size(), CL_INVALID_ARG_INDEX);
  return arguments[index];
}

std::vector<std::byte> bytes_at(const void* value, std::size_t size) {
  return {static_cast<const std::byte*>(value), static_cast<const std::byte*>(value) + size};
}

void set_argument(cl_kernel kernel, cl_uint index, std::size_t size, const void* value) {
  const OpenclArgument& parameter = argument_of(kernel, index);
  Kernel::Argument argument;
  if (parameter.space == Space::local) {
    require(value == nullptr, CL_INVALID_ARG_VALUE);
    require(size > 0, CL_INVALID_ARG_SIZE);
    argument.value.local_bytes = size;
  } else if (parameter.space == Space::value) {
    require(value != nullptr, CL_INVALID_ARG_VALUE);
    require(size == parameter.size, CL_INVALID_ARG_SIZE);
    argument.value.bytes = bytes_at(value, size);
  } else {
    require(size == sizeof(cl_mem), CL_INVALID_ARG_SIZE);
    // A null buffer leaves the bytes empty, which read as a null pointer.
    if (cl_mem handle = value != nullptr ? *static_cast<const cl_mem*>(value) : nullptr) {
      Buffer& buffer = Buffer::from(handle);
      const std::uint64_t address = buffer.allocation->address + buffer.offset;
      argument = {{.bytes = bytes_at(&address, sizeof address)}, buffer.weak_from_this()};
      if (buffer.parent || (buffer.flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY)) != 0)
        argument.value.region = {address, buffer.size, (buffer.flags & CL_MEM_WRITE_ONLY) == 0,
                                 (buffer.flags & CL_MEM_READ_ONLY) == 0};
    }
  }
  kernel->arguments[index] = std::move(argument);
}

// The report names a refused launch, since programs often ignore the code.
[[noreturn]] void refuse(const Kernel& kernel, cl_int code, const std::string& reason) {
  throw Failure{code, fmt::format("{} was not launched, since {}", kernel.signature->name, reason)};
}

// The values as they are now, and the buffers, which must live until the launch has run.
struct Arguments {
  explicit Arguments(const Kernel& kernel) {
    for (std::size_t i = 0; i < kernel.arguments.size(); ++i) {
      const OpenclArgument& parameter = kernel.signature->arguments[i];
      if (!kernel.arguments[i])
        refuse(kernel, CL_INVALID_KERNEL_ARGS, "the argument " + parameter.name + " is not set");
      values.push_back(kernel.arguments[i]->value);
      const std::shared_ptr<Buffer> buffer = kernel.arguments[i]->buffer.lock();
      if (buffer && parameter.space == Space::constant && buffer->size > gpu().limits.constant_bytes) {
        refuse(kernel, CL_OUT_OF_RESOURCES,
               fmt::format("the __constant buffer {} has {} bytes, and the device allows {}", parameter.name,
                           buffer->size, gpu().limits.constant_bytes));
      }
      buffers.push_back(buffer);
    }
  }

  std::vector<ArgumentValue> values;
  std::vector<std::shared_ptr<Buffer>> buffers;
};

cl_int code_for(RangeError::Cause cause) {
  switch (cause) {
    case RangeError::Cause::global_size: return CL_INVALID_GLOBAL_WORK_SIZE;
    case RangeError::Cause::offset: return CL_INVALID_GLOBAL_OFFSET;
    case RangeError::Cause::work_item_size: return CL_INVALID_WORK_ITEM_SIZE;
    default: return CL_INVALID_WORK_GROUP_SIZE;
  }
}

cl_int code_for(runtime::Refusal::Resource resource) {
  using enum runtime::Refusal::Resource;
  switch (resource) {
    case grid_size: return CL_INVALID_GLOBAL_WORK_SIZE;
    case block_dimension: return CL_INVALID_WORK_ITEM_SIZE;
    case block_threads:
    case launch_bounds:
    case registers: return CL_INVALID_WORK_GROUP_SIZE;  // Registers set CL_KERNEL_WORK_GROUP_SIZE.
    default: return CL_OUT_OF_RESOURCES;
  }
}

RangeLaunch plan(const Kernel& kernel, const NdRange& range, const Arguments& arguments) {
  try {
    RangeLaunch launch(function_of(kernel), *kernel.signature, range, arguments.values);
    if (const auto refusal = runtime::refuse(function_of(kernel), launch.request())) {
      throw Failure{.code = code_for(refusal->resource), .is_reported = true};
    }
    return launch;
  } catch (const RangeError& error) {
    const bool is_group =
        error.cause == RangeError::Cause::work_group_size || error.cause == RangeError::Cause::work_item_size;
    if (!is_group) refuse(kernel, code_for(error.cause), error.what());
    runtime::record_refusal(function_of(kernel), {runtime::Refusal::Resource::block_threads, error.what()});
    throw Failure{.code = code_for(error.cause), .is_reported = true};
  }
}

struct MappedArgument {
  std::size_t index = 0;
  const engine::Allocation* allocation = nullptr;
  Buffer::Mapping mapping;
};

std::vector<MappedArgument> mapped_arguments(const Arguments& arguments) {
  std::vector<MappedArgument> mapped;
  for (std::size_t index = 0; index < arguments.buffers.size(); ++index) {
    const std::shared_ptr<Buffer>& buffer = arguments.buffers[index];
    if (!buffer) continue;
    for (const Buffer::Mapping& mapping : buffer->mappings)
      mapped.push_back({index, buffer->allocation.get(), mapping});
  }
  return mapped;
}

// A kernel may read what the host has mapped for reading, and no more.
void check_unmapped(const Kernel& kernel, const MappedArgument& argument, const runtime::Result& result) {
  const bool host_writes = argument.mapping.flags != CL_MAP_READ;
  const auto touch = std::ranges::find(result.touched, argument.allocation, &engine::Touch::allocation);
  if (touch == result.touched.end() || !(host_writes || touch->written) || !runtime::Context::get().options().checks)
    return;
  runtime::Context::get().record({.faults = {{.details = profile::MissingUnmap{kernel.signature->name, host_writes},
                                              .symbol = function_of(kernel).kernel().symbol,
                                              .where = result.site->line(),
                                              .array = kernel.signature->arguments[argument.index].name,
                                              .related = {argument.mapping.site->line()}}}});
}

void launch(Queue& queue, Kernel& kernel, cl_command_type type, const NdRange& range, const Order& order) {
  require(kernel.program->context == queue.context, CL_INVALID_CONTEXT);
  check_order(queue, order);
  const Arguments arguments(kernel);
  if (std::ranges::min(range.global) == 0) return enqueue(queue, type, order, {});
  const RangeLaunch planned = plan(kernel, range, arguments);
  const runtime::LaunchRequest request = planned.request();
  enqueue(
      queue, type, order,
      {.work =
           runtime::KernelLaunch{&function_of(kernel), request, {request.arguments.begin(), request.arguments.end()}},
       .ended = [kernel = kernel.shared_from_this(), buffers = arguments.buffers,
                 mapped = mapped_arguments(arguments)](const runtime::Result& result) {
         for (const MappedArgument& argument : mapped) check_unmapped(*kernel, argument, result);
       }});
}

void enqueue_range(cl_command_queue queue_handle, cl_kernel handle, cl_uint dimensions, const std::size_t* offset,
                   const std::size_t* global, const std::size_t* local, cl_uint count, const cl_event* after,
                   cl_event* event) {
  Queue& queue = Queue::from(queue_handle);
  Kernel& kernel = Kernel::from(handle);
  if (dimensions < 1 || dimensions > 3) refuse(kernel, CL_INVALID_WORK_DIMENSION, "a range has 1 to 3 dimensions");
  if (global == nullptr) refuse(kernel, CL_INVALID_GLOBAL_WORK_SIZE, "the global size is null");
  NdRange range{.dimensions = dimensions};
  std::copy_n(global, dimensions, range.global.begin());
  if (offset != nullptr) std::copy_n(offset, dimensions, range.offset.begin());
  if (local != nullptr) std::copy_n(local, dimensions, range.local.emplace(Sizes{1, 1, 1}).begin());
  launch(queue, kernel, CL_COMMAND_NDRANGE_KERNEL, range, {count, after, event});
}

void enqueue_task(cl_command_queue handle, cl_kernel kernel, cl_uint count, const cl_event* after, cl_event* event) {
  Queue& queue = Queue::from(handle);
  launch(queue, Kernel::from(kernel), CL_COMMAND_TASK, {.local = Sizes{1, 1, 1}}, {count, after, event});
}

std::string attributes_of(const OpenclKernel& kernel) {
  std::vector<std::string> attributes;
  for (const auto& [name, size] :
       {std::pair("reqd_work_group_size", kernel.required_size), std::pair("work_group_size_hint", kernel.size_hint)}) {
    if (size[0] != 0) attributes.push_back(fmt::format("{}({})", name, fmt::join(size, ",")));
  }
  return fmt::to_string(fmt::join(attributes, " "));
}

void get_kernel_info(cl_kernel handle, cl_kernel_info name, std::size_t size, void* value, std::size_t* size_out) {
  const Kernel& kernel = Kernel::from(handle);
  const Answer answer(size, value, size_out);
  switch (name) {
    case CL_KERNEL_FUNCTION_NAME: return answer.text(kernel.signature->name);
    case CL_KERNEL_NUM_ARGS: return answer.value<cl_uint>(static_cast<cl_uint>(kernel.arguments.size()));
    case CL_KERNEL_REFERENCE_COUNT: return answer.value<cl_uint>(kernel.references());
    case CL_KERNEL_CONTEXT: return answer.value<cl_context>(kernel.program->context.get());
    case CL_KERNEL_PROGRAM: return answer.value<cl_program>(kernel.program.get());
    case CL_KERNEL_ATTRIBUTES: return answer.text(attributes_of(*kernel.signature));
    default: throw Failure{CL_INVALID_VALUE};
  }
}

void get_argument_info(cl_kernel kernel, cl_uint index, cl_kernel_arg_info name, std::size_t size, void* value,
                       std::size_t* size_out) {
  constexpr std::array<cl_kernel_arg_address_qualifier, 4> kSpaces = {
      CL_KERNEL_ARG_ADDRESS_PRIVATE, CL_KERNEL_ARG_ADDRESS_GLOBAL, CL_KERNEL_ARG_ADDRESS_CONSTANT,
      CL_KERNEL_ARG_ADDRESS_LOCAL};
  const OpenclArgument& argument = argument_of(kernel, index);
  const auto asks_for_it = [](const toolchain::OpenclUnit& unit) {
    return std::ranges::count(unit.options, "-cl-kernel-arg-info") != 0;
  };
  require(std::ranges::any_of(kernel->program->binary.sources.units, asks_for_it), CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
  const auto flag = [&](std::string_view word, cl_kernel_arg_type_qualifier bit) {
    return argument.qualifiers.find(word) != std::string::npos ? bit : 0;
  };
  const Answer answer(size, value, size_out);
  switch (name) {
    case CL_KERNEL_ARG_ADDRESS_QUALIFIER:
      return answer.value<cl_kernel_arg_address_qualifier>(kSpaces.at(static_cast<std::size_t>(argument.space)));
    case CL_KERNEL_ARG_ACCESS_QUALIFIER: return answer.value<cl_kernel_arg_access_qualifier>(CL_KERNEL_ARG_ACCESS_NONE);
    case CL_KERNEL_ARG_TYPE_NAME: return answer.text(argument.type);
    case CL_KERNEL_ARG_NAME: return answer.text(argument.name);
    case CL_KERNEL_ARG_TYPE_QUALIFIER:
      return answer.value<cl_kernel_arg_type_qualifier>(flag("const", CL_KERNEL_ARG_TYPE_CONST) |
                                                        flag("restrict", CL_KERNEL_ARG_TYPE_RESTRICT) |
                                                        flag("volatile", CL_KERNEL_ARG_TYPE_VOLATILE));
    default: throw Failure{CL_INVALID_VALUE};
  }
}

cl_ulong local_bytes(const Kernel& kernel) {
  cl_ulong bytes = function_of(kernel).kernel().static_shared_bytes;
  for (const std::optional<Kernel::Argument>& argument : kernel.arguments) {
    if (argument) bytes += argument->value.local_bytes;
  }
  return bytes;
}

void get_work_group_info(cl_kernel handle, cl_device_id device, cl_kernel_work_group_info name, std::size_t size,
                         void* value, std::size_t* size_out) {
  const Kernel& kernel = Kernel::from(handle);
  if (device != nullptr) require_device(device);
  const Answer answer(size, value, size_out);
  switch (name) {
    case CL_KERNEL_WORK_GROUP_SIZE:
      return answer.value<std::size_t>(largest_work_group(function_of(kernel), *kernel.signature));
    case CL_KERNEL_COMPILE_WORK_GROUP_SIZE: return answer.value<Sizes>(kernel.signature->required_size);
    case CL_KERNEL_LOCAL_MEM_SIZE: return answer.value<cl_ulong>(local_bytes(kernel));
    case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: return answer.value<std::size_t>(gpu().warp_width);
    case CL_KERNEL_PRIVATE_MEM_SIZE: return answer.value<cl_ulong>(function_of(kernel).resources().stack_bytes);
    default: throw Failure{CL_INVALID_VALUE};
  }
}

}  // namespace

void add_kernel_calls(cl_icd_dispatch& table) {
  table.clCreateKernel = entry<create_kernel>;
  table.clCreateKernelsInProgram = entry<create_all_kernels>;
  table.clCloneKernel = entry<clone_kernel>;
  table.clRetainKernel = entry<Kernel::retain>;
  table.clReleaseKernel = entry<Kernel::release>;
  table.clSetKernelArg = entry<set_argument>;
  table.clGetKernelInfo = entry<get_kernel_info>;
  table.clGetKernelArgInfo = entry<get_argument_info>;
  table.clGetKernelWorkGroupInfo = entry<get_work_group_info>;
  table.clEnqueueNDRangeKernel = entry<enqueue_range>;
  table.clEnqueueTask = entry<enqueue_task>;
}

}  // namespace stridescope::opencl
