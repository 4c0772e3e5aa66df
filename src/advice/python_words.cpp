#include "advice/python_words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "advice/fault_findings.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Language;

// {0} stands for the array.
struct Lever {
  Rule rule;
  std::string_view fix;
};

constexpr Lever kTritonLevers[] = {
    {Rule::out_of_bounds,
     "Give this access of {0} a mask= that compares its offsets with the tensor's size, or check the strides and the "
     "grid."},
    {Rule::uninitialized_read,
     "Write {0} before it is read, for instance with torch.zeros in place of torch.empty, or mask out the part that "
     "was not written."},
    {Rule::data_race,
     "Give each program its own elements of {0}, use tl.atomic_add and its kin, or split the work into two launches."},
    {Rule::misaligned_access, "Check what tl.multiple_of and tl.max_contiguous promise about the offsets into {0}."},
    {Rule::uncoalesced_access,
     "Let tl.arange run along the dimension in which {0} is contiguous: lay the tensor out that way, or load a "
     "two-dimensional block whose last axis has stride 1."},
    {Rule::narrow_access,
     "Give each program a larger block or fewer num_warps, and let Triton see that {0} is aligned: make the sizes and "
     "strides multiples of 16, or say so with tl.multiple_of."},
    {Rule::local_memory,
     "The blocks do not fit the registers: make them smaller, or raise num_warps so that each thread holds less."},
    {Rule::low_occupancy,
     "Make the blocks smaller or lower num_stages, so that more programs fit an SM, or raise num_warps. "
     "triton.autotune can try these on the model."},
    {Rule::small_grid, "Launch more programs: make the blocks smaller, or split the loop among programs."},
    {Rule::atomic_contention,
     "Reduce the block with tl.sum first, and make one atomic update of {0} for each program; or use larger blocks."},
    {Rule::repeated_loads,
     "Use larger blocks, so that each load of {0} serves more results, or load it once before the loop."},
    {Rule::repeated_stores, "Keep the block in a variable through the loop, and store it to {0} once at the end."},
    {Rule::double_precision, "Use float32 tensors, or convert with .to(tl.float32) after the load."},
    {Rule::slow_arithmetic,
     "Make a divisor a tl.constexpr, or multiply by its reciprocal. tl.exp2, tl.rsqrt and libdevice's fast forms, such "
     "as fast_sinf, are cheaper than the exact functions."},
    {Rule::uneven_work, "Use smaller blocks, or let each program loop over several, so that the work evens out."},
    {Rule::shallow_pipeline, "Raise num_stages."},
};
// Triton lays out shared memory, and chooses which threads store, fence and branch.
constexpr Rule kTritonsOwn[] = {Rule::bank_conflict, Rule::redundant_store, Rule::needless_fence, Rule::divergence,
                                Rule::missing_swizzle};

constexpr Lever kNumbaLevers[] = {
    {Rule::constant_serialization, "Pass {0} as a device array, in place of cuda.const.array_like or a global array."},
    {Rule::double_precision,
     "Python's floats and its / are 64-bit. Wrap constants and sums in numba.float32(), and use float32 arrays."},
    {Rule::local_memory, "Index a cuda.local.array only by constants, make it smaller, or raise max_registers."},
    {Rule::narrow_access, "Let each thread take several neighbouring elements of {0}, through a view of a wider type."},
    {Rule::slow_arithmetic,
     "Python's integers are 64-bit: divide numba.uint32 values, or by constants. For floats, try "
     "@cuda.jit(fastmath=True)."},
};

// For what a library wrote, the user chooses only the arguments.
constexpr Lever kCallersLevers[] = {
    {Rule::uncoalesced_access,
     "The library wrote this kernel for the arrays' strides. Give them one contiguous layout, with the axis that the "
     "operation walks last."},
    {Rule::double_precision, "Give the arrays and the constants the type float32, if it has enough digits."},
    {Rule::atomic_contention, "Many elements go to the same place: sort or group the indices, and reduce them first."},
    {Rule::unfused_kernels, "Fuse these steps, with cupy.fuse, an ElementwiseKernel or torch.compile."},
    {Rule::out_of_bounds, "Check the indices and the shapes that this line gives."},
    {Rule::uninitialized_read, "Write the array before this line reads it, for instance with zeros in place of empty."},
};

// For what a script's own lines do.
constexpr Lever kScriptLevers[] = {
    {Rule::small_launches,
     "Do more in each launch: work on whole batches, fuse the steps with torch.compile or cupy.fuse, or replay them as "
     "a CUDA graph."},
    {Rule::small_copies,
     "Keep the values on the device and fetch them together: .item(), .get() and printing each make a copy."},
    {Rule::pageable_copy,
     "Leave the data on the device between launches, or keep the host's array in pinned memory (pin_memory=True, "
     "cupyx.empty_pinned or cuda.pinned_array)."},
    {Rule::missing_synchronization,
     "Put both on one stream, or make the later one wait: for an event recorded after the earlier one, or with the "
     "stream's synchronize()."},
    {Rule::repeated_allocation, "Make the array once, before the loop, and use it again."},
};

bool is_in_script(const profile::Finding& finding) { return finding.where.file.ends_with(".py"); }

