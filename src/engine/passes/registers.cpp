#include "engine/passes/registers.hpp"

#include <algorithm>
#include <queue>
#include <unordered_map>
#include <utility>

#include "engine/instructions/calls.hpp"
#include "engine/passes/components.hpp"
#include "support/bits.hpp"

namespace stridescope::engine {
namespace {

using Role = ValueInfo::Role;
using Counts = std::array<std::uint32_t, 3>;  // For each register class.

std::size_t index_of(RegisterClass kind) { return static_cast<std::size_t>(kind); }

Counts larger(Counts a, const Counts& b) {
  for (std::size_t kind = 0; kind < a.size(); ++kind) a[kind] = std::max(a[kind], b[kind]);
  return a;
}

// The positions, of blocks or of steps, between which a value needs its slot.
struct Interval {
  Value value;
  std::uint32_t first = kNoIndex, last = 0;

  void cover(std::uint32_t position) {
    first = std::min(first, position);
    last = std::max(last, position);
  }
};

// Calls visit(value, is_full_write, step) for a block's uses and definitions in order.
template <class Visit>
void each_mention(const IrKernel& ir, const IrBlock& block, Visit visit) {
  std::uint32_t position = 0;
  const auto mention = [&](Value value, bool written) {
    if (value && ir.values[value.id].role <= Role::temporary) visit(value, written, position);
  };
  mention(block.gate_operand, false);
  mention(block.exchanged, false);
  for (const Step& step : block.steps) {
    mention(step.guard, false);
    for (const Value value : step.reads) mention(value, false);
    for (const Value value : step.writes) mention(value, !step.guard || ir.values[value.id].role == Role::temporary);
    ++position;
  }
  mention(block.condition, false);
}

// Numbers the slots of each class from `used` on by linear scan, and returns the new totals.
Counts assign_slots(IrKernel& ir, std::vector<Interval>& intervals, Counts used, Ref bank) {
  using Busy = std::pair<std::uint32_t, Ref>;
  std::array<std::priority_queue<Busy, std::vector<Busy>, std::greater<>>, 3> busy;
  std::ranges::stable_sort(intervals, {}, &Interval::first);
  for (const Interval& interval : intervals) {
    ValueInfo& info = ir.values[interval.value.id];
    auto& queue = busy[index_of(info.kind)];
    if (!queue.empty() && queue.top().first < interval.first) {
      info.slot = queue.top().second;
      queue.pop();
    } else {
      info.slot = used[index_of(info.kind)]++ * 4 | bank;
    }
    queue.emplace(interval.last, info.slot);
  }
  return used;
}

// Finds where each value of a function is live, walking back from its uses.
class Liveness {
 public:
  Liveness(const IrKernel& ir, IrFunction& function)
      : blocks_(function.blocks), predecessors_(blocks_.size()), marks_(blocks_.size()) {
    for (std::uint32_t block = 0; block < blocks_.size(); ++block) {
      blocks_[block].each_successor([&](std::uint32_t next) { predecessors_[next].push_back(block); });
      each_mention(ir, blocks_[block], [&](Value value, bool written, std::uint32_t) {
        Mentions& mentions = mentions_[value.id];
        const bool defined = !mentions.defining.empty() && mentions.defining.back() == block;
        if (!defined) (written ? mentions.defining : mentions.needing).push_back(block);
      });
    }
  }

  // The values that pass from block to block. One that several blocks write and none passes on is among them too,
  // since it has one slot.
  std::vector<Interval> lasting_values() {
    std::vector<Interval> intervals;
    for (auto& [id, mentions] : mentions_) {
      if (!mentions.needing.empty() || mentions.defining.size() > 1) intervals.push_back(walk({id}, mentions));
    }
    return intervals;
  }

  // Pairs of a recursive call's block and a value that is live across it.
  const std::vector<std::pair<std::uint32_t, Value>>& across_recursion() const { return across_recursion_; }

 private:
  struct Mentions {
    std::vector<std::uint32_t> needing, defining;
  };
  struct Marks {
    Value defined, live_in;
  };

  Interval walk(Value value, Mentions& mentions) {
    Interval interval{value};
    for (const std::uint32_t block : mentions.defining) {
      marks_[block].defined = value;
      interval.cover(block);
    }
    for (std::vector<std::uint32_t>& pending = mentions.needing; !pending.empty();) {
      const std::uint32_t block = pending.back();
      pending.pop_back();
      if (std::exchange(marks_[block].live_in, value) == value) continue;
      interval.cover(block);
      for (const std::uint32_t before : predecessors_[block]) {
        interval.cover(before);
        if (blocks_[before].recursive) across_recursion_.emplace_back(before, value);
        if (marks_[before].defined != value) pending.push_back(before);
      }
    }
    return interval;
  }

