// The objects that a program holds by handle. A handle is the object's address, and is checked at every use.
#pragma once

#include <memory>
#include <unordered_map>

#include "frontends/cuda/core/api.hpp"

namespace stridescope::cuda {

template <class T>
using Handles = std::unordered_map<const void*, std::shared_ptr<T>>;

// Converts to any of CUDA's opaque pointer types.
struct Handle {
  const void* object;

  template <class Opaque>
  operator Opaque*() const {
    return static_cast<Opaque*>(const_cast<void*>(object));
  }
};

template <class T>
T& create() {
  auto object = std::make_shared<T>();
  return *(singleton<Handles<T>>()[object.get()] = object);
}

template <class T>
const std::shared_ptr<T>& share(const void* handle) {
  const auto found = singleton<Handles<T>>().find(handle);
  require(found != singleton<Handles<T>>().end(), T::kBadHandle);
  return found->second;
}

template <class T>
T& lookup(const void* handle) {
  return *share<T>(handle);
}

// The object itself lasts for as long as others share it.
template <class T>
void destroy(const void* handle) {
  // Held until the table is whole again, since its destructor may destroy other handles.
  std::shared_ptr<T> object = share<T>(handle);
  singleton<Handles<T>>().erase(handle);
  object.reset();
}

}  // namespace stridescope::cuda
