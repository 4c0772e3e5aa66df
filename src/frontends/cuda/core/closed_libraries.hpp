// cuDNN and its kin ship machine code and reach the driver through a private interface, so they cannot be modelled.
#pragma once

namespace stridescope::cuda {

// Says once, at the program's start, which of their functions it imports. It may never call them, so it goes on.
void name_closed_libraries();

// For a call of the private interface: names the library or statically linked runtime that made it, and exits 125.
// It returns to NVIDIA's compilers, which only look for the driver's cache.
void refuse_private_call(const void* caller);

}  // namespace stridescope::cuda
