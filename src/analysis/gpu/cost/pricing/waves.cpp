// Bounds do not simply take turns at being the largest: near a limit queues form, and the others are felt as well. So
// they combine as p-norms. The exponents and kDrain are the model's only constants that no single probe gives; they
// are round values, the same for every device, chosen on the development sets in validation/.
#include "analysis/gpu/cost/pricing/waves.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <queue>
#include <random>
#include <string_view>
#include <tuple>
#include <utility>

#include "support/bits.hpp"

namespace stridescope::analysis {
namespace {

// The last blocks end at different times and leave the device part idle, for this share of a block's own time.
constexpr double kDrain = 0.125;
constexpr unsigned kShuffles = 3;

double cube(double x) { return x * x * x; }
double fourth_power(double x) { return x * x * x * x; }
double fourth_root(double x) { return std::sqrt(std::sqrt(x)); }

// What one block needs of the busiest servers: those that its warps wait for, and those that take stores and copies and
// let the warps go on.
struct Throughput {
  double awaited = 0, posted = 0;
};

Throughput throughput_of(Demand demand, double per_block, double sharing_sms) {
  for (std::size_t i = 0; i < kServers; ++i)
    demand.cycles[i] *= per_block * (i >= kFirstSharedServer ? sharing_sms : 1);
  const auto take = [&](Server server) { return std::exchange(demand[server], 0); };
  const double unawaited = take(Server::l2_writes) + take(Server::l2_copies);
  const double slices = unawaited > 0 ? unawaited + demand[Server::l2_reads] : 0;
  const double posted = std::max(std::cbrt(cube(slices) + cube(take(Server::hot_atomics))), take(Server::write_link));
  double sum = 0;
  for (const double cycles : demand.cycles) sum += fourth_power(cycles);
  return {fourth_root(sum), posted};
}

// The warps of one segment move in step, so their waits and their work overlap less than those of different blocks.
double segment_time(double latency, const Throughput& throughput) {
  return fourth_root(fourth_power(std::hypot(latency, throughput.awaited)) + fourth_power(throughput.posted));
}

// The time of `blocks` blocks side by side, if one takes `alone` with its own queueing.
double side_by_side(double alone, const Throughput& throughput, double blocks) {
  const double waiting = std::cbrt(cube(alone) + (cube(blocks) - 1) * cube(throughput.awaited));
  return fourth_root(fourth_power(waiting) + (fourth_power(blocks) - 1) * fourth_power(throughput.posted));
}

struct BlockTime {
  double alone = 0;  // With the SM to itself.
  Throughput throughput;
};

// A block's segments follow one another, but those of different blocks overlap.
BlockTime block_time(const Launched& launch, const Workload& work, double sharing_sms) {
  const double per_block = 1 / std::max(launch.counters.blocks, 1.0);
  BlockTime time;
  Demand total;
  for (const Segment& segment : work.segments) {
    time.alone += segment_time(segment.latency, throughput_of(segment.demand, per_block, sharing_sms));
    total.add(segment.demand);
  }
  time.throughput = throughput_of(total, per_block, sharing_sms);
  return time;
}

// Hands blocks to SMs in order, as they have room. An SM slows all its blocks alike, by how much they ask of it.
class BlockSimulation {
 public:
  BlockSimulation(const Launched& launch, const BlockTime& typical, std::span<const Balance::BlockWork> blocks)
      : typical_(typical), blocks_(blocks), sms_(static_cast<std::size_t>(launch.busy_sms)) {
    for (const Balance::BlockWork& block : blocks) {
      mean_total_ += block.total / static_cast<double>(blocks.size());
      mean_longest_ += block.longest_warp / static_cast<double>(blocks.size());
    }
    for (double place = 0; place < launch.resident_blocks; ++place) {
      for (SmLoad& sm : sms_) start_next(sm);
    }
  }

  double run() {
    using Event = std::pair<double, SmLoad*>;
    std::priority_queue<Event, std::vector<Event>, std::greater<>> events;
    for (SmLoad& sm : sms_) events.emplace(until_next_end(sm), &sm);
    double now = 0;
    while (!events.empty()) {
      SmLoad& sm = *events.top().second;
      now = events.top().first;
      events.pop();
      const auto ended = std::ranges::min_element(sm.resident, {}, &Resident::end);
      sm.progress = ended->end;
      sm.resident.erase(ended);
      start_next(sm);
      if (!sm.resident.empty()) events.emplace(now + until_next_end(sm), &sm);
    }
    return now;
  }

