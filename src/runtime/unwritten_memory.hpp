// Follows unwritten memory where it meets the host: in memory that both share, and in copies back.
#pragma once

#include <cstdint>
#include <functional>

#include "engine/launch.hpp"

namespace stridescope::runtime {

// Makes new managed or pinned memory count as unwritten until the host touches it.
void watch_for_host_writes(const engine::Allocation& allocation);

// Before a launch runs. It also tells the user of pools whose parts are unknown.
void note_launch(const engine::Launch& launch);

void check_copy_to_host(const engine::Allocation& from, std::uint64_t offset, std::uint64_t bytes,
                        const std::function<SourceLine()>& line);

}  // namespace stridescope::runtime
