// Two devices take the same random loops of commands. One runs every launch, and the other skips what it can.
#include "runtime/launching/repeats.hpp"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "engine/fixture.hpp"

namespace stridescope::runtime {
namespace {

using engine::Allocation;
using engine::DeviceMemory;
using engine::MemoryKind;

constexpr unsigned kWords = 64, kBytes = 4 * kWords;
constexpr std::array kKinds = {MemoryKind::device, MemoryKind::device, MemoryKind::device, MemoryKind::device,
                               MemoryKind::managed};
constexpr std::size_t kManaged = 4;

// Each writes through p and reads through q.
const std::vector<std::string> kBodies = {
    "ld.global.u32 a, [A]; add.u32 a, a, 1; and.b32 a, a, 3; st.global.u32 [own], a;",
    "ld.global.u32 a, [A]; ld.global.u32 b, [own]; add.u32 a, a, b; st.global.u32 [own], a;",
    "ld.global.u32 a, [A]; ld.global.u32 b, [own]; max.u32 a, a, b; st.global.u32 [own], a;",
    "ld.global.u32 a, [A]; setp.eq.u32 x, a, 1; @x st.global.u32 [own], t;",
    "ld.global.u32 a, [A]; red.global.add.u32 [p], a;",
    "st.global.u32 [own], 2;",
    // The input is reached through a pointer in memory.
    "ld.global.u64 B, [q]; mad.wide.u32 B, i, 4, B; ld.global.u32 a, [B]; st.global.u32 [own], a;",
    "mov.u32 a, %clock; st.global.u32 [own], a;",
};
constexpr std::size_t kIndirect = 6;

struct Step {
  enum class Kind : std::uint8_t { launch, fill, write, copy, poke, reallocate, read };
  Kind kind = Kind::launch;
  std::size_t kernel = 0, to = 0, from = 0;
  unsigned offset = 0, bytes = kBytes, value = 0;
};

Step random_step(std::mt19937& random, bool is_rare) {
  using enum Step::Kind;
  constexpr std::array kUsual = {launch, launch, launch, fill, write, copy};
  constexpr std::array kRare = {launch, fill, write, copy, poke, reallocate, read};
  Step step{is_rare ? kRare[random() % kRare.size()] : kUsual[random() % kUsual.size()], random() % kBodies.size(),
            random() % kKinds.size(), random() % kKinds.size()};
  step.value = random() % 3;
  if (random() % 3 == 0) {
    step.offset = 4 * (random() % kWords);
    step.bytes = 4 * (1 + random() % (kWords - step.offset / 4));
  }
  return step;
}

class Device {
 public:
  Device(bool skips, std::uint64_t image_budget) : skips_(skips), repeats_(memory_, image_budget) {
    for (const std::string& body : kBodies) {
      modules_.push_back(std::make_unique<engine::Module>(
          std::vector{engine::kernel_around("mad.wide.u32 A, i, 4, q;" + body)}, memory_, engine::ModuleOptions()));
    }
    for (const MemoryKind kind : kKinds) arrays_.push_back(memory_.allocate(kBytes, kind));
    table_ = memory_.allocate(8, MemoryKind::device);
  }

  void take(const Step& step) {
    Allocation &to = *arrays_[step.to], &from = *arrays_[step.from];
    const std::vector<unsigned> values(step.bytes / 4, step.value);
    switch (step.kind) {
      case Step::Kind::launch: return launch(step.kernel, to, from);
      case Step::Kind::fill:
        return DeviceMemory::fill(to, step.offset, step.bytes, std::as_bytes(std::span(values).first(1)));
      case Step::Kind::write: return DeviceMemory::write(to, step.offset, std::as_bytes(std::span(values)));
      case Step::Kind::copy: return DeviceMemory::copy(to, step.offset, from, 0, step.bytes);
      case Step::Kind::poke: arrays_[kManaged]->data[step.offset] = static_cast<std::byte>(step.value); return;
      case Step::Kind::read: reads.push_back(state_of(step.from)); return;
      case Step::Kind::reallocate: memory_.free(to); arrays_[step.to] = memory_.allocate(kBytes, kKinds[step.to]);
    }
  }

  // Each byte, with whether it is defined.
  std::vector<int> state_of(std::size_t index) const {
    std::vector<int> state;
    for (const std::byte byte : DeviceMemory::read(*arrays_[index], 0, kBytes))
      state.push_back(static_cast<int>(byte) + (arrays_[index]->defined.all(state.size(), 1) ? 256 : 0));
    return state;
  }

  std::vector<std::vector<int>> reads;
  unsigned launches = 0, skipped = 0;

