#include "analysis/gpu/cost/counters.hpp"

#include <gtest/gtest.h>

namespace stridescope::analysis {
namespace {

Counters tally_of(double blocks, engine::Space space, double sectors, double wavefronts) {
  Counters counters{blocks, {{.space = space}}, {{blocks * 8}}};
  counters.accesses[0][Count::requests] = blocks * 8;
  counters.accesses[0][Count::sectors] = sectors;
  counters.accesses[0][Count::wavefronts] = wavefronts;
  return counters;
}

TEST(Extrapolation, AnUnchangedSampleLeavesTheWhole) {
  const Counters whole = tally_of(100, engine::Space::global, 3000, 900),
                 sample = tally_of(2, engine::Space::global, 64, 16);
  EXPECT_EQ(extrapolate(whole, sample, sample).accesses[0].counts, whole.accesses[0].counts);
}

TEST(Extrapolation, CarriesFallsRisesAndANewSpace) {
  const Counters result =
      extrapolate(tally_of(100, engine::Space::global, 3000, 900), tally_of(2, engine::Space::global, 64, 16),
                  tally_of(2, engine::Space::shared, 0, 48));
  EXPECT_EQ(result.accesses[0].space, engine::Space::shared);
  EXPECT_EQ(result.accesses[0][Count::sectors], 0);
  EXPECT_EQ(result.accesses[0][Count::wavefronts], 900 + 50 * 32);
  EXPECT_EQ(result.basic_blocks[0].executions, 800);
}

}  // namespace
}  // namespace stridescope::analysis
