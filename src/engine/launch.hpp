#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/events.hpp"

namespace stridescope::engine {

class Textures;

// Takes the launches that a kernel makes. It is called in a round's second phase.
class ChildLaunches {
 public:
  struct Request {
    std::uint64_t function = 0;  // As Module::kernel_at reads it.
    Dim3 grid, block;
    std::uint32_t shared_bytes = 0;
  };

  virtual ~ChildLaunches() = default;
  // Returns device memory for the arguments, or 0 if the launch cannot be made.
  virtual std::uint64_t prepare(const Request& request) = 0;
  // Returns CUDA's status, which is also the thread's last error from then on.
  virtual std::uint32_t submit(std::uint64_t arguments, std::uint64_t stream, std::uint64_t thread) = 0;
  virtual std::uint32_t last_error(std::uint64_t thread, bool clears) = 0;
};

enum class LaunchControl : std::uint8_t {
  proceed,
  drain,  // The resident blocks finish, and no others start.
  stop,
};

struct LaunchProgress {
  std::uint64_t blocks = 0;        // Finished ones.
  std::uint64_t instructions = 0;  // By warps.
};

// Why a launch offers to let others run.
enum class Pause : std::uint8_t {
  busy,           // Some threads poll, and others work.
  stalled,        // All threads wait.
  still_stalled,  // And nothing has changed since it last said so.
};

// What the clocks in a kernel count for an instruction whose result another needs, in cycles.
struct ClockLatencies {
  std::uint32_t arithmetic = 4, shared = 23, global = 285;
};

struct Launch {
  const Kernel* kernel = nullptr;
  DeviceMemory* memory = nullptr;
  const Textures* textures = nullptr;
  ChildLaunches* children = nullptr;  // A dry run launches none.
  Dim3 grid, block;
  std::optional<Dim3> cluster;  // It divides the grid.
  std::uint32_t dynamic_shared_bytes = 0;
  std::span<const std::byte> arguments;  // Laid out as Kernel::parameters says.
  // Parts of the dynamic shared memory that are objects of their own, as OpenCL's __local arguments are.
  std::vector<Variable> shared_arguments;
  // What the pointer at an offset in the arguments may reach, where that is less than its allocation.
  std::map<std::uint32_t, Region> argument_regions;

  std::uint32_t sms = 1;
  std::uint32_t blocks_per_sm = 1;
  std::uint32_t resident_clusters = ~0U;  // The most that the device holds at once.
  unsigned threads = 1;                   // Host threads.
  bool check_definedness = true;
  std::uint32_t stack_limit = ~0U;  // What recursion may add to a thread's stack.
  std::uint64_t start_ns = 0;       // What %globaltimer reads as the launch begins.
  double clock_ghz = 1;
  ClockLatencies latencies;
  // Called between rounds, unless writes are undone. If it is absent or returns false, a stalled launch is deadlocked
  // and a busy one is stopped.
  std::function<bool(Pause)> park;
  bool parks_when_busy = false;
  LaunchObserver* onlooker = nullptr;  // For whoever makes the observers to add to them.

  // What %envreg0 to %envreg31 read: the driver's way to pass values that are not arguments.
  std::vector<std::uint32_t> environment;
  // Called between rounds, many times a second.
  std::function<LaunchControl(const LaunchProgress&)> progress;

  // The blocks that run, as they are dealt out, in whole clusters. All of the grid, if there is no list.
  std::optional<std::vector<std::uint64_t>> blocks;
  // If not, this is a dry run: memory is put back when it ends, and it prints nothing and launches nothing.
  bool keeps_writes = true;
  std::uint64_t instruction_limit = 0;  // If set, it stops, unfinished, soon after this many warp instructions.
  // If set, a counted loop of a dry run makes about this many turns and leaves out the rest.
  std::uint32_t loop_turns = 0;
  // Which dimension the kernel reads when it asks for x, y and z of a thread's or block's index or size.
  std::array<std::uint8_t, 3> dimensions{0, 1, 2};
  // The unobserved work that this kernel has had, this launch included. It tells whether compiling it would pay.
  std::uint64_t expected_instructions = 0;
  bool waits_for_compiler = false;  // Otherwise it is interpreted until the compiled code is there.

