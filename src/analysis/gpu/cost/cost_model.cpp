#include "analysis/gpu/cost/cost_model.hpp"

#include <algorithm>
#include <list>
#include <optional>
#include <tuple>

#include "analysis/gpu/cost/measure/l2_feed.hpp"
#include "analysis/gpu/cost/measure/sm_observer.hpp"
#include "analysis/gpu/cost/sampling/dram_estimate.hpp"

namespace stridescope::analysis {
namespace {

using memory::GpuL2;
using memory::kLineBytes;

constexpr double kLeastShareOfL2 = 1.0 / 64;

GpuL2::Geometry geometry_of(const device::Gpu& gpu) {
  return {gpu.l2.bytes, gpu.l2.partitions, gpu.dram.fetch_bytes, gpu.l2.dirty_share, gpu.l2.partial_share};
}

double waves_of(const engine::Launch& launch) {
  return static_cast<double>(launch.grid.count()) / std::max(launch.sms * launch.blocks_per_sm, 1U);
}

// What an observer needs, kept from launch to launch so that a short one allocates next to nothing.
struct Workspace {
  std::vector<SmCaches> sms;
  std::vector<std::unique_ptr<SmObserver>> observers;
  std::vector<L2Queue> queues;
  GpuL2 l2;
  std::uint8_t round = 0;
  unsigned users = 0;
  std::optional<SeenSectors> seen;  // Only for a sample.
};

auto key_of(const AccessAccumulator& row) { return std::tuple(row.site, row.space, row.array, row.kind); }

class LaunchMeter final : public CostObserver {
 public:
  LaunchMeter(const device::Gpu& gpu, const engine::Launch& launch, const CompiledKernel& compiled,
              Workspace& workspace)
      : workspace_(workspace), threads_(std::max(launch.threads, 1U)), block_work_(BlockTotals::room_for(launch)) {
    ++workspace.users;
    const LaunchShape shape = shape_of(launch);
    const std::uint64_t blocks = launch.blocks_to_run();
    const std::size_t sms = std::min<std::uint64_t>(std::max(launch.sms, 1U), blocks);
    const Occupancy fit = occupancy(gpu, {compiled.resources, shape.threads, shape.dynamic_shared_bytes});
    if (workspace.sms.size() < sms) workspace.sms.resize(sms);
    workspace.queues.resize(workspace.sms.size());
    setup_ = {&gpu,
              launch.kernel,
              compiled.schedule.get(),
              std::span(workspace.sms).first(sms),
              fit.l1_bytes / kLineBytes,
              launch.blocks_per_sm,
              shape.blocks <= std::uint64_t{gpu.sms} * fit.blocks_per_sm,
              block_work_};
    for (SmCaches& sm : setup_.sms) {
      sm.l1.reset(setup_.l1_lines);
      sm.constant.reset(gpu.constant.cache_bytes / kLineBytes);
      sm.passed_on.clear();
      sm.touches = sm.group = 0;
    }
    while (workspace.observers.size() < threads_) workspace.observers.push_back(std::make_unique<SmObserver>(gpu));
    for (const auto& observer : observers()) observer->start(setup_);
  }

  ~LaunchMeter() override { --workspace_.users; }

  engine::Observer& observer(unsigned thread) override { return *workspace_.observers[thread]; }

  void round_ended() override {
    queued_ = 0;
    for (std::size_t sm = 0; sm < setup_.sms.size(); ++sm) {
      if (setup_.sms[sm].passed_on.empty()) continue;
      L2Queue& queue = workspace_.queues[queued_++];
      queue.sm = static_cast<std::uint8_t>(sm);
      std::swap(queue.requests, setup_.sms[sm].passed_on);
    }
  }

  void catch_up() override {
    feed_l2(*setup_.gpu, std::span(workspace_.queues).first(queued_), ++workspace_.round, workspace_.l2,
            workspace_.seen ? &*workspace_.seen : nullptr);
  }

  Counters finish(const engine::Outcome& outcome) override {
    Counters counters;
    gather_accesses(counters);
    gather_blocks(counters);
    counters.basic_blocks.reserve(outcome.counts.size());
    for (const engine::BasicBlockCount& count : outcome.counts) {
      counters.basic_blocks.push_back({static_cast<double>(count.executions), static_cast<double>(count.lanes),
                                       static_cast<double>(count.divergent)});
    }
    return counters;
  }

 private:
  std::span<const std::unique_ptr<SmObserver>> observers() const { return {workspace_.observers.data(), threads_}; }

