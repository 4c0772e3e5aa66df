#include <algorithm>
#include <cmath>

#include "frontends/opencl/api/commands.hpp"

namespace stridescope::opencl {
namespace {

cl_event create_user_event(cl_context context) {
  const auto event = std::make_shared<Event>();
  event->context = Context::from(context).shared_from_this();
  event->ticket = runtime::new_signal();
  return event->hand_out();
}

void set_user_event_status(cl_event handle, cl_int status) {
  Event& event = Event::from(handle);
  require(event.type == CL_COMMAND_USER, CL_INVALID_EVENT);
  require(status <= CL_COMPLETE, CL_INVALID_VALUE);
  require(!event.ended(), CL_INVALID_OPERATION);
  end_user_event(event, status);
}

void wait_for_events(cl_uint count, const cl_event* handles) {
  require(count > 0 && handles != nullptr, CL_INVALID_VALUE);
  std::vector<std::shared_ptr<Event>> events;
  for (cl_event handle : std::span(handles, count)) {
    events.push_back(Event::from(handle).shared_from_this());
    require(handle->context == events.front()->context, CL_INVALID_CONTEXT);
  }
  std::vector<runtime::Ticket> tickets(events.size());
  std::ranges::transform(events, tickets.begin(), &Event::ticket);
  runtime::wait(std::move(tickets));
  for (const std::shared_ptr<Event>& event : events) {
    const bool kernel_failed = event->queue && std::exchange(event->queue->kernel_failed, false);
    require(event->status == CL_COMPLETE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    if (kernel_failed) throw Failure{.code = CL_OUT_OF_RESOURCES, .is_reported = true};
  }
}

void set_event_callback(cl_event handle, cl_int status, void (*function)(cl_event, cl_int, void*), void* data) {
  Event& event = Event::from(handle);
  require(function != nullptr && status >= CL_COMPLETE && status <= CL_SUBMITTED, CL_INVALID_VALUE);
  event.callbacks.push_back({status, function, data});
  run_due_callbacks(event);
}

void get_event_info(cl_event handle, cl_event_info name, std::size_t size, void* value, std::size_t* size_out) {
  const Event& event = Event::from(handle);
  const Answer answer(size, value, size_out);
  switch (name) {
    case CL_EVENT_COMMAND_QUEUE: return answer.value<cl_command_queue>(event.queue.get());
    case CL_EVENT_CONTEXT: return answer.value<cl_context>(event.context.get());
    case CL_EVENT_COMMAND_TYPE: return answer.value<cl_command_type>(event.type);
    case CL_EVENT_COMMAND_EXECUTION_STATUS:
      if (event.ended()) runtime::wait({event.ticket});  // The program now knows.
      return answer.value<cl_int>(event.status);
    case CL_EVENT_REFERENCE_COUNT: return answer.value<cl_uint>(event.references());
    default: throw Failure{CL_INVALID_VALUE};
  }
}

// These times are on the modelled device's clock.
void get_profiling_info(cl_event handle, cl_profiling_info name, std::size_t size, void* value, std::size_t* size_out) {
  const Event& event = Event::from(handle);
  require(event.queue && (event.queue->flags & CL_QUEUE_PROFILING_ENABLE) != 0 && event.status == CL_COMPLETE,
          CL_PROFILING_INFO_NOT_AVAILABLE);
  const Answer answer(size, value, size_out);
  const runtime::Completion& times = *event.ticket;
  const auto give = [&](double ns) { answer.value<cl_ulong>(static_cast<cl_ulong>(std::round(ns + times.pause_ns))); };
  switch (name) {
    case CL_PROFILING_COMMAND_QUEUED:
    case CL_PROFILING_COMMAND_SUBMIT: return give(times.queued_ns);
    case CL_PROFILING_COMMAND_START: return give(times.start_ns);
    case CL_PROFILING_COMMAND_END:
    case CL_PROFILING_COMMAND_COMPLETE: return give(times.end_ns);
    default: throw Failure{CL_INVALID_VALUE};
  }
}

}  // namespace

void add_event_calls(cl_icd_dispatch& table) {
  table.clCreateUserEvent = entry<create_user_event>;
  table.clSetUserEventStatus = entry<set_user_event_status>;
  table.clWaitForEvents = entry<wait_for_events>;
  table.clSetEventCallback = entry<set_event_callback>;
  table.clGetEventInfo = entry<get_event_info>;
  table.clGetEventProfilingInfo = entry<get_profiling_info>;
  table.clRetainEvent = entry<Event::retain>;
  table.clReleaseEvent = entry<Event::release>;
}

}  // namespace stridescope::opencl
