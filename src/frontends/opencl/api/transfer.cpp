// Reading, writing, copying, filling and mapping buffers.
#include <algorithm>
#include <bit>
#include <cstring>

#include "frontends/opencl/api/commands.hpp"
#include "frontends/opencl/box.hpp"
#include "runtime/context.hpp"
#include "runtime/quick.hpp"
#include "runtime/unwritten_memory.hpp"

namespace stridescope::opencl {
namespace {

using engine::DeviceMemory;
using Transfer = runtime::Context::Transfer;

constexpr cl_mem_flags kHostCannotRead = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_mem_flags kHostCannotWrite = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_map_flags kMapWrites = CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION;
constexpr std::size_t kLargestPattern = 128;

runtime::Context& device() { return runtime::Context::get(); }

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
    require(box.end() <= buffer->size, CL_INVALID_VALUE);
    box.start += buffer->offset;
  }

  engine::Allocation& allocation() const { return *buffer->allocation; }

  // Calls `write` with each row's number and start.
  void write_rows(Transfer kind, const std::function<void(std::size_t, std::size_t)>& write) const {
    for (std::size_t row = 0; row < box.rows(); ++row) {
      write(row, box.row_start(row));
      device().written(allocation(), box.row_start(row), box.row_bytes());
    }
    device().transferred(kind, box.bytes());
  }

  void upload(const std::byte* host, const Box& host_box) const {
    write_rows(Transfer::host_and_device, [&](std::size_t row, std::size_t start) {
      const std::byte* from = host + host_box.row_start(row);
      if (from == allocation().data + start) return allocation().defined.define(start, box.row_bytes());
      DeviceMemory::write(allocation(), start, {from, box.row_bytes()});
    });
  }

  void download(std::byte* host, const Box& host_box) const {
    runtime::before_host_reads(allocation());
    for (std::size_t row = 0; row < box.rows(); ++row) {
      runtime::check_copy_to_host(allocation(), box.row_start(row), box.row_bytes(), runtime::Context::calling_line);
      std::memmove(host + host_box.row_start(row),
                   DeviceMemory::read(allocation(), box.row_start(row), box.row_bytes()).data(), box.row_bytes());
    }
    device().transferred(Transfer::host_and_device, box.bytes());
  }

  std::shared_ptr<Buffer> buffer;
  Box box;
};

void read(Queue& queue, cl_command_type type, const Part& from, void* host, const Box& host_box, bool blocking,
          const Order& order) {
  require(host != nullptr, CL_INVALID_VALUE);
  require((from.buffer->flags & kHostCannotRead) == 0, CL_INVALID_OPERATION);
  enqueue(queue, type, order, [=](Event&) { from.download(static_cast<std::byte*>(host), host_box); }, blocking);
}

void write(Queue& queue, cl_command_type type, const Part& to, const void* host, const Box& host_box, bool blocking,
           const Order& order) {
  require(host != nullptr, CL_INVALID_VALUE);
  require((to.buffer->flags & kHostCannotWrite) == 0, CL_INVALID_OPERATION);
  enqueue(queue, type, order, [=](Event&) { to.upload(static_cast<const std::byte*>(host), host_box); }, blocking);
}

void copy(Queue& queue, cl_command_type type, const Part& from, const Part& to, const Order& order) {
  require(to.box.bytes() > 0, CL_INVALID_VALUE);
  require(from.buffer->allocation != to.buffer->allocation || !overlap(from.box, to.box), CL_MEM_COPY_OVERLAP);
  enqueue(queue, type, order, [=](Event&) {
    to.write_rows(Transfer::within_device, [&](std::size_t row, std::size_t start) {
      DeviceMemory::copy(to.allocation(), start, from.allocation(), from.box.row_start(row), to.box.row_bytes());
    });
  });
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
          [to, size, bytes = std::vector(first, first + pattern_size)](Event&) {
            to.write_rows(Transfer::fill, [&](std::size_t /*row*/, std::size_t start) {
              DeviceMemory::fill(to.allocation(), start, size, bytes);
            });
          });
}

// A mapping shows the device's own bytes, unless the buffer has host memory of its own to copy them to.
void* map_buffer(cl_command_queue handle, cl_mem buffer, cl_bool blocking, cl_map_flags flags, std::size_t offset,
                 std::size_t size, cl_uint count, const cl_event* after, cl_event* event) {
  Queue& queue = Queue::from(handle);
  const Part part(queue, buffer, range(offset, size));
  const bool invalidates = flags == CL_MAP_WRITE_INVALIDATE_REGION;
  require(size > 0 && (invalidates || (flags & ~cl_map_flags{CL_MAP_READ | CL_MAP_WRITE}) == 0), CL_INVALID_VALUE);
  require((flags & CL_MAP_READ) == 0 || (buffer->flags & kHostCannotRead) == 0, CL_INVALID_OPERATION);
  require((flags & kMapWrites) == 0 || (buffer->flags & kHostCannotWrite) == 0, CL_INVALID_OPERATION);
  if (buffer->host == nullptr) DeviceMemory::expose(part.allocation());
  std::byte* pointer = (buffer->host != nullptr ? buffer->host : buffer->data()) + offset;
  const Work download = [=](Event&) { part.download(pointer, range(0, size)); };
  enqueue(queue, CL_COMMAND_MAP_BUFFER, {count, after, event}, invalidates ? Work() : download, blocking != 0);
  buffer->mappings.push_back({pointer, offset, size, flags});
  return pointer;
}

void unmap(cl_command_queue handle, cl_mem buffer, void* pointer, cl_uint count, const cl_event* after,
           cl_event* event) {
  Queue& queue = Queue::from(handle);
  std::vector<Buffer::Mapping>& mappings = buffer_for(queue, buffer)->mappings;
  const auto mapping = std::ranges::find(mappings, pointer, &Buffer::Mapping::pointer);
  require(mapping != mappings.end(), CL_INVALID_VALUE);
  const Part part(queue, buffer, range(mapping->offset, mapping->size));
  const Work upload = [=](Event&) { part.upload(static_cast<std::byte*>(pointer), range(0, part.box.bytes())); };
  enqueue(queue, CL_COMMAND_UNMAP_MEM_OBJECT, {count, after, event}, mapping->flags == CL_MAP_READ ? Work() : upload);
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
