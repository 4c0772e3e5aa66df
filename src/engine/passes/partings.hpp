#pragma once

#include "engine/code.hpp"

namespace stridescope::engine {

// Sets CodeBlock::parts_from_barriers.
void mark_partings(const Kernel& kernel, Code& code);

}  // namespace stridescope::engine
