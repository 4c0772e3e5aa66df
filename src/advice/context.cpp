#include "advice/context.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "advice/replayed.hpp"
#include "source/diff.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace stridescope::advice {

using profile::Metric;

bool answers(const profile::Change& change, const profile::Finding& finding) {
  return change.rule == finding.rule && (change.where.line == 0 || change.where == finding.where) &&
         (change.array.empty() || change.array == finding.array);
}

Context::Context(const profile::Profile& profile, HostPatcher patcher)
    : profile_(profile), patcher_(std::move(patcher)) {
  for (const profile::Kernel& kernel : profile.kernels) {
    kernels_[kernel.symbol] = &kernel;
    totals_.merge(kernel.metrics);
  }
  if (profile.cpu) totals_.merge(profile.cpu->metrics);
  for (const auto& [file, text] : profile.sources) lines_[file] = split_lines(text);
  for (const profile::Trial& trial : profile.trials) trials_[trial.symbol].push_back(&trial);
  for (auto& [symbol, trials] : trials_) {
    std::ranges::stable_sort(trials, std::ranges::greater(), [](const auto* trial) { return gain(trial->checked); });
  }
}

const profile::Kernel* Context::kernel(std::string_view symbol) const {
  const auto found = kernels_.find(symbol);
  return found != kernels_.end() ? found->second : nullptr;
}

profile::Dialect Context::dialect(std::string_view symbol) const {
  const profile::Kernel* found = kernel(symbol);
  return found != nullptr ? found->dialect : profile::Dialect::cuda;
}

double Context::time_share(const profile::Metrics& metrics) const {
  const Metric time = metrics.has(Metric::stall_cycles) ? Metric::stall_cycles : Metric::duration_ns;
  return totals_[time] > 0 ? metrics[time] / totals_[time] : 0;
}

std::span<const std::string_view> Context::source_lines(const std::string& file) const {
  const auto found = lines_.find(file);
  return found != lines_.end() ? found->second : std::span<const std::string_view>();
}

std::string_view Context::source_line(const SourceLine& where) const {
  const auto lines = source_lines(where.file);
  return where.line >= 1 && where.line <= std::ssize(lines) ? lines[where.line - 1] : "";
}

std::string Context::place(const SourceLine& where) const {
  if (where.file.empty()) return "(no line information)";
  const std::string file = path_from(profile_.run.folder, where.file);
  return where.line > 0 ? fmt::format("{}:{}", file, where.line) : file;
}

std::string Context::patch(std::vector<Edit> edits) const {
  std::map<std::string, std::map<int, std::string>> files;
  for (Edit& edit : edits) {
    if (edit.where.line < 1 || edit.where.line > std::ssize(source_lines(edit.where.file))) return "";
    files[edit.where.file][edit.where.line] = std::move(edit.text);
  }
  std::string patch;
  for (const auto& [file, lines] : files) {
    const std::string diff = source::unified_diff(profile_.run.folder, file, profile_.sources.at(file), lines);
    if (diff.empty()) return "";
    patch += diff;
  }
  return patch;
}

void Context::offer_patch(const source::HostEdit& edit, profile::Fix& fix) const {
  source::Patch proved = patcher_ ? patcher_(edit) : source::Patch();
  fix.patch = std::move(proved.diff);
  fix.patch_proof = std::move(proved.proof);
}

const profile::Change* Context::best_change(const profile::Finding& finding) const {
  const profile::Trial* trial = trials_of(finding, *this).worded();
  if (!trial) return nullptr;
  return &*std::ranges::find_if(trial->changes, [&](const auto& change) { return answers(change, finding); });
}

std::span<const profile::Trial* const> Context::trials(std::string_view symbol) const {
  const auto found = trials_.find(symbol);
  return found != trials_.end() ? found->second : std::span<const profile::Trial* const>();
}

}  // namespace stridescope::advice
