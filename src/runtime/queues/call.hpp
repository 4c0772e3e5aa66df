// The program's call that is in progress, and the places in the program from which calls come.
#pragma once

#include <functional>
#include <mutex>
#include <string_view>

#include "runtime/host_names.hpp"

namespace stridescope::runtime {

// There is one for each stack and function of the API, and it lasts as long as the process.
struct CallSite {
  Stack stack;
  std::string_view function;  // "cudaMemcpy"

  SourceLine line() const { return program_line(stack); }
};

const CallSite& site_of(const Stack& stack, std::string_view function);

// The frame of every entry point. It holds the device's lock, and calls may nest.
class Call {
 public:
  // The name must last as long as the process. It is empty on the device's own threads.
  explicit Call(std::string_view function);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  // Of the calling thread's outermost call.
  static const CallSite& site();
  // For a call that generated code makes on behalf of a line of the program.
  static void attribute_to(const Stack& stack);
  static bool is_in_progress();
  static bool is_nested();

 private:
  std::unique_lock<std::recursive_mutex> lock_;
};

// Stands for all the holds that this thread's calls have on the device's lock, so that a wait can let them go.
struct CallLocks {
  void lock();
  void unlock();
};

// Runs the program's own code from inside a call, without the lock.
void without_call(const std::function<void()>& body);

}  // namespace stridescope::runtime
