// Probes go into a copy of the kernel's code: one at the start of each block, and one after each loop's exit test.
#include "engine/short_loops.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>
#include <limits>
#include <map>
#include <mutex>

#include "engine/interpret/executor.hpp"

namespace stridescope::engine {
namespace {

constexpr std::uint32_t kBursts = 4;
constexpr std::uint32_t kTurnsToKnowAStep = 3, kTurnsLeftAtTheEnd = 2;
constexpr std::uint64_t kNever = std::numeric_limits<std::uint64_t>::max();

using LaneValues = std::array<std::uint64_t, memory::kMaxLanes>;

struct Loop {
  std::uint32_t header = 0, latch = 0;
  std::uint32_t exits = 0;
  std::vector<SteeringRegister> registers;  // Those that a turn may hand to the next.

  bool holds(std::uint32_t block) const { return header <= block && block <= latch; }
};

// The difference between the two sides of an exit test, in the latest turns.
struct ExitTrend {
  std::array<LaneValues, kTurnsToKnowAStep> gaps{};
  std::uint64_t turn = 0, in_a_row = 0;
};

struct LoopState {
  std::uint64_t turn = 0;
  bool is_hopeless = false;
  std::vector<ExitTrend> exits;

  std::uint32_t bursts_left = 0, burst_turn = 0;
  std::uint64_t remaining = 0;  // Turns, as the burst began.
  std::uint64_t skipped = 0;    // Just before it.
  std::vector<double> executions_before, last_rates;
  std::vector<LaneValues> starts, steps;  // Of Loop::registers.
};

struct WarpState {
  std::vector<double> executions;  // By block, those that were left out included.
  std::vector<double> left_out;
  std::vector<LoopState> loops;
};

// A call also jumps to a lower block.
bool jumps_back(const Kernel& kernel, std::uint32_t from, std::uint32_t to) {
  const BasicBlock& block = kernel.basic_blocks[from];
  const bool calls = block.end_site > block.first_site && kernel.sites[block.end_site - 1].is(SiteKind::call);
  return to <= from && !calls && kernel.code->blocks[from].exit != Exit::indirect;
}

std::vector<std::uint32_t> successors_of(const CodeBlock& block) {
  if (block.exit == Exit::branch) return {block.next, block.taken};
  if (block.exit == Exit::jump || block.exit == Exit::barrier) return {block.next};
  std::vector<std::uint32_t> targets;
  targets.reserve(block.targets.size());
  for (const auto& [key, target] : block.targets) targets.push_back(target);
  return targets;
}

std::vector<Loop> find_loops(const Kernel& kernel) {
  std::map<std::uint32_t, std::uint32_t> latches;
  for (std::uint32_t block = 0; block < kernel.code->blocks.size(); ++block) {
    for (const std::uint32_t next : successors_of(kernel.code->blocks[block])) {
      if (jumps_back(kernel, block, next)) latches[next] = block;
    }
  }
  std::vector<Loop> loops;
  loops.reserve(latches.size());
  for (const auto& [header, latch] : latches) loops.push_back({header, latch});
  return loops;
}

bool compares_integers(const Op& op) {
  using enum Opcode;
  constexpr std::array kComparisons = {eq_b32, eq_b64, lt_u32, lt_u64, lt_s32, lt_s64};
  return op.unguarded == nullptr && std::ranges::find(kComparisons, op.opcode) != kComparisons.end();
}

const Op* exit_test(const CodeBlock& block) {
  for (const Op* op = block.end; block.exit == Exit::branch && op != block.begin;) {
    --op;
    if (std::ranges::count(std::span(op->r, op->writes), block.condition) != 0)
      return compares_integers(*op) ? op : nullptr;
  }
  return nullptr;
}

std::int64_t gap_of(const Executor& x, const Op& test, unsigned lane) {
  if (test.opcode == Opcode::eq_b64 || test.opcode == Opcode::lt_u64 || test.opcode == Opcode::lt_s64) {
    return static_cast<std::int64_t>(x.lanes<std::uint64_t>(test.operand(0))[lane] -
                                     x.lanes<std::uint64_t>(test.operand(1))[lane]);
  }
  const std::uint32_t a = x.lanes<std::uint32_t>(test.operand(0))[lane],
                      b = x.lanes<std::uint32_t>(test.operand(1))[lane];
  if (test.opcode == Opcode::eq_b32) return static_cast<std::int32_t>(a - b);
  if (test.opcode == Opcode::lt_u32) return std::int64_t{a} - b;
  return std::int64_t{static_cast<std::int32_t>(a)} - static_cast<std::int32_t>(b);
}

// How many more turns every active lane makes, or kNever if that is not known.
std::uint64_t turns_remaining(const Executor& x, const LoopState& state) {
  std::uint64_t fewest = kNever;
  for (const ExitTrend& exit : state.exits) {
    if (exit.turn + 1 != state.turn || exit.in_a_row < kTurnsToKnowAStep) return kNever;
    const auto gaps = [&](unsigned age) -> const LaneValues& {
      return exit.gaps[(exit.turn - age) % kTurnsToKnowAStep];
    };
    for (const unsigned lane : SetBits(x.mask)) {
      const std::uint64_t gap = gaps(0)[lane], step = gap - gaps(1)[lane];
      if (step != gaps(1)[lane] - gaps(2)[lane]) return kNever;
      const bool is_below = static_cast<std::int64_t>(gap) < 0, rises = static_cast<std::int64_t>(step) > 0;
      if (step != 0 && (gap == 0 || is_below == rises))
        fewest = std::min(fewest, is_below ? -gap / step : gap / (rises ? step : -step));
    }
  }
  return fewest;
}

// One warp at the start of a turn of one loop.
class Turn {
 public:
  Turn(Executor& x, const Loop& loop, WarpState& warp, LoopState& state)
      : x_(x),
        loop_(loop),
        warp_(warp),
        state_(state),
        burst_(std::max(x.run.launch.loop_turns, kFewestLoopTurns) / kBursts) {}

