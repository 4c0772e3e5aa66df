#include "replay/cpu/replayer.hpp"

#include <algorithm>

#include "memory/cpu/cpu_model.hpp"

namespace stridescope::replay {
namespace {

// After a gap, this part of a window only refills the caches.
constexpr std::size_t kWarmUpPart = 4;
// With fewer misses than this in the sample, a row's ratio is noise.
constexpr std::uint64_t kFewestForRatio = 32;

void run_accesses(memory::CpuModel& model, std::span<const SampledAccess> accesses, std::size_t window,
                  const Remap& remap) {
  std::array<memory::Access, 1024> batch;
  while (!accesses.empty()) {
    const unsigned core = accesses.front().core;
    std::size_t size = 0;
    for (; size < std::min(batch.size(), accesses.size()) && accesses[size].core == core; ++size) {
      batch[size] = {remap ? remap(window, accesses[size]) : accesses[size].address, accesses[size].tag};
    }
    model.run(core, std::span(batch).first(size));
    accesses = accesses.subspan(size);
  }
  model.flush();
}

}  // namespace

std::vector<Replayer::Sampled> Replayer::replay(const Variant& variant) const {
  device::Cpu device = run_.device;
  device.pages = variant.pages.value_or(device.pages);
  std::vector<Sampled> rows(run_.rows.size());
  std::vector<memory::MissCounts> misses_by_row(rows.size());
  bool counting = false;
  memory::Attribution each_site_a_row;
  memory::CpuModel model(device, each_site_a_row, [&](const memory::Misses& misses) {
    if (counting) add_by_row(misses, misses_by_row);
  });
  for (const auto* ranges : {&run_.huge_pages, &variant.huge_pages}) {
    for (const memory::AddressRange& range : *ranges) model.use_huge_pages(range);
  }

  std::uint64_t position = 0;
  for (std::size_t index = 0; index < run_.windows.size(); ++index) {
    const Window& window = run_.windows[index];
    const std::span<const SampledAccess> accesses = window.accesses;
    const std::size_t warm_up = window.start == position ? 0 : accesses.size() / kWarmUpPart;
    position = window.start + accesses.size();
    model.set_concurrent(window.concurrent);
    counting = false;
    run_accesses(model, accesses.first(warm_up), index, variant.remap);
    counting = true;
    run_accesses(model, accesses.subspan(warm_up), index, variant.remap);
    if (!baseline_.empty()) continue;
    for (const SampledAccess& access : accesses.subspan(warm_up)) ++rows[access.row()].accesses;
  }
  for (std::size_t row = 0; row < rows.size(); ++row) rows[row].misses = misses_by_row[row];
  return rows;
}

CpuTotals Replayer::before() const {
  CpuTotals totals;
  for (const CpuRow& row : run_.rows) {
    totals.misses += static_cast<double>(row.misses.total());
    totals.page_walks += static_cast<double>(row.misses.page_walks(run_.device));
    totals.stall_cycles += row.misses.stalls(run_.device, row.parallelism).total();
  }
  return totals;
}

double Replayer::misses_by_rate(const Variant& variant) {
  if (baseline_.empty()) baseline_ = replay({});
  const std::vector<Sampled> changed = replay(variant);
  double misses = 0;
  for (std::size_t index = 0; index < run_.rows.size(); ++index) {
    const CpuRow& row = run_.rows[index];
    const bool is_sampled = baseline_[index].misses.total() >= kFewestForRatio && baseline_[index].accesses != 0;
    misses += is_sampled ? static_cast<double>(changed[index].misses.total()) * static_cast<double>(row.accesses) /
                               static_cast<double>(baseline_[index].accesses)
                         : static_cast<double>(row.misses.total());
  }
  return misses;
}

CpuTotals Replayer::after(const Variant& variant) {
  if (baseline_.empty()) baseline_ = replay({});
  const std::vector<Sampled> changed = replay(variant);
  const device::Cpu& device = run_.device;
  CpuTotals totals = before();
  for (std::size_t index = 0; index < run_.rows.size(); ++index) {
    if (baseline_[index].accesses == 0) continue;
    const CpuRow& row = run_.rows[index];
    const memory::MissCounts &was = baseline_[index].misses, &now = changed[index].misses;
    const double weight = static_cast<double>(row.accesses) / static_cast<double>(baseline_[index].accesses);
    const auto change = [&](double whole, double before, double after) {
      const bool by_ratio = was.total() >= kFewestForRatio && before > 0;
      return std::max(-whole, (after - before) * (by_ratio ? whole / before : weight));
    };
    totals.misses += change(row.misses.total(), was.total(), now.total());
    totals.page_walks += change(row.misses.page_walks(device), was.page_walks(device), now.page_walks(device));
    // A window is too short to warm the outer caches, so stalls beyond L2 are scaled apart from the rest.
    const auto whole = row.misses.stalls(device, row.parallelism);
    const auto before = was.stalls(device, row.parallelism), after = now.stalls(device, row.parallelism);
    totals.stall_cycles += change(whole.near, before.near, after.near) + change(whole.tlb, before.tlb, after.tlb) +
                           (before.far > 0 ? whole.far * (after.far / before.far - 1) : 0);
  }
  return totals;
}

}  // namespace stridescope::replay
