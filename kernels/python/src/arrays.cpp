#include "arrays.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

#include <bit>
#include <numeric>
#include <optional>

namespace stridescope::kernels::python {
namespace {

std::optional<ElementType> type_of(bool is_integer, bool is_unsigned, bool is_float, std::size_t bytes) {
  if (is_float && bytes == 4) return ElementType::float32;
  if (!is_integer || bytes > 8 || !std::has_single_bit(bytes)) return std::nullopt;
  return static_cast<ElementType>(2 * std::countr_zero(bytes) + is_unsigned);
}

[[noreturn]] void refuse_type(const char* name, nb::handle array) {
  const std::string type = nb::cast<std::string>(array.attr("dtype").attr("name"));
  throw nb::type_error(
      (name + (" is " + type) + ", and the types are the integers of 8 to 64 bits, and float32").c_str());
}

nb::object checked(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

PyArrayObject* as_numpy(nb::handle object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

Array::Array(nb::handle object, const char* name, Use use) : object_(nb::borrow(object)), name_(name) {
  PyArray_Check(object.ptr()) ? read_numpy(use) : read_dlpack();
}

void Array::read_numpy(Use use) {
  PyArrayObject* array = as_numpy(object_);
  if (!PyArray_CheckExact(array) && nb::hasattr(object_, "mask"))
    throw nb::type_error("a masked array would lose its mask here");
  const auto bytes = static_cast<std::size_t>(PyArray_ITEMSIZE(array));
  const auto type = type_of(PyArray_ISINTEGER(array), PyArray_ISUNSIGNED(array), PyArray_ISFLOAT(array), bytes);
  if (!type) refuse_type(name_, object_);
  const bool is_plain = PyArray_ISALIGNED(array) && PyArray_ISNOTSWAPPED(array);
  if (use == Use::write && !(is_plain && PyArray_ISWRITEABLE(array)))
    throw nb::value_error(
        (std::string(name_) + " must be writeable, aligned and in this machine's byte order").c_str());
  if (!is_plain)
    array = as_numpy(object_ = checked(PyArray_FROM_OTF(object_.ptr(), PyArray_TYPE(array), NPY_ARRAY_ALIGNED)));
  const auto rank = static_cast<std::size_t>(PyArray_NDIM(array));
  for (std::size_t axis = 0; axis < rank; ++axis)
    strides_.at(axis) = PyArray_STRIDES(array)[axis] >> std::countr_zero(bytes);
  view_ = {PyArray_DATA(array), *type, {PyArray_DIMS(array), rank}, {strides_.data(), rank}};
}

void Array::read_dlpack() {
  using Code = nb::dlpack::dtype_code;
  static const nb::handle library_of =
      nb::object(nb::module_::import_("stridescope_kernels._libraries").attr("library_of")).release();
  library_ = library_of(object_.type());
  exported_ = nb::cast<nb::ndarray<nb::ro>>(library_.attr("export")(object_));
  const auto code = static_cast<Code>(exported_.dtype().code);
  const auto type =
      type_of(code == Code::Int || code == Code::UInt, code == Code::UInt, code == Code::Float, exported_.itemsize());
  if (!type) refuse_type(name_, object_);
  const int place = exported_.device_type();
  if (place == nb::device::cuda::value || place == nb::device::cuda_managed::value) {
    device_ = exported_.device_id();
  } else if (place != nb::device::cpu::value && place != nb::device::cuda_host::value) {
    throw nb::value_error((std::string(name_) + " is neither on the CPU nor on a CUDA device").c_str());
  }
  if (exported_.ndim() > strides_.size()) throw nb::value_error("an array may have up to 64 axes");
  // CuPy divides a negative stride by the element's size without its sign, which the way through bytes brings back.
  const int shift = std::countr_zero(exported_.itemsize());
  for (std::size_t axis = 0; axis < exported_.ndim(); ++axis) strides_[axis] = exported_.stride(axis) << shift >> shift;
  view_ = {const_cast<void*>(exported_.data()),
           *type,
           {exported_.shape_ptr(), exported_.ndim()},
           {strides_.data(), exported_.ndim()}};
}

std::size_t Array::size() const {
  return std::accumulate(view_.shape.begin(), view_.shape.end(), std::size_t{1}, std::multiplies());
}

bool Array::is_contiguous() const {
  std::int64_t stride = 1;
  for (std::size_t axis = view_.shape.size(); axis-- > 0; stride *= view_.shape[axis]) {
    if (view_.shape[axis] > 1 && view_.strides[axis] != stride) return false;
  }
  return true;
}

std::string Array::kind() const {
  return library_.is_valid() ? nb::cast<std::string>(library_.attr("name")) : "a NumPy array";
}

void Array::require_same_place(const Array& other) const {
  const auto contrast = [&](const std::string& own, const std::string& others) {
    return name_ + (" is " + own) + ", but " + other.name_ + " is " + others;
  };
  const auto place = [](int device) { return device < 0 ? "on the CPU" : "on cuda:" + std::to_string(device); };
  if (!library_.is(other.library_)) throw nb::type_error(contrast(kind(), other.kind()).c_str());
  if (device_ != other.device_) throw nb::value_error(contrast(place(device_), place(other.device_)).c_str());
}

nb::object Array::empty(std::span<const std::int64_t> shape, ElementType type) const {
  constexpr std::array kNumpyTypes = {NPY_INT8,   NPY_UINT8, NPY_INT16,  NPY_UINT16, NPY_INT32,
                                      NPY_UINT32, NPY_INT64, NPY_UINT64, NPY_FLOAT32};
  if (library_.is_valid())
    return library_.attr("empty")(object_, std::vector(shape.begin(), shape.end()), name_of(type));
  return checked(
      PyArray_SimpleNew(static_cast<int>(shape.size()), shape.data(), kNumpyTypes[static_cast<std::size_t>(type)]));
}

nb::object Array::contiguous_copy() const {
  return library_.is_valid() ? library_.attr("contiguous")(object_)
                             : checked(PyArray_NewCopy(as_numpy(object_), NPY_CORDER));
}

void* Array::stream() const {
  return reinterpret_cast<void*>(nb::cast<std::uintptr_t>(library_.attr("stream")(device_)));
}

nb::object Array::as_result() const {
  return library_.is_valid() || !view_.shape.empty() ? object_ : nb::object(object_[nb::tuple()]);
}

}  // namespace stridescope::kernels::python
