#include "replay/gpu/patches.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "analysis/gpu/checks/execution_faults.hpp"
#include "analysis/gpu/checks/race_checker.hpp"
#include "engine/module.hpp"
#include "replay/gpu/stored_values.hpp"
#include "source/questions.hpp"
#include "support/bits.hpp"
#include "support/format.hpp"
#include "support/names.hpp"
#include "support/text.hpp"
#include "toolchain/nvidia/fat_binary.hpp"

namespace stridescope::replay {
namespace {

// A block must run to its end before what it stores can be compared.
constexpr std::uint64_t kMostInstructions = 20'000'000;
constexpr double kTolerance = 1e-4;
constexpr double kSmallestGain = 0.02;

// Sees whether a padded array is used, and whether a flat index or a pointer strays into the padding.
class PaddingWatch final : public engine::LaunchObserver, engine::Observer {
 public:
  PaddingWatch(const engine::Variable& array, const source::PadRows& edit) : array_(array), edit_(edit) {}

  engine::Observer& observer(unsigned /*thread*/) override { return *this; }
  bool keeps_to_rows() const { return is_used_ && !strays_; }

 private:
  void access(const engine::Access& access) override {
    if (access.space != engine::Space::shared) return;
    for (const unsigned lane : SetBits(access.pattern->lanes)) {
      const std::uint64_t offset = access.address(lane) - array_.address;
      if (offset >= array_.size) continue;
      is_used_ = true;
      strays_ |= offset % (edit_.row_bytes + edit_.padding_bytes) + access.width > edit_.row_bytes;
    }
  }

  const engine::Variable& array_;
  const source::PadRows& edit_;
  bool is_used_ = false, strays_ = false;
};

const engine::Variable* variable_named(const engine::Kernel& kernel, const std::string& name) {
  const auto found = std::ranges::find(kernel.variables, name, &engine::Variable::name);
  return found != kernel.variables.end() ? &*found : nullptr;
}

// nvcc takes comments and spaces out of the PTX that it puts in a program.
std::string code_of(std::string_view ptx) {
  std::string code;
  for (std::string_view line : split_lines(ptx)) {
    line = trim(line.substr(0, line.find("//")));
    if (!line.starts_with(".file") && !line.starts_with(".loc"))
      std::ranges::copy_if(line, std::back_inserter(code), [](char c) { return c != ' ' && c != '\t'; });
  }
  return code;
}

// One form of the kernel, loaded beside the program's own with copies of its variables, and run on the sample.
class Version {
 public:
  Version(const MeasuredLaunch& measured, std::vector<std::string> units)
      : module_(std::move(units), *measured.launch.memory, {.warp_width = measured.launch.kernel->warp_width}) {
    const engine::Kernel& own = *measured.launch.kernel;
    kernel = module_.kernel(own.symbol);
    if (kernel == nullptr) throw Error("the compiled source lacks the kernel");
    engine::DeviceMemory& memory = *measured.launch.memory;
    for (const engine::Variable& variable : kernel->variables) {
      const engine::Variable* live = variable_named(own, variable.name);
      const bool is_in_memory = variable.space == engine::Space::global || variable.space == engine::Space::constant;
      if (is_in_memory && live != nullptr && live->size == variable.size)
        engine::DeviceMemory::copy(*memory.find(variable.address), 0, *memory.find(live->address), 0, variable.size);
    }
    stored.emplace(*kernel);
  }

  // Whether the sample ran to its end.
  bool run(const EditEvaluator& evaluator, engine::LaunchObserver* watch, bool priced) {
    engine::Launch launch = evaluator.sample_launch();
    launch.kernel = kernel;
    launch.check_definedness = true;
    launch.instruction_limit = kMostInstructions;
    analysis::RaceChecker races(launch);
    std::vector<engine::LaunchObserver*> observers = {&*stored, &races};
    if (watch != nullptr) observers.push_back(watch);
    const engine::Outcome outcome = engine::run(launch, observers);
    if (outcome.end != engine::Outcome::End::finished) return false;
    const analysis::ArrayNames names(launch);
    for (const auto& found : {analysis::execution_faults(launch, outcome, names), races.faults(names)}) {
      for (const profile::Fault& fault : found) faults.emplace(fault.rule(), fault.array);
    }
    if (priced) price(evaluator, std::move(launch));
    return true;
  }

