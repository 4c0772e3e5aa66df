// How much a matrix instruction computes, and in which type.
#pragma once

#include <string_view>

#include "analysis/gpu/cost/schedule/schedule.hpp"

namespace stridescope::analysis {

// Fills in a tensor step's operations and type, from its opcode in machine code ("HMMA.16816.F32.BF16") or in PTX
// ("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32").
void read_machine_shape(const toolchain::Instruction& instruction, Step& step);
void read_ptx_shape(std::string_view opcode, Step& step);

}  // namespace stridescope::analysis
