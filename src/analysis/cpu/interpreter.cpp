#include "analysis/cpu/interpreter.hpp"

#include <utility>

#include "support/bits.hpp"

namespace stridescope::cpu {
namespace {

// A core that has run alone for this many accesses has no one to keep coherent with.
constexpr std::uint64_t kAloneAfter = 1 << 18;
constexpr std::uint64_t kAddresses = 1ULL << Record::kAddressBits;

std::size_t operands_of(Record head) {
  switch (op_of(head)) {
    case Op::loop: return 2 * std::size_t{head.tag};
    case Op::range: return head.tag;
    case Op::allocate:
    case Op::huge_pages:
    case Op::thread_begin: return 1;
    default: return 0;
  }
}

}  // namespace

Interpreter::Interpreter(const device::Cpu& cpu)
    : cpu_(cpu),
      line_bytes_(cpu.l1().line),
      ledger_(sites_, objects_, line_bytes_),
      sampler_(sites_, ledger_),
      model_(cpu, ledger_, [this](const memory::Misses& misses) { ledger_.add_misses(misses); }) {}

void Interpreter::add_module(const ModuleRecord& module, bool is_loaded) {
  sites_.add(module);
  if (is_loaded && module.globals != 0) load_globals(module.first_site);
}

void Interpreter::load_globals(std::uint32_t first_site) {
  for (const GlobalRecord& global : sites_.globals_of(first_site)) {
    objects_.allocate({global.address, global.bytes}, first_site + global.site, 0, SiteKind::global);
    if (cpu_.pages.always_huge) use_huge_pages({global.address, global.bytes});
  }
}

void Interpreter::use_huge_pages(memory::AddressRange range) {
  if (range.base == 0 || range.bytes < cpu_.pages.huge_size || range.bytes >= kAddresses ||
      range.base + range.bytes >= kAddresses || std::ranges::count(huge_pages_, range) != 0) {
    return;
  }
  model_.use_huge_pages(range);
  huge_pages_.push_back(range);
}

void Interpreter::add_totals(const Thread& thread, const WindowSchedule& schedule) {
  std::uint32_t counters = 0;
  for (const Sites::Point& point : sites_.points()) counters = std::max(counters, point.counter + 1);
  for (std::uint32_t counter = 0; counter < counters; ++counter)
    extrapolation_.add_total(counter, schedule.total_work(counter));
  schedule.for_each_unreported(
      [&](std::uint32_t counter, std::int64_t work) { extrapolation_.add_recorded(counter, thread.window, work); });
}

void Interpreter::abandon_loop(Thread& thread) {
  const double unrun =
      static_cast<double>(thread.iterations_left) / static_cast<double>(thread.iterations_left + thread.iterations_run);
  extrapolation_.add_total(
      thread.planned_counter,
      -static_cast<std::int64_t>(unrun * static_cast<double>(std::exchange(thread.planned_work, 0))));
  thread.planned.clear();
  thread.iterations_left = 0;
}

void Interpreter::finish() {
  model_.flush();
  ledger_.finish(extrapolation_, cpu_);
}

void Interpreter::change_phase(Thread& thread, Record record) {
  WindowState& window = thread.window;
  if (op_of(record) == Op::work)
    return extrapolation_.add_recorded(record.tag, window, static_cast<std::int64_t>(value_of(record)));
  auto phase = static_cast<Phase>(std::min(record.tag, static_cast<std::uint32_t>(Phase::approach)));
  if (phase == Phase::approach && !thread.warms_slowly) phase = Phase::gap;
  const Phase before = std::exchange(window.phase, phase);
  if (phase == Phase::warming) thread.misses_before_window = model_.misses();
  if (before == Phase::measured) {
    thread.warms_slowly = (model_.misses() - thread.misses_before_window) * kWarmingWork <
                          cpu_.l1().lines() * (kWarmingWork + kMeasuredWork);
  }
  window.weight = value_of(record);
  if (window.phase == Phase::gap) extrapolation_.note_gap();
  if (before == Phase::exact && window.phase == Phase::gap && most_threads() == 1) ledger_.end_exact_part();
  if (window.phase == Phase::warming) {
    ++window.windows;
    ++windows_;
    objects_.forget_small_locals();
    // Threads' windows run side by side, and make one stretch for replays.
    if (accesses() >= concurrent_until_ || accesses() > window_started_ + kWarmingWork) {
      sampler_.note_gap();
      window_started_ = accesses();
    }
  }
  model_.flush();
  ledger_.set_window(thread.core, window);
}

void Interpreter::follow_windows(Thread& thread, Record record) {
  if (op_of(record) == Op::divide) {
    thread.planned_work = value_of(record);
    thread.planned_counter = record.tag;
  } else if (op_of(record) == Op::at || !thread.planned.empty()) {
    thread.planned.push_back(record);
  } else {
    change_phase(thread, record);
  }
}

// Carries out what is due at this point of the loop, and gives the iterations up to the next change.
std::uint64_t Interpreter::follow_plan(Thread& thread) {
  const auto iterations = static_cast<double>(thread.iterations_run + thread.iterations_left);
  for (; !thread.planned.empty(); thread.planned.pop_front()) {
    const Record next = thread.planned.front();
    if (op_of(next) != Op::at) {
      change_phase(thread, next);
      continue;
    }
    const double share =
        static_cast<double>(value_of(next)) / static_cast<double>(std::max<std::uint64_t>(thread.planned_work, 1));
    const auto due = static_cast<std::uint64_t>(std::min(share, 1.0) * iterations);
    if (due > thread.iterations_run && thread.iterations_left != 0)
      return std::min(due - thread.iterations_run, thread.iterations_left);
  }
  return thread.iterations_left;
}

void Interpreter::skip(Thread& thread, std::uint64_t iterations) {
  for (memory::Stream& stream : thread.streams) stream.address += iterations * stream.stride;
  thread.iterations_run += iterations;
  thread.iterations_left -= iterations;
  if (thread.iterations_left == 0) thread.last_lines.clear();
}

void Interpreter::switch_to(const Thread& thread) {
  if (std::exchange(last_core_, thread.core) != thread.core) concurrent_until_ = accesses() + kAloneAfter;
  model_.set_concurrent(accesses() < concurrent_until_);
  ledger_.set_callers(thread.callers);
}

Interpreter::Stop Interpreter::run(Thread& thread, std::uint64_t budget) {
  while (thread.has_work()) {
    const bool at_control = thread.iterations_left == 0 && !thread.records.front().is_access();
    if (at_control && op_of(thread.records.front()) != Op::loop) {
      if (const std::optional<Stop> stop = run_control(thread)) return *stop;
      continue;
    }
    if (budget == 0) return Stop::budget;
    const bool in_loop = thread.iterations_left != 0;
    const std::uint64_t iterations = in_loop ? follow_plan(thread) : 0;
    std::uint64_t ran = 0;
    if (analysing(thread)) {
      const std::uint64_t most = std::min(budget, sampler_.until_decision());
      switch_to(thread);
      ran = in_loop ? run_loop(thread, std::min(iterations, std::max<std::uint64_t>(most / thread.streams.size(), 1)))
                    : run_some(thread, most);
    }
    if (ran != 0) {
      sampler_.advance(ran, model_);
      budget -= std::min(ran, budget);
    } else if (at_control) {
      run_control(thread);
    } else if (in_loop) {
      skip(thread, iterations);
    } else {
      thread.records = {std::ranges::find_if_not(thread.records, &Record::is_access), thread.records.end()};
    }
    if ((in_loop || (at_control && ran == 0)) && thread.iterations_left == 0) follow_plan(thread);
  }
  return Stop::no_work;
}

// Gives the number of accesses that it ran, which is 0 at a loop that has to be taken in parts.
std::uint64_t Interpreter::run_some(Thread& thread, std::uint64_t budget) {
  if (sampler_.recording() || accesses() < concurrent_until_ || !thread.planned.empty())
    return run_accesses(thread, budget);
  const auto [records, accesses] = model_.run_with_loops(thread.core, thread.records, budget);
  thread.records = thread.records.subspan(records);
  return accesses;
}

std::uint64_t Interpreter::run_accesses(Thread& thread, std::uint64_t budget) {
  const std::size_t ran = model_.run(thread.core, thread.records.first(std::min(budget, thread.records.size())));
  if (sampler_.recording()) {
    sampler_.record(thread.records.first(ran), thread.core, accesses() < concurrent_until_);
  }
  thread.records = thread.records.subspan(ran);
  return ran;
}

std::uint64_t Interpreter::run_loop(Thread& thread, std::uint64_t iterations) {
  const std::size_t streams = thread.streams.size();
  if (sampler_.recording()) {
    expanded_.clear();
    for (std::uint64_t i = 0; i < iterations; ++i) {
      for (const memory::Stream& stream : thread.streams)
        expanded_.push_back({stream.address + i * stream.stride, stream.tag});
    }
    sampler_.record(expanded_, thread.core, accesses() < concurrent_until_);
  }
  model_.run_loop(thread.core, thread.streams, iterations);
  thread.iterations_run += iterations;
  thread.iterations_left -= iterations;
  if (thread.iterations_left == 0 && !thread.last_lines.empty()) {
    thread.streams = std::exchange(thread.last_lines, {});
    thread.iterations_left = 1;
  }
  return iterations * streams;
}

void Interpreter::begin_loop(Thread& thread, Record head, std::span<const Record> operands) {
  const std::uint64_t iterations = value_of(head);
  const std::span streams(reinterpret_cast<const memory::Stream*>(operands.data()), operands.size() / 2);
  thread.streams.assign(streams.begin(), streams.end());
  const auto is_sound = [&](const memory::Stream& stream) { return stream.stays_in_memory(iterations); };
  if (!std::ranges::all_of(streams, is_sound)) return;
  thread.iterations_left = operands.empty() ? 0 : iterations;
  thread.iterations_run = 0;
}

// A short range is one access. A long one is an access to each of its lines.
void Interpreter::begin_range(Thread& thread, Record head, std::span<const Record> starts) {
  const std::uint64_t bytes = value_of(head);
  const auto fits = [&](Record start) { return start.is_access() && start.address + bytes <= kAddresses; };
  if (bytes == 0 || starts.empty() || !std::ranges::all_of(starts, fits)) return;
  const bool is_short = bytes <= Record::kLargestSize;
  const std::uint64_t lines = is_short ? 1 : divide_up(bytes, line_bytes_);
  thread.streams.clear();
  thread.last_lines.clear();
  for (const Record start : starts) {
    const std::uint32_t tag = Record::tag_of(start.site(), is_short ? bytes : line_bytes_, start.writes());
    const std::uint64_t first = is_short ? start.address : start.address & -std::uint64_t{line_bytes_};
    thread.streams.push_back({first, tag, line_bytes_});
    const std::uint64_t after = first + lines * line_bytes_;
    if (!is_short && after < start.address + bytes) thread.last_lines.push_back({after, tag, 0});
  }
  thread.iterations_left = lines;
  thread.iterations_run = 0;
}

void Interpreter::change_objects(const Thread& thread, Record head, std::uint64_t bytes) {
  const std::uint64_t address = value_of(head);
  const std::uint32_t site = head.tag;
  switch (op_of(head)) {
    case Op::allocate:
      if (cpu_.pages.always_huge && sites_[site].kind == SiteKind::heap) use_huge_pages({address, bytes});
      return objects_.allocate({address, bytes}, site, sites_.in_library(site) ? thread.callers.of_library : 0,
                               sites_[site].kind);
    case Op::rename: return objects_.rename(address, site);
    case Op::free: return objects_.free(address);
    case Op::zero_pages: return objects_.note_zero_pages(address, head.tag / 100.0);
    default: use_huge_pages({address, bytes});
  }
}

void Interpreter::begin_thread(Thread& thread, Record head, std::uint64_t stack) {
  if (std::exchange(thread.alive, true)) return;
  thread.id = static_cast<int>(value_of(head));
  thread.core = std::find(cores_in_use_.begin(), cores_in_use_.end(), false) - cores_in_use_.begin();
  if (thread.core == cores_in_use_.size()) cores_in_use_.push_back(true);
  cores_in_use_[thread.core] = true;
  thread.callers = {};
  objects_.add_stack(stack);
}

void Interpreter::count_branches(const Thread& thread, Record record) {
  BranchCounts& counts = branches_[{record.tag, sites_.in_library(record.tag) ? thread.callers.of_library : 0}];
  counts.executions.add(thread.window, static_cast<double>(value_of(record) & low_bits(kMissedShift)));
  counts.missed.add(thread.window, static_cast<double>(value_of(record) >> kMissedShift));
}

// Regions that are closer together than the clock's samples count as one.
void Interpreter::change_regions(Record record) {
  constexpr std::uint64_t kShortestPause = 100;
  const std::uint64_t time = value_of(record);
  if (op_of(record) == Op::region_end) {
    if (open_regions_ > 0 && --open_regions_ == 0) regions_.back().end = time;
  } else if (open_regions_++ == 0) {
    if (regions_.empty() || time > regions_.back().end + kShortestPause) regions_.push_back({time, 0});
    regions_.back().end = UINT64_MAX;
  }
}

void Interpreter::release(std::uint32_t channel, std::uint64_t ticket) {
  if (ticket > released_[channel]) released_early_.emplace(channel, ticket);
  if (ticket != released_[channel]) return;
  while (released_early_.erase({channel, ++released_[channel]}) != 0) {
  }
}

void Interpreter::unblock(Thread& thread) {
  const Record head = thread.records.front();
  released_[head.tag % kChannels] = value_of(head) - 1;
  release(head.tag % kChannels, value_of(head) - 1);
}

std::optional<Interpreter::Stop> Interpreter::run_control(Thread& thread) {
  if (is_blocked(thread)) return Stop::blocked;
  const Record head = thread.records.front();
  const std::size_t count = operands_of(head);
  const bool whole = count < std::min(thread.records.size(), kMostRecordsAtOnce);
  const std::span<const Record> operands = thread.records.subspan(1, whole ? count : 0);
  thread.records = thread.records.subspan(1 + operands.size());
  if (!whole) return std::nullopt;

  switch (op_of(head)) {
    case Op::loop: begin_loop(thread, head, operands); break;
    case Op::range:
      begin_range(thread, head, operands);
      if (thread.iterations_left == 0) follow_plan(thread);
      break;
    case Op::allocate:
    case Op::huge_pages: change_objects(thread, head, value_of(operands[0])); break;
    case Op::rename:
    case Op::zero_pages:
    case Op::free: change_objects(thread, head, 0); break;
    case Op::load: load_globals(head.tag); break;
    case Op::call_library: thread.callers.of_library = head.tag; break;
    case Op::call: thread.callers.of_helper = head.tag; break;
    case Op::phase:
    case Op::work:
    case Op::divide:
    case Op::at: follow_windows(thread, head); break;
    case Op::branches: count_branches(thread, head); break;
    case Op::release:
      release(head.tag % kChannels, value_of(head));
      if (head.tag < kFirstLock) return Stop::woke;
      break;
    case Op::thread_begin: begin_thread(thread, head, value_of(operands[0])); break;
    case Op::thread_end:
      if (std::exchange(thread.alive, false)) cores_in_use_[thread.core] = false;
      break;
    case Op::region_begin:
    case Op::region_end: change_regions(head); break;
    default: break;
  }
  return std::nullopt;
}

}  // namespace stridescope::cpu
