#include "engine/lower_ptx/decoder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/interpret/executor.hpp"
#include "engine/lower_ptx/builder.hpp"
#include "engine/passes/addressing.hpp"
#include "engine/passes/components.hpp"
#include "engine/passes/invariants.hpp"
#include "engine/passes/layout.hpp"
#include "engine/passes/partings.hpp"
#include "engine/passes/registers.hpp"
#include "support/names.hpp"

namespace stridescope::engine {
namespace {

constexpr std::size_t kMaxSites = 4'000'000, kProblemsShown = 10;

void refuse(const KernelScope& scope) {
  std::vector<std::string> shown;
  std::set<std::string_view> seen;
  for (const std::string& problem : scope.problems) {
    if (seen.insert(problem).second && shown.size() < kProblemsShown) shown.push_back(problem);
  }
  if (seen.size() > shown.size()) shown.push_back(fmt::format("and {} more", seen.size() - shown.size()));
  throw Error("cannot model the kernel {}:\n  {}", short_name(scope.kernel.symbol), fmt::join(shown, "\n  "));
}

void describe_entry(KernelScope& scope, ptx::Symbol entry) {
  ptx::Program& program = scope.loaded.program;
  const ptx::Function& function = program.function(entry);
  Kernel& kernel = scope.kernel;
  kernel.symbol = function.name;
  kernel.unit = entry.unit;
  kernel.where = first_line(program.body(entry), program.units()[entry.unit]);
  kernel.max_block = function.max_block;
  kernel.required_block = function.required_block;
  const std::vector<std::uint32_t> offsets = signature_offsets({}, function.parameters);
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    kernel.parameters.push_back({offsets[i], static_cast<std::uint32_t>(function.parameters[i].size)});
  }
  kernel.argument_bytes = offsets.back();
  kernel.required_cluster = function.required_cluster;
  kernel.max_cluster = function.max_cluster;
  kernel.needs_cluster = function.needs_cluster;
  kernel.counts_clusters = function.counts_clusters;
}

// Orders the functions with callers first, and marks the calls that may come back to their caller.
std::vector<std::uint32_t> order_functions(IrKernel& ir) {
  Graph calls(ir.functions.size());
  for (std::size_t caller = 0; caller < calls.size(); ++caller) {
    for (const IrBlock& block : ir.functions[caller].blocks) {
      for (const auto& [key, callee] : block.callees) calls[caller].push_back(callee);
    }
  }
  std::vector<std::uint32_t> order;
  for (const std::vector<std::uint32_t>& component : components_in_order(calls)) {
    const std::set<std::uint32_t> members(component.begin(), component.end());
    for (const std::uint32_t function : component) {
      order.push_back(function);
      for (IrBlock& block : ir.functions[function].blocks) {
        block.recursive =
            std::ranges::any_of(block.callees, [&](const auto& callee) { return members.contains(callee.second); });
      }
    }
  }
  return order;
}

// Callees come first, so that lanes in a call finish it before their caller goes on.
void number_blocks(IrKernel& ir, std::span<const std::uint32_t> callers_first, Code& code) {
  std::vector<std::uint32_t> stack_bytes(ir.functions.size());
  std::uint32_t blocks = 0;
  for (auto index = callers_first.rbegin(); index != callers_first.rend(); ++index) {
    IrFunction& function = ir.functions[*index];
    function.first_block = blocks;
    blocks += static_cast<std::uint32_t>(function.blocks.size());
    std::uint32_t deepest = function.stack_bytes;
    for (const IrBlock& block : function.blocks) {
      for (const auto& [key, callee] : block.callees)
        deepest = std::max(deepest, function.frame_bytes + stack_bytes[callee]);
    }
    stack_bytes[*index] = std::min(deepest, kMaxStackBytes + 16);
  }
  code.blocks.resize(blocks);
  code.stack_bytes = stack_bytes[0];
}

class Linker {
 public:
  Linker(IrKernel& ir, Kernel& kernel, Code& code)
      : ir_(ir), kernel_(kernel), code_(code), returns_(ir.functions.size()) {}

  void link(std::span<const Step> prologue) {
    std::size_t ops = prologue.size(), refs = 0;
    for (const Step& step : prologue) refs += step.writes.size() + step.reads.size();
    for (const IrFunction& function : ir_.functions) {
      for (const IrBlock& block : function.blocks) {
        ops += block.steps.size();
        for (const Step& step : block.steps) refs += step.writes.size() + step.reads.size();
        for (const auto& [key, callee] : block.callees)
          returns_[callee].emplace_back(block.return_key, function.first_block + block.next);
      }
    }
    // Blocks and operations point into these.
    code_.ops.reserve(ops);
    code_.refs.reserve(refs);
    for (const Step& step : prologue) add_op(step);
    code_.prologue_ops = static_cast<std::uint32_t>(prologue.size());
    kernel_.basic_blocks.resize(code_.blocks.size());
    for (std::uint32_t function = 0; function < ir_.functions.size(); ++function) {
      for (std::uint32_t block = 0; block < ir_.functions[function].blocks.size(); ++block) link_block(function, block);
    }
    kernel_.entry_block = ir_.functions[0].first_block;
    code_.constants = std::move(ir_.constants);
  }

