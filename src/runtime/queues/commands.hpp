// What a program can ask of the device, in types that belong to neither CUDA nor OpenCL.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "runtime/launch.hpp"

namespace stridescope::runtime {

struct CallSite;

struct Extent {
  std::uint64_t row_bytes = 0, rows = 1, slices = 1;

  std::uint64_t bytes() const { return row_bytes * rows * slices; }
};

// Where the rows of a copy or a fill lie. They must fit their allocation.
struct Region {
  std::uint64_t address = 0, row_pitch = 0, slice_pitch = 0;
  bool is_allocated = true;  // Otherwise it is the host's ordinary memory.

  std::uint64_t row(std::uint64_t y, std::uint64_t z) const { return address + y * row_pitch + z * slice_pitch; }
};

struct Copy {
  Region to, from;
  Extent extent;
  // The host's ordinary memory is the program's again when the call returns.
  bool is_staged = false;
  std::vector<std::byte> staged;  // Those bytes, if the copy has to wait.
};

struct Fill {
  Region to;
  Extent extent;
  std::vector<std::byte> pattern;
  bool is_signal = false;  // It sets a flag that the host may poll.
};

struct KernelLaunch {
  Function* function = nullptr;
  LaunchRequest request;  // Without its arguments.
  std::vector<std::byte> arguments;
  void (*prepare)(LaunchRequest&) = nullptr;  // Called when its turn has come.
};

struct MemoryRange {
  std::uint64_t address = 0, bytes = 0;
  std::uint64_t runs = 1, run_pitch = 0;  // So many runs of those bytes.
};

// A function of a library that is computed on the host, and takes a kernel's place on the timeline.
struct LibraryCall {
  std::string name;
  std::vector<MemoryRange> reads, writes;
  double duration_ns = 0;
  std::function<void()> compute;
};

// It runs on a thread of its own, without the device's lock.
struct HostFunction {
  std::function<void()> call;
};

// The beginning or end of an allocation's life, in the order of a queue.
struct Lifetime {
  std::uint64_t address = 0;
  bool begins = false;
  std::function<void()> apply;
};

struct Prefetch {
  MemoryRange range;
  bool to_device = true;
};

// It does nothing but wait, as events and barriers do.
struct Marker {
  bool is_timed = false;
};

using Work = std::variant<Marker, KernelLaunch, LibraryCall, Copy, Fill, HostFunction, Lifetime, Prefetch>;

// How a command ended.
struct Result {
  const CallSite* site = nullptr;
  bool was_cancelled = false;
  engine::Outcome::End end = engine::Outcome::End::finished;
  std::vector<engine::Touch> touched;  // By a kernel.
};

struct Command {
  Work work;
  std::uint32_t queue = 0;  // From new_queue_id.
  bool is_in_graph = false;
  const CallSite* site = nullptr;  // Null: the call in progress.
  // These are optional, and hold whatever must live until the command has ended.
  std::function<bool()> is_cancelled;
  std::function<void(const Result&)> ended;
};

}  // namespace stridescope::runtime
