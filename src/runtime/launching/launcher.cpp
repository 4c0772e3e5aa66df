#include "runtime/launching/launcher.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <iterator>
#include <tuple>
#include <utility>

#include "engine/host_memory.hpp"
#include "runtime/launching/dry_runs.hpp"
#include "runtime/launching/watch.hpp"
#include "runtime/quick.hpp"
#include "support/bits.hpp"
#include "support/format.hpp"

namespace stridescope::runtime {
namespace {

using Depth = Budget::Depth;
using End = engine::Outcome::End;

constexpr double kCensusWork = 400e3, kExtensionWork = 4e6;
constexpr double kWorkOfACertainlySmallLaunch = 100e3;
constexpr double kWorkWorthAPreview = 4e9;
// A launch that does one warp instruction for this many bytes of an output is taken to write all of it.
constexpr double kMostBytesOfADenseOutput = 64;
constexpr double kInstructionsWorthDealing = 2000;  // Of a block.
constexpr double kLargestSurveyShare = 0.25;
constexpr std::uint64_t kLaunchesFollowedClosely = 128;
constexpr std::size_t kMostWitnesses = 16, kMostKeptPrices = 256;
// With --quick, a launch that turns out this many times longer than allowed is given up.
constexpr double kLargestOverrun = 3;

std::uint64_t image_budget() {
  const auto host_bytes =
      static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::uint64_t>(getpagesize());
  return std::min<std::uint64_t>(host_bytes / 8, 4ULL << 30);
}

ProgressBar::Style progress_style(const profile::RunOptions& options) {
  if (options.folder.empty()) return ProgressBar::Style::hidden;
  return options.progress ? ProgressBar::Style::bar : ProgressBar::Style::lines;
}

const char* cause_of(End end) {
  switch (end) {
    case End::assertion: return "ended by a failed assertion";
    case End::trap: return "ended by a trap";
    case End::stack_overflow: return "ended by a stack overflow";
    case End::deadlock: return "ended by a deadlock";
    case End::illegal_instruction:
    case End::misaligned_address:
    case End::illegal_address: return "ended by an invalid operand";
    default: return "interrupted";
  }
}

bool was_cut_off(End end) { return end == End::drained || end == End::stopped || end == End::sample_limit; }

// Then a sample of its repeat could only be less accurate.
bool was_seen_whole_and_warm(const Figures& figures) {
  return figures.priced && figures.coverage.unobserved_instructions == 0 &&
         figures.priced->record.metrics[profile::Metric::dram_read_bytes] == 0;
}

}  // namespace

// One launch.
class Launcher::Task {
 public:
  Task(Launcher& launcher, Function::State& function, engine::Launch& launch, bool chosen)
      : launcher_(launcher),
        context_(launcher.context_),
        options_(context_.options),
        budget_(launcher.budget_),
        function_(function),
        history_(*function.history),
        launch_(launch),
        kernel_(*launch.kernel),
        blocks_(static_cast<double>(launch.grid.count())),
        chosen_(chosen),
        watch_(launch, function.name, progress_style(options_)),
        dry_runs_(context_, function, history_, launcher.repeats_, launch),
        variant_(history_.variant_of(launch)) {}

  LaunchReport run() {
    ++history_.launches;
    if (options_.exact) {
      keep_inputs();
      prepare_outputs(blocks_ * straight_through());
      chosen_ ? observe_whole() : compute();
      return report();
    }
    Repeats& repeats = launcher_.repeats_;
    if (launcher_.running_ == 1) sighting_ = repeats.look_up(history_.identity().with(chosen_), launch_);
    if (sighting_.repeated && plan().depth == Depth::none) return repeat();
    const std::uint64_t overlaps = launcher_.overlaps_;
    execute();
    if (outcome_.end == End::finished && is_computed_ && overlaps == launcher_.overlaps_ && !has_skipped_)
      repeats.remember(sighting_, launch_, outcome_, instructions(), figures_);
    variant_->blocks = blocks_;
    if (chosen_ || options_.quick) history_.ran(launch_, variant_);
    return report();
  }

 private:
  void keep_inputs() const {
    if (!chosen_) context_.replayer.note_other_work();
    if (chosen_ && options_.replay) context_.replayer.prepare(launch_);
  }

