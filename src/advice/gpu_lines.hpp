// Findings about a kernel's lines, as the cost rules make them.
#pragma once

#include <functional>

#include "advice/gpu_terms.hpp"

namespace stridescope::advice {

// A line under a rule's eye. The finding has its place, and the change is the one that a replay tried for it, if any.
struct LineInHand {
  const profile::Kernel& kernel;
  const profile::Line& line;
  const profile::AccessExample& example;  // Empty for spills and frames.
  const Terms& terms;
  const profile::Change* change;
  profile::Finding& finding;

  // The change, if it is of that kind.
  template <class Details>
  const Details* replayed() const {
    return profile::change_as<Details>(change);
  }
  // The lanes' addresses in the line's worst access, before the change and after it.
  const std::vector<double>& addresses() const { return example.addresses; }
  std::vector<double> addresses_after() const;
};

// `judge` words the finding and returns the part of the line's time that a fix would save, or 0 for no finding.
// Where an array has several such lines, the costliest stands for them all.
Findings from_lines(const Context& context, Rule rule, profile::Space space,
                    const std::function<double(const LineInHand&)>& judge);

// A replayed change under a rule's eye, for the causes that only a replay can tell. The finding has its place.
struct ChangeInHand {
  const profile::Kernel& kernel;
  const Terms& terms;
  const profile::Change& change;
  const profile::Checked& checked;
  profile::Finding& finding;
};

// A finding for each of a rule's changes that gains, if `word` gives it a message.
Findings from_changes(const Context& context, Rule rule, const std::function<void(const ChangeInHand&)>& word);

// "8 blocks of 256 threads"
std::string launch_words(double blocks, double threads, const Terms& terms);
void advise_spreading(const profile::SpreadLoop& spread, const profile::Kernel& kernel, const Terms& terms,
                      profile::Fix& fix);

// The usual distance between neighbouring lanes, or 0 if they lie anywhere.
double usual_stride(const std::vector<double>& addresses);
// The same addresses, counted from the start of the first one's line of 128 bytes.
std::vector<double> from_line_start(std::vector<double> addresses);

}  // namespace stridescope::advice
