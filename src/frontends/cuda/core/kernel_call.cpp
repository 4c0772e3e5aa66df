#include "frontends/cuda/core/kernel_call.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "frontends/cuda/core/clusters.hpp"
#include "frontends/cuda/core/device_state.hpp"
#include "frontends/cuda/core/errors.hpp"
#include "frontends/cuda/core/grid_barrier.hpp"
#include "frontends/cuda/core/memory.hpp"
#include "frontends/cuda/core/textures.hpp"
#include "runtime/queues/call.hpp"

namespace stridescope::cuda {
namespace {

void copy_packed_arguments(std::vector<std::byte>& arguments, void** extra) {
  const void* buffer = nullptr;
  std::size_t size = 0;
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = at(static_cast<std::size_t*>(extra[1]));
  }
  if (buffer == nullptr) refuse(cudaErrorInvalidValue, "the kernel has parameters, and the launch gives no arguments");
  std::memcpy(arguments.data(), buffer, std::min(size, arguments.size()));
}

[[noreturn]] void refuse_launch(const runtime::Refusal& refusal) {
  using Resource = runtime::Refusal::Resource;
  if (refusal.resource == Resource::cluster_size)
    throw Refused{.code = cudaErrorInvalidClusterSize, .is_reported = true};
  const bool is_shape = refusal.resource == Resource::grid_size || refusal.resource == Resource::block_dimension ||
                        refusal.resource == Resource::block_threads;
  const cudaError_t code = is_shape && is_cuda_12()                        ? cudaErrorInvalidConfiguration
                           : refusal.resource == Resource::registers       ? cudaErrorLaunchOutOfResources
                           : refusal.resource == Resource::resident_blocks ? cudaErrorCooperativeLaunchTooLarge
                                                                           : cudaErrorInvalidValue;
  throw Refused{.code = code, .is_reported = true};
}

cudaError_t error_of(engine::Outcome::End end) {
  using End = engine::Outcome::End;
  switch (end) {
    case End::assertion: return cudaErrorAssert;
    case End::trap: return cudaErrorLaunchFailure;
    case End::deadlock: return cudaErrorLaunchTimeout;
    case End::illegal_instruction: return cudaErrorIllegalInstruction;
    case End::misaligned_address: return cudaErrorMisalignedAddress;
    case End::illegal_address:
    case End::stack_overflow: return cudaErrorIllegalAddress;
    default: return cudaSuccess;
  }
}

void prepare(runtime::LaunchRequest& request) {
  request.textures = &current_textures();
  request.printed = &singleton<DeviceState>().printed;
  request.most_pending_children = singleton<DeviceState>().limits[cudaLimitDevRuntimePendingLaunchCount];
  if (request.cooperative) request.environment = prepare_grid_barrier();
}

bool lacks_access(const engine::Touch& touch) {
  const MemoryObject* block = touch.allocation->kind == engine::MemoryKind::host ? block_of(touch.allocation) : nullptr;
  return block != nullptr &&
         block->access < (touch.written ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_READ);
}

void take_result(const runtime::Result& result) {
  auto& device = singleton<DeviceState>();
  if (device.failure == cudaSuccess) device.failure = error_of(result.end);
  if (std::ranges::any_of(result.touched, lacks_access)) {
    device.failure = cudaErrorIllegalAddress;
    const profile::FailedCall failure{std::string(result.site->function), error_name(device.failure),
                                      "the kernel uses a mapping to which cuMemSetAccess has not given that access"};
    Context::get().record({.faults = {{.details = failure, .where = result.site->line()}}});
  }
  if (device.printed.size() > device.limits[cudaLimitPrintfFifoSize]) device.flush_output();
}

}  // namespace

KernelCall KernelCall::make(const void* function, dim3 grid, dim3 block, std::size_t shared_bytes, void** values,
                            void** extra) {
  KernelCall call{find_kernel(function), function, grid, block, shared_bytes};
  const engine::Kernel& code = call.kernel->function().kernel();
  call.arguments.resize(code.argument_bytes);
  if (values == nullptr) {
    if (!code.parameters.empty()) copy_packed_arguments(call.arguments, extra);
    return call;
  }
  for (const engine::Parameter& parameter : code.parameters) {
    require(*values != nullptr);
    std::memcpy(call.arguments.data() + parameter.offset, *values++, parameter.size);
  }
  return call;
}

// The other attributes are hints about scheduling and caching, which work that runs in order can ignore.
void KernelCall::apply(std::span<const cudaLaunchAttribute> attributes) {
  for (const cudaLaunchAttribute& attribute : attributes) {
    const auto& size = attribute.val.clusterDim;
    if (attribute.id == cudaLaunchAttributeCooperative) cooperative = attribute.val.cooperative != 0;
    if (attribute.id == cudaLaunchAttributeClusterDimension) cluster = Dim3{size.x, size.y, size.z};
  }
}

runtime::LaunchRequest request_of(const KernelCall& call) {
  runtime::LaunchRequest request{
      .grid = {call.grid.x, call.grid.y, call.grid.z},
      .block = {call.block.x, call.block.y, call.block.z},
      .dynamic_shared_bytes = call.shared_bytes,
      .dynamic_shared_limit = call.kernel->dynamic_shared_limit(),
      .cooperative = call.cooperative,
      .arguments = call.arguments,
      .stack_limit = static_cast<std::uint32_t>(singleton<DeviceState>().limits[cudaLimitStackSize])};
  add_cluster(call, request);
  return request;
}

std::optional<runtime::Stack>& configured_from() {
  thread_local auto* const stack = new std::optional<runtime::Stack>;
  return *stack;
}

void check(const KernelCall& call) {
  if (const auto refusal = runtime::refuse(call.kernel->function(), request_of(call))) refuse_launch(*refusal);
}

runtime::Command lower(KernelCall call) {
  check(call);
  runtime::Function& function = call.kernel->function();
  singleton<DeviceState>().heap_was_used |= function.kernel().uses.heap;
  return {.work = runtime::KernelLaunch{&function, request_of(call), std::move(call.arguments), prepare},
          .ended = [kernel = std::move(call.kernel)](const runtime::Result& result) { take_result(result); }};
}

int resident_blocks(Kernel& kernel, int threads, std::size_t shared_bytes) {
  require(threads > 0);
  return static_cast<int>(
      runtime::resident_blocks(kernel.function(), {.block = {static_cast<std::uint32_t>(threads)},
                                                   .dynamic_shared_bytes = shared_bytes,
                                                   .dynamic_shared_limit = kernel.dynamic_shared_limit()}));
}

}  // namespace stridescope::cuda
