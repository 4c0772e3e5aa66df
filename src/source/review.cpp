#include "source/review.hpp"

#include <algorithm>

#include "source/diagnostics.hpp"
#include "source/early_exits.hpp"
#include "source/names.hpp"
#include "support/library_files.hpp"

namespace stridescope::source {
namespace {

// Whether threads that exited before a barrier are at fault. Without the source that is left open, and said.
bool is_skipped_barrier(const profile::Fault& fault, profile::Profile& profile, Reader& reader) {
  const auto kernel = std::ranges::find(profile.kernels, fault.symbol, &profile::Kernel::symbol);
  // OpenCL requires every work-item at every barrier.
  if (kernel != profile.kernels.end() && kernel->dialect == profile::Dialect::opencl) return true;
  if (kernel == profile.kernels.end() || is_library_file(kernel->where.file)) return false;
  if (!kernel->where.file.empty() && !is_cxx_file(kernel->where.file)) return false;

  const Parsed* unit = reader.parsed(kernel->where.file, true);
  const Function* definition = unit != nullptr ? unit->kernel_at(kernel->where, kernel->name) : nullptr;
  const EarlyExit exit =
      definition != nullptr ? early_exit_before(*unit, *definition, fault.where, fault.related) : EarlyExit::unknown;
  if (exit != EarlyExit::unknown) return exit == EarlyExit::impossible;

  const std::string cause = fmt::format(
      "some threads of {} never reach a barrier{}, which is right only if they return early, and {}", kernel->name,
      fault.where.line == 0
          ? ""
          : fmt::format(" at {}:{}", path_from(profile.run.folder, fault.where.file), fault.where.line),
      kernel->where.file.empty() ? "the kernel has no line information"
      : unit == nullptr          ? "its source is gone"
                                 : "clang cannot read its source");
  if (std::ranges::count(profile.run.unjudged, cause) == 0) profile.run.unjudged.push_back(cause);
  return false;
}

void judge_barriers(profile::Profile& profile, Reader& reader) {
  std::vector<profile::Fault> faults = std::move(profile.faults);
  std::erase_if(faults, [&](const profile::Fault& fault) {
    const auto* barrier = std::get_if<profile::BarrierDivergence>(&fault.details);
    return barrier != nullptr && barrier->exited && !is_skipped_barrier(fault, profile, reader);
  });
  for (profile::Fault& fault : faults) {
    if (std::holds_alternative<profile::BarrierDivergence>(fault.details) && fault.related.size() > 1)
      fault.related.resize(1);
  }
  profile.faults = std::move(faults);
}

void add_diagnosed_faults(profile::Profile& profile, Reader& reader) {
  for (const auto& [file, unit] : reader.cuda_units()) {
    if (unit == nullptr) {
      profile.notes.push_back(
          fmt::format("{} was not checked for ~ on a bool or for unset variables, since clang cannot read it.",
                      path_from(profile.run.folder, file)));
      continue;
    }
    // After an error clang no longer follows the flow of values.
    if (unit->facts.warnings.find(": error: ") != std::string::npos) {
      profile.run.unchecked.push_back(fmt::format("variables without a value in {}, where clang cannot read every line",
                                                  path_from(profile.run.folder, file)));
    }
    for (profile::Fault& fault : faults_in(unit->facts.warnings)) {
      fault.where.file = std::filesystem::absolute(fault.where.file).lexically_normal();
      const auto is_same = [&](const profile::Fault& other) {
        return other.rule() == fault.rule() && other.where == fault.where;
      };
      if (std::ranges::none_of(profile.faults, is_same)) profile.faults.push_back(std::move(fault));
    }
  }
}

// Such a use counts only on a line that a kernel has run.
void place_unset_variables(profile::Profile& profile) {
  const auto is_unplaced = [](const profile::Fault& fault) {
    return std::holds_alternative<profile::UninitializedRead>(fault.details) && fault.symbol.empty();
  };
  for (profile::Fault& fault : profile.faults) {
    for (const profile::Kernel& kernel : profile.kernels) {
      if (is_unplaced(fault) && std::ranges::count(kernel.lines, fault.where, &profile::Line::where) != 0)
        fault.symbol = kernel.symbol;
    }
  }
  std::erase_if(profile.faults, is_unplaced);
}

// PTX does not name a thread's own arrays.
void name_local_arrays(profile::Profile& profile, Reader& reader) {
  const auto name = [&](auto& use) {
    if (use.space != profile::Space::local || !use.array.empty()) return;
    if (const Parsed* unit = reader.parsed(use.where.file, true)) use.array = local_array_on(*unit, use.where);
  };
  for (profile::Kernel& kernel : profile.kernels) std::ranges::for_each(kernel.lines, name);
  std::ranges::for_each(profile.faults, name);
}

}  // namespace

void review(profile::Profile& profile, Reader& reader) {
  judge_barriers(profile, reader);
  if (profile.run.checks) add_diagnosed_faults(profile, reader);
  place_unset_variables(profile);
  name_local_arrays(profile, reader);
  for (profile::Kernel& kernel : profile.kernels) {
    if (kernel.facts.register_use) name_held_values(reader, *kernel.facts.register_use);
  }
}

}  // namespace stridescope::source
