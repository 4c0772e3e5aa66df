// Reading, writing, copying, filling and mapping buffers.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "frontends/opencl/api/commands.hpp"
#include "frontends/opencl/box.hpp"
#include "runtime/context.hpp"

namespace stridescope::opencl {
namespace {

constexpr cl_mem_flags kHostCannotRead = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_mem_flags kHostCannotWrite = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_map_flags kMapWrites = CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION;
constexpr std::size_t kLargestPattern = 128;

Box box(const std::size_t* origin, const std::size_t* region, std::size_t row_pitch, std::size_t slice_pitch) {
  require(origin != nullptr && region != nullptr, CL_INVALID_VALUE);
  const std::optional<Box> made =
      make_box({origin[0], origin[1], origin[2]}, {region[0], region[1], region[2]}, row_pitch, slice_pitch);
  require(made.has_value(), CL_INVALID_VALUE);
  return *made;
}

Box range(std::size_t offset, std::size_t size) {
  require(offset + size >= offset, CL_INVALID_VALUE);
  return {.start = offset, .region = {size, 1, 1}};
}

// A box of a buffer, counted from the start of the buffer's allocation.
struct Part {
  Part(const Queue& queue, cl_mem handle, const Box& given) : buffer(buffer_for(queue, handle)), box(given) {
    if (box.end() > buffer->size) {
      throw Failure{CL_INVALID_VALUE,
                    fmt::format("the region ends at byte {} of a buffer of {}", box.end(), buffer->size)};
    }
    box.start += buffer->offset;
  }

  runtime::Region region() const { return {buffer->allocation->address + box.start, box.row_pitch, box.slice_pitch}; }
  runtime::Extent extent() const { return {box.region[0], box.region[1], box.region[2]}; }

