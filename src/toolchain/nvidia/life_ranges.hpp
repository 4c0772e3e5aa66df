// Which registers hold a value at each instruction, as nvdisasm works it out.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "toolchain/nvidia/machine_code.hpp"

namespace stridescope::toolchain {

// The marks are nvdisasm's.
enum class RegisterState : char { dead = ' ', held = ':', written = '^', read = 'v', rewritten = 'x' };

struct LiveRegisters {
  std::uint32_t count = 0;
  std::vector<RegisterState> states;  // A general register has the same index at every instruction.
};

// For each instruction of the request's entry, as assemble() lists them. Cached; throws Error as assemble() does.
std::vector<LiveRegisters> life_ranges(const AssembleRequest& request);

// The output of `nvdisasm -c -lrm narrow`.
std::string life_range_listing(const AssembleRequest& request);

}  // namespace stridescope::toolchain
