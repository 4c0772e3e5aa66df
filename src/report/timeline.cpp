#include "report/timeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "support/format.hpp"

namespace stridescope::report {
namespace {

using profile::WorkKind;

enum Row { kRanges, kHost, kQueue };

// Perfetto draws the slices of a thread inside each other, so those that overlap, as a graph's do, need more threads.
class Threads {
 public:
  // Returns the thread's number, and whether it is new.
  std::pair<std::size_t, bool> place(const Track& track, const profile::TimelineSpan& span) {
    std::vector<Thread>& threads = tracks_[track];
    auto thread = std::ranges::find_if(threads, [&](const Thread& some) { return some.end_ns <= span.start_ns; });
    const bool is_new = thread == threads.end();
    if (is_new) thread = threads.insert(thread, {++count_});
    thread->end_ns = span.end_ns;
    return {thread->number, is_new};
  }

 private:
  struct Thread {
    std::size_t number = 0;
    double end_ns = 0;
  };

  std::map<Track, std::vector<Thread>> tracks_;
  std::size_t count_ = 0;
};

}  // namespace

std::vector<TimePart> time_parts(const profile::TimeShares& shares) {
  std::vector<TimePart> parts = {{"kernels", WorkKind::kernel, shares.kernels_ns},
                                 {"copies", WorkKind::copy, shares.copies_ns},
                                 {"migration of managed pages", WorkKind::migration, shares.migration_ns},
                                 {"waiting on launches", WorkKind::wait, shares.launches_ns},
                                 {"waiting on allocations", WorkKind::allocation, shares.allocation_ns}};
  std::erase_if(parts, [&](const TimePart& part) {
    return part.ns <= 0 || (part.ns < shares.total_ns() / 1000 && part.kind != WorkKind::kernel);
  });
  std::ranges::stable_sort(parts, std::ranges::greater(), &TimePart::ns);
  return parts;
}

std::string timeline_text(const profile::Timeline& timeline) {
  const double total_ns = timeline.shares.total_ns();
  std::vector<std::string> parts;
  for (const TimePart& part : time_parts(timeline.shares)) {
    parts.push_back(fmt::format("{} {}", format_share(part.ns / total_ns), part.name));
  }
  return fmt::format("about {}: {}", format_duration(total_ns), fmt::join(parts, ", "));
}

Track track_of(const profile::TimelineSpan& span) {
  return {span.process, span.kind == WorkKind::range ? kRanges : span.on_host ? kHost : kQueue, span.track};
}

std::string track_name(const Track& track) {
  const auto [process, row, number] = track;
  const std::string name = row == kRanges ? "ranges" : row == kHost ? "host" : fmt::format("stream {}", number);
  return process == 0 ? name : fmt::format("{} of process {}", name, process + 1);
}

std::string to_trace(const profile::Profile& profile) {
  std::vector<const profile::TimelineSpan*> spans;
  if (profile.timeline) {
    for (const profile::TimelineSpan& span : profile.timeline->spans) spans.push_back(&span);
  }
  std::ranges::stable_sort(spans, {}, &profile::TimelineSpan::start_ns);
  std::string events;
  const auto add = [&](const nlohmann::json& event) {
    events += (events.empty() ? "\n" : ",\n") + event.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  };
  Threads threads;
  for (const profile::TimelineSpan* span : spans) {
    const auto [thread, is_new] = threads.place(track_of(*span), *span);
    if (is_new) {
      add({{"ph", "M"},
           {"name", "thread_name"},
           {"pid", span->process + 1},
           {"tid", thread},
           {"args", {{"name", track_name(track_of(*span))}}}});
    }
    nlohmann::json arguments = nlohmann::json::object();
    if (span->where.line != 0) arguments["line"] = fmt::format("{}:{}", span->where.file, span->where.line);
    if (span->bytes != 0) arguments["bytes"] = static_cast<std::uint64_t>(span->bytes);
    add({{"ph", "X"},
         {"name", span->name.empty() ? std::string(name_of(span->kind)) : span->name},
         {"cat", name_of(span->kind)},
         {"pid", span->process + 1},
         {"tid", thread},
         {"ts", span->start_ns / 1000},
         {"dur", (span->end_ns - span->start_ns) / 1000},
         {"args", arguments}});
  }
  return fmt::format(
      "{{\"displayTimeUnit\": \"ns\", \"otherData\": {{\"unlisted_spans\": {}}}, \"traceEvents\": [{}\n]}}\n",
      profile.timeline ? profile.timeline->unlisted_spans : 0, events);
}

}  // namespace stridescope::report
