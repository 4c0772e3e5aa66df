#pragma once

#include <vector>

#include "replay/gpu/evaluator.hpp"

namespace stridescope::replay {

// For one launch: the best change for each cause, priced alone, and then those that pay together.
std::vector<profile::Trial> search(EditEvaluator& evaluator);

}  // namespace stridescope::replay
