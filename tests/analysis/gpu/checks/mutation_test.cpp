// Takes seeded correct kernels, and removes a barrier, a wait or an initialisation, or moves a bound. Wherever a plain
// model of the threads then gives another result, the checks must find a fault.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "../../../engine/fixture.hpp"
#include "analysis/gpu/array_names.hpp"
#include "analysis/gpu/checks/race_checker.hpp"

namespace stridescope::analysis {
namespace {

constexpr unsigned kThreads = 96, kTiles = 2;
constexpr std::uint32_t kGarbage = 0xBAD0BAD;

struct Step {
  enum class Kind : std::uint8_t { store, copy, bulk_copy, wait, wait_for_phase, barrier, read } kind;
  unsigned tile = 0;
  unsigned number = 0;  // The row of the input that is copied, a phase's parity, or how far ahead a thread reads.
  unsigned bound = kThreads;
  bool is_volatile = false, initialises = false;
};
using Kind = Step::Kind;
using Program = std::vector<Step>;

Program correct_program(std::mt19937& random) {
  Program program;
  std::array<bool, kTiles> is_filled{};
  unsigned phases = 0;
  const bool is_volatile = random() % 4 == 0;
  for (unsigned round = 0, rounds = 2 + random() % 3; round < rounds; ++round) {
    const unsigned tile = random() % kTiles;
    const Kind fill = std::array{Kind::store, Kind::copy, Kind::bulk_copy}[is_volatile ? 0 : random() % 3];
    program.push_back({fill, tile, round, kThreads, is_volatile, !std::exchange(is_filled[tile], true)});
    if (fill == Kind::copy) program.push_back({Kind::wait});
    program.push_back(fill == Kind::bulk_copy ? Step{Kind::wait_for_phase, tile, phases++ % 2} : Step{Kind::barrier});
    program.push_back({Kind::read, tile, 1 + static_cast<unsigned>(random() % 70), kThreads, is_volatile});
    program.push_back({Kind::barrier});
  }
  return program;
}

std::string code_of(const Step& step) {
  const char* qualifier = step.is_volatile ? ".volatile" : "";
  const std::string cell = fmt::format("mov.u32 a, tile{}; mad.lo.u32 b, t, 4, a;", step.tile);
  const unsigned row = 4 * kThreads * step.number;
  switch (step.kind) {
    case Kind::store: return cell + fmt::format("st{}.shared.u32 [b], d;", qualifier);
    case Kind::copy:
      return cell + fmt::format("mad.wide.u32 A, t, 4, q; cp.async.ca.shared.global [b], [A+{}], 4;", row);
    case Kind::bulk_copy:
      return cell +
             fmt::format(
                 "@y mbarrier.arrive.expect_tx.shared.b64 _, [full], {0};"
                 "@y cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [a], [q+{1}], {0}, [full];",
                 4 * kThreads, row);
    case Kind::wait: return "cp.async.wait_all;";
    case Kind::wait_for_phase:
      return fmt::format("{{ again: mbarrier.try_wait.parity.shared.b64 x, [full], {}; @!x bra again; }}", step.number);
    case Kind::barrier: return "bar.sync 0;";
    case Kind::read: break;
  }
  return fmt::format(
      "{{ .reg .b32 at, value; mov.u32 at, tile{}; mad.lo.u32 at, t, 4, at; setp.lt.u32 x, t, {};"
      "@x ld{}.shared.u32 value, [at+{}]; @x mad.lo.u32 d, d, 3, value; }}",
      step.tile, step.bound - step.number, qualifier, 4 * step.number);
}

// Each thread runs alone from one barrier to the next, and a copy lands only when something waits for it.
std::vector<std::uint32_t> plain_result(const Program& program, bool backwards) {
  std::vector<std::vector<std::uint32_t>> tiles(kTiles, std::vector(kThreads + 1, kGarbage));
  std::vector<std::uint32_t> sums(kThreads);
  std::iota(sums.begin(), sums.end(), 5000);
  const auto land = [&](const Step& copy, unsigned thread) {
    tiles[copy.tile][thread] = copy.number * kThreads + thread;
  };
  for (auto first = program.begin(); first < program.end();) {
    const auto last = std::find_if(first, program.end(), [](const Step& step) { return step.kind == Kind::barrier; });
    for (unsigned turn = 0; turn < kThreads; ++turn) {
      const unsigned thread = backwards ? kThreads - 1 - turn : turn;
      for (auto step = first; step != last; ++step) {
        const Step* const before = step == program.begin() ? nullptr : &step[-1];
        if (step->kind == Kind::store) tiles[step->tile][thread] = sums[thread];
        if (step->kind == Kind::wait && before != nullptr && before->kind == Kind::copy) land(*before, thread);
        for (unsigned each = 0; step->kind == Kind::wait_for_phase && before != nullptr &&
                                before->kind == Kind::bulk_copy && each < kThreads;
             ++each)
          land(*before, each);
        if (step->kind == Kind::read && thread + step->number < step->bound)
          sums[thread] = 3 * sums[thread] + tiles[step->tile][thread + step->number];
      }
    }
    first = last == program.end() ? last : last + 1;
  }
  return sums;
}

struct Verdict {
  bool has_fault = false;
  std::vector<std::uint32_t> result;
};

Verdict check(const Program& program) {
  std::string code = "add.u32 d, t, 5000; setp.eq.u32 y, t, 0; @y mbarrier.init.shared.b64 [full], 1; bar.sync 0;\n";
  const bool is_asynchronous = std::ranges::count(program, Kind::wait_for_phase, &Step::kind) +
                                   std::ranges::count(program, Kind::bulk_copy, &Step::kind) !=
                               0;
  if (!is_asynchronous) code = "add.u32 d, t, 5000;\n";
  for (const Step& step : program) code += code_of(step) + '\n';
  const std::string variables = fmt::format(
      ".shared .align 16 .b8 tile0[{0}]; .shared .align 16 .b8 tile1[{0}]; .shared .b64 full;", 4 * kThreads);
  engine::Fixture fixture({engine::kernel_around(code + "st.global.u32 [own], d;", variables)});
  std::vector<std::uint32_t> input(4 * kThreads);
  std::iota(input.begin(), input.end(), 0);
  const engine::Allocation& out = fixture.undefined(4 * kThreads);
  const std::vector arguments{out.address, fixture.buffer(input).address};
  fixture.launch.block = {kThreads};
  fixture.launch.arguments = std::as_bytes(std::span(arguments));
  RaceChecker races(fixture.launch);
  const engine::Outcome outcome = engine::run(fixture.launch, std::array<engine::LaunchObserver*, 1>{&races});
  return {!outcome.faults.empty() || !races.faults(ArrayNames(fixture.launch)).empty(),
          engine::contents<std::uint32_t>(out)};
}

TEST(Mutations, AreFoundWhereverTheyChangeTheResult) {
  std::array<int, 7> found{};
  const auto first = static_cast<unsigned>(GTEST_FLAG_GET(random_seed));  // 0, unless --gtest_random_seed is given.
  for (unsigned seed = first; seed < first + 60; ++seed) {
    std::mt19937 random(seed);
    const Program program = correct_program(random);
    const Verdict original = check(program);
    ASSERT_FALSE(original.has_fault) << "seed " << seed;
    ASSERT_EQ(original.result, plain_result(program, false)) << "seed " << seed;
    for (std::size_t index = 0; index < program.size(); ++index) {
      const Kind kind = program[index].kind;
      if (kind <= Kind::bulk_copy && !program[index].initialises) continue;
      Program mutant = program;
      kind == Kind::read ? void(++mutant[index].bound)
                         : void(mutant.erase(mutant.begin() + static_cast<std::ptrdiff_t>(index)));
      if (plain_result(mutant, false) == original.result && plain_result(mutant, true) == original.result) continue;
      EXPECT_TRUE(check(mutant).has_fault) << "seed " << seed << ", step " << index;
      ++found[static_cast<std::size_t>(kind)];
    }
  }
  EXPECT_GT(std::ranges::min(found), 10);
}

}  // namespace
}  // namespace stridescope::analysis
