// Proves a patch to a kernel. The command edits the source and compiles it; here both kernels run on the replay's
// sample, under the checks, and what they store is compared.
#pragma once

#include <optional>
#include <vector>

#include "replay/gpu/evaluator.hpp"
#include "source/edits.hpp"

namespace stridescope::replay {

struct ProvedPatch {
  profile::Patch patch;            // The diff is empty if the source has no file.
  toolchain::Resources resources;  // Of the patched kernel.
  double duration_ns = 0;          // Of the whole launch: its own time, scaled by the two samples.
};

// Nothing if the edit cannot be made, does not compile, changes nothing, or changes what the kernel does. It takes a
// compilation, so ask only about a change that is worth a warning.
std::optional<ProvedPatch> prove_patch(EditEvaluator& evaluator, const source::Edit& edit);

// Gives patches to those changes of the trials that are local edits, and that gain enough.
void attach_patches(EditEvaluator& evaluator, std::vector<profile::Trial>& trials);

}  // namespace stridescope::replay
