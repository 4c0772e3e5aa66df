// How long a block's slowest warp takes when nothing is in its way.
//
// Machine code says how many cycles follow each instruction, and which earlier results it waits for. The walk below
// goes through the code once with an average clock. A result has a few possible delays, so a wait costs the expected
// overshoot; waiting for several in turn then gives the expected latest.
#include <algorithm>
#include <cmath>

#include "analysis/gpu/cost/pricing/workload.hpp"
#include "support/bits.hpp"

namespace stridescope::analysis {
namespace {

// How often a block's slowest warp executes each run. The measured excess of that warp goes first to conditional code,
// as if it took every branch that any warp of the block took, and the rest to longer loops.
std::vector<double> slowest_warp_executions(const Launched& launch, std::span<const double> executions) {
  const Schedule& schedule = *launch.compiled.schedule;
  const double blocks = std::max(launch.counters.blocks, 1.0), warps = blocks * launch.warps_per_block;
  const auto conditional = [&](std::size_t run) {
    const std::uint32_t loop = schedule.runs[run].loop;
    const double most = loop == kNone ? 1 : executions[schedule.loops[loop].header] / warps;
    return std::max(std::min(executions[run] / blocks, most) - executions[run] / warps, 0.0);
  };
  double mean_steps = 0, conditional_steps = 0, looped_steps = 0;
  for (std::size_t run = 0; run < executions.size(); ++run) {
    const double steps = schedule.runs[run].end_step - schedule.runs[run].first_step;
    mean_steps += steps * executions[run] / warps;
    conditional_steps += steps * conditional(run);
    if (schedule.runs[run].loop != kNone) looped_steps += steps * (executions[run] / warps + conditional(run));
  }
  const double excess = mean_steps * (launch.counters.balance.slowest_warp - 1);
  const double taken = conditional_steps > 0 ? std::min(excess / conditional_steps, 1.0) : 0;
  const double longer = looped_steps > 0 ? std::max(excess - conditional_steps, 0.0) / looped_steps : 0;
  std::vector<double> result(executions.size());
  for (std::size_t run = 0; run < executions.size(); ++run) {
    result[run] = executions[run] / warps + taken * conditional(run);
    if (schedule.runs[run].loop != kNone) result[run] *= 1 + longer;
  }
  return result;
}

// The expected largest of n standard normal values.
double expected_maximum(double n) { return std::sqrt(2 * std::log(n) * (n - 1) / (n + 1)) * 0.81; }

class Walk {
 public:
  Walk(const Launched& launch, Workload& work)
      : launch_(launch),
        gpu_(launch.gpu),
        schedule_(*launch.compiled.schedule),
        work_(work),
        executions_(slowest_warp_executions(launch, work.run_executions)),
        variance_(work.segments.size()) {}

  void run() {
    for (std::uint32_t run = 0; run < schedule_.runs.size();) {
      const std::uint32_t index = schedule_.runs[run].loop;
      if (index == kNone || !schedule_.loops[index].innermost || executions_[schedule_.loops[index].header] == 0) {
        follow(run++, 1);
        continue;
      }
      // Later trips find what the one before left under way.
      const double first =
          std::min(visits_of(schedule_.loops[index]) / executions_[schedule_.loops[index].header], 1.0);
      std::uint32_t end = run;
      while (end < schedule_.runs.size() && schedule_.runs[end].loop == index) follow(end++, first);
      while (run < end) follow(run++, 1 - first);
    }
    // Warps differ in their luck, and a block waits for the unluckiest at each barrier and at its end.
    const double spread = expected_maximum(launch_.warps_per_block);
    for (std::size_t i = 0; i < variance_.size(); ++i) work_.segments[i].latency += spread * std::sqrt(variance_[i]);
    work_.typical_wait = waits_ > 0 ? waited_ / waits_ : 0;
  }

 private:
  struct Pending {
    double issued = 0;
    double executions = 0;
    std::uint32_t item = 0;
    Delay delay;
    double share = 1;  // Of the trips, for a step that an edit has left in only some.
  };

  double visits_of(const Loop& loop) const {
    const std::uint32_t before = schedule_.runs[loop.header].dominator;
    return before != kNone ? executions_[before] : 1;
  }

