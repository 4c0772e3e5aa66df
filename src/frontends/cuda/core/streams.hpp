// Streams, events and capture: which earlier commands each new one follows.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "frontends/cuda/core/graph.hpp"

namespace stridescope::cuda {

struct Stream;

// Streams whose work goes into a graph instead of running.
struct Capture {
  std::shared_ptr<Graph> graph;
  unsigned long long id = 0;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  std::thread::id thread;
  std::vector<Stream*> streams;  // The one that began it comes first.
  bool invalidated = false;
};

struct Stream {
  static constexpr cudaError_t kBadHandle = cudaErrorInvalidResourceHandle;

  Stream();
  void depend_on(const std::vector<Node*>& nodes);

  unsigned long long id;
  std::uint32_t queue = runtime::kDefaultQueue;
  runtime::Ticket latest;
  unsigned flags = 0;
  int priority = 0;
  std::map<cudaLaunchAttributeID, cudaLaunchAttributeValue> attributes;
  std::shared_ptr<Capture> capture;
  std::vector<Node*> frontier;  // What the next captured work depends on.
};

struct Event {
  static constexpr cudaError_t kBadHandle = cudaErrorInvalidResourceHandle;

  unsigned flags = 0;
  runtime::Ticket ticket;  // Null until it is recorded.
  // If it was last recorded in a capture.
  std::weak_ptr<Capture> capture;
  std::vector<Node*> frontier;
};

Stream& find_stream(cudaStream_t handle);
void destroy_stream(cudaStream_t handle);
void destroy_streams_and_events();

// Queues the work, or adds it to the stream's capture.
void submit(cudaStream_t handle, Work work);
// For what no graph can hold. A capture refuses it, unless it is only a hint.
void submit(cudaStream_t handle, runtime::Command command, bool is_hint = false);
// In the null stream, for the calls that have no stream. They wait for their work if it involves the host's memory.
void submit_and_wait(const Copy& copy);
void submit_and_wait(const Fill& fill);

// A query refuses with cudaErrorNotReady where a wait would block.
enum class Patience : std::uint8_t { wait, query };
void synchronise(cudaStream_t handle, Patience patience = Patience::wait);
void synchronise_device();
// Waits for all work, and refuses nothing.
void finish_work();
// The same without counting as a wait, and without waiting for what can never end.
void finish_work_at_exit();

void record_event(cudaEvent_t event, cudaStream_t handle, bool external);
void wait_for_event(cudaStream_t handle, cudaEvent_t event, bool external);
// Refuses an event that stands for captured work.
Event& uncaptured_event(cudaEvent_t handle);
void synchronise_event(cudaEvent_t handle, Patience patience);

void begin_capture(cudaStream_t handle, cudaStreamCaptureMode mode, std::shared_ptr<Graph> graph,
                   std::vector<Node*> frontier);
Graph& end_capture(cudaStream_t handle);
cudaStreamCaptureMode& thread_capture_mode();
// For calls such as cudaMalloc, whose effect a capture would miss.
void refuse_during_capture();

}  // namespace stridescope::cuda