  double instructions() const { return analysis::instructions_of(kernel_, variant_->executions); }
  double expected_work() const { return variant_->size ? variant_->size->work : 0; }
  const Reference* reference() const { return variant_->kind ? variant_->kind->reference.get() : nullptr; }

  bool checks_every_launch() const { return options_.gate && options_.checks && !options_.quick; }

  Budget::Plan plan() const {
    if (!chosen_) return {};
    const bool repeats = sighting_.repeated != nullptr;
    if (checks_every_launch() && !repeats) return {Depth::whole};
    const Budget::Plan plan =
        budget_.plan(reference() != nullptr ? variant_->kind->acquaintance : Acquaintance(), expected_work(), repeats);
    if (plan.depth == Depth::sample && repeats && was_seen_whole_and_warm(*sighting_.repeated->figures)) return {};
    if (plan.depth != Depth::sample || allows_dry_runs(launch_)) return plan;
    return {reference() == nullptr ? Depth::whole : Depth::none};
  }

  void execute() {
    has_true_inputs_ = reads_only_computed_data();
    size_up();
    Budget::Plan planned = plan();
    if (options_.quick && !sighting_.repeated && must_leave_out()) return leave_out(planned);
    if (planned.depth == Depth::whole || !sighting_.repeated) launcher_.repeats_.settle();
    if (!sighting_.repeated) keep_inputs();
    prepare_outputs(expected_work());
    watch_.expect(variant_->size->instructions);
    if (planned.depth == Depth::whole) return observe_whole();
    if (planned.depth == Depth::sample) sample_ = dry_runs_.sample(*variant_->size, planned.sample_work);
    if (sighting_.repeated) return look_again();
    if (sample_ && expected_work() > kWorkWorthAPreview && context_.recorder) preview();
    compute();
  }

  // The instructions of a block, if its warps ran each once.
  double straight_through() const {
    return static_cast<double>(divide_up(launch_.block.count(), kernel_.warp_width) * kernel_.sites.size());
  }

  void prepare_outputs(double work) const {
    if (work * kMostBytesOfADenseOutput <= engine::kLargestAlwaysDense) return;
    for (const engine::Allocation* output :
         engine::writable_allocations(launch_).value_or(std::vector<const engine::Allocation*>())) {
      if (!output->freed() && static_cast<double>(output->size) <= work * kMostBytesOfADenseOutput)
        engine::expect_dense(*output, 0, output->size);
    }
  }

  // Records what the sample shows, so that it can be reported while the launch still runs.
  void preview() {
    take(sample_->census);
    if (!variant_->is_lower_bound) watch_.expect(instructions());
    analysis::Counters counters = scaled_sample();
    context_.cost_model.preview_sample(launch_, sample_->census.trends, counters);
    profile::Profile part;
    part.gpu_device = context_.gpu.name;
    part.kernels.push_back(price_launch(context_, function_, launch_, counters)->record);
    part.kernels.back().coverage.unfinished_launches = variant_->is_lower_bound ? 1 : 0;
    part.faults = sample_->check_faults;
    const std::filesystem::path folder = options_.folder / profile::kPreviewFolder;
    std::filesystem::create_directories(folder);
    profile::Recorder(folder).add(part);
  }

  // Finds out about how much a launch does, and which earlier ones it is like.
  void size_up() {
    if (variant_->size && (variant_->kind || !chosen_)) {
      if (is_worth_another_survey()) survey();
      return;
    }
    variant_->size = {blocks_ * straight_through(), straight_through()};
    const bool is_small = !history_.has_loops() && expected_work() < kWorkOfACertainlySmallLaunch;
    if (is_small && budget_.is_small(expected_work())) return;

    const std::shared_ptr<const LaunchVariant> neighbour = history_.neighbour_of(launch_);
    if (!allows_dry_runs(launch_) || (!chosen_ && !options_.quick) || (neighbour && !may_look_ahead())) {
      if (!neighbour) return;
      *variant_ = *neighbour;
      const double growth = blocks_ / variant_->blocks;
      for (auto& [executions, lanes, divergent] : variant_->executions) {
        for (double* count : {&executions, &lanes, &divergent}) *count = std::round(*count * growth);
      }
      return;
    }
    survey();
  }

