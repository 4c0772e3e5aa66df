#include "runtime/queues/call.hpp"

#include <map>
#include <utility>

#include "runtime/context.hpp"
#include "runtime/queues/state.hpp"

namespace stridescope::runtime {
namespace {

struct Frame {
  std::recursive_mutex* mutex = nullptr;
  unsigned depth = 0;
  std::string_view function;
  const CallSite* site = nullptr;
};
thread_local Frame frame;

}  // namespace

Call::Call(std::string_view function) : lock_(Context::lock()) {
  if (frame.depth++ != 0) return;
  frame = {lock_.mutex(), 1, function};
  if (!function.empty()) queues().host_clock.call_begins();
}

Call::~Call() {
  if (frame.depth == 1) {
    queues().watch.arm();
    if (!frame.function.empty()) queues().host_clock.call_ends();
  }
  --frame.depth;
}

const CallSite& site_of(const Stack& stack, std::string_view function) {
  static auto& sites = *new std::map<std::pair<Stack, std::string_view>, CallSite>;
  return sites.try_emplace({stack, function}, CallSite{stack, function}).first->second;
}

const CallSite& Call::site() {
  if (frame.depth == 0) return site_of(current_stack(), {});
  if (frame.site == nullptr) frame.site = &site_of(current_stack(), frame.function);
  return *frame.site;
}

void Call::attribute_to(const Stack& stack) { frame.site = &site_of(stack, frame.function); }

bool Call::is_in_progress() { return frame.depth > 0; }
bool Call::is_nested() { return frame.depth > 1; }

void CallLocks::lock() {
  for (unsigned hold = 0; hold < frame.depth; ++hold) frame.mutex->lock();
}

void CallLocks::unlock() {
  queues().watch.arm();
  for (unsigned hold = 0; hold < frame.depth; ++hold) frame.mutex->unlock();
}

void without_call(const std::function<void()>& body) {
  CallLocks().unlock();
  const Frame outer = std::exchange(frame, {});
  body();
  frame = outer;
  CallLocks().lock();
}

}  // namespace stridescope::runtime
