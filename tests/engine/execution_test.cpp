#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "engine/fixture.hpp"
#include "support/error.hpp"

namespace stridescope::engine {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Words = std::vector<std::uint32_t>;

// Runs with p pointing to a zero word for each thread, and q to four more.
Words run_words(const std::string& text, unsigned blocks, unsigned threads, unsigned host_threads = 1,
                unsigned width = 32) {
  Fixture fixture({text}, width);
  fixture.launch.threads = host_threads;
  const Allocation& out = fixture.buffer(Words(std::size_t{blocks} * threads));
  const Outcome outcome = fixture.run(blocks, threads, {out.address, fixture.buffer(Words(4)).address});
  EXPECT_EQ(outcome.end, Outcome::End::finished);
  EXPECT_TRUE(outcome.faults.empty());
  return contents<std::uint32_t>(out);
}

// A random structured program over four registers, as PTX and as a function of one thread.
class RandomProgram {
 public:
  using State = std::array<std::uint32_t, 4>;
  using Effect = std::function<void(State&)>;

  explicit RandomProgram(unsigned seed) : random_(seed) { effect = sequence(3); }

  std::string text;
  Effect effect;

 private:
  unsigned pick(unsigned count) { return random_() % count; }

  Effect sequence(unsigned depth) {
    std::vector<Effect> parts;
    for (unsigned count = 1 + pick(3); count > 0; --count)
      parts.push_back(depth == 0 || pick(3) == 0 ? arithmetic() : pick(2) == 0 ? choice(depth) : loop(depth));
    return [parts](State& state) {
      for (const Effect& part : parts) part(state);
    };
  }

  Effect arithmetic() {
    const unsigned to = pick(4), left = pick(4), right = pick(4), factor = pick(1000), bit = 1U << pick(8);
    text += fmt::format(
        "{{ .reg .b32 u; and.b32 u, {3:c}, {4}; setp.ne.u32 x, u, 0; xor.b32 u, {1:c}, t; @x mad.lo.u32 {0:c}, u, {2}, "
        "{3:c}; }}\n",
        'a' + to, 'a' + left, factor, 'a' + right, bit);
    return [=](State& state) {
      if ((state[right] & bit) != 0) state[to] = (state[left] ^ thread) * factor + state[right];
    };
  }

  Effect choice(unsigned depth) {
    const unsigned tested = pick(4);
    text += fmt::format("{{ .reg .b32 u; and.b32 u, {:c}, 2; setp.eq.u32 x, u, 0; @x bra other;\n", 'a' + tested);
    const Effect first = sequence(depth - 1);
    text += "bra done; other:\n";
    const Effect second = sequence(depth - 1);
    text += "done: }\n";
    return [=](State& state) { ((state[tested] & 2) != 0 ? first : second)(state); };
  }

  // It may go round early or leave early.
  Effect loop(unsigned depth) {
    const unsigned count = pick(4), tested = pick(4);
    const bool leaves = pick(2) == 0;
    text += fmt::format(
        "{{ .reg .b32 n, u; and.b32 n, {:c}, 3; again: setp.eq.u32 x, n, 0; @x bra done; sub.u32 n, n, 1;\n",
        'a' + count);
    const Effect first = sequence(depth - 1);
    text +=
        fmt::format("and.b32 u, {:c}, 4; setp.eq.u32 x, u, 0; @x bra {};\n", 'a' + tested, leaves ? "done" : "again");
    const Effect second = sequence(depth - 1);
    text += "bra again; done: }\n";
    return [=](State& state) {
      for (unsigned n = state[count] & 3; n > 0; --n) {
        first(state);
        if ((state[tested] & 4) == 0 && leaves) break;
        if ((state[tested] & 4) != 0) second(state);
      }
    };
  }

  std::mt19937 random_;

 public:
  static inline std::uint32_t thread = 0;
};

TEST(Execution, DivergentProgramsMatchOneThreadAtATimeAndReconverge) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    const RandomProgram program(seed);
    const unsigned width = seed % 3 == 0 ? 64 : 32;
    const std::string start = "mov.b32 a, t; mul.lo.u32 b, t, 77; shr.u32 c, b, 2; not.b32 d, c;\n";
    const std::string finish =
        "xor.b32 a, a, b; add.u32 a, a, c; xor.b32 a, a, d; activemask.b32 b; add.u32 a, a, b; st.global.u32 [own], a;";
    const Words got = run_words(kernel_around(start + program.text + finish), 1, 128, 1, width);
    for (std::uint32_t t = 0; t < got.size(); ++t) {
      RandomProgram::thread = t;
      RandomProgram::State state{t, t * 77, t * 77 >> 2, ~(t * 77 >> 2)};
      program.effect(state);
      ASSERT_EQ(got[t], (((state[0] ^ state[1]) + state[2]) ^ state[3]) + 0xFFFFFFFF)
          << "seed " << seed << ", thread " << t;
    }
  }
}

