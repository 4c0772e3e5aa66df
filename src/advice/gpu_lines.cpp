#include "advice/gpu_lines.hpp"

#include <algorithm>
#include <cmath>

namespace stridescope::advice {
namespace {

constexpr std::size_t kMostLinesOfAnArray = 3;
constexpr double kLineBytes = 128;

void fold(Findings& lines) {
  if (lines.size() <= kMostLinesOfAnArray) return;
  profile::Finding first = *std::ranges::max_element(lines, {}, &profile::Finding::cost_share);
  for (const profile::Finding& other : lines) {
    if (other.where == first.where) continue;
    first.cost_share += other.cost_share;
    first.related.push_back(other.where);
  }
  lines = {std::move(first)};
}

}  // namespace

std::vector<double> LineInHand::addresses_after() const {
  if (change == nullptr || !change->outcome.addresses.contains(line.array)) return {};
  return change->outcome.addresses.at(line.array);
}

Findings from_lines(const Context& context, Rule rule, profile::Space space,
                    const std::function<double(const LineInHand&)>& judge) {
  Findings findings;
  for (const profile::Kernel& kernel : context.profile().kernels) {
    std::map<std::string, Findings> arrays;
    for (const profile::Line& line : kernel.lines) {
      if (line.space != space) continue;
      profile::Finding finding{.rule = rule, .symbol = kernel.symbol, .where = line.where, .array = line.array};
      if (space == profile::Space::local && line.array.empty()) finding.array = kUnnamedLocalArray;
      const double saved = judge({kernel, line, line.example.value_or(profile::AccessExample()),
                                  terms_for(context, kernel.symbol), context.best_change(finding), finding});
      if (!(saved > 0)) continue;
      finding.cost_share = saved * context.time_share(line.metrics);
      arrays[line.array].push_back(std::move(finding));
    }
    for (auto& [array, lines] : arrays) {
      fold(lines);
      std::ranges::move(lines, std::back_inserter(findings));
    }
  }
  return findings;
}

double usual_stride(const std::vector<double>& addresses) {
  std::map<double, int> votes;
  int steps = 0;
  for (std::size_t lane = 1; lane < addresses.size(); ++lane) {
    const double step = std::abs(addresses[lane] - addresses[lane - 1]);
    if (addresses[lane] < 0 || addresses[lane - 1] < 0 || step == 0) continue;
    ++votes[step];
    ++steps;
  }
  const auto usual = std::ranges::find_if(votes, [&](const auto& vote) { return 2 * vote.second > steps; });
  return usual != votes.end() ? usual->first : 0;
}

std::vector<double> from_line_start(std::vector<double> addresses) {
  double lowest = HUGE_VAL;
  for (const double address : addresses) lowest = address >= 0 ? std::min(lowest, address) : lowest;
  for (double& address : addresses) address -= address >= 0 ? std::floor(lowest / kLineBytes) * kLineBytes : 0;
  return addresses;
}

}  // namespace stridescope::advice
