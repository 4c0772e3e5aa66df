// Creating and describing buffers. As on a discrete card, every buffer lives in device memory.
#include <bit>

#include "frontends/opencl/api/objects.hpp"
#include "runtime/context.hpp"
#include "runtime/queues/allocations.hpp"

namespace stridescope::opencl {
namespace {

constexpr cl_mem_flags kKernelAccess = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
constexpr cl_mem_flags kHostAccess = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_mem_flags kHostPointer = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

void check_flags(cl_mem_flags flags, cl_mem_flags allowed) {
  require((flags & ~allowed) == 0, CL_INVALID_VALUE);
  require(std::popcount(flags & kKernelAccess) <= 1 && std::popcount(flags & kHostAccess) <= 1, CL_INVALID_VALUE);
  require((flags & CL_MEM_USE_HOST_PTR) == 0 || (flags & kHostPointer) == CL_MEM_USE_HOST_PTR, CL_INVALID_VALUE);
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, std::size_t size, void* host) {
  const auto buffer = std::make_shared<Buffer>();
  buffer->context = Context::from(context).shared_from_this();
  check_flags(flags, kKernelAccess | kHostAccess | kHostPointer);
  require(size > 0 && size <= largest_buffer(), CL_INVALID_BUFFER_SIZE);
  require((host != nullptr) == ((flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)) != 0), CL_INVALID_HOST_PTR);
  buffer->allocation = allocate(size, engine::MemoryKind::device);
  buffer->size = size;
  buffer->flags = flags;
  if ((flags & CL_MEM_USE_HOST_PTR) != 0) buffer->host = static_cast<std::byte*>(host);
  if (host != nullptr) {
    const runtime::Region from{.address = reinterpret_cast<std::uint64_t>(host), .is_allocated = false};
    runtime::wait({runtime::submit({runtime::Copy{{buffer->allocation->address}, from, {size}, true}}, {})});
  }
  return buffer->hand_out();
}

cl_mem create_buffer_with_properties(cl_context context, const cl_mem_properties* properties, cl_mem_flags flags,
                                     std::size_t size, void* host) {
  Context::from(context);
  require(properties == nullptr || properties[0] == 0, CL_INVALID_PROPERTY);
  cl_mem buffer = create_buffer(context, flags, size, host);
  buffer->properties = copy_properties(properties);
  return buffer;
}

// A sub-buffer may narrow its parent's access, and takes over what it does not state.
cl_mem_flags narrowed(cl_mem_flags parent, cl_mem_flags own) {
  check_flags(own, kKernelAccess | kHostAccess);
  const cl_mem_flags kernel = own & kKernelAccess, parent_kernel = parent & (CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY);
  const cl_mem_flags host = own & kHostAccess, parent_host = parent & kHostAccess;
  require(kernel == 0 || parent_kernel == 0 || kernel == parent_kernel, CL_INVALID_VALUE);
  require(host == 0 || parent_host == 0 || host == parent_host || host == CL_MEM_HOST_NO_ACCESS, CL_INVALID_VALUE);
  return (kernel != 0 ? kernel : parent & kKernelAccess) | (host != 0 ? host : parent_host) | (parent & kHostPointer);
}

cl_mem create_sub_buffer(cl_mem handle, cl_mem_flags flags, cl_buffer_create_type type, const void* description) {
  Buffer& parent = Buffer::from(handle);
  require(!parent.parent, CL_INVALID_MEM_OBJECT);
  require(type == CL_BUFFER_CREATE_TYPE_REGION && description != nullptr, CL_INVALID_VALUE);
  const auto& region = *static_cast<const cl_buffer_region*>(description);
  const auto buffer = std::make_shared<Buffer>();
  buffer->flags = narrowed(parent.flags, flags);
  require(region.size > 0, CL_INVALID_BUFFER_SIZE);
  require(region.origin <= parent.size && region.size <= parent.size - region.origin, CL_INVALID_VALUE);
  require(region.origin % kBufferAlignment == 0, CL_MISALIGNED_SUB_BUFFER_OFFSET);
  buffer->context = parent.context;
  buffer->parent = parent.shared_from_this();
  buffer->allocation = parent.allocation;
  buffer->offset = region.origin;
  buffer->size = region.size;
  if (parent.host != nullptr) buffer->host = parent.host + region.origin;
  return buffer->hand_out();
}

void get_buffer_info(cl_mem handle, cl_mem_info name, std::size_t size, void* value, std::size_t* size_out) {
  const Buffer& buffer = Buffer::from(handle);
  const Answer answer(size, value, size_out);
  switch (name) {
    case CL_MEM_TYPE: return answer.value<cl_mem_object_type>(CL_MEM_OBJECT_BUFFER);
    case CL_MEM_FLAGS: return answer.value<cl_mem_flags>(buffer.flags);
    case CL_MEM_SIZE: return answer.value<std::size_t>(buffer.size);
    case CL_MEM_HOST_PTR: return answer.value<void*>(buffer.host);
    case CL_MEM_MAP_COUNT: return answer.value<cl_uint>(static_cast<cl_uint>(buffer.mappings.size()));
    case CL_MEM_REFERENCE_COUNT: return answer.value<cl_uint>(buffer.references());
    case CL_MEM_CONTEXT: return answer.value<cl_context>(buffer.context.get());
    case CL_MEM_ASSOCIATED_MEMOBJECT: return answer.value<cl_mem>(buffer.parent.get());
    case CL_MEM_OFFSET: return answer.value<std::size_t>(buffer.offset);
    case CL_MEM_USES_SVM_POINTER: return answer.value<cl_bool>(CL_FALSE);
    case CL_MEM_PROPERTIES: return answer.list(buffer.properties);
    default: throw Failure{CL_INVALID_VALUE};
  }
}

void set_destructor_callback(cl_mem buffer, void (*callback)(cl_mem, void*), void* data) {
  Buffer::from(buffer).on_destruction.add(callback, buffer, data);
}

}  // namespace

std::shared_ptr<engine::Allocation> allocate(std::size_t size, engine::MemoryKind kind) {
  engine::Allocation* allocation = runtime::Context::get().memory().allocate(size, kind);
  require(allocation != nullptr, CL_MEM_OBJECT_ALLOCATION_FAILURE);
  const bool is_buffer = kind == engine::MemoryKind::device;
  runtime::note_allocation(*allocation,
                           is_buffer ? runtime::AllocationKind::device : runtime::AllocationKind::unpriced);
  return {allocation, [](engine::Allocation* unused) { runtime::release_allocation(*unused); }};
}

void add_buffer_calls(cl_icd_dispatch& table) {
  table.clCreateBuffer = entry<create_buffer>;
  table.clCreateBufferWithProperties = entry<create_buffer_with_properties>;
  table.clCreateSubBuffer = entry<create_sub_buffer>;
  table.clRetainMemObject = entry<Buffer::retain>;
  table.clReleaseMemObject = entry<Buffer::release>;
  table.clGetMemObjectInfo = entry<get_buffer_info>;
  table.clSetMemObjectDestructorCallback = entry<set_destructor_callback>;
}

}  // namespace stridescope::opencl
