#pragma once

#include "analysis/gpu/cost/schedule/schedule.hpp"

namespace stridescope::analysis {

// The pipe, unit and schedule of a machine instruction that came from this PTX instruction.
Step classify(const toolchain::Instruction& instruction, const engine::Site& site);

// The usual translation of a PTX instruction: `count` steps like this one, which may be none.
struct Translation {
  Step step;
  unsigned count = 1;
};
Translation translate(const engine::Site& site);

}  // namespace stridescope::analysis
