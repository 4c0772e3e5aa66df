// Feeds the checker made-up events, and compares it with a model that keeps every access and a full vector clock.
#include "analysis/gpu/checks/race_checker.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include "analysis/gpu/array_names.hpp"
#include "analysis/gpu/checks/clock.hpp"
#include "support/bits.hpp"

namespace stridescope::analysis {
namespace {

using engine::AccessKind;
using engine::LaneMask;
using engine::Space;

constexpr unsigned kBlocks = 2, kWarps = 2, kLanes = 32, kThreads = kBlocks * kWarps * kLanes;
constexpr LaneMask kAllLanes = low_bits(kLanes);

TEST(Clock, JoinsAsAMapOfMaximaDoes) {
  std::mt19937 random(1);
  using Times = std::map<std::pair<std::uint64_t, std::uint32_t>, checks::Time>;
  std::vector<std::pair<checks::Clock, Times>> clocks(8);
  for (int step = 0; step < 2000; ++step) {
    auto& [clock, times] = clocks[random() % clocks.size()];
    if (random() % 3 == 0) {
      const auto& [other, other_times] = clocks[random() % clocks.size()];
      clock.join(other);
      for (const auto& [key, time] : other_times) times[key] = std::max(times[key], time);
    } else {
      const std::uint64_t block = std::uint64_t{random() % 12} << random() % 3 * 15;
      const std::uint32_t warp = random() % 3, time = 1 + random() % (step + 1);
      clock.join(checks::Clock::of_lanes(block, warp, 0b100, time));
      times[{block, warp}] = std::max(times[{block, warp}], time);
    }
    for (const auto& [key, time] : times) {
      ASSERT_TRUE(clock.covers({key.first, key.second, 2}, time - 1));
      ASSERT_FALSE(clock.covers({key.first, key.second, 2}, time));
      ASSERT_FALSE(clock.covers({key.first, key.second, 1}, 0));
    }
  }
}

class Reference {
 public:
  Reference() {
    for (unsigned thread = 0; thread < kThreads; ++thread) clocks_[thread][thread] = 1;
  }

  void access(unsigned thread, std::uint64_t byte, AccessKind kind) {
    for (const Past& past : bytes_[byte]) {
      const bool conflict = past.kind != kind || kind == AccessKind::store;
      racy_ |= conflict && clocks_[thread][past.thread] < past.time;
    }
    bytes_[byte].push_back({thread, clocks_[thread][thread], kind});
  }

  void meet(const std::vector<unsigned>& threads) {
    std::array<unsigned, kThreads> joined{};
    for (unsigned thread : threads) {
      for (unsigned i = 0; i < kThreads; ++i) joined[i] = std::max(joined[i], clocks_[thread][i]);
    }
    for (unsigned thread : threads) {
      clocks_[thread] = joined;
      ++clocks_[thread][thread];
    }
  }

  bool racy() const { return racy_; }

 private:
  struct Past {
    unsigned thread, time;
    AccessKind kind;
  };

  std::vector<std::array<unsigned, kThreads>> clocks_{kThreads};
  std::map<std::uint64_t, std::vector<Past>> bytes_;
  bool racy_ = false;
};

// A launch of a kernel with a load, a store and an atomic, whose events the test makes up.
class Script {
 public:
  explicit Script(Space space) : space_(space), allocation_(memory_.allocate(1 << 16, engine::MemoryKind::device)) {
    for (AccessKind kind : {AccessKind::load, AccessKind::store, AccessKind::atomic}) {
      kernel_.sites.push_back({.access = kind, .space = space, .width = 4});
    }
    kernel_.sites.back().order = engine::Order::relaxed;
    kernel_.basic_blocks = {{0, 3, {}}};
    kernel_.locations = {{{"k.cu", 1}, {}}};
    launch_ = {.kernel = &kernel_, .memory = &memory_, .grid = {kBlocks}, .block = {kWarps * kLanes}, .sms = kBlocks};
    checker_.emplace(launch_);
    for (unsigned block = 0; block < kBlocks; ++block) {
      blocks_[block] = {.index = block, .sm = block, .warps = kWarps};
      checker_->observer(0).block_started(blocks_[block]);
    }
  }

  void access(unsigned block, unsigned warp, AccessKind kind, unsigned width, LaneMask lanes,
              const std::array<std::uint64_t, kLanes>& offsets) {
    const unsigned first = std::countr_zero(lanes);
    memory::LanePattern pattern{.id = ++patterns_, .lanes = lanes};
    const auto stride = static_cast<std::int64_t>(offsets[1] - offsets[0]);
    bool strided = true;
    std::array<std::byte, kLanes * 16> values{};
    for (unsigned lane : SetBits(lanes)) {
      pattern.offsets[lane] = static_cast<std::int64_t>(offsets[lane] - offsets[first]);
      strided &= pattern.offsets[lane] == stride * (lane - first);
      for (unsigned byte = 0; byte < width; ++byte) {
        const std::uint64_t key = (space_ == Space::shared ? block << 16 : 0) + offsets[lane] + byte;
        reference_.access(thread(block, warp, lane), key, kind);
        // No two stores to a byte agree, so none is merely redundant.
        if (kind == AccessKind::store) values[lane * width + byte] = std::byte{++stores_[key]};
      }
    }
    using Shape = memory::LanePattern::Shape;
    pattern.shape = !strided ? Shape::scattered : (stride == 0 ? Shape::uniform : Shape::strided);
    pattern.stride = strided ? stride : 0;

    const engine::WarpInfo info{&blocks_[block], warp, kAllLanes};
    const bool global = space_ == Space::global;
    checker_->observer(0).access({.warp = &info,
                                  .site = static_cast<std::uint32_t>(kind) - 1,
                                  .kind = kind,
                                  .space = space_,
                                  .width = static_cast<std::uint8_t>(width),
                                  .base = (global ? allocation_->address : 0) + offsets[first],
                                  .pattern = &pattern,
                                  .allocation = global ? allocation_ : nullptr,
                                  .stored = values.data(),
                                  .wrote = lanes});
  }

