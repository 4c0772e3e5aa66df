// What the kernel's sampling leaves of a run.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stridescope::cpu {

// Times are nanoseconds of CLOCK_MONOTONIC.
struct Sample {
  std::uint32_t pid = 0;
  std::uint64_t time = 0;
  bool in_kernel = false;
  std::uint64_t address = 0;             // That a page fault was for.
  std::vector<std::uint64_t> registers;  // The program's own, in the kernel's order.
  std::string stack;                     // From the stack pointer up.
};

// Every so many of a series, so that their number stays bounded however long the run.
struct ThinnedSamples {
  static constexpr std::size_t kMost = 4096;

  std::vector<Sample> kept;
  std::uint64_t offered = 0, every = 1;

  bool wants_next() { return offered++ % every == 0; }
  void keep(Sample sample);
};

struct CodeMapping {
  std::uint64_t start = 0, end = 0, file_offset = 0;
  std::string file;

  auto operator<=>(const CodeMapping&) const = default;
};

struct ProcessEvent {
  enum class Kind : std::uint8_t { map, exec, fork };

  Kind kind = Kind::map;
  std::uint32_t pid = 0, parent = 0;
  std::uint64_t time = 0;
  CodeMapping mapping;
};

struct Samples {
  ThinnedSamples of_clock, of_page_faults;
  std::vector<ProcessEvent> events;
  double seconds_each = 0, page_faults_each = 0;  // What one kept sample stands for.
  // Without privileges the clock is not sampled inside the kernel, and only the total there is known.
  bool sees_kernel = false;
  double kernel_seconds = 0;
};

}  // namespace stridescope::cpu
