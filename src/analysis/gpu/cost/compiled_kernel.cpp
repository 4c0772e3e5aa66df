#include "analysis/gpu/cost/compiled_kernel.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/gpu/cost/schedule/dataflow.hpp"
#include "analysis/gpu/cost/schedule/flow_graph.hpp"
#include "analysis/gpu/cost/schedule/opcodes.hpp"
#include "analysis/gpu/cost/schedule/unrolling.hpp"
#include "support/error.hpp"

namespace stridescope::analysis {
namespace {

using engine::AccessKind;
using toolchain::CodeSection;
using toolchain::Instruction;

constexpr std::uint32_t kHiddenRegisters = 2;  // ptxas counts these beyond those that the code names.

// Whether the address is that of a variable, with no index.
bool names_a_variable(const engine::Kernel& kernel, const Dataflow& flow, const engine::Site& site) {
  if (site.origin.kind != engine::Origin::Kind::variable) return false;
  const auto only_moves = [&](std::uint32_t writer) {
    return kernel.sites[writer].is(engine::SiteKind::move) && kernel.sites[writer].reads.empty();
  };
  return kernel.variables[site.origin.index].size == site.width || site.reads.empty() ||
         std::ranges::all_of(flow.writers(site.reads.front()), only_moves);
}

Schedule start_schedule(const engine::Kernel& kernel) {
  Schedule schedule;
  find_ptx_loops(kernel, schedule);
  schedule.entry_block = kernel.entry_block;
  const Dataflow flow(kernel);
  const SiteSet on_data = flow.work_on_data();
  for (const engine::Site& site : kernel.sites) {
    const bool is_ordered = site.order != engine::Order::weak && site.scope != engine::Scope::block;
    schedule.sites.push_back(
        {.bypasses_l1 = site.is_volatile || is_ordered || site.bypasses_l1,
         .is_float = site.is_floating(),
         .has_one_address = site.access == AccessKind::atomic && names_a_variable(kernel, flow, site),
         .on_data = on_data[schedule.sites.size()]});
  }
  return schedule;
}

// Turns the kernel's machine code, and that of every function that it calls, into runs.
class MachineReader {
 public:
  MachineReader(const engine::Kernel& kernel, Schedule& schedule) : kernel_(kernel), schedule_(schedule) {
    for (std::uint32_t index = 0; index < kernel.sites.size(); ++index) {
      const engine::Site& site = kernel.sites[index];
      // Inline PTX may put several instructions on one line, and its access matters most.
      const auto [known, added] = site_at_.try_emplace({site.unit, site.ptx_line}, index);
      if (!added && site.access != AccessKind::none) known->second = index;
    }
  }

  // Returns the registers that functions compiled apart from the kernel need.
  std::uint32_t read() {
    std::uint32_t registers = 0;
    call({kernel_.unit}, kernel_.symbol);
    for (std::size_t next = 0; next < functions_.size(); ++next) {
      const Function function = functions_[next];
      add_function(function, next != 0);
      if (function.section != functions_[0].section) {
        registers = std::max(registers, function.section->registers_named() + kHiddenRegisters);
      }
    }
    return registers;
  }

 private:
  struct Function {
    std::uint32_t unit = 0;
    const CodeSection* section = nullptr;
    std::uint32_t entry = 0;

    bool operator==(const Function&) const = default;
  };

  std::optional<Function> find(const Function& caller, const std::string& name) const {
    if (caller.section != nullptr) {
      const auto label = caller.section->labels.find(name);
      if (label != caller.section->labels.end()) return Function{caller.unit, caller.section, label->second};
    }
    for (std::uint32_t offset = 0; offset < schedule_.code.size(); ++offset) {
      const std::uint32_t unit = (caller.unit + offset) % schedule_.code.size();
      if (schedule_.code[unit] == nullptr) continue;
      const auto section = schedule_.code[unit]->sections.find(name);
      if (section != schedule_.code[unit]->sections.end()) return Function{unit, &section->second};
    }
    return std::nullopt;
  }

  void call(const Function& caller, const std::string& name) {
    const std::optional<Function> callee = find(caller, name);
    if (!callee || callee->entry >= callee->section->instructions.size()) return;
    if (std::ranges::find(functions_, *callee) == functions_.end()) functions_.push_back(*callee);
  }

  // Code for a line that is no instruction, such as a function's prologue, goes to the next one.
  std::uint32_t site_of(std::uint32_t unit, const Instruction& instruction) const {
    const auto found = site_at_.lower_bound({unit, instruction.ptx_line});
    return found != site_at_.end() ? found->second : site_at_.rbegin()->second;
  }

  void add_step(const Instruction& instruction, std::uint32_t site) {
    Step& step = schedule_.steps.emplace_back(classify(instruction, kernel_.sites[site]));
    step.site = site;
    if (kernel_.sites[site].access != AccessKind::atomic) return;
    SiteCode& code = schedule_.sites[site];
    code.combines_lanes |= instruction.mnemonic().starts_with("VOTE") || instruction.has_modifier("POPC");
  }

