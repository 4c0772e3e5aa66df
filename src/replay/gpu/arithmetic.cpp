// Computing the same values, or nearly, with fewer and cheaper instructions.
#include <algorithm>
#include <map>
#include <string_view>

#include "replay/gpu/proposals.hpp"
#include "support/text.hpp"

namespace stridescope::replay {
namespace {

using analysis::SiteSet;
using analysis::Step;
using device::Pipe;
using engine::Site;
using engine::SiteKind;
using profile::SlowFunction;
using ptx::kF32;
using ptx::kF64;

constexpr double kLeastShareOfInstructions = 0.03;
constexpr std::uint8_t kFloatStall = 4;

// The math library's functions are inlined without their names. Each is known by a constant of its own, and takes so
// many machine instructions on its usual path, where the hardware's form takes the second number, of which the third go
// to the special function unit.
struct LibraryFunction {
  SlowFunction function;
  std::string_view constant;
  float precise, fast, special;
};
constexpr LibraryFunction kLibrary[] = {
    {SlowFunction::exp, "0f3BBB989D", 8, 5, 0},  {SlowFunction::log, "0f3E1039F6", 24, 5, 1},
    {SlowFunction::log, "0f3DC6B27F", 26, 4, 1}, {SlowFunction::sin_cos, "0f3F22F983", 26, 2, 1},
    {SlowFunction::pow, "0f3A2C32E4", 66, 9, 1}, {SlowFunction::tanh, "0f3C80F082", 16, 1, 1}};

bool is_special(const Step& step) { return step.instruction != nullptr && step.instruction->mnemonic() == "MUFU"; }

// The text of each site's instruction, where the PTX is at hand.
class PtxText {
 public:
  explicit PtxText(const Study& study) : study_(study) {}

  std::string_view of(std::uint32_t index) {
    const Site& site = study_.kernel.sites[index];
    if (site.unit >= study_.measured.units.size()) return {};
    const auto [entry, added] = lines_.try_emplace(site.unit);
    if (added) entry->second = split_lines(study_.measured.units[site.unit]);
    return site.ptx_line - 1 < entry->second.size() ? entry->second[site.ptx_line - 1] : std::string_view();
  }

