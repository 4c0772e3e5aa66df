// The stand-in for cuFFT.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "frontends/cuda/libraries/host_fft.hpp"
#include "frontends/cuda/libraries/matrix.hpp"

namespace stridescope::cuda::libraries {
namespace {

using std::int64_t;
using std::size_t;
using Complex = std::complex<double>;
using Shape = std::vector<int64_t>;

// The numbers of cufftResult and cufftType.
constexpr int kInvalidPlan = 1, kInvalidType = 3, kInvalidValue = 4, kExecFailed = 6, kInvalidSize = 8,
              kUnsupported = 16;
enum Kind : std::uint8_t { kC2C = 0x29, kR2C = 0x2a, kC2R = 0x2c, kZ2Z = 0x69, kD2Z = 0x6a, kZ2D = 0x6c };
constexpr int kVersion = 12000;

std::string_view status_name(int status) {
  return status == kInvalidPlan    ? "CUFFT_INVALID_PLAN"
         : status == kInvalidType  ? "CUFFT_INVALID_TYPE"
         : status == kInvalidValue ? "CUFFT_INVALID_VALUE"
         : status == kUnsupported  ? "CUFFT_NOT_SUPPORTED"
         : status == kInvalidSize  ? "CUFFT_INVALID_SIZE"
                                   : "CUFFT_EXEC_FAILED";
}

int fft_entry(Body body, const char* entry = __builtin_FUNCTION()) {
  return entry_point({kExecFailed, status_name}, body, entry);
}

int64_t product_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

// How the input or the output lies in memory. Without `embedding` it is dense.
struct Layout {
  cudaDataType type = CUDA_C_32F;
  Shape embedding;
  int64_t stride = 1, distance = 0;
};

struct Plan {
  Shape shape;  // Empty until the plan is made.
  int64_t batch = 1;
  Layout in, out;
  cudaStream_t stream = nullptr;

