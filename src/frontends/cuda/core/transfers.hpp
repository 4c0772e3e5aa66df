// Copies and fills. Every form that the two APIs offer comes down to one of these two descriptions.
#pragma once

#include <driver_types.h>

#include <cstddef>

#include "runtime/queues/commands.hpp"

namespace stridescope::cuda {

using Copy = cudaMemcpy3DParms;
using Fill = cudaMemsetParams;

Copy flat_copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind);
Copy pitched_copy(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t width,
                  std::size_t height, cudaMemcpyKind kind);
Copy copy_to_symbol(const void* symbol, const void* from, std::size_t bytes, std::size_t offset, cudaMemcpyKind kind);
Copy copy_from_symbol(void* to, const void* symbol, std::size_t bytes, std::size_t offset, cudaMemcpyKind kind);
// For the calls that give an array's columns in bytes: converts them to elements.
Copy counting_elements(Copy copy);

// Each refuses what the device would.
runtime::Copy lower(const Copy& copy);
runtime::Fill lower(const Fill& fill);

}  // namespace stridescope::cuda
