#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "engine/code.hpp"

namespace stridescope::engine::native {

inline constexpr unsigned kMostOperands = 4;
using LaneOperands = std::array<std::uint64_t, kMostOperands>;

// A row of ir/lane_operations.def.
struct LaneFunction {
  std::string_view name;
  RegisterClass result = RegisterClass::word;
  std::array<RegisterClass, kMostOperands> operands{};
  std::uint64_t (*evaluate)(const LaneOperands&) = nullptr;
};

const LaneFunction& lane_function(Opcode opcode);

// Whether an operation treats all NaNs among its operands alike. Only others need the card's own NaN.
bool ignores_nan_payloads(Opcode opcode);

// Whether its vector code is so long that calling the interpreter's costs no more, and saves compiling it.
bool is_bulky(Opcode opcode);

}  // namespace stridescope::engine::native