  const engine::Kernel* kernel = nullptr;
  std::optional<StoredValues> stored;
  std::set<std::pair<profile::Rule, std::string>> faults;
  toolchain::Resources resources;
  double varying_ns = 0;  // Of a launch whose blocks are all like the sample's.

 private:
  void price(const EditEvaluator& evaluator, engine::Launch launch) {
    const MeasuredLaunch& measured = evaluator.measured();
    const device::Gpu& gpu = evaluator.gpu();
    const analysis::CompiledKernel compiled =
        measured.units.empty() ? analysis::kernel_from_ptx(gpu, *kernel, measured.compiled.resources)
                               : analysis::compile_kernel(gpu, *kernel, module_.units(), measured.ptxas_options);
    const analysis::LaunchShape shape = analysis::shape_of(measured.launch);
    resources = compiled.resources;
    launch.blocks_per_sm =
        analysis::occupancy(gpu, {resources, shape.threads, shape.dynamic_shared_bytes}).blocks_per_sm;
    if (launch.blocks_per_sm == 0) throw Error("the device cannot hold the kernel");
    launch.check_definedness = false;
    const auto observer = evaluator.model().observer(launch, compiled);
    analysis::Counters counters =
        observer->finish(engine::run(launch, std::array<engine::LaunchObserver*, 1>{observer.get()}));
    const auto blocks = static_cast<double>(shape.blocks);
    analysis::scale_work(counters, blocks / counters.blocks);
    counters.blocks = blocks;
    counters.balance.blocks.clear();
    const analysis::Price price = analysis::price(gpu, compiled, shape, counters);
    varying_ns = price.duration_ns - fixed_ns(price);
  }

