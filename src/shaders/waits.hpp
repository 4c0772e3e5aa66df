// Whether a shader's waves can cover each other's waits for memory, from one pass through its machine code.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "device/gpu.hpp"

namespace stridescope::shaders {

struct Stretch {
  std::uint32_t fetches = 0;      // Loads from textures and buffers, by the vector memory unit.
  std::uint32_t round_trips = 0;  // Waits that do not overlap. Fetches that are issued together share one.
  // For which one wave keeps its SIMD, and its share of the texture unit, busy.
  double arithmetic_cycles = 0, fetch_cycles = 0;
  double wait_cycles = 0;  // If every round trip goes to DRAM.

  // On one SIMD, to keep it or the texture unit always busy.
  double waves_needed() const;
};

// The whole shader, with each loop counted once.
struct Waits : Stretch {
  bool has_loops = false;
  Stretch worst_loop;  // One turn of the loop that needs most waves. Its turns are not known, so it may take most of
                       // the time.

  double most_waves_needed() const { return std::max(waves_needed(), worst_loop.waves_needed()); }
};

Waits waits_of(std::string_view assembly, const device::Gpu& gpu);

}  // namespace stridescope::shaders
