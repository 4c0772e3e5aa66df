// System calls whose pointers are seldom to a program's data: paths, results and settings. One that fails on a
// protected page has done nothing yet, so it is made again with all pages open. Their declarations are not needed,
// since each takes at most six words.
#include <errno.h>

#include "runtime/preload/preload.h"

typedef long Call(long, ...);

static long call_with_open_pages(Call* call, const long words[6]) {
  const int before = errno;
  for (bool is_second = false;; is_second = true) {
    errno = 0;
    const long answer = call(words[0], words[1], words[2], words[3], words[4], words[5]);
    if (errno == 0) errno = before;
    if (errno != EFAULT || ((int)answer != -1 && answer != 0) || hooks == NULL || is_second) return answer;
    hooks->open_all();
  }
}

#define RETRY(name)                                                            \
  EXPORT long retry_##name(long, long, long, long, long, long) __asm__(#name); \
  long retry_##name(long a, long b, long c, long d, long e, long f) {          \
    static Call* next;                                                         \
    if (next == NULL) next = (Call*)dlsym(RTLD_NEXT, #name);                   \
    return call_with_open_pages(next, (const long[]){a, b, c, d, e, f});       \
  }

// clang-format off
RETRY(open) RETRY(open64) RETRY(openat) RETRY(openat64) RETRY(creat) RETRY(creat64) RETRY(fopen) RETRY(fopen64)
RETRY(__open_2) RETRY(__open64_2) RETRY(opendir) RETRY(access) RETRY(faccessat) RETRY(chdir) RETRY(getcwd)
RETRY(mkdir) RETRY(mkdirat) RETRY(rmdir) RETRY(unlink) RETRY(unlinkat) RETRY(remove) RETRY(rename) RETRY(renameat)
RETRY(link) RETRY(symlink) RETRY(readlink) RETRY(readlinkat) RETRY(chmod) RETRY(truncate) RETRY(memfd_create)
RETRY(stat) RETRY(stat64) RETRY(lstat) RETRY(lstat64) RETRY(fstat) RETRY(fstat64) RETRY(fstatat) RETRY(fstatat64)
RETRY(statx) RETRY(statfs) RETRY(fstatfs) RETRY(getdents64) RETRY(getxattr) RETRY(fgetxattr) RETRY(setxattr)
RETRY(fsetxattr) RETRY(ioctl) RETRY(fcntl) RETRY(fcntl64) RETRY(pipe) RETRY(pipe2) RETRY(socketpair) RETRY(bind)
RETRY(connect) RETRY(getsockopt) RETRY(setsockopt) RETRY(getsockname) RETRY(getpeername) RETRY(poll) RETRY(ppoll)
RETRY(select) RETRY(pselect) RETRY(epoll_ctl) RETRY(epoll_wait) RETRY(sendfile) RETRY(splice) RETRY(copy_file_range)
RETRY(uname) RETRY(sysinfo) RETRY(getrusage) RETRY(times) RETRY(getrlimit) RETRY(setrlimit) RETRY(nanosleep)
RETRY(mincore) RETRY(execv) RETRY(execve)
