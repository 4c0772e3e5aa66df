#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <array>
#include <cmath>
#include <set>

#include "array_reference.hpp"
#include "reference.hpp"

namespace stridescope::kernels::testing {
namespace {

constexpr std::array<Values, 6> kRanges{{kAnyInt32, {-32768, 32767}, {0, 65535}, {-128, 127}, {0, 255}, {-129, 256}}};

template <class T>
::testing::AssertionResult multiplies(Case<T>& product) {
  matmul(product.a.view(), product.b.view(), product.c.view());
  if (product.is_right()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "wrong result for " << product.name();
}

template <class T>
::testing::AssertionResult multiplies(Case<T>&& product) {
  return multiplies(product);
}

template <class Body>
void on_threads(int threads, const Body& body) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
  tbb::task_arena(threads).execute(body);
}

/// Runs a test once for each instruction set that is compiled in and that this processor has.
class MatmulOnTarget : public ::testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override {
    if ((hwy::SupportedTargets() & GetParam()) == 0) GTEST_SKIP() << "this processor lacks the instructions";
    hwy::SetSupportedTargetsForTest(GetParam());
  }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  std::mt19937 random_{8};
};

#if HWY_ARCH_X86
constexpr std::array<std::int64_t, 3> kTargets{HWY_AVX3, HWY_AVX2, HWY_STATIC_TARGET};
#else
constexpr std::array<std::int64_t, 1> kTargets{HWY_NEON};
#endif
INSTANTIATE_TEST_SUITE_P(Matmul, MatmulOnTarget, ::testing::ValuesIn(kTargets),
                         [](const auto& info) { return hwy::TargetName(info.param); });

TEST_P(MatmulOnTarget, EverySmallShape) {
  for (std::size_t m = 0; m <= 14; ++m) {
    for (std::size_t n = 0; n <= 82; ++n) {
      for (const std::size_t k : {0, 1, 7, 33}) {
        ASSERT_TRUE(multiplies(Case<std::int32_t>(m, k, n, kAnyInt32, kAnyInt32, random_)));
        ASSERT_TRUE(multiplies(Case<float>(m, k, n, kExactInFloat, kExactInFloat, random_)));
      }
    }
  }
}

TEST_P(MatmulOnTarget, RandomShapesOnAnyNumberOfThreads) {
  for (const int threads : {1, 2, 7}) {
    on_threads(threads, [&] {
      for (int trial = 0; trial < 60; ++trial) {
        const std::size_t m = random_size(random_, 150), k = random_size(random_, 1500), n = random_size(random_, 700);
        const Values values = kRanges[trial % kRanges.size()];
        ASSERT_TRUE(multiplies(Case<std::int32_t>(m, k, n, values, values, random_)));
        ASSERT_TRUE(multiplies(Case<float>(m, k, n, kExactInFloat, kExactInFloat, random_)));
      }
    });
  }
}

TEST_P(MatmulOnTarget, EveryPairOfValueRanges) {
  on_threads(1, [&] {
    for (const Values a : kRanges) {
      for (const Values b : kRanges) {
        const std::size_t m = 48 + random_() % 20, k = 64 + random_() % 300, n = 64 + random_() % 80;
        ASSERT_TRUE(multiplies(Case<std::int32_t>(m, k, n, a, b, random_))) << a.high << " by " << b.high;
      }
    }
  });
}

TEST_P(MatmulOnTarget, OneValueJustOutsideANarrowRange) {
  on_threads(1, [&] {
    for (int trial = 0; trial < 16; ++trial) {
      const Values values = kRanges[1 + trial % 4];
      Case<std::int32_t> product(49, 2200, 600, values, values, random_);
      Matrix<std::int32_t>& matrix = trial / 4 % 2 == 0 ? product.a : product.b;
      const std::size_t row = random_() % matrix.rows;
      matrix.at(row, random_() % matrix.cols) = trial < 8 ? values.low - 1 : values.high + 1;
      ASSERT_TRUE(multiplies(product)) << "trial " << trial;
    }
  });
}

TEST_P(MatmulOnTarget, LongSumsOfExtremeValuesWrap) {
  for (const std::int32_t value : {INT_MIN, INT_MAX, -32768, 65535, -128, 255}) {
    ASSERT_TRUE(multiplies(Case<std::int32_t>(24, 66'000, 48, {value, value}, {value, value}, random_))) << value;
  }
  for (const std::size_t n : {1, 3, 7, 15, 17}) {
    ASSERT_TRUE(multiplies(Case<std::int32_t>(5, 140'001, n, kAnyInt32, kAnyInt32, random_)));
  }
}

TEST_P(MatmulOnTarget, InfinityReachesOnlyItsOwnRow) {
  for (const std::size_t n : {1, 3, 21}) {
    for (const std::size_t k : {3, 101, 301}) {
      Case<float> product(9, k, n, {1, 9}, {1, 9}, random_);
      product.a.at(2, k - 1) = product.a.at(5, 0) = product.a.at(7, k / 16) = INFINITY;
      ASSERT_TRUE(multiplies(product));
    }
  }
}

::testing::AssertionResult multiplies(ArrayCase&& product) {
  auto& [a, b, c] = product;
  array_matmul(a.view_of(a.storage.data()), b.view_of(b.storage.data()), c.view_of(c.storage.data()));
  if (product.is_right()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "wrong result for " << product.name();
}

TEST_P(MatmulOnTarget, ArraysOfRandomTypesShapesAndStrides) {
  for (const int threads : {1, 3}) {
    on_threads(threads, [&] {
      for (int trial = 0; trial < 240; ++trial) {
        const auto size = [&](std::size_t limit) {
          return trial % 40 == 0 ? std::int64_t(random_() % 3) : std::int64_t(random_size(random_, limit));
        };
        const std::size_t limit = trial % 3 == 0 ? 8 : 1;
        const Shape batch{size(limit), size(limit)}, mkn{size(300 / limit), size(400 / limit), size(300 / limit)};
        const int a_bits = 1 + random_() % 64, b_bits = 1 + random_() % 64;
        ASSERT_TRUE(
            multiplies(ArrayCase(kIntegerTypes[trial % 8], a_bits, b_bits, batch, mkn, trial % 7 != 0, random_)));
      }
    });
  }
}

// Each pair of widths is at an end of what one method may take.
TEST_P(MatmulOnTarget, LongsOfEveryWidthAreExact) {
  for (const int a_bits : {1, 8, 12, 13, 16, 17, 32, 33, 64}) {
    for (const int b_bits : {8, 13, 14, 16, 32, 33, 64}) {
      ArrayCase product(ElementType::int64, a_bits, b_bits, {1, 1}, {25, 520, 49}, false, random_);
      // The largest sum there is: every term is the product of the two lowest values.
      for (std::int64_t term = 0; term < 520; ++term) {
        const std::int64_t lowest[] = {INT64_MIN >> (64 - a_bits), INT64_MIN >> (64 - b_bits)};
        std::memcpy(product.a.at(term), &lowest[0], 8), std::memcpy(product.b.at(term * 49), &lowest[1], 8);
      }
      ASSERT_TRUE(multiplies(std::move(product))) << a_bits << " by " << b_bits << " bits";
    }
  }
}

TEST(Matmul, LargeArraysSpanSeveralConvertedBlocks) {
  std::mt19937 random(6);
  for (const ElementType type : {ElementType::int8, ElementType::int32, ElementType::int64}) {
    for (const Shape& mkn : {Shape{600, 300, 17}, {9, 40'000, 20}, {2, 700, 900}})
      EXPECT_TRUE(multiplies(ArrayCase(type, 64, 64, {1, 1}, mkn, true, random)));
  }
  on_threads(1, [&] {
    EXPECT_TRUE(multiplies(ArrayCase(ElementType::int64, 64, 64, {1, 1}, {515, 1100, 520}, false, random)));
  });
}

TEST(Matmul, RefusesBadArraysBeforeWriting) {
  std::vector<std::int32_t> memory(64, 1);
  std::int32_t *const in = memory.data(), *const out = in + 32;
  const auto refusal = [&](const Shape& a, const Shape& b, const Shape& c, const Shape& c_strides, std::int32_t* to,
                           ElementType type = ElementType::int32) {
    try {
      array_matmul({in, ElementType::int32, a, Shape(a.size(), 1)}, {in, type, b, Shape(b.size(), 1)},
                   {to, ElementType::int32, c, c_strides});
    } catch (const std::invalid_argument& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  EXPECT_TRUE(
      refusal({2, 3}, {4}, {2}, {1}, out).starts_with("matmul: shapes do not match: a is (2, 3) and b is (4,)"));
  EXPECT_TRUE(refusal({2, 1, 1}, {3, 1, 1}, {3, 1, 1}, {1, 1, 1}, out).ends_with("batch axes must be equal, or 1"));
  EXPECT_TRUE(refusal({}, {3}, {}, {}, out).ends_with("at least one axis"));
  EXPECT_TRUE(refusal({2, 3}, {3}, {3}, {1}, out).ends_with("the output is (3,) in place of (2,)"));
  EXPECT_EQ(refusal({2, 3}, {3}, {2}, {1}, out, ElementType::int8), "matmul: a is int32, but b is int8");
  EXPECT_EQ(refusal({2, 3}, {3}, {2}, {1}, in + 3), "matmul: the output overlaps an input");
  EXPECT_TRUE(refusal({2, 3}, {3, 2}, {2, 2}, {1, 1}, out).ends_with("may repeat an element"));
  EXPECT_TRUE(refusal({2, 3}, {3}, {2}, {1}, nullptr).ends_with("has no data"));
  EXPECT_TRUE(refusal({2, 3}, {3}, {2}, {INT64_MAX}, out).ends_with("does not fit in memory"));
  EXPECT_EQ(memory, std::vector<std::int32_t>(64, 1));
}

TEST(Matmul, TallAndWideProductsSpanSeveralBlocks) {
  std::mt19937 random(1);
  on_threads(1, [&] {
    EXPECT_TRUE(multiplies(Case<std::int32_t>(9001, 50, 300, kRanges[1], kRanges[1], random)));
    EXPECT_TRUE(multiplies(Case<float>(3, 50, 40'001, kExactInFloat, kExactInFloat, random)));
    EXPECT_TRUE(multiplies(Case<float>(50, 600, 4001, kExactInFloat, kExactInFloat, random)));
  });
}

TEST(Matmul, LargeOddProductIsExactThroughStrassen) {
  std::mt19937 random(2);
  on_threads(1, [&] { EXPECT_TRUE(multiplies(Case<std::int32_t>(1027, 1031, 1035, kAnyInt32, kAnyInt32, random))); });
}

TEST(Matmul, ThreadsShareTheSumsOfASmallOutput) {
  std::mt19937 random(4);
  on_threads(5, [&] {
    for (const std::size_t n : {1, 9, 50}) {
      EXPECT_TRUE(multiplies(Case<std::int32_t>(25, 40'003, n, kRanges[n % 3], kRanges[n % 3], random)));
      EXPECT_TRUE(multiplies(Case<float>(3, 40'003, n, kExactInFloat, kExactInFloat, random)));
    }
  });
}

TEST(Matmul, MayBeCalledFromManyTasksAtOnce) {
  on_threads(4, [] {
    tbb::parallel_for(0, 16, [](int seed) {
      std::mt19937 random(seed);
      EXPECT_TRUE(multiplies(Case<std::int32_t>(130, 200, 150, kRanges[seed % 4], kRanges[seed % 4], random)));
    });
  });
}

std::string refusal(MatrixView<const float> a, MatrixView<const float> b, MatrixView<float> c) {
  try {
    matmul(a, b, c);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "";
}

TEST(Matmul, RefusesBadOperandsBeforeWriting) {
  const std::vector<float> ones(64, 1);
  std::vector<float> out = ones;
  const float* const in = ones.data();
  const MatrixView<float> c{out.data(), 2, 4, 4};
  EXPECT_EQ(refusal({in, 2, 3, 3}, {in, 5, 4, 4}, c), "matmul: shapes do not match: a is 2x3, b is 5x4 and c is 2x4");
  EXPECT_EQ(refusal({in, 1, 3, 3}, {in, 3, 4, 4}, c), "matmul: shapes do not match: a is 1x3, b is 3x4 and c is 2x4");
  EXPECT_EQ(refusal({in, 2, 3, 3}, {in, 3, 5, 5}, c), "matmul: shapes do not match: a is 2x3, b is 3x5 and c is 2x4");
  EXPECT_EQ(refusal({in, 2, 3, 2}, {in, 3, 4, 4}, c), "matmul: a (2x3, row stride 2) has a stride shorter than a row");
  EXPECT_EQ(refusal({in, 2, 3, 3}, {nullptr, 3, 4, 4}, c), "matmul: b (3x4, row stride 4) has no data");
  EXPECT_EQ(refusal({in, 2, 3, 3}, {out.data() + 7, 3, 4, 4}, c), "matmul: c (2x4, row stride 4) overlaps b");
  EXPECT_TRUE(refusal({in, 2, 3, SIZE_MAX}, {in, 3, 4, 4}, c).ends_with("does not fit in memory"));
  EXPECT_EQ(out, ones);
}

TEST(Matmul, RefusesExactlyTheOutputsThatShareAnElementWithAnInput) {
  std::mt19937 random(3);
  std::vector<float> shared(200);
  const std::vector<float> b(16);
  const auto elements = [](MatrixView<float> m) {
    std::set<const float*> all;
    for (std::size_t i = 0; i < m.rows * m.cols; ++i) all.insert(m.data + i / m.cols * m.row_stride + i % m.cols);
    return all;
  };
  for (int trial = 0; trial < 5000; ++trial) {
    const std::size_t m = 1 + random() % 4, k = 1 + random() % 4, n = 1 + random() % 4;
    const MatrixView<float> a{shared.data() + random() % 20, m, k, k + random() % 9};
    const MatrixView<float> c{shared.data() + random() % 20, m, n, n + random() % 9};
    const std::set<const float*> inputs = elements(a);
    const bool overlap = std::ranges::any_of(elements(c), [&](const float* out) { return inputs.contains(out); });
    ASSERT_EQ(refusal(a, {b.data(), k, n, n}, c).ends_with("overlaps a"), overlap) << "trial " << trial;
  }
}

}  // namespace
}  // namespace stridescope::kernels::testing
