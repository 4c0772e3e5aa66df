// A GPU as devices/*.toml describes it. Sizes are bytes; times are SM cycles unless their name says otherwise.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "device/fields.hpp"
#include "device/host_costs.hpp"
#include "support/dim3.hpp"

namespace stridescope::device {

enum class Vendor : std::uint8_t { nvidia, amd };

// The execution units that instructions compete for.
enum class Pipe : std::uint8_t {
  fp32,
  multiply,  // Integer multiplication, on half of the fp32 lanes.
  alu,       // Integer addition, logic, shifts, comparison and selection.
  fp16,
  fp64,
  special,  // Transcendentals, bit counts and most conversions.
  tensor,
  uniform,  // Scalar arithmetic, once for a warp.
  branch,
  memory,    // Every access that passes through L1 or shared memory, and shuffles.
  constant,  // Constant loads with an address in a register, and barriers.
  other,
};
inline constexpr std::size_t kPipes = static_cast<std::size_t>(Pipe::other) + 1;

// What a matrix instruction multiplies.
enum class MatrixType : std::uint8_t {
  half,      // Halves or bfloat16, summed in floats.
  half_sum,  // Halves, summed in halves.
  tf32,
  byte,  // 8-bit integers or floats.
  fp64,
};
inline constexpr std::size_t kMatrixTypes = static_cast<std::size_t>(MatrixType::fp64) + 1;

struct Gpu {
  std::string name;     // "h100"
  std::string product;  // "NVIDIA H100 80GB HBM3"
  Vendor vendor = Vendor::nvidia;
  std::string target;      // What compilers call it: "sm_90" or "gfx90a".
  bool validated = false;  // Whether the model's figures were compared with this card's.
  std::uint32_t compute_major = 0, compute_minor = 0;
  std::uint32_t warp_width = 32;
  std::uint32_t sms = 1;  // On AMD, compute units (CDNA) or work-group processors (RDNA).
  double clock_mhz = 0;

  // What a launch may ask for.
  struct Limits {
    std::uint32_t threads_per_block = 0;
    Dim3 block, grid;
    std::uint32_t registers_per_thread = 0, registers_per_block = 0;
    std::uint32_t shared_per_block = 0, shared_per_block_optin = 0;
    std::uint32_t constant_bytes = 0;
  } limits;

  // What resident blocks share.
  struct Sm {
    std::uint32_t warps = 0, blocks = 0, barriers = 0;
    std::uint32_t partitions = 0;        // Each has a warp scheduler and an equal part of the registers.
    std::uint32_t registers = 0;         // 32-bit, over all partitions and lanes.
    std::uint32_t register_granule = 0;  // For a warp, over all its lanes.
    std::uint32_t least_registers = 0;   // A thread gets these even if it needs fewer.
    std::uint32_t scalar_registers = 0;  // For each partition; 0 if they never run out.
    std::uint32_t shared_bytes = 0, shared_granule = 0;
    std::uint32_t shared_reserved = 0;     // For each block.
    std::vector<std::uint32_t> carveouts;  // The sizes that shared memory can take out of L1; empty if it is separate.
    std::uint32_t banks = 0;
    bool pairs_lanes = false;  // A wide shared load serves twice the lanes if they come in equal pairs.
  } sm;

  struct L1 {
    std::uint32_t bytes = 0;        // With the carve-out.
    std::uint32_t fetch_bytes = 0;  // What a miss brings in.
    std::uint32_t tag_banks = 0;    // Each looks up one line a cycle.
    std::uint32_t write_buffer_lines = 0;
    double fill_bytes_per_cycle = 0, write_bytes_per_cycle = 0;
  } l1;

