#include "frontends/cuda/core/streams.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "frontends/cuda/core/device_state.hpp"
#include "frontends/cuda/core/memory.hpp"

namespace stridescope::cuda {
namespace {

struct LegacyStream : Stream {};
struct Captures : std::vector<Capture*> {};

// The latest commands of streams, by their queue. They outlast the streams.
struct Unfinished {
  std::map<std::uint32_t, runtime::Ticket> all;
  std::map<std::uint32_t, runtime::Ticket> blocking;  // That the legacy stream has yet to follow.
  std::size_t tidy_at = 64;
};

unsigned long long next_id() {
  static unsigned long long last = 0;
  return ++last;
}

[[noreturn]] void invalidate(Capture& capture, cudaError_t code) {
  capture.invalidated = true;
  refuse(code);
}

Capture& valid_capture(const Stream& stream) {
  require(!stream.capture->invalidated, cudaErrorStreamCaptureInvalidated);
  return *stream.capture;
}

// The legacy stream waits for every blocking stream, which one that is capturing cannot offer.
Stream& usable_stream(cudaStream_t handle) {
  Stream& stream = find_stream(handle);
  if (&stream != &singleton<LegacyStream>()) return stream;
  for (Capture* capture : singleton<Captures>()) {
    const auto is_blocking = [](const Stream* s) { return (s->flags & cudaStreamNonBlocking) == 0; };
    if (std::ranges::any_of(capture->streams, is_blocking)) invalidate(*capture, cudaErrorStreamCaptureImplicit);
  }
  return stream;
}

// What a stream's next command follows.
std::vector<runtime::Ticket> predecessors(const Stream& stream) {
  std::vector after{stream.latest};
  const Unfinished& unfinished = singleton<Unfinished>();
  if (&stream == &singleton<LegacyStream>()) {
    for (const auto& [queue, ticket] : unfinished.blocking) after.push_back(ticket);
  } else if ((stream.flags & cudaStreamNonBlocking) == 0 && !unfinished.blocking.contains(stream.queue)) {
    after.push_back(singleton<LegacyStream>().latest);
  }
  return after;
}

void append(Stream& stream, runtime::Ticket ticket) {
  auto& [all, blocking, tidy_at] = singleton<Unfinished>();
  if (&stream == &singleton<LegacyStream>()) {
    blocking.clear();
  } else if ((stream.flags & cudaStreamNonBlocking) == 0) {
    blocking[stream.queue] = ticket;
  }
  all[stream.queue] = stream.latest = std::move(ticket);
  if (all.size() < tidy_at) return;
  for (auto* tickets : {&all, &blocking}) {
    std::erase_if(*tickets, [](const auto& entry) { return runtime::host_follows(entry.second); });
  }
  tidy_at = std::max(tidy_at, 2 * all.size());
}

void await(const std::vector<runtime::Ticket>& tickets, Patience patience) {
  if (patience == Patience::wait) {
    runtime::wait(tickets);
  } else if (!runtime::query(tickets)) {
    throw Refused{.code = cudaErrorNotReady, .is_reported = true};
  }
  singleton<DeviceState>().reveal();
}

bool is_on_device(const runtime::Region& region) {
  return region.is_allocated && type_of(Context::get().memory().find(region.address)) == cudaMemoryTypeDevice;
}

// Whether the first stream has waited for all that the others captured.
bool is_joined(const Capture& capture) {
  std::unordered_set<const Node*> reached;
  for (std::vector<Node*> open = capture.streams.front()->frontier; !open.empty();) {
    const Node* node = open.back();
    open.pop_back();
    if (reached.insert(node).second) open.insert(open.end(), node->dependencies.begin(), node->dependencies.end());
  }
  return std::ranges::all_of(capture.streams, [&](const Stream* stream) {
    return std::ranges::all_of(stream->frontier, [&](const Node* node) { return reached.contains(node); });
  });
}

void dissolve(const std::shared_ptr<Capture>& capture) {
  for (Stream* member : capture->streams) {
    member->capture.reset();
    member->frontier.clear();
  }
  std::erase(singleton<Captures>(), capture.get());
}

}  // namespace

Stream::Stream() : id(next_id()) {}

void Stream::depend_on(const std::vector<Node*>& nodes) {
  for (Node* node : nodes) {
    if (std::ranges::count(frontier, node) == 0) frontier.push_back(node);
  }
}

Stream& find_stream(cudaStream_t handle) {
  if (handle == cudaStreamPerThread || (handle == nullptr && has_per_thread_stream())) {
    thread_local Stream* const own = new Stream;
    if (own->queue == runtime::kDefaultQueue) own->queue = runtime::new_queue_id();
    return *own;
  }
  return handle == nullptr || handle == cudaStreamLegacy ? singleton<LegacyStream>() : lookup<Stream>(handle);
}

void destroy_stream(cudaStream_t handle) {
  auto& stream = lookup<Stream>(handle);
  if (stream.capture && stream.capture->streams.front() == &stream) dissolve(std::shared_ptr(stream.capture));
  if (stream.capture) std::erase(stream.capture->streams, &stream);
  destroy<Stream>(handle);
}

void destroy_streams_and_events() {
  while (!singleton<Handles<Stream>>().empty()) destroy_stream(Handle{singleton<Handles<Stream>>().begin()->first});
  singleton<Handles<Event>>().clear();
}

void submit(cudaStream_t handle, Work work) {
  Stream& stream = usable_stream(handle);
  if (!stream.capture) {
    // A copy to pageable memory returns only when it is done.
    const auto* const copy = std::get_if<Copy>(&work);
    const bool waits = copy != nullptr && copy->dstArray == nullptr && copy->extent.width != 0 &&
                       Context::get().memory().find(address_of(copy->dstPtr.ptr)) == nullptr;
    append(stream, queue_work(std::move(work), {stream.queue, predecessors(stream)}));
    if (waits) await({stream.latest}, Patience::wait);
    return;
  }
  Graph& graph = *valid_capture(stream).graph;
  check_work(work);
  stream.frontier = {&graph.add(std::move(work), stream.frontier)};
}

void submit(cudaStream_t handle, runtime::Command command, bool is_hint) {
  Stream& stream = usable_stream(handle);
  if (stream.capture && is_hint) return;
  if (stream.capture) invalidate(*stream.capture, cudaErrorStreamCaptureUnsupported);
  append(stream, queue_command(std::move(command), {stream.queue, predecessors(stream)}));
}

void submit_and_wait(const Copy& copy) {
  Stream& stream = usable_stream(nullptr);
  if (stream.capture) invalidate(*stream.capture, cudaErrorStreamCaptureUnsupported);
  runtime::Copy lowered = lower(copy);
  if (lowered.extent.bytes() == 0) return;
  lowered.is_staged = true;
  const bool waits = !is_on_device(lowered.to) || !is_on_device(lowered.from);
  submit(nullptr, runtime::Command{std::move(lowered)});
  if (waits) await({stream.latest}, Patience::wait);
}

void submit_and_wait(const Fill& fill) {
  submit(nullptr, Work(fill));
  const Stream& stream = find_stream(nullptr);
  if (fill.width != 0 && !stream.capture && !is_on_device({address_of(fill.dst)}))
    await({stream.latest}, Patience::wait);
}

void synchronise(cudaStream_t handle, Patience patience) {
  const Stream& stream = usable_stream(handle);
  if (stream.capture) invalidate(*stream.capture, cudaErrorStreamCaptureUnsupported);
  refuse_during_capture();
  await(&stream == &singleton<LegacyStream>() ? predecessors(stream) : std::vector{stream.latest}, patience);
}

void synchronise_device() {
  if (!singleton<Captures>().empty()) invalidate(*singleton<Captures>().front(), cudaErrorStreamCaptureUnsupported);
  finish_work();
  singleton<DeviceState>().reveal();
}

void finish_work() {
  std::vector<runtime::Ticket> tickets;
  for (const auto& [queue, ticket] : singleton<Unfinished>().all) {
    if (!runtime::host_follows(ticket)) tickets.push_back(ticket);
  }
  if (!tickets.empty()) runtime::wait(std::move(tickets));
  singleton<DeviceState>().flush_output();
}

void finish_work_at_exit() {
  runtime::finish_queues();
  singleton<DeviceState>().flush_output();
}

void record_event(cudaEvent_t event, cudaStream_t handle, bool external) {
  const std::shared_ptr<Event>& recorded = share<Event>(event);
  const Stream& stream = usable_stream(handle);
  if (!stream.capture || external) {
    recorded->capture.reset();
    return submit(handle, EventRecord{recorded});
  }
  valid_capture(stream);
  recorded->ticket = nullptr;
  recorded->capture = stream.capture;
  recorded->frontier = stream.frontier;
}

void wait_for_event(cudaStream_t handle, cudaEvent_t event, bool external) {
  const std::shared_ptr<Event>& awaited = share<Event>(event);
  Stream& stream = usable_stream(handle);
  const std::shared_ptr<Capture> capture = awaited->capture.lock();
  if (external) return submit(handle, EventWait{awaited});
  if (!capture) {
    if (!awaited->ticket) return;
    if (stream.capture) invalidate(*stream.capture, cudaErrorStreamCaptureIsolation);
    return submit(handle, EventWait{awaited});
  }
  if (&stream == &singleton<LegacyStream>()) invalidate(*capture, cudaErrorStreamCaptureImplicit);
  if (!stream.capture) {
    stream.capture = capture;
    capture->streams.push_back(&stream);
  }
  if (stream.capture != capture) invalidate(*stream.capture, cudaErrorStreamCaptureMerge);
  stream.depend_on(awaited->frontier);
}

Event& uncaptured_event(cudaEvent_t handle) {
  auto& event = lookup<Event>(handle);
  if (const std::shared_ptr<Capture> capture = event.capture.lock()) invalidate(*capture, cudaErrorCapturedEvent);
  return event;
}

void synchronise_event(cudaEvent_t handle, Patience patience) {
  const Event& event = uncaptured_event(handle);
  refuse_during_capture();
  await({event.ticket}, patience);
}

void begin_capture(cudaStream_t handle, cudaStreamCaptureMode mode, std::shared_ptr<Graph> graph,
                   std::vector<Node*> frontier) {
  Stream& stream = find_stream(handle);
  require(&stream != &singleton<LegacyStream>(), cudaErrorStreamCaptureUnsupported);
  require(!stream.capture, cudaErrorIllegalState);
  if (!graph) graph = share<Graph>(&create<Graph>());
  stream.capture =
      std::make_shared<Capture>(Capture{std::move(graph), next_id(), mode, std::this_thread::get_id(), {&stream}});
  stream.frontier = std::move(frontier);
  singleton<Captures>().push_back(stream.capture.get());
}

Graph& end_capture(cudaStream_t handle) {
  Stream& stream = find_stream(handle);
  require(stream.capture != nullptr, cudaErrorIllegalState);
  const std::shared_ptr<Capture> capture = std::shared_ptr(stream.capture);
  if (capture->streams.front() != &stream) invalidate(*capture, cudaErrorStreamCaptureUnmatched);

  const bool joined = is_joined(*capture);
  dissolve(capture);
  require(capture->mode == cudaStreamCaptureModeRelaxed || capture->thread == std::this_thread::get_id(),
          cudaErrorStreamCaptureWrongThread);
  require(!capture->invalidated, cudaErrorStreamCaptureInvalidated);
  require(joined, cudaErrorStreamCaptureUnjoined);
  return *capture->graph;
}

cudaStreamCaptureMode& thread_capture_mode() {
  thread_local cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  return mode;
}

void refuse_during_capture() {
  const cudaStreamCaptureMode own_mode = thread_capture_mode();
  for (Capture* capture : singleton<Captures>()) {
    if (own_mode == cudaStreamCaptureModeRelaxed || capture->mode == cudaStreamCaptureModeRelaxed) continue;
    const bool both_global = own_mode == cudaStreamCaptureModeGlobal && capture->mode == cudaStreamCaptureModeGlobal;
    if (both_global || capture->thread == std::this_thread::get_id()) {
      invalidate(*capture, cudaErrorStreamCaptureUnsupported);
    }
  }
}

}  // namespace stridescope::cuda