  Delay delay_of(const Step& step, const Item& item) const {
    const device::Gpu::Latency& latency = gpu_.latency;
    switch (step.unit) {
      case Unit::spill: return item.delay;
      case Unit::access: {
        // A predicated access that no lane makes returns at once.
        Delay delay = item.delay;
        const double active =
            std::min(item.cost.requests / item.cost.instructions * launch_.counters.balance.slowest_warp, 1.0);
        for (Delay::Outcome& outcome : delay.outcomes) outcome.chance *= active;
        return delay;
      }
      case Unit::parameter: return Delay::fixed(latency.constant);
      case Unit::shuffle: return Delay::fixed(latency.shuffle);
      case Unit::mbarrier: return Delay::fixed(gpu_.async.test_cycles);
      case Unit::reduction: return Delay::fixed(2 * latency.shuffle);
      case Unit::match: return Delay::fixed(latency.constant + gpu_.constant.replay_latency * gpu_.warp_width / 2);
      case Unit::texture: return Delay::fixed(latency.l2);
      case Unit::copy_group: return last_copy_;
      default: break;
    }
    // A product has one partition's tensor cores to pass through.
    if (step.pipe == device::Pipe::tensor && !step.by_warpgroup)
      return Delay::fixed(latency.special + gpu_.sm.partitions * tensor_cycles(gpu_, step));
    return Delay::fixed(step.pipe == device::Pipe::fp64 ? latency.fp64 : latency.special);
  }

  double issue_cycles(const Step& step) const {
    if (step.unit == Unit::barrier) return gpu_.latency.barrier * step.copies;
    if (step.unit == Unit::fence) return gpu_.latency.fence * step.copies;
    return std::max(step.stall * std::min(step.copies, 1.0F), step.copies);
  }

  void charge(std::uint32_t step, std::uint32_t item, double cycles) {
    work_.segments[work_.segment_of_step[step]].latency += cycles;
    work_.items[item].stalled += cycles;
    if (const std::uint32_t run = schedule_.run_of_step[step]; executions_[run] > 0)
      work_.items[item].waited += cycles * work_.run_executions[run] / executions_[run];
  }

  // `presence` is the chance that a trip of the enclosing loop passes this step.
  void wait_for(const Pending& pending, std::uint32_t step, double executions, double presence) {
    double stall = 0;
    for (const Delay::Outcome& outcome : pending.delay.outcomes) {
      const double overshoot = std::max(pending.issued + outcome.cycles - now_, 0.0);
      stall += outcome.chance * overshoot;
    }
    const double times = std::min(executions, pending.executions);
    charge(step, pending.item, stall * times);
    now_ += stall * presence;
    if (stall < gpu_.latency.l2 / 2 || times == 0) return;
    const Delay::Outcome &near = pending.delay.outcomes[Delay::kNearDram],
                         &far = pending.delay.outcomes[Delay::kFarDram];
    variance_[work_.segment_of_step[step]] += times * near.chance * far.chance * gpu_.latency.far * gpu_.latency.far;
    if (waits_ == 0) work_.first_wait = stall * std::min(times, 1.0);
    waits_ += times;
    waited_ += stall * times;
  }

  // A warp's accesses pass through L1 in order. Returns when this one, or its last copy, enters.
  double queue_for_l1(const Item& item, const Step& step, double presence) {
    // The copy engine and the mbarriers have queues of their own.
    if (launch_.compiled.kernel->sites[step.site].is(engine::SiteKind::bulk_copy) || step.unit == Unit::mbarrier)
      return now_;
    const double start = std::max(l1_free_, now_);
    const double cycles =
        std::max({item.demand[Server::l1], item.demand[Server::fill_link], item.demand[Server::write_link]});
    const double each = cycles / item.cost.instructions;
    l1_free_ = start + presence * each * step.copies;
    return start + each * std::max(step.copies - 1, 0.0F);
  }

