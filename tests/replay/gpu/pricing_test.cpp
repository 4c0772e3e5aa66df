#include <gtest/gtest.h>

#include <numeric>

#include "analysis/gpu/cost/floor.hpp"
#include "analysis/gpu/cost/pricing/workload.hpp"
#include "analysis/gpu/cost/schedule/matrix_shapes.hpp"
#include "replay/gpu/priced_launch.hpp"

namespace stridescope::replay {
namespace {

using analysis::Count;
using analysis::Limit;

const std::string kCopy = "ld.global.u32 a, [own]; mad.wide.u32 B, i, 4, q; st.global.u32 [B], a;";

double bound(const analysis::Price& price, Limit limit) { return price.bounds_ns[static_cast<std::size_t>(limit)]; }

analysis::Floor floor_of(const PricedLaunch& run) {
  return analysis::floor_of(run.gpu, run.compiled, run.counters, run.price);
}

TEST(Pricing, AColdCopyWaitsForItsBytes) {
  const PricedLaunch copy(kCopy, 4096, 1024);
  EXPECT_NEAR(bound(copy.price, Limit::dram), (16 << 20) / copy.gpu.dram.read_gb_per_s, 50);
  EXPECT_GT(copy.price.duration_ns, bound(copy.price, Limit::launch) + bound(copy.price, Limit::dram));
  const analysis::Floor floor = floor_of(copy);
  EXPECT_EQ(floor.distinct_bytes, 32 << 20);
  EXPECT_GE(floor.duration_ns, bound(copy.price, Limit::dram));
  EXPECT_LT(floor.duration_ns, copy.price.duration_ns);
}

TEST(Pricing, TheSitesShareAllButTheFixedCost) {
  // One block, since the time that blocks take to start belongs to no site either.
  const PricedLaunch run(loop_of("ld.global.u32 a, [own]; add.u32 c, c, a;", 8), 1, 128);
  const double sum = std::accumulate(run.price.sites.begin(), run.price.sites.end(), 0.0,
                                     [](double total, const auto& site) { return total + site.duration_ns; });
  EXPECT_NEAR(sum + bound(run.price, Limit::launch), run.price.duration_ns, 0.02 * run.price.duration_ns);
}

TEST(Pricing, MoreOfAnyCountNeverTakesLess) {
  const PricedLaunch copy(kCopy, 1024, 256);
  for (const Count count : {Count::wavefronts, Count::l2_requests, Count::l2_sectors, Count::dram_read_bytes,
                            Count::dram_write_bytes, Count::dram_activations}) {
    analysis::Counters more = copy.counters;
    for (analysis::AccessCounters& access : more.accesses) access[count] = 8 * access[count] + 1e5;
    EXPECT_GT(copy.price_of(more).duration_ns, copy.price.duration_ns) << static_cast<int>(count);
  }
}

TEST(Pricing, StoresMergeUnlessTheyWriteTheSameBytes) {
  const auto stores_in_l2 = [](const std::string& step) {
    const PricedLaunch run(loop_of("mad.wide.u32 A, d, " + step + ", p; st.global.u32 [A], d;", 6), 1, 1);
    return run.counters.accesses.front()[Count::l2_requests];
  };
  EXPECT_EQ(stores_in_l2("4"), 2);
  EXPECT_EQ(stores_in_l2("0"), 6);
}

TEST(Floor, CountsEachByteOnceAndLeavesOutAddresses) {
  const std::string rereads = "xor.b32 a, i, d; mad.wide.u32 A, a, 4, p; ld.global.u32 a, [A]; fma.rn.f32 c, a, a, c;";
  const analysis::Floor floor = floor_of(PricedLaunch(loop_of(rereads, 64), 64, 256));
  EXPECT_EQ(floor.distinct_bytes, 2 * 4 * 64 * 256);
  EXPECT_EQ(floor.flops, 2 * 64 * 64 * 256);
}

TEST(TensorRates, FollowShapeAndType) {
  const auto cycles = [](const char* device, const char* opcode) {
    analysis::Step step{.pipe = device::Pipe::tensor};
    analysis::read_machine_shape({.opcode = opcode}, step);
    return analysis::tensor_cycles(device::load_gpu(std::string(DEVICES "/") + device + ".toml"), step);
  };
  // validation/h100/tensors_and_stores.txt
  for (const auto& [opcode, measured] : {std::pair{"HMMA.1688.F32", 1.01},
                                         {"HMMA.16816.F32.BF16", 1.52},
                                         {"HMMA.1688.F32.TF32", 1.51},
                                         {"IMMA.8816.S8.S8", 1.0},
                                         {"IMMA.16832.S8.S8", 1.52},
                                         {"DMMA.8x8x4", 4.01},
                                         {"DMMA.16x8x8", 8.12}}) {
    EXPECT_NEAR(cycles("h100", opcode), measured, 0.03 * measured) << opcode;
  }
  EXPECT_EQ(cycles("rtx4090", "HMMA.16816.F32"), 2 * cycles("rtx4090", "HMMA.16816.F16"));
  EXPECT_EQ(cycles("rtx4090", "DMMA.884"), 128);
}

}  // namespace
}  // namespace stridescope::replay
