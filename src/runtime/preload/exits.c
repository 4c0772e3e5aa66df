// Removes a process's mark (support/exit_mark.h) where it ends in order but skips the handlers of exit.
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/preload/preload.h"
#include "support/exit_mark.h"

static char run_folder[PATH_MAX - NAME_MAX];

void remove_mark(pid_t process) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, STRIDESCOPE_MARK_FORMAT, run_folder, process);
  if (run_folder[0] != 0) unlink(path);
}

// A mark that is already there is that of the program which this one has replaced.
__attribute__((constructor)) static void start(void) {
  const char* const folder = getenv("STRIDESCOPE_RUN");
  snprintf(run_folder, sizeof run_folder, "%s", folder != NULL ? folder : "");
  remove_mark(getpid());
}

#define WRAP_EXIT(name)          \
  EXPORT void name(int status) { \
    remove_mark(getpid());       \
    NEXT(name)(status);          \
    __builtin_unreachable();     \
  }

WRAP_EXIT(_exit)
WRAP_EXIT(_Exit)
WRAP_EXIT(quick_exit)

// That is how Python's pools dismiss their workers. One that was in a launch still leaves an incomplete record.
EXPORT int kill(pid_t process, int number) {
  if (number == SIGTERM && process != getpid() && dlsym(RTLD_DEFAULT, "Py_IsInitialized") != NULL) remove_mark(process);
  return NEXT(kill)(process, number);
}
