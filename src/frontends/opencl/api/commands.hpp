// OpenCL's queues and events: which earlier commands each new one follows.
#pragma once

#include "frontends/opencl/api/objects.hpp"

namespace stridescope::opencl {

// The last three arguments of every clEnqueue call.
struct Order {
  cl_uint count = 0;
  const cl_event* after = nullptr;
  cl_event* event = nullptr;
};

void enqueue(Queue& queue, cl_command_type type, const Order& order, runtime::Command command, bool blocking = false);
void finish(Queue& queue);

// Throws as enqueue would, for a call that has effects of its own.
void check_order(const Queue& queue, const Order& order);

// Ends a user event, and runs what waited for it.
void end_user_event(Event& event, cl_int status);
void run_due_callbacks(Event& event);

// Fails, once, if a kernel of the queue has trapped or deadlocked.
void report_failed_kernel(Queue& queue);

// The buffer, which must belong to the queue's context.
std::shared_ptr<Buffer> buffer_for(const Queue& queue, cl_mem handle);

}  // namespace stridescope::opencl
