#include "profile/merge.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "support/error.hpp"

namespace stridescope::profile {
namespace {

// Finds the item with a key in a list that only grows.
template <class Key>
class Index {
 public:
  // The item that was there, or null after appending `item`. `key` may be a tuple of references.
  template <class Item>
  Item* find_or_append(std::vector<Item>& items, const auto& key, const Item& item) {
    if (const auto found = positions_.find(key); found != positions_.end()) return &items[found->second];
    positions_.emplace(key, items.size());
    items.push_back(item);
    return nullptr;
  }

 private:
  std::map<Key, std::size_t, std::less<>> positions_;
};

using LineIndex = Index<std::tuple<int, std::string, Space, std::string>>;
using ChangeKey = std::tuple<Rule, std::size_t, SourceLine, std::string>;

// Time, or work where there is no time.
double cost(const Metrics& metrics) {
  const double time = metrics[Metric::duration_ns] + metrics[Metric::stall_cycles];
  const double work = metrics[Metric::warp_instructions] + metrics[Metric::loads] + metrics[Metric::stores];
  return time > 0 ? time : work * 1e-12;
}

// Adds the counters, and says whether the part is the costliest record so far.
bool add_record(auto& total, const auto& part) {
  const auto peak = [](const auto& record) {
    return record.evidence_cost > 0 ? record.evidence_cost : cost(record.metrics);
  };
  const bool costlier = peak(part) > peak(total);
  total.evidence_cost = std::max(peak(part), peak(total));
  total.metrics.merge(part.metrics);
  return costlier;
}

template <class AnyLine>
void add_lines(std::vector<AnyLine>& lines, LineIndex& index, const std::vector<AnyLine>& parts) {
  for (const AnyLine& part : parts) {
    AnyLine* line =
        index.find_or_append(lines, std::tie(part.where.line, part.array, part.space, part.where.file), part);
    if (!line) continue;
    const bool costlier = add_record(*line, part);
    if constexpr (std::is_same_v<AnyLine, CpuLine>) {
      if (costlier) line->facts = part.facts;
    }
    if (part.example && (costlier || !line->example)) line->example = part.example;
    if (part.local_kind != LocalKind::none && (costlier || line->local_kind == LocalKind::none))
      line->local_kind = part.local_kind;
    if (line->inlined.empty()) line->inlined = part.inlined;
    if (line->machine_code.empty())
      std::tie(line->machine_code, line->machine_counts) = std::tie(part.machine_code, part.machine_counts);
  }
}

void add_shapes(std::vector<ShapeTotals>& shapes, const std::vector<ShapeTotals>& parts) {
  for (const ShapeTotals& part : parts) {
    const auto known = std::ranges::find_if(
        shapes, [&](const ShapeTotals& shape) { return shape.grid == part.grid && shape.block == part.block; });
    if (known != shapes.end()) {
      known->launches += part.launches;
      known->duration_ns += part.duration_ns;
      known->floor_ns += part.floor_ns;
    } else if (shapes.size() < ShapeTotals::kMostListed) {
      shapes.push_back(part);
    }
  }
}

void add_device(std::optional<std::string>& total, const std::optional<std::string>& part) {
  if (total && part && total != part) throw Error("profiles for {} and for {} cannot be merged", *total, *part);
  if (part) total = part;
}

void add_run(RunInfo& total, const RunInfo& part) {
  const bool is_first = total.processes == 0 && part.processes != 0;
  const RunInfo others = is_first ? std::exchange(total, part) : part;
  for (const auto list : {&RunInfo::unjudged, &RunInfo::unchecked}) {
    for (const std::string& entry : others.*list) {
      if (std::ranges::count(total.*list, entry) == 0) (total.*list).push_back(entry);
    }
  }
  if (is_first || part.processes == 0) return;
  if (total.overrides != part.overrides || total.cold != part.cold) {
    throw Error("profiles that differ in --set or --cold cannot be merged");
  }
  const auto add_digest = [](std::string& known, bool is_known, const std::string& other) {
    if (!other.empty() && other != known && (is_known || !known.empty()))
      throw Error("profiles for different descriptions of a device cannot be merged");
    if (known.empty()) known = other;
  };
  add_digest(total.gpu_digest, total.gpu_validated, part.gpu_digest);
  add_digest(total.cpu_digest, total.cpu_validated, part.cpu_digest);
  total.processes += part.processes;
  if (total.status == 0) total.status = part.status;
  total.checks &= part.checks;
  total.quick |= part.quick;
  total.exact &= part.exact;
  total.analysed_share = std::min(total.analysed_share, part.analysed_share);
  total.replays |= part.replays;
  total.gpu_validated = (total.gpu_validated || part.gpu_validated) && total.gpu_digest.empty();
  total.cpu_validated = (total.cpu_validated || part.cpu_validated) && total.cpu_digest.empty();
}

Range range_of(const Cpu& cpu, Metric metric) {
  const auto found = cpu.ranges.find(metric);
  return found != cpu.ranges.end() ? found->second : Range{cpu.metrics[metric], cpu.metrics[metric]};
}

void add_texts(std::vector<std::string>& texts, std::set<std::string>& known, const std::vector<std::string>& parts) {
  for (const std::string& text : parts) {
    if (known.insert(text).second) texts.push_back(text);
  }
}

}  // namespace

struct Merger::State {
  struct KernelEntry {
    std::size_t position;
    LineIndex lines;
  };

