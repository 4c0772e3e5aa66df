#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <list>
#include <map>
#include <random>
#include <set>

#include "memory/gpu/banks.hpp"
#include "memory/gpu/coalescer.hpp"
#include "memory/gpu/l2.hpp"
#include "support/bits.hpp"

namespace stridescope::memory {
namespace {

constexpr std::int64_t kInactive = INT64_MIN;

struct Lanes {
  LanePattern pattern{.shape = LanePattern::Shape::scattered};
  std::uint64_t base = 0;
};

Lanes lanes_at(const std::function<std::int64_t(unsigned)>& address_of, unsigned count = 32) {
  Lanes lanes;
  for (unsigned lane = 0; lane < count; ++lane) {
    const std::int64_t address = address_of(lane);
    if (address == kInactive) continue;
    if (lanes.pattern.lanes == 0) lanes.base = address;
    lanes.pattern.lanes |= 1ULL << lane;
    lanes.pattern.offsets[lane] = address - static_cast<std::int64_t>(lanes.base);
  }
  return lanes;
}

Lanes random_lanes(std::mt19937& random, unsigned width, unsigned count) {
  const std::uint64_t span = 1ULL << random() % 14;
  return lanes_at(
      [&](unsigned lane) -> std::int64_t {
        return lane != 5 && random() % 4 == 0 ? kInactive : random() % span * width;
      },
      count);
}

TEST(Coalescer, AgreesWithSetsOfBytes) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const unsigned width = 1U << trial % 5;
    const Lanes lanes = random_lanes(random, width, trial % 2 == 0 ? 32 : 64);
    std::map<std::uint64_t, std::set<unsigned>> bytes_by_line;
    std::map<std::uint64_t, unsigned> lanes_by_address, passes_by_line;
    for (const unsigned lane : SetBits(lanes.pattern.lanes)) {
      const std::uint64_t address = lanes.base + lanes.pattern.offsets[lane];
      for (unsigned byte = 0; byte < width; ++byte) bytes_by_line[address / 128].insert(address % 128 + byte);
      passes_by_line[address / 128] = std::max(passes_by_line[address / 128], ++lanes_by_address[address]);
    }
    Footprint footprint;
    coalesce(lanes.pattern, lanes.base, width, footprint);
    count_atomic_passes(lanes.pattern, lanes.base, footprint);
    ASSERT_EQ(footprint.line_count, bytes_by_line.size());
    ASSERT_EQ(footprint.addresses, lanes_by_address.size());
    for (const LineTouch& touch : footprint.lines()) {
      const std::uint64_t line = lanes.base / 128 + touch.line;
      unsigned sectors = 0;
      for (const unsigned byte : bytes_by_line.at(line)) sectors |= 1U << byte / 32;
      ASSERT_EQ(touch.sectors, sectors);
      ASSERT_EQ(touch.bytes, bytes_by_line.at(line).size());
      ASSERT_EQ(touch.passes, passes_by_line.at(line));
    }
  }
}

TEST(Coalescer, TheIdealFollowsWidthAndActiveLanes) {
  const auto ideal = [](const Lanes& lanes, unsigned width) {
    Footprint footprint;
    coalesce(lanes.pattern, lanes.base, width, footprint);
    return std::pair(footprint.sectors, footprint.ideal_sectors);
  };
  EXPECT_EQ(ideal(lanes_at([](unsigned lane) { return 4 * lane + 4; }), 4), std::pair(5U, 4U));
  EXPECT_EQ(ideal(lanes_at([](unsigned lane) { return 16 * lane; }), 16), std::pair(16U, 16U));
  EXPECT_EQ(ideal(lanes_at([](unsigned) { return 64; }), 4), std::pair(1U, 1U));
  EXPECT_EQ(ideal(lanes_at([](unsigned lane) { return 4096 * lane; }, 3), 4), std::pair(3U, 1U));
}

TEST(Coalescer, LocalMemoryInterleavesThreadsByWord) {
  Footprint footprint;
  coalesce_local(lanes_at([](unsigned) { return 48; }).pattern, 48, 16, 32, footprint);
  EXPECT_EQ(footprint.line_count, 4);
  EXPECT_EQ(footprint.sectors, 16);
  coalesce_local(lanes_at([](unsigned lane) { return 4 * (31 - lane); }).pattern, 124, 4, 32, footprint);
  EXPECT_EQ(footprint.sectors, 32);
  EXPECT_EQ(footprint.ideal_sectors, 4);
}

// The cycles are those of "l1 width 4" in validation/h200/mechanisms.txt.
TEST(Coalescer, LookUpsTakeWhatTheCardTakes) {
  for (const auto& [stride, cycles] : std::map<unsigned, unsigned>{{4, 1}, {24, 2}, {132, 8}, {260, 8}, {4100, 8}}) {
    Footprint footprint;
    coalesce(lanes_at([stride](unsigned lane) { return stride * lane; }).pattern, 0, 4, footprint);
    EXPECT_EQ(tag_passes(footprint, 4), cycles) << stride;
  }
}

