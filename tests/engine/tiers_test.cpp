// Compiled code against the interpreter.
#include "engine/tiers.hpp"

#include "engine/card/instruction_case.hpp"
#include "engine/random_kernel.hpp"

namespace stridescope::engine {
namespace {

std::vector<std::uint32_t> small_numbers(std::size_t count, unsigned limit) {
  std::mt19937 random(1);
  std::vector<std::uint32_t> numbers(count);
  for (std::uint32_t& number : numbers) number = random() % limit;
  return numbers;
}

// Returns the compiled run's result.
Result expect_agreement(const Trial& trial, std::initializer_list<Way> others = {Way::interpreted, Way::as_observed}) {
  Result compiled = run_trial(trial, Way::compiled);
  for (const Way way : others)
    EXPECT_TRUE(same_results(compiled, run_trial(trial, way))) << "way " << static_cast<int>(way);
  return compiled;
}

// With --gtest_repeat and --gtest_shuffle it tries other kernels.
TEST(Tiers, AgreeOnRandomKernels) {
  constexpr unsigned kKernels = 24;
  constexpr std::array<Dim3, 6> kBlocks{{{64}, {16, 4}, {50}, {32, 2}, {8, 8}, {24, 3}}};
  const unsigned first = GTEST_FLAG_GET(shuffle) ? kKernels * testing::UnitTest::GetInstance()->random_seed() : 0;
  double share = 0;
  for (unsigned seed = first; seed < first + kKernels; ++seed) {
    const unsigned width = seed % 7 == 6 ? 64 : 32;
    const Trial trial{RandomKernel(seed, width).text(),      {6},
                      kBlocks[seed % kBlocks.size()],        small_numbers(RandomKernel::kWords, 200),
                      6 * std::size_t{RandomKernel::kWords}, width};
    share += expect_agreement(trial, {Way::interpreted, Way::compiled_late}).compiled_share / kKernels;
    ASSERT_FALSE(HasFailure()) << "seed " << seed << "\n" << trial.ptx;
  }
  EXPECT_GT(share, 0.3);  // Many of their accesses fault, which only the interpreter reports.
}

// Many cases in one kernel, each with a row of outputs.
std::string kernel_of_cases(std::span<const card::Case> cases, bool is_uniform) {
  constexpr std::string_view kMarker = "CASE", kEnd = "  ret;";
  std::string text = card::kernel_text({0, std::string(kMarker)});
  if (is_uniform) text.replace(text.find("in, thread"), 10, "in, w0");
  const std::size_t begin = text.find("mov.b32 d, 0;"), end = text.find(kEnd);
  std::string all = text.substr(0, begin);
  for (const card::Case& tested : cases) {
    std::string one = text.substr(begin, end - begin);
    all += one.replace(one.find(kMarker), kMarker.size(), tested.instructions) +
           fmt::format("add.u64 out, out, {};\n", card::kThreads * sizeof(card::Output));
  }
  return all + text.substr(end);
}

void expect_agreement_on(std::span<const card::Case> cases, bool is_uniform) {
  const std::vector<card::Input> inputs = card::make_inputs();
  Trial trial{kernel_of_cases(cases, is_uniform),
              {card::kThreads / card::kBlock},
              {card::kBlock},
              {},
              cases.size() * card::kThreads * sizeof(card::Output)};
  trial.input.resize(inputs.size() * sizeof(card::Input) / 4);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    std::memcpy(&trial.input[i * sizeof(card::Input) / 4], &inputs[is_uniform ? i * 127 % inputs.size() : i],
                sizeof(card::Input));
  const Result compiled = run_trial(trial, Way::compiled), interpreted = run_trial(trial, Way::interpreted);
  EXPECT_GT(compiled.compiled_share, 0.9);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const auto hash = [&](const Result& result) {
      std::vector<card::Output> outputs(card::kThreads);
      std::memcpy(outputs.data(), &result.output[i * card::kThreads * sizeof(card::Output) / 4],
                  outputs.size() * sizeof(card::Output));
      return card::hash_of(cases[i], inputs, outputs);
    };
    EXPECT_EQ(hash(compiled), hash(interpreted)) << cases[i].instructions;
  }
}

TEST(Tiers, AgreeOnEveryInstruction) {
  const std::vector<card::Case> cases = card::read_cases("tests/engine/card/instructions.txt");
  ASSERT_GT(cases.size(), 600);
  for (std::size_t first = 0; first < cases.size(); first += 100)
    expect_agreement_on(std::span(cases).subspan(first, std::min<std::size_t>(100, cases.size() - first)), false);
}

TEST(Tiers, AgreeOnOperandsThatAllLanesShare) {
  std::vector<card::Case> cases = card::read_cases("tests/engine/card/instructions.txt");
  std::ranges::shuffle(cases, std::mt19937(1));
  expect_agreement_on(std::span(cases).first(120), true);
}

Trial around(const std::string& instructions, unsigned blocks = 8, const std::string& declarations = {}) {
  return {kernel_around(instructions, declarations),
          {blocks},
          {64},
          small_numbers(std::size_t{blocks} * 64, 1000),
          std::size_t{blocks} * 256};
}

TEST(Tiers, CompiledCodeNotesExactlyTheBytesThatItWrites) {
  const Result result =
      expect_agreement(around("mad.wide.u32 A, i, 4, q; setp.ge.u32 x, i, 300; @x bra part; st.global.u32 [A], i; "
                              "ret;\npart: st.global.u8 [A+1], i;",
                              64));
  EXPECT_EQ(std::ranges::count(result.written, true), 300 * 4 + (64 * 64 - 300));
  EXPECT_GT(result.compiled_share, 0.95);
}

TEST(Tiers, ReportAWildPointerAndAnOverrunAlike) {
  const Result result =
      expect_agreement(around("ld.global.u32 a, [own+4]; mad.wide.u32 A, i, 4, q; st.global.u32 [A], a; setp.ne.u32 x, "
                              "i, 400; @x ret; mov.u64 B, 0x7ffffffffffffffc; st.global.u32 [B], a;"));
  EXPECT_EQ(result.faults.size(), 2);
}

TEST(Tiers, AnIndexMayWrapRoundInLanesThatAreNotActive) {
  const Result result =
      expect_agreement(around("setp.eq.u32 x, t, 0; @x ret; sub.u32 a, t, 1; mad.wide.u32 A, a, 4, p; ld.global.u32 a, "
                              "[A]; mad.wide.u32 A, i, 4, q; st.global.u32 [A], a;"));
  EXPECT_TRUE(result.faults.empty());
  EXPECT_EQ(result.output[65], result.input[0]);
}

TEST(Tiers, DivideIndicesByTheLengthOfARow) {
  for (const unsigned length : {7, 96, 2100}) {
    const Result result = expect_agreement(around(
        fmt::format("cvt.u32.u64 c, q; and.b32 c, c, 0; add.u32 c, c, {}; sub.u32 d, i, 64; div.s32 a, d, c; rem.s32 "
                    "b, d, c; rem.u32 d, d, c; mad.lo.u32 a, a, 10000, b; xor.b32 a, a, d; st.global.u32 [own], a;",
                    length),
        100));
    EXPECT_EQ(result.input[5064], (5000 / length * 10000 + 5000 % length) ^ 5000 % length);
    EXPECT_GT(result.compiled_share, 0.9);
  }
}

TEST(Tiers, DivideWideIndicesAsNvidiasCompilerDoes) {
  for (const std::uint64_t start : {0ULL, (1ULL << 32) - 3200, -3200ULL}) {
    for (const std::int64_t length : {7, 96, 2100}) {
      const Result result = expect_agreement(around(
          fmt::format(
              ".reg .b64 C; and.b64 B, q, 0; add.u64 B, B, {}; cvt.u64.u32 A, i; add.u64 A, A, {}; or.b64 C, A, B; "
              "and.b64 C, C, "
              "-4294967296; setp.eq.s64 x, C, 0; @x bra narrow; div.s64 C, A, B; bra joined;\nnarrow: cvt.u32.u64 "
              "a, A; cvt.u32.u64 b, B; div.u32 a, a, b; cvt.u64.u32 C, a;\njoined: cvt.u32.u64 a, C; "
              "st.global.u32 [own], a;",
              length, start),
          100));
      for (const std::uint64_t i : {0, 3199, 3200, 6399})
        EXPECT_EQ(result.input[i], static_cast<std::uint32_t>(static_cast<std::int64_t>(start + i) / length));
    }
  }
}

TEST(Tiers, CodeForOneLaunchIsNotUsedForAnUnlikeOne) {
  Fixture fixture({kernel_around(
      "mov.u32 a, %envreg0; add.u32 a, a, i; cvt.u32.u64 b, q; rem.u32 a, a, b; st.global.u32 [own], a;")});
  const Allocation& out = fixture.undefined(std::size_t{4} * 640);
  for (const auto& [offset, length, threads] :
       {std::tuple{0U, 64U, 64U}, {5U, 64U, 64U}, {0U, 50U, 64U}, {0U, 96U, 64U}, {0U, 64U, 32U}}) {
    choose(fixture.launch, Way::compiled);
    fixture.launch.environment = {offset};
    EXPECT_GT(fixture.run(640 / threads, threads, {out.address, length}).compiled_instructions, 0);
    const std::vector<std::uint32_t> values = contents<std::uint32_t>(out);
    for (std::uint32_t i = 0; i < values.size(); ++i) ASSERT_EQ(values[i], (i + offset) % length);
  }
}

TEST(Tiers, PassByLanesThatHaveGivenWayAlike) {
  expect_agreement(around(R"(mov.u32 c, 4;
again: setp.eq.u32 x, i, 0; @x bra poll; bra on;
poll: ld.volatile.shared.b32 a, [flag]; bra on;
on: sub.u32 c, c, 1; setp.gt.s32 x, c, 0; @x bra again;)",
                          1, ".shared .b32 flag;"));
}

