#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>
#include <random>
#include <set>

#include "analysis/gpu/cost/sampling/sweeps.hpp"
#include "engine/fixture.hpp"
#include "engine/short_loops.hpp"
#include "runtime/launching/dry_runs.hpp"

namespace stridescope::runtime {
namespace {

using engine::Fixture;
using engine::kernel_around;

struct Counted {
  double real = 0, made = 0, extrapolated = 0;  // Instructions.
};

Counted count_with_short_loops(const std::string& code, std::uint64_t limit = 0) {
  Fixture fixture({kernel_around(code)});
  const std::vector<std::uint64_t> arguments = {fixture.buffer(std::vector<unsigned>(64, 700)).address, 0};
  const engine::Kernel& kernel = *fixture.launch.kernel;
  fixture.launch.keeps_writes = false;
  fixture.launch.instruction_limit = limit;
  Counted counted{analysis::instructions_of(kernel, analysis::executions_of(fixture.run(1, 64, arguments)))};
  fixture.launch.loop_turns = engine::kFewestLoopTurns;
  engine::Outcome outcome = engine::ShortLoops(kernel).run(fixture.launch, {});
  counted.extrapolated = analysis::instructions_of(kernel, analysis::executions_of(outcome));
  outcome.full_executions.clear();
  counted.made = analysis::instructions_of(kernel, analysis::executions_of(outcome));
  return counted;
}

// A loop on a 32-bit or a 64-bit counter, in one of the forms that compilers give it.
std::string random_loop(std::mt19937& random, bool is_wide, unsigned turns, const std::string& body) {
  const std::string counter = is_wide ? "A" : "c", bits = is_wide ? "64" : "32", label = "loop" + bits;
  const unsigned step = 1 + random() % 7, end = turns * step;
  const auto op = [&](const char* name, const char* result, long value) {
    return fmt::format("{}{} {}, {}, {};", name, bits, result != nullptr ? result : counter.c_str(), counter, value);
  };
  const auto start = [&](long value) { return fmt::format("mov.u{} {}, {}; {}:", bits, counter, value, label); };
  switch (random() % 4) {
    case 0: return start(0) + body + op("add.s", nullptr, step) + op("setp.lt.u", "x", end) + "@x bra " + label + ";";
    case 1: return start(end) + body + op("sub.s", nullptr, step) + op("setp.ne.s", "x", 0) + "@x bra " + label + ";";
    case 2:
      return start(-long{end}) + body + op("add.s", nullptr, step) + op("setp.le.s", "x", 0) + "@x bra " + label + ";";
    default:
      return start(0) + op("setp.ge.s", "x", end) + fmt::format("@x bra after{};", bits) + body +
             op("add.s", nullptr, step) + fmt::format("bra {}; after{}:", label, bits);
  }
}

TEST(ShortLoops, NestsOfCountedLoopsAreCountedExactly) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    const unsigned inner = 1 + random() % 200, outer = 1 + random() % 200;
    const std::string body = seed % 2 == 0 ? "mul.lo.u32 d, d, 3;" : "bar.sync 0;";
    const std::string code = random_loop(random, true, outer, random_loop(random, false, inner, body));
    const Counted counted = count_with_short_loops(code);
    EXPECT_EQ(counted.extrapolated, counted.real) << code;
    EXPECT_LT(counted.made, 2 * 40 * 40 * 6) << code;
  }
}

TEST(ShortLoops, ATriangularNestIsFollowedToItsEnd) {
  const Counted counted = count_with_short_loops(
      "mov.u32 c, 1; outer: mov.u32 d, 0; inner: add.u32 d, d, 1; setp.lt.u32 x, d, c; @x bra inner;"
      "add.u32 c, c, 1; setp.lt.u32 x, c, 500; @x bra outer;");
  EXPECT_NEAR(counted.extrapolated / counted.real, 1, 0.01);
  EXPECT_LT(counted.made, counted.real / 50);
}

TEST(ShortLoops, LanesMayDifferInTheirCounts) {
  const Counted counted = count_with_short_loops(
      "ld.global.u32 c, [own]; mad.lo.u32 c, t, 100, c; loop: sub.u32 c, c, 1; setp.ne.u32 x, c, 0; @x bra loop;");
  EXPECT_EQ(counted.extrapolated, counted.real);
  EXPECT_LT(counted.made, counted.real / 2);
}

