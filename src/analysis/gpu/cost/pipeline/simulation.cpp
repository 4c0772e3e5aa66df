#include "analysis/gpu/cost/pipeline/simulation.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <functional>
#include <queue>
#include <tuple>
#include <vector>

#include "support/bits.hpp"

namespace stridescope::analysis {
namespace {

using Step = PipelineTrace::Step;
using GateKind = PipelineTrace::Gate::Kind;

constexpr double kSharedBytesPerCycle = 128;

// Serves requests in turn.
struct Server {
  double free_at = 0;

  double serve(double now, double cycles) { return free_at = std::max(free_at, now) + cycles; }
};

struct Groups {
  double last_end = 0;
  std::vector<double> ends;
};

struct Warp {
  std::size_t next = 0;
  double time = 0;
  bool has_run_up_to_next = false;
  Groups stores, products, small_copies;

  Groups& groups_of(const engine::Site& site) {
    using enum engine::SiteKind;
    if (site.is(warpgroup_product, commit_products, wait_for_products)) return products;
    return site.is(commit_copies, wait_for_copies) ? small_copies : stores;
  }
};

struct Gate {
  std::uint32_t missing = 0;
  double opens_at = 0;
  std::vector<std::uint32_t> waiters;
};

struct Block {
  std::vector<Warp> warps;
  std::vector<Gate> gates;
  std::size_t running = 0, started_loads = 0;
  double start = 0, end = 0;
  double first_wait = 0, last_wait = 0;
};

class Simulation {
 public:
  Simulation(const device::Gpu& gpu, const engine::Kernel& kernel, const PipelineTrace& trace,
             const Stretches& stretches, const PipelineSetting& setting)
      : gpu_(gpu),
        kernel_(kernel),
        trace_(trace),
        stretches_(stretches),
        setting_(setting),
        tensor_cores_(gpu.sm.partitions),
        schedulers_(gpu.sm.partitions) {
    for (const std::vector<Step>& steps : trace.warps) {
      for (const Step& step : steps) {
        if (step.kind == Step::Kind::load) loads_.push_back(&step);
        if (step.kind == Step::Kind::product) multiply_adds_ += kernel.sites[step.site].multiply_adds;
        reads_ += step.loads + step.small_copies + (step.kind == Step::Kind::load ? requests_of(step, false) : 0);
        writes_ += step.stores + (step.kind == Step::Kind::store ? requests_of(step, false) : 0);
      }
    }
    std::ranges::stable_sort(loads_, {}, &Step::gate);
    for (std::size_t i = 0; i < loads_.size(); ++i) {
      if (i + 1 == loads_.size() || loads_[i + 1]->gate != loads_[i]->gate) stage_ends_.push_back(i + 1);
    }
  }

  PipelineTime run() {
    while (blocks_.size() < std::min(setting_.blocks, setting_.resident_blocks)) start_block(0);
    while (!ready_.empty()) {
      const auto [time, block, warp] = ready_.top();
      ready_.pop();
      advance(block, warp);
    }
    return std::move(result_);
  }

 private:
  double requests_of(const Step& copy, bool has_wide_rows) const {
    if (copy.rows == 0) return 0;
    return static_cast<double>(has_wide_rows ? divide_up(copy.bytes, kWidestRow)
                                             : copy.rows * divide_up(copy.bytes / copy.rows, kWidestRow));
  }

  void start_block(double time) {
    Block& block = blocks_.emplace_back(
        Block{std::vector<Warp>(trace_.warps.size(), {.time = time}), {}, trace_.warps.size(), 0, time});
    for (const PipelineTrace::Gate& gate : trace_.gates)
      block.gates.push_back(
          {gate.copies != 0 && setting_.extra_stages != 0 ? gate.copies : gate.arrivals + gate.copies});
    for (std::uint32_t warp = 0; warp < block.warps.size(); ++warp) ready_.emplace(time, blocks_.size() - 1, warp);
  }

