// The CUDA interpreter. A block takes a tile of stimuli through all the cycles. Its threads form teams: a team spans
// one row, 128 stimuli a thread, and the teams run the cells of a step side by side. With eight threads in a team,
// each access to a row touches every bank of shared memory once.
#pragma once

#include "logic/program.hpp"

namespace stridescope::kernels::logic {

inline constexpr unsigned kMaxThreads = 512, kThreadWords = 4;

// A cell in one load. The operands are byte offsets. Row 0 is never a result, so all zeros means that a team idles.
struct alignas(16) PackedCell {
  std::uint32_t a, b, c, result_and_table;
};

struct DeviceProgram {
  const PackedCell* cells;  // One for each team and step, and then one more step, which is only fetched.
  const InputRow* inputs;
  const SignalRow *outputs, *probes;
  std::uint32_t logic_steps, commit_steps, read_inputs, input_count, output_count, probe_count;
  std::uint32_t state_rows, rows, team_size, tiles;
  uint4* state;    // A row spans all the tiles.
  uint4* scratch;  // Each block's rows, if shared memory is too small for them.
};

class TileRunner {
 public:
  __device__ TileRunner(const DeviceProgram& program, const Job& job, uint4* rows, std::uint32_t tile)
      : program_(program),
        job_(job),
        team_(threadIdx.x / program.team_size),
        teams_(blockDim.x / program.team_size),
        column_(tile * program.team_size + threadIdx.x % program.team_size),
        rows_(rows + threadIdx.x % program.team_size) {}

  __device__ void run() {
    for (std::uint32_t i = team_; i < program_.state_rows; i += teams_) row(i) = state(i);
    std::uint32_t ring = job_.first_ring_row;
    for (std::size_t cycle = 0; cycle < job_.cycles; ++cycle) {
      next_ = program_.cells + team_;
      fetched_ = *next_;
      job_.inputs ? load_inputs(cycle) : make_inputs(cycle);
      __syncthreads();
      run_steps(program_.logic_steps);
      if (job_.trace) record_probes(cycle);
      ring = sign_outputs(ring);
      run_steps(program_.commit_steps);
    }
    for (std::uint32_t i = team_; i < program_.state_rows; i += teams_) state(i) = row(i);
    __syncthreads();
  }

 private:
  __device__ uint4& row(std::uint32_t index) const { return rows_[index * program_.team_size]; }

  __device__ uint4 row_at(std::uint32_t offset) const {
    return *reinterpret_cast<const uint4*>(reinterpret_cast<const char*>(rows_) + offset);
  }

  __device__ uint4& state(std::size_t index) const {
    return program_.state[index * program_.tiles * program_.team_size + column_];
  }

  __device__ std::size_t word(unsigned i) const { return column_ * kThreadWords + i; }

  __device__ void load_inputs(std::size_t cycle) const {
    for (std::uint32_t i = team_; i < program_.read_inputs; i += teams_) {
      const auto [input, index] = program_.inputs[i];
      const std::uint32_t* from = job_.inputs + (cycle * program_.input_count + input) * job_.words;
      const auto load = [&](unsigned j) { return word(j) < job_.words ? from[word(j)] : 0; };
      row(index) = {load(0), load(1), load(2), load(3)};
    }
  }

  __device__ void make_inputs(std::size_t cycle) const {
    const std::uint64_t key = cycle_key(job_.seed_key, job_.first_cycle + cycle);
    for (std::uint32_t i = team_; i < program_.read_inputs; i += teams_) {
      const auto [input, index] = program_.inputs[i];
      const std::uint32_t held = job_.held ? job_.held[input] : kNotHeld;
      const auto make = [&](unsigned j) { return held == kNotHeld ? random_word(key, input, word(j)) : -held; };
      row(index) = {make(0), make(1), make(2), make(3)};
    }
  }

  // Each step's cell is fetched during the step before.
  __device__ void run_steps(std::uint32_t count) {
    for (std::uint32_t step = 0; step < count; ++step) {
      const PackedCell cell = fetched_;
      next_ += teams_;
      fetched_ = *next_;
      const std::uint32_t table = cell.result_and_table;
      uint4 value;
      if (table != 0) {
        const uint4 a = row_at(cell.a), b = row_at(cell.b), c = row_at(cell.c);
        value = {apply_table(table, a.x, b.x, c.x), apply_table(table, a.y, b.y, c.y),
                 apply_table(table, a.z, b.z, c.z), apply_table(table, a.w, b.w, c.w)};
      }
      __syncthreads();
      if (table != 0) row(cell.result_and_table >> 8) = value;
      __syncthreads();
    }
  }

  __device__ void record_probes(std::size_t cycle) const {
    for (std::uint32_t i = team_; i < program_.probe_count; i += teams_) {
      const auto [index, flip] = program_.probes[i];
      const uint4 value = row(index);
      const std::uint32_t words[] = {value.x, value.y, value.z, value.w};
      std::uint32_t* to = job_.trace + (cycle * program_.probe_count + i) * job_.words;
      for (unsigned j = 0; j < kThreadWords; ++j) {
        if (word(j) < job_.words) to[word(j)] = words[j] ^ flip;
      }
    }
    __syncthreads();
  }

  // Terms closer together than the tap do not read each other's rows, so that many are made at once.
  __device__ std::uint32_t sign_outputs(std::uint32_t ring) const {
    for (std::uint32_t first = 0, count; first < program_.output_count; first += count) {
      count = std::min({teams_, +kSignatureTap, program_.output_count - first});
      if (team_ < count) {
        const auto [index, flip] = program_.outputs[first + team_];
        const std::uint32_t term = ring_row(ring, team_);
        const uint4 bit = row(index), tap = row(ring_row(term, kSignatureTap)), old = row(term);
        row(term) = {bit.x ^ flip ^ tap.x ^ old.x, bit.y ^ flip ^ tap.y ^ old.y, bit.z ^ flip ^ tap.z ^ old.z,
                     bit.w ^ flip ^ tap.w ^ old.w};
      }
      ring = ring_row(ring, count);
      __syncthreads();
    }
    return ring;
  }

  const DeviceProgram& program_;
  const Job& job_;
  const std::uint32_t team_, teams_, column_;
  uint4* const rows_;
  const PackedCell* next_ = nullptr;
  PackedCell fetched_{};
};

template <bool InSharedMemory>
__global__ void __launch_bounds__(kMaxThreads) simulate_tiles(DeviceProgram program, Job job) {
  extern __shared__ uint4 shared_rows[];
  uint4* const rows =
      InSharedMemory ? shared_rows : program.scratch + std::size_t{blockIdx.x} * program.rows * program.team_size;
  for (std::uint32_t tile = blockIdx.x; tile < program.tiles; tile += gridDim.x) {
    TileRunner(program, job, rows, tile).run();
  }
}

}  // namespace stridescope::kernels::logic
