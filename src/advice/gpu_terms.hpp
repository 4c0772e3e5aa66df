// Each GPU language's words.
#pragma once

#include <string_view>

#include "advice/rules.hpp"

namespace stridescope::advice {

struct Terms {
  std::string_view thread, block, warp;
  std::string_view shared, local;  // The memory of a block, and of a thread.
  std::string_view barrier, warp_barrier, fence, atomic_add;
  std::string_view shuffle;  // Empty where the language has none.
  std::string_view x, y, z;  // A thread's indices.
};

// A type that holds `bytes` of elements of this width: "float4".
std::string_view vector_type(double width, double bytes);

const Terms& terms_for(const Context& context, std::string_view symbol);

}  // namespace stridescope::advice
