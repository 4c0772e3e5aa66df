#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "profile/profile.hpp"
#include "source/edits.hpp"

namespace stridescope::advice {

// New text for one source line, without its line ending. It may hold several lines.
struct Edit {
  SourceLine where;
  std::string text;
};

inline constexpr const char* kUnnamedLocalArray = "a local array";

// Makes a patch for CPU code, if it can prove it. Only the command that ran the program has the source for that.
using HostPatcher = std::function<source::Patch(const source::HostEdit&)>;

// Whether a replay's change is a fix for the finding. A change with no line, or no array, stands for any.
bool answers(const profile::Change& change, const profile::Finding& finding);

// What a rule can see. It all comes from the profile, so merged profiles can be advised again on any machine: a rule
// that needs a figure of the device reads it from the profile's facts.
class Context {
 public:
  explicit Context(const profile::Profile& profile, HostPatcher patcher = {});

  const profile::Profile& profile() const { return profile_; }
  const profile::Kernel* kernel(std::string_view symbol) const;
  profile::Dialect dialect(std::string_view symbol) const;

  // A metric's total over every kernel and the CPU.
  double total(profile::Metric metric) const { return totals_[metric]; }
  // The share of the run's GPU time, or of its CPU stalls, that a line or a kernel takes.
  double time_share(const profile::Metrics& metrics) const;

  // Empty where the source is not known.
  std::span<const std::string_view> source_lines(const std::string& file) const;
  std::string_view source_line(const SourceLine& where) const;
  // "src/matmul.cu:12"
  std::string place(const SourceLine& where) const;
  // A diff that `git apply` takes in the run's folder. Empty if a line's source is not known.
  std::string patch(std::vector<Edit> edits) const;
  // Gives the fix a patch, if the edit can be proved.
  void offer_patch(const source::HostEdit& edit, profile::Fix& fix) const;

  // The replayed change that the finding's fix will be checked against, or null. Set the finding's rule, symbol, line
  // and array first; then word the fix and draw the picture from this change.
  const profile::Change* best_change(const profile::Finding& finding) const;
  // The trials of a kernel, or of the CPU for an empty symbol, those that gain most first.
  std::span<const profile::Trial* const> trials(std::string_view symbol) const;

 private:
  const profile::Profile& profile_;
  HostPatcher patcher_;
  profile::Metrics totals_;
  std::map<std::string_view, const profile::Kernel*> kernels_;
  std::map<std::string_view, std::vector<const profile::Trial*>> trials_;
  std::map<std::string_view, std::vector<std::string_view>> lines_;
};

}  // namespace stridescope::advice
