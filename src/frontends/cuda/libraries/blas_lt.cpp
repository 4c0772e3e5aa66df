// cuBLASLt's descriptors and its product with epilogues.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <utility>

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
};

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

// There is one algorithm, which needs no workspace.
STRIDESCOPE_EXPORT int stridescope_cublasLtMatmulAlgoGetHeuristic(In handle, In product, In /*a*/, In /*b*/, In /*c*/,
                                                                  In /*d*/, In /*preference*/, int room,
                                                                  Heuristic* results, int* count) {
  return blas_entry([&] {
    blas_handle(handle);
    descriptor(product);
    require_argument(room > 0 && results != nullptr && count != nullptr, "there is no room for a result");
    *results = {};
    *count = 1;
  });
}

STRIDESCOPE_EXPORT int stridescope_cublasLtMatmul(In handle, In product, In alpha, In a, In a_layout, In b, In b_layout,
                                                  In beta, In c, In c_layout, Out d, In d_layout, In /*algorithm*/,
                                                  Out /*workspace*/, size_t /*workspace_bytes*/, cudaStream_t stream) {
  return blas_entry([&] {
    blas_handle(handle);
    const Descriptor& how = descriptor(product);
    std::vector<Product> products;
    for (int64_t i = 0; i < descriptor(d_layout).get(kBatchCount); ++i) {
      Product p{matrix_of("A", a, descriptor(a_layout), how.get(kOperationA), i),
                matrix_of("B", b, descriptor(b_layout), how.get(kOperationB), i),
                matrix_of("C", c, descriptor(c_layout == nullptr ? d_layout : c_layout), how.get(kOperationC), i),
                matrix_of("D", d, descriptor(d_layout), 0, i)};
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