  std::vector<IrBlock>& blocks_;
  Graph predecessors_;
  std::vector<Marks> marks_;
  std::map<std::uint32_t, Mentions> mentions_;
  std::vector<std::pair<std::uint32_t, Value>> across_recursion_;
};

Counts assign_scratch(IrKernel& ir, const IrBlock& block, const std::vector<bool>& lasting) {
  std::vector<Interval> intervals;
  std::unordered_map<std::uint32_t, std::size_t> known;
  each_mention(ir, block, [&](Value value, bool, std::uint32_t step) {
    if (lasting[value.id]) return;
    const auto [entry, added] = known.try_emplace(value.id, intervals.size());
    if (added) intervals.push_back({value});
    intervals[entry->second].cover(step);
  });
  return assign_slots(ir, intervals, {}, kScratchBank);
}

// The values on which a branch, an address or anything outside the thread depends.
std::vector<bool> steering_values(const IrKernel& ir) {
  Graph sources(ir.values.size());
  std::vector<std::uint32_t> pending;
  const auto add = [](std::vector<std::uint32_t>& list, Value value) {
    if (value) list.push_back(value.id);
  };
  for (const IrFunction& function : ir.functions) {
    for (const IrBlock& block : function.blocks) {
      add(pending, block.condition);
      add(pending, block.gate_operand);
      for (const Step& step : block.steps) {
        const auto add_inputs = [&](std::vector<std::uint32_t>& list) {
          add(list, step.guard);
          for (const Value read : step.reads) add(list, read);
        };
        const TaintRule taint = step.op.taint;
        if (taint == TaintRule::load || taint == TaintRule::atomic || taint == TaintRule::opaque ||
            step.op.access.silent)
          add_inputs(pending);
        for (const Value written : step.writes) add_inputs(sources[written.id]);
      }
    }
  }
  std::vector<bool> steering(ir.values.size());
  while (!pending.empty()) {
    const std::uint32_t id = pending.back();
    pending.pop_back();
    if (!steering[id]) pending.insert(pending.end(), sources[id].begin(), sources[id].end());
    steering[id] = true;
  }
  return steering;
}

// Turns the slot numbers of one bank into byte offsets, and returns the bank's size.
std::uint32_t lay_out_bank(IrKernel& ir, Ref bank, const Counts& counts, Code& code) {
  Counts starts{};
  std::uint32_t bytes = 0;
  for (const RegisterClass kind : {RegisterClass::word, RegisterClass::wide, RegisterClass::predicate}) {
    starts[index_of(kind)] = bytes;
    bytes += counts[index_of(kind)] * ir.slot_bytes(kind);
  }
  for (ValueInfo& info : ir.values) {
    if ((info.slot & kBankBits) == bank)
      info.slot = (starts[index_of(info.kind)] + info.slot / 4 * ir.slot_bytes(info.kind)) | bank;
  }
  code.layouts[bank] = {starts[index_of(RegisterClass::wide)], starts[index_of(RegisterClass::predicate)], bytes};
  return static_cast<std::uint32_t>(round_up(bytes, sizeof(CacheLine)));
}

}  // namespace

void allocate_registers(IrKernel& ir, std::span<const std::uint32_t> callers_first, Code& code) {
  Counts pinned{}, scratch{};
  for (ValueInfo& info : ir.values) {
    if (info.role == Role::pinned) info.slot = pinned[index_of(info.kind)]++ * 4;
  }
  Counts total = pinned;
  std::vector<Counts> starts(ir.functions.size(), pinned);
  std::vector<bool> lasting(ir.values.size());
  std::vector<Interval> all_intervals;
  for (const std::uint32_t index : callers_first) {
    IrFunction& function = ir.functions[index];
    Liveness liveness(ir, function);
    std::vector<Interval> intervals = liveness.lasting_values();
    // Functions that call each other must all lie clear of whoever calls any of them.
    const bool recursive = std::ranges::any_of(function.blocks, &IrBlock::recursive);
    const Counts used = assign_slots(ir, intervals, recursive ? total : starts[index], kWarpBank);
    total = larger(total, used);
    for (const Interval& interval : intervals) {
      lasting[interval.value.id] = true;
      all_intervals.push_back(
          {interval.value, function.first_block + interval.first, function.first_block + interval.last});
    }
    for (const auto& [block, value] : liveness.across_recursion()) preserve_across_call(ir, function, block, value);
    for (const IrBlock& block : function.blocks) {
      scratch = larger(scratch, assign_scratch(ir, block, lasting));
      for (const auto& [key, callee] : block.callees) starts[callee] = larger(starts[callee], used);
    }
  }
  code.warp_bytes = lay_out_bank(ir, kWarpBank, total, code);
  code.scratch_bytes = lay_out_bank(ir, kScratchBank, scratch, code);
  const std::vector<bool> steering = steering_values(ir);
  for (const Interval& interval : all_intervals) {
    const ValueInfo& info = ir.values[interval.value.id];
    if (steering[interval.value.id]) code.steering.push_back({info.slot, info.kind, interval.first, interval.last});
  }
}

}  // namespace stridescope::engine
