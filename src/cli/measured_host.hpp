#pragma once

#include "device/description.hpp"

namespace stridescope::cli {

// Replaces the assumed timings of this machine's description with measured ones. It measures once, and then remembers.
void measure_host(device::Description& host);

}  // namespace stridescope::cli
