// The frame of every entry point: its exported name, the lock, and the way a failure becomes an error code.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/context.hpp"

// Entry points carry a prefix, and libcudart and libcuda are tables of jumps to them (../exports). STRIDESCOPE_ENTRY
// takes the type from NVIDIA's headers, so a wrong signature does not compile. STRIDESCOPE_EXPORT is for the names
// that those lack, or declare differently in CUDA 12 and 13.
#define STRIDESCOPE_EXPORT extern "C" __attribute__((visibility("default")))
#define STRIDESCOPE_ENTRY(result, name)                   \
  STRIDESCOPE_EXPORT decltype(::name) stridescope_##name; \
  extern "C" result stridescope_##name
#define CUDART(name) STRIDESCOPE_ENTRY(cudaError_t, name)
#define DRIVER(name) STRIDESCOPE_ENTRY(CUresult, name)

namespace stridescope::cuda {

using runtime::Context;

// Thrown for a call that the device would refuse.
struct Refused {
  cudaError_t code = cudaErrorInvalidValue;
  std::string detail;
  bool is_reported = false;
};

[[noreturn]] void refuse(cudaError_t code = cudaErrorInvalidValue, std::string detail = {});
inline void require(bool condition, cudaError_t code = cudaErrorInvalidValue) {
  if (!condition) refuse(code);
}
inline void require_device(int device) { require(device == 0, cudaErrorInvalidDevice); }

// What a pointer argument points to.
template <class T>
T& at(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}
// For a result that the caller may not want.
template <class T, class Value>
void set_optional(T* pointer, const Value& value) {
  if (pointer != nullptr) *pointer = value;
}

inline std::uint64_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }
inline void* pointer_to(std::uint64_t address) { return reinterpret_cast<void*>(address); }

// The two APIs number their errors alike.
struct Status {
  cudaError_t code = cudaSuccess;

  operator cudaError_t() const { return code; }
  operator CUresult() const;
};

// A borrowed lambda. Unlike a template, it lets the several hundred entry points share one frame.
class Body {
 public:
  template <class Lambda>
  Body(const Lambda& lambda) : lambda_(&lambda), run_([](const void* l) { (*static_cast<const Lambda*>(l))(); }) {}
  void operator()() const { run_(lambda_); }

 private:
  const void* lambda_;
  void (*run_)(const void*);
};

// Runs an entry point's body under the lock. A refusal becomes the thread's last error and goes into the report. An
// Error ends the process. After a kernel has failed, api() returns that error at once, and query() still answers.
Status api(Body body, const char* entry = __builtin_FUNCTION());
Status query(Body body, const char* entry = __builtin_FUNCTION());

cudaError_t& last_error();

// Of the call in progress: whether its null stream is the thread's own, and whether it came through CUDA 12's runtime.
bool has_per_thread_stream();
bool is_cuda_12();
// The second revisions of the driver's cuCtx calls take their context as an argument.
bool uses_named_context();

// Names what cannot be modelled, with the program's line if it has one, and exits 125.
[[noreturn]] void unsupported(std::string_view what, std::string_view advice = {});

// The one object of a type. It is never destroyed, since programs call CUDA from static destructors.
template <class T>
T& singleton() {
  static T* const object = new T;
  return *object;
}

}  // namespace stridescope::cuda
