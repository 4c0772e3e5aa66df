// A system call on a protected page would fail with EFAULT, so those that move a program's data announce their memory.
// The C library's own streams do not pass through its exported read and write.
#undef _FORTIFY_SOURCE
#include <stdarg.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "runtime/preload/preload.h"

#undef fread_unlocked
#undef fwrite_unlocked

static bool announce(const void* start, size_t bytes, bool writes) {
  return hooks != NULL && bytes != 0 && hooks->system_call_begins(start, bytes, writes);
}

static bool announce_all(const struct iovec* parts, size_t count, bool writes) {
  bool is_watched = false;
  for (size_t i = 0; hooks != NULL && parts != NULL && count <= UIO_MAXIOV && i < count; ++i) {
    is_watched |= announce(parts[i].iov_base, parts[i].iov_len, writes);
  }
  return is_watched;
}

static bool announce_message(const struct msghdr* message, bool writes) {
  return message != NULL && announce_all(message->msg_iov, message->msg_iovlen, writes);
}

#define WRAP(result, name, parameters, arguments, announcement) \
  result name parameters;                                       \
  EXPORT result name parameters {                               \
    const bool is_watched = announcement;                       \
    const result answer = NEXT(name) arguments;                 \
    if (is_watched) hooks->system_call_ends();                  \
    return answer;                                              \
  }

// NOLINTBEGIN(bugprone-reserved-identifier)
// clang-format off
WRAP(ssize_t, read, (int f, void* p, size_t n), (f, p, n), announce(p, n, true))
WRAP(ssize_t, __read_chk, (int f, void* p, size_t n, size_t room), (f, p, n, room), announce(p, n, true))
WRAP(ssize_t, write, (int f, const void* p, size_t n), (f, p, n), announce(p, n, false))
WRAP(ssize_t, pread, (int f, void* p, size_t n, off_t at), (f, p, n, at), announce(p, n, true))
WRAP(ssize_t, pread64, (int f, void* p, size_t n, off64_t at), (f, p, n, at), announce(p, n, true))
WRAP(ssize_t, __pread_chk, (int f, void* p, size_t n, off_t at, size_t room), (f, p, n, at, room), announce(p, n, true))
WRAP(ssize_t, __pread64_chk, (int f, void* p, size_t n, off64_t at, size_t room), (f, p, n, at, room), announce(p, n, true))
WRAP(ssize_t, pwrite, (int f, const void* p, size_t n, off_t at), (f, p, n, at), announce(p, n, false))
WRAP(ssize_t, pwrite64, (int f, const void* p, size_t n, off64_t at), (f, p, n, at), announce(p, n, false))
WRAP(ssize_t, readv, (int f, const struct iovec* v, int n), (f, v, n), announce_all(v, n, true))
WRAP(ssize_t, writev, (int f, const struct iovec* v, int n), (f, v, n), announce_all(v, n, false))
WRAP(ssize_t, preadv, (int f, const struct iovec* v, int n, off_t at), (f, v, n, at), announce_all(v, n, true))
WRAP(ssize_t, preadv64, (int f, const struct iovec* v, int n, off64_t at), (f, v, n, at), announce_all(v, n, true))
WRAP(ssize_t, preadv2, (int f, const struct iovec* v, int n, off_t at, int how), (f, v, n, at, how), announce_all(v, n, true))
WRAP(ssize_t, pwritev, (int f, const struct iovec* v, int n, off_t at), (f, v, n, at), announce_all(v, n, false))
WRAP(ssize_t, pwritev64, (int f, const struct iovec* v, int n, off64_t at), (f, v, n, at), announce_all(v, n, false))
WRAP(ssize_t, pwritev2, (int f, const struct iovec* v, int n, off_t at, int how), (f, v, n, at, how), announce_all(v, n, false))
WRAP(ssize_t, recv, (int f, void* p, size_t n, int how), (f, p, n, how), announce(p, n, true))
WRAP(ssize_t, __recv_chk, (int f, void* p, size_t n, size_t room, int how), (f, p, n, room, how), announce(p, n, true))
WRAP(ssize_t, recvfrom, (int f, void* p, size_t n, int how, __SOCKADDR_ARG from, socklen_t* size), (f, p, n, how, from, size), announce(p, n, true))
WRAP(ssize_t, recvmsg, (int f, struct msghdr* m, int how), (f, m, how), announce_message(m, true))
WRAP(ssize_t, send, (int f, const void* p, size_t n, int how), (f, p, n, how), announce(p, n, false))
WRAP(ssize_t, sendto, (int f, const void* p, size_t n, int how, __CONST_SOCKADDR_ARG to, socklen_t size), (f, p, n, how, to, size), announce(p, n, false))
WRAP(ssize_t, sendmsg, (int f, const struct msghdr* m, int how), (f, m, how), announce_message(m, false))
WRAP(ssize_t, getrandom, (void* p, size_t n, unsigned how), (p, n, how), announce(p, n, true))
WRAP(int, getentropy, (void* p, size_t n), (p, n), announce(p, n, true))
WRAP(size_t, fread, (void* p, size_t size, size_t n, FILE* f), (p, size, n, f), announce(p, size * n, true))
WRAP(size_t, fread_unlocked, (void* p, size_t size, size_t n, FILE* f), (p, size, n, f), announce(p, size * n, true))
WRAP(size_t, __fread_chk, (void* p, size_t room, size_t size, size_t n, FILE* f), (p, room, size, n, f), announce(p, size * n, true))
WRAP(size_t, fwrite, (const void* p, size_t size, size_t n, FILE* f), (p, size, n, f), announce(p, size * n, false))
WRAP(size_t, fwrite_unlocked, (const void* p, size_t size, size_t n, FILE* f), (p, size, n, f), announce(p, size * n, false))
// clang-format on
// NOLINTEND(bugprone-reserved-identifier)

// Any argument may be a pointer.
EXPORT long syscall(long number, ...) {
  void* words[6];
  bool is_watched = false;
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < 6; ++i) words[i] = va_arg(arguments, void*);
  va_end(arguments);
  for (int i = 0; i < (number == SYS_futex ? 1 : 6) && hooks != NULL; ++i) {
    is_watched |= hooks->system_call_begins(words[i], 0, false);
  }
  const long answer = NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
  if (is_watched) hooks->system_call_ends();
  return answer;
}
