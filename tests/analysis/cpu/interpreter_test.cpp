// Records in, rows and lines out, with no program and no second process.
#include "analysis/cpu/interpreter.hpp"

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <random>
#include <vector>

#include "analysis/cpu/diagnosis.hpp"
#include "analysis/cpu/summary.hpp"

namespace stridescope::cpu {
namespace {

using profile::Metric;

constexpr std::uint64_t kBase = 1 << 28;
constexpr std::uint32_t kLoad = 1, kStore = 2, kHeap = 3;

device::Cpu small_cpu() {
  device::Cpu cpu{.clock_mhz = 1000};
  cpu.caches = {{.size = 4096, .ways = 4, .line = 64, .latency = 4},
                {.size = 65536, .ways = 8, .line = 64, .latency = 14, .overlap = 4}};
  cpu.tlbs = {{.entries = 16, .ways = 4, .miss_latency = 20}};
  cpu.memory = {.latency = 204, .transfer_latency = 50, .overlap = 10};
  cpu.pages = {.size = 4096, .huge_size = 2 << 20};
  return cpu;
}

// One module, with a loop on line 10 of a.c that loads on line 11 and stores on line 12, and an array from line 5.
class Trace : public testing::Test {
 protected:
  struct Module {
    ModuleRecord head{.version = kTableVersion, .first_site = 1, .sites = 3, .points = 1, .string_bytes = 12};
    SiteRecord sites[3] = {{.loads = 1, .element_bytes = 8, .file = 1, .line = 11},
                           {.stores = 1, .element_bytes = 8, .file = 1, .line = 12},
                           {.kind = SiteKind::heap, .file = 1, .line = 5, .name = 5}};
    PointRecord point{
        .file = 1, .line = 10, .last_line = 13, .parent = PointRecord::kNoParent, .work = 1, .instructions = 4};
    char strings[12] = "\0a.c\0table";
  };

  void SetUp() override { add({control(Op::thread_begin, 1), control(Op::operand, std::uint64_t{1} << 46)}); }
  void add(std::initializer_list<Record> more) { records_.insert(records_.end(), more); }
  void allocate(std::uint64_t bytes) { add({control(Op::allocate, kBase, kHeap), control(Op::operand, bytes)}); }
  void loop(std::uint32_t site, std::uint64_t turns, std::uint64_t stride) {
    add({control(Op::loop, turns, 1), {kBase, Record::tag_of(site, 8, site == kStore)}, {stride, 0}});
    schedule_->meter.counters[0] -= static_cast<std::int64_t>(turns);
  }
  void enter(Phase phase) { add({control(Op::phase, 1, static_cast<std::uint32_t>(phase))}); }

  const profile::Cpu& finish() {
    replay::CpuRun run{small_cpu()};
    Interpreter interpreter(run.device);
    interpreter.add_module(module_.head, true);
    Thread thread{records_};
    while (interpreter.run(thread, 1000) != Interpreter::Stop::no_work) {
    }
    interpreter.add_totals(thread, *schedule_);
    summarise(interpreter, run, profile_);
    return *profile_.cpu;
  }

