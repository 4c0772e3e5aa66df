// The modelled device of one process, which CUDA and OpenCL share.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "engine/device_memory.hpp"
#include "profile/profile.hpp"
#include "profile/run_options.hpp"

namespace stridescope::device {
struct Gpu;
}

namespace stridescope::runtime {

// Hold lock() while using anything in src/runtime or src/engine. A forked child starts a record of its own.
class Context {
 public:
  // Made on first use and never destroyed, since programs call their runtime from static destructors. A process that
  // stridescope did not start runs on the default device, unrecorded. Exits 125 if the device cannot be loaded.
  static Context& get();
  [[nodiscard]] static std::unique_lock<std::recursive_mutex> lock();

  const profile::RunOptions& options() const;
  const device::Gpu& gpu() const;
  engine::DeviceMemory& memory();

  // Tells the cache model that a copy or a fill has written a range.
  void written(const engine::Allocation& to, std::uint64_t offset, std::uint64_t bytes);

  // Call this inside the program's own call that made an allocation. If a kernel's names do not tell what the
  // allocation is called, the variable on the program's line does.
  void allocated(const engine::Allocation& allocation);
  // Use this, not DeviceMemory::free.
  void free(engine::Allocation& allocation);
  // The program's line that made the call in progress. Slow, and empty if the program has no line information.
  static SourceLine calling_line();

  // Adds to this process's record.
  void record(profile::Profile part);
  // Has every later part pass through `edit` before it is recorded.
  void edit_records(std::function<void(profile::Profile&)> edit);
  // For launches whose figures will not be shown.
  void pause_replays(bool paused);
  // Tells the reader of the report something, once.
  void note(const std::string& text);
  // Names a kind of fault that the checks cannot see in this program. The verdict lists these after "Not checked:".
  void leave_unchecked(const std::string& faults);
  // For signs of a fault that the checks can neither confirm nor rule out. A gate then does not pass the run.
  void leave_unjudged(const std::string& cause);
  // Names something that cannot be modelled. The program goes on, and the run exits 125.
  void fail(const std::string& text);
  // The same, where the program cannot go on: flushes its output and ends the process.
  [[noreturn]] void fail_and_exit(const std::string& text);

  struct State;
  State& state() { return *state_; }

 private:
  Context();

  std::unique_ptr<State> state_;
};

}  // namespace stridescope::runtime