  void survey() {
    const DryRuns::Survey survey = dry_runs_.survey(budget_.largest_whole());
    budget_.surveyed(survey.spent);
    history_.launches_at_survey = history_.launches;
    signature_.emplace(survey.counters);
    const std::shared_ptr<LaunchKind> kind = chosen_ ? history_.kind_like(launch_, *signature_) : nullptr;
    if (kind == variant_->kind && !variant_->executions.empty()) return;
    *variant_ = {.kind = kind, .size = survey.size};
  }

  // With the same arguments, other data may still send the accesses elsewhere.
  bool is_worth_another_survey() const {
    if (!chosen_ || sighting_.repeated || checks_every_launch() || !has_true_inputs_) return false;
    if (budget_.is_small(expected_work())) return false;
    const bool is_cheap = variant_->size->survey_work < kLargestSurveyShare * expected_work();
    return (is_cheap && history_.launches <= kLaunchesFollowedClosely ? may_look_ahead() : is_survey_due()) &&
           allows_dry_runs(launch_);
  }

  // Once the budget is spent, a kernel is still followed at intervals that grow.
  bool is_survey_due() const { return history_.launches > history_.launches_at_survey * 17 / 16 + 1; }
  bool may_look_ahead() const { return budget_.may_survey() || is_survey_due(); }

  double computable() const { return budget_.computable(history_.computed_work, history_.launches - 1); }

  bool reads_only_computed_data() const {
    if (!has_left_anything_out()) return true;
    const auto reachable = engine::reachable_allocations(launch_);
    return reachable && std::ranges::none_of(*reachable, [](const engine::Touch& touch) {
             return touch.read && touch.allocation->uncomputed;
           });
  }

  bool must_leave_out() const {
    if (!allows_dry_runs(launch_) && reference() == nullptr) return false;
    return !has_true_inputs_ || expected_work() > computable();
  }

  void observe_whole() {
    if (options_.quick)
      launch_.instruction_limit = static_cast<std::uint64_t>(kLargestOverrun * budget_.largest_whole());
    Observation seen = observe(context_, function_, launch_);
    launch_.instruction_limit = 0;
    outcome_ = std::move(seen.outcome);
    figures_->counters = std::move(seen.counters);
    figures_->faults = std::move(seen.faults);
    const double work = work_of(kernel_, figures_->counters);
    const double observed = analysis::instructions_of(kernel_, figures_->counters.basic_blocks);
    budget_.observed(work);
    note_computed(work);
    variant_->is_lower_bound = false;
    if (outcome_.end != End::finished) extrapolate_unfinished();
    if (!has_true_inputs_ || outcome_.end == End::sample_limit) mark_outputs_uncomputed();
    variant_->executions = figures_->counters.basic_blocks;
    if (!options_.exact) learn();
    price(observed);
  }

  // The launch ended early, so what ran must stand for all of it.
  void extrapolate_unfinished() {
    analysis::Counters& counters = figures_->counters;
    const End end = outcome_.end;
    const double started = counters.blocks;
    std::optional<DryRuns::Census> census;
    if (was_cut_off(end) && end != End::drained && allows_dry_runs(launch_)) census = dry_runs_.last_census();
    analysis::scale_work(counters, blocks_ / started);
    counters.blocks = blocks_;
    const bool is_extrapolated = census && !census->is_lower_bound;
    if (is_extrapolated) scale_to(counters, kernel_, std::move(census->executions), blocks_);
    variant_->is_lower_bound = end != End::drained && !is_extrapolated;
    if (end == End::sample_limit) return;
    const std::string scaled = fmt::format(" Its figures are scaled up from the first {} of its {}.",
                                           format_count(started), counted(blocks_, "block"));
    Context::get().note(
        fmt::format("A launch of {} was {}.{}{}", function_.name, cause_of(end),
                    is_extrapolated     ? " Its figures are extrapolated from the counts of its loops."
                    : started < blocks_ ? scaled
                                        : "",
                    variant_->is_lower_bound ? " Work that blocks had still to do is not counted." : ""));
  }

