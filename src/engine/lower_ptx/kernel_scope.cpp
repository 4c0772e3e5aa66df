#include "engine/lower_ptx/kernel_scope.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "engine/address_map.hpp"
#include "support/bits.hpp"
#include "support/error.hpp"
#include "support/names.hpp"

namespace stridescope::engine {
namespace {

constexpr std::uint64_t kMaxSharedBytes = 1 << 24, kMaxSignatureBytes = 1 << 20;

}  // namespace

std::uint64_t function_address(ptx::Symbol function) {
  return kFunctionAddresses + ((std::uint64_t{function.unit} << 20) + function.index + 1) * 2;
}

std::vector<std::uint32_t> signature_offsets(std::span<const ptx::Variable> results,
                                             std::span<const ptx::Variable> parameters) {
  std::vector<std::uint32_t> offsets;
  std::uint64_t end = 0;
  for (const std::span<const ptx::Variable> variables : {results, parameters}) {
    for (const ptx::Variable& variable : variables) {
      offsets.push_back(static_cast<std::uint32_t>(round_up(end, variable.alignment)));
      end = offsets.back() + variable.size;
      if (end > kMaxSignatureBytes) throw Error("the parameter '{}' lies past the limit of 1 MiB", variable.name);
    }
  }
  offsets.push_back(static_cast<std::uint32_t>(end));
  return offsets;
}

// nvcc mangles "tile" inside a kernel as a static local, and clang calls it "kernel_$_tile".
std::string source_name(std::string_view symbol) {
  if (const std::size_t mark = symbol.rfind("_$_"); mark != std::string_view::npos) {
    const std::string_view after = symbol.substr(mark + 3);
    if (after.find_first_not_of("0123456789") == std::string_view::npos) return source_name(symbol.substr(0, mark));
    return std::string(after);
  }
  const std::string name = demangle(symbol.substr(0, symbol.find('$', 1)));
  const std::size_t scope = name.rfind("::");
  return scope == std::string::npos || name.ends_with('>') ? name : name.substr(scope + 2);
}

Allocation& LoadedProgram::allocate(const ptx::Variable& variable) {
  MemoryKind kind = variable.space == Space::constant ? MemoryKind::constant : MemoryKind::device;
  if (variable.managed) kind = MemoryKind::managed;
  Allocation* const allocation = memory->allocate(variable.size, kind, source_name(variable.name));
  if (allocation == nullptr)
    throw Error("the device has no room for '{}' ({} bytes)", source_name(variable.name), variable.size);
  return *allocation;
}

void LoadedProgram::initialise(Allocation& allocation, const ptx::Variable& variable, std::uint32_t unit) const {
  allocation.defined.define(0, allocation.size);
  DeviceMemory::write(allocation, 0, std::as_bytes(std::span(variable.initial)));
  for (const ptx::Variable::Relocation& relocation : variable.relocations) {
    // A table may name a function that nothing defines, such as the one for pure virtual calls.
    const std::optional<ptx::Symbol> target = program.resolve(unit, relocation.symbol);
    if (!target || (!target->is_function && !storage.contains(*target))) continue;
    std::uint64_t address =
        (target->is_function ? function_address(*target) : storage.at(*target)->address) + relocation.addend;
    address >>= 8 * relocation.first_byte;
    std::memcpy(allocation.data + relocation.offset, &address, relocation.bytes);
  }
}

KernelScope::KernelScope(LoadedProgram& loaded, ptx::Symbol entry) : loaded(loaded), instances{{entry}} {
  ir.width = kernel.warp_width = loaded.options.warp_width;
  link = ir.add_value(RegisterClass::word, ValueInfo::Role::declared);
  next_frame = ir.add_value(RegisterClass::word, ValueInfo::Role::declared);
}

std::uint32_t KernelScope::function_index(ptx::Symbol function, const SourceLine& caller) {
  constexpr std::size_t kMostCopies = 4096;
  ir.values[link.id].role = ir.values[next_frame.id].role = ValueInfo::Role::pinned;
  const SourceLine own = first_line(loaded.program.body(function), loaded.program.units()[function.unit]);
  const bool library = own.line == 0 || is_library_file(own.file);
  const Instance instance{function, library && instances.size() < kMostCopies ? std::optional(caller) : std::nullopt};
  const auto [entry, added] = instance_indices_.try_emplace(instance, instances.size());
  if (added) instances.push_back(instance);
  return entry->second;
}

std::uint32_t KernelScope::variable_index(ptx::Symbol owner, std::optional<std::uint32_t> local) {
  if (const auto known = variable_indices_.find({owner, local}); known != variable_indices_.end()) return known->second;
  const ptx::Variable& declared = local ? loaded.program.body(owner).variables[*local] : loaded.program.variable(owner);
  Variable variable{std::string(declared.name), source_name(declared.name), declared.space, 0, declared.size};
  if (declared.space == Space::shared) {
    if (variable.size > kMaxSharedBytes) throw Error("'{}' is larger than any shared memory", variable.name);
  } else if (declared.space != Space::global && declared.space != Space::constant) {
    throw Error("'{}' is declared outside a function in a space that belongs to one", variable.name);
  } else if (!local) {
    variable.address = loaded.storage.at(owner)->address;
  } else {
    Allocation*& allocation = loaded.function_storage[{owner, *local}];
    if (allocation == nullptr) loaded.initialise(*(allocation = &loaded.allocate(declared)), declared, owner.unit);
    variable.address = allocation->address;
  }
  kernel.variables.push_back(std::move(variable));
  return variable_indices_[{owner, local}] = static_cast<std::uint32_t>(kernel.variables.size() - 1);
}

Value KernelScope::variable_address(std::uint32_t index, RegisterClass kind) {
  const Variable& variable = kernel.variables[index];
  if (variable.space != Space::shared && kind != RegisterClass::wide)
    throw Error("the address of '{}' needs 64 bits", variable.name);
  if (variable.space != Space::shared) return ir.constant(kind, variable.address);
  Value& address = shared_addresses_[{index, kind}];
  if (!address) address = ir.unique_constant(kind, {&variable.address, 1});
  return address;
}

Fusion KernelScope::find_fusions(std::uint32_t unit, const ptx::Body& body, const Dataflow& flow) {
  if (!loaded.options.fuse_multiply_add) return {};
  return engine::find_fusions(body, flow, [&]() -> const CompiledArithmetic& {
    const auto [known, added] = arithmetic_.try_emplace(unit);
    if (added && loaded.options.compiled_arithmetic)
      known->second = loaded.options.compiled_arithmetic(unit, kernel.symbol);
    return known->second;
  });
}

// The kernel's own variables come first, then the module's, then those of called functions, each as they are declared.
// Code that is linked or built for debugging has the module's and the functions' first, and each kind by alignment.
void KernelScope::place_shared_variables() {
  ptx::Program& program = loaded.program;
  const ptx::Symbol entry = instances[0].symbol;
  const bool by_alignment = program.units().size() > 1 || program.units()[entry.unit].for_debugging;
  struct Place {
    std::tuple<int, std::int64_t, std::uint64_t> rank;
    std::uint32_t variable, alignment;
  };
  std::vector<Place> places;
  for (const auto& [key, index] : variable_indices_) {
    const auto& [owner, local] = key;
    const ptx::Variable& declared = local ? program.body(owner).variables[*local] : program.variable(owner);
    if (declared.space != Space::shared) continue;
    const bool is_own = local && owner == entry;
    Place& place = places.emplace_back(Place{{is_own ? 0 : (local ? 2 : 1), 0, 0}, index, declared.alignment});
    if (by_alignment) place.rank = {is_own ? 1 : 0, -std::int64_t{declared.alignment}, declared.size};
  }
  std::ranges::stable_sort(places, {}, &Place::rank);
  std::uint64_t end = 0;
  std::uint32_t dynamic_alignment = 16;
  for (const Place& place : places) {
    Variable& variable = kernel.variables[place.variable];
    if (variable.size == 0) {
      dynamic_alignment = std::max(dynamic_alignment, place.alignment);
      continue;
    }
    variable.address = round_up(end, place.alignment);
    end = variable.address + variable.size;
    if (end > kMaxSharedBytes) throw Error("'{}' lies past the end of any shared memory", variable.name);
  }
  kernel.static_shared_bytes = static_cast<std::uint32_t>(end);
  kernel.dynamic_shared_offset = static_cast<std::uint32_t>(round_up(end, dynamic_alignment));
  for (Variable& variable : kernel.variables) {
    if (variable.space == Space::shared && variable.size == 0) variable.address = kernel.dynamic_shared_offset;
  }
  for (const auto& [key, address] : shared_addresses_)
    ir.set_constant(address, {&kernel.variables[key.first].address, 1});
}

}  // namespace stridescope::engine
