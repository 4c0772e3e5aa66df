#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "advice/gpu_lines.hpp"
#include "support/format.hpp"

namespace stridescope::advice {
namespace {

using profile::Metric;

// Sectors against the ideal. A slight excess is worth a word only if a replay has a fix for it.
constexpr double kSlightExcess = 1.15, kClearExcess = 1.5;
constexpr double kSectorBytes = 32;
constexpr double kFewFields = 8;  // Fewer plain words than this for each thread make a record, and more a row.

// The launch that a change calls for: "launch <<<8,32>>>".
std::string new_launch(const LineInHand& in, Dim3 grid, Dim3 block) {
  if (in.kernel.dialect == profile::Dialect::cuda)
    return fmt::format("launch <<<{},{}>>>", format_dim3(grid), format_dim3(block));
  return fmt::format("enqueue {} work-items in groups of {}",
                     format_dim3({grid.x * block.x, grid.y * block.y, grid.z * block.z}), format_dim3(block));
}

// Whether the lanes walk along rows, but the block is too narrow for a row to fill a sector.
bool has_short_rows(const LineInHand& in, double stride, double width) {
  return stride == width && in.kernel.block.x * width < kSectorBytes && in.kernel.block.count() > in.kernel.block.x;
}

void advise_wider_block(const LineInHand& in) {
  const auto* wider = in.replayed<profile::WidenBlock>();
  in.finding.fix.text =
      fmt::format("Make the {} wider and lower, so that a {} covers more of one row{}.", in.terms.block, in.terms.warp,
                  wider ? ": " + new_launch(in, wider->grid, wider->block) : "");
  in.finding.fix.replay = fmt::format("with wider {}s", in.terms.block);
}

void advise_swap(const LineInHand& in, const profile::SwapDimensions& swap) {
  const bool with_z = swap.dimension == 2, cuda = in.kernel.dialect == profile::Dialect::cuda;
  const std::string names =
      cuda ? (with_z ? "x and z" : "x and y") : (with_z ? "dimensions 0 and 2" : "dimensions 0 and 1");
  const bool same_launch = swap.grid == in.kernel.grid && swap.block == in.kernel.block;
  const std::string launch = same_launch ? "" : ", and " + new_launch(in, swap.grid, swap.block);
  in.finding.fix.text =
      fmt::format("Let {} pick the column, the index that is contiguous in {}: swap {} in the kernel{}.", in.terms.x,
                  in.line.array, names, launch);
  in.finding.fix.replay = fmt::format("with {} swapped", names);
}

void advise_layout(const LineInHand& in, double stride) {
  const std::string& array = in.line.array;
  const bool is_struct = in.example.is_struct || stride < kFewFields * std::min(in.example.width, 4.0);
  in.finding.fix.text =
      is_struct ? fmt::format(
                      "Make {} a struct of arrays, so that each field of neighbouring {}s lies side by side. "
                      "All code that uses {} must follow.",
                      array, in.terms.thread, array)
                : fmt::format(
                      "Store {} transposed, so that neighbouring {}s take neighbouring elements. Where the "
                      "layout is fixed, pass tiles through {}.",
                      array, in.terms.thread, in.terms.shared);
  in.finding.fix.replay =
      fmt::format(fmt::runtime(is_struct ? "with {} as a struct of arrays" : "with {} transposed"), array);
}

void advise(const LineInHand& in, double stride, double width) {
  profile::Fix& fix = in.finding.fix;
  if (const auto* swap = in.replayed<profile::SwapDimensions>()) {
    advise_swap(in, *swap);
  } else if (const auto* spread = in.replayed<profile::SpreadLoop>()) {
    advise_spreading(*spread, in.kernel, in.terms, fix);
  } else if (const auto* merged = in.replayed<profile::MergeAccesses>()) {
    fix.text = fmt::format(
        "Let each {} move its neighbouring values of {} {} at a time, in one access of {} bytes (as a {}). "
        "They must start at a multiple of {} bytes.",
        in.terms.thread, in.line.array, merged->merged_width / merged->width, merged->merged_width,
        vector_type(merged->width, merged->merged_width), merged->merged_width);
    fix.replay = fmt::format("with accesses of {} bytes", merged->merged_width);
  } else if (in.replayed<profile::WidenBlock>() || (in.change == nullptr && has_short_rows(in, stride, width))) {
    advise_wider_block(in);
  } else if (const auto* moved = in.replayed<profile::MoveToShared>()) {
    fix.text = fmt::format("Let each {} copy {} ({}) into {}, where scattered reads are cheap.", in.terms.block,
                           in.line.array, format_bytes(moved->bytes), in.terms.shared);
    fix.replay = fmt::format("with {} in {}", in.line.array, in.terms.shared);
  } else if (const auto* split = in.replayed<profile::StructOfArrays>(); split || stride > width) {
    advise_layout(in, split ? split->stride : stride);
  } else if (stride == width) {
    fix.text =
        fmt::format("Make each {}'s part of {} start at a multiple of 128 bytes: offset the array, or pad its rows.",
                    in.terms.warp, in.line.array);
    fix.replay = fmt::format("with {} aligned", in.line.array);
  } else {
    fix.text = fmt::format("Sort or group the work so that neighbouring {}s use nearby elements of {}.",
                           in.terms.thread, in.line.array);
  }
}

std::string layout_of_lanes(double stride, double width, const LineInHand& in) {
  if (stride == 0) return fmt::format("The lanes of a {} go to scattered places in {}", in.terms.warp, in.line.array);
  if (has_short_rows(in, stride, width)) {
    return fmt::format("The {} is {} wide, so the lanes take only {} from each row of {}", in.terms.block,
                       counted(in.kernel.block.x, in.terms.thread), counted(in.kernel.block.x * width, "byte"),
                       in.line.array);
  }
  if (stride <= width) return fmt::format("The lanes' run of {} starts in the middle of a sector", in.line.array);
  return fmt::format("Neighbouring lanes are {} apart in {}", counted(stride, "byte"), in.line.array);
}

// An array beside the culprit that looks as suspect in the source, but where neighbouring lanes share an address.
std::string broadcasts_beside(const LineInHand& in) {
  std::string text;
  for (const profile::Line& other : in.kernel.lines) {
    if (other.where != in.line.where || other.space != profile::Space::global || !other.example) continue;
    const std::vector<double>& addresses = other.example->addresses;
    const bool shared = addresses.size() > 1 && addresses[0] >= 0 && addresses[0] == addresses[1];
    const double requests = other.metrics[Metric::global_load_requests];
    if (shared && requests > 0 && other.metrics[Metric::global_sectors] <= requests) {
      text += fmt::format(" The read of {} is a broadcast, which is fine.", other.array);
    }
  }
  return text;
}

// Lanes that a branch has turned off leave parts of sectors unused, although each lane takes its own element of one
// aligned run.
bool has_holes(const LineInHand& in) {
  const std::vector<double>& addresses = in.addresses();
  std::set<double> starts;
  for (std::size_t lane = 0; lane < addresses.size(); ++lane) {
    if (addresses[lane] >= 0) starts.insert(addresses[lane] - static_cast<double>(lane) * in.example.width);
  }
  const auto is_active = [](double address) { return address >= 0; };
  if (starts.size() != 1 || std::ranges::all_of(addresses, is_active)) return false;
  const auto first = std::ranges::find_if(addresses, is_active),
             gap = std::find_if_not(first, addresses.end(), is_active);
  return std::fmod(*starts.begin(), kSectorBytes) == 0 || std::any_of(gap, addresses.end(), is_active);
}

double judge(const LineInHand& in) {
  const profile::Metrics& metrics = in.line.metrics;
  const double sectors = metrics[Metric::global_sectors], ideal = metrics[Metric::global_sectors_ideal];
  const double requests = metrics[Metric::global_load_requests] + metrics[Metric::global_store_requests];
  // A swap answers for the whole kernel, but says nothing about a slight excess.
  const bool has_own_fix = in.change != nullptr && !in.change->array.empty();
  // The places of a matrix fragment's lanes are not the program's to choose.
  const bool is_fragment = in.example.alignment > in.example.width;
  if (in.example.is_texture || in.example.in_barrier || is_fragment || has_holes(in)) return 0;
  if (requests == 0 || sectors < (has_own_fix ? kSlightExcess : kClearExcess) * ideal) return 0;

  const double width = in.example.width, stride = usual_stride(in.addresses());
  // The compiler narrows the load of a word of which one byte is used.
  if (stride > width && stride <= sizeof(std::uint32_t) && metrics[Metric::global_store_requests] == 0) return 0;
  const bool stores = metrics[Metric::global_store_sectors] > metrics[Metric::global_load_sectors];
  in.finding.message = fmt::format(
      "{}: a {} {} {} sectors where {} would do. Memory moves whole sectors of 32 bytes, and each one costs the same "
      "however little of it is used.",
      layout_of_lanes(stride, width, in), in.terms.warp, stores ? "writes" : "fetches",
      format_number(sectors / requests), format_number(ideal / requests));
  in.finding.message += broadcasts_beside(in);
  advise(in, stride, width);
  const bool stays_global = !in.replayed<profile::MoveToShared>();
  in.finding.pictures.sectors = {.before = from_line_start(in.addresses()),
                                 .after = stays_global ? from_line_start(in.addresses_after()) : std::vector<double>(),
                                 .access_bytes = width};
  return 1 - ideal / sectors;
}

// Rows of very different lengths have the same cure, and are the greater cause.
bool has_uneven_rows(const Context& context, const std::string& symbol) {
  constexpr double kVeryUneven = 3;
  return context.kernel(symbol)->facts.longest_warp >= kVeryUneven &&
         std::ranges::any_of(context.trials(symbol), [](const profile::Trial* trial) {
           const profile::Change& change = trial->changes.front();
           return change.rule == Rule::uneven_work && std::holds_alternative<profile::SpreadLoop>(change.details);
         });
}

Findings find(const Context& context) {
  Findings findings = from_lines(context, Rule::uncoalesced_access, profile::Space::global, judge);
  // A thread that walks its own row is one cause, however many arrays have rows.
  std::ranges::stable_sort(findings, std::greater(), &profile::Finding::cost_share);
  Findings causes;
  std::map<const profile::Change*, std::size_t> walks;
  for (profile::Finding& finding : findings) {
    const profile::Change* change = context.best_change(finding);
    const bool is_walk = profile::change_as<profile::SpreadLoop>(change) != nullptr;
    if (is_walk && has_uneven_rows(context, finding.symbol)) continue;
    if (!is_walk || walks.try_emplace(change, causes.size()).second) {
      causes.push_back(std::move(finding));
      continue;
    }
    profile::Finding& first = causes[walks[change]];
    first.cost_share += finding.cost_share;
    finding.related.push_back(finding.where);
    for (const SourceLine& where : finding.related) {
      if (where != first.where && std::ranges::count(first.related, where) == 0) first.related.push_back(where);
    }
  }
  return causes;
}

}  // namespace

extern const RuleDefinition uncoalesced_access_rule = {
    Rule::uncoalesced_access, "The lanes of a warp touch many more sectors of global memory than their data needs.",
    find};

}  // namespace stridescope::advice
