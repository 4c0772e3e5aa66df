#pragma once

#include "engine/native/frame.hpp"

namespace stridescope::engine::native {

// Fills in the services that check and move the lanes of irregular accesses, for the host's best instruction set.
void add_lane_moves(Services& services, unsigned width);

// Notes the lanes' bytes as written. They lie in the allocation.
void mark_written(Allocation& allocation, const std::byte* base, const std::int32_t* offsets, unsigned bytes,
                  LaneMask lanes);

}  // namespace stridescope::engine::native
