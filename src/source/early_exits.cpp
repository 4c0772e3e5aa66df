#include "source/early_exits.hpp"

#include <algorithm>

namespace stridescope::source {
namespace {

using Functions = std::set<const Function*>;

// Calls go by name, so each stands for every overload. A lambda is called only by the function that holds it.
Functions callees(const Facts& facts, const Function& caller, const Call& call) {
  Functions found;
  for (const Function& function : facts.functions) {
    const bool is_elsewhere = function.is_lambda && function.place != call.place;
    if (function.name == call.callee && &function != &caller && !function.is_instance && !function.is_kernel &&
        !is_elsewhere)
      found.insert(&function);
  }
  return found;
}

bool can_exit_between(const Function& function, int first_line, int line) {
  return std::ranges::any_of(function.exits, [&](const Place& exit) {
    const auto holds_both = [&](const Loop& loop) { return loop.lines.holds(exit.line) && loop.lines.holds(line); };
    return exit.line >= first_line && (exit.line <= line || std::ranges::any_of(function.loops, holds_both));
  });
}

class Search {
 public:
  Search(const Parsed& unit, const SourceLine& barrier, std::span<const SourceLine> tests)
      : unit_(unit), file_(unit.file_number(barrier.file)), line_(barrier.line) {
    if (tests.empty() || tests.back().line == 0 || unit.function_at(tests.front()) != unit.function_at(tests.back()))
      return;
    parted_in_ = unit.function_at(tests.back());
    parted_at_ = tests.back().line;
  }

  // Whether the function leads to the barrier.
  bool visit(const Function& function) {
    const auto [entry, is_new] = leads_.try_emplace(&function, false);
    if (!is_new) return entry->second;
    int last_line = function.place.file == file_ && function.lines.holds(line_) ? line_ : 0;
    if (function.is_lambda && last_line != 0 && !makes_a_call_there(function)) last_line = 0;
    for (const Call& call : function.calls) {
      for (const Function* callee : callees(unit_.facts, function, call)) {
        // A lambda may run anywhere after its definition.
        if (visit(*callee)) last_line = std::max(last_line, callee->is_lambda ? function.lines.last : call.place.line);
      }
    }
    if (last_line == 0) return false;
    // Threads have passed the exits before the test at which they left the others.
    const bool is_there = parted_in_ != nullptr && parted_in_->place == function.place && !function.is_lambda;
    can_exit |= can_exit_between(function, is_there && parted_at_ <= last_line ? parted_at_ : 0, last_line);
    has_errors |= unit_.has_errors_in(function);
    return entry->second = true;
  }

  bool can_exit = false, has_errors = false;

 private:
  // A lambda may share the barrier's line without holding it.
  bool makes_a_call_there(const Function& lambda) const {
    return std::ranges::any_of(lambda.calls, [&](const Call& call) { return call.place.line == line_; });
  }

  const Parsed& unit_;
  std::optional<std::uint32_t> file_;
  int line_;
  const Function* parted_in_ = nullptr;
  int parted_at_ = 0;
  std::map<const Function*, bool> leads_;
};

}  // namespace

EarlyExit early_exit_before(const Parsed& unit, const Function& kernel, const SourceLine& barrier,
                            std::span<const SourceLine> tests) {
  // Nothing says that a source whose unit was guessed is still the one that was compiled.
  const Function* holder = unit.function_at(barrier);
  const auto is_there = [&](const Call& call) { return call.place.line == barrier.line; };
  if (unit.is_guessed && holder != nullptr && !holder->is_lambda && std::ranges::none_of(holder->calls, is_there))
    return EarlyExit::unknown;
  Search search(unit, barrier, tests);
  const bool is_reached = search.visit(kernel);
  if (search.can_exit || (!is_reached && !kernel.exits.empty())) return EarlyExit::possible;
  return is_reached && !search.has_errors ? EarlyExit::impossible : EarlyExit::unknown;
}

}  // namespace stridescope::source
