// Filtering follows measurements of a Hopper card. Positions are rounded to 1/256 of an element. The weights of the
// elements that a fetch mixes are whole 256ths, shared out between mipmap levels and then along z, x and y. Normalised
// integers are mixed as 16-bit numbers. A one-dimensional texture is one row, sampled on its upper edge.
#include "frontends/cuda/core/texture_filter.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "support/bits.hpp"

namespace stridescope::cuda {
namespace {

using Geometry = engine::TexelRequest::Geometry;
using Channels = std::array<std::uint32_t, 4>;
using Sums = std::array<double, 4>;
using Index = std::array<std::int64_t, 3>;

constexpr std::int64_t kWeightSteps = 256;
constexpr double kFarthest = 1 << 30;
constexpr std::int64_t kBorder = -1;

float as_float(std::uint32_t bits) { return std::bit_cast<float>(bits); }
std::uint32_t bits_of(double value) { return std::bit_cast<std::uint32_t>(static_cast<float>(value)); }

// Without a call into the maths library.
std::int64_t rounded_down(double value) {
  const auto truncated = static_cast<std::int64_t>(value);
  return truncated - (value < static_cast<double>(truncated) ? 1 : 0);
}

float from_half(std::uint32_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<float>(bits & 1023);
  const float size = exponent == 0    ? std::ldexp(fraction, -24)
                     : exponent == 31 ? (fraction == 0 ? INFINITY : NAN)
                                      : std::ldexp(fraction + 1024, exponent - 25);
  return (bits & 0x8000) != 0 ? -size : size;
}

double from_srgb(double value) { return value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4); }

template <class T>
T load(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

std::uint32_t read_channel(const Texture& texture, const std::byte* bytes, unsigned channel) {
  const unsigned bits = 8 * texture.format.channel_bytes;
  if (bits == 32) return load<std::uint32_t>(bytes);
  const std::uint32_t raw = bits == 16 ? load<std::uint16_t>(bytes) : load<std::uint8_t>(bytes);
  if (texture.format.kind == cudaChannelFormatKindFloat) return bits_of(from_half(raw));
  const bool is_signed = texture.format.kind == cudaChannelFormatKindSigned;
  const std::int32_t extended = static_cast<std::int32_t>(raw << (32 - bits)) >> (32 - bits);
  if (texture.settings.readMode == cudaReadModeElementType)
    return is_signed ? static_cast<std::uint32_t>(extended) : raw;
  if (is_signed) return bits_of(std::max(extended / static_cast<double>(low_bits(bits - 1)), -1.0));
  const double unit = raw / static_cast<double>(low_bits(bits));
  return bits_of(texture.settings.sRGB != 0 && channel < 3 ? from_srgb(unit) : unit);
}

[[gnu::flatten]] void read_element(const Texture& texture, const Texture::Level& level, std::uint64_t row,
                                   std::uint64_t column, engine::Texel& texel) {
  const Format& format = texture.format;
  texel.allocation = level.allocation;
  texel.address = level.image.address + row * level.image.pitch + column * format.bytes();
  const std::byte* bytes = level.allocation->data + (texel.address - level.allocation->address);
  for (unsigned channel = 0; channel < format.channels; ++channel, bytes += format.channel_bytes) {
    texel.channels[channel] = read_channel(texture, bytes, channel);
  }
}

// What stands for 1 while elements are mixed, or 0 if they are mixed as floats.
double fixed_one(const Texture& texture) {
  if (texture.settings.readMode == cudaReadModeElementType) return 0;
  return texture.format.kind == cudaChannelFormatKindSigned ? INT16_MAX : UINT16_MAX;
}

double to_mix(const Texture& texture, std::uint32_t channel) {
  const double one = fixed_one(texture);
  return one == 0 ? as_float(channel) : static_cast<double>(rounded_down(as_float(channel) * one + 0.5));
}

std::uint32_t mixed(const Texture& texture, double sum) {
  const double one = fixed_one(texture);
  return bits_of(one == 0 ? sum / kWeightSteps : std::round(sum / kWeightSteps) / one);
}

// Where a fetch falls, after layers and cube faces have been chosen.
struct Place {
  unsigned dimensions = 2;
  std::array<float, 3> coordinates{};
  std::int64_t layer = 0;
  bool on_cube = false;
};

// The axis with the largest coordinate picks the face, as the CUDA programming guide's table has it.
Place on_cube_face(std::array<float, 3> direction, std::int64_t cube) {
  const auto [x, y, z] = direction;
  const auto face = [&](int index, float major, float s, float t) {
    return Place{2, {(s / std::abs(major) + 1) / 2, (t / std::abs(major) + 1) / 2}, 6 * cube + index, true};
  };
  if (std::abs(x) > std::abs(y) && std::abs(x) > std::abs(z)) return x >= 0 ? face(0, x, -z, -y) : face(1, x, z, -y);
  if (std::abs(y) > std::abs(z)) return y >= 0 ? face(2, y, x, z) : face(3, y, x, -z);
  return z >= 0 ? face(4, z, x, -y) : face(5, z, -x, -y);
}

Place place_of(const engine::TexelRequest& request) {
  std::array<float, 3> coordinates{};
  std::ranges::transform(request.coordinates, coordinates.begin(), as_float);
  switch (request.geometry) {
    case Geometry::d1: return {2, {coordinates[0]}};
    case Geometry::d2: return {2, coordinates};
    case Geometry::d3: return {3, coordinates};
    case Geometry::layered_d1: return {2, {coordinates[0]}, request.layer};
    case Geometry::layered_d2: return {2, coordinates, request.layer};
    case Geometry::cube: return on_cube_face(coordinates, 0);
    case Geometry::layered_cube: return on_cube_face(coordinates, request.layer);
  }
  return {};
}

// One level of a texture, as one fetch sees it.
class LevelReader {
 public:
  LevelReader(const Texture& texture, std::size_t level, const Place& place)
      : texture_(texture), level_(texture.levels[level]), place_(place) {}

  engine::Texel nearest() const {
    Index index{};
    for (unsigned axis = 0; axis < place_.dimensions; ++axis) index[axis] = rounded_down(position(axis));
    return element(index);
  }

  engine::Texel element(Index index) const {
    engine::Texel texel;
    for (unsigned axis = 0; axis < place_.dimensions; ++axis) {
      index[axis] = wrapped(index[axis], axis);
      if (index[axis] != kBorder) continue;
      if (texture_.resource_type != cudaResourceTypeLinear) {
        std::memcpy(texel.channels.data(), texture_.settings.borderColor, sizeof texel.channels);
      }
      return texel;
    }
    if (place_.dimensions < 3) index[2] = std::min(place_.layer, size(2) - 1);
    read_element(texture_, level_, static_cast<std::uint64_t>(index[2] * size(1) + index[1]),
                 static_cast<std::uint64_t>(index[0]), texel);
    return texel;
  }

  // Whether a fetch mixes elements. On an element's centre it does not, even with linear filtering.
  bool mixes() const {
    if (texture_.settings.filterMode == cudaFilterModePoint) return false;
    const Footprint around = footprint();
    return (around.steps[0] | around.steps[1] | around.steps[2]) != 0;
  }

  // Adds the elements that a fetch mixes, with weights that total `weight`.
  void accumulate(std::int64_t weight, Sums& sums) const {
    const auto add = [&](std::int64_t share, const Channels& channels) {
      for (unsigned c = 0; c < texture_.format.channels; ++c)
        sums[c] += static_cast<double>(share) * to_mix(texture_, channels[c]);
    };
    if (texture_.settings.filterMode == cudaFilterModePoint) return add(weight, nearest().channels);
    const Footprint around = footprint();
    for (unsigned corner = 0; corner < 1U << place_.dimensions; ++corner) {
      if (const std::int64_t share = around.share(corner, weight)) add(share, element(around.index(corner)).channels);
    }
  }

  // One channel of the four elements that filtering would mix, counter-clockwise from the lower left.
  Channels gathered(unsigned channel) const {
    const Footprint around = footprint();
    const auto corner = [&](unsigned which) { return element(around.index(which)).channels[channel]; };
    return {corner(2), corner(3), corner(1), corner(0)};
  }

 private:
  // The elements around a position. Bit a of a corner stands for the upper neighbour on axis a.
  struct Footprint {
    Index first{};
    std::array<std::int64_t, 3> steps{};  // From the first element, in weight steps.

    Index index(unsigned corner) const {
      return {first[0] + (corner & 1), first[1] + (corner >> 1 & 1), first[2] + (corner >> 2)};
    }
    std::int64_t share(unsigned corner, std::int64_t weight) const {
      for (const unsigned axis : {2U, 0U, 1U}) {
        const bool rounds_half_down = axis == 1 && (corner & 1) == 0;
        const std::int64_t upper =
            (weight * steps[axis] + kWeightSteps / 2 - (rounds_half_down ? 1 : 0)) / kWeightSteps;
        weight = (corner >> axis & 1) != 0 ? upper : weight - upper;
      }
      return weight;
    }
  };

  Footprint footprint() const {
    Footprint around;
    for (unsigned axis = 0; axis < place_.dimensions; ++axis) {
      const std::int64_t steps = rounded_down((position(axis) - 0.5) * kWeightSteps + 0.5);
      around.steps[axis] = steps & (kWeightSteps - 1);
      around.first[axis] = (steps - around.steps[axis]) / kWeightSteps;
      const bool is_clamped = texture_.settings.addressMode[axis] == cudaAddressModeClamp;
      if (is_clamped && (around.first[axis] < 0 || around.first[axis] + 1 >= size(axis))) around.steps[axis] = 0;
    }
    return around;
  }

  std::int64_t size(unsigned axis) const {
    const Image& image = level_.image;
    return static_cast<std::int64_t>(axis == 0 ? image.width : axis == 1 ? image.height : image.depth);
  }

  // In elements.
  double position(unsigned axis) const {
    const bool is_scaled = texture_.settings.normalizedCoords != 0 || place_.on_cube;
    const double value = double{place_.coordinates[axis]} * static_cast<double>(is_scaled ? size(axis) : 1);
    return std::isnan(value) ? 0 : std::clamp(value, -kFarthest, kFarthest);
  }

  std::int64_t wrapped(std::int64_t index, unsigned axis) const {
    const std::int64_t count = size(axis);
    if (index >= 0 && index < count) return index;
    const cudaTextureAddressMode mode = texture_.settings.addressMode[axis];
    if (texture_.resource_type == cudaResourceTypeLinear) return kBorder;
    if (mode == cudaAddressModeBorder && !place_.on_cube) return kBorder;
    if (mode == cudaAddressModeClamp || texture_.settings.normalizedCoords == 0 || place_.on_cube) {
      return std::clamp<std::int64_t>(index, 0, count - 1);
    }
    const std::int64_t period = mode == cudaAddressModeMirror ? 2 * count : count;
    index = (index % period + period) % period;
    return index < count ? index : period - 1 - index;
  }

  const Texture& texture_;
  const Texture::Level& level_;
  const Place& place_;
};

// In weight steps.
std::int64_t level_of(const Texture& texture, float asked) {
  if (texture.levels.size() == 1) return 0;
  const cudaTextureDesc& settings = texture.settings;
  const float allowed = std::fmin(std::fmax(asked + settings.mipmapLevelBias, settings.minMipmapLevelClamp),
                                  settings.maxMipmapLevelClamp);
  const double level = std::fmin(std::fmax(allowed, 0.0), static_cast<double>(texture.levels.size() - 1));
  if (settings.mipmapFilterMode == cudaFilterModePoint) return std::llround(level) * kWeightSteps;
  return static_cast<std::int64_t>(level * kWeightSteps);
}

[[gnu::flatten, gnu::noinline]] engine::Texel sample_anywhere(const Texture& texture,
                                                              const engine::TexelRequest& request) {
  const Place place = place_of(request);
  if (request.integer_coordinates) {
    Index index{};
    for (unsigned axis = 0; axis < place.dimensions; ++axis)
      index[axis] = std::bit_cast<std::int32_t>(place.coordinates[axis]);
    return LevelReader(texture, 0, place).element(index);
  }
  const std::int64_t steps = level_of(texture, request.level), coarser_weight = steps % kWeightSteps;
  const auto level = static_cast<std::size_t>(steps / kWeightSteps);
  const LevelReader reader(texture, level, place);
  engine::Texel texel = reader.nearest();
  if (request.gathered_channel >= 0) {
    texel.channels = reader.gathered(static_cast<unsigned>(request.gathered_channel));
  } else if (coarser_weight != 0 || reader.mixes()) {
    Sums sums{};
    reader.accumulate(kWeightSteps - coarser_weight, sums);
    if (coarser_weight != 0) LevelReader(texture, level + 1, place).accumulate(coarser_weight, sums);
    std::ranges::transform(sums, texel.channels.begin(), [&](double sum) { return mixed(texture, sum); });
  }
  return texel;
}

// The element that a position picks with no wrapping and no mixing, or else a negative number.
std::int64_t sole_element(const Texture& texture, std::uint32_t coordinate, std::size_t count) {
  const auto size = static_cast<double>(count);
  const double position = as_float(coordinate) * (texture.settings.normalizedCoords != 0 ? size : 1);
  if (std::isnan(position) || position < 0 || position >= size) return -1;
  const auto index = static_cast<std::int64_t>(position);
  return texture.settings.filterMode == cudaFilterModePoint || position == static_cast<double>(index) + 0.5 ? index
                                                                                                            : -1;
}

}  // namespace

// Most fetches read one element inside a plain image, which takes a fraction of the general case's time.
void sample(const Texture& texture, const engine::TexelRequest& request, engine::Texel& texel) {
  const Texture::Level& level = texture.levels[0];
  const bool is_plain = request.geometry == Geometry::d2 && !request.integer_coordinates &&
                        request.gathered_channel < 0 && texture.levels.size() == 1;
  const std::int64_t x = is_plain ? sole_element(texture, request.coordinates[0], level.image.width) : -1;
  const std::int64_t y = x >= 0 ? sole_element(texture, request.coordinates[1], level.image.height) : -1;
  if (y >= 0) return read_element(texture, level, static_cast<std::uint64_t>(y), static_cast<std::uint64_t>(x), texel);
  texel = sample_anywhere(texture, request);
}

}  // namespace stridescope::cuda
