#include "advice/compare.hpp"
#include "cli/occupancy/saved.hpp"
#include "cli/outputs.hpp"
#include "profile/json.hpp"
#include "report/comparison.hpp"
#include "report/html/comparison_page.hpp"
#include "support/error.hpp"

namespace stridescope::cli {
namespace {

class Diff : public Command {
 public:
  Syntax syntax() override {
    return {{{"BEFORE.json", &before_, "", "The baseline"},
             {"AFTER.json", &after_, "", "The run to judge"},
             {"--threshold", &percent_, "PERCENT", "How much slower a kernel, or the whole run, may get (default 5)"},
             {"--fail-on", &fail_on_, "error|warning", "The mildest new finding that fails (default error)"},
             {"--html", &html_, "FILE", "Write the comparison as a page"}}};
  }

  int run() override {
    if (after_.empty()) throw Error("name two profiles, as in `stridescope diff before.json after.json`");
    if (holds_occupancy(before_) || holds_occupancy(after_)) {
      if (!html_.empty() || percent_) throw Error("--html and --threshold are for profiles, and not for occupancy");
      return compare_occupancy(before_, after_);
    }
    advice::Gate gate{.severity = parse_fail_on(fail_on_)};
    if (percent_) gate.threshold = *percent_ / 100;
    const profile::Profile before = profile::read_profile(before_), after = profile::read_profile(after_);
    const advice::Comparison comparison = advice::compare(before, after, gate);
    fmt::print(html_ == "-" ? stderr : stdout, "{}", report::to_terminal(comparison, after.run.folder));
    if (!html_.empty()) write_output(html_, report::to_html(comparison, before, after));
    return !comparison.regressions.empty();
  }

 private:
  std::string before_, after_, html_, fail_on_ = "error";
  std::optional<double> percent_;
};

}  // namespace

extern const CommandInfo kDiff = {
    "diff", "BEFORE.json AFTER.json [OPTIONS]", "Compare two profiles, and exit 1 if the second is worse",
    []() -> std::unique_ptr<Command> { return std::make_unique<Diff>(); },
    "Kernels match by name, or by their work if they were renamed. Findings match by kernel, array and rule, so moved\n"
    "lines do not matter. Profiles for different devices are refused with status 125, and so are unfinished runs\n"
    "without a new error."};

}  // namespace stridescope::cli
