// Whether the device can hold a launch.
#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "runtime/clusters.hpp"
#include "runtime/launch.hpp"
#include "runtime/queues/call.hpp"
#include "runtime/state.hpp"
#include "support/format.hpp"

namespace stridescope::runtime {
namespace {

using Resource = Refusal::Resource;

bool fits(Dim3 size, Dim3 limit) {
  return size.x != 0 && size.y != 0 && size.z != 0 && size.x <= limit.x && size.y <= limit.y && size.z <= limit.z;
}

Refusal out_of_range(Resource resource, std::string_view what, Dim3 size, Dim3 limit) {
  return {resource, fmt::format("its {} is ({},{},{}), and each size must be from 1 to ({},{},{})", what, size.x,
                                size.y, size.z, limit.x, limit.y, limit.z)};
}

std::optional<Refusal> check_shape(device::Gpu::Limits limits, Function& function, const LaunchRequest& request) {
  const engine::Kernel& kernel = function.kernel();
  // OpenCL has no limit on the number of groups: a driver splits the launch.
  if (function.state().module->source.dialect == profile::Dialect::opencl) limits.grid = {~0U, ~0U, ~0U};
  const std::uint64_t threads = request.block.count();
  if (!fits(request.grid, limits.grid)) return out_of_range(Resource::grid_size, "grid", request.grid, limits.grid);
  if (!fits(request.block, limits.block)) {
    return out_of_range(Resource::block_dimension, "block", request.block, limits.block);
  }
  if (threads > limits.threads_per_block) {
    return Refusal{Resource::block_threads,
                   fmt::format("its block has {} threads, and the limit is {}", threads, limits.threads_per_block)};
  }
  if (kernel.max_block && threads > kernel.max_block->count()) {
    return Refusal{Resource::launch_bounds, fmt::format("its block has {} threads, and its launch bounds allow {}",
                                                        threads, kernel.max_block->count())};
  }
  if (kernel.required_block && request.block != *kernel.required_block) {
    return Refusal{Resource::launch_bounds,
                   fmt::format("its block is {}, and it was compiled for {}", format_dim3(request.block),
                               format_dim3(*kernel.required_block))};
  }
  return std::nullopt;
}

analysis::BlockNeeds needs_of(Function& function, const LaunchRequest& request) {
  constexpr std::uint64_t kMost = std::numeric_limits<std::int32_t>::max();
  return {function.resources(), static_cast<std::uint32_t>(std::min(request.block.count(), kMost)),
          static_cast<std::uint32_t>(std::min(request.dynamic_shared_bytes, kMost))};
}

std::uint64_t granted_shared_bytes(const device::Gpu& gpu, Function& function, const LaunchRequest& request) {
  if (!request.dynamic_shared_limit) return gpu.limits.shared_per_block;
  return std::min<std::uint64_t>(function.resources().shared_bytes + *request.dynamic_shared_limit,
                                 gpu.limits.shared_per_block_optin);
}

std::optional<Refusal> check_resources(const device::Gpu& gpu, Function& function, const LaunchRequest& request) {
  const analysis::BlockNeeds needs = needs_of(function, request);
  if (const std::uint64_t granted = granted_shared_bytes(gpu, function, request); needs.shared_bytes() > granted) {
    const bool can_ask = needs.shared_bytes() <= gpu.limits.shared_per_block_optin &&
                         function.state().module->source.dialect == profile::Dialect::cuda;
    return Refusal{Resource::shared_memory,
                   fmt::format("it needs {} bytes of shared memory a block, and may have {}{}", needs.shared_bytes(),
                               granted, can_ask ? " (cudaFuncAttributeMaxDynamicSharedMemorySize asks for more)" : "")};
  }
  if (const std::optional<std::string> reason = analysis::why_it_cannot_run(gpu, needs)) {
    return Refusal{Resource::registers, *reason};
  }
  if (request.cooperative) {
    const std::uint64_t places = std::uint64_t{resident_blocks(function, request)} * gpu.sms;
    if (request.grid.count() > places) {
      return Refusal{Resource::resident_blocks,
                     fmt::format("a cooperative launch needs all its {} blocks resident at once, and {} fit",
                                 request.grid.count(), places)};
    }
  }
  return std::nullopt;
}

}  // namespace

std::uint32_t resident_blocks(Function& function, const LaunchRequest& request) {
  const device::Gpu& gpu = Context::get().gpu();
  const analysis::BlockNeeds needs = needs_of(function, request);
  if (needs.threads == 0 || needs.threads > gpu.limits.threads_per_block) return 0;
  if (needs.shared_bytes() > granted_shared_bytes(gpu, function, request)) return 0;
  return analysis::occupancy(gpu, needs).blocks_per_sm;
}

void record_refusal(Function& function, const Refusal& refusal) {
  profile::Fault fault{.details = profile::RefusedLaunch{function.name(), refusal.resource, refusal.message},
                       .symbol = function.kernel().symbol,
                       .where = Call::site().line(),
                       .related = {function.kernel().where}};
  // A lone kernel has no host, and a program may have no lines.
  if (fault.where.line == 0) fault.where = std::exchange(fault.related, {}).front();
  Context::get().record({.faults = {fault}});
}

std::optional<Refusal> refuse(Function& function, const LaunchRequest& request) {
  Context& context = Context::get();
  std::optional<Refusal> refusal = check_shape(context.gpu().limits, function, request);
  if (!refusal) refusal = check_cluster(function, request);
  if (!refusal) refusal = check_resources(context.gpu(), function, request);
  if (refusal) record_refusal(function, *refusal);
  return refusal;
}

}  // namespace stridescope::runtime
