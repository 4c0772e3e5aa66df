#include "frontends/cpu/clock/call_tree.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <span>
#include <tuple>

#include "analysis/cpu/site_table.hpp"
#include "frontends/cpu/clock/unwinder.hpp"
#include "source/symbols.hpp"
#include "support/elf.hpp"
#include "support/library_files.hpp"
#include "support/names.hpp"

namespace stridescope::cpu {
namespace {

using profile::CallNode;
using profile::CodeKind;

// Below this, shares are noise and start-up.
constexpr double kShortestSeconds = 0.05;

// What is at one address.
struct Code {
  std::string function, library;
  bool is_instrumented = false, is_own = false, is_of_system = false;
  std::vector<SourceLine> lines;  // The user's, from the innermost inlined function outward.
};

class CodeNames {
 public:
  explicit CodeNames(const std::filesystem::path& own_folder)
      : own_folder_(std::filesystem::weakly_canonical(own_folder).string() + '/') {}

  const Code& at(const CodeAddress& address) {
    const auto [entry, fresh] = known_.try_emplace(address);
    if (fresh) entry->second = describe(address);
    return entry->second;
  }

 private:
  struct File {
    explicit File(const std::string& path)
        : symbols(path),
          is_marked(elf_section(path, kMarkSection)),
          is_stripped(is_marked && !elf_section(path, ".debug_abbrev")) {}

    source::Symbols symbols;
    bool is_marked, is_stripped;
  };

  Code describe(const CodeAddress& place) {
    Code code{.library = std::filesystem::path(place.file).filename().string(),
              .is_own = place.file.starts_with(own_folder_),
              .is_of_system =
                  !place.file.starts_with('/') || place.file.starts_with("/usr/lib") || place.file.starts_with("/lib")};
    if (place.file.starts_with('/') && !code.is_own) {
      File& file = files_.try_emplace(place.file, std::string(place.file)).first->second;
      code.function = short_name(file.symbols.symbol(place.address));
      code.is_own = code.function.starts_with("__stridescope");
      if (!code.is_of_system) {
        const std::vector<source::Symbols::Frame> frames = file.symbols.frames(place.address);
        for (const source::Symbols::Frame& frame : frames) {
          if (frame.where.line != 0 && !is_library_file(frame.where.file)) code.lines.push_back(frame.where);
        }
        // Stripping a file, or splitting off its debug information, loses its units' marks but not its own.
        const std::string producer = file.symbols.producer(place.address);
        const bool lost_mark = producer.empty() && (file.is_stripped || !frames.empty());
        code.is_instrumented = file.is_marked && (producer.ends_with(kProducerMark) || lost_mark);
      }
    }
    if (code.function.empty()) code.function = code.library.starts_with('[') ? code.library : '[' + code.library + ']';
    return code;
  }

  std::string own_folder_;
  std::map<std::string_view, File> files_;
  std::map<CodeAddress, Code> known_;
};

using Stack = std::vector<const Code*>;  // The innermost first.

bool names_any(const Code& code, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return code.function.find(word) != std::string::npos; });
}

class CallTree {
 public:
  explicit CallTree(profile::Cpu& cpu) : time_(cpu.time), clock_(*cpu.time.clock) {
    for (profile::CpuLoop& loop : time_.loops) loops_[loop.where.file].push_back(&loop);
    for (const profile::CpuLine& line : cpu.lines) {
      if (line.facts.copies) copying_lines_.insert(line.where);
    }
  }

  void add_own_time(const Stack& stack, double seconds) {
    const std::int64_t node = add_calls(stack);
    add_seconds(node, seconds);
    if (stack.empty() || kind_of(stack, 0) == CodeKind::unseen) return;
    if (profile::CpuLoop* loop = loop_of(*stack[stack[0]->is_instrumented ? 0 : 1])) loop->seconds += seconds;
  }

  void add_kernel_time(const Stack& stack, const char* name, CodeKind kind, double seconds) {
    add_seconds(add_node(stack.empty() ? CallNode::kRoot : add_calls(stack), {name, "", kind}, {}), seconds);
  }

 private:
  void add_seconds(std::int64_t node, double seconds) {
    clock_.calls[node].seconds += seconds;
    clock_.seconds += seconds;
  }

  // The C library's copies have no exported names, since it chooses among them when it is loaded.
  CodeKind kind_of(const Stack& stack, std::size_t depth) const {
    const Code& code = *stack[depth];
    if (code.is_instrumented) return CodeKind::instrumented;
    if (depth + 1 == stack.size() || !stack[depth + 1]->is_instrumented) return CodeKind::unseen;
    const std::vector<SourceLine>& calling = stack[depth + 1]->lines;
    const bool is_nameless = code.function.starts_with("[libc.");
    const bool copies = is_nameless ? !calling.empty() && copying_lines_.contains(calling.front())
                                    : names_any(code, {"memcpy", "memmove", "memset", "mempcpy"});
    return copies ? CodeKind::copy : CodeKind::unseen;
  }

  std::int64_t add_node(std::int64_t caller, profile::CpuFunction function, const SourceLine& where) {
    const auto [known, is_new_function] =
        functions_.try_emplace({function.name, function.library, function.kind}, time_.functions.size());
    if (is_new_function) time_.functions.push_back(std::move(function));
    const auto [node, is_new_node] = nodes_.try_emplace({caller, known->second, where}, clock_.calls.size());
    if (is_new_node) clock_.calls.push_back({caller, known->second, where});
    return node->second;
  }

