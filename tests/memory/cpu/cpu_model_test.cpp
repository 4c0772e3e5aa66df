#include "memory/cpu/cpu_model.hpp"

#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <list>
#include <random>
#include <set>

#include "memory/cpu/miss_counts.hpp"

namespace stridescope::memory {
namespace {

using device::Inclusion;
using device::Replacement;
using testing::ElementsAre;

constexpr std::uint64_t kBase = 1 << 30;

device::Cpu small_cpu() {
  device::Cpu cpu{.cores = 4};
  cpu.caches = {{.size = 4096, .ways = 4, .line = 64, .latency = 4},
                {.size = 32768, .ways = 8, .line = 64, .latency = 14},
                {.size = 131072, .ways = 16, .line = 64, .shared_by = 4, .latency = 44}};
  cpu.tlbs = {{4, 4, 5}, {32, 4, 30}};
  cpu.memory = {.latency = 204, .transfer_latency = 80, .overlap = 2};
  cpu.pages = {.size = 4096, .huge_size = 2 << 20, .physical_indexing = false};
  return cpu;
}

struct Miss {
  std::uint64_t line;
  std::uint32_t site;
  memory::Outcome outcome;

  Cause cause() const { return outcome::cause(outcome); }
  bool operator==(const Miss&) const = default;
};

// The model, with everything that it reports kept.
class Machine : public Attribution {
 public:
  explicit Machine(const device::Cpu& cpu)
      : model(cpu, *this, [this](const Misses& misses) {
          longest_repeat = std::max(longest_repeat, misses.times);
          for (std::uint64_t time = 0; time < misses.times; ++time) {
            for (std::size_t i = 0; i < misses.lines.size(); ++i) {
              misses_.push_back({misses.lines[i], misses.tags[i].row(), misses.outcomes[i]});
            }
          }
        }) {}

  void note_conflict(std::uint32_t /*row*/, std::uint32_t evictor) override { evictors.push_back(evictor); }
  void add_accesses(std::uint32_t /*row*/, std::uint64_t count, std::uint32_t /*size*/) override { accesses_ += count; }
  std::uint64_t accesses() {
    for (std::uint32_t site = 0; site < 64; ++site) settle(site);
    return accesses_;
  }

  void touch(std::uint64_t offset, unsigned core = 0, bool writes = false, std::uint32_t site = 1,
             std::uint32_t size = 4) {
    const Access access{kBase + offset, Access::tag_of(site, size, writes)};
    model.run(core, {&access, 1});
    model.flush();
  }
  void sweep(std::uint64_t count, std::uint64_t stride) {
    for (std::uint64_t i = 0; i < count; ++i) touch(i * stride);
  }

  std::vector<Miss> take_misses() {
    model.flush();
    return std::exchange(misses_, {});
  }
  MissCounts take_counts() {
    MissCounts counts;
    for (const Miss& miss : take_misses()) counts.add(miss.outcome, 1);
    return counts;
  }

  CpuModel model;
  std::vector<std::uint32_t> evictors;
  std::uint64_t longest_repeat = 0;

 private:
  std::uint64_t accesses_ = 0;
  std::vector<Miss> misses_;
};

// An LRU cache as a textbook has it.
class PlainCache {
 public:
  PlainCache(std::uint64_t sets, std::size_t ways) : ways_(ways), sets_(sets) {}

  bool remove(std::uint64_t line) { return sets_[line % sets_.size()].remove(line) != 0; }
  bool access(std::uint64_t line) {
    const bool hit = remove(line);
    std::list<std::uint64_t>& set = sets_[line % sets_.size()];
    set.push_front(line);
    victim = set.size() > ways_ ? set.back() : 0;
    if (victim != 0) set.pop_back();
    return hit;
  }

  std::uint64_t victim = 0;

 private:
  std::size_t ways_;
  std::vector<std::list<std::uint64_t>> sets_;
};

using Outcome = std::tuple<std::uint64_t, int, int, int>;  // Line, cause, source, TLB misses.

class PlainModel {
 public:
  explicit PlainModel(const device::Cpu& cpu) : cpu_(cpu), fully_associative_(1, cpu.l1().lines()) {
    for (const auto& cache : cpu.caches) caches_.emplace_back(cache.sets(), cache.ways);
    for (const auto& tlb : cpu.tlbs) tlbs_.emplace_back(tlb.entries / tlb.ways, tlb.ways);
  }

