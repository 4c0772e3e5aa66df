#include "frontends/opencl/api/commands.hpp"

namespace stridescope::opencl {
namespace {

cl_command_queue create_queue(cl_context context, cl_device_id device, cl_command_queue_properties flags) {
  const auto queue = std::make_shared<Queue>();
  queue->context = Context::from(context).shared_from_this();
  require_device(device);
  constexpr cl_command_queue_properties kOnHost = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;
  require((flags & ~(kOnHost | CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT)) == 0, CL_INVALID_VALUE);
  require((flags & ~kOnHost) == 0, CL_INVALID_QUEUE_PROPERTIES);
  queue->flags = flags;
  // A program with one queue that keeps its order has no commands to tell apart.
  static bool default_is_taken = false;
  const bool is_default =
      (flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0 && !std::exchange(default_is_taken, true);
  queue->id = is_default ? runtime::kDefaultQueue : runtime::new_queue_id();
  return queue->hand_out();
}

cl_command_queue create_queue_with_properties(cl_context context, cl_device_id device,
                                              const cl_queue_properties* given) {
  Context::from(context);
  const std::vector<cl_queue_properties> properties = copy_properties(given);
  const bool has_flags = properties.size() > 1;
  require(!has_flags || (properties.size() == 3 && properties[0] == CL_QUEUE_PROPERTIES), CL_INVALID_VALUE);
  cl_command_queue queue = create_queue(context, device, has_flags ? properties[1] : 0);
  queue->properties = properties;
  return queue;
}

void get_queue_info(cl_command_queue handle, cl_command_queue_info name, std::size_t size, void* value,
                    std::size_t* size_out) {
  const Queue& queue = Queue::from(handle);
  const Answer answer(size, value, size_out);
  switch (name) {
    case CL_QUEUE_CONTEXT: return answer.value<cl_context>(queue.context.get());
    case CL_QUEUE_DEVICE: return answer.value<cl_device_id>(the_device());
    case CL_QUEUE_REFERENCE_COUNT: return answer.value<cl_uint>(queue.references());
    case CL_QUEUE_PROPERTIES: return answer.value<cl_command_queue_properties>(queue.flags);
    case CL_QUEUE_PROPERTIES_ARRAY: return answer.list(queue.properties);
    case CL_QUEUE_DEVICE_DEFAULT: return answer.value<cl_command_queue>(nullptr);
    case CL_QUEUE_SIZE: throw Failure{CL_INVALID_COMMAND_QUEUE};
    default: throw Failure{CL_INVALID_VALUE};
  }
}

void flush(cl_command_queue queue) { Queue::from(queue); }

void finish_queue(cl_command_queue handle) {
  const std::shared_ptr<Queue> queue = Queue::from(handle).shared_from_this();
  finish(*queue);
}

void marker_after(cl_command_queue queue, cl_uint count, const cl_event* after, cl_event* event) {
  enqueue(Queue::from(queue), CL_COMMAND_MARKER, {count, after, event}, {});
}

void barrier_after(cl_command_queue queue, cl_uint count, const cl_event* after, cl_event* event) {
  enqueue(Queue::from(queue), CL_COMMAND_BARRIER, {count, after, event}, {});
}

void marker(cl_command_queue queue, cl_event* event) {
  Queue::from(queue);
  require(event != nullptr, CL_INVALID_VALUE);
  marker_after(queue, 0, nullptr, event);
}

void barrier(cl_command_queue queue) { barrier_after(queue, 0, nullptr, nullptr); }

void enqueue_wait(cl_command_queue queue, cl_uint count, const cl_event* events) {
  Queue::from(queue);
  require(count > 0 && events != nullptr, CL_INVALID_VALUE);
  for (cl_event event : std::span(events, count)) Event::from(event);
  barrier_after(queue, count, events, nullptr);
}

}  // namespace

void add_queue_calls(cl_icd_dispatch& table) {
  table.clCreateCommandQueue = entry<create_queue>;
  table.clCreateCommandQueueWithProperties = entry<create_queue_with_properties>;
  table.clRetainCommandQueue = entry<Queue::retain>;
  table.clReleaseCommandQueue = entry<Queue::release>;
  table.clGetCommandQueueInfo = entry<get_queue_info>;
  table.clFlush = entry<flush>;
  table.clFinish = entry<finish_queue>;
  table.clEnqueueMarkerWithWaitList = entry<marker_after>;
  table.clEnqueueBarrierWithWaitList = entry<barrier_after>;
  table.clEnqueueMarker = entry<marker>;
  table.clEnqueueBarrier = entry<barrier>;
  table.clEnqueueWaitForEvents = entry<enqueue_wait>;
}

}  // namespace stridescope::opencl