  void compute() {
    const double expected = std::min(expected_work(), 1e18);
    if (!options_.exact)
      launch_.expected_instructions = static_cast<std::uint64_t>(history_.unobserved_instructions + expected);
    const auto progress = launch_.progress;
    const double most = options_.quick ? kLargestOverrun * std::max(computable(), budget_.largest_whole()) : 0;
    bool is_given_up = false;
    launch_.progress = [&](const engine::LaunchProgress& done) {
      is_given_up = most > 0 && static_cast<double>(done.instructions) > most;
      // Blocks that finish unobserved add nothing to the report, so they are not waited for.
      const bool goes_on = !is_given_up && (!progress || progress(done) == engine::LaunchControl::proceed);
      return goes_on ? engine::LaunchControl::proceed : engine::LaunchControl::stop;
    };
    Computation done = run_unobserved(context_, function_, launch_);
    outcome_ = std::move(done.outcome);
    figures_->faults = std::move(done.faults);
    balance_ = std::move(done.balance);
    launch_.progress = progress;
    launch_.expected_instructions = 0;
    variant_->executions = analysis::executions_of(outcome_);
    variant_->is_lower_bound = outcome_.end != End::finished;
    history_.unobserved_instructions += instructions();
    note_computed(std::max(instructions(),
                           outcome_.end == End::finished && std::isfinite(expected_work()) ? expected_work() : 0));

    if (is_given_up && was_cut_off(outcome_.end)) {
      outcome_.end = End::sample_limit;
    }
    if (!has_true_inputs_ || outcome_.end == End::sample_limit) mark_outputs_uncomputed();
    if (!chosen_) return;
    if (was_cut_off(outcome_.end) && allows_dry_runs(launch_))
      take(sample_ && !sample_->census.is_lower_bound ? sample_->census : dry_runs_.last_census());
    if (outcome_.end != End::finished && outcome_.end != End::sample_limit) {
      Context::get().note(fmt::format("A launch of {} was {}. {}", function_.name, cause_of(outcome_.end),
                                      variant_->is_lower_bound ? "Work that blocks had still to do is not counted."
                                                               : "Its figures are extrapolated from a sample."));
    }
    if (outcome_.end == End::finished) look_at_new_code();
    estimate();
  }

  // Blocks that reached code which nothing has observed run again, on the data that the launch has left.
  void look_at_new_code() {
    const analysis::Counters& seen = sample_ ? sample_->counters : reference()->counters();
    if (analysis::unseen_share(seen, kernel_, variant_->executions) == 0) return;
    if (!sample_) {
      variant_->kind->acquaintance.is_outdated = true;
      return;
    }
    std::vector<std::uint64_t> blocks;
    for (std::size_t index = 0; index < outcome_.counts.size() && blocks.size() < kMostWitnesses; ++index) {
      const std::optional<std::uint64_t>& witness = outcome_.counts[index].witness;
      if (witness && seen.basic_blocks[index].executions == 0 && std::ranges::count(blocks, *witness) == 0)
        blocks.push_back(*witness);
    }
    if (!blocks.empty()) dry_runs_.extend(*sample_, std::move(blocks), kExtensionWork);
  }

  // A repeat that is sampled only to see it with warm caches.
  void look_again() {
    const std::shared_ptr<const Figures> before = sighting_.repeated->figures;
    variant_->executions = before->counters.basic_blocks;
    balance_ = before->counters.balance;
    estimate();
    figures_->faults = before->faults;
    figures_->coverage = before->coverage;
    sighting_.repeated->figures = figures_;
    outcome_.touched = launcher_.repeats_.skip(sighting_);
    has_skipped_ = true;
  }

  LaunchReport repeat() {
    const std::shared_ptr<const Figures> figures = sighting_.repeated->figures;
    outcome_.touched = launcher_.repeats_.skip(sighting_);
    context_.cost_model.note_unobserved(figures->counters);
    LaunchReport report{std::move(outcome_), figures, report_launch(context_, function_, launch_, *figures, true)};
    for (profile::Kernel& kernel : report.part.kernels) kernel.coverage.repeated_launches = 1;
    return report;
  }