  void access(std::uint64_t address, std::uint32_t size) {
    ++accesses;
    for (std::uint64_t line = address / cpu_.l1().line; line <= (address + size - 1) / cpu_.l1().line; ++line) {
      const bool recent = fully_associative_.access(line), seen = !seen_.insert(line).second;
      if (caches_[0].access(line)) continue;
      std::size_t tlb_misses = 0;
      while (tlb_misses < tlbs_.size() && !tlbs_[tlb_misses].access(line * cpu_.l1().line / cpu_.pages.size))
        ++tlb_misses;
      const Cause cause = !seen ? Cause::cold : recent ? Cause::conflict : Cause::capacity;
      outcomes.emplace_back(line, static_cast<int>(cause), fetch(line * cpu_.l1().line), tlb_misses);
    }
  }

  std::vector<Outcome> outcomes;
  std::uint64_t accesses = 0;

 private:
  std::size_t fetch(std::uint64_t address) {
    const auto is_exclusive = [&](std::size_t level) { return cpu_.caches[level].inclusion == Inclusion::exclusive; };
    for (std::size_t level = 1; level < caches_.size(); ++level) caches_[level].victim = 0;
    std::size_t source = 1;
    for (; source < caches_.size(); ++source) {
      const std::uint64_t line = address / cpu_.caches[source].line;
      if (is_exclusive(source) ? caches_[source].remove(line) : caches_[source].access(line)) break;
    }
    for (std::size_t level = 1; level < caches_.size(); ++level) {
      if (is_exclusive(level) && caches_[level - 1].victim != 0) caches_[level].access(caches_[level - 1].victim);
    }
    return source;
  }

  device::Cpu cpu_;
  std::vector<PlainCache> caches_, tlbs_;
  PlainCache fully_associative_;
  std::set<std::uint64_t> seen_;
};

class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}
  std::uint64_t below(std::uint64_t bound) { return engine_() % bound; }
  std::uint32_t one_of(std::initializer_list<std::uint32_t> values) { return values.begin()[below(values.size())]; }

 private:
  std::mt19937_64 engine_;
};

device::Cpu random_cpu(Random& random) {
  device::Cpu cpu = small_cpu();
  cpu.caches.resize(random.one_of({1, 2, 3, 3}));
  std::uint32_t line = random.one_of({16, 32, 64, 64, 128});
  std::uint64_t sets = random.one_of({1, 3, 4, 16, 32});
  for (device::CacheLevel& cache : cpu.caches) {
    const bool outer = &cache != &cpu.caches.front();
    if (outer && random.below(3) == 0) {
      cache.inclusion = Inclusion::exclusive;
    } else if (outer && random.below(3) == 0) {
      line = std::min(2 * line, 256U);
    }
    cache.line = line;
    cache.ways = random.one_of({1, 2, 4, 5, 8, 8, 12, 16, 20, 40});
    cache.size = sets * cache.ways * line;
    sets *= random.one_of({2, 3, 4});
  }
  cpu.tlbs[0].entries = cpu.tlbs[0].ways = random.one_of({1, 4, 10, 72});
  return cpu;
}

void run_random_loop(Random& random, std::uint64_t span, Machine& machine, PlainModel& plain) {
  std::vector<Stream> streams(1 + random.below(1 + random.below(20)));
  // Streams that start in one set and keep together may fill it within an iteration.
  const std::uint64_t unit = random.one_of({4, 4, 512, 2048});
  const std::uint32_t common_stride = random.one_of({0, 4, 8, 32});
  for (Stream& stream : streams) {
    const std::int64_t stride = common_stride != 0 && random.below(4) != 0
                                    ? common_stride
                                    : random.one_of({0, 1, 4, 4, 8, 16, 24, 32, 64, 256, 4096});
    const std::uint32_t size = random.one_of({1, 4, 4, 8, 32});
    stream = {kBase + random.below(span) / unit * unit + 4 * random.below(40), Access::tag_of(2, size, false),
              random.below(4) == 0 ? -stride : stride};
  }
  const std::uint64_t iterations = 1 + random.below(400);
  for (std::uint64_t i = 0; i < iterations; ++i) {
    for (const Stream& stream : streams) plain.access(stream.address + i * stream.stride, (stream.tag & 0xff) + 1);
  }
  const std::uint64_t first_part = random.below(iterations + 1);
  machine.model.run_loop(0, streams, first_part);
  machine.model.run_loop(0, streams, iterations - first_part);
}

