#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "matmul/cuda/limbs.cuh"
#include "matmul/operands.hpp"
#include "stridescope/kernels/matmul_cuda.hpp"

namespace stridescope::kernels::cuda {
namespace {

struct Device {
  unsigned multiprocessors;
  Method best_method;
  cudaMemPool_t pool;
};

/// The default pool gives its memory back at every synchronisation, and getting it again takes longer than a product.
cudaMemPool_t create_pool(int device) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device};
  // The first product may come while its stream is captured into a graph, which forbids making a pool.
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  cudaMemPool_t pool = nullptr;
  std::uint64_t kept_bytes = std::uint64_t{512} << 20;
  cudaThreadExchangeStreamCaptureMode(&mode);
  cudaError_t status = cudaMemPoolCreate(&pool, &properties);
  if (status == cudaSuccess) status = cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes);
  cudaThreadExchangeStreamCaptureMode(&mode);
  check(status);
  return pool;
}

const Device& current_device() {
  static std::mutex mutex;
  static std::map<int, Device> devices;
  int index = 0;
  check(cudaGetDevice(&index));
  const std::lock_guard lock(mutex);
  if (const auto known = devices.find(index); known != devices.end()) return known->second;
  const int multiprocessors = device_attribute(cudaDevAttrMultiProcessorCount);
  const Method method = has_wgmma() ? Method::wgmma : has_mma() ? Method::mma : Method::plain;
  return devices[index] = {static_cast<unsigned>(multiprocessors), method,
                           method == Method::plain ? nullptr : create_pool(index)};
}

/// Limbs cost a second launch and a pass over both operands, which small or thin products do not repay. In a batch the
/// plain kernel fills the card with one launch.
bool repays_limbs(const Product& p, std::size_t count) {
  constexpr std::size_t kThinnest = 32, kLeastMultiplyAdds = 48 << 20;
  return std::min({p.m, p.k, p.n}) > kThinnest && p.m * p.n >= (count > 1 ? 4 : 1) * kLeastMultiplyAdds / p.k;
}

void multiply_limbs(const Product& product, Pass pass, const Device& device, Method method, cudaStream_t stream) {
  LimbProduct p(product, pass, device.multiprocessors);
  check(cudaMallocFromPoolAsync(&p.limbs, p.limb_bytes(), device.pool, stream));
  const auto free_in_order = [&](std::byte* limbs) { cudaFreeAsync(limbs, stream); };
  const std::unique_ptr<std::byte, decltype(free_in_order)> owner(p.limbs, free_in_order);
  split_into_limbs(p, stream);
  if (method == Method::wgmma) return multiply_with_wgmma(p, device.multiprocessors, stream);
  multiply_with_mma(p, stream);
}

// With a = al + 2^32 ah, and b likewise, a b = al bl + 2^32 (al bh + ah bl) modulo 2^64. All sixteen limb products of
// al bl count: the ten lowest, and the six highest, which are the lowest of the words with their bytes reversed.
void multiply_longs(const Product& p, const Device& device, Method method, cudaStream_t stream) {
  // The accumulators of the lowest products must not wrap. Each adds up to four products of bytes for a term.
  constexpr std::size_t kMostExactTerms = 16384;
  for (std::size_t first = 0; first < p.k; first += kMostExactTerms) {
    const Product part{
        p.a.at(0, first), p.b.at(first, 0), p.c, p.m, std::min(p.k - first, kMostExactTerms), p.n, p.type};
    multiply_limbs(part, {Half::low, Half::low, {0, 8, 16, 24}, first > 0}, device, method, stream);
  }
  multiply_limbs(p, {Half::reversed_low, Half::reversed_low, {48, 40, 32, 64}, true}, device, method, stream);
  multiply_limbs(p, {Half::low, Half::high, {32, 40, 48, 56}, true}, device, method, stream);
  multiply_limbs(p, {Half::high, Half::low, {32, 40, 48, 56}, true}, device, method, stream);
}

void multiply(std::optional<Method> method, const detail::Batch& given, cudaStream_t stream) {
  if (given.count == 0) return;
  if (given.first.type == ElementType::float32) throw std::invalid_argument("matmul: on CUDA the types are integers");
  // The kernels write along the rows of c.
  const Product& first = given.first;
  const bool transposes = first.m > 1 && first.n > 1 && std::abs(first.c.row) < std::abs(first.c.col);
  const auto product = [&](std::size_t index) { return transposes ? given[index].transposed() : given[index]; };
  const Device& device = current_device();
  if (!method || first.k == 0) method = repays_limbs(first, given.count) ? device.best_method : Method::plain;
  if (method == Method::plain) {
    BatchAxis axis = given.rank > 0 ? given.axes[0] : BatchAxis{1, 0, 0, 0};
    if (transposes) std::swap(axis.a, axis.b);
    for (std::size_t index = 0; index < given.count; index += axis.size)
      multiply_plainly(product(index), axis, device.multiprocessors, stream);
    return;
  }
  for (std::size_t index = 0; index < given.count; ++index) {
    if (size_of(first.type) == sizeof(std::uint64_t)) {
      multiply_longs(product(index), device, *method, stream);
    } else {
      multiply_limbs(product(index), {}, device, *method, stream);
    }
  }
}

detail::Batch batch_of(MatrixView<const std::int32_t> a, MatrixView<const std::int32_t> b, MatrixView<std::int32_t> c) {
  detail::check_operands(a, b, c);
  return {{detail::strided(a), detail::strided(b), detail::strided(c), a.rows, a.cols, b.cols, ElementType::int32},
          c.rows > 0 && c.cols > 0,
          0,
          {}};
}

}  // namespace

Method best_method() { return current_device().best_method; }

void matmul_by(Method method, MatrixView<const std::int32_t> a, MatrixView<const std::int32_t> b,
               MatrixView<std::int32_t> c, cudaStream_t stream) {
  multiply(method, batch_of(a, b, c), stream);
}

void array_matmul_by(Method method, const ConstArrayView& a, const ConstArrayView& b, const ArrayView& c,
                     cudaStream_t stream) {
  multiply(method, detail::plan_batch(a, b, c), stream);
}

void matmul(MatrixView<const std::int32_t> a, MatrixView<const std::int32_t> b, MatrixView<std::int32_t> c,
            cudaStream_t stream) {
  multiply(std::nullopt, batch_of(a, b, c), stream);
}

void array_matmul(const ConstArrayView& a, const ConstArrayView& b, const ArrayView& c, cudaStream_t stream) {
  multiply(std::nullopt, detail::plan_batch(a, b, c), stream);
}

}  // namespace stridescope::kernels::cuda
