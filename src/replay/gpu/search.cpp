#include "replay/gpu/search.hpp"

#include <algorithm>
#include <numeric>

#include "replay/gpu/local_edits.hpp"
#include "replay/gpu/proposals.hpp"

namespace stridescope::replay {
namespace {

using engine::Space;

constexpr double kClearlyBetter = Best::kClearlyBetter;
constexpr std::size_t kMostArrays = 6;
// Swapping dimensions touches one kernel, and a new layout every user of the array, so the swap may be a little slower.
constexpr double kAllowanceForASwap = 1.3, kAllowanceForWarps = 2;
// Nearer to its floor than this, no other arrangement of a kernel's work is looked for.
constexpr double kNearTheFloor = 1.1;
constexpr double kLeastContention = 0.1;
constexpr double kLeastGainOfARewrite = 0.05;

std::optional<Candidate> fix_for(Study& study, const Array& array) {
  EditEvaluator& evaluator = study.evaluator;
  const MeasuredLaunch& measured = evaluator.measured();
  if (array.space == Space::local) {
    const bool is_real = std::ranges::any_of(measured.price.sites, [&](const analysis::SiteCost& cost) {
      return cost.local == analysis::LocalKind::array && array.sites[cost.site] && cost.requests > 0;
    });
    // An array that is only written holds the arguments of printf.
    return is_real && !array.only(engine::AccessKind::store) ? move_local_array(evaluator, array) : std::nullopt;
  }
  if (!array.wasteful) return std::nullopt;
  if (array.accesses.front()->kind == engine::AccessKind::atomic) {
    std::optional<Candidate> copies = array.space == Space::global ? privatise_atomics(evaluator, array) : std::nullopt;
    const double contention = measured.price.bounds_ns[static_cast<std::size_t>(analysis::Limit::atomics)];
    const bool matters = array.space == Space::shared || contention > kLeastContention * measured.price.duration_ns;
    return copies || !matters ? copies : combine_atomics(study, array);
  }
  if (!evaluator.sample_shows(array)) return std::nullopt;
  if (array.space == Space::constant) return move_constant_table(evaluator, array);
  if (array.space == Space::shared) return rearrange_shared(evaluator, array);
  std::optional<Candidate> layout = rearrange_global(evaluator, array), merged = merge_accesses(study, array);
  if (!merged || !layout) return merged ? merged : layout;
  // Wider accesses change one kernel, so they are preferred unless the new layout leaves much less to do, hidden or
  // not.
  const auto demands = [](const Candidate& some) {
    return std::accumulate(some.result.price.bounds_ns.begin(), some.result.price.bounds_ns.end(), 0.0);
  };
  const bool will_do = merged->result.price.duration_ns < kNearTheFloor * layout->result.price.duration_ns &&
                       demands(*merged) - demands(*layout) < evaluator.floor_ns();
  return will_do ? merged : layout;
}

std::vector<const Edit*> edits_of(const std::vector<Candidate>& candidates) {
  std::vector<const Edit*> edits;
  for (const Candidate& candidate : candidates) edits.push_back(&candidate.edit);
  return edits;
}

// Threads in new places and new layouts would undo each other, so one or the other answers the uncoalesced accesses.
void choose_swap_or_layouts(EditEvaluator& evaluator, Candidate swap, std::vector<Candidate>& candidates) {
  const double allowance = swap.edit.regroups_work ? kAllowanceForWarps : kAllowanceForASwap;
  const auto is_layout = [](const Candidate& candidate) {
    return candidate.edit.change.rule == Rule::uncoalesced_access;
  };
  if (swap.result.score() > kClearlyBetter * EditEvaluator::Result{evaluator.measured().price}.score()) return;
  std::vector<Candidate> layouts;
  std::ranges::copy_if(candidates, std::back_inserter(layouts), is_layout);
  if (!layouts.empty()) {
    const auto together = layouts.size() == 1 ? layouts.front().result : evaluator.evaluate(edits_of(layouts));
    if (together && swap.result.score() > allowance * together->score()) return;
  }
  std::erase_if(candidates, is_layout);
  candidates.insert(candidates.begin(), std::move(swap));
}

// For the pictures: where the lanes of each array's worst access lie after the change, and what then fits an SM.
void add_outcome(Candidate& candidate, const std::vector<Array>& arrays, unsigned warp_width) {
  profile::ChangeOutcome& outcome = candidate.edit.change.outcome;
  outcome.warps_per_sm = candidate.result.price.occupancy.warps_per_sm;
  const std::optional<Move>& move = candidate.edit.move;
  for (const Array& array : arrays) {
    if (move ? move->array != &array : !candidate.edit.geometry || array.space != Space::global || !array.wasteful)
      continue;
    const Space space = move ? move->space : array.space;
    for (const analysis::AccessCounters& access : candidate.result.sample.accesses) {
      if (access.site != array.accesses.front()->site || access.space != space) continue;
      const std::uint64_t origin = access.allocation != nullptr ? access.allocation->address : 0;
      outcome.addresses[array.name] = lane_offsets(access, origin, warp_width);
    }
  }
}

profile::Trial trial_of(const EditEvaluator& evaluator, std::span<const Edit* const> edits,
                        const analysis::Price& price) {
  const MeasuredLaunch& measured = evaluator.measured();
  profile::Trial trial{.symbol = measured.launch.kernel->symbol,
                       .checked = {profile::Metric::duration_ns, measured.price.duration_ns, price.duration_ns},
                       .limit_after = price.limit};
  for (const Edit* edit : edits) trial.changes.push_back(edit->change);
  return trial;
}

bool survives_regrouping(const Edit& edit) {
  const Rule rule = edit.change.rule;
  return rule == Rule::bank_conflict || rule == Rule::double_precision || rule == Rule::slow_arithmetic;
}

// The changes that give the threads other work. Where two would undo one cause, the plainer cause keeps it.
void add_regroupings(Study& study, std::vector<Candidate>& candidates) {
  const double now = study.measured.price.duration_ns;
  const auto left_by = [&](Rule rule) {
    double least = 1;
    for (const Candidate& candidate : candidates) {
      if (candidate.edit.change.rule == rule) least = std::min(least, candidate.result.price.duration_ns / now);
    }
    return least;
  };
  const auto add = [&](std::optional<Candidate> candidate) {
    if (candidate && is_worth_rewriting(study.measured, *candidate)) candidates.push_back(std::move(*candidate));
  };
  constexpr double kMainCause = 0.7;
  add(keep_sums_in_registers(study));
  if (left_by(Rule::repeated_stores) < kMainCause) return;
  const bool swaps =
      std::ranges::any_of(candidates, [](const Candidate& some) { return some.edit.geometry.has_value(); });
  std::optional<Candidate> reuse, wider;
  if (!swaps || left_by(Rule::uncoalesced_access) > kMainCause) reuse = reuse_loads(study);
  if (left_by(Rule::uncoalesced_access) > kMainCause && left_by(Rule::small_grid) > kMainCause &&
      left_by(Rule::atomic_contention) > kMainCause)
    wider = widen_accesses(study);
  // Both give a thread more elements, and wider accesses are the plainer way.
  const bool reuses =
      reuse && (!wider || reuse->result.price.duration_ns < Best::kWorthTheTrouble * wider->result.price.duration_ns);
  add(reuses ? std::move(reuse) : std::move(wider));
}

// All the changes that lighten some limit, less any that the rest do as well without.
std::optional<profile::Trial> combination(EditEvaluator& evaluator, std::vector<Candidate> candidates) {
  const double unchanged = EditEvaluator::Result{evaluator.measured().price}.score();
  std::erase_if(candidates, [&](const Candidate& candidate) { return candidate.result.score() >= unchanged; });
  std::ranges::stable_sort(candidates, {}, [](const Candidate& candidate) { return candidate.result.score(); });
  std::vector<const Edit*> edits;
  for (const Edit* edit : edits_of(candidates)) {
    const auto clashes = [&](const Edit* other) {
      return (edit->compiled && other->compiled) || (edit->shape && other->shape) ||
             (edit->regroups_work && !survives_regrouping(*other)) ||
             (other->regroups_work && !survives_regrouping(*edit)) || (edit->restate && other->geometry) ||
             (edit->geometry && other->restate);
    };
    if (std::ranges::none_of(edits, clashes)) edits.push_back(edit);
  }
  std::optional<EditEvaluator::Result> result = edits.size() > 1 ? evaluator.evaluate(edits) : std::nullopt;
  if (!result) return std::nullopt;
  for (std::size_t index = edits.size(); index-- > 1 && edits.size() > 2;) {
    std::vector<const Edit*> fewer = edits;
    fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(index));
    std::optional<EditEvaluator::Result> without = evaluator.evaluate(fewer);
    if (!without || kClearlyBetter * without->price.duration_ns > result->price.duration_ns) continue;
    edits = std::move(fewer);
    result = std::move(without);
  }
  return trial_of(evaluator, edits, result->price);
}

}  // namespace

