// With --quick, launches are left out. The program is ended before it can receive anything that they would have
// written.
#pragma once

#include "engine/device_memory.hpp"

namespace stridescope::runtime {

// Marks an allocation that a launch which is left out might have written.
void leave_uncomputed(engine::Allocation& allocation);

bool has_left_anything_out();

// Call it before bytes of an allocation are copied or mapped to memory that the host can read.
void before_host_reads(const engine::Allocation& allocation);

// Call it before the host learns that work has finished, and so may read managed or pinned memory.
void before_host_resumes();

// The last launch that --launch-count asks for has been recorded.
[[noreturn]] void end_after_window();

}  // namespace stridescope::runtime
