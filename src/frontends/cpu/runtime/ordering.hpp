// Records the order that locks, barriers, starts and joins impose on threads.
#pragma once

#include <cstdint>

namespace stridescope::cpu {

void release(std::uint32_t channel);
void acquire(std::uint32_t channel);
// When a window opens: the thread may hold a lock that its gap did not record.
void catch_up_on_locks();
void forget_releases();

}  // namespace stridescope::cpu