  std::int64_t add_calls(const Stack& stack) {
    if (stack.empty()) return add_node(CallNode::kRoot, {"[unknown]"}, {});
    // What the C library does to start a process or a thread is the same for all.
    std::size_t depth = stack.size();
    while (depth > 0 && (stack[depth - 1]->library.starts_with("libc.") || stack[depth - 1]->function == "_start"))
      --depth;
    if (depth == 0) depth = stack.size();
    std::int64_t node = CallNode::kRoot;
    while (depth-- > 0) {
      const Code& code = *stack[depth];
      node = add_node(node, {code.function, code.library, kind_of(stack, depth)},
                      code.lines.empty() ? SourceLine() : code.lines.front());
    }
    return node;
  }

  profile::CpuLoop* narrowest_around(const SourceLine& where, bool is_loop) const {
    profile::CpuLoop* narrowest = nullptr;
    const auto in_file = loops_.find(where.file);
    for (profile::CpuLoop* loop : in_file == loops_.end() ? std::span<profile::CpuLoop* const>() : in_file->second) {
      if ((loop->entries > 0) != is_loop || where.line < loop->where.line || where.line > loop->last_line) continue;
      if (!narrowest || loop->where.line > narrowest->where.line) narrowest = loop;
    }
    return narrowest;
  }

  // As the model counts: a loop has what was inlined into it, and a function has what is in none of its loops.
  profile::CpuLoop* loop_of(const Code& code) const {
    for (const SourceLine& where : code.lines) {
      if (profile::CpuLoop* loop = narrowest_around(where, true)) return loop;
    }
    return narrowest_around(code.lines.empty() ? SourceLine() : code.lines.back(), false);
  }

  profile::CpuTime& time_;
  profile::Clock& clock_;
  std::map<std::string, std::vector<profile::CpuLoop*>> loops_;  // By file.
  std::set<SourceLine> copying_lines_;
  std::map<std::tuple<std::string, std::string, CodeKind>, int> functions_;
  std::map<std::tuple<std::int64_t, int, SourceLine>, std::int64_t> nodes_;
};

bool is_in_region(const Sample& sample, const ClockSettings& settings) {
  if (!settings.regions) return true;
  const std::uint64_t time = sample.time / 1000;
  const auto next = std::ranges::upper_bound(*settings.regions, time, {}, &RegionTimes::begin);
  return next != settings.regions->begin() && time <= std::prev(next)->end;
}

}  // namespace

void add_clock(const Samples& samples, const ClockSettings& settings, profile::Cpu& cpu) {
  const double sampled_seconds = static_cast<double>(samples.of_clock.kept.size()) * samples.seconds_each;
  if (sampled_seconds + (samples.sees_kernel ? 0 : samples.kernel_seconds) < kShortestSeconds) return;
  Unwinder unwinder(samples.events);
  CodeNames names(settings.own_folder);
  const auto stacks_of = [&](const ThinnedSamples& series) {
    std::vector<std::pair<const Sample*, Stack>> stacks;
    for (const Sample& sample : series.kept) {
      if (!is_in_region(sample, settings)) continue;
      Stack stack;
      for (const CodeAddress& address : unwinder.unwind(sample)) stack.push_back(&names.at(address));
      if (std::ranges::none_of(stack, &Code::is_own)) stacks.emplace_back(&sample, std::move(stack));
    }
    return stacks;
  };
  const auto of_clock = stacks_of(samples.of_clock), of_faults = stacks_of(samples.of_page_faults);

  profile::CpuTime before = cpu.time;
  profile::Clock& clock = cpu.time.clock.emplace();
  CallTree tree(cpu);
  clock.samples = static_cast<double>(of_clock.size());
  clock.page_faults = static_cast<double>(of_faults.size()) * samples.page_faults_each;
  // A sample stands for a stretch of pages, and stretches that recur were faulted in again.
  const auto stretch_bytes = static_cast<std::uint64_t>(samples.page_faults_each) * getpagesize();
  std::set<std::pair<std::uint32_t, std::uint64_t>> stretches;
  std::set<const Code*> faulting;
  for (const auto& [sample, stack] : of_faults) {
    stretches.emplace(sample->pid, sample->address / stretch_bytes);
    if (!stack.empty()) faulting.insert(stack.front());
  }
  clock.faulted_bytes = static_cast<double>(stretches.size() * stretch_bytes);

  for (const auto& [sample, stack] : of_clock) {
    if (!sample->in_kernel) {
      tree.add_own_time(stack, samples.seconds_each);
    } else if (!stack.empty() && faulting.contains(stack.front())) {
      tree.add_kernel_time(stack, "[page faults]", CodeKind::page_fault, samples.seconds_each);
    } else if (!stack.empty() && stack.front()->is_of_system &&
               names_any(*stack.front(), {"munmap", "brk", "madvise"})) {
      tree.add_kernel_time(stack, "[returning pages]", CodeKind::page_fault, samples.seconds_each);
    } else {
      tree.add_kernel_time(stack, "[kernel]", CodeKind::kernel, samples.seconds_each);
    }
  }
  if (!samples.sees_kernel && !settings.regions) {
    const double all_faults = static_cast<double>(samples.of_page_faults.kept.size()) * samples.page_faults_each;
    const double each =
        all_faults > 0 ? std::min(settings.seconds_of_page_fault(), samples.kernel_seconds / all_faults) : 0;
    for (const Stack& stack : std::views::values(of_faults))
      tree.add_kernel_time(stack, "[page faults]", CodeKind::page_fault, each * samples.page_faults_each);
    tree.add_kernel_time({}, "[kernel]", CodeKind::kernel, std::max(0.0, samples.kernel_seconds - each * all_faults));
  }
  if (clock.seconds < kShortestSeconds) cpu.time = std::move(before);
  cpu.time.rank_functions();
}

}  // namespace stridescope::cpu
