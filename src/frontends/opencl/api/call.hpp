// How an OpenCL call enters the library. Each call is written as a plain function that throws Failure, and `entry`
// gives it the C signature, the lock and the error code.
#pragma once

#include <CL/cl_icd.h>

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "runtime/queues/queue.hpp"

namespace stridescope::opencl {

struct Failure {
  cl_int code;
  std::string reason;
  bool is_reported = false;
};

inline void require(bool condition, cl_int code) {
  if (!condition) throw Failure{code};
}

// Runs an entry's body under the device's lock, reports a misuse, and returns the call's error code.
cl_int guarded(const void* entry, const std::function<void()>& body);
// Programs' callbacks may call OpenCL or wait for other threads, so they run as host functions.
void call_back(std::function<void()> callback, runtime::Ticket after = nullptr);

template <auto Function>
struct Entry;

template <class... Arguments, void (*Function)(Arguments...)>
struct Entry<Function> {
  static cl_int call(Arguments... arguments) {
    return guarded(reinterpret_cast<const void*>(&call), [&] { Function(arguments...); });
  }
};

// A call that returns an object passes its error code through a last argument.
template <class Result, class... Arguments, Result* (*Function)(Arguments...)>
struct Entry<Function> {
  static Result* call(Arguments... arguments, cl_int* code) {
    Result* result = nullptr;
    const cl_int status = guarded(reinterpret_cast<const void*>(&call), [&] { result = Function(arguments...); });
    if (code != nullptr) *code = status;
    return result;
  }
};

template <auto Function>
inline constexpr auto entry = &Entry<Function>::call;

// The last three arguments of every clGet...Info call.
class Answer {
 public:
  Answer(std::size_t capacity, void* value, std::size_t* size) : capacity_(capacity), value_(value), size_(size) {}

  // The type must be spelled out, since the specification fixes it.
  template <class T>
  void value(std::type_identity_t<T> item) const {
    bytes(std::as_bytes(std::span<const T>(&item, 1)));
  }
  template <class T>
  void list(const std::vector<T>& items) const {
    bytes(std::as_bytes(std::span(items)));
  }
  void text(const std::string& text) const { bytes(std::as_bytes(std::span(text.c_str(), text.size() + 1))); }
  void bytes(std::span<const std::byte> bytes) const;

 private:
  std::size_t capacity_;
  void* value_;
  std::size_t* size_;
};

// A list of properties as the program gave it: pairs, then a 0. Empty for a null pointer.
template <class T>
std::vector<T> copy_properties(const T* properties) {
  if (properties == nullptr) return {};
  std::size_t size = 0;
  while (properties[size] != 0) size += 2;
  return {properties, properties + size + 1};
}

const cl_icd_dispatch& dispatch_table();

void add_platform_calls(cl_icd_dispatch& table);
void add_device_calls(cl_icd_dispatch& table);
void add_queue_calls(cl_icd_dispatch& table);
void add_event_calls(cl_icd_dispatch& table);
void add_buffer_calls(cl_icd_dispatch& table);
void add_transfer_calls(cl_icd_dispatch& table);
void add_program_calls(cl_icd_dispatch& table);
void add_kernel_calls(cl_icd_dispatch& table);
void add_absent_calls(cl_icd_dispatch& table);

}  // namespace stridescope::opencl
