#include <nanobind/stl/optional.h>
#include <oneapi/tbb/global_control.h>

#include <functional>
#include <memory>
#include <string>

#include "arrays.hpp"
#include "logic.hpp"
#include "stridescope/kernels/des.hpp"
#include "stridescope/kernels/matmul.hpp"
#ifdef STRIDESCOPE_KERNELS_CUDA
#include "cuda_check.hpp"
#include "stridescope/kernels/des_cuda.hpp"
#include "stridescope/kernels/matmul_cuda.hpp"
#endif

namespace stridescope::kernels::python {
namespace {

using namespace nb::literals;

// Giving up the GIL and taking it back costs as much as the work on this many elements.
constexpr std::size_t kFewElements = 512;

void on_cpu(std::size_t elements, const auto& work) {
  if (elements <= kFewElements) return work();
  const nb::gil_scoped_release release;
  work();
}

#ifdef STRIDESCOPE_KERNELS_CUDA
constexpr bool kHasCuda = true;

// On the array's device, and on its library's current stream.
void on_cuda(const Array& array, const std::function<void(cudaStream_t)>& work) {
  const auto stream = static_cast<cudaStream_t>(array.stream());
  const nb::gil_scoped_release release;
  int current = 0;
  cuda::check(cudaGetDevice(&current));
  if (current == array.device()) return work(stream);
  cuda::check(cudaSetDevice(array.device()));
  const std::unique_ptr<int, void (*)(int*)> restore(&current, [](int* device) { cudaSetDevice(*device); });
  work(stream);
}

void multiply_on_cuda(const Array& a, const Array& b, const Array& c) {
  on_cuda(a, [&](cudaStream_t stream) { cuda::array_matmul(a.view(), b.view(), c.view(), stream); });
}

void expand_on_cuda(const Array& place, std::span<const DesKey> keys, std::span<DesSchedule> schedules) {
  on_cuda(place, [&](cudaStream_t stream) { cuda::expand_des_keys(keys, schedules, stream); });
}
#else
constexpr bool kHasCuda = false;

[[noreturn]] void refuse_cuda() {
  throw std::runtime_error("this package was built without CUDA: install it again with nvcc on PATH");
}
void multiply_on_cuda(const Array&, const Array&, const Array&) { refuse_cuda(); }
void expand_on_cuda(const Array&, std::span<const DesKey>, std::span<DesSchedule>) { refuse_cuda(); }
#endif

void multiply(const Array& a, const Array& b, const Array& c) {
  if (a.on_cuda()) return multiply_on_cuda(a, b, c);
  on_cpu(a.size() + b.size() + c.size(), [&] { array_matmul(a.view(), b.view(), c.view()); });
}

[[noreturn]] void refuse_types(const char* first, ElementType one, const char* second, ElementType other) {
  throw nb::type_error((first + std::string(name_of(one)) + second + std::string(name_of(other))).c_str());
}

nb::object matmul(nb::handle left, nb::handle right, nb::handle out) {
  const Array a(left, "a", Array::Use::read), b(right, "b", Array::Use::read);
  a.require_same_place(b);
  const ElementType type = a.view().type;
  if (type != b.view().type) refuse_types("a and b must have one type, but a is ", type, " and b is ", b.view().type);
  if (a.on_cuda() && type == ElementType::float32) throw nb::type_error("on CUDA the types are integers, not float32");
  if (out.is_none()) {
    const Array c(a.empty(product_shape(a.view().shape, b.view().shape), product_type(type)), "out", Array::Use::write);
    multiply(a, b, c);
    return c.as_result();
  }
  const Array c(out, "out", Array::Use::write);
  a.require_same_place(c);
  if (c.view().type != product_type(type)) refuse_types("out must be ", product_type(type), ", not ", c.view().type);
  // As in NumPy, the inputs are read as they were before the call.
  if (may_overlap(a.view(), c.view())) return matmul(a.contiguous_copy(), right, out);
  if (may_overlap(b.view(), c.view())) return matmul(left, b.contiguous_copy(), out);
  multiply(a, b, c);
  return nb::borrow(out);
}

nb::object des_schedules(nb::handle given) {
  constexpr auto kKeyBytes = static_cast<std::int64_t>(sizeof(DesKey));
  if (nb::isinstance<nb::bytes>(given)) {
    if (nb::len(given) % kKeyBytes != 0) throw nb::value_error("each key has 8 bytes");
    return des_schedules(
        nb::module_::import_("numpy").attr("frombuffer")(given, "uint8").attr("reshape")(-1, kKeyBytes));
  }
  const Array keys(given, "keys", Array::Use::read);
  if (keys.view().type != ElementType::uint8)
    refuse_types("keys must be ", ElementType::uint8, ", not ", keys.view().type);
  std::vector<std::int64_t> shape(keys.view().shape.begin(), keys.view().shape.end());
  if (shape.empty() || shape.back() != kKeyBytes)
    throw nb::value_error("the last axis of keys must hold the 8 bytes of a key");
  if (!keys.is_contiguous() || (keys.on_cuda() && reinterpret_cast<std::uintptr_t>(keys.view().data) % kKeyBytes != 0))
    return des_schedules(keys.contiguous_copy());
  shape.back() = std::tuple_size_v<DesSchedule>;
  const Array result(keys.empty(shape, ElementType::uint32), "schedules", Array::Use::write);
  const std::span in(static_cast<const DesKey*>(keys.view().data), keys.size() / kKeyBytes);
  const std::span out(static_cast<DesSchedule*>(result.view().data), in.size());
  if (keys.on_cuda()) {
    expand_on_cuda(keys, in, out);
  } else {
    on_cpu(result.size(), [&] { expand_des_keys(in, out); });
  }
  return result.as_result();
}

void set_num_threads(std::optional<int> threads) {
  static std::optional<tbb::global_control> limit;
  if (threads && *threads < 1) throw nb::value_error("the number of threads must be at least 1");
  limit.reset();
  if (threads) limit.emplace(tbb::global_control::max_allowed_parallelism, *threads);
}

}  // namespace

NB_MODULE(_native, module) {
  import_numpy();
  module.attr("has_cuda") = kHasCuda;
  module.def("matmul", matmul, "a"_a, "b"_a, "out"_a = nb::none(),
             "The matrix product of NumPy, PyTorch or CuPy arrays, by NumPy's rules for batches and vectors.\n\n"
             "Integer sums are exact and wrap. 8-bit and 16-bit values are summed in int32, and give int32.\n"
             "On CUDA the work is queued on the library's current stream.");
  module.def(
      "des_schedules", des_schedules, "keys"_a,
      "DES key schedules, as OpenSSL's DES_set_key_unchecked makes them: (..., 8) uint8 gives (..., 32) uint32.");
  module.def("set_num_threads", set_num_threads, "threads"_a.none(), "Limits the CPU's threads. None lifts the limit.");
  define_logic(module);
}

}  // namespace stridescope::kernels::python
