// Lets the command learn that a process which is not its own child was killed or crashed. The process leaves a mark in
// the run folder, which exit() removes. This needs only the C library and no heap, so that every front end can use it.
#pragma once

#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

namespace stridescope {

// A mark holds the id of the process's parent, a space, and the program's name.
inline constexpr const char* kUnfinishedExtension = ".unfinished";

class ExitWatch {
 public:
  // Cheap to repeat. A forked child is watched once it calls this itself.
  static void start(const char* run_folder, bool always_calls_exit = false) {
    if (process_ == getpid()) return;
    const bool is_first = process_ == 0;
    process_ = getpid();
    std::snprintf(path_, sizeof path_, "%s/%d%s", run_folder, process_, kUnfinishedExtension);
    std::snprintf(text_, sizeof text_, "%d %s", getppid(), program_invocation_short_name);
    // _exit and exec skip the handlers of exit, so a program that may call them is marked only as it crashes.
    if (always_calls_exit || !may_skip_exit()) mark();
    if (!is_first) return;
    std::atexit(finish);
    for (const int fatal : {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL}) {
      struct sigaction action{};
      if (sigaction(fatal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) signal(fatal, on_crash);
    }
  }

  // For a front end that ends the process on purpose, without exit().
  static void finish() {
    if (process_ == getpid()) unlink(path_);
  }

 private:
  static void mark() {
    const int file = open(path_, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    [[maybe_unused]] const ssize_t written = write(file, text_, std::strlen(text_));
    close(file);
  }

  static void on_crash(int fatal) {
    if (process_ == getpid()) mark();
    signal(fatal, SIG_DFL);
    raise(fatal);
  }

  // By the names that the program imports.
  static bool may_skip_exit() {
    const char* names = nullptr;
    std::size_t bytes = 0;
    for (const ElfW(Dyn)* entry = _r_debug.r_map->l_ld; entry->d_tag != DT_NULL; ++entry) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader keeps addresses as integers.
      if (entry->d_tag == DT_STRTAB) names = reinterpret_cast<const char*>(entry->d_un.d_ptr);
      if (entry->d_tag == DT_STRSZ) bytes = entry->d_un.d_val;
    }
    for (const char* name = names; name < names + bytes; name += std::strlen(name) + 1) {
      for (const char* start : {"_exit", "_Exit", "quick_exit", "execl", "execv", "syscall", "Py"}) {
        if (std::strncmp(name, start, std::strlen(start)) == 0) return true;
      }
    }
    return false;
  }

  static inline pid_t process_ = 0;
  static inline char path_[PATH_MAX], text_[NAME_MAX];
};

}  // namespace stridescope
