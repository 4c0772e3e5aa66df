#include "replay/gpu/stored_values.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "support/bits.hpp"

namespace stridescope::replay {

void StoredValues::access(const engine::Access& access) {
  if (access.kind == engine::AccessKind::load || access.allocation == nullptr) return;
  const engine::Site& site = kernel_.sites[access.site];
  adds_floats_ |= access.kind == engine::AccessKind::atomic && site.is_floating();
  const auto element = static_cast<std::uint8_t>(
      std::clamp<unsigned>(site.type.element().bytes(), 1, std::min<unsigned>(access.width, 8)));
  Values& values = arrays_[key_of(*access.allocation)];
  for (const unsigned lane : SetBits(access.pattern->lanes)) {
    const std::uint64_t offset = access.address(lane) - access.allocation->address;
    for (unsigned part = 0; part < access.width; part += element) {
      Value& value = values[offset + part] = {
          .bytes = element, .may_be_float = !site.type.is_integer() || site.type.kind == ptx::Type::Kind::bits};
      pending_.emplace_back(&value, access.allocation->data + offset + part);
    }
  }
}

void StoredValues::round_ended() {
  for (const auto& [value, memory] : pending_) std::memcpy(&value->bits, memory, value->bytes);
  pending_.clear();
}

std::size_t StoredValues::count() const {
  std::size_t count = 0;
  for (const auto& [key, values] : arrays_) count += values.size();
  return count;
}

// A small integer's bits would pass for a subnormal number.
std::optional<double> StoredValues::as_float(const Value& value) {
  const auto if_normal = [](auto number) {
    return std::isnormal(number) || number == 0 ? std::optional<double>(number) : std::nullopt;
  };
  if (!value.may_be_float || value.bytes < sizeof(float)) return std::nullopt;
  return value.bytes == sizeof(float) ? if_normal(std::bit_cast<float>(static_cast<std::uint32_t>(value.bits)))
                                      : if_normal(std::bit_cast<double>(value.bits));
}

std::optional<double> StoredValues::difference_from(const StoredValues& original) const {
  if (count() != original.count()) return std::nullopt;
  double largest = 0;
  for (const auto& [key, expected] : original.arrays_) {
    const auto own = arrays_.find(key);
    if (own == arrays_.end()) return std::nullopt;
    double mean = 0;
    for (const auto& [offset, value] : expected)
      mean += std::abs(as_float(value).value_or(0)) / static_cast<double>(expected.size());
    for (const auto& [offset, value] : expected) {
      const auto got = own->second.find(offset);
      if (got == own->second.end() || got->second.bytes != value.bytes) return std::nullopt;
      if (got->second.bits == value.bits) continue;
      const std::optional<double> before = as_float(value), after = as_float(got->second);
      if (!before || !after) return std::nullopt;
      largest = std::max(largest, std::abs(*after - *before) / std::max({std::abs(*before), mean, 1e-300}));
    }
  }
  return largest;
}

}  // namespace stridescope::replay