 private:
  void launch(std::size_t kernel, const Allocation& to, const Allocation& from) {
    if (kernel == kIndirect) DeviceMemory::write(*table_, 0, std::as_bytes(std::span(&from.address, 1)));
    const std::array arguments = {to.address, kernel == kIndirect ? table_->address : from.address};
    engine::Launch launch{.kernel = modules_[kernel]->kernel("test"), .memory = &memory_, .block = {kWords}};
    launch.arguments = std::as_bytes(std::span(arguments));
    launch.start_ns = ++launches;
    if (!skips_) return static_cast<void>(engine::run(launch, {}));
    const Repeats::Sighting sighting = repeats_.look_up(engine::ContentVersion().with(kernel), launch);
    if (sighting.repeated) {
      ++skipped;
      return static_cast<void>(repeats_.skip(sighting));
    }
    repeats_.settle();
    // Launches that count as heavy and as light take different ways.
    repeats_.remember(sighting, launch, engine::run(launch, {}), kernel % 2 == 0 ? 1e6 : 20, nullptr);
  }

  bool skips_;
  DeviceMemory memory_{1 << 30};
  Repeats repeats_;
  std::vector<std::unique_ptr<engine::Module>> modules_;
  std::vector<Allocation*> arrays_;
  Allocation* table_ = nullptr;
};

TEST(Repeats, SkippingNeverChangesWhatMemoryHolds) {
  unsigned launches = 0, skipped = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    Device plain(false, 0), skipping(true, seed % 4 == 0 ? 2 * kBytes : 1 << 20);
    std::vector<Step> loop(1 + random() % 5);
    for (Step& step : loop) step = random_step(random, false);
    for (unsigned turn = 0; turn < 40; ++turn) {
      for (const Step& step : loop) {
        std::vector<Step> steps = {step};
        if (random() % 25 == 0) steps.push_back(random_step(random, true));
        for (const Step& next : steps) plain.take(next), skipping.take(next);
      }
    }
    ASSERT_EQ(skipping.reads, plain.reads) << "seed " << seed;
    for (std::size_t array = 0; array < kKinds.size(); ++array)
      ASSERT_EQ(skipping.state_of(array), plain.state_of(array)) << "seed " << seed << ", array " << array;
    launches += skipping.launches;
    skipped += skipping.skipped;
  }
  EXPECT_GT(skipped, launches / 4);
}

unsigned runs_in_a_hundred_turns(const std::vector<Step>& loop, std::uint64_t image_budget = 1 << 20) {
  Device device(true, image_budget);
  for (std::size_t array = 0; array < kKinds.size(); ++array)
    device.take({.kind = Step::Kind::write, .to = array, .value = 1});
  for (unsigned turn = 0; turn < 100; ++turn) {
    for (const Step& step : loop) device.take(step);
  }
  return device.launches - device.skipped;
}

TEST(Repeats, TheUsualLoopsRunOnlyAFewTurns) {
  const Step map{.kernel = 0, .to = 0, .from = 1}, add{.kernel = 1, .to = 0, .from = 1};
  const Step clear{.kind = Step::Kind::fill, .to = 0}, upload{.kind = Step::Kind::write, .to = 0, .value = 2};
  const Step reduce{.kernel = 4, .to = 2, .from = 0}, clear_total{.kind = Step::Kind::fill, .to = 2, .bytes = 4};
  EXPECT_EQ(runs_in_a_hundred_turns({map}), 1);
  EXPECT_LE(runs_in_a_hundred_turns({{.kernel = 2, .to = 0, .from = 1}}), 3) << "in place, with no change";
  EXPECT_LE(runs_in_a_hundred_turns({clear, add}), 4);
  EXPECT_LE(runs_in_a_hundred_turns({upload, add}), 4);
  EXPECT_LE(runs_in_a_hundred_turns({clear, add, clear_total, reduce}), 10);
  EXPECT_LE(runs_in_a_hundred_turns({{.kernel = 5, .to = 0}, add}), 10) << "a kernel clears";
  EXPECT_LE(runs_in_a_hundred_turns({{.kernel = kIndirect, .to = 0, .from = 1}}), 3);
  EXPECT_LE(runs_in_a_hundred_turns({{.kernel = 0, .to = kManaged, .from = 1}}), 3);
}

TEST(Repeats, WhatChangesOrReadsTheClockAlwaysRuns) {
  const Step add{.kernel = 1, .to = 0, .from = 1};
  EXPECT_EQ(runs_in_a_hundred_turns({add}), 100);
  EXPECT_EQ(runs_in_a_hundred_turns({{.kernel = 7}}), 100);
  EXPECT_EQ(runs_in_a_hundred_turns({{.kind = Step::Kind::fill}, add}, 0), 100) << "no room to keep the output";
}

}  // namespace
}  // namespace stridescope::runtime
