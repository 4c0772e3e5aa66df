#include "replay/gpu/search.hpp"

#include <algorithm>

#include "replay/gpu/proposals.hpp"

namespace stridescope::replay {
namespace {

using engine::Space;

constexpr double kClearlyBetter = 0.97;
constexpr std::size_t kMostArrays = 6;
// Swapping dimensions touches one kernel, and a new layout every user of the array, so the swap may be a little slower.
constexpr double kAllowanceForASwap = 1.3;

std::optional<Candidate> fix_for(EditEvaluator& evaluator, const Array& array) {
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
    return array.space == Space::global ? privatise_atomics(evaluator, array) : std::nullopt;
  }
  if (!evaluator.sample_shows(array)) return std::nullopt;
  if (array.space == Space::constant) return move_constant_table(evaluator, array);
  return array.space == Space::shared ? rearrange_shared(evaluator, array) : rearrange_global(evaluator, array);
}

std::vector<const Edit*> edits_of(const std::vector<Candidate>& candidates) {
  std::vector<const Edit*> edits;
  for (const Candidate& candidate : candidates) edits.push_back(&candidate.edit);
  return edits;
}

// A swap and new layouts would undo each other, so one or the other answers the uncoalesced accesses.
void choose_swap_or_layouts(EditEvaluator& evaluator, Candidate swap, std::vector<Candidate>& candidates) {
  const auto is_layout = [](const Candidate& candidate) {
    return candidate.edit.change.rule == Rule::uncoalesced_access;
  };
  if (swap.result.score() > kClearlyBetter * EditEvaluator::Result{evaluator.measured().price}.score()) return;
  std::vector<Candidate> layouts;
  std::ranges::copy_if(candidates, std::back_inserter(layouts), is_layout);
  if (!layouts.empty()) {
    const auto together = layouts.size() == 1 ? layouts.front().result : evaluator.evaluate(edits_of(layouts));
    if (together && swap.result.score() > kAllowanceForASwap * together->score()) return;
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

// All the changes that lighten some limit, less any that the rest do as well without.
std::optional<profile::Trial> combination(EditEvaluator& evaluator, std::vector<Candidate> candidates) {
  const double unchanged = EditEvaluator::Result{evaluator.measured().price}.score();
  std::erase_if(candidates, [&](const Candidate& candidate) { return candidate.result.score() >= unchanged; });
  std::ranges::stable_sort(candidates, {}, [](const Candidate& candidate) { return candidate.result.score(); });
  std::vector<const Edit*> edits;
  for (const Edit* edit : edits_of(candidates)) {
    const auto clashes = [&](const Edit* other) {
      return (edit->compiled && other->compiled) || (edit->shape && other->shape);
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

void Best::consider(Edit edit) {
  std::optional<EditEvaluator::Result> result = evaluator_.evaluate(edit);
  if (result && (!best_ || result->score() < kClearlyBetter * best_->result.score())) {
    best_ = {std::move(edit), std::move(*result)};
  }
}

std::vector<profile::Trial> search(EditEvaluator& evaluator) {
  const std::vector<Array> arrays = arrays_of(evaluator.measured());
  std::optional<Candidate> swap = regroup_threads(evaluator, arrays);
  std::vector<Candidate> candidates;
  for (const Array& array : arrays) {
    if (candidates.size() == kMostArrays) break;
    if (std::optional<Candidate> candidate = fix_for(evaluator, array)) candidates.push_back(std::move(*candidate));
  }
  if (swap) choose_swap_or_layouts(evaluator, std::move(*swap), candidates);
  for (const auto propose : {stop_spilling, raise_occupancy, spread_grid}) {
    if (std::optional<Candidate> candidate = propose(evaluator)) candidates.push_back(std::move(*candidate));
  }

  std::vector<profile::Trial> trials;
  for (Candidate& candidate : candidates) {
    add_outcome(candidate, arrays, evaluator.gpu().warp_width);
    trials.push_back(trial_of(evaluator, std::array<const Edit*, 1>{&candidate.edit}, candidate.result.price));
  }
  if (std::optional<profile::Trial> together = combination(evaluator, std::move(candidates)))
    trials.push_back(std::move(*together));
  return trials;
}

}  // namespace stridescope::replay
