#include "runtime/queues/synchronization.hpp"

#include <fmt/core.h>

#include <optional>
#include <set>
#include <utility>

#include "runtime/context.hpp"
#include "runtime/queues/state.hpp"

namespace stridescope::runtime {
namespace {

using analysis::History;
using analysis::UseKind;

const Completion& command_of(const History::Record& record) { return static_cast<const Completion&>(*record.command); }

profile::MemoryUser user_of(const Completion& command, UseKind kind) {
  const Activity& activity = *command.activity;
  return {activity.kind, std::string(activity.site->function),
          activity.name, analysis::writes(kind),
          command.queue, command.is_in_graph};
}

void report(const History::Record& first, profile::MemoryUser second, const SourceLine& where,
            const SourceLine* in_kernel, std::uint64_t address) {
  const Completion& command = command_of(first);
  const engine::Allocation* allocation = first.use.allocation != 0 ? Context::get().memory().nearest(address) : nullptr;
  profile::Fault fault{.details =
                           profile::MissingSynchronization{
                               user_of(command, first.use.kind), std::move(second),
                               allocation != nullptr ? static_cast<double>(address - allocation->address) : 0},
                       .symbol = command.activity->symbol,
                       .where = where,
                       .array = allocation != nullptr ? name_of(*allocation) : "",
                       .related = {command.activity->site->line()}};
  for (const SourceLine* line : {first.use.line.get(), in_kernel}) {
    if (line != nullptr && line->line != 0 && *line != fault.related.back()) fault.related.push_back(*line);
  }
  Context::get().record({.faults = {std::move(fault)}});
}

// A kernel that reads memory as volatile expects the host to change it.
bool concerns_the_host(UseKind kind) { return kind != UseKind::poll && kind != UseKind::atomic_read; }

}  // namespace

void Synchronization::check(Completion& command, const analysis::Footprint& footprint) const {
  history_.follow_signals(command.clock, footprint);
  std::set<std::pair<const Activity*, std::uint32_t>> reported;
  for (const History::Conflict& conflict : history_.conflicts(command.clock, footprint)) {
    // Kernels that read and write the same array conflict in three ways.
    if (!reported.emplace(command_of(conflict.earlier).activity, conflict.use.allocation).second) continue;
    report(conflict.earlier, user_of(command, conflict.use.kind), command.activity->site->line(),
           conflict.use.line.get(), conflict.address);
  }
}

void Synchronization::add(const Ticket& command, const analysis::Footprint& footprint) {
  check(*command, footprint);
  std::uint32_t& chain = chain_of_queue_[command->queue % chain_of_queue_.size()];
  command->epoch = chains_.place(command->clock, chain);
  chain = command->epoch.chain;
  if (!Context::get().options().checks) return;
  history_.add(command, footprint);
  if (chains_.overflowed() && !footprint.empty()) {
    Context::get().leave_unchecked(
        fmt::format("a missing synchronisation among more than {} unordered commands", analysis::Chains::kMost));
  }
  if (history_.overflowed() && queues().queue_count != 0) {
    Context::get().leave_unchecked(fmt::format(
        "a missing synchronisation with a stream's uses of an array before its last {}", History::kMostRecords));
  }
}

bool Synchronization::host_accesses(std::uint32_t allocation, analysis::AddressRange range, bool writes,
                                    const std::function<const CallSite&()>& site) {
  analysis::VectorClock signalled;
  std::optional<History::Record> conflict;
  history_.for_each_unordered(allocation, host_, [&](const History::Record& record) {
    const UseKind kind = record.use.kind;
    if (!concerns_the_host(kind) || !(writes || analysis::writes(kind)) || !record.use.bytes->intersects(range))
      return true;
    if (kind == UseKind::signal) {
      signalled.join(record.command->clock);
    } else if (!conflict || (analysis::writes(kind) && record.command == conflict->command)) {
      conflict = record;
    }
    return true;
  });
  host_learns(signalled);
  if (!conflict || host_.includes(conflict->command->epoch)) return false;
  report(*conflict, {.kind = profile::WorkKind::host_access, .writes = writes}, site().line(), nullptr,
         *conflict->use.bytes->first_common(analysis::ByteSet(range)));
  return true;
}

void Synchronization::for_each_pending(std::uint32_t allocation,
                                       const std::function<void(const analysis::Use&)>& visit) const {
  history_.for_each_unordered(allocation, host_, [&](const History::Record& record) {
    if (concerns_the_host(record.use.kind)) visit(record.use);
    return true;
  });
}

}  // namespace stridescope::runtime
