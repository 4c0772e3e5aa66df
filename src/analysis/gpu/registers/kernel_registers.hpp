// A kernel's live registers along its source. The values have no names yet: those are the source's.
#pragma once

#include "profile/register_use.hpp"
#include "toolchain/nvidia/machine_code.hpp"

namespace stridescope::analysis {

// From nvdisasm's life ranges of the request's entry. Where it gives none, the estimate below.
profile::RegisterUse allocated_registers(const toolchain::AssembleRequest& request);

// From the PTX's virtual registers, for a device whose machine code is not read.
profile::RegisterUse virtual_registers(std::string_view ptx, std::string_view kernel);

}  // namespace stridescope::analysis
