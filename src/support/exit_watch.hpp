// Lets the command learn that a process which is not its own child was killed or crashed. The process leaves a mark in
// the run folder, which exit() removes; the preloaded library does so for _exit and exec. This needs only the C library
// and no heap, so that every front end can use it.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "support/exit_mark.h"

namespace stridescope {

class ExitWatch {
 public:
  // Cheap to repeat. A forked child is watched once it calls this itself.
  static void start(const char* run_folder) {
    if (process_ == getpid()) return;
    if (process_ == 0) std::atexit(finish);
    process_ = getpid();
    std::snprintf(path_, sizeof path_, STRIDESCOPE_MARK_FORMAT, run_folder, process_);
    char text[NAME_MAX];
    std::snprintf(text, sizeof text, "%d %s", getppid(), program_invocation_short_name);
    const int file = open(path_, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    [[maybe_unused]] const ssize_t written = write(file, text, std::strlen(text));
    close(file);
  }

  // For a front end that ends the process on purpose, without exit().
  static void finish() {
    if (process_ == getpid()) unlink(path_);
  }

 private:
  static inline pid_t process_ = 0;
  static inline char path_[PATH_MAX + NAME_MAX];
};

}  // namespace stridescope
