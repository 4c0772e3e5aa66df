// The vector code for tensor cores against the scalar sum, which instructions_test.cpp holds to the card's results.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bit>
#include <random>

#include "engine/fixture.hpp"
#include "engine/interpret/simd/tile_product.hpp"
#include "engine/semantics/narrow_float.hpp"

namespace stridescope::engine {
namespace {

// Numbers of 11 digits, whose exponents lie within `spread` of `centre`, with zeros and now and then no number at all.
std::vector<float> factors(std::mt19937& random, std::size_t count, int centre, unsigned spread) {
  std::vector<float> values(count);
  for (float& value : values) {
    const int field = std::clamp<int>(127 + centre + static_cast<int>(random() % (2 * spread + 1) - spread), 0, 254);
    value = std::bit_cast<float>(static_cast<U32>((random() & 0x807FE000) | field << 23));
    if (random() % 8 == 0) value = 0;
    if (spread > 20 && random() % 500 == 0) value = random() % 2 == 0 ? INFINITY : NAN;
  }
  return values;
}

TEST(TileProduct, GivesTheScalarSums) {
  std::mt19937 random(1);
  for (unsigned trial = 0; trial < 400; ++trial) {
    const simd::TileSize size{trial % 7 == 0 ? 64U : 16U, 8 * (1 + trial % 3), 8U << trial % 4};
    const unsigned spread = std::array{0U, 2U, 12U, 70U, 130U}[random() % 5];
    const int centre = std::array{0, 0, -7, -55, 58}[random() % 5];
    const tensor::Accumulation accumulation{.aligned_bits = random() % 3 == 0 ? 13 : 25,
                                            .least_exponent_of_a = random() % 2 == 0 ? -14 : -126,
                                            .to_half = random() % 4 == 0};
    const std::vector<float> a = factors(random, std::size_t{size.m} * size.k, centre, spread),
                             b = factors(random, std::size_t{size.k} * size.n, centre, spread),
                             c = factors(random, std::size_t{size.m} * size.n, 2 * centre, spread);
    std::vector<float> d = c;
    simd::add_product(size, a.data(), b.data(), d.data(), accumulation);
    for (std::size_t i = 0; i < d.size(); ++i) {
      const float expected =
          tensor::aligned_sum({&a[i / size.n * size.k], size.k}, &b[i % size.n], size.n, c[i], accumulation);
      ASSERT_EQ(floating::bits_of(d[i]), floating::bits_of(expected)) << "trial " << trial << ", element " << i;
    }
  }
}

TEST(TileProduct, SumsTheLargestTermsWithoutOverflow) {
  const std::vector<float> a(64, 0x1.ffcp0F), b(8 * 64, 0x1.ffcp0F);
  std::vector<float> d(8, 0x1.fffffep0F);
  const float expected = tensor::aligned_sum(a, b.data(), 8, d[0], {});
  simd::add_product({1, 8, 64}, a.data(), b.data(), d.data(), {});
  EXPECT_EQ(d[7], expected);
  EXPECT_NEAR(expected, 257.75, 0.01);
}

struct Wmma {
  unsigned m, n, k;
  std::string type;
  unsigned a_registers, b_registers;
};

std::string registers(char name, unsigned count) {
  std::vector<std::string> names;
  for (unsigned i = 0; i < count; ++i) names.push_back(fmt::format("{}{}", name, i));
  return fmt::format("{{{}}}", fmt::join(names, ", "));
}

constexpr std::size_t kPitch = 48, kMatrix = kPitch * kPitch;

// A lies at p, B after it, and C at q, which receives D.
std::string wmma_kernel(const Wmma& w, const char* a_layout, const char* b_layout, std::size_t element_bytes) {
  const std::string shape = fmt::format("m{}n{}k{}", w.m, w.n, w.k), sum = w.type == "s8" ? "s32" : "f32";
  const std::string types = w.type == "f16" ? "f32.f32" : fmt::format("{0}.{1}.{1}.{0}", sum, w.type);
  return kernel_around(fmt::format(
      R"(.reg .b32 u<8>, v<8>, w<8>;
      wmma.load.a.sync.aligned.{1}.{0}.{3} {6}, [p], {9}; wmma.load.b.sync.aligned.{2}.{0}.{3} {7}, [p+{10}], {9};
      wmma.load.c.sync.aligned.{1}.{0}.{4} {8}, [q], {9}; wmma.mma.sync.aligned.{1}.{2}.{0}.{5} {8}, {6}, {7}, {8};
      wmma.store.d.sync.aligned.{1}.{0}.{4} [q], {8}, {9};)",
      shape, a_layout, b_layout, w.type, sum, types, registers('u', w.a_registers), registers('v', w.b_registers),
      registers('w', 8), kPitch, kMatrix * element_bytes));
}

template <class Element, class Sum>
void check_wmma(const Wmma& w, Element (*encode)(float)) {
  std::mt19937 random(2);
  std::vector<float> values(2 * kMatrix);
  for (float& value : values) value = static_cast<float>(random() % 201) - 100;
  std::vector<Element> elements(values.size());
  std::ranges::transform(values, elements.begin(), encode);
  const std::vector<Sum> c(values.begin(), values.begin() + kMatrix);
  for (unsigned layouts = 0; layouts < 4; ++layouts) {
    const bool a_by_rows = layouts % 2 == 0, b_by_rows = layouts / 2 == 0;
    const auto at = [](bool by_rows, std::size_t row, std::size_t column) {
      return by_rows ? row * kPitch + column : column * kPitch + row;
    };
    Fixture fixture({wmma_kernel(w, a_by_rows ? "row" : "col", b_by_rows ? "row" : "col", sizeof(Element))});
    const Allocation& sums = fixture.buffer(c);
    ASSERT_TRUE(fixture.run(1, 32, {fixture.buffer(elements).address, sums.address}).faults.empty());
    std::vector<Sum> expected = c;
    for (unsigned i = 0; i < w.m * w.n * w.k; ++i) {
      const unsigned row = i % w.m, column = i / w.m % w.n, depth = i / w.m / w.n;
      expected[at(a_by_rows, row, column)] +=
          static_cast<Sum>(values[at(a_by_rows, row, depth)] * values[kMatrix + at(b_by_rows, depth, column)]);
    }
    EXPECT_TRUE(contents<Sum>(sums) == expected) << w.type << " " << w.m << "x" << w.n << ", layouts " << layouts;
  }
}

TEST(Wmma, MultipliesInEveryShapeAndLayout) {
  for (const auto& [m, n] : {std::pair{16U, 16U}, {32U, 8U}, {8U, 32U}}) {
    check_wmma<std::uint16_t, float>({m, n, 16, "f16", 8, 8},
                                     [](float v) -> std::uint16_t { return narrow::to_half(v); });
    check_wmma<std::uint16_t, float>({m, n, 16, "bf16", m / 4, n / 4},
                                     [](float v) -> std::uint16_t { return narrow::to_bfloat(v); });
    check_wmma<std::int8_t, S32>({m, n, 16, "s8", m / 8, n / 8}, [](float v) { return static_cast<std::int8_t>(v); });
  }
  check_wmma<float, float>({16, 16, 8, "tf32", 4, 4}, [](float v) { return v; });
}

}  // namespace
}  // namespace stridescope::engine
