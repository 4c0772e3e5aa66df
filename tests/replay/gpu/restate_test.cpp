#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "replay/gpu/priced_launch.hpp"
#include "replay/gpu/proposals.hpp"
#include "replay/gpu/saved_inputs.hpp"

namespace stridescope::replay {
namespace {

const std::string kLoadOwnRow = "mad.lo.u32 a, i, 64, d; mad.wide.u32 A, a, 4, p; ld.global.u32 a, [A];";

struct Studied : PricedLaunch {
  Studied(const std::string& instructions, unsigned blocks, unsigned threads)
      : PricedLaunch(instructions, blocks, threads) {}

  MeasuredLaunch launch = measured();
  EditEvaluator evaluator{gpu, model, launch, 1e7};
  std::vector<Array> arrays = arrays_of(launch);
  Study study{evaluator, arrays};
};

TEST(Loops, OnlyIndependentTripsCanBeSharedOut) {
  for (const auto& [body, can_spread] :
       std::vector<std::pair<std::string, bool>>{{"add.f32 c, c, a;", true},
                                                 {"max.s32 c, c, a;", true},
                                                 {"fma.rn.f32 c, a, a, c;", true},
                                                 {"fma.rn.f32 c, c, a, t;", false},
                                                 {"mul.f32 c, c, t; add.f32 c, c, a;", false},
                                                 {"add.f32 c, c, a; st.global.u32 [A], c;", false},
                                                 {"add.f32 a, a, a; st.global.u32 [A+4], a;", false},
                                                 {"add.f32 c, c, a; bar.sync 0;", false}}) {
    Studied run(loop_of(kLoadOwnRow + body, 64), 2, 64);
    ASSERT_EQ(run.study.loops.size(), 1) << body;
    EXPECT_EQ(run.study.loops[0].trips, 64);
    EXPECT_EQ(run.study.can_spread(run.study.loops[0]), can_spread) << body;
  }
}

TEST(Survey, FindsWhichThreadsShareTheirLoads) {
  Studied run(loop_of("shr.u32 a, t, 3; mad.lo.u32 a, a, 64, d; mad.wide.u32 A, a, 4, p; ld.global.u32 c, [A];", 16), 2,
              64);
  const Survey& survey = *run.study.survey();
  const std::uint32_t site = run.counters.accesses.front().site;
  const std::size_t sites = run.study.kernel.sites.size();
  EXPECT_EQ(survey.step_of(site), 4);
  EXPECT_EQ(shared_loads(survey, survey, 1, sites)[site], 1);
  EXPECT_EQ(shared_loads(survey, survey, 8, sites)[site], 0);
  analysis::SiteSet chosen(sites);
  chosen[site] = true;
  EXPECT_EQ(survey.loads_per_address(chosen), 8);
}

TEST(Work, UnchangedItCostsTheSame) {
  const PricedLaunch run(loop_of(kLoadOwnRow + "add.f32 c, c, a;", 64), 64, 128);
  const Work work(run.compiled, analysis::shape_of(run.fixture.launch), run.counters);
  EXPECT_EQ(analysis::price(run.gpu, work.compiled(), work.shape, work.counters).duration_ns, run.price.duration_ns);
}

TEST(Work, RequestShapesAgreeWithCounting) {
  for (const unsigned group : {1, 4, 8, 32}) {
    for (const unsigned stride : {4, 8, 32, 128, 512}) {
      std::set<unsigned> sectors, lines;
      for (unsigned lane = 0; lane < 32; ++lane) {
        const unsigned address = lane / group * (1U << 20) + lane % group * stride;
        sectors.insert(address / 32);
        lines.insert(address / 128);
      }
      const RequestShape shape = request_shape(32, group, stride, 4);
      EXPECT_EQ(shape.sectors, sectors.size()) << group << ' ' << stride;
      EXPECT_EQ(shape.lines, lines.size()) << group << ' ' << stride;
    }
  }
}

TEST(Replays, AWarpForEachRowCostsWhatTheRewrittenKernelDoes) {
  Studied slow(loop_of("mad.lo.u32 a, i, 256, d; mad.wide.u32 A, a, 4, p; ld.global.u32 a, [A]; add.f32 c, c, a;", 256),
               16, 256);
  const PricedLaunch fixed(loop_of("shr.u32 a, i, 5; and.b32 b, i, 31; mad.lo.u32 a, a, 256, b; mad.lo.u32 a, d, 32, a;"
                                   "mad.wide.u32 A, a, 4, p; ld.global.u32 a, [A]; add.f32 c, c, a;",
                                   8),
                           512, 256);
  const std::optional<Candidate> candidate = give_rows_to_warps(slow.study, Rule::uncoalesced_access);
  ASSERT_TRUE(candidate);
  EXPECT_NEAR(candidate->result.price.duration_ns, fixed.price.duration_ns, 0.2 * fixed.price.duration_ns);
}

TEST(Replays, SavedInputsStandInForAWhile) {
  PricedLaunch run("ld.global.u32 a, [own]; add.u32 a, a, 1; st.global.u32 [own], a;", 1, 32);
  const auto first = [&] { return engine::contents<int>(*run.fixture.memory.find(run.arguments[0]))[0]; };
  EXPECT_EQ(SavedInputs(run.fixture.launch, 1 << 20).bytes(), 0);
  SavedInputs saved(run.fixture.launch, 1 << 30);
  EXPECT_EQ(saved.bytes(), 16 << 20);
  run.fixture.run(1, 32, run.arguments);
  {
    const SavedInputs::InPlace earlier(&saved);
    EXPECT_EQ(first(), 1);
  }
  EXPECT_EQ(first(), 2);
}

}  // namespace
}  // namespace stridescope::replay
