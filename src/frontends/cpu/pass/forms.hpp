// Gives a function a plain form beside its recording one (Arnold and Ryder's framework).
//
// The two share the blocks of their check points, and each check point goes on in either. So a window can open or close
// in the middle of a loop, every loop keeps a single head, and between windows the function runs nearly as compiled.
#pragma once

#include "frontends/cpu/pass/points.hpp"
#include "frontends/cpu/pass/writer.hpp"

namespace stridescope::cpu {

// Call it when the writer has all the function's records, and before it writes them.
void add_plain_form(llvm::Function& function, Points& points, Writer& writer, SiteTable& sites);

}  // namespace stridescope::cpu
