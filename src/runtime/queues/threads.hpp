// The process's threads, as far as telling waiting from a deadlock needs.
#pragma once

#include <sys/types.h>

#include <functional>

namespace stridescope::runtime {

// Starts a thread that takes none of the program's signals, and never ends.
void start_thread(std::function<void()> body);

// Whether a thread sleeps on a lock or a condition with no time limit, so that only another thread can wake it.
bool is_blocked(pid_t thread);
bool other_threads_are_blocked();

}  // namespace stridescope::runtime
