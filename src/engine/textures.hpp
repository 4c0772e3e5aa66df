#pragma once

#include <array>
#include <cstdint>

#include "engine/device_memory.hpp"

namespace stridescope::engine {

// The operands of a tex, tld4, suld or sust instruction for one lane.
struct TexelRequest {
  enum class Geometry : std::uint8_t { d1, d2, d3, layered_d1, layered_d2, cube, layered_cube };

  std::uint64_t object = 0;
  Geometry geometry = Geometry::d1;
  bool integer_coordinates = false;
  std::array<std::uint32_t, 3> coordinates{};  // The bits of an int or a float.
  std::uint32_t layer = 0;
  float level = 0;
  int gathered_channel = -1;  // Of tld4.
};

struct Texel {
  std::array<std::uint32_t, 4> channels{};
  // The nearest element that was read, for the counters; null for a border colour.
  const Allocation* allocation = nullptr;
  std::uint64_t address = 0;
};

// Texture and surface objects, which the runtime owns. Called from several host threads.
class Textures {
 public:
  virtual ~Textures() = default;

  // False if there is no such object.
  virtual bool fetch(const TexelRequest& request, Texel& texel) const = 0;
  // The device address of `bytes` at a surface's coordinates (x counts bytes), or 0 outside it.
  virtual std::uint64_t surface_address(const TexelRequest& request, unsigned bytes, bool clamp) const = 0;
  // Equal versions mean that every look-up gives the same answer.
  virtual ContentVersion version() const { return ContentVersion::unique(); }
};

}  // namespace stridescope::engine
