#pragma once

#include <string_view>

#include "engine/lower_ptx/builder.hpp"

namespace stridescope::engine {

inline constexpr std::string_view kDeviceRuntimePrefix = "__cudaCDP2";

// Expands a call of a function that the driver supplies. Returns its result, if it has one.
using SystemCall = Value (*)(Builder& b, const Values& arguments);

// Null if there is none of that name.
SystemCall system_call(std::string_view name);

}  // namespace stridescope::engine
