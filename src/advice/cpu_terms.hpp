// What the CPU's rules share.
#pragma once

#include <functional>
#include <string>

#include "advice/rules.hpp"
#include "analysis/cpu/diagnosis.hpp"
#include "analysis/cpu/evidence.hpp"

namespace stridescope::advice {

struct CpuCase {
  const Context& context;
  const profile::Cpu& cpu;
  const replay::Diagnosis& diagnosis;
  const profile::Line& line;
  const profile::Change* change;  // Null without a replay.

  double of_device(const char* name) const { return replay::cpu_key::number(cpu.evidence, name); }
  double of_line(const char* name) const { return replay::cpu_key::number(line.evidence, name); }
  double of_change(const char* name) const { return change ? replay::cpu_key::number(change->evidence, name) : 0; }
  // Over all the diagnosis's lines.
  double total(profile::Metric metric) const;
  double cache_bytes(std::size_t level) const;
  SourceLine declaration() const;
  bool is_declared() const { return line.space == profile::Space::static_data || line.space == profile::Space::stack; }
};

// A finding for each diagnosis of the cause, placed, priced and rated; `word` adds its message and its fix.
Findings cpu_findings(const Context& context, replay::CpuCause cause,
                      const std::function<void(const CpuCase&, profile::Finding&)>& word);

// "3,072 bytes"
std::string exact_bytes(double bytes);

// Where `name` stands as a whole word in a line of source, or npos.
std::size_t find_identifier(std::string_view source, std::string_view name);

}  // namespace stridescope::advice
