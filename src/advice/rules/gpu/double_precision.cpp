#include <fmt/core.h>

#include <algorithm>
#include <regex>

#include "advice/gpu_lines.hpp"
#include "advice/wording.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

constexpr std::size_t kMostCausesNamed = 4, kLongestLineRead = 400;

// The literals and calls on a line that are doubles as they are spelt. They only go into the message.
void add_causes(std::string_view source, std::vector<std::string>& literals, std::vector<std::string>& calls) {
  static const std::regex kCause(
      R"((?:^|[^\w.])((?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+|M_PI|M_E)(?![\w.])|)"
      R"(\b(exp|log|log2|log10|pow|sqrt|sin|cos|tan|tanh|atan2|fabs|fmax|fmin|floor|erf)\s*\()");
  const std::string code(source.substr(0, std::min(source.find("//"), kLongestLineRead)));
  for (std::sregex_iterator match(code.begin(), code.end(), kCause), end; match != end; ++match) {
    std::vector<std::string>& list = (*match)[1].matched ? literals : calls;
    const std::string text = (*match)[(*match)[1].matched ? 1 : 2];
    if (list.size() < kMostCausesNamed && std::ranges::count(list, text) == 0) list.push_back(text);
  }
}

void word(const Context& context, const ChangeInHand& in) {
  const auto* floats = profile::change_as<profile::UseFloats>(&in.change);
  if (floats == nullptr) return;
  std::vector<std::string> literals, calls;
  // The line that calls a library is no part of its kernel.
  if (in.kernel.language != profile::Language::generated) {
    add_causes(context.source_line(in.finding.where), literals, calls);
    for (const SourceLine& where : in.finding.related) add_causes(context.source_line(where), literals, calls);
  }
  std::string cause =
      floats->takes_double_argument ? "an argument that is a double" : "a variable or constant that is a double";
  std::vector<std::string> edits;
  if (!literals.empty()) {
    cause = fmt::format("the literal{} {}", literals.size() > 1 ? "s" : "", listed(literals));
    edits.push_back(literals.front().starts_with('M')
                        ? fmt::format("write (float){}", literals.front())
                        : fmt::format("write {}f for {}", literals.front(), literals.front()));
  }
  if (!calls.empty() && in.kernel.dialect == profile::Dialect::cuda) {
    cause += fmt::format(", which also makes {} the double form", listed(calls));
    edits.push_back(fmt::format("call {}f for {}", calls.front(), calls.front()));
  }
  if (floats->takes_double_argument || literals.empty()) edits.emplace_back("declare the doubles as float");
  in.finding.message = fmt::format(
      "The data is not double, but {} of the instructions work on doubles or convert them, because of {}. One double "
      "in an expression promotes the rest, and doubles and their conversions have fewer lanes than floats.",
      format_share(floats->share), cause);
  in.finding.fix.text = fmt::format(
      "{}, and so on. Intermediate results then keep 24 bits and not 53, so the last digits of the output may change.",
      capitalised(listed(edits)));
  in.finding.fix.replay = "in single precision";
}

Findings find(const Context& context) {
  return from_changes(context, Rule::double_precision, [&](const ChangeInHand& in) { word(context, in); });
}

}  // namespace

extern const RuleDefinition double_precision_rule = {
    Rule::double_precision, "Floats are computed in double precision, because of a literal, a call or an argument.",
    find};

}  // namespace stridescope::advice