void run_random_accesses(Random& random, std::uint64_t span, Machine& machine, PlainModel& plain) {
  // The last unit makes lines collide in the model's own hash table.
  const std::uint64_t unit = random.one_of({1, 64, 1024, 64U << 25});
  std::vector<Access> accesses(random.below(1500));
  for (Access& access : accesses) {
    const std::uint64_t place = random.below(1 + random.below(span)) / std::min<std::uint64_t>(unit, 64) % 16384;
    access = {kBase + place * unit, Access::tag_of(1, random.one_of({1, 4, 8, 64, 256}), random.below(2))};
    plain.access(access.address, access.size());
  }
  EXPECT_EQ(machine.model.run(0, accesses), accesses.size());
}

// The records of a loop nest that moves along rows, as an instrumented program would write them.
std::vector<Access> random_nest(Random& random, std::uint64_t span, const auto& visit) {
  std::vector<Stream> streams(1 + random.below(5));
  std::vector<std::uint32_t> steps;
  for (Stream& stream : streams) {
    const auto site = static_cast<std::uint32_t>(3 + steps.size());
    const std::int64_t stride = random.one_of({0, 4, 96, 256, 256, 1024, 1088, 4096});
    stream = {kBase + random.below(span) / 4 * 4, Access::tag_of(site, random.one_of({4, 4, 8}), false), stride};
    steps.push_back(stride == 4 && random.below(8) != 0 ? 0 : random.one_of({0, 4, 4}));
  }
  const std::uint64_t iterations = 1 + random.below(1 + random.below(150));
  const std::uint32_t result_step = random.one_of({0, 4, 4, 64});
  std::vector<Access> records;
  for (std::uint64_t column = random.below(40); column > 0; --column) {
    records.push_back(Loop::head(iterations, streams.size()));
    for (const Stream& stream : streams) {
      records.push_back({stream.address, stream.tag});
      records.push_back({static_cast<std::uint64_t>(stream.stride), 0});
    }
    for (std::uint64_t i = 0; i < iterations; ++i) {
      for (const Stream& stream : streams) visit(stream.address + i * stream.stride, (stream.tag & 0xff) + 1);
    }
    for (std::size_t i = 0; i < streams.size(); ++i) streams[i].address += steps[i];
    records.push_back({kBase + column * result_step, Access::tag_of(1, 4, true)});
    visit(records.back().address, 4);
  }
  return records;
}

void run_records(Random& random, std::span<const Access> records, Machine& machine) {
  while (!records.empty()) {
    records = records.subspan(machine.model.run_with_loops(0, records, 1 + random.below(20000)).records);
  }
}

void run_random_nest(Random& random, std::uint64_t span, Machine& machine, PlainModel& plain) {
  machine.model.set_concurrent(false);
  const auto visit = [&](std::uint64_t address, std::uint32_t size) { plain.access(address, size); };
  run_records(random, random_nest(random, span, visit), machine);
}

TEST(CpuModel, AgreesWithAPlainModelOnEveryMiss) {
  unsigned with_repeats = 0;
  const std::vector<std::int64_t> instruction_sets = hwy::SupportedAndGeneratedTargets();
  for (unsigned seed = 0; seed < 150; ++seed) {
    hwy::SetSupportedTargetsForTest(instruction_sets[seed % instruction_sets.size()]);
    Random random(seed);
    const device::Cpu cpu = random_cpu(random);
    Machine machine(cpu);
    PlainModel plain(cpu);
    for (int phase = 0; phase < 16; ++phase) {
      // Working sets near the cache's size are where classing is hardest.
      const std::uint64_t span = cpu.l1().size * random.one_of({1, 2, 3, 4, 6, 40}) / 2 + 1;
      machine.model.set_concurrent(random.below(4) == 0);
      std::array{run_random_loop, run_random_accesses, run_random_nest}[random.below(3)](random, span, machine, plain);
    }
    const std::vector<Miss> misses = machine.take_misses();
    ASSERT_EQ(machine.accesses(), plain.accesses) << "seed " << seed;
    ASSERT_EQ(misses.size(), plain.outcomes.size()) << "seed " << seed;
    for (std::size_t i = 0; i < misses.size(); ++i) {
      const auto [line, site, miss] = misses[i];
      ASSERT_EQ(Outcome(line, static_cast<int>(outcome::cause(miss)), outcome::source(miss), outcome::tlb_misses(miss)),
                plain.outcomes[i])
          << "seed " << seed << ", miss " << i;
    }
    with_repeats += machine.longest_repeat > 1;
  }
  hwy::SetSupportedTargetsForTest(0);
  EXPECT_GT(with_repeats, 30);
}

