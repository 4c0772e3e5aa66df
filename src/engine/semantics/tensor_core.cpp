#include "engine/semantics/tensor_core.hpp"

#include "engine/semantics/narrow_float.hpp"

namespace stridescope::engine::tensor {
namespace {

int exponent_of(double value, int least) {
  return std::max(static_cast<int>(floating::bits_of(value) >> 52 & 0x7FF) - 1023, least);
}
double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<U64>(exponent + 1023) << 52); }

double cut_sum(std::span<const float> a, const float* b, std::size_t pitch, double c,
               const Accumulation& accumulation) {
  double exact = c;
  int largest = c != 0 ? exponent_of(c, -126) : -300;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double left = a[i], right = b[i * pitch];
    exact += left * right;
    if (left * right == 0) continue;
    largest = std::max(largest, exponent_of(left, accumulation.least_exponent_of_a) +
                                    exponent_of(right, accumulation.least_exponent_of_b));
  }
  if (!std::isfinite(exact)) return exact;
  const double scale = power_of_two(accumulation.aligned_bits - largest);
  auto sum = static_cast<S64>(c * scale);
  for (std::size_t i = 0; i < a.size(); ++i) sum += static_cast<S64>(double{a[i]} * b[i * pitch] * scale);
  return static_cast<double>(sum) * power_of_two(largest - accumulation.aligned_bits);
}

float truncated(double value) {
  const auto nearest = static_cast<float>(value);
  const bool overshot = std::abs(double{nearest}) > std::abs(value) && std::abs(value) < 0x1p128;
  return floating::canonical(overshot ? floating::from_bits(floating::bits_of(nearest) - 1) : nearest);
}

}  // namespace

Position position_of(Role role, Shape shape, ptx::Type type, unsigned lane, unsigned element) {
  const unsigned group = lane / 4, member = lane % 4, row_tiles = shape.m / 8;
  if (role == Role::accumulator) {
    const unsigned tile = element / 2;
    return {group + 8 * (tile % row_tiles), (2 * member + element % 2 + 8 * (tile / row_tiles)) % shape.n};
  }
  const unsigned packed = elements_per_register(type), tile = element / packed;
  const unsigned along = member * packed + element % packed, depth_tiles = shape.k / (4 * packed);
  if (role == Role::a) return {group + 8 * (tile % row_tiles), along + 4 * packed * (tile / row_tiles % depth_tiles)};
  return {along + 4 * packed * (tile % depth_tiles), (group + 8 * (tile / depth_tiles)) % shape.n};
}

float aligned_sum(std::span<const float> a, const float* b, std::size_t pitch, float c,
                  const Accumulation& accumulation) {
  const double sum = cut_sum(a, b, pitch, c, accumulation);
  if (!accumulation.to_half) return truncated(sum);
  return narrow::from_half(narrow::encode(sum, narrow::kHalf, narrow::Rounding::nearest_even, false));
}

}  // namespace stridescope::engine::tensor
