// Where a kernel's or a shader's registers go.
#pragma once

#include <string>
#include <vector>

#include "profile/schema.hpp"
#include "support/source_line.hpp"

namespace stridescope::profile {

struct LineRegisters {
  SourceLine where;
  double live = 0;  // The most at any of its instructions.

  STRIDESCOPE_FIELDS(where, live)
};

// What one line has made, and is still needed at the peak.
struct HeldValue {
  std::string name;  // Empty if the line names nothing.
  SourceLine made, last_use;
  double registers = 0;

  STRIDESCOPE_FIELDS(name, made, last_use, registers)
};

struct RegisterUse {
  bool is_estimate = false;  // From the code before the device's compiler has scheduled it.
  double peak = 0;
  SourceLine peak_line;
  std::vector<HeldValue> held;  // The largest first.
  std::vector<LineRegisters> lines;

  STRIDESCOPE_FIELDS(is_estimate, peak, peak_line, held, lines)
};

}  // namespace stridescope::profile
