#include "replay/gpu/local_edits.hpp"

#include "replay/gpu/patches.hpp"

namespace stridescope::replay {
namespace {

constexpr double kWorthCompiling = 0.05, kMostOfTheGain = 0.7;

std::optional<source::Edit> local_edit_for(const profile::Change& change) {
  std::vector<SourceLine> lines = change.related;
  lines.push_back(change.where);
  if (profile::change_as<profile::UseFloats>(&change) != nullptr) return source::SinglePrecision{lines};
  if (profile::change_as<profile::UseFastFunctions>(&change) != nullptr) return source::FastFunctions{lines};
  const auto* kept = profile::change_as<profile::KeepInRegister>(&change);
  if (kept != nullptr && !kept->is_atomic) return source::RestrictPointers{};
  return std::nullopt;
}

}  // namespace

void prove_local_edit(EditEvaluator& evaluator, Candidate& candidate) {
  const double now = evaluator.measured().price.duration_ns, promised = now - candidate.result.price.duration_ns;
  const std::optional<source::Edit> edit = local_edit_for(candidate.edit.change);
  if (!edit || promised < kWorthCompiling * now) return;
  const std::optional<ProvedPatch> proved = prove_patch(evaluator, *edit);
  if (!proved || now - proved->duration_ns < kMostOfTheGain * promised) return;
  candidate.edit.change.patch = proved->patch;
  candidate.result.price.duration_ns = proved->duration_ns;
}

}  // namespace stridescope::replay
