// Measures the machine that it runs on with short loops, in about half a second.
#pragma once

#include <map>
#include <string>

#include "device/cpu.hpp"

namespace stridescope::cpu {

// Takes the caches' sizes from `host`, and gives figures by the names of a device file's fields.
std::map<std::string, double> probe_host(const device::Cpu& host);

}  // namespace stridescope::cpu