  engine::Module module_;
};

// Whether two arguments lead to memory that the kernel writes.
bool has_aliases(const engine::Launch& launch, const StoredValues& stored) {
  std::set<const engine::Allocation*> seen;
  for (std::size_t offset = 0; offset + sizeof(std::uint64_t) <= launch.arguments.size();
       offset += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, &launch.arguments[offset], sizeof word);
    const engine::Allocation* array = launch.memory->find(word);
    if (array != nullptr && !seen.insert(array).second && stored.wrote_to(*array)) return true;
  }
  return false;
}

std::optional<ProvedPatch> compare_versions(const EditEvaluator& evaluator, const source::Edit& edit, bool priced) {
  const MeasuredLaunch& measured = evaluator.measured();
  const engine::Kernel& kernel = *measured.launch.kernel;
  if (measured.source == nullptr || kernel.sites.empty()) return std::nullopt;
  std::vector<std::string> units(measured.ptx.begin(), measured.ptx.end());
  std::string& unit = units[kernel.sites.front().unit];
  source::CompileEdit question{*measured.source, edit};
  question.target =
      question.kernel.opencl_units.empty() ? fmt::format("sm_{}", toolchain::target_of(unit)) : evaluator.gpu().target;
  const source::PatchedKernel patched = source::ask(std::move(question));
  if (patched.ptx.empty() || (!priced && patched.patch.diff.empty()) || code_of(patched.ptx) == code_of(unit))
    return std::nullopt;
  if (!patched.original_ptx.empty() && code_of(patched.original_ptx) != code_of(unit)) return std::nullopt;

  Version before(measured, units);
  unit = patched.ptx;
  Version after(measured, units);
  std::optional<PaddingWatch> padding;
  if (const auto* pad = std::get_if<source::PadRows>(&edit)) {
    const engine::Variable *old = variable_named(*before.kernel, pad->array),
                           *wide = variable_named(*after.kernel, pad->array);
    if (old == nullptr || wide == nullptr ||
        wide->size * pad->row_bytes != old->size * (pad->row_bytes + pad->padding_bytes))
      return std::nullopt;
    padding.emplace(*wide, *pad);
  }
  if (!before.run(evaluator, nullptr, priced) || !after.run(evaluator, padding ? &*padding : nullptr, priced))
    return std::nullopt;
  if ((padding && !padding->keeps_to_rows()) || !std::ranges::includes(before.faults, after.faults))
    return std::nullopt;
  const bool restricts = std::holds_alternative<source::RestrictPointers>(edit);
  if (restricts && has_aliases(measured.launch, *before.stored)) return std::nullopt;

  const bool rounds_otherwise = std::holds_alternative<source::SinglePrecision>(edit) ||
                                std::holds_alternative<source::FastFunctions>(edit) ||
                                before.stored->adds_floats_atomically();
  const std::optional<double> error = after.stored->difference_from(*before.stored);
  if (before.stored->count() == 0 || !error || *error > (rounds_otherwise ? kTolerance : 0)) return std::nullopt;

  std::string proof =
      fmt::format("Compiled and run on {}: the {} stored {}, and the checks find nothing new.",
                  counted(static_cast<double>(evaluator.sample_launch().blocks_to_run()), "block"),
                  counted(static_cast<double>(before.stored->count()), "value"),
                  *error == 0 ? "did not change" : fmt::format("changed by at most {:.0e} of their size", *error));
  if (restricts) proof += " Every launch must keep the arrays apart, as this one does.";
  if (!patched.patch.proof.empty()) proof += ' ' + patched.patch.proof;
  const double fixed = fixed_ns(measured.price),
               ratio = before.varying_ns > 0 ? after.varying_ns / before.varying_ns : 1;
  return ProvedPatch{
      {patched.patch.diff, proof}, after.resources, fixed + (measured.price.duration_ns - fixed) * ratio};
}

std::optional<ProvedPatch> prove(const EditEvaluator& evaluator, const source::Edit& edit, bool priced) {
  try {
    return compare_versions(evaluator, edit, priced);
  } catch (const Error&) {
    return std::nullopt;  // The patched kernel cannot be assembled or run.
  }
}

std::optional<source::Edit> edit_for(const profile::Change& change, const engine::Kernel& kernel) {
  if (const auto* cap = profile::change_as<profile::CapRegisters>(&change))
    return source::CapRegisters{static_cast<std::uint32_t>(cap->cap)};
  const engine::Variable* array = variable_named(kernel, change.array);
  if (array == nullptr) return std::nullopt;
  if (profile::change_as<profile::MoveToGlobal>(&change) != nullptr) return source::IntoGlobal{change.array};
  const auto* pad = profile::change_as<profile::PadRows>(&change);
  if (pad == nullptr || array->space != engine::Space::shared) return std::nullopt;
  source::PadRows edit{change.array, static_cast<std::uint64_t>(pad->row_bytes),
                       static_cast<std::uint64_t>(pad->padding_bytes)};
  const engine::Origin origin{engine::Origin::Kind::variable,
                              static_cast<std::uint32_t>(array - kernel.variables.data())};
  for (const engine::Site& site : kernel.sites) {
    if (site.origin != origin || site.width == 0 || (edit.element_bytes != 0 && site.width >= edit.element_bytes))
      continue;
    edit.element_bytes = site.width;
    edit.use = kernel.locations[site.location].line;
  }
  return edit;
}

}  // namespace

std::optional<ProvedPatch> prove_patch(EditEvaluator& evaluator, const source::Edit& edit) {
  return prove(evaluator, edit, true);
}

void attach_patches(EditEvaluator& evaluator, std::vector<profile::Trial>& trials) {
  std::map<std::string, std::optional<profile::Patch>> patches;  // By edit.
  for (profile::Trial& trial : trials) {
    if (trial.checked.after > (1 - kSmallestGain) * trial.checked.before) continue;
    for (profile::Change& change : trial.changes) {
      const std::optional<source::Edit> edit = edit_for(change, *evaluator.measured().launch.kernel);
      if (!edit || change.patch) continue;
      const auto [entry, is_new] = patches.try_emplace(source::wire::encode(*edit));
      if (const auto proved = is_new ? prove(evaluator, *edit, false) : std::nullopt) entry->second = proved->patch;
      change.patch = entry->second;
    }
  }
}

}  // namespace stridescope::replay