TEST(Tiers, EndAlikeAtATrap) {
  EXPECT_EQ(expect_agreement(around("st.global.u32 [own], i; setp.eq.u32 x, i, 200; @x trap;", 4)).end,
            Outcome::End::trap);
}

TEST(Tiers, TellAnEndlessLoopFromALongOne) {
  const char* const loop =
      "mov.u32 c, 0; setp.eq.u32 y, t, 0; @y ret;\nagain: add.u32 c, c, {}; setp.ne.u32 x, c, 3000001; @x bra again;";
  Trial trial = around(fmt::format(fmt::runtime(loop), "0x80000000"), 1);
  const Result endless = run_trial(trial, Way::compiled);
  EXPECT_EQ(endless.end, Outcome::End::deadlock);
  EXPECT_EQ(endless.faults, run_trial(trial, Way::as_observed).faults);
  trial = around(fmt::format(fmt::runtime(loop), "1"), 1);
  EXPECT_EQ(run_trial(trial, Way::compiled).end, Outcome::End::finished);
}

TEST(Tiers, ReportADeadlockAtBarriersAlike) {
  EXPECT_EQ(
      expect_agreement(around("setp.lt.u32 x, t, 32; @x bra other; bar.sync 1, 64; ret;\nother: bar.sync 2, 64;", 4))
          .end,
      Outcome::End::deadlock);
}

