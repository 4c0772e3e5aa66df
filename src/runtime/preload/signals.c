// Keeps the watch's handler of SIGSEGV and SIGTRAP in front of the program's, whenever the program sets its own, and
// keeps those two signals from being blocked, which would make a fault on a watched page fatal.
#include <errno.h>
#include <pthread.h>

#include "runtime/preload/preload.h"

const struct StridescopeHooks* hooks;

static struct sigaction own_actions[2];  // As the program has set them.

static bool is_watched(int number) { return number == SIGSEGV || number == SIGTRAP; }
static struct sigaction* own_action(int number) { return &own_actions[number == SIGTRAP]; }

static void without_watched(sigset_t* signals) {
  sigdelset(signals, SIGSEGV);
  sigdelset(signals, SIGTRAP);
}

static void stand_in_front(int number);

static void on_signal(int number, siginfo_t* signal, void* state) {
  const int error = errno;
  const bool was_the_watchs = hooks->signal(number, signal, state);
  errno = error;
  if (was_the_watchs) return;
  struct sigaction own = *own_action(number);
  const bool was_sent = signal->si_code <= 0;
  if (own.sa_handler == SIG_IGN && was_sent) return;
  if (own.sa_handler == SIG_DFL || own.sa_handler == SIG_IGN) {
    NEXT(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    // A fault comes again by itself.
    if (was_sent || number == SIGTRAP) raise(number);
    return;
  }
  if ((own.sa_flags & SA_RESETHAND) != 0) {
    *own_action(number) = (struct sigaction){.sa_handler = SIG_DFL};
    stand_in_front(number);
  }
  if ((own.sa_flags & SA_NODEFER) == 0) sigaddset(&own.sa_mask, number);
  hooks->open_all();
  NEXT(pthread_sigmask)(SIG_SETMASK, &((ucontext_t*)state)->uc_sigmask, NULL);
  NEXT(pthread_sigmask)(SIG_BLOCK, &own.sa_mask, NULL);
  (own.sa_flags & SA_SIGINFO) != 0 ? own.sa_sigaction(number, signal, state) : own.sa_handler(number);
}

static void stand_in_front(int number) {
  struct sigaction action = {
      .sa_sigaction = on_signal,
      .sa_flags = SA_SIGINFO | SA_NODEFER | (own_action(number)->sa_flags & (SA_ONSTACK | SA_RESTART))};
  sigfillset(&action.sa_mask);
  without_watched(&action.sa_mask);
  NEXT(sigaction)(number, &action, NULL);
}

EXPORT bool stridescope_install_hooks(const struct StridescopeHooks* given) {
  if (hooks != NULL || has_asynchronous_io) return !has_asynchronous_io;
  NEXT(sigaction)(SIGSEGV, NULL, own_action(SIGSEGV));
  NEXT(sigaction)(SIGTRAP, NULL, own_action(SIGTRAP));
  hooks = given;
  stand_in_front(SIGSEGV);
  stand_in_front(SIGTRAP);
  return true;
}

EXPORT int sigaction(int number, const struct sigaction* action, struct sigaction* before) {
  struct sigaction given;
  if (action != NULL) given = *action;
  if (!is_watched(number)) without_watched(&given.sa_mask);
  if (hooks == NULL || !is_watched(number)) return NEXT(sigaction)(number, action != NULL ? &given : NULL, before);
  if (before != NULL) *before = *own_action(number);
  if (action == NULL) return 0;
  *own_action(number) = given;
  stand_in_front(number);
  return 0;
}

static sighandler_t set_handler(int number, sighandler_t handler, int flags) {
  struct sigaction before;
  sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, &before);
  return before.sa_handler;
}

EXPORT sighandler_t signal(int number, sighandler_t handler) {
  return is_watched(number) ? set_handler(number, handler, SA_RESTART) : NEXT(signal)(number, handler);
}

// What a program that is compiled as strict C calls by the name of signal.
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) {  // NOLINT(bugprone-reserved-identifier)
  return is_watched(number) ? set_handler(number, handler, SA_RESETHAND | SA_NODEFER)
                            : NEXT(__sysv_signal)(number, handler);
}

static const sigset_t* allowed(int how, const sigset_t* signals, sigset_t* copy) {
  if (signals == NULL || how == SIG_UNBLOCK) return signals;
  *copy = *signals;
  without_watched(copy);
  return copy;
}

EXPORT int pthread_sigmask(int how, const sigset_t* signals, sigset_t* before) {
  sigset_t copy;
  return NEXT(pthread_sigmask)(how, allowed(how, signals, &copy), before);
}

EXPORT int sigprocmask(int how, const sigset_t* signals, sigset_t* before) {
  sigset_t copy;
  return NEXT(sigprocmask)(how, allowed(how, signals, &copy), before);
}
