// A kernel's machine instructions, reduced to what the time model needs and tied to the PTX that the engine counts.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "analysis/gpu/cost/price.hpp"
#include "device/gpu.hpp"
#include "engine/kernel.hpp"
#include "toolchain/nvidia/machine_code.hpp"

namespace stridescope::analysis {

inline constexpr std::uint32_t kNone = ~0U;

// Where a step's result comes from, which decides how long it takes.
enum class Unit : std::uint8_t {
  arithmetic,
  access,  // Performs the access of its PTX site.
  spill,   // An access to local memory that the PTX does not make.
  parameter,
  special,
  shuffle,
  reduction,
  match,
  texture,
  barrier,
  mbarrier,
  fence,
  copy_group,  // Stands for the asynchronous copies before it.
};

struct Step {
  static constexpr std::uint8_t kNoScoreboard = 0xff;
  static constexpr unsigned kScoreboards = 16;

  std::uint32_t site = 0;
  device::Pipe pipe = device::Pipe::other;
  Unit unit = Unit::arithmetic;
  std::uint8_t slots = 1;  // In its pipe.
  std::uint8_t width = 0;  // Of an access, for each lane.
  bool stores = false;
  LocalKind local = LocalKind::none;  // Of a spill.
  // As in toolchain::Instruction.
  std::uint8_t stall = 1, result_scoreboard = kNoScoreboard, operand_scoreboard = kNoScoreboard;
  std::uint16_t waits = 0;
  const toolchain::Instruction* instruction = nullptr;  // Null without machine code.
  float flops = 0;                                      // For each lane. A matrix instruction's integers count too.
  device::MatrixType matrix_type = device::MatrixType::half;
  bool by_warpgroup = false, has_eight_rows = false;
  bool converts_double = false;
  // How often it executes each time that its block does. Only an edit makes this more or less than 1, and the copies
  // are independent of each other.
  float copies = 1;
};

// A basic block of machine code.
struct MachineBlock {
  std::uint32_t first_step = 0, end_step = 0;
  std::uint32_t loop = kNone;       // The innermost one that holds it.
  std::uint32_t dominator = kNone;  // The last run that every path to it passes.
  bool jumps = false;               // It usually ends in a taken branch.
  // The copies whose count it takes: the largest of them.
  std::vector<std::uint32_t> copies;
  std::uint32_t retried_site = kNone;  // It is a compare-and-swap loop that stands for this atomic.
};

struct Loop {
  std::uint32_t header = 0;
  std::uint32_t parent = kNone;
  std::uint32_t last_run = 0;
  bool innermost = true;
};

// How many times over one PTX basic block lies in one loop of the machine code, or outside its loops.
struct Copies {
  std::uint32_t basic_block = 0;
  double count = 1;
  bool loops = false;  // It is an unrolled form of the block's own loop, and not a remainder.
};

// The PTX blocks that a loop is entered from and left for.
struct PtxLoop {
  std::uint32_t header = 0, latch = 0;
  std::vector<std::uint32_t> entries, exits;
};

// What ptxas made of one PTX access.
struct SiteCode {
  std::vector<std::uint32_t> accesses;  // Steps. None if it was merged into another, or needs no instruction.
  bool bypasses_l1 = false;
  bool combines_lanes = false;  // Lanes on one address make one atomic.
  bool is_float = false;
  bool retries = false;
  bool has_one_address = false;  // Of an atomic: every thread names the same variable.
  bool on_data = false;          // As in Dataflow::work_on_data.
};

struct Schedule {
  std::vector<Step> steps;
  std::vector<MachineBlock> runs;  // In the order of the code. Those that never execute are left out.
  std::vector<std::uint32_t> run_of_step;
  std::vector<Loop> loops;
  std::vector<Copies> copies;  // Sorted by block, then with the most unrolled loop first.
  std::vector<PtxLoop> ptx_loops;
  std::vector<std::uint32_t> ptx_loop_of_block;
  std::uint32_t entry_block = 0;
  std::vector<SiteCode> sites;
  std::vector<std::shared_ptr<const toolchain::MachineCode>> code;  // By unit; owns the instructions.
};

// Fills in run_of_step, and each site's accesses.
void index_steps(Schedule& schedule);

// The trips of a loop's mean visit. Where that is not whole, visits differ.
double trips_of(const PtxLoop& loop, const Counters& counters);

// How often warps executed each run, from how often they executed each PTX block.
std::vector<double> run_executions(const Schedule& schedule, const Counters& counters);

}  // namespace stridescope::analysis
