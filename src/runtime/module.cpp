#include "runtime/module.hpp"

#include <algorithm>
#include <utility>

#include "runtime/state.hpp"
#include "source/questions.hpp"
#include "support/names.hpp"

namespace stridescope::runtime {
namespace {

bool fuses_multiply_add(const std::vector<std::string>& options) {
  bool fuses = true;
  for (const std::string& option : options) {
    if (option.ends_with("-fmad=false")) fuses = false;
    if (option.ends_with("-fmad=true")) fuses = true;
  }
  return fuses;
}

bool is_chosen(const std::string& symbol, const std::string& name) {
  const std::vector<std::string>& parts = Context::get().options().kernels;
  return parts.empty() || std::ranges::any_of(parts, [&](const std::string& part) {
           return name.find(part) != std::string::npos || symbol == part;
         });
}

}  // namespace

const analysis::CompiledKernel& Function::State::compiled() {
  if (!compiled_kernel) {
    const device::Gpu& gpu = Context::get().gpu();
    const ModuleSource& source = module->source;
    compiled_kernel = source.resources
                          ? analysis::kernel_from_ptx(gpu, *kernel, source.resources(kernel->symbol))
                          : analysis::compile_kernel(gpu, *kernel, module->code.units(), source.ptxas_options);
  }
  return *compiled_kernel;
}

const std::vector<analysis::ArgumentName>& Function::State::argument_names() {
  if (names) return *names;
  const auto given = module->source.parameter_names.find(kernel->symbol);
  if (given == module->source.parameter_names.end()) {
    source::ParameterNames question{*source};
    for (const engine::Parameter& parameter : kernel->parameters) question.sizes.push_back(parameter.size);
    names.emplace();
    for (source::ParameterName& found : source::ask(std::move(question)))
      names->push_back(
          {kernel->parameters[found.parameter].offset + found.offset, std::move(found.name), std::move(found.type)});
    return *names;
  }
  names.emplace();
  for (std::size_t i = 0; i < std::min(given->second.size(), kernel->parameters.size()); ++i) {
    names->push_back({kernel->parameters[i].offset, given->second[i]});
  }
  return *names;
}

Function::Function(std::unique_ptr<State> state) : state_(std::move(state)) {}
Function::~Function() = default;

const engine::Kernel& Function::kernel() const { return *state_->kernel; }
const std::string& Function::name() const { return state_->name; }
const Resources& Function::resources() { return state_->compiled().resources; }

std::uint32_t Function::max_block_threads() {
  const device::Gpu& gpu = Context::get().gpu();
  Resources registers = resources();
  registers.shared_bytes = 0;
  std::uint32_t threads = gpu.limits.threads_per_block;
  while (threads > 0 && analysis::why_it_cannot_run(gpu, {registers, threads})) threads -= gpu.warp_width;
  for (const std::optional<Dim3>& bound : {kernel().max_block, kernel().required_block}) {
    if (bound && bound->count() < threads) threads = static_cast<std::uint32_t>(bound->count());
  }
  return threads;
}

Module::State::State(ModuleSource module_source, Context& context)
    : source(std::move(module_source)),
      code(std::move(source.ptx), context.memory(),
           {.warp_width = context.gpu().warp_width,
            .fuse_multiply_add = fuses_multiply_add(source.ptxas_options),
            .barriers_name_spaces = source.dialect == profile::Dialect::opencl,
            .compiled_arithmetic = std::bind_front(&State::compiled_arithmetic, this)}) {}

engine::CompiledArithmetic Module::State::compiled_arithmetic(std::uint32_t unit, const std::string& kernel) {
  engine::CompiledArithmetic lines;
  if (source.resources) return lines;
  const std::vector<std::string>& units = code.units();
  latest_code =
      toolchain::assemble({units[unit], Context::get().gpu().target, source.ptxas_options, kernel, units.size() > 1});
  for (const auto& [name, section] : latest_code->sections) {
    if (name != kernel && latest_code->kernels.contains(name)) continue;
    for (const toolchain::Instruction& instruction : section.instructions) {
      const std::string_view mnemonic = instruction.mnemonic();
      if (mnemonic == "FADD" || mnemonic == "DADD") lines.sums.insert(instruction.ptx_line);
      if (mnemonic == "FMUL" || mnemonic == "DMUL") lines.products.insert(instruction.ptx_line);
      if (mnemonic == "FFMA" || mnemonic == "DFMA") lines.fused.insert(instruction.ptx_line);
    }
  }
  return lines;
}

Module::Module(ModuleSource source) : state_(std::make_unique<State>(std::move(source), Context::get())) {
  if (!state_->source.sources.empty()) Context::get().record({.sources = state_->source.sources});
}

Module::~Module() = default;

std::vector<std::string> Module::kernel_symbols() const { return state_->code.kernel_symbols(); }
engine::Allocation* Module::variable(std::string_view symbol) const { return state_->code.variable(symbol); }

Function* Module::function(std::string_view symbol) { return state_->function(symbol); }

Function* Module::State::function(std::string_view symbol) {
  if (const auto known = functions.find(symbol); known != functions.end()) return known->second.get();
  const engine::Kernel* kernel = code.kernel(symbol);
  if (kernel == nullptr) return nullptr;

  auto made = std::make_unique<Function::State>();
  made->module = this;
  made->kernel = kernel;
  const auto given = source.kernel_names.find(kernel->symbol);
  made->name = given == source.kernel_names.end() ? short_name(symbol) : given->second;
  source::KernelSource origin{kernel->where, made->name, source.binary, source.sources};
  for (const auto& [text, options] : source.opencl_units) origin.opencl_units.push_back({text, options});
  made->source = std::make_shared<source::KernelSource>(origin);
  source::ask(source::Foresee{std::move(origin)});
  made->chosen = is_chosen(kernel->symbol, made->name);
  return functions.emplace(symbol, std::make_unique<Function>(std::move(made))).first->second.get();
}

}  // namespace stridescope::runtime
