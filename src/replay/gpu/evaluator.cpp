#include "replay/gpu/evaluator.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "analysis/gpu/cost/floor.hpp"
#include "replay/gpu/rewriter.hpp"
#include "replay/gpu/scaling.hpp"
#include "support/bits.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace stridescope::replay {
namespace {

using analysis::Count;
using analysis::Counters;

// In warp instructions. A sample grows past the usual size only to fill one SM, whose blocks compete for its L1.
constexpr double kUsualSample = 30e3, kLargestSample = 400e3;
constexpr double kCostOfARun = 10e3, kCostOfCompiling = 1.5e6;
constexpr std::uint32_t kMostSampleSms = 4;
constexpr double kWeightOfHiddenLimits = 0.2;

// Blanks the directives that bound a kernel's registers, which would override an option. Lines keep their numbers.
std::string without_register_bounds(std::string_view ptx) {
  std::string text;
  for (std::string_view line : split(ptx, '\n')) {
    const std::string_view words = trim(line);
    const bool bounds =
        words.starts_with(".minnctapersm") || words.starts_with(".maxnreg") || words.starts_with(".maxntid");
    text += bounds && words.find('{') == std::string_view::npos ? "" : line;
    text += '\n';
  }
  return text;
}

}  // namespace

double instructions_in(const engine::Kernel& kernel, const Counters& counters) {
  double instructions = 0;
  for (std::size_t index = 0; index < counters.basic_blocks.size(); ++index) {
    const engine::BasicBlock& block = kernel.basic_blocks[index];
    instructions += counters.basic_blocks[index].executions * (block.end_site - block.first_site);
  }
  return instructions;
}

double EditEvaluator::Result::score() const {
  return price.duration_ns +
         kWeightOfHiddenLimits * std::accumulate(price.bounds_ns.begin(), price.bounds_ns.end(), 0.0);
}

EditEvaluator::EditEvaluator(const device::Gpu& gpu, analysis::CostModel& model, const MeasuredLaunch& measured,
                             double budget)
    : gpu_(gpu),
      model_(model),
      measured_(measured),
      budget_(budget),
      floor_ns_(analysis::floor_of(gpu, measured.compiled, measured.counters, measured.price).duration_ns) {
  plan_sample();
}

void EditEvaluator::plan_sample() {
  const engine::Launch& launch = measured_.launch;
  const auto blocks = static_cast<double>(launch.grid.count());
  const double per_block = std::max(1.0, instructions_in(*launch.kernel, measured_.counters) / blocks);
  const double warps = static_cast<double>(divide_up(launch.block.count(), gpu_.warp_width));
  // As many as an SM could hold after any edit.
  const double full_sm = std::min<double>(gpu_.sm.blocks, std::floor(gpu_.sm.warps / warps));
  const double wanted =
      std::min(std::max(full_sm, kUsualSample / per_block / kMostSampleSms), kLargestSample / per_block);
  sample_depth_ = static_cast<std::uint32_t>(std::clamp(wanted, 1.0, std::max(1.0, std::round(blocks / gpu_.sms))));
  const double most_sms = std::min<double>({kMostSampleSms, blocks, static_cast<double>(gpu_.sms)});
  sample_sms_ = static_cast<std::uint32_t>(std::clamp(kUsualSample / per_block / sample_depth_, 1.0, most_sms));
}

// What a few neighbouring SMs run in the middle of the launch.
std::vector<std::uint64_t> EditEvaluator::sample_of(Dim3 grid) const {
  const std::uint64_t span = std::uint64_t{sample_depth_ - 1} * gpu_.sms + sample_sms_;
  const std::uint64_t start = (std::max(grid.count(), span) - span) / 2;
  std::vector<std::uint64_t> blocks;
  for (std::uint64_t depth = 0; depth < sample_depth_; ++depth) {
    for (std::uint64_t sm = 0; sm < sample_sms_; ++sm) {
      if (const std::uint64_t block = start + depth * gpu_.sms + sm; block < grid.count()) blocks.push_back(block);
    }
  }
  return blocks;
}

engine::Launch EditEvaluator::sample_launch() const {
  engine::Launch launch = measured_.launch;
  launch.sms = sample_sms_;
  launch.threads = 1;
  launch.progress = nullptr;
  launch.blocks = sample_of(launch.grid);
  launch.keeps_writes = launch.check_definedness = false;
  return launch;
}

