// Compiled to bitcode when stridescope is built. The compiler widens these functions from one lane to a warp.
#include "engine/native/on_bits.hpp"
#include "engine/semantics/special_function_tables.cpp"

namespace stridescope::engine {

#define STRIDESCOPE_OPERATION(opcode, taint, ...) \
  extern "C" const auto lane_##opcode = &native::OnBits<__VA_ARGS__>::call;
#include "engine/ir/lane_operations.def"

}  // namespace stridescope::engine