constexpr const char* kFibonacci = R"(
.func (.param .b32 result) fibonacci(.param .b32 argument) {
  .reg .b32 n, u, v; .reg .pred small;
  ld.param.b32 n, [argument]; setp.lt.u32 small, n, 2; @small bra done;
  { .param .b32 in; .param .b32 out; sub.u32 u, n, 1; st.param.b32 [in], u; call (out), fibonacci, (in); ld.param.b32 u, [out]; }
  { .param .b32 in; .param .b32 out; sub.u32 v, n, 2; st.param.b32 [in], v; call (out), fibonacci, (in); ld.param.b32 v, [out]; }
  add.u32 n, u, v;
done:
  st.param.b32 [result], n; ret;
}
.func (.reg .b32 result) twice(.reg .b32 n) { add.u32 result, n, n; ret; }
.global .u64 functions[2] = {fibonacci, twice};
)";

TEST(Execution, LanesRecurseToDifferentDepthsThroughPointers) {
  const std::string text = kernel_around(
      "and.b32 a, t, 1; mov.u64 A, functions; mad.wide.u32 A, a, 8, A; ld.global.u64 A, [A];"
      "shape: .callprototype (.param .b32 _) _ (.param .b32 _); call (b), A, (t), shape; st.global.u32 [own], b;",
      kFibonacci);
  EXPECT_THAT(run_words(text, 1, 13), ElementsAre(0, 2, 1, 6, 3, 10, 8, 14, 21, 18, 55, 22, 144));
}

TEST(Execution, WideCompareAndSwapComparesAllItsBits) {
  // Lane t expects (t, 2 t) and leaves (t + 1, 2 t + 2), except that lane 2 has the upper half wrong.
  const Words swapped = run_words(kernel_around(R"({
    .reg .b128 old, expected, next; .reg .b64 low, high;
    cvt.u64.u32 low, t; add.u64 high, low, low; setp.eq.u32 x, t, 2; @x add.u64 high, high, 1;
    mov.b128 expected, {low, high}; add.u64 A, low, 1; add.u64 B, high, 2; mov.b128 next, {A, B};
    atom.global.cas.b128 old, [q], expected, next; mov.b128 {A, B}, old; st.global.u32 [own], B; })"),
                                  1, 4);
  EXPECT_THAT(swapped, ElementsAre(0, 2, 4, 4));
}

TEST(Execution, BulkCopiesPassThroughSharedMemory) {
  // The mbarrier's one arrival comes first, so only the bytes that it expects keep its phase open.
  Fixture fixture({kernel_around(R"(
    mbarrier.init.shared.b64 [full], 1; mbarrier.arrive.expect_tx.shared.b64 A, [full], 48;
    mbarrier.test_wait.shared.b64 x, [full], A; @x trap;
    cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [q], 48, [full];
    mbarrier.test_wait.shared.b64 x, [full], A; @!x trap;
    cp.async.bulk.global.shared::cta.bulk_group [p], [tile + 16], 32;
    cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;)",
                                 ".shared .align 16 .b8 tile[48]; .shared .b64 full;")});
  const Allocation& out = fixture.buffer(Words(9));
  const Outcome outcome =
      fixture.run(1, 1, {out.address, fixture.buffer(Words{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}).address});
  EXPECT_EQ(outcome.end, Outcome::End::finished);
  EXPECT_TRUE(outcome.faults.empty());
  EXPECT_THAT(contents<std::uint32_t>(out), ElementsAre(5, 6, 7, 8, 9, 10, 11, 12, 0));
}

