// cuBLASLt's descriptors and its product with epilogues.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <utility>

#include "device/gpu.hpp"
#include "frontends/cuda/libraries/product.hpp"

namespace stridescope::cuda::libraries {
namespace {

using std::int64_t;
using std::size_t;

// The numbers of cublasLtMatrixLayoutAttribute_t, and of cublasLtMatmulDescAttributes_t.
enum LayoutAttribute : std::uint8_t {
  kType,
  kOrder,
  kRows,
  kColumns,
  kLeading,
  kBatchCount,
  kBatchStride,
  kPlaneOffset,
  kBatchMode
};
enum ProductAttribute : std::uint8_t {
  kCompute = 0,
  kScaleType = 1,
  kPointerMode = 2,
  kOperationA = 3,
  kOperationB = 4,
  kOperationC = 5,
  kEpilogue = 7,
  kBias = 8,
  kBiasStride = 10,
  kAuxiliary = 11,
  kAuxiliaryLeading = 12,
  kAuxiliaryStride = 13,
  kScaleA = 17,
  kScaleB = 18,
  kScaleC = 19,
  kScaleD = 20,
  kLargest = 21,
  kAuxiliaryType = 22,
  kAuxiliaryScale = 23,
  kAuxiliaryLargest = 24,
  kBiasType = 26,
  kScaleModeA = 31,
  kScaleModeB = 32,
  kScaleModeD = 37,
};
// The bits of cublasLtEpilogue_t.
enum Epilogue : std::uint16_t {
  kRelu = 2,
  kAddsBias = 4,
  kReluGradient = 8,
  kSumsResult = 16,
  kGelu = 32,
  kGeluGradient = 64,
  kHasAuxiliary = 128,
  kSumsA = 256,
  kSumsB = 512,
  kUsesBias = kAddsBias | kSumsResult | kSumsA | kSumsB,
};
constexpr int kMostWorkspaceBytes = 1;  // Of cublasLtMatmulPreferenceAttributes_t.

// Behind every kind of descriptor. An attribute is at most a 64-bit number or pointer.
struct Descriptor {
  static constexpr cudaError_t kBadHandle = cudaErrorInvalidValue;

  int64_t get(int attribute, int64_t otherwise = 0) const {
    const auto found = values.find(attribute);
    return found == values.end() ? otherwise : found->second;
  }
  In pointer(int attribute) const { return pointer_to(static_cast<std::uint64_t>(get(attribute))); }
  cudaDataType type(int attribute, cudaDataType otherwise) const {
    return get(attribute, -1) < 0 ? otherwise : static_cast<cudaDataType>(get(attribute));
  }

