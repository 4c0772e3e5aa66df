// The conversions without branches against the general ones.
#include "engine/semantics/narrow_float.hpp"

#include <gtest/gtest.h>

namespace stridescope::engine::narrow {
namespace {

template <Format kFormat, bool kFinite>
void expect_general_results() {
  for (U32 bits = 0; bits < 2 * kFormat.sign_bit(); ++bits)
    ASSERT_EQ(floating::bits_of(widen<kFormat>(bits | 0xABC00000)), floating::bits_of(decode(bits, kFormat))) << bits;
  // Every tie of the widest format, and its neighbours.
  for (U32 upper = 0; upper < 1U << 20; ++upper) {
    for (const U32 bits : {(upper << 12) - 1, upper << 12, (upper << 12) + 1}) {
      const float value = floating::from_bits(bits);
      ASSERT_EQ((round_to_nearest<kFormat, kFinite>(value)), encode(value, kFormat, Rounding::nearest_even, kFinite))
          << bits;
    }
  }
}

TEST(NarrowFloats, TheCommonConversionsGiveTheGeneralResults) {
  expect_general_results<kHalf, false>();
  expect_general_results<kE4m3, true>();
  expect_general_results<kE5m2, true>();
}

}  // namespace
}  // namespace stridescope::engine::narrow
