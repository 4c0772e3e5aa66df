// A thread that returns before a barrier is not waited for, and one that branches around it is at fault. Both can
// compile to the same PTX, so only the syntax tree can tell them apart.
#pragma once

#include <span>

#include "source/reader.hpp"

namespace stridescope::source {

enum class EarlyExit { possible, impossible, unknown };

// Whether the kernel, or a function on its way to the barrier, has a `return` that can run before the barrier.
EarlyExit early_exit_before(const Parsed& unit, const Function& kernel, const SourceLine& barrier,
                            std::span<const SourceLine> tests = {});

}  // namespace stridescope::source
