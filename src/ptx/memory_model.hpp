#pragma once

#include <cstdint>

namespace stridescope::ptx {

enum class Space : std::uint8_t { generic, global, shared, constant, local, parameter };

// The order of an access in the PTX memory model. A volatile access is relaxed at system scope.
enum class Order : std::uint8_t { weak, relaxed, acquire, release, acquire_release };
enum class Scope : std::uint8_t { block, cluster, device, system };

}  // namespace stridescope::ptx