 private:
  struct Resident {
    double end = 0, load = 0;
  };
  struct SmLoad {
    double progress = 0;  // In the time of a block that has the SM to itself.
    std::vector<Resident> resident;
  };

  void start_next(SmLoad& sm) {
    if (next_ == blocks_.size()) return;
    const Balance::BlockWork& block = blocks_[next_++];
    const double alone = typical_.alone * std::max(block.longest_warp / mean_longest_, 1e-6);
    sm.resident.push_back({sm.progress + alone, std::max(typical_.throughput.awaited, typical_.throughput.posted) *
                                                    block.total / mean_total_ / alone});
  }

  static double until_next_end(const SmLoad& sm) {
    double load = 0;
    for (const Resident& block : sm.resident) load += block.load;
    return (std::ranges::min(sm.resident, {}, &Resident::end).end - sm.progress) * std::cbrt(1 + cube(load));
  }

  BlockTime typical_;
  std::span<const Balance::BlockWork> blocks_;
  std::vector<SmLoad> sms_;
  std::size_t next_ = 0;
  double mean_total_ = 0, mean_longest_ = 0;
};

// A card does not go round its SMs in one fixed order, which would even out the heavy side of a grid, so each turn of
// blocks is shuffled.
double simulated_imbalance(const Launched& launch, double load) {
  const BlockTime typical{1, {.awaited = load}};
  const std::vector<Balance::BlockWork>& uneven = launch.counters.balance.blocks;
  const std::size_t blocks = uneven.size();
  const std::vector<Balance::BlockWork> even(blocks, {1, 1});
  const auto sms = static_cast<std::size_t>(launch.busy_sms);
  std::vector<Balance::BlockWork> shuffled = uneven;
  std::mt19937 random;  // Always the same.
  double sum = 0;
  for (unsigned trial = 0; trial < kShuffles; ++trial) {
    for (std::size_t i = 0; i < blocks; ++i) std::swap(shuffled[i], shuffled[i - random() % (i % sms + 1)]);
    sum += BlockSimulation(launch, typical, shuffled).run();
  }
  return sum / kShuffles / BlockSimulation(launch, typical, even).run();
}

}  // namespace

// Launches of one kind ask much the same again and again, so the load is rounded and recent answers are kept.
double imbalance(const Launched& launch, double alone, double busy, std::uint64_t blocks) {
  constexpr double kStepsInAnOctave = 16, kLeastLoad = 1e-6;
  const std::vector<Balance::BlockWork>& uneven = launch.counters.balance.blocks;
  if (uneven.size() != blocks || alone == 0) return 1;
  const double load =
      std::exp2(std::round(std::log2(std::max(busy / alone, kLeastLoad)) * kStepsInAnOctave) / kStepsInAnOctave);
  const std::size_t hash = std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(uneven.data()), uneven.size() * sizeof(Balance::BlockWork)});
  const std::tuple question(hash, load, launch.busy_sms, launch.resident_blocks);
  thread_local std::array<std::pair<std::remove_const_t<decltype(question)>, double>, 64> answers;
  auto& [asked, answer] = answers[(hash + std::hash<double>()(load)) % answers.size()];
  if (std::exchange(asked, question) != question) answer = simulated_imbalance(launch, load);
  return answer;
}

double launch_cycles(const Launched& launch, const Workload& work, std::uint64_t blocks) {
  const device::Gpu& gpu = launch.gpu;
  const auto on_busiest = static_cast<double>(divide_up(blocks, gpu.sms));
  const double resident = launch.resident_blocks;
  const BlockTime block = block_time(launch, work, static_cast<double>(blocks) / on_busiest);
  const auto wave = [&](double alone, double count) {
    return count > 0 ? side_by_side(alone, block.throughput, count) : 0;
  };

  // The first blocks start together, so nothing covers their first wait.
  const double first = work.first_wait + wave(std::max(block.alone - work.first_wait, 0.0), resident);
  const double later = block.alone + gpu.dispatch.block_cycles, full_waves = std::floor(on_busiest / resident);
  const double even =
      first + (full_waves - 1) * wave(later, resident) + wave(later, on_busiest - full_waves * resident);
  const double busy = std::max(block.throughput.awaited, block.throughput.posted);
  const double running = std::max(even * imbalance(launch, block.alone, busy, blocks),
                                  block.alone * launch.counters.balance.longest_block);
  const double drain = kDrain * std::min(block.alone, running - block.alone);
  const double dispatching = static_cast<double>(blocks - 1) * gpu.dispatch.block_ns * gpu.clock_ghz() + block.alone;
  return std::max(running + drain, dispatching);
}

}  // namespace stridescope::analysis