bool is_worth_rewriting(const MeasuredLaunch& measured, const Candidate& candidate) {
  const double now = measured.price.duration_ns;
  return now - candidate.result.price.duration_ns > std::max(kLeastGainOfARewrite * now, fixed_ns(measured.price));
}

void Best::consider(Edit edit) {
  std::optional<EditEvaluator::Result> result = evaluator_.evaluate(edit);
  if (result && (!best_ || result->score() < margin_ * best_->result.score())) {
    best_ = {std::move(edit), std::move(*result)};
  }
}

std::vector<profile::Trial> search(EditEvaluator& evaluator) {
  const std::vector<Array> arrays = arrays_of(evaluator.measured());
  Study study(evaluator, arrays);
  const bool has_room = evaluator.measured().price.duration_ns > kNearTheFloor * evaluator.floor_ns();
  std::vector<Candidate> candidates;
  const auto add = [&](std::optional<Candidate> candidate) {
    if (candidate) candidates.push_back(std::move(*candidate));
  };
  std::optional<Candidate> swap = regroup_threads(evaluator, arrays);
  std::optional<Candidate> uneven = has_room ? even_out_work(study) : std::nullopt;
  if (std::optional<Candidate> rows = has_room ? give_rows_to_warps(study, Rule::uncoalesced_access) : std::nullopt;
      rows && (!swap || kAllowanceForASwap * rows->result.score() < swap->result.score()))
    swap = std::move(rows);
  for (const Array& array : arrays) {
    if (candidates.size() < kMostArrays) add(fix_for(study, array));
  }
  if (swap) choose_swap_or_layouts(evaluator, std::move(*swap), candidates);
  add(stop_spilling(evaluator));
  add(raise_occupancy(evaluator));
  const auto spreads = [](const Candidate& some) {
    return std::holds_alternative<profile::SpreadLoop>(some.edit.change.details);
  };
  if (!(uneven && spreads(*uneven)) && std::ranges::none_of(candidates, spreads)) add(spread_grid(study));
  add(uneven ? std::move(uneven) : group_lanes(study));
  if (has_room) add_regroupings(study, candidates);
  for (const auto propose : {use_floats, prepare_divisors, use_fast_functions}) add(propose(study));

  std::vector<profile::Trial> trials;
  for (Candidate& candidate : candidates) {
    prove_local_edit(evaluator, candidate);
    add_outcome(candidate, arrays, evaluator.gpu().warp_width);
    trials.push_back(trial_of(evaluator, std::array<const Edit*, 1>{&candidate.edit}, candidate.result.price));
  }
  if (std::optional<profile::Trial> together = combination(evaluator, std::move(candidates)))
    trials.push_back(std::move(*together));
  return trials;
}

}  // namespace stridescope::replay
