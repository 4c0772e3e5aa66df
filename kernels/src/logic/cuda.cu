// The CUDA back end's host side: chooses the shape of a block, and moves data.
#include <algorithm>
#include <optional>

#include "cuda_check.hpp"
#include "logic/cuda_kernel.cuh"
#include "stridescope/kernels/logic_cuda.hpp"

namespace stridescope::kernels {
namespace logic {
namespace {

using cuda::check;

constexpr std::uint32_t kFullTeam = 8, kWarp = 32;
constexpr std::size_t kMaxScratchBytes = std::size_t{2} << 30;

constexpr std::size_t divide_up(std::size_t a, std::size_t b) { return (a + b - 1) / b; }

// Device memory that grows on demand.
class DeviceBuffer {
 public:
  template <class T>
  T* reserve(std::size_t count) {
    if (count * sizeof(T) > bytes_) {
      data_.reset();
      bytes_ = 0;
      void* data = nullptr;
      check(cudaMalloc(&data, count * sizeof(T)));
      data_.reset(data);
      bytes_ = count * sizeof(T);
    }
    return static_cast<T*>(data_.get());
  }

  template <class T>
  T* upload(const T* values, std::size_t count, cudaStream_t stream) {
    T* data = reserve<T>(count);
    if (count > 0) check(cudaMemcpyAsync(data, values, count * sizeof(T), cudaMemcpyHostToDevice, stream));
    return data;
  }

 private:
  std::unique_ptr<void, cudaError_t (*)(void*)> data_{nullptr, cudaFree};
  std::size_t bytes_ = 0;
};

struct Plan {
  Program program;
  std::uint32_t teams = 0, team_size = kFullTeam;
  std::size_t tiles = 0, blocks = 0, shared_bytes = 0;  // No shared bytes: the rows are in global memory.
  double cycles = 0;                                    // An estimate, of the GPU's cycles for one of the circuit's.

  auto kernel() const { return shared_bytes > 0 ? simulate_tiles<true> : simulate_tiles<false>; }
  std::uint32_t threads() const { return teams * team_size; }
  std::size_t tile_bytes() const { return std::size_t{program.rows} * team_size * sizeof(uint4); }
};

// A step takes a latency, which other blocks on the SM can hide, and some cycles of the SM for each warp.
// The figures are rough ones for an H100. They only choose between shapes, which all give the same results.
double estimate_cycles(const Plan& plan, std::size_t sms, std::size_t blocks_per_sm) {
  constexpr double kStepLatency = 300, kCyclesPerWarp = 25, kConflictPenalty = 1.15, kGlobalPenalty = 4;
  const Program& program = plan.program;
  const std::size_t steps = program.logic.step_sizes.size() + program.commit.step_sizes.size() +
                            divide_up(program.inputs.size(), plan.teams) +
                            divide_up(program.outputs.size(), std::min(plan.teams, kSignatureTap));
  const double busy = kCyclesPerWarp * divide_up(plan.threads(), kWarp), tiles_per_sm = divide_up(plan.tiles, sms);
  const double waves = divide_up(plan.tiles, sms * blocks_per_sm);
  const double penalty = plan.shared_bytes == 0 ? kGlobalPenalty : plan.team_size < kFullTeam ? kConflictPenalty : 1;
  return steps * std::max(waves * (kStepLatency + busy), tiles_per_sm * busy) * penalty;
}

// Teams shrink until the rows fit in shared memory. If even one thread's do not, full teams work in global memory.
std::optional<Plan> make_plan(const Netlist& netlist, std::size_t words, std::uint32_t teams, std::uint32_t team_size) {
  const int shared_limit = cuda::device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  const int sms = cuda::device_attribute(cudaDevAttrMultiProcessorCount);
  Plan plan{schedule(netlist, teams), teams, team_size};
  while (plan.tile_bytes() > static_cast<std::size_t>(shared_limit)) plan.team_size /= 2;
  plan.shared_bytes = plan.tile_bytes();
  if (plan.team_size == 0) plan.team_size = kFullTeam;
  if (plan.threads() > kMaxThreads) return std::nullopt;

  int blocks_per_sm = 0;
  check(cudaFuncSetAttribute(simulate_tiles<true>, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_limit));
  check(
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_per_sm, plan.kernel(), plan.threads(), plan.shared_bytes));
  plan.tiles = plan.blocks = divide_up(words, plan.team_size * kThreadWords);
  if (plan.shared_bytes == 0) {
    plan.blocks =
        std::min<std::size_t>({plan.tiles, std::size_t(sms) * blocks_per_sm, kMaxScratchBytes / plan.tile_bytes()});
  }
  plan.cycles = estimate_cycles(plan, sms, blocks_per_sm);
  return plan;
}

// Half teams meet some bank conflicts, but twice as many of their blocks fit on an SM.
Plan choose_plan(const Netlist& netlist, std::size_t words) {
  std::optional<Plan> best;
  for (std::uint32_t size : {kFullTeam, kFullTeam / 2}) {
    for (std::uint32_t teams = kWarp / size; auto plan = make_plan(netlist, words, teams, size); teams *= 2) {
      if (!best || plan->cycles < best->cycles) best = std::move(plan);
    }
  }
  return std::move(best).value();
}

std::vector<PackedCell> pack_cells(const Plan& plan) {
  const std::uint32_t row_bytes = plan.team_size * sizeof(uint4);
  std::vector<PackedCell> packed;
  for (const Phase* phase : {&plan.program.logic, &plan.program.commit}) {
    const Cell* cell = phase->cells.data();
    for (std::uint32_t size : phase->step_sizes) {
      for (const Cell* end = cell + size; cell != end; ++cell) {
        packed.push_back(
            {cell->a * row_bytes, cell->b * row_bytes, cell->c * row_bytes, cell->result << 8 | cell->table});
      }
      packed.resize(packed.size() + plan.teams - size);
    }
  }
  packed.resize(packed.size() + plan.teams);
  return packed;
}

class CudaSimulator : public LogicSimulator {
 public:
  CudaSimulator(const Circuit& circuit, std::size_t stimuli, std::span<const Literal> probes, cudaStream_t stream)
      : LogicSimulator(circuit, stimuli, probes), stream_(stream) {
    const Netlist netlist = make_netlist(circuit, probes);
    plan_ = choose_plan(netlist, words());
    const Program& program = plan_.program;
    const auto size = [](const auto& list) { return static_cast<std::uint32_t>(list.size()); };
    device_ = {
        .cells = keep(pack_cells(plan_)),
        .inputs = keep(program.inputs),
        .outputs = keep(program.outputs),
        .probes = keep(program.probes),
        .logic_steps = size(program.logic.step_sizes),
        .commit_steps = size(program.commit.step_sizes),
        .read_inputs = size(program.inputs),
        .input_count = program.input_count,
        .output_count = size(program.outputs),
        .probe_count = size(program.probes),
        .state_rows = program.state_rows,
        .rows = program.rows,
        .team_size = plan_.team_size,
        .tiles = static_cast<std::uint32_t>(plan_.tiles),
        .state = reinterpret_cast<uint4*>(keep(initial_state(netlist, state_columns() * kThreadWords))),
        .scratch = scratch_.reserve<uint4>(plan_.shared_bytes > 0 ? 0 : plan_.blocks * program.rows * plan_.team_size),
    };
  }

