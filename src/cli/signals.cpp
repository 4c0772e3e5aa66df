#include "cli/signals.hpp"

#include <signal.h>

#include <atomic>

namespace stridescope::cli {
namespace {

std::atomic<int> last_signal = 0;
std::atomic<pid_t> child = 0;

void on_signal(int signal, siginfo_t* info, void* /*context*/) {
  last_signal = signal;
  // What the terminal sends has reached the child already.
  if (const pid_t target = child; target > 0 && info->si_code != SI_KERNEL) kill(target, signal);
}

}  // namespace

void outlive_signals() {
  // An ignored SIGCHLD, which is inherited, would lose the program's status.
  signal(SIGCHLD, SIG_DFL);
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // As under nohup.
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
}

int received_signal() { return last_signal; }

process::Exit run_in_foreground(const process::Command& command) {
  if (const int signal = last_signal) return {128 + signal, signal};
  child = process::start(command);
  if (const int signal = last_signal) kill(child, signal);
  const process::Exit exit = process::wait_for(child);
  child = 0;
  // The reader of the report may be gone, as in `2>&1 | head`. The program has ended, so it cannot inherit this.
  signal(SIGPIPE, SIG_IGN);
  return exit;
}

}  // namespace stridescope::cli
