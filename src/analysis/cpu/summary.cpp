#include "analysis/cpu/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "analysis/cpu/loop_costs.hpp"
#include "support/format.hpp"

namespace stridescope::cpu {
namespace {

using memory::Cause;
using profile::Metric;
using profile::Space;

profile::Metrics metrics_of(const SiteCounters& row, const SiteRecord& site, const device::Cpu& cpu,
                            memory::Parallelism parallelism) {
  const memory::MissCounts& misses = row.misses;
  const memory::MissCounts::Stalls stalls = misses.stalls(cpu, parallelism);
  const auto cycles = [&](Cause cause) { return std::round(stalls.by_cause[static_cast<unsigned>(cause)]); };
  profile::Metrics metrics;
  const auto set = [&](Metric metric, auto value) { metrics.set(metric, static_cast<double>(value)); };
  set(Metric::loads, row.accesses * site.loads);
  set(Metric::stores, row.accesses * site.stores);
  set(Metric::l1d_misses, misses.total());
  set(Metric::l1d_cold_misses, misses.of(Cause::cold));
  set(Metric::l1d_capacity_misses, misses.of(Cause::capacity));
  set(Metric::l1d_conflict_misses, misses.of(Cause::conflict));
  set(Metric::l1d_coherence_misses, misses.of(Cause::true_sharing) + misses.of(Cause::false_sharing));
  set(Metric::l1d_false_sharing_misses, misses.of(Cause::false_sharing));
  set(Metric::l1d_prefetched_misses, misses.prefetched());
  if (cpu.caches.size() > 1) set(Metric::l2_misses, misses.demand_misses(1));
  if (cpu.caches.size() > 2) set(Metric::l3_misses, misses.demand_misses(2));
  set(Metric::memory_lines, misses.lines_read(cpu.caches.size() - 1));
  set(Metric::tlb_misses, misses.page_walks(cpu));
  set(Metric::cold_stall_cycles, cycles(Cause::cold));
  set(Metric::capacity_stall_cycles, cycles(Cause::capacity));
  set(Metric::conflict_stall_cycles, cycles(Cause::conflict));
  set(Metric::false_sharing_stall_cycles, cycles(Cause::false_sharing));
  set(Metric::true_sharing_stall_cycles, cycles(Cause::true_sharing));
  set(Metric::tlb_stall_cycles, std::round(stalls.tlb));
  set(Metric::stall_cycles, std::round(stalls.total()));
  return metrics;
}

class Summary {
 public:
  Summary(const Interpreter& interpreter, const LoopCosts& costs, const device::Cpu& device)
      : sites_(interpreter.sites()),
        objects_(interpreter.objects()),
        rows_(interpreter.ledger().rows()),
        costs_(costs),
        device_(device),
        is_sampled_(interpreter.extrapolation().is_sampled()) {
    for (const SiteCounters& row : rows_) {
      if (const std::string_view hint = sites_.text(row.site, &SiteRecord::name); !hint.empty())
        hints_.try_emplace(row.origin, hint);
    }
  }

  void add_lines(profile::Cpu& cpu, std::vector<replay::CpuRow>& replay_rows) const {
    std::map<std::tuple<SourceLine, std::string, Space>, std::vector<std::size_t>> groups;
    for (std::size_t row = 1; row < rows_.size(); ++row) {
      groups[{sites_.where(rows_[row].site, rows_[row].caller), name_of(rows_[row]), space_of(rows_[row])}].push_back(
          row);
    }
    cpu.metrics = metrics_of({}, sites_[0], device_, {});
    replay_rows.resize(rows_.size());
    ByGroup all_replicates{};
    for (const auto& [key, members] : groups) {
      profile::CpuLine line{{std::get<0>(key), std::get<1>(key), std::get<2>(key)}};
      ByGroup replicates{};
      for (const std::size_t member : members) {
        const SiteCounters& row = rows_[member];
        const memory::Parallelism parallelism = costs_.parallelism_of(row);
        line.facts.bytes_used += static_cast<double>(row.bytes);
        line.facts.lines_beyond_l2 += static_cast<double>(row.misses.lines_read(1));
        line.facts.copies |= sites_[row.site].traits.copies;
        line.metrics.merge(metrics_of(row, sites_[row.site], device_, parallelism));
        std::ranges::transform(replicates, row.miss_replicates, replicates.begin(), std::plus());
        replay_rows[member] = {static_cast<std::uint32_t>(cpu.lines.size()),
                               parallelism,
                               sites_.calling_line(row.site, row.caller),
                               sites_[row.site].traits.column_of_rows,
                               row.accesses,
                               row.bytes,
                               row.misses};
      }
      line.facts.loop = costs_.loop_of(rows_[std::ranges::max(members, {}, [&](std::size_t row) {
                                         return std::pair(rows_[row].misses.total(), rows_[row].accesses);
                                       })].site);
      if (line.metrics[Metric::l1d_misses] > 0) add_facts(line, members);
      if (is_sampled_) line.metrics.set(Metric::l1d_misses_uncertainty, std::round(uncertainty_of(replicates)));
      std::ranges::transform(all_replicates, replicates, all_replicates.begin(), std::plus());
      cpu.metrics.merge(line.metrics);
      cpu.lines.push_back(std::move(line));
    }
    if (is_sampled_) cpu.metrics.set(Metric::l1d_misses_uncertainty, std::round(uncertainty_of(all_replicates)));
  }

