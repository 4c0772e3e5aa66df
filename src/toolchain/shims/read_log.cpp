// Preloaded into a compiler and all that it starts, to log each file that they read or look for in vain. A compiler's
// own list (-MD) lacks the latter, and also options files, .incbin and the places where the linker searched.
//
// The C library's headers would declare, rename and fortify the functions that this file replaces.
#include <dlfcn.h>
#include <linux/fcntl.h>
#include <linux/limits.h>
#include <linux/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "toolchain/shims/protocol.hpp"

extern "C" long syscall(long, ...);
extern "C" int snprintf(char*, std::size_t, const char*, ...);

namespace {

using stridescope::toolchain::FileUse;

// A compiler may close descriptors that it did not open, so the log is opened for each entry.
void log(FileUse use, bool found, const char* path, int folder = AT_FDCWD) {
  static const char* const log_path = std::getenv(stridescope::toolchain::kReadLogVariable);
  if (log_path == nullptr || path == nullptr || *path == '\0' || (*path != '/' && folder != AT_FDCWD)) return;
  const int cause = errno;
  if (!found && use != FileUse::written) use = cause == ENOENT || cause == ENOTDIR ? FileUse::absent : FileUse::present;
  const long file = syscall(SYS_openat, AT_FDCWD, log_path, O_WRONLY | O_APPEND | O_CLOEXEC);
  const iovec parts[] = {{&use, 1}, {const_cast<char*>(path), std::strlen(path) + 1}};
  syscall(SYS_writev, file, parts, 2);
  syscall(SYS_close, file);
  errno = cause;
}

// Points a descriptor at the text that stands for its file, if there is one.
void overlay(int descriptor) {
  static const char* const folder = std::getenv(stridescope::toolchain::kOverlayVariable);
  struct statx file{};
  if (folder == nullptr || descriptor < 0 || syscall(SYS_statx, descriptor, "", AT_EMPTY_PATH, STATX_INO, &file) != 0)
    return;
  char path[PATH_MAX];
  snprintf(path, sizeof path, stridescope::toolchain::kOverlayFormat, folder, file.stx_dev_major, file.stx_dev_minor,
           file.stx_ino);
  const long text = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (text < 0) return;
  syscall(SYS_dup3, text, descriptor, 0);
  syscall(SYS_close, text);
}

FileUse use_of(int flags) { return (flags & (O_ACCMODE | O_CREAT)) == O_RDONLY ? FileUse::read : FileUse::written; }
FileUse use_of(const char* mode) { return *mode == 'r' ? FileUse::read : FileUse::written; }

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier)
#define REPLACE(Result, name, parameters, arguments, ...)                                     \
  extern "C" [[gnu::visibility("default")]] Result name parameters {                          \
    static const auto next = reinterpret_cast<Result(*) parameters>(dlsym(RTLD_NEXT, #name)); \
    const auto result = next arguments;                                                       \
    log(__VA_ARGS__);                                                                         \
    return result;                                                                            \
  }
// On the machines that we support, open's optional mode travels as a fixed argument does.
#define OPEN(name) \
  REPLACE(int, name, (const char* p, int f, int m), (p, f, m), use_of(f), (overlay(result), result >= 0), p)
#define OPEN_AT(name) \
  REPLACE(int, name, (int d, const char* p, int f, int m), (d, p, f, m), use_of(f), result >= 0, p, d)
#define FOPEN(name) REPLACE(void*, name, (const char* p, const char* m), (p, m), use_of(m), result != nullptr, p)
#define STAT(name) REPLACE(int, name, (const char* p, void* s), (p, s), FileUse::present, result == 0, p)
#define STAT_AT(name) \
  REPLACE(int, name, (int d, const char* p, void* s, int f), (d, p, s, f), FileUse::present, result == 0, p, d)
#define OLD_STAT(name) REPLACE(int, name, (int v, const char* p, void* s), (v, p, s), FileUse::present, result == 0, p)

// clang-format off
OPEN(open) OPEN(open64) OPEN(__open_2) OPEN(__open64_2)
OPEN_AT(openat) OPEN_AT(openat64)
FOPEN(fopen) FOPEN(fopen64)
STAT(stat) STAT(stat64) STAT(lstat) STAT(lstat64)
STAT_AT(fstatat) STAT_AT(fstatat64)
OLD_STAT(__xstat) OLD_STAT(__xstat64) OLD_STAT(__lxstat) OLD_STAT(__lxstat64)
REPLACE(int, access, (const char* p, int m), (p, m), FileUse::present, result == 0, p)
REPLACE(void*, opendir, (const char* p), (p), FileUse::listed, result != nullptr, p)
    // clang-format on
    // NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier)
