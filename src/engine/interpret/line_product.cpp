#include "engine/interpret/line_product.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <span>

#include "engine/interpret/simd/tile_product.hpp"
#include "engine/semantics/narrow_float.hpp"

namespace stridescope::engine {
namespace {

using Kind = ptx::Type::Kind;

constexpr std::size_t kRows = 16;
// Products of 8-bit floats are summed with this many bits of fraction, and a single-precision result keeps no more.
constexpr int kNarrowSumBits = 13;

template <class Element>
Element element_at(const std::uint8_t* line, std::size_t index) {
  Element element;
  std::memcpy(&element, line + index * sizeof element, sizeof element);
  return element;
}

template <std::size_t kCount>
std::array<float, kCount> table_of(narrow::Format format) {
  std::array<float, kCount> values{};
  for (U32 bits = 0; bits < kCount; ++bits) values[bits] = narrow::decode(bits, format);
  return values;
}

// Eight lines at a time, so that B's values are written side by side.
template <class Element>
void spread(const std::uint8_t* bytes, std::size_t lines, float* to, std::size_t line_step, std::size_t depth_step,
            auto value_of) {
  for (std::size_t first = 0; first < lines; first += 8) {
    for (std::size_t depth = 0; depth < kLineBytes / sizeof(Element); ++depth) {
#pragma GCC unroll 8
      for (std::size_t line = first; line < first + 8; ++line)
        to[line * line_step + depth * depth_step] = value_of(element_at<Element>(bytes + line * kLineBytes, depth));
    }
  }
}

void decode(const FactorLines& factor, std::size_t lines, float* to, std::size_t line_step, std::size_t depth_step) {
  const auto with = [&]<class Element>(Element, auto value_of) {
    spread<Element>(factor.bytes, lines, to, line_step, depth_step, value_of);
  };
  if (factor.type == ptx::kF16) {
    static const auto halves = table_of<65536>(narrow::kHalf);
    return with(std::uint16_t{}, [](U32 bits) { return halves[bits]; });
  }
  if (factor.type == ptx::kBF16) return with(std::uint16_t{}, [](U32 bits) { return floating::from_bits(bits << 16); });
  if (factor.type.kind == Kind::tf32) return with(U32{}, [](U32 bits) { return floating::from_bits(bits & ~0x1FFFU); });
  if (factor.type.is_signed()) return with(std::int8_t{}, [](float value) { return value; });
  if (factor.type.is_integer()) return with(std::uint8_t{}, [](float value) { return value; });
  static const auto e4m3 = table_of<256>(narrow::kE4m3), e5m2 = table_of<256>(narrow::kE5m2);
  with(std::uint8_t{}, [&values = factor.type.kind == Kind::e4m3 ? e4m3 : e5m2](U32 bits) { return values[bits]; });
}

int least_exponent(ptx::Type type) {
  if (type.kind == Kind::e4m3) return -6;
  return type == ptx::kF16 || type.kind == Kind::e5m2 ? -14 : -126;
}

void add_common_bits(std::size_t columns, const std::uint8_t* a, const std::uint8_t* b, float* d) {
  for (std::size_t i = 0; i < kRows * columns; ++i) {
    U32 sum = floating::bits_of(d[i]);
    for (std::size_t word = 0; word < kLineBytes / sizeof(U64); ++word)
      sum += std::popcount(element_at<U64>(a + i / columns * kLineBytes, word) &
                           element_at<U64>(b + i % columns * kLineBytes, word));
    d[i] = floating::from_bits(sum);
  }
}

}  // namespace

void multiply_lines(unsigned columns, const FactorLines& a, const FactorLines& b, float* d, ptx::Type sum,
                    bool saturate) {
  if (a.type.bits() == 1) return add_common_bits(columns, a.bytes, b.bytes, d);
  const simd::TileSize size{kRows, columns, kLineBytes / a.type.bytes()};
  alignas(64) std::array<float, kRows * kLineBytes> left;
  alignas(64) std::array<float, std::size_t{kMostLines} * kLineBytes> right;
  decode(a, kRows, left.data(), size.k, 1);
  decode(b, columns, right.data(), 1, columns);
  if (sum.is_integer())
    return simd::add_integer_product(size, left.data(), right.data(), reinterpret_cast<S32*>(d), saturate);

  for (std::size_t i = 0; a.is_negated != b.is_negated && i < kRows * size.k; ++i) left[i] = -left[i];
  tensor::Accumulation accumulation{.least_exponent_of_a = least_exponent(a.type),
                                    .least_exponent_of_b = least_exponent(b.type),
                                    .to_half = sum == ptx::kF16};
  if (a.type.bits() == 8) accumulation.aligned_bits = kNarrowSumBits;
  simd::add_product(size, left.data(), right.data(), d, accumulation);
  for (std::size_t i = 0; a.type.bits() == 8 && !accumulation.to_half && i < kRows * columns; ++i)
    d[i] = floating::canonical(floating::from_bits(floating::bits_of(d[i]) & ~0U << (23 - kNarrowSumBits)));
  // A sum that underflows has no sign.
  for (std::size_t i = 0; i < kRows * columns; i += 8) {
    for (float& value : std::span<float, 8>(d + i, 8)) value += 0.0F;
  }
}

}  // namespace stridescope::engine
