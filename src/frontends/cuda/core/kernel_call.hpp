// A launch as the program asked for it, with its own copy of the arguments.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "frontends/cuda/core/libraries.hpp"
#include "runtime/host_names.hpp"
#include "runtime/launch.hpp"
#include "runtime/queues/commands.hpp"

namespace stridescope::cuda {

struct KernelCall {
  // `values` points to each argument. In their place the driver's `extra` list may name one block of them all.
  static KernelCall make(const void* function, dim3 grid, dim3 block, std::size_t shared_bytes, void** values,
                         void** extra = nullptr);

  void apply(std::span<const cudaLaunchAttribute> attributes);

  std::shared_ptr<Kernel> kernel;
  const void* function = nullptr;  // As the program named it.
  dim3 grid, block;
  std::size_t shared_bytes = 0;
  bool cooperative = false;
  std::optional<Dim3> cluster;
  std::vector<std::byte> arguments;
};

runtime::LaunchRequest request_of(const KernelCall& call);

// Where the calling thread's latest <<<>>> stands. The launch itself comes from a stub, which has the kernel's line.
std::optional<runtime::Stack>& configured_from();

// Both refuse a launch that the device could not hold.
void check(const KernelCall& call);
runtime::Command lower(KernelCall call);

// How many blocks an SM holds at once.
int resident_blocks(Kernel& kernel, int threads, std::size_t shared_bytes);

}  // namespace stridescope::cuda
