// A function on a stack of its own, which can stop in the middle and go on later, on any thread.
#pragma once

#include <ucontext.h>

#include <exception>
#include <functional>

namespace stridescope::runtime {

class Fiber {
 public:
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // Runs it until it yields or ends, and returns whether it has ended. Throws what the body throws.
  bool resume();
  // From within the body.
  void yield() { swapcontext(&own_, &resumer_); }

 private:
  static void enter();

  std::function<void()> body_;
  void* stack_;
  ucontext_t own_{}, resumer_{};
  bool has_ended_ = false;
  std::exception_ptr error_;
};

}  // namespace stridescope::runtime