  std::map<int, int64_t> values;
};

Descriptor& descriptor(In handle) {
  require_argument(singleton<Handles<Descriptor>>().contains(handle), "a descriptor is not a live one");
  return lookup<Descriptor>(handle);
}

void make(Out* handle, std::map<int, int64_t> values) {
  require_argument(handle != nullptr, "the result's pointer is null");
  *handle = &(create<Descriptor>() = {std::move(values)});
}

// The program gives the storage, whose address is then the handle.
void make_at(In handle, std::map<int, int64_t> values) {
  singleton<Handles<Descriptor>>()[handle] = std::make_shared<Descriptor>(Descriptor{std::move(values)});
}

std::map<int, int64_t> layout(int type, int64_t rows, int64_t columns, int64_t leading) {
  return {{kType, type}, {kRows, rows}, {kColumns, columns}, {kLeading, leading}, {kBatchCount, 1}};
}

void set_attribute(In handle, int attribute, In value, size_t size) {
  require_argument(value != nullptr && size > 0, "the attribute has no value");
  int64_t number = 0;
  std::memcpy(&number, value, std::min(size, sizeof number));
  descriptor(handle).values[attribute] = size == sizeof(std::int32_t) ? static_cast<std::int32_t>(number) : number;
}

void get_attribute(In handle, int attribute, Out value, size_t size, size_t* written) {
  const int64_t number = descriptor(handle).get(attribute);
  if (size > 0) std::memcpy(&at(static_cast<char*>(value)), &number, std::min(size, sizeof number));
  set_optional(written, size == 0 ? sizeof number : std::min(size, sizeof number));
}

Matrix matrix_of(std::string_view name, In data, const Descriptor& layout, int64_t operation, int64_t index) {
  if (layout.get(kOrder) > 1 || layout.get(kPlaneOffset) != 0 || layout.get(kBatchMode) != 0)
    unsupported_use("a tiled or planar layout, or a batch of pointers,");
  const bool by_rows = layout.get(kOrder) == 1;
  Matrix matrix = operated(by_rows ? Operation::transpose : Operation::none, name, data, layout.type(kType, CUDA_R_32F),
                           layout.get(kRows), layout.get(kColumns), layout.get(kLeading))
                      .moved_by(index * layout.get(kBatchStride));
  matrix.is_conjugated = static_cast<Operation>(operation) == Operation::conjugate_transpose;
  return operation == 0 ? matrix : matrix.transposed();
}

void add_epilogue(Product& product, const Descriptor& d, int64_t index) {
  const int64_t epilogue = d.get(kEpilogue);
  if ((epilogue & kHasAuxiliary) != 0 && (epilogue & (kRelu | kReluGradient)) != 0) unsupported_use("ReLU's bit mask");
  using enum Product::Activation;
  product.activation = (epilogue & kRelu) != 0           ? relu
                       : (epilogue & kGelu) != 0         ? gelu
                       : (epilogue & kGeluGradient) != 0 ? gelu_gradient
                                                         : none;
  const Matrix& result = product.d;
  if ((epilogue & kHasAuxiliary) != 0) {
    product.activation_input =
        operated(Operation::none, "the auxiliary matrix", d.pointer(kAuxiliary), d.type(kAuxiliaryType, result.type),
                 result.rows, result.columns, d.get(kAuxiliaryLeading))
            .moved_by(index * d.get(kAuxiliaryStride));
  }
  const cudaDataType usual = bytes_of(result.type) == 1 ? product.c.type : result.type;
  const Matrix bias = Matrix::vector("bias", d.pointer(kBias), d.type(kBiasType, usual),
                                     (epilogue & kSumsB) != 0 ? result.columns : result.rows, 1)
                          .moved_by(index * d.get(kBiasStride));
  if ((epilogue & kAddsBias) != 0) product.bias = bias;
  if ((epilogue & (kSumsResult | kSumsA | kSumsB)) != 0) product.bias_gradient = bias;
  if ((epilogue & (kSumsA | kSumsB)) != 0)
    product.summed = (epilogue & kSumsA) != 0 ? Product::Summed::a : Product::Summed::b;
  if (d.get(kLargest) != 0) product.largest = Matrix::vector("amax", d.pointer(kLargest), CUDA_R_32F, 1, 1);
}

Factors factors_of(const Descriptor& d, In alpha, In beta) {
  const auto is_set = [&](int attribute) { return d.get(attribute) != 0; };
  if (d.get(kPointerMode) > 1 ||
      std::ranges::any_of(std::array{kScaleModeA, kScaleModeB, kScaleModeD, kAuxiliaryScale, kAuxiliaryLargest},
                          is_set))
    unsupported_use("a vector of scales, or a scale for the auxiliary matrix,");
  const BlasHandle mode{.scalars_on_device = static_cast<int>(d.get(kPointerMode))};
  const cudaDataType type = d.type(kScaleType, CUDA_R_32F);
  const auto scale = [&](int attribute) {
    return is_set(attribute) ? Scalar(Matrix::vector("a scale", d.pointer(attribute), CUDA_R_32F, 1, 1)) : Scalar(1);
  };
  return {mode.scalar("alpha", alpha, type),
          mode.scalar("beta", beta, type),
          static_cast<Compute>(d.get(kCompute)),
          scale(kScaleA),
          scale(kScaleB),
          scale(kScaleC),
          scale(kScaleD)};
}

// The checks below follow cuBLASLt 13.1 on an H100 (tests/frontends/cuda/programs/lt_statuses.txt).
void require_support(bool condition, std::string_view what) {
  if (!condition) throw Failed{kNotSupported, fmt::format("cuBLASLt has no kernel for {}", what)};
}

bool is_fp8(cudaDataType type) { return type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2; }

bool has_types(Compute compute, cudaDataType a, cudaDataType b, cudaDataType c, cudaDataType d) {
  if (is_fp8(a) && is_fp8(b))
    return (a != CUDA_R_8F_E5M2 || b != a) && bytes_of(c) > 1 && (d == c || (is_fp8(d) && bytes_of(c) == 2));
  if (a != b || c != d) return false;
  using enum Compute;
  if (compute == fp16 || compute == fp16_pedantic) return a == CUDA_R_16F && c == a;
  if (compute == fp64 || compute == fp64_pedantic) return is_double(a) && c == a;
  if (compute == int32 || compute == int32_pedantic) return a == CUDA_R_8I && (c == a || c == CUDA_R_32I);
  if (real_part_of(a) == CUDA_R_32F && compute != fp32 && compute != fp32_pedantic) return true;
  return !is_double(a) && (real_part_of(c) == CUDA_R_32F || (c == a && bytes_of(a) == 2));
}

struct Layouts {
  const Descriptor &a, &b, &c, &d;
};

bool needs_workspace(const Descriptor& how) { return (how.get(kEpilogue) & kSumsResult) != 0; }

// What a search for algorithms refuses too.
void check_description(const Descriptor& how, const Layouts& layouts, size_t workspace_bytes) {
  const auto type = [](const Descriptor& layout) { return layout.type(kType, CUDA_R_32F); };
  const cudaDataType a = type(layouts.a), d = type(layouts.d);
  const int64_t epilogue = how.get(kEpilogue);
  const bool transposes_a = how.get(kOperationA) != 0, transposes_b = how.get(kOperationB) != 0;
  require_argument(layouts.c.get(kOrder) == layouts.d.get(kOrder), "C and D are in different orders");
  require_support(how.get(kOperationC) == 0, "a transposed C");
  require_support(has_types(static_cast<Compute>(how.get(kCompute)), a, type(layouts.b), type(layouts.c), d),
                  "these types of matrices and arithmetic");
  require_support((epilogue & kSumsA) == 0 || !transposes_a, "the bias gradient of a transposed A");
  require_support((epilogue & kSumsB) == 0 || transposes_b, "the bias gradient of a B that is not transposed");
  require_argument(is_fp8(a) || how.type(kBiasType, d) == d, "the bias is not of D's type");
  require_argument((epilogue & kHasAuxiliary) == 0 || how.get(kAuxiliaryLeading) >= layouts.d.get(kRows) ||
                       how.get(kAuxiliaryLeading) == 0,
                   "the auxiliary matrix's leading dimension is less than its rows");
  require_support(epilogue <= 1 || (!is_complex(d) && d != CUDA_R_32I), "an epilogue on integers or complex numbers");
  require_support(layouts.d.get(kOrder) != 1 || (epilogue & (kUsesBias | kHasAuxiliary)) == 0,
                  "a bias or an auxiliary matrix with a D in row order");
  require_support(!needs_workspace(how) || workspace_bytes > 0, "the gradients of GELU and the bias with no workspace");
  const auto is_aligned = [&](const Descriptor& layout, int64_t bytes) {
    return layout.get(kLeading) * static_cast<int64_t>(bytes_of(type(layout))) % bytes == 0;
  };
  require_support(d != CUDA_R_32I || (is_aligned(layouts.a, 4) && is_aligned(layouts.b, 4)),
                  "8-bit integers whose leading dimension is no multiple of 4");
  if (!is_fp8(a)) return;
  require_support(is_aligned(layouts.a, 16) && is_aligned(layouts.b, 16) && is_aligned(layouts.d, 16),
                  "8-bit floats in matrices whose leading dimension is no multiple of 16 bytes");
  const bool runs_along_the_sum =
      transposes_a != (layouts.a.get(kOrder) == 1) && transposes_b == (layouts.b.get(kOrder) == 1);
  require_support(runs_along_the_sum || Context::get().gpu().compute_major > 9,
                  "8-bit floats unless A is transposed and B is not");
}

void check_pointers(const Descriptor& how) {
  const int64_t epilogue = how.get(kEpilogue);
  const bool uses_bias = (epilogue & kUsesBias) != 0, has_auxiliary = how.get(kAuxiliary) != 0;
  require_argument(uses_bias == (how.get(kBias) != 0),
                   uses_bias ? "the epilogue's bias is not set" : "a bias is set that the epilogue does not use");
  require_argument(has_auxiliary || (epilogue & (kGeluGradient | kReluGradient)) == 0,
                   "the epilogue's auxiliary matrix is not set");
  require_support((epilogue & (kRelu | kGelu)) == 0 || has_auxiliary == ((epilogue & kHasAuxiliary) != 0),
                  has_auxiliary ? "an auxiliary matrix that the epilogue does not use"
                                : "an epilogue whose auxiliary matrix is not set");
}

// cublasLtMatmulHeuristicResult_t.
struct Heuristic {
  std::uint64_t algorithm[8] = {};
  size_t workspace_bytes = 0;
  int status = 0;
  float waves = 1;
  int reserved[4] = {};
};

}  // namespace

#define STRIDESCOPE_LT(name, parameters, ...)                    \
  STRIDESCOPE_EXPORT int stridescope_cublasLt##name parameters { \
    return blas_entry([&] { __VA_ARGS__; });                     \
  }

