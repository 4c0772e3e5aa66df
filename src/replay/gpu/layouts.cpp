// Changes to which thread touches which address.
#include <algorithm>
#include <numeric>

#include "memory/gpu/coalescer.hpp"
#include "replay/gpu/proposals.hpp"
#include "support/bits.hpp"

namespace stridescope::replay {
namespace {

using analysis::AccessCounters;
using analysis::Count;
using engine::Space;
using memory::kSectorBytes;

constexpr std::uint64_t kLineBytes = memory::kLineBytes, kBankBytes = 4;

std::uint32_t& along(Dim3& size, unsigned dimension) {
  return dimension == 0 ? size.x : (dimension == 1 ? size.y : size.z);
}

// Trades the block's height for width, up to a warp's.
Edit widened(const engine::Launch& launch) {
  const auto [x, y, z] = launch.block;
  const std::uint32_t factor = std::gcd(y, std::bit_ceil(divide_up(launch.kernel->warp_width, x)));
  const Dim3 grid{static_cast<std::uint32_t>(divide_up(launch.grid.x, factor)), launch.grid.y * factor, launch.grid.z};
  const Dim3 block{x * factor, y / factor, z};
  return {.change = {Rule::uncoalesced_access, profile::WidenBlock{grid, block}}, .geometry = Geometry{grid, block}};
}

Edit swap_edit(const engine::Launch& launch, std::uint8_t other, bool keeps_block) {
  Geometry geometry{launch.grid, launch.block};
  std::swap(geometry.dimensions[0], geometry.dimensions[other]);
  std::uint32_t &grid_x = geometry.grid.x, &grid_other = along(geometry.grid, other);
  std::uint32_t &block_x = geometry.block.x, &block_other = along(geometry.block, other);
  if (keeps_block) {
    const std::uint64_t threads_x = std::uint64_t{grid_x} * block_x,
                        threads_other = std::uint64_t{grid_other} * block_other;
    grid_x = static_cast<std::uint32_t>(divide_up(threads_other, block_x));
    grid_other = static_cast<std::uint32_t>(divide_up(threads_x, block_other));
  } else {
    std::swap(grid_x, grid_other);
    std::swap(block_x, block_other);
  }
  return {.change = {Rule::uncoalesced_access, profile::SwapDimensions{geometry.grid, geometry.block, other}},
          .geometry = geometry};
}

bool fits(Dim3 size, Dim3 limit) { return size.x <= limit.x && size.y <= limit.y && size.z <= limit.z; }

// Element e of field f moves from e * stride + f to f * pitch + e. For a matrix that is its transpose.
Edit transposed(const Array& array, std::uint64_t stride) {
  const std::uint64_t width = array.widest_access();
  const std::uint64_t pitch = round_up(divide_up(array.size, stride) * width, kLineBytes);
  const auto place = [=](LanePlace at) {
    return at.offset % stride / width * pitch + at.offset / stride * width + at.offset % width;
  };
  return {.change = {Rule::uncoalesced_access, profile::StructOfArrays{1.0 * stride}, {}, array.name},
          .move = Move{&array, Space::global, place}};
}

Edit aligned(const Array& array, std::uint64_t misalignment) {
  const std::uint64_t shift = kLineBytes - misalignment;
  const auto place = [=](LanePlace at) { return at.offset + shift; };
  return {.change = {Rule::uncoalesced_access, profile::AlignArray{}, {}, array.name},
          .move = Move{&array, Space::global, place}};
}

// Padding must keep the widest access aligned, even one that ptxas made by merging narrow loads.
std::uint64_t padding_unit(const MeasuredLaunch& measured, const Array& array) {
  double in_ptx = 0, in_machine_code = 0;
  for (const analysis::SiteCost& cost : measured.price.sites) {
    if (cost.access == analysis::SiteCost::kNoAccess) continue;
    const AccessCounters& access = measured.counters.accesses[cost.access];
    if (!array.holds(access.site, access.space, access.allocation) || access.kind != engine::AccessKind::load) continue;
    in_ptx += access[Count::requests];
    in_machine_code += cost.requests;
  }
  std::uint64_t widest = std::max<std::uint64_t>(kBankBytes, array.widest_access());
  for (const AccessCounters* access : array.accesses)
    widest = std::max<std::uint64_t>(widest, analysis::alignment_of(measured.launch.kernel->sites[access->site]));
  return in_machine_code < 0.9 * in_ptx ? std::max<std::uint64_t>(widest, 16) : widest;
}

Edit padded(const Array& array, std::uint64_t row, std::uint64_t padding) {
  Edit edit{
      .change = {Rule::bank_conflict, profile::PadRows{1.0 * row, 1.0 * padding, 1.0 * array.size}, {}, array.name}};
  edit.move = {&array, Space::shared, [=](LanePlace at) { return at.offset + at.offset / row * padding; }};
  edit.shared_bytes = static_cast<std::int64_t>(divide_up(array.size, row) * padding);
  return edit;
}

// Each row keeps its pieces, in an order that depends on the row. Both sizes are powers of two.
Edit swizzled(const Array& array, std::uint64_t row, std::uint64_t piece) {
  const std::uint64_t pieces = std::min(row, kLineBytes) / piece, period = std::max(row, kLineBytes);
  Edit edit{.change = {Rule::bank_conflict, profile::Swizzle{1.0 * row, 1.0 * piece, 1.0 * pieces}, {}, array.name}};
  edit.move = {&array, Space::shared, [=](LanePlace at) { return at.offset ^ at.offset / period % pieces * piece; }};
  return edit;
}

bool is_cured(const Array& array, const std::optional<Candidate>& candidate) {
  if (!candidate) return false;
  double excess = 0, ideal = 0;
  for (const AccessCounters& access : candidate->result.sample.accesses) {
    if (!array.holds(access.site, access.space, access.allocation)) continue;
    excess += excess_of(access);
    ideal += access[Count::ideal];
  }
  return excess <= 0.05 * ideal;
}

}  // namespace

std::optional<Candidate> regroup_threads(EditEvaluator& evaluator, const std::vector<Array>& arrays) {
  const engine::Launch& launch = evaluator.measured().launch;
  bool has_strides = false, has_short_rows = false;
  for (const Array& array : arrays) {
    if (array.space != Space::global || !array.wasteful) continue;
    const unsigned width = array.accesses.front()->width;
    has_strides |= array.lane_stride() > width;
    has_short_rows |= launch.block.x * width < kSectorBytes;
  }
  // A kernel that shares memory within its block depends on the block's shape.
  const bool shares = launch.kernel->static_shared_bytes + launch.dynamic_shared_bytes != 0;
  Best best(evaluator);
  const auto consider = [&](Edit edit) {
    const auto& limits = evaluator.gpu().limits;
    if (fits(edit.geometry->grid, limits.grid) && fits(edit.geometry->block, limits.block))
      best.consider(std::move(edit));
  };
  if (has_short_rows && !shares && launch.block.y % 2 == 0) consider(widened(launch));
  Dim3 grid = launch.grid, block = launch.block;
  for (std::uint8_t other = 1; has_strides && other < 3; ++other) {
    if (along(grid, other) == 1 && along(block, other) == 1) continue;
    if (!shares && block.x != along(block, other)) consider(swap_edit(launch, other, true));
    consider(swap_edit(launch, other, false));
  }
  return best.get();
}

std::optional<Candidate> rearrange_global(EditEvaluator& evaluator, const Array& array) {
  const AccessCounters& worst = *array.accesses.front();
  const std::optional<std::uint64_t> stride = array.lane_stride();
  // The compiler narrows the load of a word of which one byte is used.
  if (stride > worst.width && stride <= kBankBytes) return std::nullopt;
  Best best(evaluator);
  if (stride > array.widest_access() && *stride % array.widest_access() == 0) {
    best.consider(transposed(array, *stride));
  } else if (stride == worst.width && worst.example_base % kSectorBytes != 0) {
    best.consider(aligned(array, worst.example_base % kLineBytes));
    // A stencil reads at several offsets, and no shift aligns them all.
    if (!is_cured(array, best.get())) return std::nullopt;
  } else if (std::optional<Edit> staged = stage_in_shared(evaluator, array, Rule::uncoalesced_access)) {
    best.consider(std::move(*staged));
  }
  return best.get();
}

std::optional<Candidate> rearrange_shared(EditEvaluator& evaluator, const Array& array) {
  // A matrix instruction finds its rows by their distance, so they have to stay whole and evenly spaced.
  const auto is_matrix_access = [&](const AccessCounters* access) {
    return evaluator.measured().launch.kernel->sites[access->site].is(engine::SiteKind::matrix_access);
  };
  const bool keeps_rows = std::ranges::any_of(array.accesses, is_matrix_access);
  const auto stride = is_matrix_access(array.accesses.front()) ? array.row_stride() : array.lane_stride();
  if (!stride || array.size == 0) return std::nullopt;
  const std::uint64_t unit = padding_unit(evaluator.measured(), array);
  // Lanes that are a whole row apart give the row's length. Otherwise a gap goes after each round of the banks.
  const bool has_rows = *stride % unit == 0 && *stride >= 4 * kBankBytes && array.size % *stride == 0;
  const std::uint64_t round = evaluator.gpu().sm.banks * kBankBytes;
  Best best(evaluator);
  for (std::uint64_t units = 1; has_rows && units <= 4 && units * unit < *stride && !is_cured(array, best.get());
       ++units) {
    best.consider(padded(array, *stride, units * unit));
  }
  if (keeps_rows) return best.get();
  if (!is_cured(array, best.get()) && !(has_rows && *stride == round)) best.consider(padded(array, round, unit));
  // A swizzle needs no more memory, so it cannot cost resident blocks.
  const bool costs_blocks = !best.get() || best.get()->result.price.occupancy.blocks_per_sm <
                                               evaluator.measured().price.occupancy.blocks_per_sm;
  if (has_rows && std::has_single_bit(*stride) && *stride > unit && (costs_blocks || !is_cured(array, best.get()))) {
    best.consider(swizzled(array, *stride, unit));
  }
  return best.get();
}

}  // namespace stridescope::replay