  void reach(std::size_t block, std::uint32_t index, double time) {
    Gate& gate = blocks_[block].gates[index];
    gate.opens_at = std::max(gate.opens_at, time);
    if (--gate.missing != 0) return;
    for (const std::uint32_t warp : gate.waiters) ready_.emplace(blocks_[block].warps[warp].time, block, warp);
  }

  // The SMs do not ask at the same moment, so one may run ahead of its share for a while.
  double move(double now, double cycles) { return memory_.serve(now - gpu_.async.copy_latency, cycles); }

  // Returns when its last row has passed the copy engine and the memory system.
  double copy(const Step& step, double now) {
    const double requests = requests_of(step, setting_.has_wide_rows), cycles = requests * gpu_.async.row_cycles;
    result_.copy_cycles += cycles;
    const bool loads = step.kind == Step::Kind::load;
    const double share = requests / std::max(loads ? reads_ : writes_, 1.0);
    return std::max(copy_engine_.serve(now, cycles),
                    move(now, share * (loads ? setting_.read_cycles : setting_.write_cycles)));
  }

  void load(std::size_t block, const Step& step, double now) {
    const auto start = [&](const Step& some) {
      reach(block, some.gate, copy(some, now) + gpu_.async.copy_latency + setting_.miss_cycles);
    };
    if (setting_.extra_stages == 0) return start(step);
    const auto own =
        std::ranges::lower_bound(stage_ends_, step.gate, {}, [&](std::size_t end) { return loads_[end - 1]->gate; });
    const std::size_t end = own[std::min<std::ptrdiff_t>(setting_.extra_stages, stage_ends_.end() - own - 1)];
    for (std::size_t& started = blocks_[block].started_loads; started < end; ++started) start(*loads_[started]);
  }

  double product_cycles(const Step& step) const {
    const double share = kernel_.sites[step.site].multiply_adds / multiply_adds_;
    return std::max(share * setting_.tensor_cycles * gpu_.sm.partitions, step.bytes / kSharedBytesPerCycle);
  }

  double delay_of(GateKind kind) const {
    if (kind == GateKind::cluster) return gpu_.async.cluster_barrier_cycles;
    return kind == GateKind::mbarrier ? gpu_.async.handover_cycles
                                      : (kind == GateKind::barrier ? gpu_.latency.barrier : 0);
  }

  // The ordinary work before a step. Warps that share a scheduler get in each other's way before they fill it.
  void run_up_to(Warp& warp, std::uint32_t index, const Step& step) {
    const double start = warp.time;
    if (const Stretch& work = stretches_[index][warp.next]; work.latency + work.scheduler > 0) {
      const double issued = schedulers_[index % schedulers_.size()].serve(start, work.scheduler) - start;
      const double latency = std::max(work.latency, work.scheduler);
      warp.time += std::sqrt(latency * latency + issued * issued - work.scheduler * work.scheduler);
      if (work.l1 > 0) warp.time = std::max(warp.time, l1_.serve(start, work.l1));
    }
    if (step.small_copies != 0) {
      const double arrived = std::max(copy_engine_.serve(start, step.small_copies * gpu_.async.row_cycles),
                                      move(start, step.small_copies / reads_ * setting_.read_cycles));
      warp.small_copies.last_end = std::max(warp.time, arrived) + gpu_.async.copy_latency + setting_.miss_cycles;
    }
    if (step.loads + step.stores == 0) return;
    const double moved = move(start, step.loads / std::max(reads_, 1.0) * setting_.read_cycles +
                                         step.stores / std::max(writes_, 1.0) * setting_.write_cycles);
    warp.time = step.loads != 0 ? warp.time + std::max(moved - start, 0.0) : std::max(warp.time, moved);
  }

