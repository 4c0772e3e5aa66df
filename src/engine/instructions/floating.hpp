#pragma once

#include <functional>
#include <string_view>

#include "engine/lower_ptx/builder.hpp"

namespace stridescope::engine {

// One element of a floating-point value as single or double precision, flushed if the instruction says so.
Value widen_float(Builder& b, Value value, ptx::Type type, unsigned element = 0);

// Makes `compute`'s operations round as "rz", "rm" or "rp" says. Any other mode is to nearest.
Value with_rounding(Builder& b, std::string_view mode, const std::function<Value()>& compute);

}  // namespace stridescope::engine