std::optional<EditEvaluator::Setup> EditEvaluator::apply(std::span<const Edit* const> edits) const {
  const engine::Launch& launch = measured_.launch;
  Setup setup{measured_.compiled, analysis::shape_of(launch), {launch.grid, launch.block}};
  std::int64_t shared_bytes = 0;
  for (const Edit* edit : edits) {
    if (edit->compiled) setup.compiled = *edit->compiled;
    if (edit->geometry) setup.geometry = *edit->geometry;
    if (edit->shape) setup.shape = *edit->shape;
    if (edit->move) setup.moves.push_back(&*edit->move);
    if (edit->restate) setup.restated.push_back(edit);
    setup.reshaped |= edit->shape.has_value();
    setup.regrouped |= edit->geometry.has_value();
    setup.added_ns += edit->added_ns;
    shared_bytes += edit->shared_bytes;
  }
  std::uint32_t &dynamic = setup.shape.dynamic_shared_bytes, &fixed = setup.compiled.resources.shared_bytes;
  std::uint32_t& changed = dynamic > fixed ? dynamic : fixed;
  changed = static_cast<std::uint32_t>(std::max<std::int64_t>(0, changed + shared_bytes));
  const analysis::BlockNeeds needs{setup.compiled.resources, setup.shape.threads, dynamic};
  if ((shared_bytes > 0 && fixed > gpu_.limits.shared_per_block) || why_it_cannot_run(gpu_, needs)) return std::nullopt;
  setup.blocks_per_sm = occupancy(gpu_, needs).blocks_per_sm;
  return setup;
}

std::optional<analysis::Price> EditEvaluator::price_of(const Setup& setup, Counters counters) const {
  if (setup.reshaped) {
    counters.blocks = static_cast<double>(setup.shape.blocks);
    counters.balance.blocks.clear();
  }
  // The heavy and light threads are dealt out anew.
  if (setup.regrouped) counters.balance.blocks.clear();
  analysis::Price price;
  if (setup.restated.empty()) {
    price = analysis::price(gpu_, setup.compiled, setup.shape, counters);
  } else {
    Work work(setup.compiled, setup.shape, std::move(counters));
    for (const Edit* edit : setup.restated) edit->restate(work);
    if (work.shape.blocks != setup.shape.blocks) {
      work.counters.blocks = static_cast<double>(work.shape.blocks);
      work.counters.balance.blocks.clear();
    }
    if (work.resources.registers > gpu_.limits.registers_per_thread ||
        work.resources.shared_bytes > std::max(gpu_.limits.shared_per_block, setup.compiled.resources.shared_bytes) ||
        analysis::why_it_cannot_run(gpu_, {work.resources, work.shape.threads, work.shape.dynamic_shared_bytes}))
      return std::nullopt;
    price = analysis::price(gpu_, work.compiled(), work.shape, work.counters);
    if (!std::isfinite(price.duration_ns)) return std::nullopt;
    // No arrangement of the same work beats its floor.
    if (setup.restated.front()->regroups_work) price.duration_ns = std::max(price.duration_ns, floor_ns_);
  }
  price.duration_ns += setup.added_ns;
  return price;
}

engine::Launch EditEvaluator::dry_run(const Setup& setup, std::vector<std::uint64_t> blocks) const {
  engine::Launch launch = sample_launch();
  launch.grid = setup.geometry.grid;
  launch.block = setup.geometry.block;
  launch.blocks_per_sm = setup.blocks_per_sm;
  launch.blocks = std::move(blocks);
  launch.instruction_limit = static_cast<std::uint64_t>(1.5 * kLargestSample);
  launch.dimensions = setup.geometry.dimensions;
  return launch;
}

std::optional<Survey> EditEvaluator::survey(std::uint64_t block, std::uint64_t instructions) {
  const std::optional<Setup> setup = apply({});
  if (!setup || spent_ >= budget_) return std::nullopt;
  engine::Launch launch = dry_run(*setup, {block});
  launch.instruction_limit = instructions;
  Survey survey(*launch.kernel, static_cast<std::uint32_t>(launch.block.count()));
  engine::run(launch, std::array<engine::LaunchObserver*, 1>{&survey});
  const double per_block = instructions_in(*launch.kernel, measured_.counters) / measured_.counters.blocks;
  spent_ += kCostOfARun + std::min(per_block, static_cast<double>(instructions));
  return survey;
}

