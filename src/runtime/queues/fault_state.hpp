// What a signal's handler can learn of the instruction that has faulted.
#pragma once

#include <signal.h>

#include <cstdint>

namespace stridescope::runtime {

void* instruction_of(const ucontext_t& state);
bool is_write(const ucontext_t& state);
// Has a trap follow each instruction. False where the processor cannot.
bool set_stepping(ucontext_t& state, bool steps);
// How many bytes it stores, at most. It is 0 unless that is a plain move on x86-64.
std::uint64_t store_width(const ucontext_t& state);

}  // namespace stridescope::runtime
