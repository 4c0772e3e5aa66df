#include <fmt/core.h>

#include "advice/gpu_lines.hpp"
#include "advice/wording.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

// In the order of profile::SlowFunction. The errors are those of the CUDA C++ Programming Guide's table of intrinsics.
struct FastForm {
  std::string_view name, cuda, opencl, loss;
};
constexpr FastForm kFastForms[] = {
    {"division", "__fdividef", "native_divide", "2 units in the last place, and 0 for divisors above 2^126"},
    {"sqrtf", "x * rsqrtf(x), or -prec-sqrt=false", "native_sqrt", "about 2 units in the last place"},
    {"expf", "__expf", "native_exp", "2 units in the last place, plus 1.2 for each unit of the argument"},
    {"logf", "__logf", "native_log", "2^-21 absolute near 1, and 3 units in the last place elsewhere"},
    {"sinf/cosf", "__sinf/__cosf", "native_sin/native_cos", "2^-21 absolute within pi of 0, and more beyond"},
    {"powf", "__powf", "native_powr", "that of exp2f(y * __log2f(x)), and NaN for a negative base"},
    {"tanhf", "__tanhf", "a form made of native_exp", "2^-11 relative"}};

void word_functions(const profile::UseFastFunctions& fast, const ChangeInHand& in) {
  const bool cuda = in.kernel.dialect == profile::Dialect::cuda;
  std::vector<std::string> names, edits;
  for (const profile::SlowFunction function : fast.functions) {
    const FastForm& form = kFastForms[static_cast<std::size_t>(function)];
    names.emplace_back(form.name);
    edits.push_back(cuda ? fmt::format("{} for {} (error: {})", form.cuda, form.name, form.loss)
                         : fmt::format("{} for {}", form.opencl, form.name));
  }
  in.finding.message = fmt::format(
      "Computing {} to full precision takes {} of the kernel's instructions. The hardware gives a close result in one "
      "or two, and the rest refine it and handle rare arguments.",
      listed(names), format_share(fast.share));
  in.finding.fix.text = fmt::format(
      "If the results can bear the loss of accuracy, use {}.{}", listed(edits),
      cuda ? " --use_fast_math does this to the whole file." : " OpenCL leaves their accuracy to the device.");
  in.finding.fix.replay = "with the fast forms";
}

void word_divisors(const profile::PrepareDivisors& divisors, const ChangeInHand& in) {
  in.finding.message = fmt::format(
      "{} by a value that is the same for the whole launch takes {} of the kernel's instructions. The device has no "
      "divider, so each one is a sequence of {} instructions.",
      divisors.is_float ? "Division" : fmt::format("{}-bit integer division or modulo", divisors.bits),
      format_share(divisors.share),
      divisors.is_float    ? "ten or more"
      : divisors.bits > 32 ? "up to seventy"
                           : "twenty");
  in.finding.fix.text =
      divisors.is_float
          ? "Work out the reciprocal once, and multiply by it. A result may change by one unit in the last place."
          : "Make the divisor a constant that the compiler sees, such as a template parameter, or pass a multiplier "
            "and a shift that the host has worked out. A power of two needs only a shift or a mask. No result changes.";
  in.finding.fix.replay = divisors.is_float ? "with a reciprocal" : "with a constant divisor";
}

void word(const ChangeInHand& in) {
  if (const auto* fast = profile::change_as<profile::UseFastFunctions>(&in.change)) word_functions(*fast, in);
  if (const auto* divisors = profile::change_as<profile::PrepareDivisors>(&in.change)) word_divisors(*divisors, in);
}

Findings find(const Context& context) { return from_changes(context, Rule::slow_arithmetic, word); }

}  // namespace

extern const RuleDefinition slow_arithmetic_rule = {
    Rule::slow_arithmetic, "Divisions or precise functions take many instructions where a few would do.", find};

}  // namespace stridescope::advice
