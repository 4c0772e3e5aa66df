#include "profile/migration.hpp"

#include <cstdlib>

#include "profile/json_reader.hpp"
#include "support/text.hpp"

namespace stridescope::profile {
namespace {

// The parts of the first layout that today's types do not read. A name that is absent stood for 0 or nothing.
struct Evidence {
  std::map<std::string, double> numbers;
  std::map<std::string, std::string> texts;
  std::map<std::string, std::vector<double>> series;

  static auto found(const auto& values, const std::string& name) {
    return values.contains(name) ? values.at(name) : typename std::decay_t<decltype(values)>::mapped_type();
  }
  double number(const std::string& name) const { return found(numbers, name); }
  std::string text(const std::string& name) const { return found(texts, name); }
  std::vector<double> list(const std::string& name) const { return found(series, name); }

  // The enumerator of that name, or else `other`.
  template <class Enum>
  Enum word(const std::string& name, Enum other = {}) const {
    return named<Enum>(text(name)).value_or(other);
  }
  SourceLine line(const std::string& prefix) const {
    return {text(prefix + "_file"), static_cast<int>(std::clamp(number(prefix + "_line"), 0.0, 1e9))};
  }

  STRIDESCOPE_FIELDS(numbers, texts, series)
};

struct OldRecord {
  std::string rule, kind;
  Evidence evidence, picture;
  std::vector<OldRecord> lines, changes;

  STRIDESCOPE_FIELDS(rule, kind, evidence, picture, lines, changes)
};

struct OldProfile {
  std::vector<OldRecord> kernels, faults, trials, findings;
  OldRecord cpu;