TEST(ShortLoops, OtherLoopsMakeAllTheirTurns) {
  for (const char* code : {
           // The step varies.
           "mov.u32 c, 0; mov.u32 d, 0; loop: add.u32 d, d, 1; add.u32 c, c, d; setp.lt.u32 x, c, 90000; @x bra loop;",
           // It may end early.
           "mov.u32 c, 0; loop: mul.lo.u32 d, c, c; setp.gt.u32 y, d, 9000; @y bra out; add.u32 c, c, 1;"
           "setp.lt.u32 x, c, 5000; @x bra loop; out:",
           // The counter lies in memory.
           "loop: ld.global.u32 c, [own]; sub.u32 c, c, 1; st.global.u32 [own], c; setp.ne.u32 x, c, 0; @x bra loop;",
       }) {
    const Counted counted = count_with_short_loops(code);
    EXPECT_EQ(counted.made, counted.real) << code;
    EXPECT_EQ(counted.extrapolated, counted.real) << code;
  }
}

TEST(Samples, WindowsAreDistinctBlocksWithinTheBudgetThatIncludeTheEdges) {
  std::mt19937 random(1);
  for (unsigned round = 0; round < 300; ++round) {
    const std::uint64_t blocks = 1 + random() % (1U << random() % 24);
    const std::uint32_t sms = 1 + random() % 132, resident = 1 + random() % 16,
                        affordable = 1 + random() % (1U << random() % 13);
    const Windows windows = choose_windows(blocks, sms, resident, affordable);
    const std::set distinct(windows.blocks.begin(), windows.blocks.end());
    SCOPED_TRACE(fmt::format("{} blocks on {} x {}, {} affordable", blocks, sms, resident, affordable));
    ASSERT_FALSE(distinct.empty());
    EXPECT_EQ(distinct.size(), windows.blocks.size());
    EXPECT_LT(*distinct.rbegin(), blocks);
    EXPECT_LE(distinct.size(), std::max(affordable, resident));
    EXPECT_LE(windows.sms, sms);
    if (std::min<std::uint64_t>(affordable, blocks) < 3 * resident) continue;
    EXPECT_EQ(*distinct.begin(), 0);
    EXPECT_EQ(*distinct.rbegin(), blocks - 1);
  }
}

TEST(Samples, SpreadBlocksComeOneFromEachPart) {
  const std::vector<std::uint64_t> blocks = spread_blocks(1ULL << 62, 1024);
  for (std::size_t part = 0; part < blocks.size(); ++part) EXPECT_EQ(blocks[part] >> 52, part);
  EXPECT_THAT(spread_blocks(3, 8), testing::ElementsAre(0, 1, 2));
}

TEST(Samples, SweepsThatWaitLeaveInL2WhatTheyWouldHaveOneByOne) {
  device::Gpu gpu;
  gpu.l2.bytes = 1 << 20;
  constexpr std::uint32_t kLines = 256, kArrays = 200;
  const auto sweep_of = [](std::uint32_t array) { return analysis::Sweep{{array * kLines, kLines, kLines, true}}; };
  std::mt19937 random(1);
  for (const std::uint32_t arrays_in_use : {3U, 12U, kArrays}) {
    std::array<memory::GpuL2, 2> caches;
    for (memory::GpuL2& l2 : caches) l2.reset({gpu.l2.bytes, 1, 32, 1, 1});
    analysis::PendingSweeps waiting(gpu, caches[0]);
    for (std::uint32_t step = 0; step < 1000; ++step) {
      // The last array is used only once, at the start.
      const std::uint32_t array = step == 0 ? kArrays : random() % arrays_in_use;
      waiting.add(sweep_of(array));
      analysis::sweep_l2(gpu, sweep_of(array), caches[1]);
    }
    waiting.apply();
    for (const std::uint32_t array : {kArrays, 0U, 1U, 2U, 11U}) {
      const auto missed = [&](memory::GpuL2& l2) {
        return analysis::sweep_l2(gpu, sweep_of(array), l2).reads[0].missed;
      };
      const double lazily = missed(caches[0]);
      EXPECT_NEAR(lazily, missed(caches[1]), 0.02) << arrays_in_use << " arrays, number " << array;
      EXPECT_TRUE(array != kArrays || lazily == (arrays_in_use == kArrays ? 1 : 0)) << arrays_in_use << " arrays";
    }
  }
}

TEST(DeviceMemory, ADryRunThatIsCheckedLeavesBytesUndefined) {
  Fixture fixture({kernel_around("st.global.u32 [own], t; ld.volatile.global.u32 a, [own]; st.global.u32 [q], a;")});
  const engine::Allocation &out = fixture.undefined(1000), &other = fixture.undefined(4);
  fixture.launch.keeps_writes = false;
  EXPECT_THAT(fixture.run(1, 200, {out.address, other.address}).faults, testing::IsEmpty());
  EXPECT_FALSE(out.defined.any(0, out.size));
  EXPECT_THAT(engine::contents<unsigned>(out), testing::Each(0));
}

}  // namespace
}  // namespace stridescope::runtime
