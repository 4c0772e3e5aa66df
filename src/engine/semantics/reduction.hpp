// The reductions that bulk copies make.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "ptx/type.hpp"

namespace stridescope::engine {

// Combines each element of `from` into the one of `to`.
using Reduction = void (*)(std::byte* to, std::span<const std::byte> from);

// By the names in PTX. Null if there is none of that type.
Reduction reduction_named(std::string_view operation, ptx::Type type);

}  // namespace stridescope::engine