 private:
  const Study& study_;
  std::map<std::uint32_t, std::vector<std::string_view>> lines_;
};

std::vector<double> instructions_by_site(const MeasuredLaunch& measured) {
  std::vector<double> instructions(measured.launch.kernel->sites.size());
  for (const analysis::SiteCost& cost : measured.price.sites) instructions[cost.site] += cost.instructions;
  return instructions;
}

double share_of(const MeasuredLaunch& measured, const SiteSet& sites) {
  double all = 0, chosen = 0;
  for (const analysis::SiteCost& cost : measured.price.sites) {
    all += cost.instructions;
    chosen += sites[cost.site] ? cost.instructions : 0;
  }
  return all > 0 ? chosen / all : 0;
}

double executions_of(const Study& study, std::uint32_t site) {
  return study.measured.counters.basic_blocks[study.kernel.sites[site].basic_block].executions;
}

// The instructions on doubles that neither come from nor go to an array of doubles.
SiteSet promoted_sites(const Study& study) {
  const std::vector<Site>& sites = study.kernel.sites;
  std::vector<std::uint32_t> loaded, stored;
  for (const analysis::AccessCounters& access : study.measured.counters.accesses) {
    const Site& site = sites[access.site];
    const bool is_table = access.allocation != nullptr && access.allocation->name.starts_with("__cudart");
    if (!site.involves(kF64) || is_table || access.space == engine::Space::local) continue;
    loaded.insert(loaded.end(), site.writes.begin(), site.writes.end());
    if (access.kind != engine::AccessKind::load && !site.reads.empty())
      stored.insert(stored.end(), site.reads.begin() + 1, site.reads.end());
  }
  const auto stays_double = [&](std::uint32_t site) {
    return !analysis::touches_memory(sites[site]) && !sites[site].involves(kF32);
  };
  const SiteSet from_doubles = study.flow.uses_of(loaded, stays_double);
  const SiteSet to_doubles = study.flow.sources_of(stored, stays_double);
  // A function takes its arguments through memory, where they cannot be followed.
  const bool has_calls = std::ranges::any_of(sites, [](const Site& site) { return site.is(SiteKind::call); });
  SiteSet promoted(sites.size());
  if (has_calls && !(loaded.empty() && stored.empty())) return promoted;
  const auto serves = [&](const SiteSet& set, const std::vector<std::uint32_t>& registers, bool written) {
    return std::ranges::any_of(registers, [&](std::uint32_t reg) {
      return std::ranges::count(written ? stored : loaded, reg) != 0 ||
             std::ranges::any_of(written ? study.flow.readers(reg) : study.flow.writers(reg),
                                 [&](std::uint32_t other) { return set[other]; });
    });
  };
  for (std::uint32_t site = 0; site < sites.size(); ++site) {
    promoted[site] = sites[site].involves(kF64) && !analysis::touches_memory(sites[site]) &&
                     !serves(from_doubles, sites[site].reads, false) && !serves(to_doubles, sites[site].writes, true);
  }
  return promoted;
}

void make_single(Step& step, const Site& site) {
  const bool converts = site.is(SiteKind::convert);
  if (step.pipe == Pipe::fp64 && !converts) {
    step.pipe = Pipe::fp32;
    step.stall = step.result_scoreboard != Step::kNoScoreboard ? kFloatStall : std::min(step.stall, kFloatStall);
    step.result_scoreboard = step.operand_scoreboard = Step::kNoScoreboard;
  } else if (converts && !site.involves(kF32)) {
    step.converts_double = false;
  } else if (!is_special(step) && step.pipe != Pipe::branch) {
    step.copies = 0;  // A conversion, or the halves of a constant.
  }
}

// Of a site's steps, `kept` stay for each time that it executes, its special functions first.
void cut_steps(Work& work, const std::map<std::uint32_t, double>& kept, bool keeps_special) {
  const std::vector<double> executions = work.step_executions();
  std::map<std::uint32_t, double> plain;
  const auto stays = [&](const Step& step) { return keeps_special && is_special(step); };
  for (std::size_t index = 0; index < executions.size(); ++index) {
    const Step& step = work.steps()[index];
    if (!stays(step) && step.pipe != Pipe::special) plain[step.site] += executions[index];
  }
  for (Step& step : work.steps()) {
    const auto found = kept.find(step.site);
    if (found == kept.end() || stays(step)) continue;
    const double wanted =
        found->second * work.counters.basic_blocks[work.kernel().sites[step.site].basic_block].executions;
    step.copies *= step.pipe == Pipe::special ? 0 : static_cast<float>(std::min(wanted / plain[step.site], 1.0));
  }
}

// Whether a register holds the same value in every thread, as far as its sources show.
bool is_uniform(const Study& study, PtxText& text, std::uint32_t reg) {
  const SiteSet sources = study.flow.sources_of({reg}, [](std::uint32_t) { return true; });
  for (std::uint32_t index = 0; index < sources.size(); ++index) {
    if (!sources[index]) continue;
    const Site& site = study.kernel.sites[index];
    const bool merges_paths =
        std::ranges::any_of(site.writes, [&](std::uint32_t written) { return study.flow.writers(written).size() > 1; });
    const std::string_view words = site.reads.empty() && site.is(SiteKind::move) ? text.of(index) : " ";
    if (analysis::touches_memory(site) || merges_paths || words.empty() ||
        std::ranges::any_of(std::array{"%tid", "%ctaid", "%laneid"},
                            [&](const char* name) { return words.find(name) != std::string_view::npos; }))
      return false;
  }
  return true;
}

// What the library's functions on one line lose, and gain, in their fast forms.
struct LineSaving {
  double instructions = 0, special = 0;
  std::uint32_t site = 0;
};

void cut_lines(Work& work, const std::map<std::uint32_t, LineSaving>& savings) {
  const auto saving_of = [&](const Step& step) {
    const bool computes = step.unit != analysis::Unit::access && step.unit != analysis::Unit::barrier;
    return computes && !is_special(step) ? savings.find(work.kernel().sites[step.site].location) : savings.end();
  };
  const std::vector<double> executions = work.step_executions();
  std::map<std::uint32_t, double> on_line;
  for (std::size_t index = 0; index < executions.size(); ++index) {
    if (const auto saving = saving_of(work.steps()[index]); saving != savings.end())
      on_line[saving->first] += executions[index];
  }
  for (Step& step : work.steps()) {
    const auto saving = saving_of(step);
    if (saving == savings.end() || on_line[saving->first] == 0) continue;
    // The conversions reduce the argument's range, which the hardware does itself.
    const double left = step.pipe == Pipe::special ? 0 : 1 - saving->second.instructions / on_line[saving->first];
    step.copies *= static_cast<float>(std::max(left, step.pipe == Pipe::special ? 0 : 0.05));
  }
  for (const auto& [location, saving] : savings) {
    if (saving.special == 0) continue;
    work.add_steps([&, at = location](std::uint32_t site) { return work.kernel().sites[site].location == at; },
                   {{.site = saving.site, .pipe = Pipe::special, .copies = static_cast<float>(saving.special)}});
  }
}

std::optional<Candidate> priced(Study& study, Edit edit) {
  Best best(study.evaluator);
  best.consider(std::move(edit));
  return best.get();
}

}  // namespace

std::optional<Candidate> use_floats(Study& study) {
  if (study.measured.price.bounds_ns[static_cast<std::size_t>(analysis::Limit::fp64)] == 0) return std::nullopt;
  const SiteSet promoted = promoted_sites(study);
  profile::UseFloats details{share_of(study.measured, promoted)};
  if (details.share == 0) return std::nullopt;
  SiteSet computing = promoted;
  for (std::uint32_t index = 0; index < promoted.size(); ++index) {
    const Site& site = study.kernel.sites[index];
    if (!promoted[index] || !site.is(SiteKind::load, SiteKind::store)) continue;
    computing[index] = false;
    details.takes_double_argument |= site.basic_block == study.kernel.entry_block && site.is(SiteKind::load);
  }
  Edit edit{.change = study.change_on(profile::Rule::double_precision, details, computing)};
  edit.restate = [promoted](Work& work) {
    for (Step& step : work.steps()) {
      if (step.site < promoted.size() && promoted[step.site]) make_single(step, work.kernel().sites[step.site]);
    }
  };
  return priced(study, std::move(edit));
}

std::optional<Candidate> prepare_divisors(Study& study) {
  // A multiplication and a shift make a quotient, and two more instructions the remainder. Wide ones take four times as
  // many.
  constexpr double kQuotient = 2, kRemainder = 3, kWide = 4;
  PtxText text(study);
  SiteSet sites(study.kernel.sites.size());
  std::map<std::uint32_t, double> kept;
  std::map<std::uint32_t, bool> uniform;  // By register.
  std::optional<std::uint32_t> costliest;
  for (std::uint32_t index = 0; index < sites.size(); ++index) {
    const Site& site = study.kernel.sites[index];
    const bool divides = site.is(SiteKind::divide, SiteKind::remainder);
    if (!divides || site.is_approximate || site.reads.size() != 2 || executions_of(study, index) == 0) continue;
    const auto [known, added] = uniform.try_emplace(site.reads[1]);
    if (added) known->second = is_uniform(study, text, site.reads[1]);
    if (!known->second) continue;
    sites[index] = true;
    kept[index] = site.is_floating()
                      ? 1
                      : (site.is(SiteKind::divide) ? kQuotient : kRemainder) * (site.type.bits() > 32 ? kWide : 1);
    if (!costliest || study.time_of(index) > study.time_of(*costliest)) costliest = index;
  }
  const double share = share_of(study.measured, sites);
  if (!costliest || share < kLeastShareOfInstructions) return std::nullopt;
  const Site& site = study.kernel.sites[*costliest];
  const profile::PrepareDivisors details{share, static_cast<double>(site.type.bits()), site.is_floating()};
  Edit edit{.change = study.change_on(profile::Rule::slow_arithmetic, details, sites)};
  edit.restate = [kept](Work& work) { cut_steps(work, kept, false); };
  return priced(study, std::move(edit));
}

std::optional<Candidate> use_fast_functions(Study& study) {
  // Scaling a subnormal operand and the result, around the special function.
  constexpr double kAroundAQuotient = 4, kAroundARoot = 3;
  if (study.measured.price.bounds_ns[static_cast<std::size_t>(analysis::Limit::fp32)] == 0) return std::nullopt;
  PtxText text(study);
  const std::vector<double> instructions = instructions_by_site(study.measured);
  SiteSet sites(instructions.size());
  std::map<std::uint32_t, double> kept;
  std::map<std::uint32_t, LineSaving> savings;  // By location.
  std::map<SlowFunction, double> saved;
  double all = 0, all_saved = 0;
  for (std::uint32_t index = 0; index < sites.size(); ++index) {
    const Site& site = study.kernel.sites[index];
    const double executions = executions_of(study, index);
    all += instructions[index];
    if (executions == 0 || site.type != kF32) continue;
    const bool is_root = site.is(SiteKind::root);
    if (site.is(SiteKind::root, SiteKind::divide, SiteKind::reciprocal) && !site.is_approximate) {
      sites[index] = true;
      kept[index] = is_root ? kAroundARoot : kAroundAQuotient;
      saved[is_root ? SlowFunction::square_root : SlowFunction::divide] +=
          std::max(instructions[index] - (kept[index] + 1) * executions, 0.0);
      continue;
    }
    for (const LibraryFunction& known : kLibrary) {
      if (text.of(index).find(known.constant) == std::string_view::npos) continue;
      // The compiler loads a constant once for all the calls in a block, and perhaps before their loop.
      const bool is_loaded = site.is(SiteKind::move) && !site.writes.empty();
      for (const std::uint32_t user :
           is_loaded ? study.flow.readers(site.writes[0]) : std::span<const std::uint32_t>(&index, 1)) {
        const double calls = executions_of(study, user);
        LineSaving& saving = savings[study.kernel.sites[user].location];
        saving = {saving.instructions + calls * (known.precise - known.fast + known.special),
                  saving.special + calls * (known.function == SlowFunction::tanh ? 0 : known.special), user};
        saved[known.function] += calls * (known.precise - known.fast);
        sites[user] = true;
      }
    }
  }
  profile::UseFastFunctions details;
  for (const auto& [function, count] : saved) {
    all_saved += count;
    if (count > 0) details.functions.push_back(function);
  }
  details.share = std::min(all_saved / std::max(all, 1.0), 1.0);
  if (details.share < kLeastShareOfInstructions) return std::nullopt;
  std::ranges::stable_sort(details.functions, std::greater(), [&](SlowFunction function) { return saved[function]; });
  Edit edit{.change = study.change_on(profile::Rule::slow_arithmetic, details, sites)};
  edit.restate = [kept, savings](Work& work) {
    cut_steps(work, kept, true);
    cut_lines(work, savings);
  };
  return priced(study, std::move(edit));
}

}  // namespace stridescope::replay