  void begin() {
    ++state_.turn;
    if (state_.bursts_left == 0) return consider();
    if (++state_.burst_turn == 1) note_steps();
    if (state_.burst_turn == burst_) end_burst();
  }

 private:
  std::uint64_t value_of(const SteeringRegister& reg, unsigned lane) const {
    return x_.lane_value(reg.slot, reg.kind, lane);
  }

  void consider() {
    if (state_.is_hopeless || state_.turn <= kTurnsToKnowAStep || (state_.turn - kTurnsToKnowAStep - 1) % burst_ != 0)
      return;
    const std::uint64_t remaining = turns_remaining(x_, state_);
    if (remaining == kNever || remaining < 2ULL * kBursts * burst_) return;
    state_.bursts_left = kBursts;
    start_burst(remaining, 0);
  }

  void start_burst(std::uint64_t remaining, std::uint64_t skipped) {
    state_.burst_turn = 0;
    state_.remaining = remaining;
    state_.skipped = skipped;
    state_.executions_before = warp_.executions;
    state_.starts.resize(loop_.registers.size());
    for (std::size_t i = 0; i < loop_.registers.size(); ++i) {
      for (const unsigned lane : SetBits(x_.mask)) state_.starts[i][lane] = value_of(loop_.registers[i], lane);
    }
  }

  void note_steps() {
    state_.steps.resize(loop_.registers.size());
    for (std::size_t i = 0; i < loop_.registers.size(); ++i) {
      for (const unsigned lane : SetBits(x_.mask))
        state_.steps[i][lane] = value_of(loop_.registers[i], lane) - state_.starts[i][lane];
    }
  }

