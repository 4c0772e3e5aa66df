#include "engine/semantics/narrow_float.hpp"

namespace stridescope::engine::narrow {
namespace {

// ldexp and ilogb are calls into the C library, which cost several times the rest.
double two_to(int exponent) { return std::bit_cast<double>(static_cast<U64>(exponent + 1023) << 52); }
int exponent_of(double value) { return static_cast<int>(floating::bits_of(value) >> 52 & 0x7FF) - 1023; }

}  // namespace

U32 encode(double value, Format format, Rounding rounding, bool finite) {
  if (std::isnan(value)) return format.sign_bit() - 1;
  const bool negative = std::signbit(value);
  const U32 sign = negative ? format.sign_bit() : 0, largest = format.largest_finite();
  if (std::isinf(value)) return sign | (finite ? largest : largest + 1);

  const int exponent = std::max(exponent_of(value), format.least_exponent());
  const double units = std::abs(value) * two_to(format.fraction_bits - exponent);
  const bool outwards = rounding == (negative ? Rounding::down : Rounding::up);
  double whole = outwards ? std::ceil(units) : std::floor(units);
  if (rounding == Rounding::nearest_even) whole = std::nearbyint(units);
  if (rounding == Rounding::nearest_away) whole = std::round(units);
  const U32 magnitude =
      (static_cast<U32>(exponent - format.least_exponent()) << format.fraction_bits) + static_cast<U32>(whole);
  const bool overflows =
      !finite && (outwards || rounding == Rounding::nearest_even || rounding == Rounding::nearest_away);
  return sign | std::min(magnitude, overflows ? largest + 1 : largest);
}

float decode(U32 bits, Format format) {
  const U32 magnitude = bits & (format.sign_bit() - 1), field = magnitude >> format.fraction_bits;
  const U32 fraction = magnitude - (field << format.fraction_bits);
  const int exponent = static_cast<int>(std::max(field, 1U)) - 1 + format.least_exponent() - format.fraction_bits;
  auto value = static_cast<float>((fraction + (field != 0 ? 1U << format.fraction_bits : 0)) * two_to(exponent));
  if (magnitude > format.largest_finite())
    value = fraction == 0 ? std::numeric_limits<float>::infinity() : std::numeric_limits<float>::quiet_NaN();
  return floating::canonical((bits & format.sign_bit()) != 0 ? -value : value);
}

}  // namespace stridescope::engine::narrow
