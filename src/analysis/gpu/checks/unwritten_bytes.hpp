// Tells the bytes that a kernel failed to write from the padding of structs and rows.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/defined_bytes.hpp"
#include "profile/faults.hpp"

namespace stridescope::analysis::checks {

// Nothing if all the unwritten bytes in the range may be padding.
std::optional<profile::UninitializedCopy> unwritten_bytes(const engine::DefinedBytes& defined, std::uint64_t offset,
                                                          std::uint64_t size);

}  // namespace stridescope::analysis::checks
