#pragma once

#include <cfenv>

namespace stridescope::engine {

// The host program may have chosen another rounding mode, or flushing to zero.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatingPoint() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

}  // namespace stridescope::engine
