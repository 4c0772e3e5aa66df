// Moves the bytes of copies and fills.
#pragma once

#include "analysis/gpu/timeline/step.hpp"
#include "runtime/queues/queue.hpp"

namespace stridescope::runtime {

profile::WorkKind kind_of(const Copy& copy);
// For a copy that must wait: takes the host's bytes now, if the call promises to.
void stage(Copy& copy);

// Each fills in the step and the footprint. Memory that was freed meanwhile is reported, and nothing moves.
void run(const Copy& copy, const Ticket& ticket, analysis::TimelineStep& step, analysis::Footprint& footprint);
void run(const Fill& fill, const Ticket& ticket, analysis::TimelineStep& step, analysis::Footprint& footprint);

}  // namespace stridescope::runtime
