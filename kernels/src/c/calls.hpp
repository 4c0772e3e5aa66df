// What the C functions share: exceptions become a status, and arrays become views.
#pragma once

#include <array>
#include <stdexcept>

#include "stridescope/kernels.h"
#include "stridescope/kernels/array.hpp"
#include "stridescope/kernels/des.hpp"

// The status of the exception that is being handled, whose text it keeps. The CUDA library calls it too.
extern "C" SSK_API ssk_status ssk_internal_status_of_exception() noexcept;

namespace stridescope::kernels::c {

ssk_status guarded(const auto& body) {
  try {
    return body(), SSK_OK;
  } catch (...) {
    return ssk_internal_status_of_exception();
  }
}

template <class T>
T* not_null(T* pointer, std::size_t count = 1) {
  if (pointer == nullptr && count > 0) throw std::invalid_argument("a pointer is null");
  return pointer;
}

class Array {
 public:
  explicit Array(const ssk_array* array) : array_(*not_null(array)) {
    if (array_.rank > strides_.size()) throw std::invalid_argument("an array may have up to 64 axes");
    not_null(array_.shape, array_.rank);
    if (array_.strides != nullptr) return;
    std::uint64_t stride = 1;
    for (std::size_t axis = array_.rank; axis-- > 0; stride *= array_.shape[axis])
      strides_[axis] = static_cast<std::int64_t>(stride);
  }

  ArrayView view() const {
    static_assert(SSK_FLOAT32 == static_cast<int>(ElementType::float32));
    return {array_.data,
            static_cast<ElementType>(array_.type),
            {array_.shape, array_.rank},
            {array_.strides != nullptr ? array_.strides : strides_.data(), array_.rank}};
  }

 private:
  const ssk_array& array_;
  std::array<std::int64_t, 64> strides_;
};

inline std::span<const DesKey> keys_of(const std::uint8_t* keys, std::size_t count) {
  return {reinterpret_cast<const DesKey*>(not_null(keys, count)), count};
}

inline std::span<DesSchedule> schedules_of(std::uint32_t* schedules, std::size_t count) {
  return {reinterpret_cast<DesSchedule*>(not_null(schedules, count)), count};
}

}  // namespace stridescope::kernels::c
