#include "profile/run_options.hpp"

#include <cstdlib>

#include "support/text.hpp"

namespace stridescope::profile {
namespace {

std::string text(const char* variable) {
  const char* value = std::getenv(variable);
  return value ? value : "";
}

std::optional<std::uint64_t> number(const char* variable) {
  const std::string value = text(variable);
  if (value.empty()) return std::nullopt;
  return std::strtoull(value.c_str(), nullptr, 10);
}

}  // namespace

std::optional<RunOptions> RunOptions::from_environment() {
  RunOptions options;
  options.folder = text(kFolderVariable);
  if (options.folder.empty()) return std::nullopt;
  options.gpu_device = text(kGpuDeviceVariable);
  options.cpu_device = text(kCpuDeviceVariable);
  options.cold = number(kColdVariable).value_or(options.cold);
  options.replay = number(kReplayVariable).value_or(options.replay);
  options.checks = number(kChecksVariable).value_or(options.checks);
  options.trace = number(kTraceVariable).value_or(options.trace);
  options.exact = number(kExactVariable).value_or(options.exact);
  options.quick = number(kQuickVariable).value_or(options.quick);
  options.gate = number(kGateVariable).value_or(options.gate);
  options.progress = number(kProgressVariable).value_or(options.progress);
  options.threads = static_cast<unsigned>(number(kThreadsVariable).value_or(0));
  const std::string kernels = text(kKernelsVariable);
  for (const std::string_view kernel : split_lines(kernels)) options.kernels.emplace_back(kernel);
  options.skip_launches = number(kSkipLaunchesVariable).value_or(0);
  options.launch_count = number(kLaunchCountVariable);
  return options;
}

std::map<std::string, std::string> RunOptions::to_environment() const {
  std::string kernel_lines;
  for (const std::string& kernel : kernels) kernel_lines += kernel + '\n';
  return {
      {kFolderVariable, folder},
      {kGpuDeviceVariable, gpu_device},
      {kCpuDeviceVariable, cpu_device},
      {kColdVariable, std::to_string(cold)},
      {kReplayVariable, std::to_string(replay)},
      {kChecksVariable, std::to_string(checks)},
      {kTraceVariable, std::to_string(trace)},
      {kExactVariable, std::to_string(exact)},
      {kQuickVariable, std::to_string(quick)},
      {kGateVariable, std::to_string(gate)},
      {kProgressVariable, std::to_string(progress)},
      {kThreadsVariable, std::to_string(threads)},
      {kKernelsVariable, kernel_lines},
      {kSkipLaunchesVariable, std::to_string(skip_launches)},
      {kLaunchCountVariable, launch_count ? std::to_string(*launch_count) : ""},
  };
}

}  // namespace stridescope::profile
