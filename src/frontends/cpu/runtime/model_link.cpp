#include "frontends/cpu/runtime/model_link.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "profile/run_options.hpp"
#include "support/exit_watch.hpp"

namespace stridescope::cpu {
namespace {

enum class State { unstarted, running, absent };

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
std::atomic<State> state;
Header* header;

char run_folder[PATH_MAX], model_path[PATH_MAX];
char variable_text[8 * PATH_MAX];
char* variables[64];

// The process's own copy of the table, for the children that it forks.
char* table;
std::size_t table_bytes;
std::uint32_t next_site = 1, next_counter, modules_dropped;
bool environment_known, exact;

class Locked {
 public:
  Locked() { pthread_mutex_lock(&lock); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { pthread_mutex_unlock(&lock); }
};

char* reserve(std::size_t bytes, int protection) {
  void* start = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? nullptr : static_cast<char*>(start);
}

Header* map_shared(int descriptor) {
  char* area = reserve(kSharedBytes + kChunkBytes, PROT_NONE);
  if (!area || ftruncate(descriptor, kSharedBytes) != 0) return nullptr;
  area += -reinterpret_cast<std::uintptr_t>(area) % kChunkBytes;
  if (mmap(area, kSharedBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor, 0) == MAP_FAILED)
    return nullptr;
  madvise(area, kSharedBytes, MADV_DONTDUMP);

  auto* shared = reinterpret_cast<Header*>(area);
  shared->pid = getpid();
  shared->program_address = reinterpret_cast<std::uintptr_t>(area);
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&shared->model_alive, &attributes);
  return shared;
}

void publish_table() {
  const std::size_t known = header->table_bytes;
  if (table) std::memcpy(reinterpret_cast<char*>(header) + kTableOffset + known, table + known, table_bytes - known);
  header->modules_dropped = modules_dropped;
  header->table_bytes = table_bytes;
}

struct Spawn {
  int shared, busy, error;
  alignas(16) char stacks[2][16384];
};

int become_model(void* argument) {
  auto& spawn = *static_cast<Spawn*>(argument);
  // In a process group of its own, the model outlives the Ctrl-C that ends the program.
  setpgid(0, 0);
  const int shared = fcntl(spawn.shared, F_DUPFD, kBusyDescriptor + 1),
            busy = fcntl(spawn.busy, F_DUPFD, kBusyDescriptor + 1);
  dup2(shared, kSharedDescriptor);
  dup2(busy, kBusyDescriptor);
  closefrom(kBusyDescriptor + 1);
  char* const arguments[] = {model_path, nullptr};
  execve(model_path, arguments, variables);
  spawn.error = errno;
  return 1;
}

int orphan_model(void* argument) {
  auto& spawn = *static_cast<Spawn*>(argument);
  if (clone(become_model, std::end(spawn.stacks[1]), CLONE_VM | CLONE_VFORK | SIGCHLD, &spawn) < 0) spawn.error = errno;
  return 0;
}

// The model starts as a grandchild, through a child that sends no signal, so the program's wait() never sees either.
bool spawn_model(int shared, int busy) {
  static Spawn spawn;
  spawn.shared = shared;
  spawn.busy = busy;
  spawn.error = 0;
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const int child = clone(orphan_model, std::end(spawn.stacks[0]), CLONE_VM | CLONE_VFORK, &spawn);
  if (child < 0) spawn.error = errno;
  if (child > 0) syscall(SYS_wait4, child, nullptr, __WALL, nullptr);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = spawn.error;
  return spawn.error == 0;
}

// The command reads the file, so that a process which went unanalysed fails the run.
void report_failure(int error) {
  char text[2 * PATH_MAX];
  std::snprintf(text, sizeof text, "%s/%s", run_folder, kFailureFile);
  const int file = open(text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  const int length =
      std::snprintf(text, sizeof text, "a process could not start %s: %s.%s", model_path, strerrordesc_np(error),
                    error == ENOMEM ? " It needs 1.6 GiB of address space; see ulimit -v." : "");
  syscall(SYS_write, file >= 0 ? file : STDERR_FILENO, text, length);
  close(file);
}

bool start() {
  if (run_folder[0] == '\0') return false;
  char busy_path[2 * PATH_MAX];
  std::snprintf(busy_path, sizeof busy_path, "%s/%s", run_folder, kBusyFile);
  const int busy = open(busy_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  // The run is over, and this process has outlived it.
  if (busy < 0 && errno == ENOENT) return false;

  // The mapping keeps the lock after the descriptor is closed, for exactly as long as this program image lives.
  const int shared = busy < 0 ? -1 : memfd_create("stridescope", MFD_CLOEXEC);
  header = shared >= 0 && flock(busy, LOCK_SH) == 0 && flock(shared, LOCK_EX) == 0 ? map_shared(shared) : nullptr;
  if (header) {
    publish_table();
    header->first_table_bytes = table_bytes;
  }
  const bool started = header && spawn_model(shared, busy);
  const int error = errno;
  close(shared);
  close(busy);
  if (!started) report_failure(error);
  ExitWatch::start(run_folder);
  return started;
}

// A library that is closed and opened again keeps its sites, as long as it lands at the same address.
const ModuleRecord* find_module(const ModuleRecord& module, const GlobalRecord* globals) {
  const std::size_t global_bytes = module.globals * sizeof(GlobalRecord);
  for (std::size_t offset = 0; offset < table_bytes;) {
    const auto* known = reinterpret_cast<const ModuleRecord*>(table + offset);
    const char* body = reinterpret_cast<const char*>(known + 1) + global_bytes;
    if (known->globals == module.globals && known->body_bytes() == module.body_bytes() &&
        std::memcmp(known + 1, globals, global_bytes) == 0 &&
        std::memcmp(body, &module + 1, module.body_bytes()) == 0) {
      return known;
    }
    offset += known->total_bytes();
  }
  return nullptr;
}

}  // namespace

void remember_environment() {
  environment_known = true;
  const char* exact_switch = std::getenv(profile::kExactVariable);
  exact = exact_switch && exact_switch[0] == '1';
  const char* folder = std::getenv(profile::kFolderVariable);
  Dl_info self;
  if (!folder || !dladdr(reinterpret_cast<void*>(&remember_environment), &self)) return;
  std::snprintf(run_folder, sizeof run_folder, "%s", folder);
  const char* slash = std::strrchr(self.dli_fname, '/');
  std::snprintf(model_path, sizeof model_path, "%.*s%s", slash ? static_cast<int>(slash + 1 - self.dli_fname) : 0,
                self.dli_fname, kModelProgram);

  constexpr std::string_view kPrefix = "STRIDESCOPE_";
  char* text = variable_text;
  char** next = variables;
  for (char** variable = environ; *variable && next + 1 != std::end(variables); ++variable) {
    const std::string_view entry = *variable;
    if (!entry.starts_with(kPrefix) || text + entry.size() >= std::end(variable_text)) continue;
    *next++ = text;
    text = stpcpy(text, *variable) + 1;
  }
}

Header* running_session() { return state == State::running ? header : nullptr; }

bool is_loaded() { return environment_known; }
bool wants_exact_run() { return exact; }

Header* session() {
  if (state == State::unstarted && environment_known) {
    const Locked locked;
    if (state == State::unstarted) state = start() ? State::running : State::absent;
  }
  return running_session();
}

void leave_session() {
  pthread_mutex_init(&lock, nullptr);
  if (header) munmap(header, kSharedBytes);
  header = nullptr;
  state = State::unstarted;
}

const ModuleRecord* add_module(const ModuleRecord& module, const GlobalRecord* globals) {
  if (run_folder[0] == '\0') return nullptr;
  const Locked locked;
  if (!table) table = reserve(kTableBytes, PROT_READ | PROT_WRITE);
  const bool is_readable = table && module.version == kTableVersion;
  if (const ModuleRecord* known = is_readable ? find_module(module, globals) : nullptr) return known;
  ModuleRecord* copy = nullptr;
  if (!is_readable || table_bytes + module.total_bytes() > kTableBytes || next_site + module.sites > Record::kSites) {
    ++modules_dropped;
  } else {
    copy = reinterpret_cast<ModuleRecord*>(table + table_bytes);
    *copy = module;
    copy->first_site = std::exchange(next_site, next_site + module.sites);
    if (next_counter + module.points > kCounters) next_counter = 0;
    copy->first_counter = std::exchange(next_counter, next_counter + module.points);
    std::memcpy(mempcpy(copy + 1, globals, module.globals * sizeof(GlobalRecord)), &module + 1, module.body_bytes());
    table_bytes += module.total_bytes();
  }
  if (state == State::running) publish_table();
  return copy;
}

bool wait_for_room(Header& shared, std::size_t index) {
  // Naps grow longer, so that many waiting threads leave the cores to the model.
  constexpr long kShortestNap = 150'000, kMostShortNaps = 16;
  constexpr unsigned kNapsToStart = 20'000;
  ThreadSlot& slot = shared.slots[index];
  for (unsigned naps = 1; slot.published - slot.consumed >= chunks_in_slot(index); ++naps) {
    // The C library's sleep is a point at which a thread can be cancelled.
    const timespec nap = {0, kShortestNap * std::min<long>(naps, kMostShortNaps)};
    syscall(SYS_nanosleep, &nap, nullptr);
    if (naps % 8 != 0) continue;
    if (shared.model_started ? pthread_mutex_trylock(&shared.model_alive) != EBUSY : naps > kNapsToStart) {
      state = State::absent;
    }
    if (state == State::absent) return false;
  }
  return true;
}

}  // namespace stridescope::cpu