  bool is_real() const { return !is_complex(in.type) || !is_complex(out.type); }
};

struct Plans : std::map<int, Plan> {
  int latest = 0;
};

Plan& plan_of(int handle) {
  if (!singleton<Plans>().contains(handle)) throw Failed{kInvalidPlan, "the plan is not a live one"};
  return singleton<Plans>()[handle];
}

int new_plan(int* handle) {
  if (handle == nullptr) throw Failed{kInvalidValue, "the result's pointer is null"};
  singleton<Plans>()[*handle = ++singleton<Plans>().latest];
  return *handle;
}

std::pair<cudaDataType, cudaDataType> types_of(int kind) {
  switch (kind) {
    case kC2C: return {CUDA_C_32F, CUDA_C_32F};
    case kR2C: return {CUDA_R_32F, CUDA_C_32F};
    case kC2R: return {CUDA_C_32F, CUDA_R_32F};
    case kZ2Z: return {CUDA_C_64F, CUDA_C_64F};
    case kD2Z: return {CUDA_R_64F, CUDA_C_64F};
    case kZ2D: return {CUDA_C_64F, CUDA_R_64F};
    default: throw Failed{kInvalidType, "the type is not one of cuFFT's"};
  }
}

template <class Int>
struct GivenLayout {
  const Int* embedding = nullptr;
  Int stride = 1, distance = 0;
};

template <class Int>
void make_plan(int handle, int rank, const Int* sizes, GivenLayout<Int> in, GivenLayout<Int> out,
               std::pair<cudaDataType, cudaDataType> types, Int batch, size_t* work_bytes) {
  Plan& plan = plan_of(handle);
  if (rank < 1 || rank > 3 || sizes == nullptr || *std::min_element(sizes, sizes + rank) < 1 || batch < 1)
    throw Failed{kInvalidSize, "the rank must be 1 to 3, and the sizes and the batch positive"};
  const auto is_power_of_two = [](Int size) { return std::has_single_bit(static_cast<std::uint64_t>(size)); };
  if (bytes_of(real_part_of(types.first)) < sizeof(float) && !std::all_of(sizes, sizes + rank, is_power_of_two))
    throw Failed{kUnsupported, "in half precision the sizes must be powers of two"};
  plan = {Shape(sizes, sizes + rank), batch, {types.first}, {types.second}, plan.stream};
  if (in.embedding != nullptr && out.embedding != nullptr) {
    plan.in = {types.first, Shape(in.embedding, in.embedding + rank), in.stride, in.distance};
    plan.out = {types.second, Shape(out.embedding, out.embedding + rank), out.stride, out.distance};
  }
  set_optional(work_bytes, 0);
}

void make_dense_plan(int handle, std::initializer_list<int> sizes, int kind, int batch, size_t* work_bytes) {
  make_plan<int>(handle, static_cast<int>(sizes.size()), sizes.begin(), {}, {}, types_of(kind), batch, work_bytes);
}

// One side of a transform as matrices whose columns, one after the other, are the elements in their dense order.
std::vector<Matrix> planes_of(const Plan& plan, const Layout& given, std::string_view name, const void* data,
                              bool in_place) {
  Shape shape = plan.shape;
  const int64_t halved = shape.back() / 2 + 1;
  if (plan.is_real() && is_complex(given.type)) shape.back() = halved;
  Layout layout = given;
  if (layout.embedding.empty()) {
    layout.embedding = shape;
    if (in_place && !is_complex(given.type)) layout.embedding.back() = 2 * halved;
    layout.distance = product_of(layout.embedding);
  }
  const Matrix line{name, address_of(data), layout.type, shape.back(), plan.batch, layout.stride, layout.distance};
  if (shape.size() == 1) return {line};
  Matrix plane = line;
  plane.columns = shape.end()[-2];
  plane.column_step = layout.embedding.back() * layout.stride;
  std::vector<Matrix> planes;
  for (int64_t i = 0; i < plan.batch; ++i) {
    for (int64_t z = 0; z < (shape.size() == 3 ? shape[0] : 1); ++z)
      planes.push_back(plane.moved_by(i * layout.distance + z * layout.embedding.end()[-2] * plane.column_step));
  }
  return planes;
}

// Gives each line another length. A longer one gets the conjugates that a real signal's spectrum has.
std::vector<Complex> with_line_length(const std::vector<Complex>& values, size_t from, size_t to) {
  std::vector<Complex> result(values.size() / from * to);
  for (size_t line = 0; line < values.size() / from; ++line) {
    for (size_t i = 0; i < to; ++i)
      result[line * to + i] = i < from ? values[line * from + i] : std::conj(values[line * from + to - i]);
  }
  return result;
}

void compute(const Plan& plan, const std::vector<Matrix>& in, const std::vector<Matrix>& out, bool inverse) {
  std::vector<Complex> values;
  for (const Matrix& plane : in) {
    plane.expect_written();
    std::ranges::copy(load<Complex>(plane), std::back_inserter(values));
  }
  const auto length = static_cast<size_t>(plan.shape.back()), kept = plan.is_real() ? length / 2 + 1 : length;
  const host::Fourier last_axis(length, inverse);
  if (is_complex(plan.out.type)) last_axis.transform(values);
  if (!is_complex(plan.in.type)) values = with_line_length(values, length, kept);
  size_t inner = kept;
  for (auto size = plan.shape.rbegin() + 1; size != plan.shape.rend(); inner *= static_cast<size_t>(*size++))
    host::Fourier(static_cast<size_t>(*size), inverse).transform(values, inner);
  if (!is_complex(plan.out.type)) last_axis.transform(values = with_line_length(values, kept, length));
  auto next = values.begin();
  for (const Matrix& plane : out) {
    const auto first = std::exchange(next, next + plane.rows * plane.columns);
    store(plane, std::vector(first, next));
  }
}

Effort effort_of(const Plan& plan) {
  // A kernel transforms as many points of an axis as shared memory holds, and a longer axis takes more passes.
  constexpr int64_t kLongestInOnePass = 8192, kPointsInAPass = 2048;
  const auto points = static_cast<double>(product_of(plan.shape));
  double passes = 0;
  for (const int64_t size : plan.shape)
    passes += size <= kLongestInOnePass ? size > 1 : std::ceil(std::log2(size) / std::log2(kPointsInAPass));
  return {.arithmetic = is_double(plan.in.type) ? Arithmetic::fp64 : Arithmetic::fp32,
          .operations = (plan.is_real() ? 2.5 : 5) * points * std::log2(points) * static_cast<double>(plan.batch),
          .passes = std::max(passes, 1.0),
          .kernels = std::max(passes, 1.0)};
}

// As on a card, the plan decides the types, whichever function is called.
void execute(int handle, const void* input, void* output, int direction) {
  const Plan& plan = plan_of(handle);
  if (plan.shape.empty()) throw Failed{kInvalidPlan, "the plan has not been made"};
  if (input == nullptr || output == nullptr || (!plan.is_real() && std::abs(direction) != 1))
    throw Failed{kInvalidValue, "a pointer is null, or the direction is neither forward nor inverse"};
  const bool inverse = plan.is_real() ? is_complex(plan.in.type) : direction == 1;
  const std::vector<Matrix> in = planes_of(plan, plan.in, "idata", input, input == output);
  const std::vector<Matrix> out = planes_of(plan, plan.out, "odata", output, input == output);
  Call call{.effort = effort_of(plan), .compute = [=] { compute(plan, in, out, inverse); }};
  std::ranges::transform(in, std::back_inserter(call.reads), &Matrix::operand);
  std::ranges::transform(out, std::back_inserter(call.writes), &Matrix::operand);
  queue(plan.stream, std::move(call));
}

using Long = long long;

}  // namespace

#define STRIDESCOPE_FFT(name, parameters, ...)                \
  STRIDESCOPE_EXPORT int stridescope_cufft##name parameters { \
    return fft_entry([&] { __VA_ARGS__; });                   \
  }

