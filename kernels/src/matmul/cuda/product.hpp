// What the parts of the CUDA product share.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>

#include "cuda_check.hpp"
#include "matmul/batch.hpp"

namespace stridescope::kernels::cuda {

/// No size is zero.
using Product = detail::StridedProduct;
using detail::BatchAxis;
using detail::Strided;

enum class Method : std::uint8_t {
  plain,  ///< 32-bit multiplies, on any card.
  mma,    ///< Limbs on tensor cores, from compute capability 8.0.
  wgmma,  ///< Limbs on Hopper's asynchronous tensor cores.
};

/// The most capable method that both this build and the current device have.
Method best_method();

/// The public functions, with the method fixed.
void matmul_by(Method method, MatrixView<const std::int32_t> a, MatrixView<const std::int32_t> b,
               MatrixView<std::int32_t> c, cudaStream_t stream);
void array_matmul_by(Method method, const ConstArrayView& a, const ConstArrayView& b, const ArrayView& c,
                     cudaStream_t stream);

/// The products along one axis of a batch. Here `k` may be zero.
void multiply_plainly(const Product& first, const BatchAxis& axis, unsigned multiprocessors, cudaStream_t stream);

#ifdef __CUDACC__
/// A value of up to 32 bits as a word, with its sign extended if its type has one.
__device__ inline unsigned load_word(const std::byte* from, ElementType type) {
  switch (type) {
    case ElementType::int8: return __ldg(reinterpret_cast<const signed char*>(from));
    case ElementType::uint8: return __ldg(reinterpret_cast<const unsigned char*>(from));
    case ElementType::int16: return __ldg(reinterpret_cast<const short*>(from));
    case ElementType::uint16: return __ldg(reinterpret_cast<const unsigned short*>(from));
    default: return __ldg(reinterpret_cast<const unsigned*>(from));
  }
}
#endif

constexpr std::size_t divide_up(std::size_t value, std::size_t divisor) { return (value + divisor - 1) / divisor; }

/// Unlike <<<>>>, this gives the launch's own status, and leaves the caller's last error unread.
template <class... Arguments>
void launch(void (*kernel)(Arguments...), dim3 grid, unsigned threads, std::size_t shared_bytes, cudaStream_t stream,
            Arguments... arguments) {
  void* pointers[] = {&arguments...};
  check(cudaLaunchKernel(kernel, grid, threads, pointers, shared_bytes, stream));
}

/// How the sums are shared out when c has too few tiles to fill the card. Each slice adds its part to a zeroed c
/// atomically; integer addition gives the same result in any order.
struct Slices {
  unsigned count;
  std::size_t steps_each;

  static Slices of(std::size_t steps, std::size_t tiles, std::size_t wanted_blocks, std::size_t least_steps) {
    const std::size_t most = wanted_blocks / tiles < steps / least_steps ? wanted_blocks / tiles : steps / least_steps;
    const std::size_t each = divide_up(steps, most > 0 ? most : 1);
    return {static_cast<unsigned>(divide_up(steps, each)), each};
  }
};

}  // namespace stridescope::kernels::cuda
