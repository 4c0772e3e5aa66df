#pragma once

#include "runtime/state.hpp"

namespace stridescope::runtime {

// Says what holds the kernel's registers, if they spill or keep out warps that it could use. That takes a run of
// nvdisasm, once for each kernel.
void add_register_use(Function::State& function, profile::Profile& part);

}  // namespace stridescope::runtime
