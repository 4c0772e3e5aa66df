#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "engine/card/instruction_case.hpp"
#include "engine/fixture.hpp"
#include "support/error.hpp"
#include "support/fuzz.hpp"

namespace stridescope::engine {
namespace {

using enum Fault::Kind;

struct Example {
  std::string faulty;
  Fault::Kind kind;
  std::string opcode;
  std::string correct;
};

// p has 64 defined words. q has as many, of which all but the last eight and the second are defined. s is the
// address of the thread's word in `tile`.
std::vector<std::pair<Fault::Kind, std::string>> faults_of(const std::string& instructions) {
  const std::string start =
      ".reg .b32 s; .reg .b64 other; mov.u32 s, tile; mad.lo.u32 s, t, 4, s; mad.wide.u32 other, t, 4, q;\n";
  Fixture fixture({kernel_around(
      start + instructions, ".shared .align 4 .b8 tile[256]; .shared .align 4 .b8 next[256]; .const .u32 table[64];")});
  Allocation& partial = fixture.undefined(256);
  partial.defined.define(0, 4);
  partial.defined.define(8, 216);
  std::vector<std::pair<Fault::Kind, std::string>> found;
  for (const Fault& fault :
       fixture.run(1, 64, {fixture.buffer(std::vector<int>(64)).address, partial.address}).faults) {
    found.emplace_back(fault.kind, fixture.launch.kernel->sites[fault.site].opcode);
  }
  return found;
}

TEST(Faults, AreFoundOnTheirInstructionAndNotInTheCorrectTwin) {
  const std::string local =
      ".reg .b64 array; .local .align 4 .b8 __local_depot0[32]; mov.u64 A, __local_depot0; add.u64 B, A, 16; add.u64 "
      "array, A, 0;";
  const std::vector<Example> examples = {
      {"st.global.u32 [own+4], t;", out_of_bounds, "st.global.u32", "st.global.u32 [own], t;"},
      {"ld.global.u32 a, [own+-4];", out_of_bounds, "ld.global.u32", "ld.global.u32 a, [own];"},
      {"mov.u64 A, 0x7F0000001000; st.u32 [A], t;", out_of_bounds, "st.u32", "st.u32 [own], t;"},
      {"st.shared.u32 [s+4], t; st.shared.u32 [next], 0;", out_of_bounds, "st.shared.u32",
       "st.shared.u32 [s], t; st.shared.u32 [next], 0;"},
      {"ld.const.u32 a, [table+256];", out_of_bounds, "ld.const.u32", "ld.const.u32 a, [table+252];"},
      {local + "st.local.u32 [array+16], t;", out_of_bounds, "st.local.u32",
       local + "st.local.u32 [array+12], t; st.local.u32 [B], t;"},
      {"ld.global.v2.u32 {a, b}, [p+4];", misaligned, "ld.global.v2.u32", "ld.global.v2.u32 {a, b}, [p+8];"},
      {"ld.global.u32 a, [other]; st.global.u32 [own], a;", uninitialized_read, "ld.global.u32",
       "ld.global.u32 a, [other]; sub.u32 b, t, 2; setp.lt.u32 x, b, 54; selp.b32 a, a, 0, x; st.global.u32 [own], a;"},
      {"ld.global.v2.u32 {a, b}, [q]; add.u32 b, b, 1; st.global.v2.u32 [p], {a, b};", uninitialized_read,
       "ld.global.v2.u32", "ld.global.v2.u32 {a, b}, [q]; st.global.v2.u32 [p], {a, b};"},
      {"ld.shared.u32 a, [s]; setp.eq.u32 x, a, 1; @x bra end; end:", uninitialized_read, "ld.shared.u32",
       "ld.shared.u32 a, [s]; setp.eq.u32 x, a, 1; setp.gt.u32 y, t, 99; and.pred x, x, y; @x bra end; end:"},
      {"ld.global.u32 a, [other]; st.shared.u32 [s], a; bar.sync 0; ld.shared.u32 b, [tile+4]; st.global.u32 [own], b;",
       uninitialized_read, "ld.global.u32",
       "ld.global.u32 a, [other]; st.shared.u32 [s], a; bar.sync 0; ld.shared.u32 b, [tile+8]; st.global.u32 [own], "
       "b;"},
      {"ld.global.u32 a, [other]; shfl.sync.idx.b32 b, a, 1, 31, -1; st.global.u32 [own], b;", uninitialized_read,
       "ld.global.u32", "ld.global.u32 a, [other]; shfl.sync.idx.b32 b, a, 2, 31, -1; st.global.u32 [own], b;"},
      {"red.global.add.u32 [q+4], 1;", uninitialized_read, "red.global.add.u32", "atom.global.exch.b32 a, [q+4], 1;"},
      {"setp.ge.u32 x, t, 40; @x bra skip; bar.sync 0; skip: st.global.u32 [own], t;", barrier_skipped, "bar.sync",
       "setp.ge.u32 x, t, 40; bar.sync 0; @x bra skip; st.global.u32 [own], t; skip:"},
      {"setp.ge.u32 x, t, 8; @x bra skip; bar.warp.sync -1; skip: bar.sync 0;", barrier_divergence, "bar.warp.sync",
       "setp.ge.u32 x, t, 8; @x bra skip; bar.warp.sync 255; skip: bar.sync 0;"},
      {"bar.sync 1, 96;", deadlock, "bar.sync", "bar.sync 1, 64;"},
  };
  for (const Example& example : examples) {
    EXPECT_THAT(faults_of(example.faulty), testing::ElementsAre(std::pair(example.kind, example.opcode)))
        << example.faulty;
    EXPECT_THAT(faults_of(example.correct), testing::IsEmpty()) << example.correct;
  }
}

TEST(Faults, AnOverrunIntoAnotherAllocationIsStoppedAndFreedMemoryIsRecognised) {
  Fixture fixture({kernel_around("cvta.to.global.u64 A, p; add.u64 A, A, q; st.global.u32 [A], 9;")});
  Allocation &first = fixture.buffer(std::vector{1}), &second = fixture.buffer(std::vector{2});
  EXPECT_EQ(fixture.run(1, 1, {first.address, second.address - first.address}).faults.at(0).allocation, &first);
  EXPECT_THAT(contents<int>(second), testing::ElementsAre(2));
  fixture.memory.free(first);
  EXPECT_EQ(fixture.run(1, 1, {first.address, 0}).faults.at(0).kind, use_after_free);
}

TEST(DefinedBytes, MatchesOneFlagForEachByte) {
  std::mt19937 random(5);
  for (int trial = 0; trial < 300; ++trial) {
    const std::size_t size = 1 + random() % 150;
    DefinedBytes defined;
    defined.reset(size);
    std::vector<char> flags(size);
    for (int step = 0; step < 30; ++step) {
      const std::size_t start = random() % 3 == 0 ? 0 : random() % size, length = 1 + random() % (size - start),
                        from = random() % (size - length + 1);
      const std::span range = std::span(flags).subspan(start, length);
      ASSERT_EQ(defined.all(start, length), std::ranges::count(range, 0) == 0);
      ASSERT_EQ(defined.any(start, length), std::ranges::count(range, 1) != 0);
      switch (random() % 5) {
        case 0: defined.define(start, length), std::ranges::fill(range, 1); break;
        case 1: defined.mark(start, length), std::ranges::fill(range, 1); break;
        case 2: defined.undefine(start, length), std::ranges::fill(range, 0); break;
        case 3: defined.copy(start, defined, from, length), std::memmove(range.data(), &flags[from], length); break;
        default: defined.extend_prefix();
      }
    }
  }
}

// Damaged PTX is refused or runs, but never harms the host. STRIDESCOPE_FUZZ_ROUNDS makes the run longer.
TEST(Fuzz, DamagedPtxIsRefusedOrRunsHarmlessly) {
  const int rounds = fuzz_rounds(3000);
  const std::vector<card::Case> cases = card::read_cases("tests/engine/card/instructions.txt");
  const std::string calls =
      kernel_around("call (a), f, (t); st.global.u32 [own], a;",
                    ".global .u64 all[2] = {f, generic(all)+8};\n.func (.reg .b32 r) f(.param .b32 n) { .local .b8 "
                    "l[8]; ld.param.b32 r, [n]; st.local.u32 [l+4], r; ret; }");
  std::mt19937 random(9);
  int refused = 0;
  for (int round = 0; round < rounds; ++round) {
    card::Case damaged = cases[random() % cases.size()];
    std::string whole = round % 8 == 0 ? calls : card::kernel_text(damaged);
    std::string& text = round % 4 == 0 ? whole : damaged.instructions;
    const std::string donor = cases[random() % cases.size()].instructions;
    const auto boundary = [&](const std::string& in) {
      return round % 3 == 0 ? random() % in.size()
                            : std::min(in.find_first_of(". ,;", random() % in.size()), in.size() - 1);
    };
    const std::size_t start = boundary(text), from = boundary(donor);
    text.replace(start, text.find_first_of(". ,;", start + 1) - start, donor, from,
                 donor.find_first_of(". ,;", from + 1) - from);
    try {
      Fixture fixture({round % 4 == 0 ? whole : card::kernel_text(damaged)});
      if (fixture.launch.kernel == nullptr) continue;
      fixture.launch.keeps_writes = false;
      fixture.launch.instruction_limit = 10000;
      fixture.run(1, 64, {fixture.undefined(8192).address, fixture.undefined(8192).address});
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, rounds / 4);
  EXPECT_LT(refused, rounds * 19 / 20);
}

}  // namespace
}  // namespace stridescope::engine
