// A kernel as the device would run it. PTX gives a kernel's meaning, and machine code its cost.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "device/gpu.hpp"
#include "engine/kernel.hpp"
#include "toolchain/resources.hpp"

namespace stridescope::analysis {

struct Schedule;

// Cheap to copy. Make one for each kernel and keep it; the engine's kernel must outlive it.
struct CompiledKernel {
  const engine::Kernel* kernel = nullptr;
  toolchain::Resources resources;
  std::shared_ptr<const Schedule> schedule;
};

// For an NVIDIA device: runs ptxas and nvdisasm, or finds their output in the cache. `units` are Module::units(), and
// the options are single words such as "-maxrregcount=32". Throws Error if a tool is missing or ptxas refuses.
CompiledKernel compile_kernel(const device::Gpu& gpu, const engine::Kernel& kernel, std::span<const std::string> units,
                              std::span<const std::string> ptxas_options = {});

// For a device whose machine code is not read: each PTX instruction stands for its usual translation.
CompiledKernel kernel_from_ptx(const device::Gpu& gpu, const engine::Kernel& kernel,
                               const toolchain::Resources& resources);

}  // namespace stridescope::analysis
