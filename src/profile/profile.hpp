// The result of a run. Front ends record the counters, faults and trials; src/advice adds the findings.
// A new field also needs a line in fields.hpp and, unless the first record's value may stand, in merge.cpp.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profile/changes.hpp"
#include "profile/cpu_facts.hpp"
#include "profile/cpu_time.hpp"
#include "profile/faults.hpp"
#include "profile/metrics.hpp"
#include "support/dim3.hpp"
#include "support/source_line.hpp"

namespace stridescope::profile {

enum class Space { none, global, shared, constant, local, heap, stack, static_data };
enum class Dialect { cuda, opencl };
// What the user wrote a CUDA kernel in. A generated one is a library's, and its lines are those that called it.
STRIDESCOPE_ENUM(Language, cpp, triton, numba, generated)

// What one source line did to one array. Work that touches no array has an empty name.
struct Line {
  SourceLine where;
  std::string array;
  Space space = Space::none;
  Metrics metrics;
  std::optional<AccessExample> example;  // On a GPU, from the costliest record.
  LocalKind local_kind = LocalKind::none;
  std::vector<SourceLine> inlined;  // Library lines that were charged to this one, outermost first.
  std::vector<std::string> machine_code;
  std::vector<double> machine_counts;  // How often warps executed each of those, in the first launch.
  double evidence_cost = 0;            // Set by merging: the cost of the one record that the particulars came from.
};

struct CpuLine : Line {
  CpuLineFacts facts;
};

// What was not simply run and observed, over all launches of a kernel.
struct Coverage {
  double unobserved_instructions = 0;     // By warps. A repeat counts as the launch that it repeats.
  std::uint64_t repeated_launches = 0;    // They repeated an earlier one, and did not run.
  std::uint64_t uncomputed_launches = 0;  // With --quick, at most a sample of each ran.
  std::uint64_t unfinished_launches = 0;  // Their figures are lower bounds.

  STRIDESCOPE_FIELDS(unobserved_instructions, repeated_launches, uncomputed_launches, unfinished_launches)
};

struct Kernel {
  std::string name;
  std::string symbol;
  Dialect dialect = Dialect::cuda;
  Language language = Language::cpp;
  std::string configuration;  // Triton's constants and options: "BLOCK=1024, num_warps=4".
  SourceLine where;
  std::uint64_t launches = 0;
  Coverage coverage;
  Metrics metrics;
  std::vector<Line> lines;
  // Of the longest launch.
  Dim3 grid, block;
  std::optional<Limit> limit, next_limit;
  KernelFacts facts;
  std::vector<ShapeTotals> shapes;
  double evidence_cost = 0;  // As in Line.
};

struct Launch {
  std::string symbol;
  Dim3 grid, block;
  Metrics metrics;
};

struct Range {
  double low = 0, high = 0;
};

struct Cpu {
  Metrics metrics;
  std::map<Metric, Range> ranges;
  std::vector<CpuLine> lines;
  CpuFacts facts;
  CpuTime time;
};

// What a checker saw: one cause, how often it occurred, and its first example.
struct Fault {
  FaultDetails details;
  std::string symbol;
  SourceLine where;
  std::string array;
  Space space = Space::none;
  std::vector<SourceLine> related;
  std::uint64_t count = 1;

  Rule rule() const;
};

struct Patch {
  std::string diff;
  std::string proof;  // How it is known to keep the program right, in a sentence.

  STRIDESCOPE_FIELDS(diff, proof)
};

// One change that a replay tried, and the rule that it answers.
struct Change {
  Rule rule{};
  ChangeDetails details;
  SourceLine where;
  std::string array;
  ChangeOutcome outcome;
  std::optional<Patch> patch;
  std::vector<SourceLine> related;  // The other lines that it edits.
};

// The details of a change, if there is one and it is of that kind.
template <class Details>
const Details* change_as(const Change* change) {
  return change != nullptr ? std::get_if<Details>(&change->details) : nullptr;
}

// Totals for the whole run, of a key of the kernel's or the CPU's metrics.
struct Checked {
  Metric metric = Metric::duration_ns;
  double before = 0, after = 0;
};

// The price of one or more changes applied together. Trials whose changes agree in all but their parameters add up, so
// a search over a parameter records only its choice.
struct Trial {
  std::string symbol;  // Empty for the CPU.
  std::vector<Change> changes;
  Checked checked;
  std::optional<Limit> limit_after;
};

enum class Severity { error, warning, note };

struct Fix {
  std::string text;
  std::optional<Checked> checked;
  std::string replay;  // What the replay showed, or why there was none, in a sentence.
  std::string patch;   // A unified diff, where the fix is a local edit.
  std::string patch_proof;
  std::optional<double> speedup;  // On the CPU: of the whole program.
};

struct Finding {
  Rule rule{};
  Severity severity = Severity::warning;
  std::string symbol;  // Empty for the CPU.
  SourceLine where;
  std::string array;
  double cost_share = 0;
  std::string message;
  std::vector<SourceLine> related;
  Fix fix;
  Pictures pictures;
};

struct CombinedFix {
  std::vector<std::size_t> findings;
  Checked checked;
  std::optional<Limit> limit_after;
};

// How the run was made. The command line fills this in.
struct RunInfo {
  std::string command;
  std::string folder;  // The working folder, from which reports and patches name files.
  int status = 0;      // The program's.
  std::uint64_t processes = 0;
  bool cold = false, checks = true, replays = true;
  bool quick = false, exact = false;
  double analysed_share = 1;  // Of the work, the part that was observed and so checked.
  bool gpu_validated = false, cpu_validated = false;
  std::vector<std::string> overrides;  // FIELD=VALUE
  std::string gpu_digest, cpu_digest;  // Of the device's description. Empty for an unchanged bundled device.
  std::vector<std::string> chosen_kernels;
  std::uint64_t skip_launches = 0;
  std::optional<std::uint64_t> launch_count;
  std::vector<std::string> unjudged;   // Why a gate must withhold its verdict.
  std::vector<std::string> unchecked;  // Faults that this program could have, and that the checks cannot see.
};

struct Profile {
  std::optional<std::string> gpu_device, cpu_device;
  RunInfo run;
  bool complete = true;
  bool ended_early = false;  // By --quick.
  std::vector<Kernel> kernels;
  std::vector<Launch> launches;
  std::vector<LibraryCalls> library_calls;
  std::optional<Cpu> cpu;
  std::optional<Timeline> timeline;
  std::vector<Fault> faults;
  std::vector<Trial> trials;
  std::vector<Finding> findings;
  std::vector<CombinedFix> combined_fixes;
  std::string verdict;                         // What the findings come to, in a sentence.
  std::map<std::string, std::string> sources;  // Text by file name, so that a profile reads the same anywhere.
  std::vector<std::string> notes;              // What the reader should know, such as work that went unmodelled.
  std::vector<std::string> failures;           // What could not be modelled; the run exits 125.
};

}  // namespace stridescope::profile
