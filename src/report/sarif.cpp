#include "report/sarif.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <set>

#include "advice/rules.hpp"
#include "profile/fields.hpp"
#include "report/summary.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace stridescope::report {
namespace {

using Json = nlohmann::json;

constexpr const char* kRoot = "SRCROOT";

std::string percent_encoded(std::string_view path) {
  std::string uri;
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = std::isalnum(byte) || std::string_view("-._~/").find(c) != std::string_view::npos;
    uri += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

// In SARIF's plain text, "[text](target)" is a link and "{0}" a placeholder. Other brackets, as in a[i], are left
// alone.
Json message(std::string_view text) {
  const bool has_link = text.find("](") != text.npos;
  const std::string safe =
      has_link ? replace_all(replace_all(replace_all(text, "\\", "\\\\"), "[", "\\["), "]", "\\]") : std::string(text);
  return {{"text", replace_all(replace_all(printable(safe), "{", "{{"), "}", "}}")}};
}

Json location(const SourceLine& where, const advice::Context& context) {
  const std::string path = path_from(context.profile().run.folder, where.file);
  Json physical;
  physical["artifactLocation"]["uri"] = (path.starts_with('/') ? "file://" : "") + percent_encoded(path);
  if (!path.starts_with('/')) physical["artifactLocation"]["uriBaseId"] = kRoot;
  if (where.line > 0) physical["region"]["startLine"] = where.line;
  if (const std::string_view text = context.source_line(where); !text.empty())
    physical["region"]["snippet"]["text"] = text;
  return {{"physicalLocation", std::move(physical)}};
}

// GitHub rejects a whole file if one result has no location. The program itself stands in for a missing line.
SourceLine place_of(const profile::Finding& finding, const advice::Context& context) {
  if (!finding.where.file.empty()) return finding.where;
  const profile::Kernel* kernel = context.kernel(finding.symbol);
  if (kernel != nullptr && !kernel->where.file.empty()) return kernel->where;
  const std::string& command = context.profile().run.command;
  const std::string program =
      command.starts_with('\'') ? command.substr(1, command.find('\'', 1) - 1) : command.substr(0, command.find(' '));
  return {program.empty() ? "program" : program, 1};
}

Json result(const profile::Finding& finding, const advice::Context& context) {
  const profile::Kernel* kernel = context.kernel(finding.symbol);
  std::string text = finding.message;
  if (!finding.fix.text.empty()) text += " Fix: " + finding.fix.text;
  if (!finding.fix.replay.empty()) text += " " + finding.fix.replay;

  Json result = {{"ruleId", name_of(finding.rule)}, {"level", name_of(finding.severity)}, {"message", message(text)}};
  result["rank"] = 100 * std::clamp(finding.cost_share, 0.0, 1.0);
  result["locations"].push_back(location(place_of(finding, context), context));
  for (int id = 0; const SourceLine& where : finding.related) {
    if (where.file.empty()) continue;
    result["relatedLocations"].push_back(location(where, context));
    result["relatedLocations"].back()["id"] = ++id;
  }
  // No line number, so that a finding stays the same one when code moves.
  result["partialFingerprints"]["cause/v1"] =
      fmt::format("{}:{}:{}:{}", name_of(finding.rule), kernel ? kernel->name : "", finding.array,
                  trim(context.source_line(finding.where)));
  result["properties"] = {{"array", finding.array}, {"costShare", finding.cost_share}};
  if (kernel) result["properties"]["kernel"] = kernel->name;
  if (!finding.fix.patch.empty()) result["properties"]["patch"] = finding.fix.patch;
  if (!finding.fix.patch_proof.empty()) result["properties"]["patchProof"] = finding.fix.patch_proof;
  return result;
}

Json driver(const profile::Profile& profile) {
  std::set<profile::Rule> used;
  for (const profile::Finding& finding : profile.findings) used.insert(finding.rule);
  Json rules = Json::array();
  for (const profile::Rule rule : used) {
    rules.push_back({{"id", name_of(rule)}});
    if (const std::string_view summary = rule_summary(rule); !summary.empty())
      rules.back()["shortDescription"] = message(summary);
  }
  return {{"name", "stridescope"}, {"version", STRIDESCOPE_VERSION}, {"rules", std::move(rules)}};
}

Json invocation(const profile::Profile& profile) {
  Json notifications = Json::array();
  const auto add = [&](const std::vector<std::string>& texts, const char* level) {
    for (const std::string& text : texts) notifications.push_back({{"level", level}, {"message", message(text)}});
  };
  add(profile.failures, "error");
  add(caveats(profile), "warning");
  add(setup_lines(profile), "note");
  add(profile.notes, "note");
  return {{"executionSuccessful", profile.complete && profile.failures.empty() && profile.run.unjudged.empty()},
          {"toolExecutionNotifications", std::move(notifications)}};
}

}  // namespace

std::string to_sarif(const profile::Profile& profile) {
  const advice::Context context(profile);
  Json run;
  run["tool"]["driver"] = driver(profile);
  run["invocations"].push_back(invocation(profile));
  if (const std::string& folder = profile.run.folder; folder.starts_with('/')) {
    run["originalUriBaseIds"][kRoot]["uri"] =
        "file://" + percent_encoded(folder.ends_with('/') ? folder : folder + '/');
  }
  run["results"] = Json::array();
  for (const profile::Finding& finding : profile.findings) run["results"].push_back(result(finding, context));

  Json log = {{"version", "2.1.0"}};
  log["$schema"] = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
  log["runs"].push_back(std::move(run));
  return log.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace stridescope::report
