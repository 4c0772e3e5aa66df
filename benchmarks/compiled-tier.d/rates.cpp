// rates PTX THREADS [NAME...] runs the kernels of kernels.cu in the engine alone, interpreted and compiled.
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cmath>
#include <ctime>
#include <random>

#include "engine/launch.hpp"
#include "engine/module.hpp"
#include "support/files.hpp"

namespace stridescope::engine {
namespace {

struct Workload {
  std::string_view name;
  Dim3 grid, block;
  std::uint64_t n;
};

constexpr std::uint32_t kElements = 1 << 22;
// Compiled launches do their work this many times over, so that they last some milliseconds on many cores too.
constexpr std::uint32_t kLayers = 8;
constexpr Workload kWorkloads[] = {
    {"saxpy", {kElements / 256}, {256}, kElements},
    {"stencil", {64, 256}, {32, 8}, 2048},
    {"transpose", {64, 64}, {32, 8}, 2048},
    {"naive_product", {30, 30}, {16, 16}, 480},
    {"strided_product", {15, 60}, {32, 8}, 480},
    {"tiled_product", {32, 32}, {16, 16}, 512},
    {"register_product", {16, 2}, {256}, 2048},
    {"wmma_product", {8, 8}, {128, 4}, 512},
    {"tree_sum", {kElements / 256}, {256}, 0},
    {"softmax", {512}, {256}, 1024},
    {"bodies", {128}, {128}, 1024},
    {"mandelbrot", {16, 64}, {32, 8}, 512},
    {"hashes", {512}, {256}, 512},
    {"sparse_rows", {2048}, {256}, 1 << 16},
    {"neighbours", {256}, {256}, 1 << 16},
    {"shared_histogram", {512}, {256}, kElements},
    {"scattered_atomics", {kElements / 256}, {256}, 1 << 16},
    {"tickets", {kElements / 256}, {256}, 0},
};

// Processor time with one thread, which a busy machine disturbs less, and otherwise elapsed time.
double now(unsigned threads) {
  if (threads == 1) return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double seconds_of_compilers() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         1e-6 * static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

struct Timing {
  double seconds = INFINITY, instructions = 0, compiled_share = 0;
};

Timing best_of(unsigned runs, const Launch& launch) {
  Timing timing;
  for (unsigned i = 0; i < runs; ++i) {
    const double start = now(launch.threads);
    const Outcome outcome = run(launch, {});
    timing = {std::min(timing.seconds, now(launch.threads) - start)};
    if (!outcome.faults.empty() || !outcome.compiler_error.empty())
      throw std::runtime_error(launch.kernel->symbol + " failed. " + outcome.compiler_error);
    for (std::size_t block = 0; block < outcome.counts.size(); ++block) {
      const BasicBlock& sites = launch.kernel->basic_blocks[block];
      timing.instructions +=
          static_cast<double>(outcome.counts[block].executions * (sites.end_site - sites.first_site));
    }
    timing.compiled_share = static_cast<double>(outcome.compiled_instructions) / timing.instructions;
  }
  return timing;
}

void measure(const std::string& ptx, unsigned threads, std::span<char* const> names) {
  DeviceMemory memory(1ULL << 32);
  Module module({read_file(ptx)}, memory, {});
  std::mt19937 random(1);
  std::vector<float> values(kElements);
  // Both halves of each are modest as half-precision numbers too.
  for (float& value : values)
    value = std::bit_cast<float>(std::bit_cast<std::uint32_t>(static_cast<float>(random() >> 8) * 0x1p-24F) & ~0x4000U);
  std::array<std::uint64_t, 4> arguments{};
  for (unsigned i = 0; i < 3; ++i) {
    Allocation& buffer = *memory.allocate(kElements * sizeof(float), MemoryKind::device);
    DeviceMemory::write(buffer, 0, std::as_bytes(std::span(values)));
    arguments[i] = buffer.address;
  }
  fmt::print("{:<18}{:>12}{:>10}{:>8}{:>12}{:>14}{:>11}\n", "M instructions/s", "interpreted", "compiled", "gain",
             "launch, ms", "compiling, s", "compiled");
  double logarithms = 0, count = 0;
  for (const Workload& workload : kWorkloads) {
    if (!names.empty() && std::ranges::find(names, workload.name) == names.end()) continue;
    arguments[3] = workload.n;
    Launch launch{.kernel = module.kernel(workload.name),
                  .memory = &memory,
                  .grid = workload.grid,
                  .block = workload.block,
                  .arguments = std::as_bytes(std::span(arguments)),
                  .sms = 132,
                  .blocks_per_sm = 4,
                  .threads = threads,
                  .check_definedness = false};
    const Timing interpreted = best_of(1, launch);
    launch.grid.z = kLayers;
    launch.expected_instructions = 1;
    launch.waits_for_compiler = true;
    const double before = seconds_of_compilers();
    const Timing compiled = best_of(threads == 1 ? 2 : 5, launch);
    const double rate = compiled.instructions / compiled.seconds / 1e6;
    fmt::print("{:<18}{:12.0f}{:10.0f}{:7.1f}x{:12.2f}{:14.2f}{:10.1f}%\n", workload.name,
               interpreted.instructions / interpreted.seconds / 1e6, rate,
               kLayers * interpreted.seconds / compiled.seconds, 1e3 * compiled.seconds,
               seconds_of_compilers() - before, 100 * compiled.compiled_share);
    logarithms += std::log(rate);
    ++count;
  }
  fmt::print("{:<30}{:10.0f}\n", "geometric mean", std::exp(logarithms / count));
}

}  // namespace
}  // namespace stridescope::engine

int main(int count, char** arguments) try {
  if (count < 3) throw std::runtime_error("usage: rates PTX THREADS [NAME...]");
  stridescope::engine::measure(arguments[1], std::stoul(arguments[2]), {arguments + 3, arguments + count});
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
