// Streams, events, host callbacks and capture.
#include "frontends/cuda/core/streams.hpp"

#include <algorithm>
#include <cmath>

#include "frontends/cuda/core/device_state.hpp"

namespace stridescope::cuda {
namespace {

constexpr int kLeastPriority = 0, kGreatestPriority = -5;

cudaStreamCaptureStatus status_of(const Stream& stream) {
  if (!stream.capture) return cudaStreamCaptureStatusNone;
  return stream.capture->invalidated ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
}

}  // namespace

CUDART(cudaStreamCreateWithPriority)(cudaStream_t* handle, unsigned flags, int priority) {
  return api([&] {
    require(handle != nullptr && flags <= cudaStreamNonBlocking);
    auto& stream = create<Stream>();
    stream.queue = runtime::new_queue_id();
    stream.flags = flags;
    stream.priority = std::clamp(priority, kGreatestPriority, kLeastPriority);
    *handle = Handle{&stream};
  });
}
CUDART(cudaStreamCreateWithFlags)(cudaStream_t* stream, unsigned flags) {
  return stridescope_cudaStreamCreateWithPriority(stream, flags, 0);
}
CUDART(cudaStreamCreate)(cudaStream_t* stream) { return stridescope_cudaStreamCreateWithPriority(stream, 0, 0); }

CUDART(cudaStreamDestroy)(cudaStream_t stream) {
  return api([&] { destroy_stream(stream); });
}

CUDART(cudaDeviceGetStreamPriorityRange)(int* least, int* greatest) {
  return api([&] {
    set_optional(least, kLeastPriority);
    set_optional(greatest, kGreatestPriority);
  });
}

CUDART(cudaStreamGetPriority)(cudaStream_t stream, int* priority) {
  return api([&] { at(priority) = find_stream(stream).priority; });
}
CUDART(cudaStreamGetFlags)(cudaStream_t stream, unsigned* flags) {
  return api([&] { at(flags) = find_stream(stream).flags; });
}
CUDART(cudaStreamGetId)(cudaStream_t stream, unsigned long long* id) {
  return api([&] { at(id) = find_stream(stream).id; });
}
STRIDESCOPE_EXPORT cudaError_t stridescope_cudaStreamGetDevice(cudaStream_t stream, int* device) {
  return api([&] {
    find_stream(stream);
    at(device) = 0;
  });
}

CUDART(cudaStreamSetAttribute)(cudaStream_t stream, cudaStreamAttrID attribute, const cudaStreamAttrValue* value) {
  return api([&] {
    find_stream(stream).attributes[attribute] = at(value);
    if (attribute == cudaLaunchAttributeAccessPolicyWindow) {
      Context::get().note("The L2 model does not follow access policy windows.");
    }
  });
}
CUDART(cudaStreamGetAttribute)(cudaStream_t stream, cudaStreamAttrID attribute, cudaStreamAttrValue* value) {
  return api([&] { at(value) = find_stream(stream).attributes[attribute]; });
}
CUDART(cudaStreamCopyAttributes)(cudaStream_t to, cudaStream_t from) {
  return api([&] { find_stream(to).attributes = find_stream(from).attributes; });
}

CUDART(cudaStreamQuery)(cudaStream_t stream) {
  return api([&] { synchronise(stream, Patience::query); });
}
CUDART(cudaStreamSynchronize)(cudaStream_t stream) {
  return api([&] { synchronise(stream); });
}

CUDART(cudaStreamWaitEvent)(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return api([&] {
    require(flags <= cudaEventWaitExternal);
    wait_for_event(stream, event, flags == cudaEventWaitExternal);
  });
}

CUDART(cudaLaunchHostFunc)(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return api([&] {
    require(function != nullptr);
    submit(stream, HostCall{function, data});
  });
}

// Unlike a host function, it is called after a failure too.
CUDART(cudaStreamAddCallback)(cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned flags) {
  return api([&] {
    require(callback != nullptr && flags == 0);
    const auto call = [=] {
      flush_printed();
      callback(stream, singleton<DeviceState>().failure, data);
    };
    submit(stream, runtime::Command{.work = runtime::HostFunction{call}, .is_cancelled = [] { return false; }});
  });
}

CUDART(cudaEventCreateWithFlags)(cudaEvent_t* handle, unsigned flags) {
  return api([&] {
    require(handle != nullptr && flags <= (cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess));
    require((flags & cudaEventInterprocess) == 0 || (flags & cudaEventDisableTiming) != 0);
    auto& event = create<Event>();
    event.flags = flags;
    *handle = Handle{&event};
  });
}
CUDART(cudaEventCreate)(cudaEvent_t* event) { return stridescope_cudaEventCreateWithFlags(event, 0); }

CUDART(cudaEventDestroy)(cudaEvent_t event) {
  return api([&] { destroy<Event>(event); });
}

CUDART(cudaEventRecord)(cudaEvent_t event, cudaStream_t stream) {
  return api([&] { record_event(event, stream, false); });
}
CUDART(cudaEventRecordWithFlags)(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return api([&] { record_event(event, stream, flags == cudaEventRecordExternal); });
}

CUDART(cudaEventSynchronize)(cudaEvent_t event) {
  return api([&] { synchronise_event(event, Patience::wait); });
}
CUDART(cudaEventQuery)(cudaEvent_t event) {
  return api([&] { synchronise_event(event, Patience::query); });
}

STRIDESCOPE_EXPORT cudaError_t stridescope_cudaEventElapsedTime(float* milliseconds, cudaEvent_t start,
                                                                cudaEvent_t end) {
  // Whether an event with nothing left before it is done is a matter of luck on a card.
  constexpr double kAllowanceNs = 10000;
  return api([&] {
    std::vector<runtime::Ticket> tickets;
    for (cudaEvent_t handle : {start, end}) {
      const Event& event = uncaptured_event(handle);
      if (!event.ticket || (event.flags & cudaEventDisableTiming) != 0) {
        refuse(cudaErrorInvalidResourceHandle, "an event was never recorded, or has no timing");
      }
      tickets.push_back(event.ticket);
    }
    if (!runtime::query(tickets, kAllowanceNs)) throw Refused{.code = cudaErrorNotReady, .is_reported = true};
    const auto time_of = [](const runtime::Ticket& ticket) { return std::round(ticket->end_ns + ticket->pause_ns); };
    at(milliseconds) = static_cast<float>((time_of(tickets[1]) - time_of(tickets[0])) / 1e6);
  });
}

CUDART(cudaStreamBeginCapture)(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return api([&] { begin_capture(stream, mode, nullptr, {}); });
}

// Edge data only lets a kernel start early, so here and below it is ignored.
STRIDESCOPE_EXPORT cudaError_t stridescope_cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph,
                                                                         const cudaGraphNode_t* dependencies,
                                                                         const void* /*edge_data*/, std::size_t count,
                                                                         cudaStreamCaptureMode mode) {
  return api(
      [&] { begin_capture(stream, mode, share<Graph>(graph), lookup<Graph>(graph).own_nodes(dependencies, count)); });
}

