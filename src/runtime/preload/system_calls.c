// A system call on a protected page would fail with EFAULT, so those that move a program's data announce their memory.
// The C library's own streams do not pass through its exported read and write.
#undef _FORTIFY_SOURCE
#include <aio.h>
#include <errno.h>
#include <fcntl.h>
#include <mqueue.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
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

static bool announce_messages(const struct mmsghdr* messages, unsigned count, bool writes) {
  bool is_watched = announce(messages, count * sizeof *messages, true);
  for (unsigned i = 0; messages != NULL && i < count; ++i) is_watched |= announce_message(&messages[i].msg_hdr, writes);
  return is_watched;
}

static bool announce_text(const char* text) { return hooks != NULL && announce(text, strlen(text), false); }

bool has_asynchronous_io;

static bool stop_watching(void) {
  has_asynchronous_io = true;
  if (hooks != NULL) hooks->stop(NULL);
  return false;
}

static bool lend(const void* memory) {
  if (hooks != NULL && memory != NULL) hooks->stop(memory);
  return false;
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
WRAP(size_t, __fread_unlocked_chk, (void* p, size_t room, size_t size, size_t n, FILE* f), (p, room, size, n, f), announce(p, size * n, true))
WRAP(int, fputs, (const char* p, FILE* f), (p, f), announce_text(p))
WRAP(int, puts, (const char* p), (p), announce_text(p))
WRAP(ssize_t, preadv64v2, (int f, const struct iovec* v, int n, off64_t at, int how), (f, v, n, at, how), announce_all(v, n, true))
WRAP(ssize_t, pwritev64v2, (int f, const struct iovec* v, int n, off64_t at, int how), (f, v, n, at, how), announce_all(v, n, false))
WRAP(ssize_t, __recvfrom_chk, (int f, void* p, size_t n, size_t room, int how, __SOCKADDR_ARG from, socklen_t* size), (f, p, n, room, how, from, size), announce(p, n, true))
WRAP(int, recvmmsg, (int f, struct mmsghdr* m, unsigned n, int how, struct timespec* limit), (f, m, n, how, limit), announce_messages(m, n, true))
WRAP(int, sendmmsg, (int f, struct mmsghdr* m, unsigned n, int how), (f, m, n, how), announce_messages(m, n, false))
WRAP(ssize_t, vmsplice, (int f, const struct iovec* v, size_t n, unsigned how), (f, v, n, how), announce_all(v, n, (fcntl(f, F_GETFL) & O_ACCMODE) == O_RDONLY))
WRAP(ssize_t, process_vm_readv, (pid_t id, const struct iovec* v, unsigned long n, const struct iovec* w, unsigned long m, unsigned long how), (id, v, n, w, m, how), announce_all(v, n, true) | (id == getpid() && announce_all(w, m, false)))
WRAP(ssize_t, process_vm_writev, (pid_t id, const struct iovec* v, unsigned long n, const struct iovec* w, unsigned long m, unsigned long how), (id, v, n, w, m, how), announce_all(v, n, false) | (id == getpid() && announce_all(w, m, true)))
WRAP(int, msgsnd, (int id, const void* p, size_t n, int how), (id, p, n, how), announce(p, sizeof(long) + n, false))
WRAP(ssize_t, msgrcv, (int id, void* p, size_t n, long type, int how), (id, p, n, type, how), announce(p, sizeof(long) + n, true))
WRAP(int, mq_send, (mqd_t id, const char* p, size_t n, unsigned rank), (id, p, n, rank), announce(p, n, false))
WRAP(ssize_t, mq_receive, (mqd_t id, char* p, size_t n, unsigned* rank), (id, p, n, rank), announce(p, n, true))
WRAP(pid_t, waitpid, (pid_t id, int* p, int how), (id, p, how), announce(p, sizeof *p, true))
WRAP(int, mlock, (const void* p, size_t n), (p, n), announce(p, n, false))
WRAP(int, setvbuf, (FILE* f, char* p, int how, size_t n), (f, p, how, n), lend(p))
WRAP(int, aio_read, (struct aiocb* request), (request), stop_watching())
WRAP(int, aio_write, (struct aiocb* request), (request), stop_watching())
WRAP(int, aio_read64, (struct aiocb64* request), (request), stop_watching())
WRAP(int, aio_write64, (struct aiocb64* request), (request), stop_watching())
WRAP(int, lio_listio, (int how, struct aiocb* const list[], int n, struct sigevent* done), (how, list, n, done), stop_watching())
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
  if (number == SYS_exit_group) remove_mark(getpid());
  if (number == SYS_io_setup || number == SYS_io_uring_setup) stop_watching();
  for (int i = 0; i < (number == SYS_futex ? 1 : 6) && hooks != NULL; ++i) {
    is_watched |= hooks->system_call_begins(words[i], 0, false);
  }
  long answer = NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
  if (answer == -1 && errno == EFAULT && hooks != NULL) {  // An argument may lead to further pointers.
    hooks->open_all();
    answer = NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
  }
  if (is_watched) hooks->system_call_ends();
  return answer;
}
