#include "report/callgrind.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "support/error.hpp"
#include "support/text.hpp"

namespace stridescope::report {
namespace {

using profile::CallNode;
using profile::Metric;

struct Event {
  const char *name, *meaning;
  Metric metric;
};
// The clock's time comes before these.
constexpr std::array<Event, 6> kEvents = {{{"Loads", "Loads", Metric::loads},
                                           {"Stores", "Stores", Metric::stores},
                                           {"L1miss", "L1 data misses", Metric::l1d_misses},
                                           {"L2miss", "L2 demand misses", Metric::l2_misses},
                                           {"TLBmiss", "Page walks", Metric::tlb_misses},
                                           {"Stall", "Stall cycles", Metric::stall_cycles}}};
using Costs = std::array<std::uint64_t, 1 + kEvents.size()>;

struct Function {
  std::string library, file;
  std::map<SourceLine, Costs> lines;
  std::map<std::pair<SourceLine, std::string>, std::uint64_t> calls;  // Microseconds, by line and callee.
};
using Functions = std::map<std::string, Function>;

std::uint64_t whole(double figure) { return static_cast<std::uint64_t>(std::round(std::clamp(figure, 0.0, 1e18))); }

void add_clock(const profile::CpuTime& time, Functions& functions) {
  const std::vector<CallNode>& calls = time.clock->calls;
  std::vector<std::uint64_t> with_callees(calls.size());
  for (std::size_t index = calls.size(); index-- > 0;) {
    const CallNode& node = calls[index];
    const profile::CpuFunction& described = time.functions.at(node.function);
    Function& function = functions[described.name];
    function.library = described.library;
    if (function.file.empty()) function.file = node.where.file;
    const std::uint64_t microseconds = whole(node.seconds * 1e6);
    if (microseconds != 0) function.lines[node.where][0] += microseconds;
    with_callees[index] += microseconds;
    if (node.caller == CallNode::kRoot) continue;
    const CallNode& caller = calls.at(node.caller);
    with_callees[node.caller] += with_callees[index];
    functions[time.functions.at(caller.function).name].calls[{caller.where, described.name}] += with_callees[index];
  }
}

// A line goes to the function in which the clock met it, or else to that of its loop.
void add_model(const profile::Cpu& cpu, Functions& functions) {
  std::map<SourceLine, std::string> owners, loop_owners;
  for (const auto& [name, function] : functions) {
    for (const auto& [where, costs] : function.lines) owners.emplace(where, name);
  }
  for (const profile::CpuLoop& loop : cpu.time.loops) loop_owners.emplace(loop.where, loop.function);
  for (const profile::CpuLine& line : cpu.lines) {
    const std::string& name = owners.contains(line.where) ? owners[line.where] : loop_owners[line.facts.loop];
    Function& function = functions[name.empty() ? "[other]" : name];
    if (function.file.empty()) function.file = line.where.file;
    for (std::size_t event = 0; event < kEvents.size(); ++event)
      function.lines[line.where][1 + event] += whole(line.metrics[kEvents[event].metric]);
  }
}

// A name is given once, with a number that stands for it afterwards. So one that begins with a bracket is no number.
class Names {
 public:
  std::string operator()(const std::string& name) {
    const auto [entry, fresh] = numbers_.try_emplace(name, numbers_.size() + 1);
    return fresh ? fmt::format("({}) {}", entry->second, name.empty() ? "???" : printable_line(name))
                 : fmt::format("({})", entry->second);
  }

 private:
  std::map<std::string, std::size_t> numbers_;
};

}  // namespace

std::string to_callgrind(const profile::Profile& profile) {
  if (!profile.cpu) throw Error("--callgrind writes the CPU's part of a profile, and this run has none");
  Functions functions;
  if (profile.cpu->time.clock) add_clock(profile.cpu->time, functions);
  add_model(*profile.cpu, functions);

  std::string text = fmt::format(
      "# callgrind format\nversion: 1\ncreator: stridescope\ncmd: {}\npositions: line\n"
      "event: Time : Processor time in microseconds\n",
      printable_line(profile.run.command));
  for (const Event& event : kEvents) text += fmt::format("event: {} : {}\n", event.name, event.meaning);
  text += "events: Time";
  for (const Event& event : kEvents) text += fmt::format(" {}", event.name);

  Names libraries, files, names;
  Costs totals{};
  for (const auto& [name, function] : functions) {
    text += fmt::format("\n\nob={}\nfl={}\nfn={}", libraries(function.library), files(function.file), names(name));
    std::string current = function.file;
    const auto move_to = [&, &own = function.file](const SourceLine& where) {
      const std::string& file = where.file.empty() ? own : where.file;
      if (std::exchange(current, file) != file) text += "\nfi=" + files(file);
    };
    for (const auto& [where, costs] : function.lines) {
      move_to(where);
      text += fmt::format("\n{} {}", where.line, fmt::join(costs, " "));
      std::ranges::transform(totals, costs, totals.begin(), std::plus());
    }
    // Samples do not count calls, so each call is given as one.
    for (const auto& [call, microseconds] : function.calls) {
      const Function& callee = functions.at(call.second);
      move_to(call.first);
      text += fmt::format("\ncob={}\ncfi={}\ncfn={}\ncalls=1 0\n{} {}", libraries(callee.library), files(callee.file),
                          names(call.second), call.first.line, microseconds);
    }
  }
  return text + fmt::format("\n\ntotals: {}\n", fmt::join(totals, " "));
}

}  // namespace stridescope::report
