#include "frontends/cuda/core/streams.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "frontends/cuda/core/device_state.hpp"
#include "frontends/cuda/core/held_work.hpp"

namespace stridescope::cuda {
namespace {

struct LegacyStream : Stream {};
struct Captures : std::vector<Capture*> {};

thread_local bool null_stream_is_per_thread = false;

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
  if (handle == cudaStreamPerThread || (handle == nullptr && null_stream_is_per_thread)) {
    thread_local Stream* const own = &create<Stream>();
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

void use_per_thread_stream() { null_stream_is_per_thread = true; }

void submit(cudaStream_t handle, Work work) {
  Stream& stream = usable_stream(handle);
  if (!stream.capture) return run_or_hold(std::move(work));
  Graph& graph = *valid_capture(stream).graph;
  check_work(work);
  stream.frontier = {&graph.add(std::move(work), stream.frontier)};
}

void submit_and_wait(Work work) {
  synchronise(nullptr);
  submit(nullptr, std::move(work));
}

void synchronise(cudaStream_t handle) {
  const Stream& stream = usable_stream(handle);
  if (stream.capture) invalidate(*stream.capture, cudaErrorStreamCaptureUnsupported);
  singleton<DeviceState>().synchronise();
}

void synchronise_device() {
  if (!singleton<Captures>().empty()) invalidate(*singleton<Captures>().front(), cudaErrorStreamCaptureUnsupported);
  singleton<DeviceState>().synchronise();
}

void record_event(cudaEvent_t event, cudaStream_t handle, bool external) {
  const std::shared_ptr<Event>& recorded = share<Event>(event);
  const Stream& stream = usable_stream(handle);
  if (!stream.capture || external) {
    recorded->capture.reset();
    return submit(handle, EventRecord{recorded});
  }
  valid_capture(stream);
  recorded->capture = stream.capture;
  recorded->frontier = stream.frontier;
}

void wait_for_event(cudaStream_t handle, cudaEvent_t event, bool external) {
  const std::shared_ptr<Event>& awaited = share<Event>(event);
  Stream& stream = usable_stream(handle);
  const std::shared_ptr<Capture> capture = awaited->capture.lock();
  if (external) return submit(handle, EventWait{awaited});
  if (!capture) return;
  if (&stream == &singleton<LegacyStream>()) invalidate(*capture, cudaErrorStreamCaptureImplicit);
  if (!stream.capture) {
    stream.capture = capture;
    capture->streams.push_back(&stream);
  }
  if (stream.capture != capture) invalidate(*stream.capture, cudaErrorStreamCaptureMerge);
  stream.depend_on(awaited->frontier);
}

Event& finished_event(cudaEvent_t handle) {
  auto& event = lookup<Event>(handle);
  if (const std::shared_ptr<Capture> capture = event.capture.lock()) invalidate(*capture, cudaErrorCapturedEvent);
  singleton<DeviceState>().synchronise();
  return event;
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
