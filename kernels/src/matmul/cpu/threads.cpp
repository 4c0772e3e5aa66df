#include "matmul/cpu/threads.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <bit>
#include <vector>

#include "matmul/cpu/blocked.hpp"
#include "matmul/cpu/strassen.hpp"
#include "matmul/cpu/workspace.hpp"

namespace stridescope::kernels::cpu {
namespace {

// Rectangles are cut at multiples of these: whole strips, and whole cache lines.
constexpr std::size_t kRowUnit = 4, kColUnit = 16;

struct Sizes {
  std::size_t m, k, n;
};

struct Grid {
  std::size_t rows, cols, slices;
};

/// How long a grid's largest part takes, in multiply-adds.
double cost_of(Sizes p, Grid grid) {
  // What it takes to fetch a value, to start on a row of b, and to add in another thread's partial sum.
  constexpr double kValueCost = 16, kRowCost = 64 * kValueCost, kPartialSumCost = 32;
  const auto part = [](std::size_t size, std::size_t parts) { return static_cast<double>(divide_up(size, parts)); };
  const double m = part(p.m, grid.rows), k = part(p.k, grid.slices), n = part(p.n, grid.cols);
  const double partial_sums = grid.slices > 1 ? static_cast<double>(grid.slices * p.m * p.n) : 0;
  return k * (m * n + kValueCost * (m + n) + (n < kColUnit ? 0 : kRowCost)) + kPartialSumCost * partial_sums;
}

Grid choose_grid(Sizes product, std::size_t threads, bool may_slice) {
  const auto most = [&](std::size_t units) { return std::clamp<std::size_t>(units, 1, threads); };
  Grid best{1, 1, may_slice ? most(product.k / kColUnit) : 1};
  double least_cost = cost_of(product, best);
  for (std::size_t rows = most(product.m / kRowUnit); rows > 0; --rows) {
    const Grid grid{rows, std::min(threads / rows, most(product.n / kColUnit)), 1};
    if (const double cost = cost_of(product, grid); cost < least_cost) least_cost = cost, best = grid;
  }
  return best;
}

void for_each_rectangle(Sizes sizes, Grid grid, const std::function<void(Range, Range)>& part) {
  run_in_parallel(grid.rows * grid.cols, [&](std::size_t index) {
    part(part_of(sizes.m, kRowUnit, grid.rows, index / grid.cols),
         part_of(sizes.n, kColUnit, grid.cols, index % grid.cols));
  });
}

void multiply_slices(const Product& product, Format format, std::size_t slices) {
  const std::size_t m = product.m, n = product.n, slice_words = spread_stride(m * n);
  Workspace workspace;
  Word* const partial_sums = workspace.reserve(slices * slice_words);
  run_in_parallel(slices, [&](std::size_t index) {
    Product slice = product.terms(part_of(product.k, kColUnit, slices, index));
    slice.c = {partial_sums + index * slice_words, n};
    slice.accumulate = false;
    multiply_on_this_thread(slice, format);
  });
  // Adding them up is a product too, by a row of ones.
  const std::vector<std::uint32_t> ones(slices, format == Format::float32 ? std::bit_cast<std::uint32_t>(1.0F) : 1);
  for (std::size_t row = 0; row < m; ++row) {
    const Input sums{partial_sums + row * n, slice_words};
    multiply_blocked({{ones.data(), slices}, sums, product.c.at(row, 0), 1, slices, n}, {format});
  }
}

}  // namespace

std::size_t useful_threads(std::size_t m, std::size_t k, std::size_t n, std::size_t count) {
  // A few microseconds of multiply-adds, about what handing work to a thread costs. Thin products wait on memory.
  constexpr double kWorkPerThread = 200'000;
  const auto at_least = [](std::size_t size) { return static_cast<double>(std::max<std::size_t>(size, 8)); };
  const double wanted = static_cast<double>(count) * at_least(m) * at_least(k) * at_least(n) / kWorkPerThread;
  if (wanted < 2) return 1;
  const auto allowed =
      std::min<std::size_t>(tbb::this_task_arena::max_concurrency(),
                            tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism));
  return static_cast<std::size_t>(std::min(wanted, static_cast<double>(allowed)));
}

void run_in_parallel(std::size_t parts, const std::function<void(std::size_t)>& part) {
  // Isolated, so that a caller's cancelled task group cannot leave c half written.
  tbb::task_group_context context(tbb::task_group_context::isolated);
  tbb::parallel_for(std::size_t{0}, parts, part, tbb::static_partitioner(), context);
}

void for_each_rectangle(std::size_t m, std::size_t k, std::size_t n, std::size_t threads,
                        const std::function<void(Range, Range)>& part) {
  for_each_rectangle({m, k, n}, choose_grid({m, k, n}, threads, false), part);
}

void multiply_on_this_thread(const Product& product, Format format) {
  if (format == Format::float32) return multiply_blocked(product, {format});
  const Encoding encoding = guess_encoding(product);
  if (is_narrow(encoding.format) || product.accumulate) return multiply_blocked(product, encoding);
  multiply_strassen(product, encoding);
}

void multiply_on_threads(const Product& product, Format format, std::size_t threads) {
  if (threads == 1) return multiply_on_this_thread(product, format);
  const Sizes sizes{product.m, product.k, product.n};
  const Grid grid = choose_grid(sizes, threads, true);
  if (grid.slices > 1) return multiply_slices(product, format, grid.slices);
  for_each_rectangle(sizes, grid,
                     [&](Range rows, Range cols) { multiply_on_this_thread(product.rows(rows).cols(cols), format); });
}

}  // namespace stridescope::kernels::cpu
