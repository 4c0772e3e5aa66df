#include "runtime/queues/deadlock.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <unordered_map>
#include <utility>

#include "runtime/context.hpp"
#include "runtime/queues/state.hpp"
#include "support/exit_watch.hpp"

namespace stridescope::runtime {
namespace {

constexpr std::size_t kLongestChain = 6;

profile::WaitChain::Link link_for(const Activity& activity) {
  return {activity.kind, std::string(activity.site->function), activity.name, activity.site->line()};
}

}  // namespace

void report_waits(const std::vector<HostWait>& waits, const std::map<std::uint64_t, Job>& unended) {
  std::unordered_map<const Completion*, const Job*> jobs;
  for (const auto& [number, job] : unended) jobs[job.ticket.get()] = &job;
  profile::WaitChain chain;
  if (!waits.empty()) chain.links.push_back(link_for(activity_of(*waits.front().site, profile::WorkKind::wait)));
  const Job* last = nullptr;
  for (Ticket ticket = waits.empty() ? unended.begin()->second.ticket : waits.front().ticket; ticket;) {
    if (chain.links.size() == kLongestChain) chain.links.pop_back();
    chain.links.push_back(link_for(*ticket->activity));
    last = jobs[ticket.get()];
    ticket = nullptr;
    if (last == nullptr) break;
    const auto awaited = std::ranges::find(last->after, false, &Completion::has_ended);
    if (awaited != last->after.end()) ticket = *awaited;
  }
  if (last != nullptr && last->fiber) {
    chain.polls_the_host = points_to_shared_memory(std::get<KernelLaunch>(last->command.work));
    const auto is_another_kernel = [&](const auto& entry) {
      return entry.second.ticket->activity->kind == profile::WorkKind::kernel &&
             entry.second.ticket->activity != last->ticket->activity;
    };
    if (!chain.polls_the_host && std::ranges::none_of(unended, is_another_kernel)) return;
  }
  profile::Fault fault{.symbol = last != nullptr ? last->ticket->activity->symbol : "",
                       .where = chain.links.front().where};
  for (const auto& link : std::span(chain.links).subspan(1)) fault.related.push_back(link.where);
  fault.details = std::move(chain);
  Context::get().record({.faults = {std::move(fault)}});
}

void end_deadlocked_process() {
  complete_record();
  Context::get().note("The program could make no progress, and was ended.");
  Context::get().record({.complete = false});
  // A blocked thread may hold the lock of a stream.
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  ExitWatch::finish();
  std::_Exit(EXIT_FAILURE);
}

}  // namespace stridescope::runtime