  void leave_out(Budget::Plan planned) {
    if (chosen_ && allows_dry_runs(launch_)) {
      // What was seen on true data is worth more than a second look without.
      if (!has_true_inputs_ && reference() != nullptr) planned = {};
      if (planned.depth == Depth::whole) planned = {Depth::sample, 2 * expected_work()};
      if (planned.depth == Depth::sample) sample_ = dry_runs_.sample(*variant_->size, planned.sample_work);
      if (variant_->executions.empty()) sample_ ? take(sample_->census) : take_census(*variant_->size, kCensusWork);
    }
    if (chosen_ && variant_->executions.empty()) variant_->executions = reference()->counters().basic_blocks;
    if (sample_ && has_true_inputs_) figures_->faults = std::move(sample_->execution_faults);
    if (sample_ && !has_true_inputs_) {
      sample_->check_faults.clear();
      sample_->checked_instructions = 0;
    }
    mark_outputs_uncomputed();
    if (chosen_) estimate();
  }

  void take_census(const LaunchSize& size, double work) {
    const DryRuns::Census census = dry_runs_.census(size, work);
    budget_.surveyed(census.spent);
    take(census);
  }

  void take(const DryRuns::Census& census) {
    const bool knows_more =
        !variant_->executions.empty() && instructions() > analysis::instructions_of(kernel_, census.executions);
    if (!census.is_lower_bound || !knows_more) variant_->executions = census.executions;
    variant_->is_lower_bound = census.is_lower_bound;
  }

  void mark_outputs_uncomputed() {
    is_computed_ = false;
    if (!has_true_inputs_) {
      figures_->faults.clear();
      outcome_.errors.clear();
      if (outcome_.end != End::stopped && outcome_.end != End::drained) outcome_.end = End::sample_limit;
      Context::get().note(
          "Some launches had input that --quick had not computed, so they were not checked. If a kernel's work depends "
          "on that data, its figures may be far off.");
    }
    const bool has_children = kernel_.uses.child_launches;
    if (auto reachable = engine::reachable_allocations(launch_); reachable && !has_children) {
      outcome_.touched = *std::move(reachable);
    } else {
      const auto writable = has_children ? std::nullopt : engine::writable_allocations(launch_);
      outcome_.touched.clear();
      launch_.memory->for_each([&](engine::Allocation& allocation) {
        const bool written = writable ? std::ranges::count(*writable, &allocation) != 0
                                      : allocation.kind != engine::MemoryKind::constant;
        outcome_.touched.push_back({&allocation, true, written});
      });
    }
    for (const engine::Touch& touch : outcome_.touched) {
      if (touch.written) leave_uncomputed(*touch.allocation);
      if (launcher_.running_ == 1) launcher_.repeats_.defer_fills(*touch.allocation);
    }
  }

  analysis::Counters scaled_sample() const {
    analysis::Counters counters = sample_->counters;
    scale_to(counters, kernel_, variant_->executions, blocks_);
    take_balance(sample_->census.trends, counters.balance);
    thin_out_contention(counters, sample_->census.trends, sample_->counters.blocks / blocks_, context_.gpu.l2.slices);
    return counters;
  }

  // Counters for the launch's own executions, from its sample or else from the latest observed launch of its kind.
  void estimate() {
    analysis::Counters& counters = figures_->counters;
    if (sample_) {
      counters = scaled_sample();
      if (balance_) counters.balance = *balance_;
      budget_.observed(sample_->spent + sample_->census.spent);
      std::ranges::move(sample_->check_faults, std::back_inserter(figures_->faults));
      context_.cost_model.finish_sample(launch_, sample_->census.trends, counters);
      learn();
    } else {
      figures_->reference = variant_->kind->reference;
      counters = figures_->reference->counters_for(launch_);
      scale_to(counters, kernel_, variant_->executions, blocks_);
      if (balance_) take_own_balance(*balance_);
      context_.cost_model.note_unobserved(counters);
      const double work = resize();
      variant_->kind->acquaintance.work += work;
      variant_->kind->acquaintance.work_since_observed += work;
    }
    price(sample_ ? sample_->checked_instructions : 0);
  }

  // Dealing out blocks one by one would take as long as computing short ones, so those keep the reference's list.
  void take_own_balance(const analysis::Balance& own) {
    analysis::Balance& balance = figures_->counters.balance;
    balance.slowest_warp = own.slowest_warp;
    balance.longest_block = own.longest_block;
    if (own.blocks.empty() || instructions() > kInstructionsWorthDealing * blocks_) balance.blocks = own.blocks;
  }

