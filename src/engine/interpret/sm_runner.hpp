#pragma once

#include "engine/interpret/executor.hpp"

namespace stridescope::engine {

// How many instructions a warp may run in one phase of a round.
inline constexpr std::int64_t kQuantum = 256;

// A round's first phase: gives each resident warp its quantum.
void run_quantum(Executor& x, SmState& sm);

// A round's second phase: resumes the warps that stopped at an ordered access.
void resume_parked(Executor& x, SmState& sm);

}  // namespace stridescope::engine
