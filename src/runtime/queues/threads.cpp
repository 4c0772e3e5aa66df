#include "runtime/queues/threads.hpp"

#include <fmt/core.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <utility>

namespace stridescope::runtime {

void start_thread(std::function<void()> body) {
  sigset_t asynchronous, before;
  sigfillset(&asynchronous);
  for (const int number : {SIGSEGV, SIGBUS, SIGTRAP, SIGFPE, SIGILL, SIGABRT}) sigdelset(&asynchronous, number);
  pthread_sigmask(SIG_BLOCK, &asynchronous, &before);
  std::thread(std::move(body)).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

bool is_blocked(pid_t thread) {
  std::ifstream file(fmt::format("/proc/self/task/{}/syscall", thread));
  long number = -1;
  std::string word, operation, value, time_limit;
  file >> number >> word >> operation >> value >> time_limit;
  return number == SYS_futex && time_limit == "0x0";
}

bool other_threads_are_blocked() {
  std::error_code error;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", error)) {
    const pid_t thread = std::stoi(task.path().filename());
    if (thread != gettid() && !is_blocked(thread)) return false;
  }
  return !error;
}

}  // namespace stridescope::runtime