  // The helper's main path counts as part of the instruction that calls it.
  void add_helper(const Function& caller, const Instruction& call, std::uint32_t site) {
    const std::optional<Function> helper = find(caller, call.target);
    if (!helper) return;
    const FlowGraph graph = flow_graph(*helper->section, helper->entry);
    std::vector<std::uint32_t> path;
    for (std::uint32_t node = graph.nodes.size() - 1; node != kNone; node = graph.nodes[node].dominator) {
      path.insert(path.begin(), node);
    }
    for (const std::uint32_t node : path) {
      for (std::uint32_t i = graph.nodes[node].first; i < graph.nodes[node].end; ++i) {
        add_step(helper->section->instructions[i], site);
      }
    }
  }

  void add_instructions(const Function& function, const FlowNode& node) {
    for (std::uint32_t i = node.first; i < node.end; ++i) {
      const Instruction& instruction = function.section->instructions[i];
      const std::uint32_t site = site_of(function.unit, instruction);
      add_step(instruction, site);
      if (calls_helper(instruction)) {
        add_helper(function, instruction, site);
      } else if (instruction.mnemonic() == "CALL" && !instruction.target.empty()) {
        call(function, instruction.target);
      }
    }
  }

  // Registers saved on entry to a function and restored at its end make a call frame.
  void mark_frame(const MachineBlock& run, bool is_entry, bool is_exit) {
    for (std::uint32_t i = run.first_step; i < run.end_step; ++i) {
      Step& step = schedule_.steps[i];
      if (step.unit == Unit::spill && (step.stores ? is_entry : is_exit)) step.local = LocalKind::frame;
    }
  }

  // ptxas makes an atomic that the hardware lacks out of a loop around a compare-and-swap.
  void mark_retries(MachineBlock& run) {
    for (std::uint32_t i = run.first_step; i < run.end_step; ++i) {
      const Step& step = schedule_.steps[i];
      const engine::Site& site = kernel_.sites[step.site];
      const bool swaps = step.instruction->opcode.find(".CAS") != std::string::npos;
      if (!swaps || site.access != AccessKind::atomic || site.atomic == engine::AtomicOperation::compare_and_swap)
        continue;
      run.retried_site = step.site;
      schedule_.sites[step.site].retries = true;
    }
  }

  void add_function(const Function& function, bool is_callee) {
    const FlowGraph graph = flow_graph(*function.section, function.entry);
    const auto first_run = static_cast<std::uint32_t>(schedule_.runs.size());
    const auto first_loop = static_cast<std::uint32_t>(schedule_.loops.size());
    const auto moved = [](std::uint32_t index, std::uint32_t by) { return index == kNone ? kNone : index + by; };
    for (std::uint32_t index = 0; index < graph.nodes.size(); ++index) {
      const FlowNode& node = graph.nodes[index];
      MachineBlock run{.first_step = static_cast<std::uint32_t>(schedule_.steps.size()),
                       .loop = moved(node.loop, first_loop),
                       .dominator = moved(node.dominator, first_run)};
      add_instructions(function, node);
      run.end_step = schedule_.steps.size();
      for (const std::uint32_t next : node.successors) run.jumps |= graph.nodes[next].first != node.end;
      if (is_callee) mark_frame(run, index == 0, node.successors.empty());
      if (node.loop != kNone) mark_retries(run);
      schedule_.runs.push_back(run);
    }
    for (const Loop& loop : graph.loops) {
      schedule_.loops.push_back(
          {loop.header + first_run, moved(loop.parent, first_loop), loop.last_run + first_run, loop.innermost});
    }
  }

