#include "cli/occupancy/saved.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/occupancy/plot.hpp"
#include "profile/fields.hpp"
#include "shaders/compile.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace stridescope::cli {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const profile::RegisterUse& use) {
  Json json = {{"estimated", use.is_estimate},    {"peak", std::lround(use.peak)}, {"peak_file", use.peak_line.file},
               {"peak_line", use.peak_line.line}, {"held", Json::array()},         {"lines", Json::array()}};
  for (const auto& [name, made, last_use, registers] : use.held)
    json["held"].push_back({{"name", name},
                            {"registers", std::lround(registers)},
                            {"file", made.file},
                            {"line", made.line},
                            {"last_use_file", last_use.file},
                            {"last_use_line", last_use.line}});
  for (const auto& [where, live] : use.lines)
    json["lines"].push_back({{"file", where.file}, {"line", where.line}, {"live", std::lround(live)}});
  return json;
}

Json json_of(const device::Gpu& gpu, const Assessment& result) {
  const auto& [kernel, needs, fit, step, registers, idle_share, more_waves_help, findings] = result;
  Json json = {{"name", kernel.name},
               {"symbol", kernel.symbol},
               {"threads", needs.threads},
               {"registers", needs.resources.registers},
               {"scalar_registers", needs.resources.scalar_registers},
               {"shared_bytes", needs.shared_bytes()},
               {"stack_bytes", needs.resources.stack_bytes},
               {"spill_store_bytes", needs.resources.spill_store_bytes},
               {"spill_load_bytes", needs.resources.spill_load_bytes},
               {"blocks_per_sm", fit.blocks_per_sm},
               {"warps_per_sm", fit.warps_per_sm},
               {"occupancy_pct", fit.percent},
               {"limit", name_of(fit.limit)}};
  if (kernel.compiler_waves_per_simd != 0) json["compiler_waves_per_simd"] = kernel.compiler_waves_per_simd;
  if (step) json["next_step"] = step->text;
  if (kernel.shader) {
    const shaders::Waits& waits = kernel.shader->waits;
    json.update({{"file", kernel.shader->file},
                 {"stage", name_of(kernel.shader->stage)},
                 {"compiler", kernel.shader->compiler},
                 {"lanes", gpu.warp_width},
                 {"fetches", waits.fetches},
                 {"waits", waits.round_trips},
                 {"wait_cycles", waits.wait_cycles},
                 {"arithmetic_cycles", waits.arithmetic_cycles},
                 {"waves_needed_per_simd", waits.most_waves_needed()},
                 {"more_waves_help", more_waves_help}});
  }
  if (registers) json["live_registers"] = json_of(*registers);
  json["findings"] = Json::array();
  for (const profile::Finding& finding : findings) {
    json["findings"].push_back({{"rule", name_of(finding.rule)},
                                {"severity", name_of(finding.severity)},
                                {"file", finding.where.file},
                                {"line", finding.where.line},
                                {"message", finding.message},
                                {"fix", {{"text", finding.fix.text}}}});
  }
  for (const Curve& curve : curves_of(gpu, needs)) {
    for (const Curve::Step& part : curve.steps)
      json["curves"][curve.key].push_back({{"from", part.from}, {"to", part.to}, {"warps", part.warps}});
  }
  return json;
}

Json read_json(const std::string& file) {
  return Json::parse(without_byte_order_mark(read_file(file)), nullptr, false);
}

struct Saved {
  struct Figures {
    std::string name;
    unsigned warps = 0, registers = 0, spilled = 0;
  };
  std::string setup;  // What must agree for the figures to be compared.
  bool has_failures = false;
  std::map<std::pair<std::string, std::string>, Figures> kernels;  // By name and symbol.
};

Saved read_saved(const std::string& file) {
  if (!holds_occupancy(file)) throw Error("{} is not from `stridescope occupancy`, and the other file is", file);
  try {
    const Json json = read_json(file);
    Saved saved{json.at("device"), json.contains("failures")};
    for (const Json& kernel : json.at("kernels")) {
      if (kernel.contains("compiler"))
        saved.setup = fmt::format("{} in waves of {}, by {}", json.at("device").get<std::string>(),
                                  kernel.at("lanes").get<int>(), kernel.at("compiler").get<std::string>());
      saved.kernels[{kernel.at("name"), kernel.at("symbol")}] = {
          kernel.at("name"), kernel.at("warps_per_sm"), kernel.at("registers"), kernel.at("spill_store_bytes")};
    }
    return saved;
  } catch (const Json::exception& error) {
    throw Error("{} is damaged: {}", file, error.what());
  }
}

}  // namespace

std::string occupancy_json(const device::Gpu& gpu, std::span<const Assessment> results,
                           const std::vector<std::string>& failures) {
  Json json = {{"device", gpu.name}, {"kernels", Json::array()}};
  for (const Assessment& result : results) json["kernels"].push_back(json_of(gpu, result));
  if (!failures.empty()) json["failures"] = failures;
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

bool holds_occupancy(const std::string& file) {
  // Only the top level is kept, since a profile may be large or deep. A pipe could not be read again.
  const std::string text = try_read_file(file).value_or("");
  const Json json = Json::parse(
      without_byte_order_mark(text), [](int depth, auto /*event*/, Json& /*value*/) { return depth < 2; }, false);
  return json.is_object() && json.contains("device") && !json.contains("format");
}

int compare_occupancy(const std::string& before_file, const std::string& after_file) {
  const Saved before = read_saved(before_file), after = read_saved(after_file);
  if (before.setup != after.setup)
    throw Error("the files are for {} and for {}, so they cannot be compared", before.setup, after.setup);
  int worse = 0, compared = 0;
  for (const auto& [key, now] : after.kernels) {
    // A single shader may have been saved under another name.
    auto earlier =
        before.kernels.size() == 1 && after.kernels.size() == 1 ? before.kernels.begin() : before.kernels.find(key);
    if (earlier == before.kernels.end())
      earlier = std::ranges::find(before.kernels, now.name, [](const auto& entry) { return entry.second.name; });
    if (earlier == before.kernels.end()) {
      fmt::print("new     {}: {} warps on each SM\n", printable_line(now.name), now.warps);
      continue;
    }
    const Saved::Figures& was = earlier->second;
    const bool is_worse = now.warps < was.warps || (now.spilled > 0 && was.spilled == 0);
    ++compared;
    worse += static_cast<int>(is_worse);
    if (now.warps == was.warps && now.registers == was.registers && now.spilled == was.spilled) continue;
    fmt::print("{:<8}{}: {} -> {} warps on each SM, {} -> {} registers, {} -> {} bytes spilled\n",
               is_worse                ? "worse"
               : now.warps > was.warps ? "better"
                                       : "same",
               printable_line(now.name), was.warps, now.warps, was.registers, now.registers, was.spilled, now.spilled);
  }
  if (worse == 0 && (before.has_failures || after.has_failures))
    throw Error("some shaders did not compile, so the files cannot be compared");
  if (compared == 0) throw Error("the files have no kernel or shader in common");
  fmt::print("{} of {} lost occupancy or began to spill.\n", worse, compared);
  return static_cast<int>(worse > 0);
}

}  // namespace stridescope::cli
