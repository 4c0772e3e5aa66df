#pragma once

#include "replay/gpu/proposals.hpp"

namespace stridescope::replay {

// If a patch to the source makes most of a restated change, gives the candidate that patch and the compiled price.
void prove_local_edit(EditEvaluator& evaluator, Candidate& candidate);

}  // namespace stridescope::replay
