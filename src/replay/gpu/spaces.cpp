// Changes to which memory holds an array.
#include <algorithm>

#include "memory/gpu/coalescer.hpp"
#include "replay/gpu/proposals.hpp"
#include "support/bits.hpp"

namespace stridescope::replay {
namespace {

using analysis::Count;
using engine::Space;

constexpr std::uint64_t kWordBytes = 4;

template <class Details = profile::MoveToShared>
Edit into_shared(const Array& array, Rule rule, std::uint64_t bytes) {
  Edit edit{.change = {rule, Details{1.0 * bytes}, {}, array.name}, .move = Move{&array, Space::shared}};
  edit.shared_bytes = static_cast<std::int64_t>(bytes);
  return edit;
}

// Every block passes over its copy twice, a line a cycle, and the first blocks wait for L2 and a barrier.
double copying_ns(const EditEvaluator& evaluator, std::uint64_t bytes) {
  const device::Gpu& gpu = evaluator.gpu();
  const auto blocks = static_cast<double>(divide_up(evaluator.measured().launch.grid.count(), gpu.sms));
  const auto lines = static_cast<double>(divide_up(bytes, memory::kLineBytes));
  const double waits = std::max(1.0, evaluator.measured().price.waves) * (gpu.latency.l1 + gpu.latency.barrier);
  return (2 * blocks * lines + gpu.latency.l2 + waits) / gpu.clock_ghz();
}

}  // namespace

std::optional<Edit> stage_in_shared(const EditEvaluator& evaluator, const Array& array, Rule rule) {
  if (!array.only(engine::AccessKind::load) || array.size > evaluator.gpu().limits.shared_per_block)
    return std::nullopt;
  Edit edit = into_shared(array, rule, array.size);
  edit.added_ns = copying_ns(evaluator, array.size);
  return edit;
}

std::optional<Candidate> move_constant_table(EditEvaluator& evaluator, const Array& array) {
  if (!evaluator.gpu().constant.serializes) return std::nullopt;
  Best best(evaluator);
  best.consider({.change = {Rule::constant_serialization, profile::MoveToGlobal{}, {}, array.name},
                 .move = Move{&array, Space::global}});
  if (std::optional<Edit> staged = stage_in_shared(evaluator, array, Rule::constant_serialization))
    best.consider(std::move(*staged));
  return best.get();
}

// With the thread's number as the last index, any index is free of bank conflicts.
std::optional<Candidate> move_local_array(EditEvaluator& evaluator, const Array& array) {
  const std::uint64_t threads = round_up(evaluator.measured().launch.block.count(), evaluator.gpu().warp_width);
  if (array.size == 0) return std::nullopt;
  Edit edit = into_shared(array, Rule::local_memory, array.size * threads);
  edit.move->place = [=](LanePlace at) {
    const std::uint64_t piece = std::max<std::uint64_t>(kWordBytes, at.width);
    return (at.offset / piece * threads + at.thread) * piece + at.offset % piece;
  };
  Best best(evaluator);
  best.consider(std::move(edit));
  return best.get();
}

std::optional<Candidate> privatise_atomics(EditEvaluator& evaluator, const Array& array) {
  const device::Gpu& gpu = evaluator.gpu();
  const engine::Launch& launch = evaluator.measured().launch;
  // Where a thread needs the old value, or lanes share one address, a private copy is not the answer.
  const bool can_be_summed_later = std::ranges::all_of(array.accesses, [&](const analysis::AccessCounters* access) {
    const engine::Site& site = launch.kernel->sites[access->site];
    return !site.result_used && site.atomic != engine::AtomicOperation::exchange &&
           site.atomic != engine::AtomicOperation::compare_and_swap &&
           (*access)[Count::atomic_passes] < 0.9 * (*access)[Count::lanes];
  });
  if (!array.only(engine::AccessKind::atomic) || !can_be_summed_later || array.size > gpu.limits.shared_per_block)
    return std::nullopt;

  Edit edit = into_shared<profile::Privatise>(array, Rule::atomic_contention, array.size);
  // In the end each block adds its copy to the array, passing once over each sector, while other blocks still count.
  const auto sectors = static_cast<double>(divide_up(array.size, memory::kSectorBytes));
  const auto lines = static_cast<double>(divide_up(array.size, memory::kLineBytes));
  const double flush_ns =
      static_cast<double>(launch.grid.count()) * sectors * gpu.l2.atomic_ns / std::min<double>(lines, gpu.l2.slices);
  edit.added_ns = copying_ns(evaluator, array.size) + flush_ns / std::max(1.0, evaluator.measured().price.waves);
  Best best(evaluator);
  best.consider(std::move(edit));
  return best.get();
}

}  // namespace stridescope::replay
