// What grid.sync() needs from the driver and from NVIDIA's device runtime.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stridescope::cuda {

// Resets the barrier's memory, and returns the values of %envreg0 onwards, through which a kernel finds it.
std::vector<std::uint32_t> prepare_grid_barrier();

// Numba calls the device runtime for the barrier. This gives those functions their code.
void define_grid_barrier(std::string& ptx);

}  // namespace stridescope::cuda