// The plain model has no prefetcher and no random replacement.
TEST(CpuModel, ALoopNestMissesAsItsAccessesDoOneByOne) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    Random random(seed);
    device::Cpu cpu = random_cpu(random);
    cpu.prefetch = {.streams = random.one_of({2, 32}), .max_stride = 2048, .by_instruction = random.below(2) == 0};
    cpu.pages.physical_indexing = true;
    if (random.below(4) == 0) cpu.caches[0].replacement = Replacement::random;
    Machine nested(cpu), flat(cpu);
    for (int phase = 0; phase < 6; ++phase) {
      const std::vector<Access> records = random_nest(random, 1 << 16, [](std::uint64_t, std::uint32_t) {});
      run_records(random, records, nested);
      for (const Access* next = records.data(); next != records.data() + records.size(); ++next) {
        const Loop loop = Loop::at(next);
        std::vector<Stream> streams(loop.streams.begin(), loop.streams.end());
        flat.model.run_loop(0, streams, loop.iterations);
        flat.model.run(0, {next += loop.records(), 1});
      }
    }
    ASSERT_TRUE(nested.take_misses() == flat.take_misses()) << "seed " << seed;
  }
}

TEST(CpuModel, ClassesMissesExactlyUnderRandomReplacement) {
  device::Cpu cpu = small_cpu();
  cpu.caches[0].replacement = Replacement::random;
  Machine machine(cpu);
  PlainCache fully_associative(1, cpu.l1().lines());
  Random random(1);
  for (int i = 0; i < 50000; ++i) {
    const std::uint64_t line = 1 + random.below(1 + random.below(3 * cpu.l1().lines()));
    const bool recent = fully_associative.access(line);
    machine.touch(line * 64);
    for (const Miss& miss : machine.take_misses()) ASSERT_EQ(miss.cause() == Cause::conflict, recent) << i;
  }
}

TEST(CpuModel, RandomReplacementKeepsPartOfACycleThatLruLoses) {
  device::Cpu cpu = small_cpu();
  const auto misses = [&] {
    Machine machine(cpu);
    for (int round = 0; round < 2000; ++round) machine.sweep(5, 1024);
    return static_cast<double>(machine.take_misses().size());
  };
  EXPECT_EQ(misses(), 10000);
  cpu.caches[0].replacement = Replacement::random;
  // The one absent line is 1 to 4 accesses ahead, so there is a miss every 2.5.
  EXPECT_NEAR(misses(), 4000, 150);
}

TEST(CpuModel, ScatteredPagesSpreadAColumnOnlyWhereAWayExceedsAPage) {
  device::Cpu cpu = small_cpu();
  cpu.pages.physical_indexing = true;
  const auto sets_used = [&] {
    Machine machine(cpu);
    std::set<std::uint32_t> sets;
    for (std::uint64_t row = 0; row < 64; ++row) sets.insert(machine.model.l1_set_of(kBase + row * 16384));
    return sets.size();
  };
  EXPECT_EQ(sets_used(), 1);
  cpu.caches[0].size = 65536;
  EXPECT_EQ(sets_used(), 4);
  cpu.pages.placement = device::Placement::contiguous;
  EXPECT_EQ(sets_used(), 1);
}

TEST(CpuModel, NamesTheSiteThatEvicted) {
  Machine machine(small_cpu());
  machine.touch(0, 0, false, 7);
  for (std::uint32_t way = 1; way <= 4; ++way) machine.touch(way * 1024, 0, false, 10 + way);
  machine.touch(0, 0, false, 7);
  const Miss last = machine.take_misses().back();
  EXPECT_EQ(last.cause(), Cause::conflict);
  EXPECT_THAT(machine.evictors, ElementsAre(14));
}

TEST(CpuModel, AnInclusiveLevelTakesBackALineThatL1StillUses) {
  const auto misses_of_hot_line = [](Inclusion inclusion) {
    device::Cpu cpu = small_cpu();
    cpu.caches[1].inclusion = inclusion;
    Machine machine(cpu);
    for (std::uint64_t i = 1; i <= 12; ++i) {
      machine.touch(0, 0, false, 2);
      machine.touch(i * cpu.caches[1].way_size());
    }
    return std::ranges::count(machine.take_misses(), 2U, &Miss::site);
  };
  EXPECT_EQ(misses_of_hot_line(Inclusion::non_inclusive), 1);
  EXPECT_EQ(misses_of_hot_line(Inclusion::inclusive), 2);
}