  // False if the warp has to wait.
  bool take(std::size_t block, std::uint32_t index, const Step& step) {
    Warp& warp = blocks_[block].warps[index];
    Groups& groups = warp.groups_of(kernel_.sites[step.site]);
    switch (step.kind) {
      case Step::Kind::load:
      case Step::Kind::store:
        step.kind == Step::Kind::load ? load(block, step, warp.time) : void(groups.last_end = copy(step, warp.time));
        warp.time +=
            step.rows != 0 && kernel_.sites[step.site].is(engine::SiteKind::bulk_copy) ? gpu_.async.issue_cycles : 0;
        break;
      case Step::Kind::product:
        groups.last_end = tensor_cores_[index % tensor_cores_.size()].serve(warp.time, product_cycles(step)) +
                          gpu_.async.product_latency;
        break;
      case Step::Kind::commit: groups.ends.push_back(groups.last_end); break;
      case Step::Kind::wait_for_groups:
        if (const std::size_t pending = kernel_.sites[step.site].pending_groups.value_or(0);
            pending < groups.ends.size())
          warp.time = std::max(warp.time, groups.ends[groups.ends.size() - 1 - pending]);
        break;
      case Step::Kind::arrive: {
        const PipelineTrace::Gate& gate = trace_.gates[step.gate];
        if (gate.copies == 0 || setting_.extra_stages == 0) reach(block, step.gate, warp.time + delay_of(gate.kind));
        break;
      }
      case Step::Kind::pass: return pass(blocks_[block].gates[step.gate], warp, index, step);
      case Step::Kind::end: break;
    }
    return true;
  }

  bool pass(Gate& gate, Warp& warp, std::uint32_t index, const Step& step) {
    if (gate.missing != 0) {
      gate.waiters.push_back(index);
      return false;
    }
    const PipelineTrace::Gate& traced = trace_.gates[step.gate];
    if (traced.copies != 0) result_.waiting[step.site] += std::max(gate.opens_at - warp.time, 0.0);
    warp.time = std::max(warp.time, gate.opens_at);
    return true;
  }

  // Takes half a step, so that the servers see all warps' requests in the order of their times.
  void advance(std::size_t index, std::uint32_t number) {
    Block& block = blocks_[index];
    Warp& warp = block.warps[number];
    const std::vector<Step>& steps = trace_.warps[number];
    result_.cycles = std::max(result_.cycles, block.end = std::max(block.end, warp.time));
    if (warp.next == steps.size()) {
      if (--block.running != 0) return;
      block.gates = {};
      result_.loop_share = (block.last_wait - block.first_wait) / std::max(block.end - block.start, 1.0);
      if (blocks_.size() < setting_.blocks) start_block(block.end + gpu_.dispatch.block_cycles);
      return;
    }
    if (!warp.has_run_up_to_next) {
      run_up_to(warp, number, steps[warp.next]);
    } else if (!take(index, number, steps[warp.next])) {
      return;
    } else {
      const Step& taken = steps[warp.next++];
      if (taken.kind == Step::Kind::pass || taken.kind == Step::Kind::product) block.last_wait = warp.time;
      if (block.first_wait == 0) block.first_wait = block.last_wait;
    }
    warp.has_run_up_to_next = !warp.has_run_up_to_next;
    ready_.emplace(warp.time, index, number);
  }

  using Turn = std::tuple<double, std::size_t, std::uint32_t>;  // A time, a block and a warp.

  const device::Gpu& gpu_;
  const engine::Kernel& kernel_;
  const PipelineTrace& trace_;
  const Stretches& stretches_;
  const PipelineSetting& setting_;
  std::vector<const Step*> loads_;       // Stage by stage.
  std::vector<std::size_t> stage_ends_;  // In those.
  double reads_ = 0, writes_ = 0;        // One block's requests.
  double multiply_adds_ = 0;

  std::deque<Block> blocks_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> ready_;
  std::vector<Server> tensor_cores_, schedulers_;
  Server copy_engine_, memory_, l1_;
  PipelineTime result_;
};

}  // namespace

PipelineTime simulate(const device::Gpu& gpu, const engine::Kernel& kernel, const PipelineTrace& trace,
                      const Stretches& stretches, const PipelineSetting& setting) {
  return Simulation(gpu, kernel, trace, stretches, setting).run();
}

}  // namespace stridescope::analysis