  // The unrolled copies of a regular access walk along an array, so they take turns to miss: if those under way have
  // not, this one is likelier to.
  Delay after_its_copies(std::uint32_t item, Delay delay) const {
    const std::size_t access = work_.items[item].cost.access;
    if (access == SiteCost::kNoAccess ||
        launch_.counters.accesses[access].example.shape == memory::LanePattern::Shape::scattered)
      return delay;
    double copies = 0;
    for (const std::vector<Pending>& list : pending_)
      copies += static_cast<double>(std::ranges::count(list, item, &Pending::item));
    const auto chance = [&](std::size_t from) {
      double sum = 0;
      for (std::size_t i = from; i < delay.outcomes.size(); ++i) sum += delay.outcomes[i].chance;
      return sum;
    };
    const double dram = chance(Delay::kNearDram), missing = chance(Delay::kL2);
    const auto raised = [&](double p) { return copies * p >= 1 ? p : std::min(p / (1 - copies * p), 1.0); };
    for (std::size_t i = Delay::kL2; i < delay.outcomes.size(); ++i) {
      if (delay.outcomes[i].chance == 0) continue;
      delay.outcomes[i].chance *= i >= Delay::kNearDram
                                      ? raised(dram) / dram
                                      : std::max(raised(missing) - raised(dram), 0.0) / (missing - dram);
    }
    delay.outcomes[Delay::kAtOnce].chance =
        std::max(std::min(delay.outcomes[Delay::kAtOnce].chance, 1 - chance(Delay::kL2)), 0.0);
    return delay;
  }

  void hold(std::uint8_t scoreboard, const Pending& pending) {
    if (scoreboard != Step::kNoScoreboard) pending_[scoreboard].push_back(pending);
  }

  // `part` is the share of the run's executions that this pass stands for.
  void follow(std::uint32_t index, double part) {
    const MachineBlock& run = schedule_.runs[index];
    if (work_.run_executions[index] == 0) return;
    const double executions = executions_[index] * part;
    const double trips = run.loop != kNone ? executions_[schedule_.loops[run.loop].header] : 1;
    const double presence = std::min(executions_[index] / std::max(trips, 1e-9), 1.0);
    for (std::uint32_t at = run.first_step; at < run.end_step; ++at) {
      const Step& step = schedule_.steps[at];
      const std::uint32_t item = work_.item_of_step[at];
      for (const unsigned scoreboard : SetBits(step.waits)) {
        for (const Pending& pending : pending_[scoreboard]) {
          const double share = std::min<double>(pending.share, step.unit == Unit::barrier ? step.copies : 1);
          wait_for(pending, at, executions * share, presence * share);
        }
        if (presence > 0.5) pending_[scoreboard].clear();
      }
      if (step.copies == 0) continue;
      const double share = std::min(step.copies, 1.0F);
      const double start = step.pipe == device::Pipe::memory ? queue_for_l1(work_.items[item], step, presence) : now_;
      if (step.unit == Unit::access && step.result_scoreboard == Step::kNoScoreboard && !step.stores) {
        last_copy_ = delay_of(step, work_.items[item]);
      } else if (step.result_scoreboard != Step::kNoScoreboard) {
        hold(step.result_scoreboard,
             {start, executions_[index], item, after_its_copies(item, delay_of(step, work_.items[item])), share});
      }
      hold(step.operand_scoreboard, {start, executions_[index], item, Delay::fixed(gpu_.latency.shared / 2), share});
      const double cycles = issue_cycles(step) + (run.jumps && at + 1 == run.end_step ? gpu_.latency.branch : 0);
      charge(at, item, cycles * executions);
      now_ += cycles * presence;
    }
    for (std::vector<Pending>& list : pending_) {
      std::erase_if(list, [&](const Pending& pending) { return now_ - pending.issued > 4 * gpu_.latency.dram; });
    }
  }

  const Launched& launch_;
  const device::Gpu& gpu_;
  const Schedule& schedule_;
  Workload& work_;
  std::vector<double> executions_, variance_;
  std::array<std::vector<Pending>, Step::kScoreboards> pending_;
  Delay last_copy_;
  double now_ = 0, l1_free_ = 0, waits_ = 0, waited_ = 0;
};

}  // namespace

void add_latencies(const Launched& launch, Workload& workload) { Walk(launch, workload).run(); }

}  // namespace stridescope::analysis
