// The caller's arrays: NumPy's through its C interface, which is several times quicker, and the others through DLPack.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <array>

#include "stridescope/kernels/array.hpp"

namespace stridescope::kernels::python {

namespace nb = nanobind;

void import_numpy();

class Array {
 public:
  enum class Use : std::uint8_t { read, write };

  // `name` is for messages. Throws TypeError or ValueError for what cannot be used so.
  Array(nb::handle object, const char* name, Use use);
  Array(const Array&) = delete;

  const ArrayView& view() const { return view_; }
  bool on_cuda() const { return device_ >= 0; }
  int device() const { return device_; }
  bool is_contiguous() const;
  std::size_t size() const;

  // Throws unless both are of one library and on one device.
  void require_same_place(const Array& other) const;

  // Of the same library, and on the same device.
  nb::object empty(std::span<const std::int64_t> shape, ElementType type) const;
  nb::object contiguous_copy() const;
  // The library's current stream.
  void* stream() const;
  // As the library's own product gives it: NumPy has scalars in place of arrays without an axis.
  nb::object as_result() const;

 private:
  void read_numpy(Use use);
  void read_dlpack();
  std::string kind() const;

  nb::object object_;
  const char* name_;
  nb::object library_;  // Null for NumPy.
  nb::ndarray<nb::ro> exported_;
  ArrayView view_{};
  int device_ = -1;
  std::array<std::int64_t, 64> strides_;
};

}  // namespace stridescope::kernels::python