  std::uint32_t cluster_size() const { return cluster ? static_cast<std::uint32_t>(cluster->count()) : 1; }
  // Clusters are numbered as blocks are, and so are the blocks within one.
  std::uint64_t cluster_of(std::uint64_t block_index) const;
  std::uint64_t block_in_cluster(std::uint64_t index, std::uint32_t rank) const;
  std::uint64_t blocks_to_run() const { return blocks ? blocks->size() : grid.count(); }
};

struct ThreadId {
  std::uint64_t block = 0;
  std::uint32_t thread = 0;

  auto operator<=>(const ThreadId&) const = default;
};

// What an instruction may be given that ends its launch on a card.
enum class OperandField : std::uint8_t {
  copy_size,
  copy_address,
  tile_address,
  map_address,
  map_contents,
  map_rank,
  map_mode,
  first_coordinate,
  store_coordinate,
  reduction,
  cluster_rank,
  mbarrier_block,
  descriptor_a,
  descriptor_b,
  warpgroup,
};

// What the current phase of an mbarrier still lacks.
struct MbarrierState {
  std::uint32_t missing_arrivals = 0, expected_arrivals = 0;
  std::int32_t missing_bytes = 0;
  std::uint32_t parity = 0;
};

// Something wrong that execution itself meets: one entry for each kind and site, with its first example.
struct Fault {
  enum class Kind : std::uint8_t {
    out_of_bounds,
    misaligned,
    use_after_free,
    uninitialized_read,
    barrier_divergence,
    // A barrier went on without threads that had exited, which is right if they returned early. The related site is
    // the branch at which they left.
    barrier_skipped,
    forbidden_access,  // To a region that may only be read, or only be written. It takes effect.
    absent_lane,       // A shuffle's result from the lane `offset`, which took no part, was used.
    invalid_operand,   // `offset` is the field's value.
    deadlock,          // One for each site on which threads wait.
  };

  Kind kind = Kind::out_of_bounds;
  std::uint32_t site = 0;
  std::optional<std::uint32_t> related_site;  // Where an undefined value was used, or where the other threads were.
  std::uint64_t count = 0;                    // Lanes.
  ThreadId thread;
  Space space = Space::generic;
  std::uint64_t address = 0;
  // The object that the pointer came from: an allocation, a variable, or neither for a wild pointer.
  const Allocation* allocation = nullptr;
  const Variable* variable = nullptr;
  std::int64_t offset = 0;  // From that object's start.
  std::uint64_t object_size = 0;
  const Region* region = nullptr;  // If set, the object is this part of the allocation.
  std::uint32_t width = 0;         // If the access is wider than its site says.
  OperandField field{};
  std::optional<MbarrierState> mbarrier;  // For which threads wait.
  bool worked_on = false;                 // Threads that skipped a barrier made stores that come after it.
};

struct BasicBlockCount {
  std::uint64_t executions = 0;  // By warps.
  std::uint64_t lanes = 0;       // Active ones, summed over the executions.
  std::uint64_t divergent = 0;   // Executions whose closing branch split the warp.
  // A block of the grid that executed it, if that is known.
  std::optional<std::uint64_t> witness;
};

// An allocation that a launch used.
struct Touch {
  Allocation* allocation = nullptr;
  bool read = false, written = false;
};

struct Outcome {
  enum class End : std::uint8_t {
    finished,
    assertion,
    trap,
    deadlock,
    stack_overflow,
    illegal_instruction,
    misaligned_address,
    illegal_address,
    sample_limit,
    drained,
    stopped
  };

  End end = End::finished;
  std::optional<std::uint32_t> end_site;  // Of an assertion or a trap.
  std::uint64_t longest_sleep = 0;        // Of any warp, in cycles.
  std::vector<BasicBlockCount> counts;    // For each of Kernel::basic_blocks.
  // Where Launch::loop_turns left out turns: the executions of each basic block, had they all been made.
  std::vector<double> full_executions;
  std::vector<Fault> faults;
  std::vector<Touch> touched;               // In global and constant memory, in order of creation.
  std::uint64_t compiled_instructions = 0;  // By warps, in compiled code.
  std::string compiler_error;               // Why work that should have been compiled was interpreted.
  std::string printed;                      // For stdout.
  std::string errors;                       // For stderr: failed assertions.
};

// The allocations that a launch might store to, or nothing if it might store to any.
std::optional<std::vector<const Allocation*>> writable_allocations(const Launch& launch);

// The allocations that a launch might use, or nothing if it might use any.
std::optional<std::vector<Touch>> reachable_allocations(const Launch& launch);

// Everything that runs is announced to the observers.
Outcome run(const Launch& launch, std::span<LaunchObserver* const> observers);

}  // namespace stridescope::engine