// On a card the library's own pool would have served these allocations.
bool is_about_the_pool(const profile::Finding& finding, const Context& context) {
  const std::optional<profile::Timeline>& timeline = context.profile().timeline;
  return finding.rule == Rule::repeated_allocation && is_in_script(finding) && timeline &&
         std::ranges::any_of(timeline->savings, [&](const profile::Saving& saving) {
           return saving.where == finding.where && saving.call.ends_with("Async") &&
                  saving.remedy == profile::Remedy::allocate_once;
         });
}

const Lever* lever_for(std::span<const Lever> levers, Rule rule) {
  const auto found = std::ranges::find(levers, rule, &Lever::rule);
  return found == levers.end() ? nullptr : &*found;
}

// A fix that a replay's change words in C++.
void word_change_for_numba(profile::Finding& finding, const profile::Change* change) {
  const auto launch = [](const auto& shape) {
    return fmt::format("[{}, {}]", format_dim3(shape.grid), format_dim3(shape.block));
  };
  if (const auto* swap = profile::change_as<profile::SwapDimensions>(change)) {
    finding.fix.text = fmt::format(
        "Let the first value of cuda.grid() index the last axis of {}, which is contiguous: swap x and {} in the "
        "kernel, and launch it with {}.",
        finding.array, swap->dimension == 2 ? 'z' : 'y', launch(*swap));
  } else if (const auto* wider = profile::change_as<profile::WidenBlock>(change)) {
    finding.fix.text = fmt::format(
        "Make the block wider and lower, so that a warp covers more of one row: launch it with {}.", launch(*wider));
  } else if (const auto* cap = profile::change_as<profile::CapRegisters>(change)) {
    finding.fix.text = fmt::format("Cap the registers with @cuda.jit(max_registers={}).", cap->cap);
  }
}

// What the checker saw, if the finding is about a fault of this kind.
template <class Details>
const Details* details_of(const profile::Finding& finding, const Context& context) {
  for (const profile::Fault& fault : context.profile().faults) {
    const bool is_its = fault.rule() == finding.rule && fault.symbol == finding.symbol &&
                        fault.where == finding.where && fault.array == finding.array &&
                        fault.related == finding.related;
    if (const auto* details = std::get_if<Details>(&fault.details); details != nullptr && is_its) return details;
  }
  return nullptr;
}

void word_fault_for_triton(profile::Finding& finding, const Context& context) {
  // Triton joins neighbouring elements into one access, so an access's width is not an element's.
  if (const auto* overrun = details_of<profile::OutOfBounds>(finding, context)) {
    finding.message = fmt::format(
        "Program {} {} byte {:.0f} of {}, which holds {}. The access was made harmless, so later results and figures "
        "may be affected.",
        fmt::join(overrun->access.by.block, ","), verb_of(overrun->access), overrun->access.offset, finding.array,
        counted(overrun->array_bytes, "byte"));
  }
  // Every thread loads a scalar or a small block, and one stores it. The others' copies often go unused.
  if (const auto* race = details_of<profile::Race>(finding, context);
      race != nullptr && race->reach != profile::Reach::blocks) {
    finding.severity = profile::Severity::note;
    finding.message = fmt::format(
        "A program loads and stores the same elements of {}, and Triton gives the two to different threads with no "
        "barrier between "
        "them. That is harmless if the loaded value serves only to compute that store; otherwise some threads may see "
        "the wrong value.",
        finding.array);
    finding.fix.text = "Put tl.debug_barrier() between the two, or store to another tensor.";
  }
}

}  // namespace

void fit_to_python(Findings& findings, const Context& context) {
  const auto language_of = [&](const profile::Finding& finding) {
    const profile::Kernel* kernel = context.kernel(finding.symbol);
    return kernel == nullptr ? Language::cpp : kernel->language;
  };
  std::erase_if(findings, [&](const profile::Finding& finding) {
    if (finding.severity == profile::Severity::error) return false;
    if (is_about_the_pool(finding, context)) return true;
    if (lever_for(kScriptLevers, finding.rule) != nullptr) return false;
    if (language_of(finding) == Language::triton) return std::ranges::count(kTritonsOwn, finding.rule) != 0;
    return language_of(finding) == Language::generated && lever_for(kCallersLevers, finding.rule) == nullptr;
  });
  for (profile::Finding& finding : findings) {
    const Language language = language_of(finding);
    if (const Lever* lever = lever_for(kScriptLevers, finding.rule); lever != nullptr && is_in_script(finding))
      finding.fix.text = lever->fix;
    if (language == Language::cpp) continue;
    finding.fix.patch.clear();
    if (language == Language::numba) word_change_for_numba(finding, context.best_change(finding));
    const Lever* lever = language == Language::triton  ? lever_for(kTritonLevers, finding.rule)
                         : language == Language::numba ? lever_for(kNumbaLevers, finding.rule)
                                                       : lever_for(kCallersLevers, finding.rule);
    if (lever != nullptr) finding.fix.text = fmt::format(fmt::runtime(lever->fix), finding.array);
    if (language == Language::triton) word_fault_for_triton(finding, context);
  }
}

}  // namespace stridescope::advice
