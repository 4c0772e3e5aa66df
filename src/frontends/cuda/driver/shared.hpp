// What the files of the driver API share.
#pragma once

#include "frontends/cuda/core/contexts.hpp"
#include "frontends/cuda/core/transfers.hpp"

namespace stridescope::cuda {

Copy copy_of(const CUDA_MEMCPY3D& copy);

}  // namespace stridescope::cuda