CUDART(cudaStreamEndCapture)(cudaStream_t stream, cudaGraph_t* graph) {
  return api([&] {
    set_optional(graph, nullptr);
    set_optional(graph, Handle{&end_capture(stream)});
  });
}

CUDART(cudaStreamIsCapturing)(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return api([&] { at(status) = status_of(find_stream(stream)); });
}

CUDART(cudaThreadExchangeStreamCaptureMode)(cudaStreamCaptureMode* mode) {
  return api([&] { std::swap(at(mode), thread_capture_mode()); });
}

STRIDESCOPE_EXPORT cudaError_t stridescope_cudaStreamGetCaptureInfo(cudaStream_t handle,
                                                                    cudaStreamCaptureStatus* status,
                                                                    unsigned long long* id, cudaGraph_t* graph,
                                                                    Node* const** dependencies, const void** edge_data,
                                                                    std::size_t* count) {
  return api([&] {
    const Stream& stream = find_stream(handle);
    at(status) = status_of(stream);
    if (!stream.capture) return;
    set_optional(id, stream.capture->id);
    set_optional(graph, Handle{stream.capture->graph.get()});
    set_optional(dependencies, stream.frontier.data());
    set_optional(edge_data, nullptr);
    set_optional(count, stream.frontier.size());
  });
}

STRIDESCOPE_EXPORT cudaError_t stridescope_cudaStreamGetCaptureInfo_v2(cudaStream_t stream,
                                                                       cudaStreamCaptureStatus* status,
                                                                       unsigned long long* id, cudaGraph_t* graph,
                                                                       Node* const** dependencies, std::size_t* count) {
  return stridescope_cudaStreamGetCaptureInfo(stream, status, id, graph, dependencies, nullptr, count);
}

STRIDESCOPE_EXPORT cudaError_t stridescope_cudaStreamUpdateCaptureDependencies(cudaStream_t handle,
                                                                               cudaGraphNode_t* dependencies,
                                                                               const void* /*edge_data*/,
                                                                               std::size_t count, unsigned flags) {
  return api([&] {
    Stream& stream = find_stream(handle);
    require(stream.capture != nullptr, cudaErrorIllegalState);
    const std::vector<Node*> nodes = stream.capture->graph->own_nodes(dependencies, count);
    if (flags == cudaStreamSetCaptureDependencies) stream.frontier.clear();
    stream.depend_on(nodes);
  });
}

STRIDESCOPE_EXPORT cudaError_t stridescope12_cudaStreamUpdateCaptureDependencies(cudaStream_t stream,
                                                                                 cudaGraphNode_t* dependencies,
                                                                                 std::size_t count, unsigned flags) {
  return stridescope_cudaStreamUpdateCaptureDependencies(stream, dependencies, nullptr, count, flags);
}

}  // namespace stridescope::cuda