  std::shared_ptr<Buffer> buffer;
  Box box;
};

// Programs copy from and to another buffer's mapping, which is pinned.
runtime::Region host_region(const void* host, const Box& box) {
  const std::uint64_t address = reinterpret_cast<std::uint64_t>(host) + box.start;
  const engine::Allocation* const mapped = runtime::Context::get().memory().find(address);
  return {address, box.row_pitch, box.slice_pitch, mapped != nullptr && mapped->holds(address, box.end() - box.start)};
}

// The buffers live until it has ended.
runtime::Command using_buffers(runtime::Work work, std::shared_ptr<Buffer> first,
                               std::shared_ptr<Buffer> second = nullptr) {
  return {.work = std::move(work),
          .ended = [first = std::move(first), second = std::move(second)](const runtime::Result&) {}};
}

runtime::Command download(const Part& from, void* host, const Box& host_box, bool blocking) {
  return using_buffers(runtime::Copy{host_region(host, host_box), from.region(), from.extent(), blocking}, from.buffer);
}

runtime::Command upload(const Part& to, const void* host, const Box& host_box, bool blocking) {
  return using_buffers(runtime::Copy{to.region(), host_region(host, host_box), to.extent(), blocking}, to.buffer);
}

void read(Queue& queue, cl_command_type type, const Part& from, void* host, const Box& host_box, bool blocking,
          const Order& order) {
  require(host != nullptr, CL_INVALID_VALUE);
  require((from.buffer->flags & kHostCannotRead) == 0, CL_INVALID_OPERATION);
  enqueue(queue, type, order, download(from, host, host_box, blocking), blocking);
}

void write(Queue& queue, cl_command_type type, const Part& to, const void* host, const Box& host_box, bool blocking,
           const Order& order) {
  require(host != nullptr, CL_INVALID_VALUE);
  require((to.buffer->flags & kHostCannotWrite) == 0, CL_INVALID_OPERATION);
  enqueue(queue, type, order, upload(to, host, host_box, blocking), blocking);
}

void copy(Queue& queue, cl_command_type type, const Part& from, const Part& to, const Order& order) {
  require(to.box.bytes() > 0, CL_INVALID_VALUE);
  require(from.buffer->allocation != to.buffer->allocation || !overlap(from.box, to.box), CL_MEM_COPY_OVERLAP);
  enqueue(queue, type, order,
          using_buffers(runtime::Copy{to.region(), from.region(), to.extent()}, from.buffer, to.buffer));
}

void read_buffer(cl_command_queue handle, cl_mem buffer, cl_bool blocking, std::size_t offset, std::size_t size,
                 void* host, cl_uint count, const cl_event* after, cl_event* event) {
  Queue& queue = Queue::from(handle);
  read(queue, CL_COMMAND_READ_BUFFER, {queue, buffer, range(offset, size)}, host, range(0, size), blocking != 0,
       {count, after, event});
}

void write_buffer(cl_command_queue handle, cl_mem buffer, cl_bool blocking, std::size_t offset, std::size_t size,
                  const void* host, cl_uint count, const cl_event* after, cl_event* event) {
  Queue& queue = Queue::from(handle);
  write(queue, CL_COMMAND_WRITE_BUFFER, {queue, buffer, range(offset, size)}, host, range(0, size), blocking != 0,
        {count, after, event});
}

void copy_buffer(cl_command_queue handle, cl_mem from, cl_mem to, std::size_t from_offset, std::size_t to_offset,
                 std::size_t size, cl_uint count, const cl_event* after, cl_event* event) {
  Queue& queue = Queue::from(handle);
  copy(queue, CL_COMMAND_COPY_BUFFER, {queue, from, range(from_offset, size)}, {queue, to, range(to_offset, size)},
       {count, after, event});
}

void read_rectangle(cl_command_queue handle, cl_mem buffer, cl_bool blocking, const std::size_t* origin,
                    const std::size_t* host_origin, const std::size_t* region, std::size_t row_pitch,
                    std::size_t slice_pitch, std::size_t host_row_pitch, std::size_t host_slice_pitch, void* host,
                    cl_uint count, const cl_event* after, cl_event* event) {
  Queue& queue = Queue::from(handle);
  read(queue, CL_COMMAND_READ_BUFFER_RECT, {queue, buffer, box(origin, region, row_pitch, slice_pitch)}, host,
       box(host_origin, region, host_row_pitch, host_slice_pitch), blocking != 0, {count, after, event});
}

void write_rectangle(cl_command_queue handle, cl_mem buffer, cl_bool blocking, const std::size_t* origin,
                     const std::size_t* host_origin, const std::size_t* region, std::size_t row_pitch,
                     std::size_t slice_pitch, std::size_t host_row_pitch, std::size_t host_slice_pitch,
                     const void* host, cl_uint count, const cl_event* after, cl_event* event) {
  Queue& queue = Queue::from(handle);
  write(queue, CL_COMMAND_WRITE_BUFFER_RECT, {queue, buffer, box(origin, region, row_pitch, slice_pitch)}, host,
        box(host_origin, region, host_row_pitch, host_slice_pitch), blocking != 0, {count, after, event});
}

void copy_rectangle(cl_command_queue handle, cl_mem from, cl_mem to, const std::size_t* from_origin,
                    const std::size_t* to_origin, const std::size_t* region, std::size_t from_row_pitch,
                    std::size_t from_slice_pitch, std::size_t to_row_pitch, std::size_t to_slice_pitch, cl_uint count,
                    const cl_event* after, cl_event* event) {
  Queue& queue = Queue::from(handle);
  const Part source(queue, from, box(from_origin, region, from_row_pitch, from_slice_pitch));
  const Part target(queue, to, box(to_origin, region, to_row_pitch, to_slice_pitch));
  require(
      from != to || source.box.row_pitch == target.box.row_pitch || source.box.slice_pitch == target.box.slice_pitch,
      CL_INVALID_VALUE);
  copy(queue, CL_COMMAND_COPY_BUFFER_RECT, source, target, {count, after, event});
}

void fill_buffer(cl_command_queue handle, cl_mem buffer, const void* pattern, std::size_t pattern_size,
                 std::size_t offset, std::size_t size, cl_uint count, const cl_event* after, cl_event* event) {
  Queue& queue = Queue::from(handle);
  const Part to(queue, buffer, range(offset, size));
  require(pattern != nullptr && std::has_single_bit(pattern_size) && pattern_size <= kLargestPattern, CL_INVALID_VALUE);
  require(offset % pattern_size == 0 && size % pattern_size == 0, CL_INVALID_VALUE);
  const auto* first = static_cast<const std::byte*>(pattern);
  enqueue(queue, CL_COMMAND_FILL_BUFFER, {count, after, event},
          using_buffers(runtime::Fill{to.region(), to.extent(), {first, first + pattern_size}}, to.buffer));
}

// As on a discrete card, a mapping is a copy: in the buffer's own host memory if it has any.
std::byte* mapped_bytes(Buffer& buffer) {
  if (buffer.host != nullptr) return buffer.host;
  Buffer& whole = buffer.parent ? *buffer.parent : buffer;
  if (!whole.mapped_copy) whole.mapped_copy = allocate(whole.size, engine::MemoryKind::pinned);
  return reinterpret_cast<std::byte*>(whole.mapped_copy->address) + buffer.offset;
}

void* map_buffer(cl_command_queue handle, cl_mem buffer, cl_bool blocking, cl_map_flags flags, std::size_t offset,
                 std::size_t size, cl_uint count, const cl_event* after, cl_event* event) {
  Queue& queue = Queue::from(handle);
  const Part part(queue, buffer, range(offset, size));
  const bool invalidates = flags == CL_MAP_WRITE_INVALIDATE_REGION;
  require(size > 0 && (invalidates || (flags & ~cl_map_flags{CL_MAP_READ | CL_MAP_WRITE}) == 0), CL_INVALID_VALUE);
  require((flags & CL_MAP_READ) == 0 || (buffer->flags & kHostCannotRead) == 0, CL_INVALID_OPERATION);
  require((flags & kMapWrites) == 0 || (buffer->flags & kHostCannotWrite) == 0, CL_INVALID_OPERATION);
  std::byte* pointer = mapped_bytes(*buffer) + offset;
  enqueue(queue, CL_COMMAND_MAP_BUFFER, {count, after, event},
          invalidates ? runtime::Command() : download(part, pointer, range(0, size), blocking != 0), blocking != 0);
  buffer->mappings.push_back({pointer, offset, size, flags, &runtime::Call::site()});
  return pointer;
}

void unmap(cl_command_queue handle, cl_mem buffer, void* pointer, cl_uint count, const cl_event* after,
           cl_event* event) {
  Queue& queue = Queue::from(handle);
  std::vector<Buffer::Mapping>& mappings = buffer_for(queue, buffer)->mappings;
  const auto mapping = std::ranges::find(mappings, pointer, &Buffer::Mapping::pointer);
  require(mapping != mappings.end(), CL_INVALID_VALUE);
  const Part part(queue, buffer, range(mapping->offset, mapping->size));
  const engine::Allocation& target = *runtime::Context::get().memory().find(part.region().address);
  if (mapping->flags != CL_MAP_READ && !target.defined.all(part.region().address - target.address, mapping->size))
    runtime::Context::get().leave_unchecked("bytes that the host left unwritten in a mapping");
  enqueue(queue, CL_COMMAND_UNMAP_MEM_OBJECT, {count, after, event},
          mapping->flags == CL_MAP_READ ? runtime::Command() : upload(part, pointer, range(0, mapping->size), false));
  mappings.erase(mapping);
}

void migrate(cl_command_queue handle, cl_uint buffer_count, const cl_mem* buffers, cl_mem_migration_flags flags,
             cl_uint count, const cl_event* after, cl_event* event) {
  Queue& queue = Queue::from(handle);
  constexpr cl_mem_migration_flags kKnown = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
  require(buffer_count > 0 && buffers != nullptr && (flags & ~kKnown) == 0, CL_INVALID_VALUE);
  for (cl_mem buffer : std::span(buffers, buffer_count)) buffer_for(queue, buffer);
  enqueue(queue, CL_COMMAND_MIGRATE_MEM_OBJECTS, {count, after, event}, {});
}

}  // namespace

void add_transfer_calls(cl_icd_dispatch& table) {
  table.clEnqueueReadBuffer = entry<read_buffer>;
  table.clEnqueueWriteBuffer = entry<write_buffer>;
  table.clEnqueueCopyBuffer = entry<copy_buffer>;
  table.clEnqueueReadBufferRect = entry<read_rectangle>;
  table.clEnqueueWriteBufferRect = entry<write_rectangle>;
  table.clEnqueueCopyBufferRect = entry<copy_rectangle>;
  table.clEnqueueFillBuffer = entry<fill_buffer>;
  table.clEnqueueMapBuffer = entry<map_buffer>;
  table.clEnqueueUnmapMemObject = entry<unmap>;
  table.clEnqueueMigrateMemObjects = entry<migrate>;
}

}  // namespace stridescope::opencl