  const engine::Kernel& kernel_;
  Schedule& schedule_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> site_at_;  // By unit and line.
  std::vector<Function> functions_;
};

// A compiler starts loads as early as their addresses allow, up to a store or barrier. The sites come back in that
// order.
std::vector<std::uint32_t> loads_first(const engine::Kernel& kernel, const engine::BasicBlock& block) {
  std::vector<std::pair<unsigned, std::uint32_t>> order;
  std::map<std::uint32_t, unsigned> ready;  // By register: after how many rounds of loads.
  unsigned floor = 0, deepest = 0;
  for (std::uint32_t index = block.first_site; index < block.end_site; ++index) {
    const engine::Site& site = kernel.sites[index];
    const Step step = translate(site).step;
    const bool is_fence = step.stores || step.unit == Unit::barrier || step.pipe == device::Pipe::branch;
    unsigned depth = is_fence ? deepest : floor;
    for (const std::uint32_t source : site.reads) depth = std::max(depth, ready[source]);
    for (const std::uint32_t result : site.writes) ready[result] = depth + (step.unit == Unit::access ? 1 : 0);
    deepest = std::max(deepest, depth);
    if (is_fence) floor = depth;
    order.emplace_back(depth, index);
  }
  std::ranges::sort(order);
  std::vector<std::uint32_t> sites;
  for (const auto& [depth, site] : order) sites.push_back(site);
  return sites;
}

void add_translated_steps(const device::Gpu& gpu, const engine::Kernel& kernel, Schedule& schedule) {
  std::map<std::uint32_t, std::uint8_t> scoreboard_of;  // By register.
  std::uint8_t next_scoreboard = 0;
  for (std::uint32_t block = 0; block < kernel.basic_blocks.size(); ++block) {
    MachineBlock run{.first_step = static_cast<std::uint32_t>(schedule.steps.size()),
                     .loop = schedule.ptx_loop_of_block[block],
                     .copies = {block}};
    for (const std::uint32_t index : loads_first(kernel, kernel.basic_blocks[block])) {
      const engine::Site& site = kernel.sites[index];
      auto [step, count] = translate(site);
      if (count == 0) continue;
      step.site = index;
      step.stall = static_cast<std::uint8_t>(std::min(gpu.latency.arithmetic, 255.0));
      // AMD's vector instructions all take one pipe.
      if (gpu.vendor == device::Vendor::amd && step.pipe == device::Pipe::alu) step.pipe = device::Pipe::fp32;
      for (const std::uint32_t source : site.reads) {
        if (auto pending = scoreboard_of.extract(source)) step.waits |= 1U << pending.mapped();
      }
      if (step.unit != Unit::arithmetic && !site.writes.empty()) {
        step.result_scoreboard = next_scoreboard++ % Step::kScoreboards;
        for (const std::uint32_t result : site.writes) scoreboard_of[result] = step.result_scoreboard;
      }
      schedule.steps.insert(schedule.steps.end(), count, step);
    }
    run.end_step = schedule.steps.size();
    run.jumps = kernel.basic_blocks[block].successors.size() > 1;
    schedule.runs.push_back(run);
    schedule.copies.push_back({block});
  }
}

void add_ptx_loops(Schedule& schedule) {
  for (const PtxLoop& loop : schedule.ptx_loops) {
    std::uint32_t parent = kNone;
    for (std::uint32_t outer = 0; outer < schedule.loops.size(); ++outer) {
      if (schedule.loops[outer].header <= loop.header) parent = outer;
    }
    if (parent != kNone) schedule.loops[parent].innermost = false;
    schedule.loops.push_back({loop.header, parent, loop.latch});
  }
}

}  // namespace

void index_steps(Schedule& schedule) {
  for (std::uint32_t run = 0; run < schedule.runs.size(); ++run) {
    schedule.run_of_step.resize(schedule.runs[run].end_step, run);
  }
  for (std::uint32_t index = 0; index < schedule.steps.size(); ++index) {
    const Step& step = schedule.steps[index];
    if (step.unit == Unit::access) schedule.sites[step.site].accesses.push_back(index);
  }
}

CompiledKernel compile_kernel(const device::Gpu& gpu, const engine::Kernel& kernel, std::span<const std::string> units,
                              std::span<const std::string> ptxas_options) {
  Schedule schedule = start_schedule(kernel);
  std::set<std::uint32_t> used{kernel.unit};
  for (const engine::Site& site : kernel.sites) used.insert(site.unit);
  schedule.code.resize(units.size());
  for (const std::uint32_t unit : used) {
    schedule.code[unit] =
        toolchain::assemble({units[unit], gpu.target, ptxas_options, kernel.symbol, units.size() > 1});
  }
  const auto& kernels = schedule.code[kernel.unit]->kernels;
  const auto found = kernels.find(kernel.symbol);
  if (found == kernels.end()) throw Error("ptxas did not report the resources of {}", kernel.symbol);
  toolchain::Resources resources = found->second;
  if (!kernel.sites.empty())
    resources.registers = std::max(resources.registers, MachineReader(kernel, schedule).read());
  index_steps(schedule);
  find_copies(kernel, schedule);
  return {&kernel, resources, std::make_shared<const Schedule>(std::move(schedule))};
}

CompiledKernel kernel_from_ptx(const device::Gpu& gpu, const engine::Kernel& kernel,
                               const toolchain::Resources& resources) {
  Schedule schedule = start_schedule(kernel);
  add_translated_steps(gpu, kernel, schedule);
  add_ptx_loops(schedule);
  index_steps(schedule);
  // A compiler that reports no stack has put every local array in registers.
  for (std::size_t site = 0; site < kernel.sites.size() && resources.stack_bytes == 0; ++site) {
    if (kernel.sites[site].space == engine::Space::local) schedule.sites[site].accesses.clear();
  }
  return {&kernel, resources, std::make_shared<const Schedule>(std::move(schedule))};
}

}  // namespace stridescope::analysis