 private:
  Ref slot(Value value) const { return value ? ir_.values[value.id].slot : 0; }

  void assign_caches(const Step& step, Op& op) {
    op.bounds_cache = code_.bounds_caches++;
    const bool all_lanes = !step.guard && !step.op.access.picks_lanes;
    const auto known = all_lanes ? patterns_.find(step.reads[0].id) : patterns_.end();
    op.access.repeats_addresses = known != patterns_.end();
    op.pattern_cache = op.access.repeats_addresses ? known->second : code_.pattern_caches++;
    if (all_lanes) patterns_[step.reads[0].id] = op.pattern_cache;
  }

  void add_op(const Step& step) {
    Op& op = code_.ops.emplace_back(step.op);
    op.r = code_.refs.data() + code_.refs.size();
    op.writes = static_cast<std::uint8_t>(step.writes.size());
    op.reads = static_cast<std::uint8_t>(step.reads.size());
    for (const Value value : step.writes) code_.refs.push_back(slot(value));
    for (const Value value : step.reads) code_.refs.push_back(slot(value));
    if (op.access.kind != AccessKind::none) assign_caches(step, op);
    for (const Value value : step.writes) patterns_.erase(value.id);
    if (!step.guard) return;
    op.guard = slot(step.guard);
    op.unguarded = std::exchange(op.run, run_guarded);
  }

  void link_exit(std::uint32_t function, const IrBlock& ir, CodeBlock& block) const {
    const std::uint32_t first = ir_.functions[function].first_block;
    block.next = first + ir.next;
    block.taken = first + ir.taken;
    for (std::uint32_t key = 0; key < ir.table.size(); ++key) block.targets.emplace_back(key, first + ir.table[key]);
    for (const auto& [key, callee] : ir.callees) block.targets.emplace_back(key, ir_.functions[callee].first_block);
    if (ir.returns) block.targets = returns_[function];
    if (ir.is_call && ir.exit == Exit::jump) block.next = block.targets[0].second;
    std::ranges::sort(block.targets);
  }

  void link_block(std::uint32_t function, std::uint32_t position) {
    const IrBlock& ir = ir_.functions[function].blocks[position];
    const std::uint32_t index = ir_.functions[function].first_block + position;
    CodeBlock& block = code_.blocks[index];
    block = {.begin = code_.ops.data() + code_.ops.size(),
             .instructions = ir.end_site - ir.first_site,
             .gate = ir.gate,
             .exit = ir.exit,
             .negated = ir.negated,
             .exchanged_class = ir.exchanged ? ir_.values[ir.exchanged.id].kind : RegisterClass::word,
             .condition = slot(ir.condition),
             .gate_operand = slot(ir.gate_operand),
             .exchanged = slot(ir.exchanged)};
    patterns_.clear();
    for (const Step& step : ir.steps) add_op(step);
    block.end = code_.ops.data() + code_.ops.size();
    link_exit(function, ir, block);

    BasicBlock& visible = kernel_.basic_blocks[index] = {ir.first_site, ir.end_site};
    if (block.exit != Exit::indirect && block.exit != Exit::finish) visible.successors.push_back(block.next);
    if (block.exit == Exit::branch) visible.successors.push_back(block.taken);
    for (std::size_t i = 0; block.exit == Exit::indirect && i < block.targets.size(); ++i)
      visible.successors.push_back(block.targets[i].second);
    for (std::uint32_t site = ir.first_site; site < ir.end_site; ++site) kernel_.sites[site].basic_block = index;
  }

  IrKernel& ir_;
  Kernel& kernel_;
  Code& code_;
  std::map<std::uint32_t, std::uint32_t> patterns_;  // The cache that holds an address register's pattern.
  std::vector<std::vector<std::pair<std::uint32_t, std::uint32_t>>> returns_;
};

}  // namespace

Kernel decode_kernel(LoadedProgram& loaded, ptx::Symbol entry) {
  KernelScope scope(loaded, entry);
  describe_entry(scope, entry);
  IrKernel& ir = scope.ir;
  for (std::uint32_t function = 0; function < scope.instances.size(); ++function) {
    ir.functions.push_back(Builder(scope, function).build());
    if (scope.kernel.sites.size() > kMaxSites)
      throw Error("{} has more than {} instructions", short_name(scope.kernel.symbol), kMaxSites);
  }
  if (!scope.problems.empty()) refuse(scope);
  scope.place_shared_variables();

  auto code = std::make_shared<Code>();
  code->uses_reserved_shared = scope.uses_reserved_shared;
  for (IrFunction& function : ir.functions) order_blocks(function);
  const std::vector<std::uint32_t> callers_first = order_functions(ir);
  number_blocks(ir, callers_first, *code);
  const std::vector<Step> prologue = hoist_invariants(ir);
  fuse_addressing(ir);
  allocate_registers(ir, callers_first, *code);
  Linker(ir, scope.kernel, *code).link(prologue);
  mark_partings(scope.kernel, *code);
  scope.kernel.code = std::move(code);
  return std::move(scope.kernel);
}

}  // namespace stridescope::engine