  double resize() {
    const double work = work_of(kernel_, figures_->counters);
    if (!variant_->is_lower_bound)
      std::tie(variant_->size->work, variant_->size->instructions) = std::pair(work, instructions());
    return work;
  }

  // Makes this launch the reference of its kind.
  void learn() {
    const double work = resize();
    if (!variant_->kind) variant_->kind = std::make_shared<LaunchKind>();
    LaunchKind& kind = *variant_->kind;
    kind.reference = std::make_shared<const Reference>(figures_->counters);
    kind.prices.clear();
    // A small run is not surveyed again, so its data may have changed unnoticed.
    if (signature_ || budget_.is_small(0)) kind.signature = signature_;
    kind.acquaintance = {.observations = kind.acquaintance.observations + 1, .work = kind.acquaintance.work + work};
  }

  void note_computed(double work) {
    budget_.computed(work);
    history_.computed_work += work;
  }

  std::shared_ptr<const Priced> price_of_scaled() {
    auto& prices = variant_->kind->prices;
    if (prices.size() == kMostKeptPrices) prices.clear();
    const analysis::Counters& counters = figures_->counters;
    const std::array excesses{counters.balance.slowest_warp, counters.balance.longest_block};
    const auto bytes = [](const auto& values) { return std::as_bytes(std::span(values)); };
    std::shared_ptr<const Priced>& known = prices[setting_of(launch_)
                                                      .with_bytes(bytes(counters.basic_blocks))
                                                      .with_bytes(bytes(excesses))
                                                      .with_bytes(bytes(counters.balance.blocks))];
    if (!known) known = price_launch(context_, function_, launch_, figures_->counters);
    return known;
  }

  void price(double observed_instructions) {
    const analysis::Executions& executions = figures_->counters.basic_blocks;
    figures_->priced =
        figures_->reference ? price_of_scaled() : price_launch(context_, function_, launch_, figures_->counters);
    figures_->coverage = {.unobserved_instructions =
                              std::max(analysis::instructions_of(kernel_, executions) - observed_instructions, 0.0),
                          .uncomputed_launches = is_computed_ ? 0U : 1U,
                          .unfinished_launches = variant_->is_lower_bound ? 1U : 0U};
  }

  LaunchReport report() {
    const bool may_replay = outcome_.end == End::finished || was_cut_off(outcome_.end);
    // To the program, a launch that was given up has simply ended.
    if (outcome_.end == End::sample_limit) outcome_.end = End::finished;
    if (!is_computed_) outcome_.printed.clear();
    return {std::move(outcome_), figures_, report_launch(context_, function_, launch_, *figures_, may_replay)};
  }

  Launcher& launcher_;
  Context::State& context_;
  const profile::RunOptions& options_;
  Budget& budget_;
  Function::State& function_;
  KernelHistory& history_;
  engine::Launch& launch_;
  const engine::Kernel& kernel_;
  double blocks_;
  bool chosen_;
  Watch watch_;
  DryRuns dry_runs_;
  std::shared_ptr<LaunchVariant> variant_;

  Repeats::Sighting sighting_;
  std::optional<analysis::AccessSignature> signature_;
  std::optional<DryRuns::Sample> sample_;
  std::optional<analysis::Balance> balance_;  // Of the whole launch, if that is known.
  engine::Outcome outcome_;
  std::shared_ptr<Figures> figures_ = std::make_shared<Figures>();
  bool has_true_inputs_ = true, is_computed_ = true, has_skipped_ = false;
};

Launcher::Launcher(Context::State& context)
    : context_(context), budget_(context.options.quick), repeats_(context.memory, image_budget()) {}

LaunchReport Launcher::run(Function::State& function, engine::Launch& launch, bool chosen) {
  if (!function.history) function.history = std::make_shared<KernelHistory>(*launch.kernel);
  if (running_++ != 0) ++overlaps_;
  if (launch.park) {
    launch.park = [this, park = std::move(launch.park)](engine::Pause pause) {
      ++overlaps_;
      return park(pause);
    };
  }
  const std::shared_ptr<void> under_way(nullptr, [this](void*) { --running_; });
  return Task(*this, function, launch, chosen).run();
}

}  // namespace stridescope::runtime
