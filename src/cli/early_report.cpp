#include "cli/early_report.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <span>
#include <utility>

#include "advice/advise.hpp"
#include "profile/merge.hpp"
#include "profile/recorder.hpp"
#include "profile/run_options.hpp"
#include "report/summary.hpp"
#include "support/files.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace stridescope::cli {
namespace fs = std::filesystem;
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds kFirstReport = 8s, kLongestSilence = 5min;
constexpr std::size_t kMostFindings = 3;

profile::Profile read_all(const fs::path& folder) {
  profile::Merger merger;
  if (fs::exists(folder)) {
    for (const profile::Profile& record : profile::read_records(folder)) merger.add(record);
  }
  return merger.total();
}

// A kernel whose first launch is still running is known from its sample.
profile::Profile with_previews(const profile::Profile& finished, const fs::path& folder) {
  profile::Profile previews = read_all(folder / profile::kPreviewFolder);
  std::erase_if(previews.kernels, [&](const profile::Kernel& kernel) {
    return std::ranges::count(finished.kernels, kernel.symbol, &profile::Kernel::symbol) != 0;
  });
  profile::Merger merger;
  merger.add(finished);
  merger.add(previews);
  return merger.total();
}

std::string first_findings(profile::Profile profile) {
  // The source has yet to show whether these threads returned early.
  std::erase_if(profile.faults, [](const profile::Fault& fault) {
    const auto* barrier = std::get_if<profile::BarrierDivergence>(&fault.details);
    return barrier != nullptr && barrier->exited;
  });
  advice::advise(profile);
  std::erase_if(profile.findings, [](const auto& finding) { return finding.severity == profile::Severity::note; });
  if (profile.findings.empty()) return "";
  const profile::Kernel& costliest = *report::kernels_by_time(profile).front();
  std::string text = fmt::format("stridescope: found so far, with most of the time in {} ({}):\n", costliest.name,
                                 report::cost_text(costliest));
  for (const profile::Finding& finding :
       std::span(profile.findings).first(std::min(profile.findings.size(), kMostFindings))) {
    text += fmt::format("  {}  {}:{}  {}\n", name_of(finding.rule), path_from(fs::current_path(), finding.where.file),
                        finding.where.line, finding.array);
  }
  return text;
}

void watch(const std::stop_token& stop, const fs::path& folder, bool suggests_quick) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  bool has_shown_findings = false;
  for (std::chrono::seconds elapsed = 0s, wait = kFirstReport;; wait = std::min(elapsed, kLongestSilence)) {
    if (never.wait_for(lock, stop, wait, [&] { return stop.stop_requested(); })) return;
    elapsed += wait;
    const profile::Profile finished = read_all(folder);
    const profile::Profile known = with_previews(finished, folder);
    const bool is_in_a_launch = finished.gpu_device && !finished.complete;
    if (known.kernels.empty() && !is_in_a_launch) continue;
    double launches = 0;
    for (const profile::Kernel& kernel : finished.kernels) launches += static_cast<double>(kernel.launches);
    std::string text =
        fmt::format("stridescope: {} finished after {} s.{}\n", counted(launches, "launch"), elapsed.count(),
                    std::exchange(suggests_quick, false)
                        ? " --quick gives a report in seconds, and Ctrl-C gives one of the work so far."
                        : "");
    if (!has_shown_findings && !known.kernels.empty()) {
      const std::string findings = first_findings(known);
      has_shown_findings = !findings.empty();
      text += findings;
    }
    // The program's process may have drawn its bar on this line.
    std::fputs(((isatty(STDERR_FILENO) != 0 ? "\r\x1b[K" : "") + printable(text)).c_str(), stderr);
  }
}

}  // namespace

std::jthread report_early(const fs::path& run_folder, bool suggests_quick) {
  return std::jthread([=](const std::stop_token& stop) {
    try {
      watch(stop, run_folder, suggests_quick);
    } catch (const std::exception&) {
      return;  // The final report will meet the same failure, and name it.
    }
  });
}

}  // namespace stridescope::cli