 private:
  std::size_t state_columns() const { return plan_.tiles * plan_.team_size; }

  template <class T>
  T* keep(const std::vector<T>& values) {
    T* data = kept_.emplace_back().upload(values.data(), values.size(), stream_);
    check(cudaStreamSynchronize(stream_));
    return data;
  }

  void execute(const Job& job) override {
    Job on_device = job;
    const std::size_t row_words = job.cycles * job.words, trace_words = row_words * device_.probe_count;
    if (job.inputs) on_device.inputs = inputs_.upload(job.inputs, row_words * device_.input_count, stream_);
    if (job.held) on_device.held = held_.upload(job.held, device_.input_count, stream_);
    if (job.trace) on_device.trace = trace_.reserve<std::uint32_t>(trace_words);
    plan_.kernel()<<<plan_.blocks, plan_.threads(), plan_.shared_bytes, stream_>>>(device_, on_device);
    check(cudaGetLastError());
    if (job.trace) download(on_device.trace, {job.trace, trace_words});
    check(cudaStreamSynchronize(stream_));
  }

  void read_state_row(std::size_t row, std::span<std::uint32_t> words) const override {
    download(device_.state + row * state_columns(), words);
    check(cudaStreamSynchronize(stream_));
  }

  void download(const void* from, std::span<std::uint32_t> to) const {
    check(cudaMemcpyAsync(to.data(), from, to.size_bytes(), cudaMemcpyDeviceToHost, stream_));
  }

  cudaStream_t stream_;
  Plan plan_;
  DeviceProgram device_{};
  std::vector<DeviceBuffer> kept_;
  DeviceBuffer scratch_, inputs_, held_, trace_;
};

}  // namespace
}  // namespace logic

std::unique_ptr<LogicSimulator> cuda::make_logic_simulator(const Circuit& circuit, std::size_t stimuli,
                                                           std::span<const Literal> probes, cudaStream_t stream) {
  return std::make_unique<logic::CudaSimulator>(circuit, stimuli, probes, stream);
}

}  // namespace stridescope::kernels
