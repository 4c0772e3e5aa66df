#include "runtime/queues/fiber.hpp"

#include <sys/mman.h>

#include <cstddef>
#include <new>
#include <utility>

namespace stridescope::runtime {
namespace {

constexpr std::size_t kStackBytes = 8 << 20, kGuardBytes = 64 << 10;

// The device's lock guards both.
void* spare_stack = nullptr;
Fiber* entering = nullptr;

void* take_stack() {
  if (spare_stack != nullptr) return std::exchange(spare_stack, nullptr);
  void* const stack =
      mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) throw std::bad_alloc();
  mprotect(stack, kGuardBytes, PROT_NONE);
  return stack;
}

}  // namespace

Fiber::Fiber(std::function<void()> body) : body_(std::move(body)), stack_(take_stack()) {
  getcontext(&own_);
  own_.uc_stack = {.ss_sp = stack_, .ss_size = kStackBytes};
  own_.uc_link = &resumer_;
  makecontext(&own_, enter, 0);
}

Fiber::~Fiber() {
  if (void* const older = std::exchange(spare_stack, stack_)) munmap(older, kStackBytes);
}

void Fiber::enter() {
  Fiber& fiber = *entering;
  try {
    fiber.body_();
  } catch (...) {
    fiber.error_ = std::current_exception();
  }
  fiber.has_ended_ = true;
}

bool Fiber::resume() {
  entering = this;
  swapcontext(&resumer_, &own_);
  if (error_) std::rethrow_exception(error_);
  return has_ended_;
}

}  // namespace stridescope::runtime