  STRIDESCOPE_FIELDS(kernels, faults, trials, findings, cpu)
};

void migrate_all(const std::vector<OldRecord>& old, auto& items);

void migrate(const OldRecord& old, Line& line) {
  const Evidence& e = old.evidence;
  line.local_kind = e.word<LocalKind>("local_kind");
  if (!e.texts.contains("access")) return;
  line.example = {.access = e.word<AccessKind>("access"),
                  .width = e.number("width"),
                  .is_texture = e.number("texture") != 0,
                  .banks = e.number("banks"),
                  .addresses = e.list("addresses")};
}

void migrate(const OldRecord& old, Kernel& kernel) {
  const Evidence& e = old.evidence;
  KernelFacts& facts = kernel.facts;
  // Its plain numbers kept their names.
  const nlohmann::json numbers = e.numbers;
  read({numbers}, facts);
  facts.occupancy_limit = e.word<Resource>("occupancy_limit");
  if (e.texts.contains("next_step")) facts.next_occupancy = {e.text("next_step"), e.number("next_warps_per_sm")};
  for (const std::string_view name : kLimitNames) {
    if (const double bound = e.number("bound_ns:" + std::string(name))) facts.bounds_ns[*named<Limit>(name)] = bound;
  }
  migrate_all(old.lines, kernel.lines);
}

void migrate(const OldRecord& old, CpuLine& line) {
  const Evidence& e = old.evidence;
  line.facts = {.stride = e.number("stride"),
                .element_bytes = e.number("element_bytes"),
                .bytes_used = e.number("bytes_used"),
                .lines_beyond_l2 = e.number("lines_beyond_l2"),
                .chained = e.number("chained") != 0,
                .evictor = e.text("evictor"),
                .partner = {e.text("partner"), e.line("partner"), e.number("own_offset"), e.number("partner_offset")},
                .array = {.where = e.line("declared"),
                          .bytes = e.number("array_bytes"),
                          .element_bytes = e.number("declared_element_bytes"),
                          .row_bytes = e.number("row_bytes"),
                          .members = parse_members(e.text("members"))},
                .lines_per_set = e.list("sets_before")};
}

void migrate(const OldRecord& old, Cpu& cpu) {
  const nlohmann::json numbers = old.evidence.numbers;
  read({numbers}, cpu.facts);
  cpu.facts.instruction_set = old.evidence.text("instruction_set");
  cpu.facts.cache_bytes = old.evidence.list("cache_bytes");
  migrate_all(old.lines, cpu.lines);
}

// From "7" or "(3,1)".
std::vector<std::uint32_t> coordinates(const std::string& text) {
  std::vector<std::uint32_t> values;
  for (const std::string_view part : split(std::string_view(text).substr(text.starts_with('(')), ','))
    values.push_back(static_cast<std::uint32_t>(std::strtoul(part.data(), nullptr, 10)));
  return values;
}

FaultDetails fault_details(const std::string& rule, const Evidence& e) {
  const auto access_of = [&](const std::string& prefix) {
    return ThreadAccess{{coordinates(e.text(prefix + "thread")), coordinates(e.text(prefix + "block"))},
                        e.word<AccessKind>(prefix + "access"),
                        e.number("width"),
                        e.number("offset")};
  };
  const ThreadAccess own = access_of(""), other = access_of("other_");
  const Reach reach = e.word<Reach>("relation");
  if (rule == "out-of-bounds") {
    if (e.number("stack_overflow") != 0) return StackOverflow{own.by, e.number("size")};
    if (e.number("wild") != 0) return WildPointer{own, std::strtoull(e.text("address").c_str(), nullptr, 16)};
    return OutOfBounds{own, e.number("size"), e.number("dynamic") != 0};
  }
  if (rule == "misaligned-access") return Misaligned{own};
  if (rule == "use-after-free") return UseAfterFree{own};
  if (rule == "uninitialized-read") return UninitializedRead{own};
  if (rule == "barrier-divergence") return BarrierDivergence{own.by, e.word<Wait>("wait")};
  if (rule == "deadlock")
    return Deadlock{own.by, e.word<Wait>("wait"), e.number("blocks"), e.number("resident_blocks")};
  if (rule == "data-race") {
    const RaceCause cause = e.text("cause") == "volatile" ? RaceCause::volatile_only : e.word<RaceCause>("cause");
    return Race{own, other, reach, cause, e.number("has_barrier") != 0};
  }
  if (rule == "redundant-store")
    return RedundantStore{own.by, other.by, reach, e.number("stores"), e.number("repeats")};
  if (rule == "needless-fence") return NeedlessFence{};
  if (rule == "bool-complement") return BoolComplement{e.list("columns")};
  if (rule != "refused-launch") throw Error("the profile is damaged: no fault is called \"{}\"", rule);
  const std::string resource = e.text("resource") == "grid" ? "grid-size" : replace_all(e.text("resource"), " ", "-");
  return RefusedLaunch{e.text("kernel"), named<LaunchResource>(resource).value_or(LaunchResource::block_threads),
                       e.text("reason")};
}

void migrate(const OldRecord& old, Fault& fault) { fault.details = fault_details(old.rule, old.evidence); }

ChangeDetails change_details(const std::string& kind, const Evidence& e) {
  const auto size = [&](const char* name) {
    std::vector<double> sizes = e.list(name);
    sizes.resize(3, 1);
    const auto at = [&](int index) { return static_cast<std::uint32_t>(std::clamp(sizes[index], 0.0, 4e9)); };
    return Dim3{at(0), at(1), at(2)};
  };
  if (kind == "swap-dimensions")
    return SwapDimensions{size("grid"), size("block"), e.number("dimension") == 2 ? 2U : 1U};
  if (kind == "widen-block") return WidenBlock{size("grid"), size("block")};
  if (kind == "struct-of-arrays") return StructOfArrays{e.number("stride")};
  if (kind == "align") return AlignArray{};
  // The GPU's replays and the CPU's each had a name for the padding.
  if (kind == "pad-rows")
    return PadRows{e.number("row_bytes"), e.number("bytes") + e.number("padding_bytes"), e.number("size")};
  if (kind == "swizzle") return Swizzle{e.number("row_bytes"), e.number("bytes"), e.number("pieces")};
  if (kind == "move-to-shared") return MoveToShared{e.number("bytes")};
  if (kind == "move-to-global") return MoveToGlobal{};
  if (kind == "privatise") return Privatise{e.number("bytes")};
  if (kind == "more-blocks") return MoreBlocks{e.number("blocks"), e.number("threads")};
  if (kind == "block-size") return ResizeBlocks{e.number("blocks"), e.number("threads")};
  if (kind == "fewer-registers") return FewerRegisters{e.number("registers")};
  if (kind == "cap-registers") return CapRegisters{e.number("cap"), e.number("registers"), e.number("spill_bytes")};
  if (kind == "more-registers") return MoreRegisters{e.number("registers")};
  if (kind == "less-shared") return LessShared{e.number("shared_bytes")};
  if (kind == "offset-arrays") return OffsetArrays{e.number("padding_bytes")};
  if (kind == "other-order") return OtherOrder{};
  if (kind == "separate-threads") return SeparateThreads{};
  if (kind == "huge-pages") return HugePages{};
  throw Error("the profile is damaged: no change is called \"{}\"", kind);
}

void migrate(const OldRecord& old, Change& change) {
  constexpr std::string_view kAfter = "after:";
  const Evidence& e = old.evidence;
  change.details = change_details(old.kind, e);
  change.outcome = {.warps_per_sm = e.number("warps_per_sm"),
                    .lines_per_set = e.list("sets_after"),
                    .stall_cycles_saved = e.number("stall_cycles_saved")};
  for (const auto& [name, addresses] : e.series) {
    if (name.starts_with(kAfter)) change.outcome.addresses[name.substr(kAfter.size())] = addresses;
  }
  if (e.series.contains("amounts")) {
    change.outcome.curve = {e.list("amounts"), e.list("percents"), e.number("amount_before"), e.number("amount_after"),
                            e.text("resource")};
  }
}

void migrate(const OldRecord& old, Trial& trial) { migrate_all(old.changes, trial.changes); }

// Each field of each picture was stored as "sectors.before" and so on.
void migrate(const OldRecord& old, Finding& finding) {
  nlohmann::json pictures = nlohmann::json::object();
  old.picture.with_fields([&](const auto&... maps) {
    const auto nest = [&](const auto& values) {
      for (const auto& [name, value] : values) {
        if (const std::size_t dot = name.find('.'); dot != name.npos)
          pictures[name.substr(0, dot)][name.substr(dot + 1)] = value;
      }
    };
    (nest(maps), ...);
  });
  read({pictures}, finding.pictures);
}

void migrate_all(const std::vector<OldRecord>& old, auto& items) {
  for (std::size_t index = 0; index < old.size(); ++index) migrate(old[index], items.at(index));
}

// Limits were saved in the words of the kernel's language.
void restore_limit_names(nlohmann::json& json) {
  for (const char* list : {"kernels", "trials", "combined_fixes"}) {
    if (!json.contains(list)) continue;
    for (nlohmann::json& record : json[list]) {
      for (const char* field : {"limit", "next_limit", "limit_after"}) {
        if (record.contains(field) && record[field] == "L1 and __local memory passes")
          record[field] = name_of(Limit::l1);
      }
    }
  }
}

}  // namespace

Profile read_first_layout(nlohmann::json json) {
  restore_limit_names(json);
  Profile profile = read_current_layout(json);
  OldProfile old;
  read({json}, old);
  migrate_all(old.kernels, profile.kernels);
  migrate_all(old.faults, profile.faults);
  migrate_all(old.trials, profile.trials);
  migrate_all(old.findings, profile.findings);
  if (profile.cpu) migrate(old.cpu, *profile.cpu);
  return profile;
}

}  // namespace stridescope::profile
