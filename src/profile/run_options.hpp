#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace stridescope::profile {

// The variables that carry the options, for a front end that cannot use the heap. Switches hold 0 or 1.
inline constexpr const char* kFolderVariable = "STRIDESCOPE_RUN";
inline constexpr const char* kGpuDeviceVariable = "STRIDESCOPE_GPU_DEVICE";
inline constexpr const char* kCpuDeviceVariable = "STRIDESCOPE_CPU_DEVICE";
inline constexpr const char* kColdVariable = "STRIDESCOPE_COLD";
inline constexpr const char* kReplayVariable = "STRIDESCOPE_REPLAY";
inline constexpr const char* kChecksVariable = "STRIDESCOPE_CHECKS";
inline constexpr const char* kExactVariable = "STRIDESCOPE_EXACT";
inline constexpr const char* kQuickVariable = "STRIDESCOPE_QUICK";
inline constexpr const char* kGateVariable = "STRIDESCOPE_GATE";
inline constexpr const char* kTraceVariable = "STRIDESCOPE_TRACE";
inline constexpr const char* kProgressVariable = "STRIDESCOPE_PROGRESS";
inline constexpr const char* kThreadsVariable = "STRIDESCOPE_THREADS";
inline constexpr const char* kKernelsVariable = "STRIDESCOPE_KERNELS";
inline constexpr const char* kSkipLaunchesVariable = "STRIDESCOPE_SKIP_LAUNCHES";
inline constexpr const char* kLaunchCountVariable = "STRIDESCOPE_LAUNCH_COUNT";

// In the run folder: estimates of launches that are still running, for a long run's first findings.
inline constexpr const char* kPreviewFolder = "preview";

// What the command line tells the front ends in the user's processes.
struct RunOptions {
  std::filesystem::path folder;
  // Device files in the run folder, with any --set applied.
  std::filesystem::path gpu_device, cpu_device;
  bool cold = false;
  bool replay = true;
  bool checks = true;
  bool trace = false;                // Whether to keep a long timeline.
  bool exact = false;                // Everything runs and is observed, however long that takes.
  bool quick = false;                // Expensive launches are sampled and not computed.
  bool gate = false;                 // Findings decide the exit status, so the checks must see everything.
  bool progress = false;             // Whether to show a ProgressBar.
  unsigned threads = 0;              // 0 means one for each core.
  std::vector<std::string> kernels;  // Parts of the names of the kernels to analyse; empty means all.
  std::uint64_t skip_launches = 0;
  std::optional<std::uint64_t> launch_count;

  // Empty in a process that stridescope did not start.
  static std::optional<RunOptions> from_environment();
  std::map<std::string, std::string> to_environment() const;
};

}  // namespace stridescope::profile
