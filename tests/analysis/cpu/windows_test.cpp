// The schedule of windows, the estimates that are made from them, and the branch predictor that runs in them.
#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <random>
#include <vector>

#include "analysis/cpu/extrapolation.hpp"
#include "analysis/cpu/window_schedule.hpp"
#include "memory/cpu/branch_predictor.hpp"

namespace stridescope::cpu {
namespace {

// Plays the check points of a program, and keeps the books as the model does.
class Program {
 public:
  explicit Program(std::int64_t exact_work) : exact_left_(exact_work) {
    schedule_->start(*this);
    schedule_->meter.threshold = schedule_->threshold();
  }

  // Whether the code after the check point records.
  bool charge(std::uint32_t counter, std::int64_t work, bool divisible = false) {
    Meter& meter = schedule_->meter;
    if ((meter.counters[counter] -= work) >= meter.threshold) return false;
    const bool records =
        schedule_->continues(counter, work, divisible) || schedule_->advance(counter, work, divisible, *this);
    meter.threshold = schedule_->threshold();
    return records;
  }

  const Extrapolation& finish(std::uint32_t counters) {
    schedule_->report_work(*this);
    for (std::uint32_t counter = 0; counter < counters; ++counter)
      books_.add_total(counter, schedule_->total_work(counter));
    return books_;
  }

  void at(std::int64_t offset) { offsets.push_back(offset); }
  void work(std::uint32_t counter, std::int64_t work) { books_.add_recorded(counter, state, work); }
  void phase(Phase phase, std::uint64_t weight) {
    state = {phase, weight, state.windows + (phase == Phase::warming ? 1 : 0)};
    if (phase == Phase::gap) books_.note_gap();
  }
  std::int64_t exact_slice() { return std::exchange(exact_left_, 0); }

  WindowState state;
  std::vector<std::int64_t> offsets;

 private:
  std::int64_t exact_left_;
  std::unique_ptr<WindowSchedule> schedule_ = std::make_unique<WindowSchedule>();
  Extrapolation books_;
};

TEST(Windows, AShortRunIsRecordedWhole) {
  Program program(1000);
  for (int turn = 0; turn < 100; ++turn) EXPECT_TRUE(program.charge(turn % 3, 10));
  EXPECT_FALSE(program.finish(3).is_sampled());
}

TEST(Windows, TotalsAreExactWhateverIsRecorded) {
  std::mt19937 random(1);
  Program program(100'000);
  std::vector<double> totals(20);
  for (int step = 0; step < 200'000; ++step) {
    const std::uint32_t counter = random() % totals.size();
    const bool divisible = counter < 2;
    const std::int64_t work = 1 + random() % (divisible ? 100'000 : 50);
    program.charge(counter, work, divisible);
    totals[counter] += static_cast<double>(work);
  }
  const Extrapolation& books = program.finish(totals.size());
  for (std::uint32_t counter = 0; counter < totals.size(); ++counter)
    EXPECT_EQ(books.total_work(counter), totals[counter]);
  EXPECT_LT(books.recorded_share(), 0.05);
}

TEST(Windows, ALongLoopHasFewWindowsInOrderAllThroughIt) {
  constexpr std::int64_t kWork = std::int64_t{1} << 40;
  Program program(0);
  EXPECT_TRUE(program.charge(0, kWork, true));
  EXPECT_TRUE(std::ranges::is_sorted(program.offsets));
  EXPECT_GT(program.offsets.back(), kWork * 0.95);
  EXPECT_LT(program.state.windows, 1200U);
}

TEST(Windows, AShortPhaseAfterALongOneIsMeasured) {
  Program program(0);
  program.charge(0, 1'000'000'000, true);
  SampledCount misses;
  for (int turn = 0; turn < 50'000; ++turn) {
    if (program.charge(1, 2)) misses.add(program.state, 1);
  }
  EXPECT_NEAR(program.finish(2).estimate(1, misses), 50'000, 1);
}

// The miss rate of one loop drifts and jumps as the run goes on.
TEST(Windows, EstimatesLieWithinTheirUncertainty) {
  constexpr int kRuns = 20, kTurns = 1'000'000, kWork = 500;
  int covered = 0;
  for (int run = 0; run < kRuns; ++run) {
    std::mt19937 random(run);
    Program program(1'000'000);
    SampledCount misses;
    double truth = 0, rate = 0;
    for (int turn = 0; turn < kTurns; ++turn) {
      if (turn % 5000 == 0) rate = 20.0 * turn / kTurns + static_cast<double>(random() % 10);
      truth += rate;
      if (program.charge(run, kWork)) misses.add(program.state, rate);
    }
    const Extrapolation& books = program.finish(kRuns);
    const double estimate = books.estimate(run, misses), uncertainty = uncertainty_of(books.replicates(run, misses));
    EXPECT_NEAR(estimate / truth, 1, 0.05);
    EXPECT_LT(uncertainty, 0.1 * truth);
    covered += std::abs(estimate - truth) <= uncertainty ? 1 : 0;
  }
  EXPECT_GE(covered, kRuns * 4 / 5);
}

double miss_rate(const std::function<bool(int)>& outcome) {
  constexpr int kBranches = 40'000;
  const auto predictor = std::make_unique<memory::BranchPredictor>();
  int missed = 0;
  for (int i = 0; i < 2 * kBranches; ++i) missed += !predictor->predicts(7, outcome(i)) && i >= kBranches ? 1 : 0;
  return 1.0 * missed / kBranches;
}

TEST(BranchPredictor, LearnsPatternsAndGuessesAtRandomData) {
  std::mt19937 random(1);
  EXPECT_EQ(miss_rate([](int) { return false; }), 0);
  EXPECT_EQ(miss_rate([](int i) { return i % 40 != 0; }), 0);
  EXPECT_LT(miss_rate([](int i) { return (0x9b3d5e17U >> i % 31 & 1) != 0; }), 0.001);
  EXPECT_NEAR(miss_rate([&](int) { return random() % 2 == 0; }), 0.5, 0.02);
  EXPECT_NEAR(miss_rate([&](int) { return random() % 10 == 0; }), 0.1, 0.03);
}

}  // namespace
}  // namespace stridescope::cpu
