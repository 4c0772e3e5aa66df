#include "cli/cpu_clock.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "analysis/cpu/trace.hpp"
#include "cli/session.hpp"
#include "device/cpu.hpp"
#include "frontends/cpu/clock/call_tree.hpp"
#include "support/library_files.hpp"
#include "toolchain/installation.hpp"

namespace stridescope::cli {
namespace {

constexpr const char* kNotInstrumented =
    "This program holds no instrumented code, so only the clock's samples are given. Built by clang through "
    "`stridescope "
    "build -- make`, or run from its sources, C and C++ also get their cache misses by line and array, the causes, and "
    "checked fixes. With -g alone, the samples get their lines.";

std::optional<std::vector<cpu::RegionTimes>> read_regions(const std::filesystem::path& run_folder) {
  const std::optional<std::string> bytes = try_read_file(run_folder / cpu::kRegionsFile);
  if (!bytes) return std::nullopt;
  std::vector<cpu::RegionTimes> regions(bytes->size() / sizeof(cpu::RegionTimes));
  bytes->copy(reinterpret_cast<char*>(regions.data()), regions.size() * sizeof(cpu::RegionTimes));
  std::ranges::sort(regions, {}, &cpu::RegionTimes::begin);
  // Those of several processes may overlap.
  for (std::size_t i = 1; i < regions.size(); ++i) regions[i].end = std::max(regions[i].end, regions[i - 1].end);
  return regions;
}

double seconds_of_page_fault() {
  const device::Device host = device_catalog(Host::measured).find("host");
  device::Fields fields(host.description);
  const device::Cpu cpu = device::read_cpu(fields);
  return cpu.pages.fault_latency / (cpu.clock_mhz * 1e6);
}

}  // namespace

void CpuClock::start() {
  if (is_wanted_) sampler_.emplace();
}

void CpuClock::stop() {
  if (sampler_) samples_ = sampler_->stop();
}

void CpuClock::add_to(profile::Profile& profile, const std::filesystem::path& run_folder) const {
  if (!sampler_) return;
  if (!sampler_->refusal().empty()) {
    profile.notes.push_back(fmt::format(
        "This system forbids sampling the clock ({}), so there are no functions and no seconds, and time in libraries "
        "and the kernel is unknown. It needs kernel.perf_event_paranoid at 2 or less and, in a container, a seccomp "
        "profile that allows the call.",
        sampler_->refusal()));
    if (profile.cpu) profile.cpu->time.clock.emplace();
    return;
  }
  const bool has_model = profile.cpu.has_value();
  if (!has_model) profile.cpu.emplace().facts.page_bytes = getpagesize();
  cpu::add_clock(samples_, {toolchain::library_folder(), read_regions(run_folder), seconds_of_page_fault},
                 *profile.cpu);
  const bool has_clock = profile.cpu->time.clock.has_value();
  if (!has_model && !has_clock) profile.cpu.reset();
  if (!has_model && has_clock) profile.notes.emplace_back(kNotInstrumented);
}

double modelled_share(const std::vector<profile::Profile>& records) {
  double modelled = 0, all = 0;
  for (const profile::Profile& record : records) {
    if (!record.cpu) continue;
    const double accesses = record.cpu->metrics[profile::Metric::loads] + record.cpu->metrics[profile::Metric::stores];
    modelled += record.run.analysed_share * accesses;
    all += accesses;
  }
  return all > 0 ? modelled / all : records.empty() ? 0 : 1;
}

std::set<std::string> timed_files(const profile::CpuTime& time) {
  std::set<std::string> files;
  for (const profile::CpuLoop& loop : time.loops) files.insert(loop.where.file);
  for (const profile::CpuBranch& branch : time.branches) files.insert(branch.where.file);
  for (std::size_t node = 0; time.clock && node < time.clock->calls.size(); ++node)
    files.insert(time.clock->calls[node].where.file);
  std::erase_if(files, [](const std::string& file) { return file.empty() || is_library_file(file); });
  return files;
}

}  // namespace stridescope::cli