TEST(Banks, AWordWideAccessTakesTheMostWordsOfAnyBank) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 2000; ++trial) {
    const unsigned width = 1U << trial % 3;
    const Lanes lanes = random_lanes(random, width, 32);
    std::array<std::multiset<std::uint64_t>, 32> words;
    for (const unsigned lane : SetBits(lanes.pattern.lanes)) {
      const std::uint64_t word = (lanes.base + lanes.pattern.offsets[lane]) / 4;
      words[word % 32].insert(word);
    }
    std::size_t distinct = 0, all = 0;
    for (const auto& bank : words) {
      distinct = std::max(distinct, std::set(bank.begin(), bank.end()).size());
      all = std::max(all, bank.size());
    }
    ASSERT_EQ(bank_passes(lanes.pattern, lanes.base, width, {}).wavefronts, distinct);
    ASSERT_EQ(bank_passes(lanes.pattern, lanes.base, width, {.broadcasts = false}).wavefronts, all);
  }
}

TEST(Banks, AnAtomicTakesATurnForEachLaneOfItsBusiestAddress) {
  std::mt19937 random(4);
  for (int trial = 0; trial < 2000; ++trial) {
    const Lanes lanes = random_lanes(random, 4, trial % 2 == 0 ? 32 : 64);
    std::multiset<std::int64_t> offsets;
    std::size_t most = 0;
    for (const unsigned lane : SetBits(lanes.pattern.lanes)) {
      most = std::max(most, offsets.count(*offsets.insert(lanes.pattern.offsets[lane])));
    }
    ASSERT_EQ(most_lanes_on_one_address(lanes.pattern), most);
  }
}

// The wavefronts of loads and stores of 8 and 16 bytes that the card counted for wide_banks.cu.
TEST(Banks, WideAccessesTakeWhatTheCardTakes) {
  using Slot = std::function<std::int64_t(unsigned)>;
  const std::vector<std::pair<Slot, std::array<unsigned, 4>>> cases = {
      {[](unsigned lane) { return lane < 8 ? lane : kInactive; }, {1, 1, 1, 1}},
      {[](unsigned lane) { return lane % 2 == 0 ? lane / 2 : kInactive; }, {1, 2, 2, 4}},
      {[](unsigned lane) { return lane / 2; }, {1, 2, 2, 4}},
      {[](unsigned lane) { return lane % 8; }, {2, 4, 2, 4}},
      {[](unsigned lane) { return lane / 16 * 32; }, {2, 2, 2, 4}},
      {[](unsigned lane) { return lane % 8 * 16 + lane / 8; }, {16, 32, 16, 32}}};
  for (const auto& [slot_of, expected] : cases) {
    std::array<unsigned, 4> wavefronts{};
    for (unsigned kind = 0; kind < 4; ++kind) {
      const unsigned width = 8U << kind % 2;
      const Lanes lanes =
          lanes_at([&](unsigned lane) { return slot_of(lane) == kInactive ? kInactive : slot_of(lane) * width; });
      wavefronts[kind] = bank_passes(lanes.pattern, lanes.base, width, {.pairs_lanes = kind < 2}).wavefronts;
    }
    EXPECT_EQ(wavefronts, expected);
  }
}

TEST(Banks, AWavefrontOf64IsServedInHalves) {
  const Lanes lanes = lanes_at([](unsigned lane) { return 8 * lane; }, 64);
  const BankPasses passes = bank_passes(lanes.pattern, 0, 4, {});
  EXPECT_EQ(passes.wavefronts, 4);
  EXPECT_EQ(passes.ideal, 2);
}

TEST(LineTable, ASetEvictsWhatAPlainListWould) {
  std::mt19937 random(3);
  LineTable<std::uint32_t> table;
  for (int launch = 0; launch < 3; ++launch) {
    table.reset(16);
    std::list<std::uint32_t> recent;
    for (int step = 0; step < 20000; ++step) {
      const std::uint32_t line = 1 + random() % (step % 2 == 0 ? 20 : 3000);
      const bool held = std::erase(recent, line) != 0;
      recent.push_front(line);
      if (recent.size() > 16) recent.pop_back();
      ASSERT_EQ(std::exchange(table.touch(line), line), held ? line : 0);
    }
  }
}

TEST(LineTable, HoldsARangeOrAPowerOfTwoStrideThatFits) {
  for (const std::uint32_t stride : {1, 32, 1024}) {
    LineTable<bool> table;
    table.reset(1792);
    for (std::uint32_t i = 0; i < 1400; ++i) table.touch(i * stride) = true;
    for (std::uint32_t i = 0; i < 1400; ++i) ASSERT_TRUE(table.touch(i * stride)) << stride;
  }
}