  void barrier(unsigned block) {
    std::vector<unsigned> threads(kWarps * kLanes);
    std::iota(threads.begin(), threads.end(), thread(block, 0, 0));
    reference_.meet(threads);
    checker_->observer(0).barrier(blocks_[block], 0, low_bits(kWarps), low_bits(kWarps));
  }

  void warp_barrier(unsigned block, unsigned warp, LaneMask lanes) {
    std::vector<unsigned> threads;
    for (unsigned lane : SetBits(lanes)) threads.push_back(thread(block, warp, lane));
    reference_.meet(threads);
    checker_->observer(0).warp_synchronised({&blocks_[block], warp, kAllLanes}, 0, lanes);
  }

  bool racy() const { return reference_.racy(); }
  bool reported() {
    return std::ranges::count(checker_->faults(ArrayNames(launch_)), profile::Rule::data_race, &profile::Fault::rule) >
           0;
  }

 private:
  static unsigned thread(unsigned block, unsigned warp, unsigned lane) {
    return (block * kWarps + warp) * kLanes + lane;
  }

  Space space_;
  engine::DeviceMemory memory_{1 << 20};
  engine::Allocation* allocation_;
  engine::Kernel kernel_;
  engine::Launch launch_;
  std::array<engine::BlockInfo, kBlocks> blocks_;
  std::optional<RaceChecker> checker_;
  Reference reference_;
  std::map<std::uint64_t, std::uint8_t> stores_;
  std::uint64_t patterns_ = 0;
};

void random_access(Script& script, std::mt19937& random, unsigned block) {
  const unsigned width = 1U << random() % 5, stride = std::array{0, 1, 1, 1, 2, 3}[random() % 6];
  const std::uint64_t base = (block * (random() % 4 != 0 ? 2048 : 0) + random() % 200) / width * width;
  const bool scattered = random() % 5 == 0;
  std::array<std::uint64_t, kLanes> offsets{};
  for (unsigned lane = 0; lane < kLanes; ++lane) offsets[lane] = base + width * stride * (scattered ? lane ^ 5 : lane);
  const LaneMask lanes = std::array<LaneMask, 4>{kAllLanes, 0xff00, 1ULL << random() % 32, random() | 1}[random() % 4];
  const auto kind = std::array{AccessKind::load, AccessKind::load, AccessKind::store, AccessKind::atomic}[random() % 4];
  script.access(block, random() % kWarps, kind, width, lanes, offsets);
}

struct Agreement {
  int racy = 0, missed = 0, invented = 0;
};

Agreement compare(Space space, bool warp_barriers) {
  Agreement result;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    std::mt19937 random(seed);
    Script script(space);
    for (int step = 0; step < 12 && !script.racy(); ++step) {
      const unsigned block = random() % kBlocks, choice = random() % 10;
      if (choice < 3) {
        script.barrier(block);
      } else if (choice < 6 && warp_barriers) {
        script.warp_barrier(block, random() % kWarps, std::array{kAllLanes, 0xffffUL, 0xffff00UL}[random() % 3]);
      } else {
        random_access(script, random, block);
      }
    }
    const bool reported = script.reported();
    result.racy += script.racy();
    result.missed += script.racy() && !reported;
    result.invented += !script.racy() && reported;
  }
  return result;
}

TEST(RaceChecker, AgreesWithFullVectorClocks) {
  for (Space space : {Space::shared, Space::global}) {
    for (bool warp_barriers : {false, true}) {
      const Agreement result = compare(space, warp_barriers);
      EXPECT_GT(result.racy, 300);
      EXPECT_LT(result.racy, 1300);
      EXPECT_EQ(result.invented, 0);
      // Two records for each cell are enough unless a warp's barrier gathers just those two.
      EXPECT_LE(result.missed, warp_barriers ? 3 : 0);
    }
  }
}

TEST(RaceChecker, ScatteredStoresAreRememberedHoweverLateTheirRivalComes) {
  for (const AccessKind rival : {AccessKind::load, AccessKind::store}) {
    for (const unsigned block : {0, 1}) {
      Script script(Space::global);
      std::array<std::uint64_t, kLanes> offsets{};
      const auto column = [&](unsigned index) {
        for (unsigned lane = 0; lane < kLanes; ++lane) offsets[lane] = 2048 * (lane ^ index / 2 % 3) + index;
        return offsets;
      };
      for (unsigned index = 0; index < 2048; ++index)
        script.access(0, 0, AccessKind::store, 1, kAllLanes, column(index));
      script.access(block, 0, rival, 1, 1 << 7, column(3));
      EXPECT_EQ(script.reported(), block != 0);
    }
  }
}

TEST(RaceChecker, ACleanPhaseDoesNotVouchForOneWithOtherAddresses) {
  for (unsigned shift : {0, 1}) {
    Script script(Space::shared);
    for (unsigned phase = 0; phase < 4; ++phase) {
      std::array<std::uint64_t, kLanes> own{}, read{};
      for (unsigned lane = 0; lane < kLanes; ++lane) {
        own[lane] = 4 * lane;
        read[lane] = 4 * (lane + (phase == 3 ? shift : 0));
      }
      script.access(0, 0, AccessKind::store, 4, kAllLanes, own);
      script.access(0, 0, AccessKind::load, 4, kAllLanes, read);
      script.barrier(0);
    }
    EXPECT_EQ(script.reported(), shift != 0);
  }
}

}  // namespace
}  // namespace stridescope::analysis
