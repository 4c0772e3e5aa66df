// What can bound a kernel's time, and its resident warps.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "profile/schema.hpp"

namespace stridescope::profile {

enum class Limit : std::uint8_t {
  issue,
  fp32,
  integer,
  fp16,
  fp64,
  special,
  tensor,
  l1,  // Wavefronts of global, local and shared accesses, which take turns in one unit.
  constant,
  barriers,  // They pass through the same unit as constants, and the larger part gives the sum its name.
  link,      // Between an SM and L2.
  l2_reads,
  l2_writes,
  atomics,
  dram,
  dispatch,
  latency,      // Too few warps to cover their own waits.
  launch,       // The fixed cost of starting a kernel.
  copy_engine,  // Of bulk and tensor copies.
  pipeline,     // Copies and products that wait for each other.
  bus,          // To the host's memory.
  sleep,
};
inline constexpr std::size_t kLimits = static_cast<std::size_t>(Limit::sleep) + 1;

// Saved profiles hold these, so they never change. Reports take their words from advice/wording.hpp.
inline constexpr std::array<std::string_view, kLimits> kLimitNames = {"instruction issue",
                                                                      "float arithmetic",
                                                                      "integer arithmetic",
                                                                      "half arithmetic",
                                                                      "double arithmetic",
                                                                      "special functions",
                                                                      "tensor cores",
                                                                      "L1 and shared memory passes",
                                                                      "constant memory",
                                                                      "barriers",
                                                                      "the SMs' links to L2",
                                                                      "L2 reads",
                                                                      "L2 writes",
                                                                      "contended atomics",
                                                                      "DRAM bandwidth",
                                                                      "block dispatch",
                                                                      "latency",
                                                                      "launch overhead",
                                                                      "copy engine",
                                                                      "pipeline stalls",
                                                                      "the bus to the host",
                                                                      "sleep"};
constexpr const auto& names(Limit) { return kLimitNames; }

// What an SM runs out of.
enum class Resource : std::uint8_t { warps, registers, shared_memory, blocks, barriers };

inline constexpr std::array<std::string_view, 5> kResourceNames = {"warps", "registers", "shared memory", "blocks",
                                                                   "barriers"};
constexpr const auto& names(Resource) { return kResourceNames; }

}  // namespace stridescope::profile