  struct L2 {
    std::uint64_t bytes = 0;
    std::uint32_t partitions = 1;  // An SM keeps copies of far data in its own.
    std::uint32_t slices = 1;
    double dirty_share = 0, partial_share = 0;  // How much of it may hold dirty, and partly written, lines.
    double read_gb_per_s = 0;
    // What occupies a slice. A request is one warp's access to one line; a write also pays for each sector.
    double read_request_ns = 0, write_request_ns = 0, full_sector_ns = 0, partial_sector_ns = 0;
    double atomic_ns = 0;        // For each pass over a sector.
    double float_atomic_ns = 0;  // From one floating-point pass until the next on the same sector.
  } l2;

  struct Dram {
    std::uint64_t bytes = 0;
    double clock_mhz = 0;
    std::uint32_t bus_bits = 0;
    bool ecc = false;
    std::uint32_t fetch_bytes = 0;
    double read_gb_per_s = 0, write_gb_per_s = 0;
    double activations_per_ns = 0;  // Transfers that each open another page.
  } dram;

  struct Constant {
    bool serializes = true;  // Otherwise lanes that differ read it as global memory.
    std::uint32_t cache_bytes = 0;
    double cycles_per_address = 0, miss_cycles = 0;
    double replay_latency = 0, miss_latency = 0;
  } constant;

  // From issue to use, on an idle device.
  struct Latency {
    double arithmetic = 0, fp64 = 0, special = 0, shuffle = 0, branch = 0, barrier = 0, fence = 0;
    double shared = 0, constant = 0, l1 = 0, l2 = 0, dram = 0;  // DRAM's is the mean over the partitions.
    double far = 0;                                             // What crossing to the other partition adds.
    double sector = 0;  // What a load's second, third and fourth sectors each add.
  } latency;

  // Lanes that each pipe of an SM takes in a cycle.
  std::array<double, kPipes> lanes_per_cycle{};

  struct Tensor {
    std::array<double, kMatrixTypes> multiply_adds{};  // Of an SM in a cycle, by the instructions of single warps.
    double warpgroup_gain = 1;                         // How much faster the instructions of four warps are.
    bool pads_rows = false;                            // A product of 8 rows takes as long as one of 16.
    double clock_mhz = 0;                              // Of the SMs, during a kernel that uses the tensor cores.
  } tensor;

  struct Dispatch {
    double launch_ns = 0;      // The duration of an empty kernel.
    double block_ns = 0;       // Between two blocks, over the whole device.
    double block_cycles = 0;   // From the end of a block until the next one runs in its place.
    double queue_gap_ns = 0;   // Between two kernels of a stream.
    double host_gb_per_s = 0;  // Copies to and from the host.
  } dispatch;

  HostCosts host;

  // Absent before compute capability 9.0.
  struct Clusters {
    std::uint32_t largest = 1;          // In blocks.
    std::uint32_t blocks_per_sm = 0;    // Of clusters.
    std::vector<std::uint32_t> groups;  // The SMs that can share a cluster. Any others hold only clusters of 2.
  } clusters;

  // Bulk copies and wgmma.
  struct Async {
    double copy_latency = 0;     // From a copy's issue until a waiting warp runs, if L2 holds its one row.
    double issue_cycles = 0;     // For which a copy keeps the thread that issues it.
    double row_cycles = 0;       // The copy engine's time for each row, and for each 128 bytes of a longer one.
    double product_latency = 0;  // What a wait for a wgmma adds to its turn in the tensor cores.
    double handover_cycles = 0;  // From an arrival at an mbarrier until a waiting warp runs.
    double cluster_barrier_cycles = 0;
    double test_cycles = 0;  // Of a wait for a phase that is complete.
  } async;

  // How many clusters of `size` blocks it holds, if an SM has room for `blocks_per_sm` of those.
  std::uint32_t resident_clusters(std::uint32_t size, std::uint32_t blocks_per_sm) const;
  double clock_ghz() const { return clock_mhz / 1000; }
};

// Throws Error, naming the field, for a file that does not describe a GPU.
Gpu read_gpu(Fields& fields);
Gpu load_gpu(const std::filesystem::path& file);

}  // namespace stridescope::device
