// What the CPU's rules share.
#pragma once

#include <functional>
#include <string>

#include "advice/rules.hpp"
#include "analysis/cpu/diagnosis.hpp"

namespace stridescope::advice {

struct CpuCase {
  const Context& context;
  const profile::Cpu& cpu;
  const replay::Diagnosis& diagnosis;
  const profile::CpuLine& line;
  const profile::Change* change;  // Null without a replay.

  const profile::CpuFacts& device() const { return cpu.facts; }
  const profile::CpuLineFacts& facts() const { return line.facts; }
  // The share of the program's time that ending so many of the stalls would save.
  double share_saved(double stall_cycles) const;
  // Over all the diagnosis's lines.
  double total(profile::Metric metric) const;
  double cache_bytes(std::size_t level) const;

  bool is_declared() const { return line.space == profile::Space::static_data || line.space == profile::Space::stack; }
};

// A finding for each diagnosis of the cause, placed, priced and rated; `word` adds its message and its fix.
Findings cpu_findings(const Context& context, replay::CpuCause cause,
                      const std::function<void(const CpuCase&, profile::Finding&)>& word);

// For a fix that saves this share of the program's time.
void set_speedup(profile::Finding& finding, double share_saved);
// Once the trials are applied: ranks the finding by its speed-up, and says that.
void settle_speedup(profile::Finding& finding);
void add_related(profile::Finding& finding, const SourceLine& where);

// "3,072 bytes"
std::string exact_bytes(double bytes);

}  // namespace stridescope::advice