  void end_burst() {
    const std::uint64_t remaining = turns_remaining(x_, state_);
    // The count is not what it seemed, or it lies in memory, where no jump reaches it.
    if (remaining != state_.remaining - burst_) {
      state_.is_hopeless = true;
      state_.bursts_left = 0;
      return;
    }
    count_gap();
    if (--state_.bursts_left == 0) return;
    // Whole multiples keep the turns in phase with cache lines and double buffers.
    const std::uint64_t unit = std::min(std::bit_floor(burst_), 32U);
    const std::uint64_t spare = remaining - kTurnsLeftAtTheEnd - std::uint64_t{state_.bursts_left} * burst_;
    const std::uint64_t turns = spare / state_.bursts_left / unit * unit;
    for (std::size_t i = 0; i < loop_.registers.size(); ++i) {
      loop_.registers[i].kind == RegisterClass::wide ? jump<std::uint64_t>(i, turns) : jump<std::uint32_t>(i, turns);
    }
    start_burst(remaining - turns, turns);
  }

  void count_gap() {
    state_.last_rates.resize(warp_.executions.size());
    for (std::size_t block = 0; block < warp_.executions.size(); ++block) {
      const double rate = (warp_.executions[block] - state_.executions_before[block]) / burst_;
      const double left_out = std::round(static_cast<double>(state_.skipped) * (rate + state_.last_rates[block]) / 2);
      state_.last_rates[block] = rate;
      warp_.executions[block] += left_out;
      warp_.left_out[block] += left_out;
    }
  }

  template <class T>
  void jump(std::size_t index, std::uint64_t turns) {
    T* const values = x_.lanes<T>(loop_.registers[index].slot);
    const LaneValues &starts = state_.starts[index], &steps = state_.steps[index];
    for (const unsigned lane : SetBits(x_.mask)) {
      if (values[lane] != static_cast<T>(starts[lane] + burst_ * steps[lane])) return;
    }
    for (const unsigned lane : SetBits(x_.mask)) values[lane] += static_cast<T>(turns * steps[lane]);
  }

  Executor& x_;
  const Loop& loop_;
  WarpState& warp_;
  LoopState& state_;
  std::uint32_t burst_;
};

}  // namespace

struct ShortLoops::State {
  struct BlockProbe {
    State* owner = nullptr;
    std::optional<std::uint32_t> heads;  // The loop that it begins,
    std::vector<std::uint32_t> enters;   // those that it leads into,
    const Op* test = nullptr;            // and the comparison by which it leaves one.
    std::uint32_t left_loop = 0, exit = 0;
  };

  explicit State(const Kernel& original) : kernel(original), probes(original.code->blocks.size(), {this}) {
    for (Loop& loop : find_loops(original)) add_if_counted(std::move(loop));
    insert_probes(*original.code);
  }

  void add_if_counted(Loop loop) {
    const Code& code = *kernel.code;
    std::vector<std::uint32_t> leaving;
    for (std::uint32_t block = loop.header; block <= loop.latch; ++block) {
      const auto leaves = [&](std::uint32_t next) {
        return !loop.holds(next) && (next > block || jumps_back(kernel, block, next));
      };
      if (std::ranges::none_of(successors_of(code.blocks[block]), leaves)) continue;
      if (exit_test(code.blocks[block]) == nullptr || probes[block].test != nullptr) return;
      leaving.push_back(block);
    }
    const auto index = static_cast<std::uint32_t>(loops.size());
    for (const std::uint32_t block : leaving) {
      probes[block].test = exit_test(code.blocks[block]);
      probes[block].left_loop = index;
      probes[block].exit = loop.exits++;
    }
    for (const SteeringRegister& reg : code.steering) {
      if (reg.kind != RegisterClass::predicate && reg.first_block <= loop.header && loop.header <= reg.last_block)
        loop.registers.push_back(reg);
    }
    probes[loop.header].heads = index;
    loops.push_back(std::move(loop));
  }