  void note_zero_pages(std::vector<std::string>& notes) const {
    constexpr double kFewestMisses = 1000;
    std::map<std::string, std::pair<double, double>> arrays;
    for (const SiteCounters& row : rows_) {
      if (!row.reads_zero_pages) continue;
      auto& [spared, kept] = arrays[name_of(row)];
      spared += static_cast<double>(row.spared_misses);
      kept += static_cast<double>(row.misses.total());
    }
    for (const auto& [name, misses] : arrays) {
      const auto [spared, kept] = misses;
      if (spared + kept < kFewestMisses) continue;
      notes.push_back(fmt::format(
          "{} is read where it was never written, so those pages are the kernel's one zero page and hardly miss. {}",
          name,
          spared >= kept ? fmt::format("Filled with data, it would make {} more in L1.", counted(spared, "miss"))
                         : "Its strided misses are given as they would be with data in it."));
    }
  }

 private:
  // An array goes by the variable that declares or receives it. Where that is unknown, or stands for several arrays,
  // as a constructor's member does, it goes by what the accessing code calls it.
  std::string name_of(const SiteCounters& row) const {
    const Objects::Origin& origin = objects_.origin(row.origin);
    const std::string_view hint = sites_.text(row.site, &SiteRecord::name);
    const std::string_view own =
        sites_.text(sites_.in_library(origin.site) ? origin.caller : origin.site, &SiteRecord::name);
    // The code that walks a container's small nodes calls them only `it` or `entry`.
    const bool is_node = origin.has_small && sites_[origin.site].library_file != 0;
    if (!hint.empty() && !is_node && (own.empty() || origin.repeated || sites_[row.site].traits.column_of_rows))
      return std::string(hint);
    if (!own.empty()) return std::string(own);
    if (row.origin == 0) return row.on_stack ? "(stack)" : "(other memory)";
    if (const auto other = hints_.find(row.origin); !is_node && other != hints_.end())
      return std::string(other->second);
    const SourceLine where = sites_.where(origin.site, origin.caller);
    return fmt::format("(allocated at {}:{})", std::filesystem::path(where.file).filename().string(), where.line);
  }

  Space space_of(const SiteCounters& row) const {
    if (row.origin == 0) return row.on_stack ? Space::stack : Space::none;
    const SiteKind kind = sites_[objects_.origin(row.origin).site].kind;
    return kind == SiteKind::global ? Space::static_data : kind == SiteKind::stack ? Space::stack : Space::heap;
  }

  void add_facts(profile::CpuLine& line, const std::vector<std::size_t>& members) const {
    const auto most = [&](const auto& count) -> const SiteCounters& {
      return rows_[std::ranges::max(members, {}, [&](std::size_t row) { return count(rows_[row].misses); })];
    };
    profile::CpuLineFacts& facts = line.facts;
    const SiteCounters& main = most([](const memory::MissCounts& misses) { return misses.total(); });
    facts.element_bytes = sites_[main.site].element_bytes;
    facts.chained = sites_.is_chained(main.site, main.caller);
    facts.prefetches = sites_[main.site].traits.prefetch;
    if (const double stalls = main.misses.stalls(device_, costs_.parallelism_of(main)).total();
        stalls > 0 && !facts.chained)
      facts.prefetch_saving = 1 - main.misses.stalls(device_, {}).total() / stalls;
    if (sites_[main.site].library_file != 0 && sites_.library_line(main.site) != line.where) {
      line.inlined = {sites_.library_line(main.site)};
    }
    facts.array = array_facts(objects_.origin(main.origin));

    std::map<std::string, std::uint64_t> evictors;
    for (const std::size_t member : members) {
      for (const auto [row, count] : rows_[member].evictors.entries()) {
        if (row != 0) evictors[name_of(rows_[row])] += count;
      }
    }
    if (!evictors.empty())
      facts.evictor = std::ranges::max_element(evictors, {}, [](const auto& entry) { return entry.second; })->first;

    if (line.metrics[Metric::l1d_false_sharing_misses] == 0) return;
    const SiteCounters& shared = most([](const memory::MissCounts& misses) { return misses.of(Cause::false_sharing); });
    const SiteCounters& partner = shared.partner != 0 ? rows_[shared.partner] : shared;
    facts.partner = {name_of(partner), sites_.where(partner.site, partner.caller),
                     static_cast<double>(shared.own_offset), static_cast<double>(shared.partner_offset)};
  }