  Module module_;
  std::vector<Record> records_;
  std::unique_ptr<WindowSchedule> schedule_ = std::make_unique<WindowSchedule>();
  profile::Profile profile_;
};

TEST_F(Trace, MissesGoToTheirLineAndArray) {
  allocate(1 << 16);
  loop(kStore, 8192, 8);
  loop(kLoad, 1024, 64);
  const profile::Cpu& cpu = finish();
  ASSERT_EQ(cpu.lines.size(), 2U);
  const profile::CpuLine &load = cpu.lines[0], &store = cpu.lines[1];
  EXPECT_EQ(load.array, "table");
  EXPECT_EQ(load.facts.array.where.line, 5);
  EXPECT_EQ(load.metrics[Metric::l1d_capacity_misses], 1024);
  EXPECT_EQ(store.metrics[Metric::stores], 8192);
  EXPECT_EQ(store.metrics[Metric::l1d_cold_misses], 1024);
  EXPECT_EQ(cpu.time.loops.at(0).turns, 8192 + 1024);
}

TEST_F(Trace, OneWindowInALongLoopStandsForAllOfIt) {
  constexpr std::uint64_t kTurns = 1 << 24;
  allocate(8 * kTurns);
  enter(Phase::gap);
  add({control(Op::divide, kTurns, 0), control(Op::at, 1 << 20)});
  enter(Phase::warming);
  add({control(Op::at, (1 << 20) + 1024), control(Op::work, 1024, 0)});
  enter(Phase::measured);
  add({control(Op::at, (1 << 20) + 1024 + 4096), control(Op::work, 4096, 0)});
  enter(Phase::gap);
  loop(kLoad, kTurns, 8);
  const profile::Metrics& metrics = finish().metrics;
  EXPECT_EQ(metrics[Metric::modelled_accesses], 1024 + 4096);
  EXPECT_EQ(metrics[Metric::loads], kTurns);
  EXPECT_EQ(metrics[Metric::l1d_misses], kTurns / 8);
}

TEST_F(Trace, AnArrayHasNoMoreColdMissesThanLines) {
  allocate(1 << 20);
  enter(Phase::measured);
  loop(kLoad, 1024, 64);
  add({control(Op::work, 1024, 0)});
  enter(Phase::gap);
  schedule_->meter.counters[0] -= 99 * 1024;
  const profile::Metrics& metrics = finish().metrics;
  EXPECT_EQ(metrics[Metric::l1d_misses], 100 * 1024);
  EXPECT_NEAR(metrics[Metric::l1d_cold_misses], (1 << 20) / 64.0, 2);
}

TEST_F(Trace, ChainedMissesDoNotOverlap) {
  module_.sites[0].traits.chained = true;
  allocate(1 << 20);
  loop(kLoad, 1000, 1024);
  const profile::Metrics& metrics = finish().metrics;
  EXPECT_EQ(metrics[Metric::cold_stall_cycles], 1000 * 200);
}

TEST_F(Trace, IndependentMissesOverlapAsFarAsTheCoresWindowReaches) {
  module_.point.instructions = static_cast<float>(small_cpu().core.window / 4);
  allocate(1 << 20);
  loop(kLoad, 1000, 1024);
  const profile::Cpu& cpu = finish();
  EXPECT_EQ(cpu.metrics[Metric::cold_stall_cycles], 1000 * 200 / 4);
  EXPECT_GT(cpu.lines.at(0).facts.prefetch_saving, 0.5);
}

TEST_F(Trace, GarbledRecordsAreSurvived) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 20'000; ++i) {
    const auto op = static_cast<Op>(static_cast<unsigned>(Op::loop) + random() % 23);
    if (op != Op::acquire)
      add({control(op, random() % 300, random() % 6), {random() % kBase, static_cast<std::uint32_t>(random() % 4096)}});
  }
  EXPECT_GT(finish().metrics[Metric::modelled_accesses], 0);
}

TEST(Objects, AgreeWithAMapOfEveryBlock) {
  std::mt19937 random(1);
  Objects objects;
  std::map<std::uint64_t, std::uint32_t> sites;  // By each 16 bytes.
  for (std::uint64_t next = kBase; sites.size() < 200'000;) {
    const std::uint64_t bytes = 16 * (1 + random() % (random() % 8 == 0 ? 400 : 8));
    const std::uint32_t site = 1 + (random() % 16 == 0 ? random() % 4 : 0);
    objects.allocate({next, bytes}, site, 0, SiteKind::heap);
    for (const std::uint64_t end = next + bytes; next < end; next += 16) sites[next] = site;
  }
  for (const auto& [address, site] : sites)
    ASSERT_EQ(objects.origin(objects.find(address).origin).site, site) << address;
}

profile::Cpu one_loop(double compute, double stalls) {
  profile::Cpu cpu;
  cpu.facts.clock_mhz = 1000;
  cpu.time.loops = {{.where = {"a.c", 10}, .compute_cycles = compute, .stall_cycles = stalls}};
  return cpu;
}

TEST(TimeModel, StallsThatWorkHidesSaveLittle) {
  const replay::CyclesByLoop saving = {{{"a.c", 10}, {.stalls = 3e9}}};
  EXPECT_NEAR(replay::TimeModel(one_loop(4e9, 3e9), false).share_saved(saving), 0.2, 1e-9);
  EXPECT_LT(replay::TimeModel(one_loop(4e10, 3e9), false).share_saved(saving), 0.01);
}

TEST(TimeModel, TheClockCountsOnlyOnTheMachineThatItMeasured) {
  const replay::CyclesByLoop saving = {{{"a.c", 10}, {.stalls = 1e9}}};
  profile::Cpu cpu = one_loop(3e9, 1e9);
  cpu.time.clock = profile::Clock{.seconds = 10, .samples = 4000};
  cpu.time.loops[0].seconds = 5;
  EXPECT_NEAR(replay::TimeModel(cpu, true).share_saved(saving), 0.05, 0.005);
  cpu.facts.is_host = true;
  EXPECT_NEAR(replay::TimeModel(cpu, true).share_saved(saving), (5 - 1.25 * 3) / 10, 0.005);
}

}  // namespace
}  // namespace stridescope::cpu
