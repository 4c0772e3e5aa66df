#include "analysis/gpu/ordering/byte_set.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

namespace stridescope::analysis {
namespace {

constexpr std::uint64_t kAddresses = 3 * 4096;

struct Twins {
  ByteSet set;
  std::set<std::uint64_t> plain;
};

Twins random_set(std::mt19937& random) {
  ByteSet::Builder halves[2];
  Twins twins;
  for (unsigned piece = random() % 6; piece-- > 0;) {
    const std::uint64_t start = random() % kAddresses, width = 1 + random() % (random() % 3 == 0 ? 5000 : 8);
    const std::uint64_t stride = width + random() % 9, count = width > 8 ? 1 : random() % 300;
    for (std::uint64_t at = start; at < start + count * stride; at += stride) {
      halves[random() % 2].add(at, width);
      for (std::uint64_t byte = at; byte < at + width; ++byte) twins.plain.insert(byte);
    }
  }
  halves[0].add(halves[1]);
  twins.set = halves[0].build();
  return twins;
}

TEST(ByteSet, AgreesWithASetOfAddresses) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const Twins first = random_set(random), second = random_set(random);
    ASSERT_EQ(first.set.size(), first.plain.size());
    const auto common = std::ranges::find_if(first.plain, [&](std::uint64_t at) { return second.plain.contains(at); });
    ASSERT_EQ(first.set.first_common(second.set), common == first.plain.end() ? std::nullopt : std::optional(*common));
    for (int probe = 0; probe < 20; ++probe) {
      const std::uint64_t begin = random() % kAddresses, end = begin + 1 + random() % 100;
      const auto held =
          static_cast<std::uint64_t>(std::distance(first.plain.lower_bound(begin), first.plain.lower_bound(end)));
      ASSERT_EQ(first.set.intersects({begin, end}), held > 0);
      ASSERT_EQ(first.set.covers({begin, end}), held == end - begin);
    }
  }
}

}  // namespace
}  // namespace stridescope::analysis
