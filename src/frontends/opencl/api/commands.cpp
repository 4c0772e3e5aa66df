#include "frontends/opencl/api/commands.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace stridescope::opencl {
namespace {

using Events = std::vector<std::shared_ptr<Event>>;

// What a new command follows in its own queue, and whether later ones follow it.
std::pair<std::vector<runtime::Ticket>, bool> place_in(Queue& queue, cl_command_type type, const Order& order) {
  const bool is_barrier = type == CL_COMMAND_BARRIER;
  std::vector after{queue.gate};
  if (order.count == 0 && (is_barrier || type == CL_COMMAND_MARKER)) {
    std::ranges::move(std::exchange(queue.unordered, {}), std::back_inserter(after));
  }
  return {after, is_barrier || (queue.flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0};
}

void end(Event& event, const runtime::Result& result) {
  const bool has_failed = result.end != engine::Outcome::End::finished;
  event.status = result.was_cancelled ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
                 : has_failed         ? CL_OUT_OF_RESOURCES
                                      : CL_COMPLETE;
  event.queue->kernel_failed |= has_failed;
  run_due_callbacks(event);
}

}  // namespace

void check_order(const Queue& queue, const Order& order) {
  require((order.count == 0) == (order.after == nullptr), CL_INVALID_EVENT_WAIT_LIST);
  for (cl_event event : std::span(order.after, order.count)) {
    require(Event::is_valid(event), CL_INVALID_EVENT_WAIT_LIST);
    require(event->context == queue.context, CL_INVALID_CONTEXT);
  }
}

void enqueue(Queue& queue, cl_command_type type, const Order& order, runtime::Command command, bool blocking) {
  check_order(queue, order);
  const auto event = std::make_shared<Event>();
  event->context = queue.context;
  event->queue = queue.shared_from_this();
  event->type = type;

  auto [after, is_gate] = place_in(queue, type, order);
  Events wait_list;
  for (cl_event awaited : std::span(order.after, order.count)) {
    wait_list.push_back(awaited->shared_from_this());
    after.push_back(awaited->ticket);
  }
  command.queue = queue.id;
  command.is_cancelled = [wait_list = std::move(wait_list)] {
    return std::ranges::any_of(wait_list, [](const auto& awaited) { return awaited->status < 0; });
  };
  command.ended = [event, first = std::move(command.ended)](const runtime::Result& result) {
    if (first) first(result);
    end(*event, result);
  };
  event->ticket = runtime::submit(std::move(command), std::move(after));
  if (queue.unordered.size() == queue.unordered.capacity()) std::erase_if(queue.unordered, runtime::host_follows);
  (is_gate ? queue.gate : queue.unordered.emplace_back()) = event->ticket;
  if (blocking) {
    runtime::wait({event->ticket});
    if (event->status != CL_COMPLETE) throw Failure{.code = event->status, .is_reported = true};
    report_failed_kernel(queue);
  }
  if (order.event != nullptr) *order.event = event->hand_out();
}

void finish(Queue& queue) {
  std::vector<runtime::Ticket> all = queue.unordered;
  all.push_back(queue.gate);
  runtime::wait(std::move(all));
  report_failed_kernel(queue);
}

void end_user_event(Event& event, cl_int status) {
  event.status = status;
  run_due_callbacks(event);
  runtime::give_signal(event.ticket);
}

void run_due_callbacks(Event& event) {
  std::erase_if(event.callbacks, [&](const Event::Callback& callback) {
    if (event.status > callback.status) return false;
    // The reference keeps the event alive until its callback has returned.
    call_back(
        [callback, handle = event.hand_out(), status = event.status < 0 ? event.status : callback.status] {
          callback.function(handle, status, callback.data);
          entry<Event::release>(handle);
        },
        event.ended() ? event.ticket : nullptr);
    return true;
  });
}

void report_failed_kernel(Queue& queue) {
  if (std::exchange(queue.kernel_failed, false)) throw Failure{.code = CL_OUT_OF_RESOURCES, .is_reported = true};
}

std::shared_ptr<Buffer> buffer_for(const Queue& queue, cl_mem handle) {
  Buffer& buffer = Buffer::from(handle);
  require(buffer.context == queue.context, CL_INVALID_CONTEXT);
  return buffer.shared_from_this();
}

}  // namespace stridescope::opencl