TEST(Execution, WhatFollowsFromTheArgumentsIsWorkedOutForEachLaunchWithItsRounding) {
  Fixture fixture({kernel_around(R"(
      cvt.u32.u64 c, q; div.rz.f32 d, c, 0f40400000; st.global.u32 [own], d;)")});
  const Allocation& out = fixture.buffer(std::vector<std::uint32_t>(32));
  for (const auto& [dividend, third] : {std::pair(0x3F800000U, 0x3EAAAAAAU), std::pair(0x40000000U, 0x3F2AAAAAU)}) {
    fixture.run(1, 32, {out.address, dividend});
    EXPECT_EQ(contents<std::uint32_t>(out), std::vector(32, third));
  }
}

TEST(Execution, AnAddressKeepsTheIndexThatWasScaled) {
  Fixture fixture(
      {kernel_around("mov.u32 c, t; mul.wide.u32 A, c, 4; add.u32 c, c, 1; add.u64 B, p, A;"
                     "st.global.u32 [B], c;")});
  const Allocation& out = fixture.buffer(std::vector<std::uint32_t>(3));
  fixture.run(1, 3, {out.address, 0});
  EXPECT_EQ(contents<std::uint32_t>(out), (std::vector<std::uint32_t>{1, 2, 3}));
}

TEST(Execution, ARepeatedLoadStillFaultsAtTheEndOfWhatIsThere) {
  for (const auto& [size, kind] :
       {std::pair(1020, Fault::Kind::out_of_bounds), std::pair(1024, Fault::Kind::uninitialized_read)}) {
    Fixture fixture({kernel_around(R"(
        mad.wide.u32 A, t, 4, q; mov.u32 c, 0;
        again: ld.global.u32 d, [A]; st.global.u32 [own], d;
        add.u64 A, A, 128; add.u32 c, c, 1; setp.lt.u32 x, c, 8; @x bra again;)")});
    Allocation& in = fixture.undefined(size);
    DeviceMemory::write(in, 0, std::vector<std::byte>(1020));
    const Outcome outcome = fixture.run(1, 32, {fixture.undefined(128).address, in.address});
    ASSERT_EQ(outcome.faults.size(), 1);
    EXPECT_EQ(outcome.faults[0].kind, kind);
    EXPECT_EQ(outcome.faults[0].thread.thread, 31);
  }
}

TEST(Execution, EndlessRecursionOverflowsTheStack) {
  Fixture fixture({kernel_around("call again;", ".func again() { .local .b8 frame[4096]; call again; ret; }")});
  const Outcome outcome = fixture.run(1, 1, {0, 0});
  EXPECT_EQ(outcome.end, Outcome::End::stack_overflow);
  EXPECT_THAT(outcome.faults, ElementsAre(testing::Field(&Fault::space, Space::local)));
}

TEST(Execution, UnitsAreLinkedByVisibleNames) {
  const std::string library =
      ".version 8.0\n.target sm_90\n.visible .global .u32 step = 5;\n.visible .func (.reg .b32 out) next(.reg .b32 in) "
      "{ ld.global.u32 out, [step]; add.u32 out, out, in; ret; }";
  Fixture fixture({kernel_around("call (a), next, (t); st.global.u32 [own], a;",
                                 ".extern .func (.reg .b32 out) next(.reg .b32 in);"),
                   library});
  const Allocation& out = fixture.undefined(8);
  fixture.run(1, 2, {out.address, 0});
  EXPECT_THAT(contents<std::uint32_t>(out), ElementsAre(5, 6));
}

// Every thread takes a lock and then a ticket with plain accesses.
constexpr const char* kTickets = R"(
spin: atom.global.cas.b32 a, [q], 0, 1; setp.ne.u32 x, a, 0; @x bra spin;
  ld.volatile.global.u32 b, [q+4]; add.u32 c, b, 1; st.volatile.global.u32 [q+4], c; membar.gl; atom.global.exch.b32 a, [q], 0;
  st.global.u32 [own], b;)";

TEST(Execution, SpinningLanesLetTheHolderRunInOneOrderOnAnyNumberOfThreads) {
  const Words tickets = run_words(kernel_around(kTickets), 12, 96);
  Words sorted = tickets, all(tickets.size());
  std::ranges::sort(sorted);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_EQ(sorted, all);
  for (const unsigned threads : {2, 7}) EXPECT_EQ(run_words(kernel_around(kTickets), 12, 96, threads), tickets);
}

// Waits, counting its spins, until as many blocks have come as the grid has.
constexpr const char* kGridBarrier = R"(
  setp.eq.u32 x, t, 0; @x red.global.add.u32 [q], 1; mov.u32 b, %nctaid.x; mov.u32 c, 0;
wait: ld.volatile.global.u32 a, [q]; add.u32 c, c, 1; setp.lt.u32 x, a, b; @x bra wait;
  min.u32 c, c, 1; st.global.u32 [own], c;)";

TEST(Execution, BlocksWaitForResidentOnesButDeadlockOnOthers) {
  EXPECT_THAT(run_words(kernel_around(kGridBarrier), 8, 64), Each(1));
  Fixture fixture({kernel_around(kGridBarrier)});
  const Outcome outcome = fixture.run(9, 64, {fixture.undefined(4096).address, fixture.buffer(Words(1)).address});
  EXPECT_EQ(outcome.end, Outcome::End::deadlock);
  ASSERT_EQ(outcome.faults.size(), 1);
  EXPECT_EQ(fixture.launch.kernel->sites[outcome.faults[0].site].opcode, "ld.volatile.global.u32");
  EXPECT_EQ(outcome.faults[0].count, 8 * 64);
}

TEST(Execution, ALongBoundedWaitIsNoDeadlock) {
  const std::string text = kernel_around(
      "mov.u32 c, 0; wait: ld.volatile.global.u32 a, [q]; add.u32 c, c, 1; add.u32 a, a, c; setp.lt.u32 x, a, 5000; @x "
      "bra wait; st.global.u32 [own], c;");
  EXPECT_THAT(run_words(text, 1, 2), Each(5000));
}

TEST(Execution, ADryRunLeavesNoTraceAndSwapsDimensions) {
  const std::string declarations =
      ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);\n.global .b8 text[3] = {104, 105};";
  Fixture fixture({kernel_around(
      "st.global.u32 [own], 7; red.global.add.u32 [q], 1; mov.u64 A, text; call (a), vprintf, (A, A);", declarations)});
  const Allocation &out = fixture.buffer(Words(2, 1)), &count = fixture.buffer(Words(1));
  fixture.launch.keeps_writes = false;
  fixture.launch.dimensions = {1, 0, 2};
  EXPECT_EQ(fixture.run(1, 64, {out.address, count.address}).faults.size(), 0) << "every thread's x is now 0";
  EXPECT_THAT(contents<std::uint32_t>(out), Each(1));
  EXPECT_THAT(contents<std::uint32_t>(count), Each(0));
  EXPECT_EQ(fixture.run(1, 2, {out.address, count.address}).printed, "");
  fixture.launch.keeps_writes = true;
  fixture.launch.dimensions = {0, 1, 2};
  EXPECT_EQ(fixture.run(1, 2, {out.address, count.address}).printed, "hihi");
  EXPECT_THAT(contents<std::uint32_t>(out), Each(7));
}

TEST(Execution, WmmaMultipliesInEveryLayout) {
  constexpr std::array<std::uint16_t, 4> kHalves = {0, 0x3C00, 0x4000, 0x4200};
  std::mt19937 random(3);
  for (const auto& [m, n] : {std::pair(16, 16), {32, 8}, {8, 32}}) {
    for (const bool by_row : {true, false}) {
      std::vector<std::uint16_t> digits(1024), halves(1024);
      for (std::size_t i = 0; i < digits.size(); ++i) halves[i] = kHalves[digits[i] = random() % 4];
      const std::string text = fmt::format(R"(.reg .b32 u<8>, v<8>; .reg .f32 w<8>;
        wmma.load.a.sync.aligned.{0}.{1}.global.f16 {{u0, u1, u2, u3, u4, u5, u6, u7}}, [q];
        wmma.load.b.sync.aligned.{0}.{1}.global.f16 {{v0, v1, v2, v3, v4, v5, v6, v7}}, [q+1024];
        wmma.mma.sync.aligned.{0}.{0}.{1}.f32.f32 {{w0, w1, w2, w3, w4, w5, w6, w7}}, {{u0, u1, u2, u3, u4, u5, u6, u7}}, {{v0, v1, v2, v3, v4, v5, v6, v7}}, {{0, 0, 0, 0, 0, 0, 0, 0}};
        wmma.store.d.sync.aligned.{0}.{1}.global.f32 [p], {{w0, w1, w2, w3, w4, w5, w6, w7}};)",
                                           by_row ? "row" : "col", fmt::format("m{}n{}k16", m, n));
      Fixture fixture({kernel_around(text)});
      const Allocation& out = fixture.undefined(1024);
      EXPECT_TRUE(fixture.run(1, 32, {out.address, fixture.buffer(halves).address}).faults.empty());
      const auto at = [&](int row, int column, int rows, int columns) {
        return by_row ? row * columns + column : column * rows + row;
      };
      std::vector<float> expected(256);
      for (int i = 0; i < m * n * 16; ++i) {
        const int row = i / 16 / n, column = i / 16 % n, k = i % 16;
        expected[at(row, column, m, n)] +=
            static_cast<float>(digits[at(row, k, m, 16)] * digits[512 + at(k, column, 16, n)]);
      }
      EXPECT_EQ(contents<float>(out), expected) << text;
    }
  }
}

TEST(Decoding, NamesEveryUnsupportedInstructionWithItsUsersLine) {
  const std::string text =
      kernel_around(
          ".loc 1 7 1\ntcgen05.fence::before_thread_sync;\n.loc 1 9 1\n.loc 2 400 1, function_name f, "
          "inlined_at 1 9 1\nadd.odd.u32 a, a, a;") +
      ".file 1 \"mine.cu\"\n.file 2 \"/opt/cuda/bin/../include/theirs.h\"";
  EXPECT_THAT([&] { Fixture({text}); },
              ThrowsMessage<Error>(
                  testing::AllOf(HasSubstr("mine.cu:7: tcgen05.fence"), HasSubstr("mine.cu:9: add.odd.u32: .odd"))));
}

}  // namespace
}  // namespace stridescope::engine
