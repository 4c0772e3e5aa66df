#include "runtime/interruption.hpp"

#include <signal.h>
#include <unistd.h>

#include <atomic>

namespace stridescope::runtime {
namespace {

using namespace std::chrono_literals;

// A shorter launch is not worth the system calls.
constexpr auto kListenAfter = 20ms;
constexpr auto kTimeToDrain = 1s;

std::atomic<int> received = 0;
std::atomic<pid_t> listener = 0;

void die_of(int number) {
  signal(number, SIG_DFL);
  kill(getpid(), number);
}

// A child that another thread forks meanwhile inherits the handler, but not the launch.
void on_signal(int number) { getpid() == listener ? void(received = number) : die_of(number); }

void replace_handlers(sighandler_t from, sighandler_t to) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler == from) signal(number, to);
  }
}

}  // namespace

Interruption::~Interruption() {
  if (listens_) replace_handlers(on_signal, SIG_DFL);
}

bool was_interrupted() { return received != 0; }

void end_if_interrupted() {
  if (const int number = received.exchange(0)) die_of(number);
}

engine::LaunchControl Interruption::control() {
  const Clock::time_point now = Clock::now();
  if (!listens_ && now - start_ > kListenAfter) {
    listens_ = true;
    listener = getpid();
    replace_handlers(SIG_DFL, on_signal);
  }
  if (received == 0) return engine::LaunchControl::proceed;
  if (!stop_at_) stop_at_ = now + kTimeToDrain;
  return now < *stop_at_ ? engine::LaunchControl::drain : engine::LaunchControl::stop;
}

}  // namespace stridescope::runtime
