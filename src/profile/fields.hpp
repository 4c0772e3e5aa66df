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

template <class T, class Plain>
concept Is = std::same_as<std::remove_const_t<T>, Plain>;

void fields(auto& visit, Is<SourceLine> auto& where) {
  visit.always("file", where.file);
  visit.always("line", where.line);
}

// A struct that lists its own members (schema.hpp).
template <class T>
  requires requires { T::kFieldNames; }
void fields(auto& visit, T& value) {
  static const std::vector<std::string> listed = listed_names(T::kFieldNames, '_');
  auto name = listed.begin();
  const auto visit_one = [&]<class Field>(Field& field) {
    // Only an empty list or option may be left out: other members can have defaults of their own.
    if constexpr (std::is_scalar_v<Field> || std::is_same_v<const Field, const std::string>) {
      visit.always((name++)->c_str(), field);
    } else {
      visit.extra((name++)->c_str(), field);
    }
  };
  value.with_fields([&](auto&... members) { (visit_one(members), ...); });
}

template <class T>
concept Variant = requires(T value) { value.valueless_by_exception(); };

// Makes the variant hold the first alternative that `matches(index, kind)`. False if there is none.
template <class... Alternatives>
bool choose(std::variant<Alternatives...>& variant, const auto& matches) {
  std::size_t index = 0;
  return ((matches(index++, Alternatives::kKind) && (variant.template emplace<Alternatives>(), true)) || ...);
}

void fields(auto& visit, Is<Line> auto& line) {
  fields(visit, line.where);
  visit.always("array", line.array);
  visit.extra("space", line.space);
  visit.always("metrics", line.metrics);
  visit.extra("example", line.example);
  visit.extra("local_kind", line.local_kind);
  visit.extra("evidence_cost", line.evidence_cost);
  visit.extra("inlined", line.inlined);
  visit.extra("machine_code", line.machine_code);
  visit.extra("machine_counts", line.machine_counts);
}

template <Is<CpuLine> T>
void fields(auto& visit, T& line) {
  fields(visit, static_cast<std::conditional_t<std::is_const_v<T>, const Line, Line>&>(line));
  visit.always("facts", line.facts);
}

void fields(auto& visit, Is<Kernel> auto& kernel) {
  visit.always("name", kernel.name);
  visit.always("symbol", kernel.symbol);
  visit.always("dialect", kernel.dialect);
  visit.extra("language", kernel.language);
  visit.extra("configuration", kernel.configuration);
  fields(visit, kernel.where);
  visit.always("launches", kernel.launches);
  visit.always("coverage", kernel.coverage);
  visit.always("grid", kernel.grid);
  visit.always("block", kernel.block);
  visit.extra("limit", kernel.limit);
  visit.extra("next_limit", kernel.next_limit);
  visit.always("metrics", kernel.metrics);
  visit.always("lines", kernel.lines);
  visit.always("facts", kernel.facts);
  visit.extra("shapes", kernel.shapes);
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
  visit.always("facts", cpu.facts);
  visit.always("functions", cpu.time.functions);
  visit.extra("clock", cpu.time.clock);
  visit.extra("loops", cpu.time.loops);
  visit.extra("branches", cpu.time.branches);
}

void fields(auto& visit, Is<Fault> auto& fault) {
  visit.always("symbol", fault.symbol);
  fields(visit, fault.where);
  visit.always("array", fault.array);
  visit.extra("space", fault.space);
  visit.extra("related", fault.related);
  visit.always("count", fault.count);
  visit.always("details", fault.details);
}

void fields(auto& visit, Is<Change> auto& change) {
  visit.always("rule", change.rule);
  visit.always("details", change.details);
  fields(visit, change.where);
  visit.always("array", change.array);
  visit.always("outcome", change.outcome);
  visit.extra("patch", change.patch);
  visit.extra("related", change.related);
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
  visit.extra("patch_proof", fix.patch_proof);
  visit.extra("speedup", fix.speedup);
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
  visit.extra("pictures", finding.pictures);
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
  visit.extra("quick", run.quick);
  visit.extra("exact", run.exact);
  visit.always("analysed_share", run.analysed_share);
  visit.always("gpu_validated", run.gpu_validated);
  visit.always("cpu_validated", run.cpu_validated);
  visit.extra("overrides", run.overrides);
  visit.extra("gpu_digest", run.gpu_digest);
  visit.extra("cpu_digest", run.cpu_digest);
  visit.extra("chosen_kernels", run.chosen_kernels);
  visit.extra("skip_launches", run.skip_launches);
  visit.extra("launch_count", run.launch_count);
  visit.extra("unjudged", run.unjudged);
  visit.extra("unchecked", run.unchecked);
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
  visit.extra("ended_early", profile.ended_early);
  visit.always("run", profile.run);
  visit.extra("verdict", profile.verdict);
  visit.always("findings", profile.findings);
  visit.always("combined_fixes", profile.combined_fixes);
  visit.extra("notes", profile.notes);
  visit.extra("failures", profile.failures);
  visit.always("kernels", profile.kernels);
  visit.always("launches", profile.launches);
  visit.extra("library_calls", profile.library_calls);
  visit.extra("cpu", profile.cpu);
  visit.extra("timeline", profile.timeline);
  visit.extra("faults", profile.faults);
  visit.extra("trials", profile.trials);
  visit.extra("sources", profile.sources);
}

}  // namespace stridescope::profile