// Those of the other descriptors are these under other names (../exports/cublasLt.txt).
STRIDESCOPE_LT(MatmulDescSetAttribute, (In handle, int attribute, In value, size_t size),
               set_attribute(handle, attribute, value, size))
STRIDESCOPE_LT(MatmulDescGetAttribute, (In handle, int attribute, Out value, size_t size, size_t* written),
               get_attribute(handle, attribute, value, size, written))
STRIDESCOPE_LT(MatmulDescDestroy, (In handle), singleton<Handles<Descriptor>>().erase(handle))

STRIDESCOPE_LT(MatmulDescCreate, (Out * handle, int compute, int scale),
               make(handle, {{kCompute, compute}, {kScaleType, scale}, {kEpilogue, 1}}))
STRIDESCOPE_LT(MatmulDescInit_internal, (In handle, size_t /*size*/, int compute, int scale),
               make_at(handle, {{kCompute, compute}, {kScaleType, scale}, {kEpilogue, 1}}))
STRIDESCOPE_LT(MatrixLayoutCreate, (Out * handle, int type, int64_t rows, int64_t columns, int64_t leading),
               make(handle, layout(type, rows, columns, leading)))
STRIDESCOPE_LT(MatrixLayoutInit_internal,
               (In handle, size_t /*size*/, int type, int64_t rows, int64_t columns, int64_t leading),
               make_at(handle, layout(type, rows, columns, leading)))