  void gather_accesses(Counters& counters) {
    std::vector<AccessAccumulator*> rows;
    for (const auto& observer : observers()) {
      for (AccessAccumulator& row : observer->rows()) rows.push_back(&row);
    }
    // Of the rows that make one access, that with the best example comes first.
    std::ranges::sort(rows, {}, [](const AccessAccumulator* row) {
      return std::tuple(key_of(*row), ~row->example_rank, row->example_base);
    });
    std::vector<std::size_t> access_of_row;
    counters.accesses.reserve(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const AccessAccumulator& row = *rows[i];
      if (i == 0 || key_of(row) != key_of(*rows[i - 1])) {
        counters.accesses.push_back(
            {row.site, row.space, row.kind, row.width, row.allocation, {}, row.example_base, row.example});
        counters.accesses.back().example.id = 0;
      }
      for (std::size_t count = 0; count < kCounts; ++count) {
        const auto sum = static_cast<std::int64_t>(row.on_sm.values[count] + row.in_l2.values[count]);
        counters.accesses.back().counts[count] += static_cast<double>(sum);
      }
      AccessCounters& access = counters.accesses.back();
      access.lowest_line = std::min(access.lowest_line, row.lowest_line);
      access.highest_line = std::max(access.highest_line, row.highest_line);
      access.first_sectors += static_cast<double>(row.first_sectors);
      access_of_row.push_back(counters.accesses.size() - 1);
    }
    settle_l2(*setup_.gpu, rows, workspace_.l2, workspace_.seen.has_value(), counters, access_of_row);
  }

  void gather_blocks(Counters& counters) {
    BlockTotals all;
    for (const auto& observer : observers()) {
      all.add(observer->blocks());
      counters.blocks += static_cast<double>(observer->started_blocks());
    }
    counters.balance = all.balance(std::move(block_work_));
  }

  Workspace& workspace_;
  std::size_t threads_, queued_ = 0;
  std::vector<Balance::BlockWork> block_work_;
  MeterSetup setup_;
};

}  // namespace

struct CostModel::State {
  const device::Gpu& gpu;
  bool cold;
  Workspace real, scratch;
  PendingSweeps sweeps{gpu, real.l2};
  std::list<Workspace> spares;  // For launches that run while another is parked.
};

CostModel::CostModel(const device::Gpu& gpu, bool cold) : state_(new State{gpu, cold}) {
  state_->real.l2.reset(geometry_of(gpu));
}

CostModel::~CostModel() = default;

std::unique_ptr<CostObserver> CostModel::observer(const engine::Launch& launch, const CompiledKernel& compiled) {
  Workspace* idle = launch.keeps_writes ? &state_->real : &state_->scratch;
  if (launch.keeps_writes && idle->users != 0) {
    const auto spare = std::ranges::find(state_->spares, 0U, &Workspace::users);
    idle = spare != state_->spares.end() ? &*spare : &state_->spares.emplace_back();
  }
  Workspace& workspace = *idle;
  if (idle != &state_->real || state_->cold) workspace.l2.reset(geometry_of(state_->gpu));
  if (launch.keeps_writes) state_->sweeps.apply();
  workspace.seen.reset();
  return std::make_unique<LaunchMeter>(state_->gpu, launch, compiled, workspace);
}

std::unique_ptr<CostObserver> CostModel::sample_observer(const engine::Launch& sample, const CompiledKernel& compiled) {
  const auto busy_sms = static_cast<double>(std::min<std::uint64_t>(state_->gpu.sms, sample.grid.count()));
  GpuL2::Geometry geometry = geometry_of(state_->gpu);
  geometry.bytes = static_cast<std::uint64_t>(static_cast<double>(geometry.bytes) *
                                              std::clamp(sample.sms / busy_sms, kLeastShareOfL2, 1.0));
  state_->scratch.l2.reset(geometry);
  state_->scratch.seen.emplace();
  return std::make_unique<LaunchMeter>(state_->gpu, sample, compiled, state_->scratch);
}

void CostModel::finish_sample(const engine::Launch& launch, const GridTrends& trends, Counters& counters) {
  if (state_->cold) state_->real.l2.reset(geometry_of(state_->gpu));
  state_->sweeps.apply();
  estimate_dram_traffic(state_->gpu, waves_of(launch), trends, counters, state_->real.l2);
}

void CostModel::preview_sample(const engine::Launch& launch, const GridTrends& trends, Counters& counters) {
  state_->scratch.l2.reset(geometry_of(state_->gpu));
  estimate_dram_traffic(state_->gpu, waves_of(launch), trends, counters, state_->scratch.l2);
}

void CostModel::note_unobserved(const Counters& counters) {
  if (!state_->cold) state_->sweeps.add(sweep_of(counters));
}

void CostModel::note_transfer(const engine::Allocation& to, std::uint64_t offset, std::uint64_t bytes, bool is_fill) {
  if (state_->cold || bytes == 0) return;
  const std::uint64_t end = to.physical + offset + bytes,
                      first = (end - std::min(bytes, state_->gpu.l2.bytes)) / kLineBytes;
  const auto lines = static_cast<std::uint32_t>((end - 1) / kLineBytes - first + 1);
  state_->sweeps.add({{static_cast<std::uint32_t>(first), lines, lines, false, is_fill}});
}

LaunchShape shape_of(const engine::Launch& launch) {
  return {launch.grid.count(), static_cast<std::uint32_t>(launch.block.count()), launch.dynamic_shared_bytes};
}

}  // namespace stridescope::analysis