TEST(CpuModel, PrefetchesShortStridesAndMakesThemCheap) {
  device::Cpu cpu = small_cpu();
  cpu.prefetch = {.streams = 2, .max_stride = 256, .in_flight = 10};
  const auto sweep = [&](std::uint64_t stride) {
    Machine machine(cpu);
    machine.sweep(640, stride);
    return machine.take_counts();
  };
  const MissCounts stream = sweep(64), column = sweep(512);
  EXPECT_EQ(stream.total(), 640);
  EXPECT_EQ(stream.prefetched(), 620);  // Each page trains it anew.
  EXPECT_EQ(stream.demand_misses(2), 20);
  EXPECT_EQ(stream.lines_read(2), 640);
  EXPECT_EQ(column.prefetched(), 0);
  EXPECT_EQ(stream.stalls(cpu, {}).by_cause[0], 620 * 20 + 20 * 100);
  EXPECT_EQ(column.stalls(cpu, {}).by_cause[0], 640 * 100);
  EXPECT_EQ(column.stalls(cpu, {.near = 1, .far = 1}).by_cause[0], 640 * 200);
}

TEST(CpuModel, LosesStreamsBeyondItsNumberUnlessItFollowsInstructions) {
  device::Cpu cpu = small_cpu();
  cpu.prefetch = {.streams = 2, .max_stride = 256, .in_flight = 10};
  const auto prefetched = [&] {
    Machine machine(cpu);
    for (std::uint32_t i = 0; i < 3 * 64; ++i) machine.touch(i % 3 * 8192 + i / 3 * 64, 0, false, i % 3);
    return machine.take_counts().prefetched();
  };
  EXPECT_EQ(prefetched(), 0);
  cpu.prefetch.by_instruction = true;
  EXPECT_EQ(prefetched(), 3 * 62);
}

TEST(CpuModel, HugePagesCoverOnlyTheWholeOnesInARange) {
  const device::Cpu cpu = small_cpu();
  Machine machine(cpu);
  machine.model.use_huge_pages({kBase, 3 << 20});
  machine.sweep(768, 4096);
  EXPECT_EQ(machine.take_counts().page_walks(cpu), 1 + 256);
}

MissCounts take_turns(std::uint64_t first, bool first_writes, std::uint64_t second, bool second_writes) {
  Machine machine(small_cpu());
  machine.model.set_concurrent(true);
  for (int round = 0; round < 100; ++round) {
    machine.touch(first, 0, first_writes);
    machine.touch(second, 1, second_writes);
  }
  return machine.take_counts();
}

std::vector<std::uint64_t> sharing(const MissCounts& counts) {
  return {counts.of(Cause::true_sharing), counts.of(Cause::false_sharing)};
}

TEST(Coherence, TellsFalseSharingFromTrueByTheBytes) {
  EXPECT_THAT(sharing(take_turns(0, true, 4, true)), ElementsAre(0, 198));
  EXPECT_THAT(sharing(take_turns(0, true, 0, true)), ElementsAre(198, 0));
  EXPECT_THAT(sharing(take_turns(0, true, 2, true)), ElementsAre(198, 0));
  EXPECT_THAT(sharing(take_turns(0, true, 60, false)), ElementsAre(0, 99));
  EXPECT_THAT(sharing(take_turns(0, true, 0, false)), ElementsAre(99, 0));
  EXPECT_EQ(take_turns(0, true, 64, true).total(), 2);
  EXPECT_EQ(take_turns(0, false, 0, false).total(), 2);
}

TEST(Coherence, CoresShareOnlyTheSharedLevels) {
  Machine machine(small_cpu());
  machine.model.set_concurrent(true);
  machine.touch(0, 0);
  machine.touch(0, 1);
  const std::vector<Miss> misses = machine.take_misses();
  ASSERT_EQ(misses.size(), 2);
  EXPECT_EQ(outcome::source(misses[0].outcome), 3);
  EXPECT_EQ(outcome::source(misses[1].outcome), 2);
  EXPECT_EQ(misses[1].cause(), Cause::cold);
}

}  // namespace
}  // namespace stridescope::memory
