// Checks the CUDA product against the plain loop, and exits with 0 if all is right. It needs no test framework, so it
// builds wherever nvcc is. The shapes are small enough for a model of the card; --thorough adds those for a real one.
#include <cstdio>
#include <functional>
#include <memory>
#include <string_view>

#include "array_reference.hpp"
#include "matmul/cuda/product.hpp"
#include "reference.hpp"
#include "stridescope/kernels/matmul_cuda.hpp"

namespace stridescope::kernels::testing {
namespace {

using cuda::check;
using cuda::Method;
using Integers = Case<std::int32_t>;
using Input = MatrixView<const std::int32_t>;
using Multiply = std::function<void(Input, Input, MatrixView<std::int32_t>, cudaStream_t)>;

int failures = 0;

void expect(bool holds, const std::string& what) {
  if (holds) return;
  std::printf("FAILED: %s\n", what.c_str());
  ++failures;
}

using DeviceCopy = std::unique_ptr<std::int32_t, decltype(&cudaFree)>;

template <class T>
std::unique_ptr<T, decltype(&cudaFree)> upload(const std::vector<T>& values) {
  T* copy = nullptr;
  if (!values.empty()) {
    check(cudaMalloc(&copy, values.size() * sizeof(T)));
    check(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  }
  return {copy, cudaFree};
}

void test_arrays(const std::string& how, Method method, bool thorough) {
  std::mt19937 random(5);
  const auto test = [&](ElementType type, const Shape& batch, const Shape& mkn, bool scattered) {
    ArrayCase product(type, 64, 64, batch, mkn, scattered, random);
    const auto a = upload(product.a.storage), b = upload(product.b.storage), c = upload(product.c.storage);
    cuda::array_matmul_by(method, product.a.view_of(a.get()), product.b.view_of(b.get()), product.c.view_of(c.get()),
                          nullptr);
    check(cudaMemcpy(product.c.storage.data(), c.get(), product.c.storage.size(), cudaMemcpyDeviceToHost));
    expect(product.is_right(), how + " " + product.name());
  };
  for (int trial = 0; trial < (thorough ? 160 : 16); ++trial) {
    const auto size = [&](std::size_t limit) { return static_cast<std::int64_t>(random_size(random, limit)); };
    const std::size_t limit = thorough ? 300 : 100, most = trial % 3 == 0 ? 3 : 1;
    test(kIntegerTypes[trial % 8], {size(most), size(most)}, {size(limit), size(4 * limit), size(limit)},
         trial % 5 != 0);
  }
  test(ElementType::int64, {2, 1}, {3, 0, 4}, true), test(ElementType::int64, {1, 1}, {20, 600, 20}, true);
  test(ElementType::int8, {1, 1}, {20, 1100, 20}, false);
  if (method == Method::plain) test(ElementType::int16, {3, 70}, {3, 20, 4}, true);
  if (!thorough) return;
  test(ElementType::int64, {1, 1}, {9, 40'000, 11}, true), test(ElementType::int64, {1, 1}, {1100, 70, 1100}, true);
  if (method == Method::plain) test(ElementType::int32, {1, 70'000}, {17, 2, 17}, false);
}

void expect_right(const std::string& how, const Multiply& multiply, Integers product) {
  const DeviceCopy a = upload(product.a.storage), b = upload(product.b.storage), c = upload(product.c.storage);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  multiply(product.a.view_of(a.get()), product.b.view_of(b.get()), product.c.view_of(c.get()), stream);
  check(cudaStreamSynchronize(stream));
  check(cudaStreamDestroy(stream));
  std::vector<std::int32_t>& result = product.c.storage;
  if (c) check(cudaMemcpy(result.data(), c.get(), result.size() * sizeof(std::int32_t), cudaMemcpyDeviceToHost));
  expect(product.is_right(), how + " " + product.name());
}

void test_shapes(const std::string& how, const Multiply& multiply, bool thorough) {
  std::mt19937 random(8);
  const auto test = [&](std::size_t m, std::size_t k, std::size_t n, bool ragged = true, Values values = kAnyInt32) {
    expect_right(how, multiply, Integers(m, k, n, values, values, random, ragged));
  };
  test(0, 3, 4), test(3, 0, 4), test(3, 4, 0), test(1, 1, 1);
  test(128, 64, 64, false), test(130, 130, 70), test(9, 700, 131), test(131, 700, 9), test(33, 1100, 35);
  test(20, 70, 20, true, {INT_MIN, INT_MIN + 1}), test(1100, 5, 500, false);
  for (int trial = 0; trial < (thorough ? 150 : 6); ++trial) {
    const std::size_t limit = thorough ? 700 : 150;
    const std::size_t m = random_size(random, limit), k = random_size(random, limit), n = random_size(random, limit);
    test(m, k, n);
  }
  if (!thorough) return;
  // With every limb at 255, the accumulators wrap after about 8,000 terms.
  test(3, 70'001, 5), test(40, 2'500'000, 2, true, {-1, -1}), test(1, 7, 3'000'000), test(3'000'000, 3, 2);
  test(1501, 333, 1703), test(1024, 512, 1024, false);
}

/// Enough tiles that each block sums every term itself, and its accumulators wrap.
void test_unsliced_long_sums(const std::string& how, const Multiply& multiply) {
  constexpr std::size_t kSize = 1024, kTerms = 70'001;
  const DeviceCopy minus_ones = upload(std::vector<std::int32_t>(kSize * kTerms, -1));
  std::vector<std::int32_t> result(kSize * kSize);
  const DeviceCopy c = upload(result);
  multiply({minus_ones.get(), kSize, kTerms, kTerms}, {minus_ones.get(), kTerms, kSize, kSize},
           {c.get(), kSize, kSize, kSize}, nullptr);
  check(cudaMemcpy(result.data(), c.get(), result.size() * sizeof(std::int32_t), cudaMemcpyDeviceToHost));
  expect(std::ranges::count(result, kTerms) == kSize * kSize, how + " long sums");
}

void multiply_through_a_graph(Input a, Input b, MatrixView<std::int32_t> c, cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  cuda::matmul(a, b, c, stream);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&runnable, graph));
  for (int run = 0; run < 2; ++run) check(cudaGraphLaunch(runnable, stream));
  check(cudaStreamSynchronize(stream));
  check(cudaGraphExecDestroy(runnable));
  check(cudaGraphDestroy(graph));
}

template <class Error>
bool throws(Input a, Input b, MatrixView<std::int32_t> c) {
  try {
    cuda::matmul(a, b, c);
  } catch (const Error&) {
    return true;
  }
  return false;
}

void test_refusals(bool thorough) {
  const DeviceCopy memory = upload(std::vector<std::int32_t>(32, 1));
  std::int32_t* const p = memory.get();
  expect(throws<std::invalid_argument>({p, 2, 3, 3}, {p, 2, 2, 2}, {p + 16, 2, 2, 2}), "mismatched shapes");
  expect(throws<std::invalid_argument>({p, 2, 2, 1}, {p, 2, 2, 2}, {p + 16, 2, 2, 2}), "a short stride");
  expect(throws<std::invalid_argument>({p, 2, 2, 2}, {p, 2, 2, 2}, {p + 3, 2, 2, 2}), "an overlap");
  if (!thorough) return;
  // The limbs of these would take 8 TiB, so the call fails before any kernel could read them.
  constexpr std::size_t kTerms = std::size_t{1} << 32;
  expect(throws<std::runtime_error>({p + (1 << 20), 256, kTerms, kTerms}, {p + (1 << 20), kTerms, 256, 256},
                                    {p, 256, 256, 256}),
         "running out of memory");
  expect(cudaGetLastError() == cudaErrorMemoryAllocation, "the cause of running out of memory");
}

void run(bool thorough) {
  std::mt19937 random(1);
  if (thorough) expect_right("graph", multiply_through_a_graph, Integers(500, 500, 500, kAnyInt32, kAnyInt32, random));
  for (const auto& [name, method] :
       {std::pair{"plain", Method::plain}, {"mma", Method::mma}, {"wgmma", Method::wgmma}}) {
    if (method > cuda::best_method()) continue;
    std::printf("testing %s\n", name);
    const Multiply multiply = std::bind_front(cuda::matmul_by, method);
    test_shapes(name, multiply, thorough);
    test_arrays(name, method, thorough);
    if (thorough) test_unsliced_long_sums(name, multiply);
  }
  for (const std::size_t size : {50, 330}) {
    expect_right("automatic", cuda::matmul, Integers(size, size, size, kAnyInt32, kAnyInt32, random));
  }
  test_refusals(thorough);
}

}  // namespace
}  // namespace stridescope::kernels::testing

int main(int argc, char** argv) try {
  namespace testing = stridescope::kernels::testing;
  testing::run(argc > 1 && std::string_view(argv[1]) == "--thorough");
  std::printf("%d failure(s)\n", testing::failures);
  return testing::failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::printf("FAILED: %s\n", error.what());
  return 1;
}
