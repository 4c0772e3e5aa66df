// The changes that a launch's counters suggest. Each function returns the best that it found, priced alone.
#pragma once

#include <optional>
#include <vector>

#include "replay/gpu/evaluator.hpp"

namespace stridescope::replay {

struct Candidate {
  Edit edit;
  EditEvaluator::Result result;
};

// Holds the best of the edits that it is shown. Show it the simplest first: a later one has to be clearly better.
class Best {
 public:
  explicit Best(EditEvaluator& evaluator) : evaluator_(evaluator) {}

  void consider(Edit edit);
  std::optional<Candidate>& get() { return best_; }

 private:
  EditEvaluator& evaluator_;
  std::optional<Candidate> best_;
};

// Swaps dimensions, or widens the block.
std::optional<Candidate> regroup_threads(EditEvaluator& evaluator, const std::vector<Array>& arrays);
std::optional<Candidate> rearrange_global(EditEvaluator& evaluator, const Array& array);
std::optional<Candidate> rearrange_shared(EditEvaluator& evaluator, const Array& array);
std::optional<Candidate> move_constant_table(EditEvaluator& evaluator, const Array& array);
std::optional<Candidate> move_local_array(EditEvaluator& evaluator, const Array& array);
std::optional<Candidate> privatise_atomics(EditEvaluator& evaluator, const Array& array);
// A copy of a read-only table in each block's shared memory, if it is small enough.
std::optional<Edit> stage_in_shared(const EditEvaluator& evaluator, const Array& array, Rule rule);

std::optional<Candidate> raise_occupancy(EditEvaluator& evaluator);
std::optional<Candidate> spread_grid(EditEvaluator& evaluator);
std::optional<Candidate> stop_spilling(EditEvaluator& evaluator);

}  // namespace stridescope::replay
