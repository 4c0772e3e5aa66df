// What the preloaded library tells the watch of the host's memory (../queues/host_watch.hpp).
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

struct StridescopeHooks {
  // Of SIGSEGV and SIGTRAP. Returns whether the signal was the watch's own.
  bool (*signal)(int number, const siginfo_t* signal, void* state);
  // A size of 0 means that it is not known. If it returns true, the second must follow.
  bool (*system_call_begins)(const void* start, size_t bytes, bool writes);
  void (*system_call_ends)(void);
  // The program's own handler is about to run, with faults blocked.
  void (*open_all)(void);
  // The kernel may from now on use this memory, or any for a null pointer, in calls that are not announced.
  void (*stop)(const void* memory);
};

#ifdef __cplusplus
extern "C"
#endif
    // Until this is called, the library only passes calls on. Returns false if it is too late to protect pages.
    bool
    stridescope_install_hooks(const struct StridescopeHooks* hooks);