struct Weighted {
  std::uint8_t grams;

  std::uint64_t weight() const { return grams; }
};

// With a line to an epoch the order is exact. The run is long enough to renumber the epochs and to reuse pages.
TEST(RecencyTable, EvictsWhatAPlainListWould) {
  std::mt19937 random(5);
  RecencyTable<Weighted> table;
  for (int launch = 0; launch < 2; ++launch) {
    table.reset(40);
    std::list<std::uint32_t> recent;
    const auto grams_of = [](std::uint32_t line) { return static_cast<std::uint8_t>(1 + line % 200); };
    for (int step = 0; step < 100000; ++step) {
      const std::uint32_t line = random() % (step % 2 == 0 ? 20 : 3000000) + (step % 3 == 0 ? 1U << 31 : 0);
      const bool held = std::erase(recent, line) != 0;
      recent.push_front(line);
      std::uint64_t evicted = 0;
      if (recent.size() > 40) evicted = grams_of(recent.back()), recent.pop_back();
      ASSERT_EQ(table.touch(line, [&](Weighted& entry) { return std::exchange(entry.grams, grams_of(line)); }),
                held ? grams_of(line) : 0);
      ASSERT_EQ(table.take_evicted_weight(), evicted);
    }
  }
}

TEST(RecencyTable, KeepsColdLinesHoweverLongHotOnesAreUsed) {
  RecencyTable<Weighted> table;
  table.reset(2048);
  const auto was_held = [&](std::uint32_t line) {
    return table.touch(line, [](Weighted& entry) { return std::exchange(entry.grams, 1); }) != 0;
  };
  for (std::uint32_t line = 0; line < 2000; ++line) was_held(line);
  for (std::uint32_t step = 0; step < 600000; ++step) was_held(step % 100);
  for (std::uint32_t line = 0; line < 2000; ++line) ASSERT_TRUE(was_held(line)) << line;
}

TEST(SectoredLine, OnlyOtherMembersOfTheGroupWaitForASector) {
  SectoredLine line{};
  line.fetch({1, 0}, 0b0011);
  EXPECT_FALSE(line.waits({1, 0}, 0b0001));
  EXPECT_TRUE(line.waits({1, 1}, 0b0001));
  EXPECT_FALSE(line.waits({1, 1}, 0b0001));
  EXPECT_TRUE(line.waits({1, 1}, 0b0010));
  EXPECT_FALSE(line.waits({2, 2}, 0b0011));
}

class L2 : public testing::Test {
 protected:
  static constexpr std::uint32_t kLines = 8192;

  L2() { cache_.reset({kLines * kLineBytes, 2, 64, 0.5, 0.125}); }

  // The sectors that come from DRAM when SMs on these sides each read the lines.
  unsigned read(std::uint32_t lines, std::uint8_t sides, SectorMask sectors = 0xf) {
    GpuL2::Traffic traffic;
    for (std::uint32_t line = 0; line < lines; ++line) {
      for (std::uint8_t sm = 0; sm < sides; ++sm) cache_.read({0, sm}, line, sectors, traffic);
    }
    return traffic.sectors_read;
  }

  unsigned write(std::uint32_t lines, unsigned bytes, unsigned times = 1) {
    GpuL2::Traffic traffic;
    for (std::uint32_t line = 0; line < lines * times; ++line) cache_.write(0, line / times, 0xf, bytes, traffic);
    return traffic.sectors_read;
  }

  GpuL2 cache_;
};

TEST_F(L2, FetchesTwoSectorsForOne) { EXPECT_EQ(read(100, 1, 0b0100), 200); }

TEST_F(L2, DataThatBothSidesReadTakesTwiceItsSize) {
  EXPECT_EQ(read(kLines * 4 / 10, 2), kLines * 4 / 10 * 4);
  EXPECT_EQ(read(kLines * 4 / 10, 2), 0);
  read(kLines * 7 / 10, 2);
  EXPECT_EQ(read(kLines * 7 / 10, 2), kLines * 7 / 10 * 4);
}

TEST_F(L2, WritesBackOnlyWhatItCannotKeepDirty) {
  EXPECT_EQ(write(kLines / 4, 128), 0);
  EXPECT_EQ(cache_.take_written_back(), 0);
  write(4 * kLines, 128);
  EXPECT_NEAR(cache_.take_written_back(), 3.5 * kLines * 4, 0.3 * kLines * 4);
}

TEST_F(L2, FetchesTheRestOfSectorsThatStoresNeverCover) { EXPECT_NEAR(write(kLines, 64), 3.5 * kLines, 64); }

TEST_F(L2, FetchesNothingForSectorsThatStoresCoverInTurn) { EXPECT_EQ(write(kLines, 64, 2), 0); }

}  // namespace
}  // namespace stridescope::memory
