#include "replay/gpu/replayer.hpp"

#include <algorithm>

#include "replay/gpu/patches.hpp"
#include "replay/gpu/search.hpp"

namespace stridescope::replay {
namespace {

// The budget counts warp instructions and not seconds, so that every run gives the same trials.
constexpr double kFreeInstructions = 4e6;
constexpr double kShareOfRun = 0.15;
constexpr std::size_t kShapesAlwaysReplayed = 6;

// Copying costs far less than executing, for each byte and instruction.
constexpr double kFreeSavedBytes = 256 << 20, kSavedBytesForAnInstruction = 16, kLargestSave = 128 << 20;
constexpr double kClearlyLonger = 1.2;

auto key_of(const profile::Change& change) { return std::tuple(change.rule, change.details.index(), change.array); }

bool same_changes(const profile::Trial& a, const profile::Trial& b) {
  return std::ranges::is_permutation(a.changes, b.changes, {}, key_of, key_of);
}

}  // namespace

void GpuReplayer::prepare(const engine::Launch& launch) {
  const History& history = kernels_[launch.kernel->symbol];
  const bool is_new =
      history.verdicts.size() < kShapesAlwaysReplayed &&
      !history.verdicts.contains({launch.kernel, launch.grid, launch.block, launch.dynamic_shared_bytes});
  inputs_.reset();
  if (!is_new && !history.follows_data) return;
  const double allowed = kFreeSavedBytes + kSavedBytesForAnInstruction * executed_ - saved_bytes_;
  saved_bytes_ += inputs_.emplace(launch, std::min(allowed, kLargestSave)).bytes();
}

std::vector<profile::Trial> GpuReplayer::trials(const MeasuredLaunch& measured) {
  const engine::Launch& launch = measured.launch;
  const double duration = measured.price.duration_ns, fixed = fixed_ns(measured.price);
  const Shape shape{launch.kernel, launch.grid, launch.block, launch.dynamic_shared_bytes};
  History& history = kernels_[launch.kernel->symbol];
  executed_ += instructions_in(*launch.kernel, measured.counters);
  if (const auto known = history.verdicts.find(shape); known != history.verdicts.end())
    history.follows_data |= duration - fixed > kClearlyLonger * (known->second.duration_ns - fixed);
  if (worth_replaying(history, shape, duration)) {
    const SavedInputs::InPlace earlier(inputs_ && inputs_->is_of(launch) ? &*inputs_ : nullptr);
    replay(measured, shape, history);
  }
  inputs_.reset();

  std::vector<profile::Trial> parts = history.trials;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const Verdict& verdict = history.verdicts.at(history.verdicts.contains(shape) ? shape : history.longest);
    const auto ratio = verdict.ratios.find(index);
    // A trial that is new to the profile changes nothing in the launches before it.
    const double earlier = index >= history.reported ? history.total_ns : 0;
    parts[index].checked.before = earlier + duration;
    parts[index].checked.after =
        earlier + fixed + (duration - fixed) * (ratio != verdict.ratios.end() ? ratio->second : 1);
  }
  history.reported = parts.size();
  history.total_ns += duration;
  if (std::optional<profile::Trial> fused = fusion_.after(measured)) parts.push_back(std::move(*fused));
  return parts;
}

bool GpuReplayer::worth_replaying(const History& history, const Shape& shape, double duration_ns) const {
  if (spent_ >= kFreeInstructions + kShareOfRun * executed_) return false;
  // With the same shape, other arguments or data can still make a launch much longer.
  if (const auto known = history.verdicts.find(shape); known != history.verdicts.end()) {
    return duration_ns > 2 * known->second.duration_ns;
  }
  return history.verdicts.size() < kShapesAlwaysReplayed ||
         duration_ns > 2 * history.verdicts.at(history.longest).duration_ns;
}

void GpuReplayer::replay(const MeasuredLaunch& measured, const Shape& shape, History& history) {
  EditEvaluator evaluator(gpu_, model_, measured, kFreeInstructions + kShareOfRun * executed_ - spent_);
  Verdict verdict{measured.price.duration_ns};
  const bool is_longest =
      history.verdicts.empty() || verdict.duration_ns >= history.verdicts.at(history.longest).duration_ns;
  const double fixed = fixed_ns(measured.price);
  std::vector<profile::Trial> found = search(evaluator);
  attach_patches(evaluator, found);
  for (profile::Trial& trial : found) {
    const auto known =
        std::ranges::find_if(history.trials, [&](const auto& other) { return same_changes(other, trial); });
    const auto index = static_cast<std::size_t>(known - history.trials.begin());
    verdict.ratios[index] =
        verdict.duration_ns > fixed ? std::max(0.0, trial.checked.after - fixed) / (verdict.duration_ns - fixed) : 1;
    if (known == history.trials.end()) {
      history.trials.push_back(std::move(trial));
    } else if (is_longest) {
      // The parts of a trial add up only if their changes name the same lines.
      for (profile::Change& change : trial.changes)
        change.where = std::ranges::find(known->changes, key_of(change), key_of)->where;
      *known = std::move(trial);
    }
  }
  spent_ += evaluator.spent();
  history.verdicts[shape] = std::move(verdict);
  if (is_longest) history.longest = shape;
}

}  // namespace stridescope::replay