  void insert_probes(const Code& original) {
    auto code = std::make_shared<Code>(original);
    code->compiled.reset();
    state_offset = code->warp_bytes;
    code->warp_bytes += sizeof(CacheLine);
    code->ops.resize(code->prologue_ops);
    code->ops.reserve(original.ops.size() + 2 * original.blocks.size());
    for (std::uint32_t index = 0; index < original.blocks.size(); ++index) {
      CodeBlock& block = code->blocks[index];
      for (const std::uint32_t next : successors_of(block)) {
        const std::optional<std::uint32_t> loop = probes[next].heads;
        if (loop && !loops[*loop].holds(index)) probes[index].enters.push_back(*loop);
      }
      Op probe{.run = enter_block, .offset = reinterpret_cast<std::intptr_t>(&probes[index]), .mode = index};
      probe.taint = TaintRule::opaque;
      const std::span ops(block.begin, block.end);
      block.begin = &code->ops.emplace_back(probe);
      probe.run = follow_exit_test;
      for (const Op& op : ops) {
        code->ops.push_back(op);
        if (&op == probes[index].test) code->ops.push_back(probe);
      }
      block.end = code->ops.data() + code->ops.size();
    }
    kernel.code = std::move(code);
  }

  // A warp's registers start as zero, and the last of them points to its state.
  WarpState& state_of(const Executor& x) {
    auto*& state = *reinterpret_cast<WarpState**>(x.warp->registers + state_offset);
    if (state != nullptr) return *state;
    const std::scoped_lock lock(mutex);
    const std::vector<double> zeros(probes.size());
    return *(state = &warps.emplace_back(WarpState{zeros, zeros, std::vector<LoopState>(loops.size())}));
  }

  static void enter_block(Executor& x, const Op& op) {
    const auto& probe = *reinterpret_cast<const BlockProbe*>(op.offset);
    WarpState& warp = probe.owner->state_of(x);
    if (probe.heads) Turn(x, probe.owner->loops[*probe.heads], warp, warp.loops[*probe.heads]).begin();
    for (const std::uint32_t loop : probe.enters) warp.loops[loop].turn = warp.loops[loop].bursts_left = 0;
    ++warp.executions[op.mode];
  }

  static void follow_exit_test(Executor& x, const Op& op) {
    const auto& probe = *reinterpret_cast<const BlockProbe*>(op.offset);
    LoopState& state = probe.owner->state_of(x).loops[probe.left_loop];
    if (state.is_hopeless) return;
    state.exits.resize(probe.owner->loops[probe.left_loop].exits);
    ExitTrend& trend = state.exits[probe.exit];
    trend.in_a_row = trend.turn + 1 == state.turn ? trend.in_a_row + 1 : 1;
    trend.turn = state.turn;
    for (const unsigned lane : SetBits(x.mask))
      trend.gaps[state.turn % kTurnsToKnowAStep][lane] = static_cast<std::uint64_t>(gap_of(x, *probe.test, lane));
  }

  Kernel kernel;  // With the probed code, whose operands are still the original's.
  std::vector<BlockProbe> probes;
  std::vector<Loop> loops;
  std::uint32_t state_offset = 0;
  std::mutex mutex;
  std::deque<WarpState> warps;
};

bool has_loops(const Kernel& kernel) {
  const auto calls = [](const Site& site) { return site.is(SiteKind::call, SiteKind::indirect_branch); };
  return !find_loops(kernel).empty() || std::ranges::any_of(kernel.sites, calls);
}

ShortLoops::ShortLoops(const Kernel& kernel) : state_(std::make_unique<State>(kernel)) {}
ShortLoops::~ShortLoops() = default;

Outcome ShortLoops::run(const Launch& launch, std::span<LaunchObserver* const> observers) {
  if (state_->loops.empty()) return engine::run(launch, observers);
  Launch probed = launch;
  probed.kernel = &state_->kernel;
  probed.expected_instructions = 0;
  Outcome outcome = engine::run(probed, observers);
  std::vector<double> full(outcome.counts.size());
  for (const WarpState& warp : state_->warps) std::ranges::transform(full, warp.left_out, full.begin(), std::plus());
  state_->warps.clear();
  if (std::ranges::max(full) == 0) return outcome;
  for (std::size_t block = 0; block < full.size(); ++block)
    full[block] += static_cast<double>(outcome.counts[block].executions);
  outcome.full_executions = std::move(full);
  // They may point at the copy's variables.
  outcome.faults.clear();
  return outcome;
}

}  // namespace stridescope::engine
