// The changes that a launch's counters suggest. Each function returns the best that it found, priced alone.
#pragma once

#include <optional>
#include <vector>

#include "replay/gpu/evaluator.hpp"
#include "replay/gpu/study.hpp"

namespace stridescope::replay {

struct Candidate {
  Edit edit;
  EditEvaluator::Result result;
};

// Holds the best of the edits that it is shown. Show it the simplest first: a later one has to be clearly better.
class Best {
 public:
  static constexpr double kClearlyBetter = 0.97, kWorthTheTrouble = 0.85;

  explicit Best(EditEvaluator& evaluator, double margin = kClearlyBetter) : evaluator_(evaluator), margin_(margin) {}

  void consider(Edit edit);
  std::optional<Candidate>& get() { return best_; }

 private:
  EditEvaluator& evaluator_;
  double margin_;
  std::optional<Candidate> best_;
};

// Whether a change that gives the threads other work gains 5%, and more than it costs to start a launch.
bool is_worth_rewriting(const MeasuredLaunch& measured, const Candidate& candidate);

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
std::optional<Candidate> spread_grid(Study& study);
std::optional<Candidate> stop_spilling(EditEvaluator& evaluator);

// The study must outlive the candidates of these.
std::optional<Candidate> reuse_loads(Study& study);
std::optional<Candidate> keep_sums_in_registers(Study& study);
std::optional<Candidate> combine_atomics(Study& study, const Array& array);
std::optional<Candidate> widen_accesses(Study& study);
std::optional<Candidate> merge_accesses(Study& study, const Array& array);
// The lanes of a warp share each thread's walk along its row.
std::optional<Candidate> give_rows_to_warps(Study& study, Rule rule);
// Further warps share each thread's loops, and the lanes keep their places.
std::optional<Candidate> give_loops_to_more_threads(Study& study, Rule rule);
std::optional<Candidate> even_out_work(Study& study);
std::optional<Candidate> group_lanes(Study& study);
std::optional<Candidate> use_floats(Study& study);
std::optional<Candidate> prepare_divisors(Study& study);
std::optional<Candidate> use_fast_functions(Study& study);

}  // namespace stridescope::replay
