// What accesses cost once ptxas has merged, promoted, combined or added them.
#include <algorithm>
#include <cmath>

#include "analysis/gpu/cost/pricing/workload.hpp"
#include "memory/gpu/coalescer.hpp"

namespace stridescope::analysis {
namespace {

using device::Gpu;
using engine::AccessKind;
using engine::Space;
using memory::kSectorBytes;

constexpr double kPassLatency = 2;  // What each further wavefront adds to a load's latency.
constexpr double kPassesOfAStoredLine = 2;
constexpr double kRetryWavefronts = 3;  // A load, and a compare-and-swap that takes two.

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

// The machine instructions of a site for each PTX execution, if they are of these widths: 1, 2 or 4; 8; and 16 bytes.
struct Merging {
  bool changed = false;
  std::array<double, 3> instructions{};
};

Merging merging_of(const Launched& launch, const AccessCounters& access, std::span<const double> run_executions) {
  const Schedule& schedule = *launch.compiled.schedule;
  const double executions =
      launch.counters.basic_blocks[launch.compiled.kernel->sites[access.site].basic_block].executions;
  const std::vector<std::uint32_t>& steps = schedule.sites[access.site].accesses;
  Merging merging{.changed = steps.empty()};
  for (const std::uint32_t index : steps) {
    const unsigned width = schedule.steps[index].width;
    merging.changed |= width > access.width;
    merging.instructions[std::min(width / 8, 2U)] += ratio(run_executions[schedule.run_of_step[index]], executions);
  }
  return merging;
}

// Such a copy takes one turn in L1, and its bytes reach shared memory beside the warps' own accesses
// (validation/h100-hopper/small_copies.txt).
bool is_copied_past_l1(const Launched& launch, const AccessCounters& access) {
  const engine::Site& site = launch.compiled.kernel->sites[access.site];
  return site.is(engine::SiteKind::async_copy) && site.bypasses_l1;
}

void price_shared(const Launched& launch, const AccessCounters& access, std::span<const double> executions,
                  Item& item) {
  SiteCost& cost = item.cost;
  const SiteCode& code = launch.compiled.schedule->sites[access.site];
  const Space written = launch.compiled.kernel->sites[access.site].space;
  const bool as_compiled = written == Space::shared || written == Space::generic;
  cost.transactions = access[Count::wavefronts];
  if (access.kind == AccessKind::atomic) {
    if (code.combines_lanes) cost.transactions = access[Count::wavefronts_combined];
    if (code.retries) cost.transactions *= kRetryWavefronts, cost.ideal *= kRetryWavefronts;
  } else if (const Merging merging = merging_of(launch, access, executions); as_compiled && merging.changed) {
    const auto [narrow, eight, sixteen] = merging.instructions;
    cost.requests *= narrow + eight + sixteen;
    cost.transactions =
        narrow * cost.transactions + eight * access[Count::wavefronts_8] + sixteen * access[Count::wavefronts_16];
    cost.ideal = narrow * cost.ideal + eight * access[Count::ideal_8] + sixteen * access[Count::ideal_16];
  }
  item.demand[Server::l1] = is_copied_past_l1(launch, access) ? 0 : cost.transactions;
  const double passes = code.retries ? kRetryWavefronts : std::max(ratio(cost.transactions, cost.requests), 1.0);
  item.delay = Delay::fixed(launch.gpu.latency.shared + kPassLatency * (passes - 1));
}

void price_constant(const Launched& launch, const AccessCounters& access, std::span<const double> executions,
                    Item& item) {
  const Gpu& gpu = launch.gpu;
  SiteCost& cost = item.cost;
  const Space written = launch.compiled.kernel->sites[access.site].space;
  const bool is_uniform = access[Count::wavefronts] <= access[Count::requests];
  // ptxas reads a fixed or uniform address as an operand, or into a uniform register.
  if (written == Space::constant && is_uniform && launch.compiled.schedule->sites[access.site].accesses.empty()) {
    cost.requests = cost.ideal = 0;
    return;
  }
  cost.transactions = access[Count::wavefronts];
  if (const Merging merging = merging_of(launch, access, executions); written == Space::constant && merging.changed) {
    const double loads = merging.instructions[0] + merging.instructions[1] + merging.instructions[2];
    for (double* figure : {&cost.requests, &cost.transactions, &cost.ideal}) *figure *= loads;
  }
  item.demand[Server::constant] =
      cost.transactions * gpu.constant.cycles_per_address + access[Count::l2_requests] * gpu.constant.miss_cycles;
  const double replays = std::max(ratio(cost.transactions, cost.requests) - 1, 0.0);
  item.delay = Delay::fixed(gpu.latency.constant + replays * gpu.constant.replay_latency +
                            ratio(access[Count::l2_requests], cost.requests) * gpu.constant.miss_latency);
}

// A request that only waits for another's miss fares like the misses of its array.
const AccessCounters& source_of_misses(const Counters& counters, const AccessCounters& access) {
  const AccessCounters* source = &access;
  if (access[Count::missed_requests] > 0 || access[Count::waiting_requests] == 0) return access;
  for (const AccessCounters& other : counters.accesses) {
    const bool is_same_array = other.allocation == access.allocation && other.space == access.space;
    if (is_same_array && other[Count::missed_requests] > (*source)[Count::missed_requests]) source = &other;
  }
  return *source;
}

Delay delay_past_l1(const Gpu& gpu, const AccessCounters& access, const AccessCounters& misses) {
  const double passes = kPassLatency * std::max(ratio(access[Count::wavefronts], access[Count::requests]) - 1, 0.0);
  const double waiting = std::min(ratio(access[Count::waiting_requests], access[Count::requests]), 1.0);
  const double dram = std::min(ratio(misses[Count::dram_requests], misses[Count::missed_requests]), 1.0);
  const double far = std::min(ratio(misses[Count::far_requests], misses[Count::missed_requests]), 1 - dram);
  // The slowest of the pages that a request opens decides, and each is as likely to be far as near.
  const double all_near =
      std::exp2(-std::max(ratio(misses[Count::dram_activations], misses[Count::dram_requests]), 1.0));
  const double sectors = std::max(ratio(misses[Count::l2_sectors], misses[Count::missed_requests]), 1.0);
  const Gpu::Latency& latency = gpu.latency;
  const double extra = passes + std::min(sectors - 1, memory::kSectorsPerLine - 1.0) * latency.sector +
                       sectors * kSectorBytes / gpu.l1.fill_bytes_per_cycle;
  return {{{{1 - waiting, latency.l1 + passes},
            {waiting * (1 - dram - far), latency.l2 + extra},
            {waiting * far, latency.l2 + latency.far + extra},
            {waiting * dram * all_near, latency.dram - latency.far / 2 + extra},
            {waiting * dram * (1 - all_near), latency.dram + latency.far / 2 + extra}}}};
}

Demand demand_past_l1(const Launched& launch, const AccessCounters& access) {
  const Gpu& gpu = launch.gpu;
  const double requests = access[Count::l2_requests], sectors = access[Count::l2_sectors];
  const double bytes = sectors * kSectorBytes, per_ns = gpu.clock_ghz(), per_slice_ns = per_ns / gpu.l2.slices;
  Demand demand;
  demand[Server::l1] = access[Count::wavefronts];
  if (access.kind == AccessKind::load) {
    demand[Server::l1] += sectors / memory::kSectorsPerLine;  // What arrives is written through the same banks.
    demand[Server::fill_link] = std::max(requests, bytes / gpu.l1.fill_bytes_per_cycle);
    demand[Server::l2_reads] =
        std::max(requests * gpu.l2.read_request_ns * per_slice_ns, bytes / gpu.l2.read_gb_per_s * per_ns);
  } else {
    const bool is_atomic = access.kind == AccessKind::atomic;
    const bool is_float = launch.compiled.schedule->sites[access.site].is_float;
    // As validation/h100/tensors_and_stores.txt shows, loads wait for these turns too.
    if (!is_atomic && access.space == Space::global)
      demand[Server::l1] = std::max(demand[Server::l1], kPassesOfAStoredLine * access[Count::lines]);
    double partial = access[Count::partial_sectors];
    // An atomic on part of a sector that sends nothing back takes half as long, as the probe's `red` and `atom` show.
    const bool returns = launch.compiled.kernel->sites[access.site].result_used;
    const double halved = is_atomic && !returns ? partial / 2 : 0;
    if (is_atomic) partial = sectors;
    // A request with uncovered sectors also sends its byte masks.
    demand[Server::write_link] = bytes / gpu.l1.write_bytes_per_cycle + (is_atomic ? 0 : std::min(partial, requests));
    demand[Server::l2_writes] =
        per_slice_ns * (requests * gpu.l2.write_request_ns + (partial - halved) * gpu.l2.partial_sector_ns +
                        (sectors - partial) * gpu.l2.full_sector_ns);
    demand[Server::hot_atomics] =
        per_ns * std::max(access[Count::hot_slice_passes] * gpu.l2.atomic_ns,
                          is_float ? access[Count::hot_line_passes] * gpu.l2.float_atomic_ns : 0);
  }
  // A line on its way to or from DRAM holds its slice as well.
  demand[access.kind == AccessKind::load ? Server::l2_reads : Server::l2_writes] +=
      per_slice_ns * gpu.l2.full_sector_ns * (access[Count::dram_read_bytes] + access[Count::dram_write_bytes]) /
      memory::kLineBytes;
  demand[Server::dram_bytes] = per_ns * (access[Count::dram_read_bytes] / gpu.dram.read_gb_per_s +
                                         access[Count::dram_write_bytes] / gpu.dram.write_gb_per_s);
  demand[Server::dram_pages] = per_ns * access[Count::dram_activations] / gpu.dram.activations_per_ns;
  if (is_copied_past_l1(launch, access)) {
    demand[Server::l1] = access[Count::requests];
    demand[Server::fill_link] = requests * gpu.async.row_cycles;
    std::swap(demand[Server::l2_reads], demand[Server::l2_copies]);
  }
  return demand;
}

void price_past_l1(const Launched& launch, const AccessCounters& access, const AccessCounters& misses, Item& item) {
  item.cost.transactions = access[Count::sectors];
  item.cost.l2_read_sectors = access.kind == AccessKind::load ? access[Count::l2_sectors] : 0;
  item.cost.dram_read_bytes = access[Count::dram_read_bytes];
  item.demand = demand_past_l1(launch, access);
  item.delay = delay_past_l1(launch.gpu, access, misses);
}

void merge_local(const Launched& launch, const AccessCounters& access, std::span<const double> executions, Item& item) {
  const Merging merging = merging_of(launch, access, executions);
  const engine::Site& site = launch.compiled.kernel->sites[access.site];
  item.cost.local = LocalKind::array;
  if (!merging.changed || (site.space != Space::local && site.space != Space::generic)) return;
  // The same words move either way, so the demand stays unless the array has gone to registers.
  const auto [narrow, eight, sixteen] = merging.instructions;
  item.cost.requests *= narrow + eight + sixteen;
  const double words = (narrow + 2 * eight + 4 * sixteen) / std::max(access.width / 4, 1);
  item.cost.transactions *= words;
  item.cost.ideal *= words;
  item.demand[Server::l1] *= words;
}

}  // namespace

Item access_item(const Launched& launch, std::size_t index, std::span<const double> run_executions) {
  const AccessCounters& access = launch.counters.accesses[index];
  Item item{{.site = access.site, .access = index, .requests = access[Count::requests], .ideal = access[Count::ideal]}};
  if (access.space == Space::shared) {
    price_shared(launch, access, run_executions, item);
  } else if (access.space == Space::constant) {
    price_constant(launch, access, run_executions, item);
  } else {
    price_past_l1(launch, access, source_of_misses(launch.counters, access), item);
    if (access.space == Space::local) merge_local(launch, access, run_executions, item);
  }
  return item;
}

// The engine never sees a spill, so its cache traffic is estimated: what the resident warps' frames do not fit of a
// cache misses it.
Item spill_item(const Launched& launch, const Step& step, double executions) {
  const Gpu& gpu = launch.gpu;
  const toolchain::Resources& resources = launch.compiled.resources;
  const double frame = std::min(resources.stack_bytes, std::max(resources.spill_store_bytes, 4U));
  const double on_sm = frame * gpu.warp_width * launch.warps_per_block * launch.resident_blocks;
  const double on_device = on_sm * launch.busy_sms, l2_bytes = static_cast<double>(gpu.l2.bytes);
  const auto overflow = [](double bytes, double room) { return std::max(1 - ratio(room, bytes), 0.0); };
  const double lines = executions * std::max(step.width / 4, 1) * gpu.warp_width * 4 / memory::kLineBytes;
  const double passed_on = step.stores ? 1 : overflow(on_sm, launch.occupancy.l1_bytes);
  const double to_dram = passed_on * overflow(on_device, l2_bytes * (step.stores ? gpu.l2.dirty_share : 1));

  AccessCounters access{
      .site = step.site, .space = Space::local, .kind = step.stores ? AccessKind::store : AccessKind::load};
  access[Count::requests] = executions;
  access[Count::wavefronts] = lines;
  access[Count::sectors] = lines * memory::kSectorsPerLine;
  access[Count::waiting_requests] = access[Count::missed_requests] = executions * passed_on;
  access[Count::dram_requests] = executions * to_dram;
  access[Count::l2_requests] = lines * passed_on;
  access[Count::l2_sectors] = access[Count::sectors] * passed_on;
  access[step.stores ? Count::dram_write_bytes : Count::dram_read_bytes] = lines * to_dram * memory::kLineBytes;
  Item item{{.site = step.site, .local = step.local, .requests = executions, .ideal = access[Count::sectors]}};
  price_past_l1(launch, access, access, item);
  return item;
}

}  // namespace stridescope::analysis
