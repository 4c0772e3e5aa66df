// What the files of the preloaded library share.
#pragma once

#include <dlfcn.h>
#include <sys/types.h>

#include "runtime/preload/hooks.h"

#define EXPORT __attribute__((visibility("default")))

// The C library's function, or the next that stands in front of it.
#define NEXT(name)                                                      \
  ({                                                                    \
    static __typeof__(&(name)) next;                                    \
    if (next == NULL) next = (__typeof__(next))dlsym(RTLD_NEXT, #name); \
    next;                                                               \
  })

extern const struct StridescopeHooks* hooks;
// The kernel may use the program's memory at any time, so no page can be protected.
extern bool has_asynchronous_io;

void remove_mark(pid_t process);
