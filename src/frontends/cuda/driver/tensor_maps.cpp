#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "device/gpu.hpp"
#include "engine/tensor_map.hpp"
#include "frontends/cuda/core/api.hpp"

namespace stridescope::cuda {
namespace {

using engine::TensorMap;

// What all kinds of map are given.
struct Tensor {
  CUtensorMapDataType type;
  cuuint32_t rank;
  void* address;
  const cuuint64_t *sizes, *strides;
  const cuuint32_t* steps;
  CUtensorMapInterleave interleave;
  CUtensorMapSwizzle swizzle;
  CUtensorMapL2promotion promotion;
  CUtensorMapFloatOOBfill fill;
};

// A value too large for its field stays too large.
template <class Field>
Field clamped(std::int64_t value) {
  return static_cast<Field>(
      std::clamp<std::int64_t>(value, std::numeric_limits<Field>::min(), std::numeric_limits<Field>::max()));
}

TensorMap::Type type_of(CUtensorMapDataType type) {
  if (type == CU_TENSOR_MAP_DATA_TYPE_FLOAT64) return TensorMap::Type::f64;
  if (type == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16) return TensorMap::Type::bf16;
  if (type == CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ) return TensorMap::Type::f32_ftz;
  return static_cast<TensorMap::Type>(clamped<std::uint8_t>(type));
}

TensorMap map_of(const Tensor& tensor) {
  if (Context::get().gpu().compute_major < 9) refuse(cudaErrorNotSupported, "tensor maps need compute capability 9.0");
  if (tensor.rank < 1 || tensor.rank > TensorMap::kMostDimensions)
    refuse(cudaErrorInvalidValue, fmt::format("tensorRank is {}, and must be from 1 to 5", tensor.rank));
  if (tensor.promotion > CU_TENSOR_MAP_L2_PROMOTION_L2_256B)
    refuse(cudaErrorInvalidValue, "l2Promotion is no CUtensorMapL2promotion");
  require(tensor.sizes != nullptr && tensor.steps != nullptr && (tensor.strides != nullptr || tensor.rank == 1));
  TensorMap map{.address = address_of(tensor.address),
                .last_dimension = static_cast<std::uint8_t>(tensor.rank - 1),
                .type = type_of(tensor.type),
                .interleave = clamped<std::uint8_t>(tensor.interleave),
                .swizzle = clamped<std::uint8_t>(tensor.swizzle),
                .fills_with_nan = clamped<std::uint8_t>(tensor.fill)};
  for (unsigned i = 0; i < tensor.rank; ++i) {
    if ((tensor.sizes[i] - 1) >> 32 != 0)
      refuse(cudaErrorInvalidValue, fmt::format("globalDim[{}] is {}, and must be from 1 to 2^32", i, tensor.sizes[i]));
    map.last[i] = static_cast<std::uint32_t>(tensor.sizes[i] - 1);
    map.steps[i] = clamped<std::uint8_t>(tensor.steps[i]);
    if (i != 0) map.strides[i - 1] = tensor.strides[i - 1];
  }
  return map;
}

void encode(const TensorMap& map, CUtensorMap* encoded) {
  if (const std::optional<std::string> problem = map.problem()) refuse(cudaErrorInvalidValue, *problem);
  std::memset(&at(encoded), 0, sizeof *encoded);
  std::memcpy(encoded, &map, sizeof map);
}

}  // namespace

DRIVER(cuTensorMapEncodeTiled)(CUtensorMap* encoded, CUtensorMapDataType type, cuuint32_t rank, void* address,
                               const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                               const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                               CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  return api([&] {
    TensorMap map = map_of({type, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill});
    std::copy_n(&at(box), rank, map.box.begin());
    encode(map, encoded);
  });
}

DRIVER(cuTensorMapEncodeIm2col)(CUtensorMap* encoded, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* sizes, const cuuint64_t* strides, const int* lower_corner,
                                const int* upper_corner, cuuint32_t channels, cuuint32_t pixels,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  return api([&] {
    TensorMap map = map_of({type, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill});
    map.is_im2col = 1;
    map.box = {channels, pixels};
    for (unsigned i = 0; i + 2 < rank; ++i) {
      map.lower_corner[i] = clamped<std::int16_t>((&at(lower_corner))[i]);
      map.upper_corner[i] = clamped<std::int16_t>((&at(upper_corner))[i]);
      if (map.lower_corner[i] != lower_corner[i] || map.upper_corner[i] != upper_corner[i])
        refuse(cudaErrorInvalidValue, "pixelBoxLowerCorner and pixelBoxUpperCorner must fit in 16 bits");
    }
    encode(map, encoded);
  });
}

DRIVER(cuTensorMapReplaceAddress)(CUtensorMap* encoded, void* address) {
  return api([&] {
    TensorMap map;
    std::memcpy(static_cast<void*>(&map), &at(encoded), sizeof map);
    map.address = address_of(address);
    encode(map, encoded);
  });
}

}  // namespace stridescope::cuda