  void add_kernel(const Kernel& part) {
    const auto [entry, fresh] = kernels.try_emplace(part.symbol, KernelEntry{total.kernels.size()});
    if (fresh) {
      total.kernels.push_back(part);
      total.kernels.back().lines.clear();
    }
    Kernel& kernel = total.kernels[entry->second.position];
    add_lines(kernel.lines, entry->second.lines, part.lines);
    if (fresh) return;
    kernel.launches += part.launches;
    kernel.coverage.unobserved_instructions += part.coverage.unobserved_instructions;
    kernel.coverage.repeated_launches += part.coverage.repeated_launches;
    kernel.coverage.uncomputed_launches += part.coverage.uncomputed_launches;
    kernel.coverage.unfinished_launches += part.coverage.unfinished_launches;
    add_shapes(kernel.shapes, part.shapes);
    if (add_record(kernel, part)) {
      std::tie(kernel.grid, kernel.block) = std::tie(part.grid, part.block);
      std::tie(kernel.limit, kernel.next_limit) = std::tie(part.limit, part.next_limit);
      kernel.facts = part.facts;
    }
  }

  void add_library_calls(const LibraryCalls& part) {
    const auto key = std::tie(part.name, part.where, part.strided_input);
    LibraryCalls* known = library_calls.find_or_append(total.library_calls, key, part);
    if (!known) return;
    known->calls += part.calls;
    known->estimated_ns += part.estimated_ns;
    known->operations += part.operations;
    known->bytes += part.bytes;
    known->stride_ns += part.stride_ns;
  }

  void add_cpu(const Cpu& part) {
    if (!total.cpu) total.cpu.emplace();
    Cpu& cpu = *total.cpu;
    for (const auto& [metric, range] : part.ranges) cpu.ranges[metric] = range_of(cpu, metric);
    for (auto& [metric, range] : cpu.ranges) {
      range.low += range_of(part, metric).low;
      range.high += range_of(part, metric).high;
    }
    if (cost(part.metrics) > costliest_cpu || costliest_cpu == 0) cpu.facts = part.facts;
    costliest_cpu = std::max(costliest_cpu, cost(part.metrics));
    cpu.metrics.merge(part.metrics);
    cpu.time.merge(part.time);
    add_lines(cpu.lines, cpu_lines, part.lines);
  }

  void add_fault(const Fault& part) {
    const std::size_t kind = part.details.index();
    const auto cause = std::tie(kind, part.symbol, part.where, part.array, part.related);
    Fault* fault = faults.find_or_append(total.faults, cause, part);
    if (!fault) return;
    fault->count += part.count;
    std::visit(
        [&]<class Details>(Details& details) {
          if constexpr (requires { details.merge(details); }) details.merge(std::get<Details>(part.details));
        },
        fault->details);
  }

  void add_trial(const Trial& part) {
    std::set<ChangeKey> changes;
    for (const Change& change : part.changes)
      changes.emplace(change.rule, change.details.index(), change.where, change.array);
    Trial* trial = trials.find_or_append(total.trials, std::tie(part.symbol, part.checked.metric, changes), part);
    if (!trial) return;
    if (part.checked.before > trial->checked.before) {
      trial->changes = part.changes;
      trial->limit_after = part.limit_after;
    }
    trial->checked.before += part.checked.before;
    trial->checked.after += part.checked.after;
  }

  Profile total;
  std::map<std::string, KernelEntry> kernels;
  Index<std::tuple<std::string, SourceLine, std::uint32_t>> library_calls;
  LineIndex cpu_lines;
  double costliest_cpu = 0;
  Index<std::tuple<std::size_t, std::string, SourceLine, std::string, std::vector<SourceLine>>> faults;
  Index<std::tuple<std::string, Metric, std::set<ChangeKey>>> trials;
  std::set<std::string> notes, failures;
};

Merger::Merger() : state_(std::make_unique<State>()) {}
Merger::~Merger() = default;

const Profile& Merger::total() const { return state_->total; }

void Merger::add(const Profile& part) {
  Profile& total = state_->total;
  add_device(total.gpu_device, part.gpu_device);
  add_device(total.cpu_device, part.cpu_device);
  add_run(total.run, part.run);
  total.complete &= part.complete;
  total.ended_early |= part.ended_early;
  for (const Kernel& kernel : part.kernels) state_->add_kernel(kernel);
  for (const Launch& launch : part.launches) {
    if (total.launches.size() < kListedLaunches) total.launches.push_back(launch);
  }
  for (const LibraryCalls& calls : part.library_calls) state_->add_library_calls(calls);
  if (part.cpu) state_->add_cpu(*part.cpu);
  if (part.timeline) (total.timeline ? *total.timeline : total.timeline.emplace()).merge(*part.timeline);
  for (const Fault& fault : part.faults) state_->add_fault(fault);
  for (const Trial& trial : part.trials) state_->add_trial(trial);
  total.sources.insert(part.sources.begin(), part.sources.end());
  add_texts(total.notes, state_->notes, part.notes);
  add_texts(total.failures, state_->failures, part.failures);
}

}  // namespace stridescope::profile
