#include "engine/module.hpp"

#include "engine/lower_ptx/decoder.hpp"

namespace stridescope::engine {

struct Module::State {
  State(std::vector<std::string> units, DeviceMemory& memory, const ModuleOptions& options)
      : loaded{ptx::Program(std::move(units)), options, {}, {}, &memory} {}
  ~State() {
    for (const auto& [symbol, allocation] : loaded.storage) loaded.memory->free(*allocation);
    for (const auto& [symbol, allocation] : loaded.function_storage) {
      if (allocation != nullptr) loaded.memory->free(*allocation);
    }
  }

  LoadedProgram loaded;
  std::map<ptx::Symbol, Kernel> kernels;
};

Module::Module(std::vector<std::string> units, DeviceMemory& memory, const ModuleOptions& options)
    : state_(std::make_unique<State>(std::move(units), memory, options)) {
  LoadedProgram& loaded = state_->loaded;
  const ptx::Program& program = loaded.program;
  for (std::uint32_t unit = 0; unit < program.units().size(); ++unit) {
    for (std::uint32_t index = 0; index < program.units()[unit].variables.size(); ++index) {
      const ptx::Symbol symbol{false, unit, index};
      const ptx::Variable& variable = program.variable(symbol);
      const bool in_memory = variable.space == Space::global || variable.space == Space::constant;
      if (!in_memory || program.resolve(unit, variable.name) != symbol) continue;
      Allocation& allocation = loaded.allocate(variable);
      loaded.storage[symbol] = &allocation;
    }
  }
  for (const auto& [symbol, allocation] : loaded.storage)
    loaded.initialise(*allocation, program.variable(symbol), symbol.unit);
}

Module::~Module() = default;

const std::vector<std::string>& Module::units() const { return state_->loaded.program.texts(); }

std::vector<std::string> Module::kernel_symbols() const {
  std::vector<std::string> symbols;
  for (const ptx::Unit& unit : state_->loaded.program.units()) {
    for (const ptx::Function& function : unit.functions) {
      if (function.is_kernel) symbols.emplace_back(function.name);
    }
  }
  return symbols;
}

const Kernel* Module::kernel(std::string_view symbol) {
  const ptx::Program& program = state_->loaded.program;
  const std::optional<ptx::Symbol> entry = program.find(symbol);
  if (!entry || !entry->is_function || !program.function(*entry).is_kernel) return nullptr;
  auto found = state_->kernels.find(*entry);
  if (found == state_->kernels.end())
    found = state_->kernels.emplace(*entry, decode_kernel(state_->loaded, *entry)).first;
  return &found->second;
}

std::string_view Module::kernel_at(std::uint64_t address) const {
  const std::vector<ptx::Unit>& units = state_->loaded.program.units();
  for (std::uint32_t unit = 0; unit < units.size(); ++unit) {
    for (std::uint32_t index = 0; index < units[unit].functions.size(); ++index) {
      const ptx::Function& function = units[unit].functions[index];
      if (function.is_kernel && function_address({true, unit, index}) == address) return function.name;
    }
  }
  return {};
}

Allocation* Module::variable(std::string_view symbol) const {
  const std::optional<ptx::Symbol> found = state_->loaded.program.find(symbol);
  const auto storage = found ? state_->loaded.storage.find(*found) : state_->loaded.storage.end();
  return storage == state_->loaded.storage.end() ? nullptr : storage->second;
}

}  // namespace stridescope::engine