std::optional<EditEvaluator::SampleResult> EditEvaluator::run(const Setup& setup, std::vector<std::uint64_t> blocks) {
  if (spent_ >= budget_ || blocks.empty()) return std::nullopt;
  const engine::Launch launch = dry_run(setup, std::move(blocks));
  const std::unique_ptr<analysis::CostObserver> observer = model_.observer(launch, setup.compiled);
  Rewriter rewriter(*observer, setup.moves, launch.kernel->warp_width);
  const engine::Outcome outcome = engine::run(launch, std::array<engine::LaunchObserver*, 1>{&rewriter});
  SampleResult result{observer->finish(outcome), outcome.faults.size(),
                      outcome.end == engine::Outcome::End::sample_limit};
  spent_ += kCostOfARun + instructions_in(*launch.kernel, result.counters);
  if (outcome.end != engine::Outcome::End::finished && !result.cut_short) return std::nullopt;
  return result;
}

const EditEvaluator::SampleResult* EditEvaluator::baseline() {
  if (!std::exchange(has_run_baseline_, true)) {
    if (const std::optional<Setup> setup = apply({})) baseline_ = run(*setup, sample_of(measured_.launch.grid));
  }
  return baseline_ ? &*baseline_ : nullptr;
}

std::optional<EditEvaluator::Result> EditEvaluator::evaluate(std::span<const Edit* const> edits) {
  const std::optional<Setup> setup = apply(edits);
  if (!setup) return std::nullopt;
  const bool needs_run = setup->regrouped || !setup->moves.empty();
  // More resident blocks share L1 differently, which only a run shows.
  const bool may_run = !setup->reshaped && setup->blocks_per_sm != measured_.price.occupancy.blocks_per_sm;
  const SampleResult* before = needs_run || may_run ? baseline() : nullptr;
  std::optional<SampleResult> after = before != nullptr ? run(*setup, sample_of(setup->geometry.grid)) : std::nullopt;
  const auto result_of = [&](Counters counters, Counters sample) -> std::optional<Result> {
    std::optional<analysis::Price> price = price_of(*setup, std::move(counters));
    if (!price) return std::nullopt;
    return Result{std::move(*price), std::move(sample)};
  };
  if (!after || after->faults > before->faults) return needs_run ? std::nullopt : result_of(measured_.counters, {});
  if (setup->regrouped && !match_work(before->counters, after->counters)) return std::nullopt;
  Counters changed = scale_up(gpu_, measured_.counters, before->counters, after->counters);
  return result_of(std::move(changed), std::move(after->counters));
}

std::optional<analysis::Price> EditEvaluator::estimate(const Edit& edit) const {
  const std::optional<Setup> setup = apply(std::array{&edit});
  return setup ? price_of(*setup, measured_.counters) : std::nullopt;
}

bool EditEvaluator::sample_shows(const Array& array) {
  const SampleResult* before = baseline();
  if (before == nullptr) return false;
  const auto excess_per_request = [&](const Counters& counters) {
    double excess = 0, requests = 0;
    for (const analysis::AccessCounters& access : counters.accesses) {
      if (!array.holds(access.site, access.space, access.allocation)) continue;
      excess += excess_of(access);
      requests += access[Count::requests];
    }
    return requests > 0 ? excess / requests : 0;
  };
  const double in_sample = excess_per_request(before->counters), in_launch = excess_per_request(measured_.counters);
  return in_sample >= in_launch / 2 && in_sample <= in_launch * 2;
}

std::optional<Counters> EditEvaluator::first_block_of(Dim3 grid) {
  std::optional<Setup> setup = apply({});
  if (!setup) return std::nullopt;
  setup->geometry.grid = grid;
  std::optional<SampleResult> result = run(*setup, {0});
  if (!result || result->cut_short || result->faults != 0) return std::nullopt;
  return std::move(result->counters);
}

std::optional<analysis::CompiledKernel> EditEvaluator::recompile(std::uint32_t register_cap) {
  if (measured_.units.empty() || spent_ + kCostOfCompiling > budget_) return std::nullopt;
  spent_ += kCostOfCompiling;
  std::vector<std::string> units, options;
  for (const std::string& unit : measured_.units) units.push_back(without_register_bounds(unit));
  bool is_value = false;
  for (const std::string& option : measured_.ptxas_options) {
    const bool caps = option.find("maxrregcount") != std::string::npos;
    if (!std::exchange(is_value, caps && option.ends_with("maxrregcount")) && !caps) options.push_back(option);
  }
  options.push_back(fmt::format("-maxrregcount={}", register_cap));
  try {
    return analysis::compile_kernel(gpu_, *measured_.launch.kernel, units, options);
  } catch (const Error&) {
    // Some kernels cannot do with so few registers, and then there is nothing to advise.
    return std::nullopt;
  }
}

}  // namespace stridescope::replay
