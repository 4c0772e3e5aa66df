#include "frontends/opencl/executable.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "device/gpu.hpp"
#include "runtime/context.hpp"
#include "source/diagnostics.hpp"
#include "support/bits.hpp"
#include "toolchain/opencl/options.hpp"

namespace stridescope::opencl {
namespace {

using toolchain::OpenclArgument;
using toolchain::OpenclKernel;
using Cause = RangeError::Cause;

constexpr std::size_t kUsualWorkGroup = 256;
constexpr std::uint32_t kWidestAccess = 16;

const device::Gpu& gpu() { return runtime::Context::get().gpu(); }

runtime::ModuleSource module_source(const Sources& sources, const toolchain::OpenclBuild& build) {
  runtime::ModuleSource source{.ptx = {build.ptx},
                               .ptxas_options = toolchain::ptxas_options_of(sources.units.front().options),
                               .dialect = profile::Dialect::opencl,
                               .sources = sources.texts};
  for (const toolchain::OpenclUnit& unit : sources.units) source.opencl_units.emplace_back(unit.text, unit.options);
  for (const OpenclKernel& kernel : build.kernels) {
    std::vector<std::string>& names = source.parameter_names[kernel.name];
    for (const OpenclArgument& argument : kernel.arguments) names.push_back(argument.name);
  }
  if (gpu().vendor == device::Vendor::amd) {
    source.resources = [units = sources.units](const std::string& symbol) {
      const auto kernels = toolchain::amdgpu_resources(units, gpu().target);
      if (!kernels.contains(symbol)) throw Error("clang gives no figures for {} on {}", symbol, gpu().target);
      return kernels.at(symbol).resources;
    };
  }
  return source;
}

std::string shown(const Sizes& sizes, unsigned dimensions) {
  return fmt::format("({})", fmt::join(sizes.begin(), sizes.begin() + dimensions, ","));
}

Sizes work_group_of(runtime::Function& function, const OpenclKernel& kernel, const NdRange& range) {
  const Dim3 limit = gpu().limits.block;
  const Sizes largest = {limit.x, limit.y, limit.z};
  const bool required = kernel.required_size[0] != 0;
  if (!range.local && !required) {
    const std::size_t most = std::min<std::size_t>(kUsualWorkGroup, function.max_block_threads());
    return choose_work_group(range.global, most, largest, gpu().warp_width);
  }
  const Sizes local = range.local.value_or(kernel.required_size);
  const std::string size = "the local size " + shown(local, range.local ? range.dimensions : 3);
  if (required && local != kernel.required_size) {
    throw RangeError(Cause::work_group_size, size + " is not the kernel's required " + shown(kernel.required_size, 3));
  }
  for (unsigned d = 0; d < 3; ++d) {
    if (local[d] > largest[d]) {
      throw RangeError(Cause::work_item_size, size + " is beyond the device's " + shown(largest, 3));
    }
    if (local[d] == 0 || range.global[d] % local[d] != 0) {
      throw RangeError(Cause::work_group_size,
                       size + " does not divide the global size " + shown(range.global, range.dimensions));
    }
  }
  const std::size_t items = local[0] * local[1] * local[2];
  if (!required && items > largest_work_group() && items <= gpu().limits.threads_per_block) {
    throw RangeError(Cause::work_group_size,
                     fmt::format("{} has {} work-items, and the limit is {} without reqd_work_group_size", size, items,
                                 largest_work_group()));
  }
  return local;
}

Dim3 to_dim3(const Sizes& sizes) {
  if (std::ranges::max(sizes) > std::numeric_limits<std::uint32_t>::max()) {
    throw RangeError(Cause::global_size, "the range has more work-groups than a device can count");
  }
  return {static_cast<std::uint32_t>(sizes[0]), static_cast<std::uint32_t>(sizes[1]),
          static_cast<std::uint32_t>(sizes[2])};
}

// What get_global_offset and get_work_dim read.
std::vector<std::uint32_t> environment_of(const NdRange& range) {
  std::vector<std::uint32_t> registers(7);
  for (unsigned d = 0; d < 3; ++d) {
    if (range.offset[d] > std::numeric_limits<std::size_t>::max() - range.global[d]) {
      throw RangeError(Cause::offset, "the global offset and size add up to more than a size_t holds");
    }
    registers[d] = static_cast<std::uint32_t>(range.offset[d]);
    registers[3 + d] = static_cast<std::uint32_t>(range.offset[d] >> 32);
  }
  registers[6] = range.dimensions;
  return registers;
}

}  // namespace

// ROCm compiles a kernel for groups of 256 at most, unless it requires a size.
std::size_t largest_work_group() {
  constexpr std::uint32_t kLargestOnRocm = 256;
  const std::uint32_t limit = gpu().limits.threads_per_block;
  return gpu().vendor == device::Vendor::amd ? std::min(limit, kLargestOnRocm) : limit;
}

std::size_t largest_work_group(runtime::Function& function, const OpenclKernel& kernel) {
  const std::size_t most = function.max_block_threads();
  return kernel.required_size[0] != 0 ? most : std::min(most, largest_work_group());
}

Executable::Executable(Sources sources)
    : sources_(std::move(sources)), build_(toolchain::build_opencl(sources_.units, gpu().target)) {
  std::vector<profile::Fault> faults = source::faults_in(build_.log);
  if (!faults.empty() && runtime::Context::get().options().checks)
    runtime::Context::get().record({.faults = std::move(faults)});
  const auto copies = [](const auto& entry) { return entry.second.find("async_work_group_") != std::string::npos; };
  if (std::ranges::any_of(sources_.texts, copies))
    runtime::Context::get().leave_unchecked("a missing wait_group_events that a barrier stands in for");
}

runtime::Function& Executable::function(const OpenclKernel& kernel) {
  if (!module_) module_ = std::make_unique<runtime::Module>(module_source(sources_, build_));
  runtime::Function* function = module_->function(kernel.name);
  if (function == nullptr) throw Error("the PTX of the kernel {} is missing", kernel.name);
  return *function;
}

Sizes choose_work_group(const Sizes& global, std::size_t most_items, const Sizes& largest, std::size_t warp_width) {
  Sizes local{1, 1, 1};
  for (unsigned d = 0; d < 3; ++d) {
    const auto rank = [&](std::size_t size) { return std::pair(d == 0 && size % warp_width == 0, size); };
    for (std::size_t size = 2; size <= std::min(most_items, largest[d]); ++size) {
      if (global[d] % size == 0 && rank(size) > rank(local[d])) local[d] = size;
    }
    most_items /= local[d];
  }
  return local;
}

RangeLaunch::RangeLaunch(runtime::Function& function, const OpenclKernel& kernel, const NdRange& range,
                         std::span<const ArgumentValue> values) {
  const Sizes local = work_group_of(function, kernel, range);
  request_.block = to_dim3(local);
  request_.grid = to_dim3({range.global[0] / local[0], range.global[1] / local[1], range.global[2] / local[2]});
  request_.environment = environment_of(range);

  const engine::Kernel& code = function.kernel();
  arguments_.resize(code.argument_bytes);
  std::uint64_t local_end = code.dynamic_shared_offset;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const OpenclArgument& argument = kernel.arguments[i];
    const engine::Parameter& parameter = code.parameters.at(i);
    std::span<const std::byte> bytes = values[i].bytes;
    const std::uint64_t address = round_up(local_end, std::max(kWidestAccess, argument.pointee_alignment));
    if (argument.space == OpenclArgument::Space::local) {
      // Any size beyond 32 bits is refused alike, and the sum cannot wrap.
      const std::uint64_t size = std::min(values[i].local_bytes, low_bits(32));
      request_.shared_arguments.push_back({argument.name, argument.name, engine::Space::shared, address, size});
      local_end = address + size;
      bytes = std::as_bytes(std::span(&address, 1));
    }
    if (values[i].region) request_.argument_regions[parameter.offset] = *values[i].region;
    std::copy_n(bytes.begin(), std::min<std::size_t>(bytes.size(), parameter.size),
                arguments_.begin() + parameter.offset);
  }
  request_.dynamic_shared_bytes = local_end - code.dynamic_shared_offset;
}

runtime::LaunchRequest RangeLaunch::request() const {
  runtime::LaunchRequest request = request_;
  request.arguments = arguments_;
  return request;
}

}  // namespace stridescope::opencl