TEST(Tiers, HandOutTicketsAndLocksInOneOrder) {
  const Result result = expect_agreement(
      around("atom.global.add.u32 a, [q], 1; st.global.u32 [own], a; setp.gt.u32 x, t, 2; @x ret;\nlock: "
             "atom.global.cas.b32 b, [q+4], 0, 1; setp.ne.u32 x, b, 0; @x bra lock; ld.global.u32 c, [q+8]; mad.lo.u32 "
             "c, c, 3, i; st.global.u32 [q+8], c; membar.gl; atom.global.exch.b32 b, [q+4], 0;",
             20),
      {Way::as_observed, Way::compiled_late});
  EXPECT_EQ(result.output[0], 20 * 64);
}

TEST(Tiers, SumFloatsInOneOrderOnAnyNumberOfThreads) {
  Trial trial = around(
      "ld.global.u32 a, [own]; cvt.rn.f32.u32 b, i; rcp.approx.f32 b, b; min.f32 b, b, 0f3F800000; mad.wide.u32 A, a, "
      "4, q; red.global.add.f32 [A], b; red.global.add.u32 [q+4000], 1;",
      2000);
  const Result one = expect_agreement(trial, {Way::interpreted, Way::compiled_late});
  EXPECT_EQ(one.output[1000], 2000 * 64);
  for (const unsigned threads : {2, 5}) {
    EXPECT_TRUE(same_results(one, run_trial(trial, Way::compiled, threads)));
    EXPECT_TRUE(same_results(one, run_trial(trial, Way::interpreted, threads)));
  }
}

TEST(Tiers, AReductionTakesEffectBeforeItsOwnBlockReadsIt) {
  const Result result =
      expect_agreement(around("mov.u32 a, %ctaid.x; mad.wide.u32 A, a, 4, q; red.global.add.u32 [A], 1; bar.sync 0; "
                              "ld.global.u32 b, [A]; st.global.u32 [own], b;"));
  EXPECT_EQ(std::ranges::count(result.input, 64), 8 * 64);
}

TEST(Tiers, StopSoonWhenAskedTo) {
  Fixture fixture({kernel_around("again: add.u32 c, c, 1; st.global.u32 [own], c; bra again;")});
  choose(fixture.launch, Way::compiled);
  std::uint64_t instructions = 0;
  fixture.launch.progress = [&](const LaunchProgress& done) {
    instructions = done.instructions;
    return LaunchControl::stop;
  };
  EXPECT_EQ(fixture.run(100, 64, {fixture.undefined(25600).address, 0}).end, Outcome::End::stopped);
  EXPECT_LT(instructions, 1'000'000);
}

TEST(Tiers, ASmallLaunchIsNotCompiled) {
  EXPECT_EQ(run_trial(around("st.global.u32 [own], i;"), Way::interpreted).compiled_share, 0);
}

TEST(Tiers, NameTheFirstBlockThatReachesRareCode) {
  Fixture fixture({kernel_around("setp.ne.u32 x, i, 7777; @x ret; st.global.u32 [p], i;")});
  choose(fixture.launch, Way::compiled);
  const Outcome outcome = fixture.run(500, 64, {fixture.undefined(4).address, 0});
  const auto store = std::ranges::find(fixture.launch.kernel->sites, AccessKind::store, &Site::access);
  EXPECT_EQ(outcome.counts[store->basic_block].witness, 7777 / 64);
}

}  // namespace
}  // namespace stridescope::engine
