// The part of CpuModel that runs while one core does, where nearly all the time goes.
#include <algorithm>
#include <utility>

#include "memory/cpu/cpu_model.hpp"

namespace stridescope::memory {

template <std::uint32_t kPlainWays>
[[gnu::always_inline]] inline void CpuModel::use_line(FirstLevel& cache, Tables& tables, std::size_t node,
                                                      std::uint64_t line, std::uint64_t now, std::uint64_t until,
                                                      std::uint32_t row_and_write) {
  const Result result = cache.look_up(tables, node, line, now, until);
  if (result == Result::hit) return;
  if (result == Result::recent && --until_note_ == 0) [[unlikely]] {
    until_note_ = kConflictsPerNote;
    attribution_.note_conflict(row_and_write >> Access::kSiteShift, tables.evictors[node]);
  }
  fill<kPlainWays>(cache, tables, node, line, row_and_write,
                   result == Result::recent ? Cause::conflict : Cause::capacity);
  if (size_ >= full_at_) [[unlikely]]
    send_batch(false);
}

template <std::uint32_t kPlainWays>
void CpuModel::access_line(CpuModel& model, std::size_t guess, std::uint64_t now, std::uint64_t address,
                           std::uint32_t tag) {
  const std::uint32_t row_and_write = model.attribution_.shifted_row_of(address, tag) | (tag & Access::kWrite);
  FirstLevel& cache = model.core_->cache;
  model.use_line<kPlainWays>(cache, cache.tables(), guess, address >> model.line_shift_, now, now, row_and_write);
}

[[gnu::noinline]] std::uint64_t CpuModel::access_lines(std::uint64_t clock, std::uint64_t address, std::uint32_t tag) {
  Tables& tables = core_->cache.tables();
  const std::uint64_t last = (address + (tag & 0xff)) >> line_shift_;
  for (std::uint64_t line = address >> line_shift_; line <= last; address = ++line << line_shift_) {
    const std::size_t guess = tables.guess(line);
    if (!tables.try_hit(guess, line, clock += FirstLevel::kTick)) code_.access_line(*this, guess, clock, address, tag);
  }
  return clock;
}

[[gnu::always_inline]] inline std::uint64_t CpuModel::access(Tables& tables, unsigned shift, std::uint64_t clock,
                                                             std::uint64_t address, std::uint32_t tag) {
  const std::uint64_t line = address >> shift, last = (address + (tag & 0xff)) >> shift;
  const std::size_t guess = tables.guess(line);
  if (tables.try_hit(guess, last, clock += FirstLevel::kTick)) [[likely]]
    return clock;
  if (line != last) return access_lines(clock - FirstLevel::kTick, address, tag);
  code_.access_line(*this, guess, clock, address, tag);
  return clock;
}

template <unsigned kShift>
const Access* CpuModel::run_accesses(const Access* next, const Access* end) {
  Tables& tables = core_->cache.tables();
  std::int32_t* const until_probe = attribution_.until_probe();
  const unsigned shift = kShift != 0 ? kShift : line_shift_;
  std::uint64_t clock = core_->clock;
  for (; next != end && next->is_access(); ++next) {
    const Access record = *next;
    // The program wrote the records on another core.
    __builtin_prefetch(next + 256);
    clock = access(tables, shift, clock, record.address, record.tag);
    if (--until_probe[record.site()] < 0) [[unlikely]]
      attribution_.probe(next->address, next->tag, 1);
  }
  core_->clock = clock;
  return next;
}

std::size_t CpuModel::run(unsigned core, std::span<const Access> records) {
  select(core);
  if (concurrent_) return run_coherently(records);
  return (this->*code_.run_accesses)(records.data(), records.data() + records.size()) - records.data();
}

// With the number of streams fixed, each has a branch of its own to predict. Addresses are worked out afresh rather
// than stored, since the host makes a load that follows a store wait for every store between the two.
template <unsigned kShift, std::size_t kStreams>
void CpuModel::run_streams(const Loop& loop, std::uint64_t first) {
  Tables& tables = core_->cache.tables();
  const unsigned shift = kShift != 0 ? kShift : line_shift_;
  const std::span<const Stream> streams = loop.streams.first(kStreams != 0 ? kStreams : loop.streams.size());
  const std::uint64_t iterations = loop.iterations;
  std::uint64_t clock = core_->clock;
  for (std::uint64_t iteration = first; iteration < iterations; ++iteration) {
    const auto run = [&](const Stream& stream) __attribute__((always_inline)) {
      clock = access(tables, shift, clock, stream.address + iteration * stream.stride, stream.tag);
    };
    if constexpr (kStreams == 0) {
      for (const Stream& stream : streams) run(stream);
    } else {
#pragma GCC unroll 4
      for (const Stream& stream : streams) run(stream);
    }
  }
  core_->clock = clock;
  // A copy's first line may start before its array.
  for (const Stream& stream : streams)
    attribution_.count(stream.address + iterations / 2 * stream.stride, stream.tag, iterations);
}

template <std::uint32_t kPlainWays>
void CpuModel::run_schedule(const Loop& loop, std::uint32_t period) {
  // A stream that leaves its array has its row looked up at each visit.
  constexpr std::uint32_t kVaries = UINT32_MAX;
  stream_rows_.clear();
  for (const Stream& stream : loop.streams) {
    const std::uint32_t row = attribution_.shifted_row_of(stream.address, stream.tag) | (stream.tag & Access::kWrite);
    const bool holds = attribution_.holds_at(stream.address + (loop.iterations - 1) * stream.stride, stream.tag);
    stream_rows_.push_back(holds ? row : kVaries);
  }

  FirstLevel& cache = core_->cache;
  Tables& tables = cache.tables();
  const std::span<LineSchedule::Visit> visits = schedule_.visits();
  const std::uint64_t ticks = period * loop.streams.size() * LineSchedule::kTicksOfAccess * FirstLevel::kTick;
  const std::uint64_t end = core_->clock + loop.iterations / period * ticks;
  for (std::uint64_t clock = core_->clock; clock != end; clock += ticks) {
    for (LineSchedule::Visit& visit : visits) {
      const std::uint64_t line = std::exchange(visit.line, visit.line + visit.step);
      const std::uint64_t until = clock + visit.last_tick * FirstLevel::kTick;
      const std::size_t guess = tables.guess(line);
      if (tables.keys[guess] == line) {
        tables.stamps[guess] = std::max(tables.stamps[guess], until);
        continue;
      }
      tables.prefetch(visit.line);
      std::uint32_t row = stream_rows_[visit.stream];
      if (row == kVaries) [[unlikely]] {
        const std::uint32_t tag = loop.streams[visit.stream].tag;
        row = attribution_.shifted_row_of(line << line_shift_ | visit.offset, tag) | (tag & Access::kWrite);
      }
      use_line<kPlainWays>(cache, tables, guess, line, clock + visit.first_tick * FirstLevel::kTick, until, row);
    }
  }
  core_->clock = end;
}

CpuModel::Code CpuModel::code_for(std::uint32_t plain_ways, unsigned line_shift) {
  Code code{};
  const auto with_ways = [&]<std::uint32_t kWays>() {
    code.access_line = access_line<kWays>;
    code.run_schedule = &CpuModel::run_schedule<kWays>;
  };
  with_ways.operator()<0>();
  if (plain_ways == 4) with_ways.operator()<4>();
  if (plain_ways == 8) with_ways.operator()<8>();
  if (plain_ways == 12) with_ways.operator()<12>();

  code.run_accesses = &CpuModel::run_accesses<0>;
  code.run_streams.fill(&CpuModel::run_streams<0, 0>);
  if (line_shift != 6) return code;
  code.run_accesses = &CpuModel::run_accesses<6>;
  code.run_streams = {&CpuModel::run_streams<6, 0>, &CpuModel::run_streams<6, 1>, &CpuModel::run_streams<6, 2>,
                      &CpuModel::run_streams<6, 3>, &CpuModel::run_streams<6, 4>};
  return code;
}

inline void CpuModel::run_whole(const Loop& loop) {
  std::uint64_t done = 0;
  if (const std::uint32_t period = schedule_.plan(loop); period != 0) {
    (this->*code_.run_schedule)(loop, period);
    done = loop.iterations - loop.iterations % period;
  }
  (this->*code_.run_streams[loop.streams.size() < code_.run_streams.size() ? loop.streams.size() : 0])(loop, done);
}

void CpuModel::run_loop(unsigned core, std::span<Stream> streams, std::uint64_t iterations) {
  select(core);
  while (iterations > 0) {
    const Loop part{std::min<std::uint64_t>(iterations, 1 << 20), streams};
    concurrent_ ? run_coherently(part) : run_whole(part);
    iterations -= part.iterations;
    for (Stream& stream : streams) stream.address += part.iterations * stream.stride;
  }
}

// Gives its number of accesses.
std::uint64_t CpuModel::run_period(std::span<const Access> period) {
  std::uint64_t accesses = 0;
  for (const Access *next = period.data(), *const end = next + period.size(); next != end;) {
    if (next->is_access()) {
      const Access* const first = std::exchange(next, (this->*code_.run_accesses)(next, end));
      accesses += next - first;
    } else {
      const Loop loop = Loop::at(next);
      run_whole(loop);
      accesses += loop.accesses();
      next += loop.records();
    }
  }
  return accesses;
}

// Using the same lines twice leaves an LRU cache as using them once does. So a period that follows its like has the
// misses of all that follow it, and they are passed on with a count.
CpuModel::Progress CpuModel::run_repeats(std::span<const Access> period, std::uint32_t times) {
  const std::size_t begin = size_;
  const std::uint64_t sent = sent_;
  full_at_ = MissBatch::kLargestSize;
  const std::uint64_t accesses = run_period(period);
  full_at_ = MissBatch::kUsualSize;
  const auto misses = static_cast<std::uint32_t>(size_ - begin);
  if (sent_ != sent) return {period.size(), accesses};

  const auto more = static_cast<std::int32_t>(times - 1);
  if (misses != 0) end_stretch({.repeated = misses, .times = times - 1});
  sent_ += std::uint64_t{misses} * more;
  for (const Access *next = period.data(), *const end = next + period.size(); next != end;) {
    if (next->is_access()) {
      attribution_.count(next->address, next->tag, more);
      ++next;
      continue;
    }
    const Loop loop = Loop::at(next);
    for (const Stream& stream : loop.streams) attribution_.count(stream.address, stream.tag, loop.iterations * more);
    next += loop.records();
  }
  if (size_ >= full_at_) send_batch(false);
  return {period.size() * times, accesses * times};
}

CpuModel::Progress CpuModel::run_with_loops(unsigned core, std::span<const Access> records, std::uint64_t budget) {
  select(core);
  const Access *next = records.data(), *const end = next + records.size();
  std::uint64_t accesses = 0;
  std::uint32_t removals = removals_;
  const bool is_lru = cpu_.l1().replacement == device::Replacement::lru;
  repeats_.forget_before(next);
  while (next != end && accesses < budget) {
    if (next->is_access()) {
      const Access* const first = next;
      next = (this->*code_.run_accesses)(next, next + std::min<std::uint64_t>(end - next, budget - accesses));
      accesses += next - first;
      continue;
    }
    if (!starts_with_short_loop(next, end)) break;
    if (std::exchange(removals, removals_) != removals_) repeats_.forget_before(next);
    if (const auto repeat = is_lru ? repeats_.at_loop(next, end) : RepeatFinder::Repeat(); repeat.times > 1) {
      const Progress progress = run_repeats({next, repeat.records}, repeat.times);
      next += progress.records;
      accesses += progress.accesses;
      // Where the repeat came to nothing, looking again at each period would take quadratic time.
      repeats_.forget_before(next + (progress.records == repeat.records ? repeat.records * (repeat.times - 1) : 0));
      continue;
    }
    const Loop loop = Loop::at(next);
    run_whole(loop);
    accesses += loop.accesses();
    next += loop.records();
  }
  return {static_cast<std::size_t>(next - records.data()), accesses};
}

}  // namespace stridescope::memory