STRIDESCOPE_LT(MatmulPreferenceCreate, (Out * handle), make(handle, {}))
STRIDESCOPE_LT(MatmulPreferenceInit_internal, (In handle), make_at(handle, {}))

// There is one algorithm. It asks for a workspace only where the library's all do.
STRIDESCOPE_EXPORT int stridescope_cublasLtMatmulAlgoGetHeuristic(In handle, In product, In a, In b, In c, In d,
                                                                  In preference, int room, Heuristic* results,
                                                                  int* count) {
  return blas_entry([&] {
    blas_handle(handle);
    require_argument(room > 0 && results != nullptr && count != nullptr, "there is no room for a result");
    *count = 0;
    const Descriptor& how = descriptor(product);
    const auto offered = static_cast<size_t>(descriptor(preference).get(kMostWorkspaceBytes));
    check_description(how, {descriptor(a), descriptor(b), descriptor(c == nullptr ? d : c), descriptor(d)}, offered);
    *results = {.workspace_bytes = needs_workspace(how) ? std::min<size_t>(offered, 256) : 0};
    *count = 1;
  });
}

STRIDESCOPE_EXPORT int stridescope_cublasLtMatmul(In handle, In product, In alpha, In a, In a_layout, In b, In b_layout,
                                                  In beta, In c, In c_layout, Out d, In d_layout, In /*algorithm*/,
                                                  Out /*workspace*/, size_t workspace_bytes, cudaStream_t stream) {
  return blas_entry([&] {
    blas_handle(handle);
    const Descriptor& how = descriptor(product);
    const Layouts layouts{descriptor(a_layout), descriptor(b_layout),
                          descriptor(c_layout == nullptr ? d_layout : c_layout), descriptor(d_layout)};
    check_description(how, layouts, workspace_bytes);
    check_pointers(how);
    std::vector<Product> products;
    for (int64_t i = 0; i < layouts.d.get(kBatchCount); ++i) {
      Product p{matrix_of("A", a, layouts.a, how.get(kOperationA), i),
                matrix_of("B", b, layouts.b, how.get(kOperationB), i), matrix_of("C", c, layouts.c, 0, i),
                matrix_of("D", d, layouts.d, 0, i)};
      require_argument(p.a.columns == p.b.rows && p.a.rows == p.d.rows && p.b.columns == p.d.columns &&
                           p.c.rows == p.d.rows && p.c.columns == p.d.columns,
                       "the matrices' shapes do not agree");
      add_epilogue(p, how, i);
      products.push_back(p);
    }
    queue_products(stream, std::move(products), factors_of(how, alpha, beta));
  });
}

}  // namespace stridescope::cuda::libraries
