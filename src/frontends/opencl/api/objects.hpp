// The objects behind OpenCL's handles.
#pragma once

#include <memory>
#include <optional>
#include <unordered_set>
#include <utility>

#include "engine/device_memory.hpp"
#include "frontends/opencl/api/call.hpp"
#include "frontends/opencl/binary.hpp"

namespace stridescope::opencl {

// The loader calls through the table that an object starts with, so no object may have virtual functions.
struct Handle {
  const cl_icd_dispatch* dispatch = &dispatch_table();
};

// Lives while the program holds a reference or another object needs it. `Invalid` is the code for a bad handle.
template <class Self, cl_int Invalid>
class Object : public Handle, public std::enable_shared_from_this<Self> {
 public:
  Object() { live().insert(this); }
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  ~Object() { live().erase(this); }

  static bool is_valid(const Self* handle) { return live().contains(handle); }
  static Self& from(Self* handle) {
    require(is_valid(handle), Invalid);
    return *handle;
  }

  // Gives the program a reference.
  Self* hand_out() {
    if (references_++ == 0) self_ = this->shared_from_this();
    return self_.get();
  }
  static void retain(Self* handle) { from(handle).hand_out(); }
  static void release(Self* handle) {
    Object& object = from(handle);
    require(object.references_ > 0, Invalid);
    if (--object.references_ == 0) const std::shared_ptr<Self> last = std::move(object.self_);
  }
  cl_uint references() const { return references_; }

 private:
  static std::unordered_set<const void*>& live() {
    static auto& objects = *new std::unordered_set<const void*>;
    return objects;
  }

  cl_uint references_ = 0;
  std::shared_ptr<Self> self_;
};

// Called, the last one first, when their owner is destroyed.
class DestructorCallbacks {
 public:
  DestructorCallbacks() = default;
  DestructorCallbacks(const DestructorCallbacks&) = delete;
  DestructorCallbacks& operator=(const DestructorCallbacks&) = delete;
  ~DestructorCallbacks() {
    for (; !callbacks_.empty(); callbacks_.pop_back()) call_back(callbacks_.back());
  }

  template <class Owner>
  void add(void (*callback)(Owner*, void*), Owner* owner, void* data) {
    require(callback != nullptr, CL_INVALID_VALUE);
    callbacks_.emplace_back([=] { callback(owner, data); });
  }

 private:
  std::vector<std::function<void()>> callbacks_;
};

}  // namespace stridescope::opencl

struct _cl_platform_id : stridescope::opencl::Handle {};
struct _cl_device_id : stridescope::opencl::Handle {};

struct _cl_context : stridescope::opencl::Object<_cl_context, CL_INVALID_CONTEXT> {
  std::vector<cl_context_properties> properties;
  stridescope::opencl::DestructorCallbacks on_destruction;
};

struct _cl_command_queue : stridescope::opencl::Object<_cl_command_queue, CL_INVALID_COMMAND_QUEUE> {
  std::shared_ptr<_cl_context> context;
  cl_command_queue_properties flags = 0;
  std::vector<cl_queue_properties> properties;
  std::uint32_t id = 0;
  stridescope::runtime::Ticket gate;                    // The command that all later ones follow.
  std::vector<stridescope::runtime::Ticket> unordered;  // Those that the gate does not follow.
  bool kernel_failed = false;                           // Since the last synchronisation.
};

struct _cl_event : stridescope::opencl::Object<_cl_event, CL_INVALID_EVENT> {
  struct Callback {
    cl_int status;
    void (*function)(cl_event, cl_int, void*);
    void* data;
  };

  std::shared_ptr<_cl_context> context;
  std::shared_ptr<_cl_command_queue> queue;  // Null for a user event.
  cl_command_type type = CL_COMMAND_USER;
  cl_int status = CL_SUBMITTED;
  stridescope::runtime::Ticket ticket;
  std::vector<Callback> callbacks;

  bool ended() const { return status <= CL_COMPLETE; }
};

struct _cl_mem : stridescope::opencl::Object<_cl_mem, CL_INVALID_MEM_OBJECT> {
  struct Mapping {
    void* pointer;
    std::size_t offset, size;
    cl_map_flags flags;
    const stridescope::runtime::CallSite* site;
  };

  std::shared_ptr<_cl_context> context;
  std::shared_ptr<_cl_mem> parent;  // Of a sub-buffer.
  std::shared_ptr<stridescope::engine::Allocation> allocation;
  std::size_t offset = 0, size = 0;  // In the allocation.
  cl_mem_flags flags = 0;
  std::byte* host = nullptr;  // With CL_MEM_USE_HOST_PTR.
  std::vector<cl_mem_properties> properties;
  std::vector<Mapping> mappings;
  std::shared_ptr<stridescope::engine::Allocation> mapped_copy;  // In pinned memory, unless it has a parent or `host`.
  stridescope::opencl::DestructorCallbacks on_destruction;
};

struct _cl_program : stridescope::opencl::Object<_cl_program, CL_INVALID_PROGRAM> {
  std::shared_ptr<_cl_context> context;
  std::optional<std::string> source;
  stridescope::opencl::Binary binary;
  std::shared_ptr<stridescope::opencl::Executable> executable;
  cl_build_status status = CL_BUILD_NONE;
  std::string options, log;
  bool is_linked = false;  // Made by clLinkProgram.

  // Each kernel object holds the executable.
  bool has_kernels() const { return executable.use_count() > 1; }
};

struct _cl_kernel : stridescope::opencl::Object<_cl_kernel, CL_INVALID_KERNEL> {
  struct Argument {
    stridescope::opencl::ArgumentValue value;
    std::weak_ptr<_cl_mem> buffer;
  };

  std::shared_ptr<_cl_program> program;
  std::shared_ptr<stridescope::opencl::Executable> executable;
  const stridescope::toolchain::OpenclKernel* signature = nullptr;
  std::vector<std::optional<Argument>> arguments;
};

namespace stridescope::opencl {

using Context = _cl_context;
using Queue = _cl_command_queue;
using Event = _cl_event;
using Buffer = _cl_mem;
using Program = _cl_program;
using Kernel = _cl_kernel;

// There is one platform, with one device.
cl_platform_id the_platform();
cl_device_id the_device();
void require_device(cl_device_id device);
// A list that may be absent, as the calls that build programs take it.
void require_devices(cl_uint count, const cl_device_id* devices);

inline constexpr std::size_t kBufferAlignment = 128;  // That of long16, the widest type.
std::uint64_t largest_buffer();
std::shared_ptr<engine::Allocation> allocate(std::size_t size, engine::MemoryKind kind);

}  // namespace stridescope::opencl
