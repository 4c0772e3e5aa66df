// The fields of each part of a profile, under their JSON names. The JSON and the records both follow this one list.
// A visitor's `always` fields are in the JSON even when empty; its `extra` ones only when they hold something.
#pragma once

#include <array>
#include <concepts>
#include <string_view>
#include <type_traits>

#include "profile/profile.hpp"

namespace stridescope::profile {

inline constexpr std::array<std::string_view, 8> kSpaceNames = {"none",  "global", "shared", "constant",
                                                                "local", "heap",   "stack",  "static"};
inline constexpr std::array<std::string_view, 2> kDialectNames = {"cuda", "opencl"};
inline constexpr std::array<std::string_view, 3> kSeverityNames = {"error", "warning", "note"};

constexpr const auto& names(Space) { return kSpaceNames; }
constexpr const auto& names(Dialect) { return kDialectNames; }
constexpr const auto& names(Severity) { return kSeverityNames; }

template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return names(value)[static_cast<std::size_t>(value)];
}

template <class T, class Plain>
concept Is = std::same_as<std::remove_const_t<T>, Plain>;

void fields(auto& visit, Is<SourceLine> auto& where) {
  visit.always("file", where.file);
  visit.always("line", where.line);
}

void fields(auto& visit, Is<Evidence> auto& evidence) {
  visit.extra("numbers", evidence.numbers);
  visit.extra("texts", evidence.texts);
  visit.extra("series", evidence.series);
}

void fields(auto& visit, Is<Line> auto& line) {
  fields(visit, line.where);
  visit.always("array", line.array);
  visit.extra("space", line.space);
  visit.always("metrics", line.metrics);
  visit.extra("evidence", line.evidence);
  visit.extra("evidence_cost", line.evidence_cost);
  visit.extra("inlined", line.inlined);
  visit.extra("machine_code", line.machine_code);
}

void fields(auto& visit, Is<Kernel> auto& kernel) {
  visit.always("name", kernel.name);
  visit.always("symbol", kernel.symbol);
  visit.always("dialect", kernel.dialect);
  fields(visit, kernel.where);
  visit.always("launches", kernel.launches);
  visit.always("grid", kernel.grid);
  visit.always("block", kernel.block);
  visit.extra("limit", kernel.limit);
  visit.extra("next_limit", kernel.next_limit);
  visit.always("metrics", kernel.metrics);
  visit.always("lines", kernel.lines);
  visit.extra("evidence", kernel.evidence);
  visit.extra("evidence_cost", kernel.evidence_cost);
}

void fields(auto& visit, Is<Launch> auto& launch) {
  visit.always("symbol", launch.symbol);
  visit.always("grid", launch.grid);
  visit.always("block", launch.block);
  visit.always("metrics", launch.metrics);
}

void fields(auto& visit, Is<Cpu> auto& cpu) {
  visit.always("metrics", cpu.metrics);
  visit.always("ranges", cpu.ranges);
  visit.always("lines", cpu.lines);
  visit.extra("evidence", cpu.evidence);
}

void fields(auto& visit, Is<Fault> auto& fault) {
  visit.always("rule", fault.rule);
  visit.always("symbol", fault.symbol);
  fields(visit, fault.where);
  visit.always("array", fault.array);
  visit.extra("space", fault.space);
  visit.extra("related", fault.related);
  visit.always("count", fault.count);
  visit.extra("evidence", fault.evidence);
}

void fields(auto& visit, Is<Change> auto& change) {
  visit.always("rule", change.rule);
  visit.always("kind", change.kind);
  fields(visit, change.where);
  visit.always("array", change.array);
  visit.extra("evidence", change.evidence);
}

void fields(auto& visit, Is<Checked> auto& checked) {
  visit.always("metric", checked.metric);
  visit.always("before", checked.before);
  visit.always("after", checked.after);
}

void fields(auto& visit, Is<Trial> auto& trial) {
  visit.always("symbol", trial.symbol);
  visit.always("changes", trial.changes);
  visit.always("checked", trial.checked);
  visit.extra("limit_after", trial.limit_after);
}

void fields(auto& visit, Is<Fix> auto& fix) {
  visit.always("text", fix.text);
  visit.extra("checked", fix.checked);
  visit.extra("replay", fix.replay);
  visit.extra("patch", fix.patch);
}

void fields(auto& visit, Is<Finding> auto& finding) {
  visit.always("rule", finding.rule);
  visit.always("severity", finding.severity);
  visit.always("symbol", finding.symbol);
  fields(visit, finding.where);
  visit.always("array", finding.array);
  visit.always("cost_share", finding.cost_share);
  visit.always("message", finding.message);
  visit.always("related", finding.related);
  visit.always("fix", finding.fix);
  visit.extra("picture", finding.picture);
}

void fields(auto& visit, Is<CombinedFix> auto& combined) {
  visit.always("findings", combined.findings);
  visit.always("checked", combined.checked);
  visit.extra("limit_after", combined.limit_after);
}

void fields(auto& visit, Is<RunInfo> auto& run) {
  visit.always("command", run.command);
  visit.always("folder", run.folder);
  visit.always("status", run.status);
  visit.always("processes", run.processes);
  visit.always("cold", run.cold);
  visit.always("checks", run.checks);
  visit.always("replays", run.replays);
  visit.always("gpu_validated", run.gpu_validated);
  visit.always("cpu_validated", run.cpu_validated);
  visit.extra("overrides", run.overrides);
}

// The devices' names, which the JSON keeps in an object of their own.
template <class Name>
struct DeviceNames {
  Name& gpu;
  Name& cpu;
};

template <class Name>
void fields(auto& visit, const DeviceNames<Name>& devices) {
  visit.always("gpu", devices.gpu);
  visit.always("cpu", devices.cpu);
}

void fields(auto& visit, Is<Profile> auto& profile) {
  const DeviceNames<std::remove_reference_t<decltype((profile.gpu_device))>> devices{profile.gpu_device,
                                                                                     profile.cpu_device};
  visit.always("devices", devices);
  visit.always("complete", profile.complete);
  visit.always("run", profile.run);
  visit.extra("verdict", profile.verdict);
  visit.always("findings", profile.findings);
  visit.always("combined_fixes", profile.combined_fixes);
  visit.extra("notes", profile.notes);
  visit.extra("failures", profile.failures);
  visit.always("kernels", profile.kernels);
  visit.always("launches", profile.launches);
  visit.extra("cpu", profile.cpu);
  visit.extra("faults", profile.faults);
  visit.extra("trials", profile.trials);
  visit.extra("sources", profile.sources);
}

}  // namespace stridescope::profile