  profile::ArrayFacts array_facts(const Objects::Origin& origin) const {
    if (origin.site == 0) return {};
    const SiteRecord& site = sites_[origin.site];
    return {.where = sites_.where(origin.site, origin.caller),
            .bytes = static_cast<double>(origin.largest),
            .element_bytes = static_cast<double>(site.element_bytes),
            .row_bytes = static_cast<double>(site.row_bytes),
            .members = profile::parse_members(sites_.text(origin.site, &SiteRecord::members))};
  }

  const Sites& sites_;
  const Objects& objects_;
  const std::vector<SiteCounters>& rows_;
  const LoopCosts& costs_;
  const device::Cpu& device_;
  bool is_sampled_;
  std::map<std::uint32_t, std::string_view> hints_;  // By origin.
};

void describe_device(profile::CpuFacts& facts, const device::Cpu& cpu) {
  for (const device::CacheLevel& cache : cpu.caches) facts.cache_bytes.push_back(static_cast<double>(cache.size));
  facts.line_bytes = cpu.l1().line;
  facts.l1d_ways = cpu.l1().ways;
  facts.page_bytes = static_cast<double>(cpu.pages.size);
  facts.huge_page_bytes = static_cast<double>(cpu.pages.huge_size);
  facts.tlb_entries = cpu.tlbs.back().entries;
  facts.clock_mhz = cpu.clock_mhz;
  facts.branch_miss_cycles = cpu.core.branch_miss_latency;
  facts.cycles_per_byte = cpu.memory.latency / std::max(cpu.prefetch.in_flight, cpu.memory.overlap) / cpu.l1().line;
}

void add_notes(const Interpreter& interpreter, const device::Cpu& device, profile::Profile& profile) {
  const Sites& sites = interpreter.sites();
  const std::string built_for = fmt::format("{}", fmt::join(sites.instruction_sets(), " and "));
  profile.cpu->facts.instruction_set = built_for;
  profile.notes.push_back(fmt::format(
      "Built for {}, with {} pages. Code that stridescope did not compile, such as the C library, is not seen.",
      built_for.empty() ? "this machine" : built_for, format_bytes(static_cast<double>(device.pages.size))));
  if (!sites.unseen_instructions().empty()) {
    profile.notes.push_back(
        fmt::format("Memory used by these is not modelled: {}.", fmt::join(sites.unseen_instructions(), ", ")));
  }
  if (sites.marks_regions()) {
    profile.notes.emplace_back("Only the code between stridescope_begin() and stridescope_end() was analysed.");
  }
  if (interpreter.most_threads() > device.cores) {
    profile.notes.push_back(fmt::format(
        "The program has more threads than {} has cores; each was modelled with a core of its own.", device.name));
  }
}

}  // namespace

void summarise(Interpreter& interpreter, replay::CpuRun& run, profile::Profile& profile) {
  interpreter.finish();
  profile::Cpu& cpu = profile.cpu.emplace();
  const LoopCosts costs(interpreter, run.device);
  const Summary summary(interpreter, costs, run.device);
  summary.add_lines(cpu, run.rows);
  summary.note_zero_pages(profile.notes);
  costs.add_to(cpu);
  cpu.metrics.set(Metric::modelled_accesses, static_cast<double>(interpreter.accesses()));
  cpu.facts.windows = static_cast<double>(interpreter.windows());
  profile.run.analysed_share = interpreter.extrapolation().recorded_share();
  describe_device(cpu.facts, run.device);
  cpu.facts.threads = static_cast<double>(interpreter.most_threads());
  cpu.facts.touched_bytes = cpu.metrics[Metric::l1d_cold_misses] * run.device.l1().line;
  add_notes(interpreter, run.device, profile);
  interpreter.sampler().hand_over(run);
  run.huge_pages = interpreter.huge_pages();
}

}  // namespace stridescope::cpu
