#pragma once

#include <filesystem>
#include <thread>

namespace stridescope::toolchain {

// nvcc finishes a source's device code before its host code, and nvdisasm is slow to start. This waits for the device
// code to appear in `folder`, where nvcc keeps its intermediate files, and puts its machine code in the cache while
// the host code compiles and links. Joining the thread ends the wait, but lets such work finish.
std::jthread assemble_early(const std::filesystem::path& folder, int capability);

}  // namespace stridescope::toolchain
