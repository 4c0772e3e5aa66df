#pragma once

#include <span>

#include "analysis/gpu/registers/value_flow.hpp"
#include "profile/register_use.hpp"

namespace stridescope::analysis {

// An estimate for code whose registers are not yet allocated: a value is live from where it is made to its last use.
profile::RegisterUse live_registers(const ValueFlow& flow);

// From the count at each instruction, and what the peak holds. Joins the values that one line has made.
profile::RegisterUse summarise(std::span<const profile::LineRegisters> counts, std::size_t peak,
                               std::span<const profile::HeldValue> held);

}  // namespace stridescope::analysis