// clang-format off
#define STRIDESCOPE_MANY(Int) int rank, const Int* sizes, const Int* in, Int in_stride, Int in_distance, const Int* out, \
  Int out_stride, Int out_distance, int kind, Int batch
#define STRIDESCOPE_LAYOUTS rank, sizes, {in, in_stride, in_distance}, {out, out_stride, out_distance}

STRIDESCOPE_FFT(Create, (int* plan), new_plan(plan))
STRIDESCOPE_FFT(Destroy, (int plan), plan_of(plan); singleton<Plans>().erase(plan))
STRIDESCOPE_FFT(Plan1d, (int* plan, int x, int kind, int batch), make_dense_plan(new_plan(plan), {x}, kind, batch, nullptr))
STRIDESCOPE_FFT(Plan2d, (int* plan, int x, int y, int kind), make_dense_plan(new_plan(plan), {x, y}, kind, 1, nullptr))
STRIDESCOPE_FFT(Plan3d, (int* plan, int x, int y, int z, int kind), make_dense_plan(new_plan(plan), {x, y, z}, kind, 1, nullptr))
STRIDESCOPE_FFT(PlanMany, (int* plan, STRIDESCOPE_MANY(int)),
  make_plan<int>(new_plan(plan), STRIDESCOPE_LAYOUTS, types_of(kind), batch, nullptr))
STRIDESCOPE_FFT(MakePlan1d, (int plan, int x, int kind, int batch, size_t* work), make_dense_plan(plan, {x}, kind, batch, work))
STRIDESCOPE_FFT(MakePlan2d, (int plan, int x, int y, int kind, size_t* work), make_dense_plan(plan, {x, y}, kind, 1, work))
STRIDESCOPE_FFT(MakePlan3d, (int plan, int x, int y, int z, int kind, size_t* work), make_dense_plan(plan, {x, y, z}, kind, 1, work))
STRIDESCOPE_FFT(MakePlanMany, (int plan, STRIDESCOPE_MANY(int), size_t* work),
  make_plan<int>(plan, STRIDESCOPE_LAYOUTS, types_of(kind), batch, work))
STRIDESCOPE_FFT(MakePlanMany64, (int plan, STRIDESCOPE_MANY(Long), size_t* work),
  make_plan<Long>(plan, STRIDESCOPE_LAYOUTS, types_of(kind), batch, work))
STRIDESCOPE_FFT(XtMakePlanMany,
  (int plan, int rank, const Long* sizes, const Long* in, Long in_stride, Long in_distance, cudaDataType in_type,
   const Long* out, Long out_stride, Long out_distance, cudaDataType out_type, Long batch, size_t* work),
  make_plan<Long>(plan, STRIDESCOPE_LAYOUTS, {in_type, out_type}, batch, work))

// No plan needs a work area.
STRIDESCOPE_FFT(SetWorkArea, (int plan), plan_of(plan))
STRIDESCOPE_FFT(GetSize, (int plan, size_t* work), plan_of(plan); set_optional(work, 0))
STRIDESCOPE_FFT(Estimate1d, (int, int, int, size_t* work), set_optional(work, 0))
STRIDESCOPE_FFT(Estimate3d, (int, int, int, int, size_t* work), set_optional(work, 0))
STRIDESCOPE_FFT(GetSize3d, (int, int, int, int, int, size_t* work), set_optional(work, 0))
STRIDESCOPE_FFT(SetStream, (int plan, cudaStream_t stream), plan_of(plan).stream = stream)
STRIDESCOPE_FFT(GetVersion, (int* version), set_optional(version, kVersion))
STRIDESCOPE_FFT(GetProperty, (libraryPropertyType part, int* value), set_optional(value, part == MAJOR_VERSION ? kVersion / 1000 : 0))

STRIDESCOPE_FFT(XtExec, (int plan, const void* in, void* out, int direction), execute(plan, in, out, direction))
STRIDESCOPE_FFT(ExecC2C, (int plan, const void* in, void* out, int direction), execute(plan, in, out, direction))
STRIDESCOPE_FFT(ExecZ2Z, (int plan, const void* in, void* out, int direction), execute(plan, in, out, direction))
STRIDESCOPE_FFT(ExecR2C, (int plan, const void* in, void* out), execute(plan, in, out, 0))
STRIDESCOPE_FFT(ExecC2R, (int plan, const void* in, void* out), execute(plan, in, out, 0))
STRIDESCOPE_FFT(ExecD2Z, (int plan, const void* in, void* out), execute(plan, in, out, 0))
STRIDESCOPE_FFT(ExecZ2D, (int plan, const void* in, void* out), execute(plan, in, out, 0))
// clang-format on

}  // namespace stridescope::cuda::libraries
