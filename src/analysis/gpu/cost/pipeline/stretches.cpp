// A trace has the sites of its steps, and how many instructions lie between them. A warp is taken to go the shortest
// way from one to the next, and any further instructions cost what the kernel's do on average.
#include "analysis/gpu/cost/pipeline/stretches.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>

namespace stridescope::analysis {
namespace {

using engine::SiteKind;

struct Cost {
  double instructions = 0, latency = 0;
  Demand demand;

  void add(const Cost& other, double times = 1) {
    instructions += other.instructions * times;
    latency += other.latency * times;
    demand.add(other.demand, times);
  }
};

class Ways {
 public:
  Ways(const Launched& launch, const Workload& work)
      : kernel_(*launch.compiled.kernel), counters_(launch.counters), before_(kernel_.sites.size() + 1) {
    std::vector<Cost> totals(kernel_.sites.size());
    for (const Item& item : work.items) {
      const engine::Site& site = kernel_.sites[item.cost.site];
      Cost cost{0, item.waited, item.demand};
      // The simulation has servers and delays of its own for these.
      if (site.is(SiteKind::warpgroup_product)) cost.demand[Server::tensor] = cost.demand[Server::l1] = 0;
      if (site.is(SiteKind::bulk_copy)) cost.demand[Server::l1] = 0;
      if (site.is(SiteKind::bulk_copy, SiteKind::commit_copies, SiteKind::barrier)) cost.latency = 0;
      totals[item.cost.site].add(cost);
    }
    for (std::size_t site = 0; site < totals.size(); ++site) {
      totals[site].instructions = counters_.basic_blocks[kernel_.sites[site].basic_block].executions;
      all_.add(totals[site]);
      before_[site + 1] = before_[site];
      if (totals[site].instructions > 0) before_[site + 1].add(totals[site], 1 / totals[site].instructions);
    }
  }

  Cost typical(double instructions) const {
    Cost cost;
    cost.add(all_, instructions / std::max(all_.instructions, 1.0));
    return cost;
  }

  // Of the sites from `first` to `last`, or with kNone to the kernel's end. Empty if no way leads there.
  const std::optional<Cost>& between(std::uint32_t first, std::uint32_t block, std::uint32_t last) {
    const auto [known, is_new] = ways_.try_emplace({first, block, last});
    if (is_new) known->second = search(first, block, last);
    return known->second;
  }

 private:
  Cost range(std::uint32_t first, std::uint32_t end) const {
    Cost cost = before_[end];
    cost.add(before_[first], -1);
    return cost;
  }

  std::optional<Cost> search(std::uint32_t first, std::uint32_t first_block, std::uint32_t last) const {
    struct Way {
      Cost cost;
      std::uint32_t block = 0, first = 0;
    };
    std::multimap<double, Way> open{{0, {{}, first_block, first}}};
    std::set<std::uint32_t> reached;
    while (!open.empty()) {
      Way way = open.extract(open.begin()).mapped();
      const engine::BasicBlock& block = kernel_.basic_blocks[way.block];
      const bool arrives = last == kNone ? block.successors.empty() : last >= way.first && last < block.end_site;
      way.cost.add(range(way.first, arrives && last != kNone ? last + 1 : block.end_site));
      if (arrives) return way.cost;
      for (const std::uint32_t next : block.successors) {
        const engine::BasicBlock& code = kernel_.basic_blocks[next];
        if (counters_.basic_blocks[next].executions > 0 && reached.insert(next).second)
          open.emplace(way.cost.instructions + code.end_site - code.first_site, Way{way.cost, next, code.first_site});
      }
    }
    return std::nullopt;
  }

  const engine::Kernel& kernel_;
  const Counters& counters_;
  std::vector<Cost> before_;  // By site: the cost of running each earlier one once.
  Cost all_;
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>, std::optional<Cost>> ways_;
};

Stretch stretch_of(const device::Gpu& gpu, const Cost& cost) {
  const auto pipes = std::span(cost.demand.cycles).first(static_cast<std::size_t>(Server::tensor) + 1);
  return {cost.latency, std::ranges::max(pipes) * gpu.sm.partitions, cost.demand[Server::l1]};
}

}  // namespace

Stretches stretches_of(const Launched& launch, const Workload& work, const PipelineTrace& trace) {
  const engine::Kernel& kernel = *launch.compiled.kernel;
  Ways ways(launch, work);
  Stretches stretches;
  for (const std::vector<PipelineTrace::Step>& steps : trace.warps) {
    std::vector<Stretch>& of_warp = stretches.emplace_back();
    std::uint32_t block = kernel.entry_block, next = kernel.basic_blocks[block].first_site;
    double counted = 0;  // A step's count runs on to the end of its basic block.
    for (const PipelineTrace::Step& step : steps) {
      const bool ends = step.kind == PipelineTrace::Step::Kind::end;
      const std::uint32_t own_block = kernel.sites[step.site].basic_block;
      const double ahead = ends ? 0 : kernel.basic_blocks[own_block].end_site - step.site - 1;
      const double run = std::max((counted += step.instructions) - ahead, 0.0);
      counted -= run;
      Cost cost;
      if (run > 0) {
        const std::optional<Cost>& way = ways.between(next, block, ends ? kNone : step.site);
        if (way && way->instructions < run + 0.5) cost = *way;
        cost.add(ways.typical(run - cost.instructions));
      }
      of_warp.push_back(stretch_of(launch.gpu, cost));
      block = own_block;
      next = step.site + 1;
    }
  }
  return stretches;
}

}  // namespace stridescope::analysis
