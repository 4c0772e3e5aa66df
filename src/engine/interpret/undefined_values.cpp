#include "engine/interpret/undefined_values.hpp"

#include <algorithm>
#include <optional>

#include "engine/address_map.hpp"

namespace stridescope::engine {
namespace {

// Padding follows a field within this many bytes.
constexpr std::uint64_t kLongestPadding = 64;

using Marks = std::vector<UndefinedLanes>;

bool all_lanes_defined(const Part& part, unsigned bytes, unsigned width) {
  const DefinedBytes& defined = part.storage->defined;
  const simd::Pattern& pattern = part.pattern;
  const std::uint64_t offset = part.offset();
  if (bytes <= 4    ? has_whole_words<4>(defined, offset, pattern, width)
      : bytes == 8  ? has_whole_words<8>(defined, offset, pattern, width)
      : bytes == 16 ? has_whole_words<16>(defined, offset, pattern, width)
                    : false) {
    return true;
  }
  if (pattern.span <= 512 && defined.all(offset + pattern.lowest, pattern.span + bytes)) return true;
  return std::ranges::all_of(std::span(pattern.offsets).first(width),
                             [&](std::int64_t lane) { return defined.all(offset + lane, bytes); });
}

UndefinedSource source_of(const Executor& x, const Op& op, const Part& part, unsigned lane, std::uint64_t offset) {
  if (part.bounds.space == Space::shared) {
    const auto stored = x.block->undefined_stores.find(static_cast<std::uint32_t>(offset));
    if (stored != x.block->undefined_stores.end()) return stored->second;
  }
  const std::uint64_t address = part.bounds.bias + part.storage->address + offset;
  const std::uint64_t before = std::min(offset, kLongestPadding);
  const bool copies_structs = op.access.in_struct || op.access.count > 1 || part.pattern.stride > op.access.bytes();
  return {.fault = fault_at(x, op, Fault::Kind::uninitialized_read, lane, part.bounds, address),
          .may_be_padding = copies_structs && part.storage->defined.any(offset - before, before)};
}

template <class Visit>
void each_undefined_element(const Executor& x, const Op& op, const Part& part, Visit visit) {
  if (all_lanes_defined(part, op.access.bytes(), x.width)) return;
  for (unsigned element = 0; element < op.access.count; ++element) {
    for (const unsigned lane : SetBits(part.pattern.lanes)) {
      const std::uint64_t offset =
          part.offset() + part.pattern.offsets[lane] + std::uint64_t{element} * op.access.element_bytes;
      if (!part.storage->defined.any(offset, op.access.element_bytes)) visit(element, lane, offset);
    }
  }
}

bool is_defined_local(const Executor& x, unsigned lane, std::uint64_t address) {
  return (x.warp->defined_locals[address / 4] >> lane & 1) != 0;
}

const UndefinedSource* stored_local(const Executor& x, unsigned lane, std::uint64_t address) {
  const auto stored = x.warp->undefined_locals.find(address / 4 * x.width + lane);
  return stored == x.warp->undefined_locals.end() ? nullptr : &stored->second;
}

UndefinedSource unwritten_local(const Executor& x, const Op& op, const Part& part, unsigned lane,
                                std::uint64_t address) {
  bool follows_field = false;
  for (std::uint64_t before = address - std::min(address, kLongestPadding); before < address; before += 4)
    follows_field |= is_defined_local(x, lane, before);
  return {.fault = fault_at(x, op, Fault::Kind::uninitialized_read, lane, part.bounds, part.bounds.bias + address),
          .may_be_padding = follows_field && (op.access.in_struct || op.access.count > 1)};
}

// Lanes from one load share an entry, whose example is the first of them.
void add(Marks& marks, const UndefinedLanes& mark) {
  if (mark.lanes == 0) return;
  for (UndefinedLanes& known : marks) {
    if (known.slot != mark.slot) continue;
    if (known.source.fault.site == mark.source.fault.site && known.source.computed == mark.source.computed &&
        known.source.may_be_padding == mark.source.may_be_padding) {
      known.lanes |= mark.lanes;
      return;
    }
  }
  marks.push_back(mark);
}

LaneMask undefined_lanes(const Marks& marks, Ref slot) {
  LaneMask lanes = 0;
  for (const UndefinedLanes& mark : marks) lanes |= mark.slot == slot ? mark.lanes : 0;
  return lanes;
}

class Tracker {
 public:
  explicit Tracker(Executor& x) : x_(x), marks_(x.warp->undefined) {}

  void run(const Op& op) {
    if (!concerns(op)) {
      op.run(x_, op);
      if (!x_.loaded_undefined.empty()) take_loaded();
      return;
    }
    active_ = x_.mask;
    if (op.unguarded != nullptr) {
      each_mark(op.guard, active_, [&](const UndefinedLanes& mark) { report(mark, op.site); });
      active_ &= op.guard_negated ? ~x_.predicate(op.guard) : x_.predicate(op.guard);
    }
    results_.clear();
    before(op);
    op.run(x_, op);
    after(op);
    for (UndefinedLanes& mark : marks_) {
      if (std::find(op.r, op.r + op.writes, mark.slot) != op.r + op.writes) mark.lanes &= ~active_;
    }
    std::erase_if(marks_, [](const UndefinedLanes& mark) { return mark.lanes == 0; });
    for (const UndefinedLanes& mark : results_) add(marks_, mark);
    take_loaded();
  }

  void take_loaded() {
    for (const UndefinedLanes& mark : x_.loaded_undefined) add(marks_, mark);
    x_.loaded_undefined.clear();
    marked_ = 0;
    for (const UndefinedLanes& mark : marks_) marked_ |= bit_of(mark.slot);
  }

  void leave(const CodeBlock& block) {
    if (block.exit == Exit::branch || block.exit == Exit::indirect) {
      const std::uint32_t site = x_.run.kernel.basic_blocks[&block - x_.run.code.blocks.data()].end_site - 1;
      each_mark(block.condition, x_.mask, [&](const UndefinedLanes& mark) { report(mark, site); });
    }
    std::erase_if(marks_, [](const UndefinedLanes& mark) { return (mark.slot & kBankBits) == kScratchBank; });
  }

 private:
  static std::uint64_t bit_of(Ref slot) { return 1ULL << (slot * 0x9e3779b9U >> 26); }

  bool concerns(const Op& op) const {
    std::uint64_t used = bit_of(op.guard);
    for (const Ref slot : std::span(op.r, op.writes + op.reads)) used |= bit_of(slot);
    if ((used & marked_) == 0) return false;
    return std::ranges::any_of(marks_, [&](const UndefinedLanes& mark) {
      return std::ranges::count(std::span(op.r, op.writes + op.reads), mark.slot) != 0 ||
             (op.unguarded != nullptr && op.guard == mark.slot);
    });
  }

  template <class Visit>
  void each_mark(Ref slot, LaneMask lanes, Visit visit) const {
    for (const UndefinedLanes& mark : marks_) {
      if (mark.slot == slot && (mark.lanes & lanes) != 0) visit(UndefinedLanes{slot, mark.lanes & lanes, mark.source});
    }
  }

  void report(const UndefinedLanes& mark, std::uint32_t use) const {
    Fault fault = mark.source.fault;
    fault.related_site = use;
    fault.count = std::popcount(mark.lanes);
    x_.report(fault);
  }

  void pass_on(const Op& op, unsigned operand, LaneMask lanes, bool computed) {
    each_mark(op.operand(operand), lanes & active_, [&](UndefinedLanes mark) {
      mark.source.computed |= computed;
      for (unsigned i = 0; i < op.writes; ++i) results_.push_back({op.result(i), mark.lanes, mark.source});
    });
  }

  // An operand that is defined and decides the result makes the other one irrelevant.
  void pass_on_logic(const Op& op, bool deciding) {
    for (unsigned i = 0; i < 2; ++i) {
      const LaneMask other = x_.predicate(op.operand(1 - i));
      pass_on(op, i, (deciding ? ~other : other) | undefined_lanes(marks_, op.operand(1 - i)), true);
    }
  }

  // All ones are a NaN in every floating-point format, so they spread through a product as undefined values do. The
  // stand-in registers lie in the spare bank.
  void run_on_marks(const Op& op) {
    constexpr Ref kSpareBank = 3;
    const bool is_product = op.taint == TaintRule::product;
    const unsigned slot_words = 2 * x_.width, lane_words = x_.run.kernel.sites[op.site].involves(ptx::kF64) ? 2 : 1;
    std::vector<CacheLine> bank(std::size_t{slot_words} * (op.writes + op.reads) * 4 / sizeof(CacheLine));
    x_.banks[kSpareBank] = reinterpret_cast<std::uintptr_t>(bank.data()) - kSpareBank;
    std::vector<Ref> slots(op.writes + op.reads);
    for (Ref i = 0; i < slots.size(); ++i) slots[i] = i * slot_words * 4 + kSpareBank;
    if (is_product) slots[op.writes] = op.operand(0);
    Op stand_in = op;
    stand_in.r = slots.data();
    std::optional<UndefinedSource> source;
    for (unsigned i = 0; i < op.reads; ++i) {
      each_mark(op.operand(i), active_, [&](const UndefinedLanes& mark) {
        source = mark.source;
        for (const unsigned lane : SetBits(mark.lanes))
          std::fill_n(x_.lanes<std::uint32_t>(stand_in.operand(i)) + std::size_t{lane} * lane_words, lane_words, ~0U);
      });
    }
    if (!source) return;
    source->computed |= is_product;
    op.run(x_, stand_in);
    for (unsigned i = 0; i < op.writes; ++i) {
      const std::uint32_t* const words = x_.lanes<std::uint32_t>(stand_in.result(i));
      LaneMask lanes = 0;
      // A register of two halves counts only if both are reached, since the other may be all that is used.
      const bool has_halves = !is_product || x_.run.kernel.sites[op.site].type == ptx::kF16;
      for (const unsigned lane : SetBits(active_)) {
        const std::uint32_t word = words[lane * lane_words + lane_words - 1];
        lanes |= LaneMask{has_halves ? word >> 16 != 0 && word << 16 != 0 : word != 0} << lane;
      }
      results_.push_back({op.result(i), lanes, *source});
    }
  }

  void before(const Op& op) {
    switch (op.taint) {
      case TaintRule::compute:
      case TaintRule::copy:
        for (unsigned i = 0; i < op.reads; ++i) pass_on(op, i, active_, op.taint == TaintRule::compute);
        break;
      case TaintRule::select:
        pass_on(op, 0, x_.predicate(op.operand(2)), false);
        pass_on(op, 1, ~x_.predicate(op.operand(2)), false);
        pass_on(op, 2, active_, true);
        break;
      case TaintRule::both:
      case TaintRule::either: pass_on_logic(op, op.taint == TaintRule::either); break;
      case TaintRule::gather:
        each_mark(op.operand(0), active_, [&](UndefinedLanes mark) {
          mark.source.computed = true;
          for (unsigned i = 0; i < op.writes; ++i) results_.push_back({op.result(i), active_, mark.source});
        });
        break;
      case TaintRule::rearrange:
      case TaintRule::product: run_on_marks(op); break;
      case TaintRule::accumulate:
        for (unsigned i = 0; i < op.writes; ++i)
          each_mark(op.operand(i), active_ & x_.predicate(op.operand(op.writes + 1)),
                    [&](const UndefinedLanes& mark) { results_.push_back({op.result(i), mark.lanes, mark.source}); });
        break;
      case TaintRule::consume:
      case TaintRule::load:
      case TaintRule::store:
      case TaintRule::atomic:
        for (unsigned i = 0; i < (op.taint == TaintRule::load || op.taint == TaintRule::store ? 1 : op.reads); ++i) {
          each_mark(op.operand(i), active_, [&](const UndefinedLanes& mark) { report(mark, op.site); });
        }
        break;
      default: break;
    }
  }

  void after(const Op& op) {
    if (op.taint == TaintRule::shuffle) {
      each_mark(op.operand(0), ~LaneMask{0}, [&](const UndefinedLanes& mark) {
        LaneMask lanes = 0;
        for (const unsigned lane : SetBits(active_)) lanes |= (mark.lanes >> x_.shuffle_sources[lane] & 1) << lane;
        results_.push_back({op.result(), lanes, mark.source});
      });
    }
    if (op.taint != TaintRule::store) return;
    for (unsigned element = 0; element < op.access.count; ++element) {
      each_mark(op.operand(1 + element), active_, [&](const UndefinedLanes& mark) { stored(op, element, mark); });
    }
  }

  // Shared and local memory keep the value undefined and remember its source. Anywhere else it has escaped.
  void stored(const Op& op, unsigned element, UndefinedLanes mark) const {
    const unsigned bytes = op.access.element_bytes;
    for (const unsigned lane : SetBits(mark.lanes)) {
      const std::uint64_t address = lane_address(x_, op, lane) + std::uint64_t{element} * bytes;
      const bool generic = op.access.space == Space::generic;
      const Space space = generic ? space_of_generic(address) : op.access.space;
      if (space != Space::shared && space != Space::local) continue;
      mark.lanes &= ~(LaneMask{1} << lane);
      const std::uint64_t offset = address - (generic ? window_base(space) : 0);
      if (space == Space::local) {
        for (std::uint64_t word = offset / 4;
             word < std::min<std::uint64_t>(offset / 4 + bytes / 4, x_.warp->defined_locals.size()); ++word) {
          x_.warp->defined_locals[word] &= ~(LaneMask{1} << lane);
          x_.warp->undefined_locals[word * x_.width + lane] = mark.source;
        }
        continue;
      }
      if (!x_.block->shared.holds(offset, bytes)) continue;
      x_.block->shared.defined.undefine(offset, bytes);
      x_.block->undefined_stores[static_cast<std::uint32_t>(offset)] = mark.source;
    }
    if (mark.lanes != 0 && (mark.source.computed || !mark.source.may_be_padding)) report(mark, op.site);
  }

  Executor& x_;
  Marks& marks_;
  Marks results_;
  LaneMask active_ = 0;
  std::uint64_t marked_ = 0;  // A filter of the marks' slots.
};

}  // namespace

void note_undefined_elements(Executor& x, const Op& op, const Part& part) {
  each_undefined_element(x, op, part, [&](unsigned element, unsigned lane, std::uint64_t offset) {
    add(x.loaded_undefined, {op.result(element), LaneMask{1} << lane, source_of(x, op, part, lane, offset)});
    x.end = &op + 1;
  });
}

void note_undefined_locals(Executor& x, const Op& op, const Part& part) {
  if (op.access.silent && x.warp->undefined_locals.empty()) return;
  const bool is_uniform = part.pattern.shape == simd::Pattern::Shape::uniform;
  for (unsigned element = 0; element < op.access.count; ++element) {
    const std::uint64_t base = part.base + std::uint64_t{element} * op.access.element_bytes;
    for (const unsigned lane : SetBits(part.pattern.lanes & ~(is_uniform ? x.warp->defined_locals[base / 4] : 0))) {
      const std::uint64_t address = base + part.pattern.offsets[lane];
      if (is_defined_local(x, lane, address) || is_defined_local(x, lane, address + op.access.element_bytes - 1))
        continue;
      const UndefinedSource* const stored = stored_local(x, lane, address);
      if (stored == nullptr && op.access.silent) continue;
      add(x.loaded_undefined, {op.result(element), LaneMask{1} << lane,
                               stored != nullptr ? *stored : unwritten_local(x, op, part, lane, address)});
      x.end = &op + 1;
    }
  }
}

void define_locals(Executor& x, const Op& op, const Part& part) {
  const auto define = [&](std::uint64_t address, LaneMask lanes) {
    for (std::uint64_t word = address / 4; word <= (address + op.access.bytes() - 1) / 4; ++word)
      x.warp->defined_locals[word] |= lanes;
  };
  if (part.pattern.shape == simd::Pattern::Shape::uniform) return define(part.base, part.pattern.lanes);
  for (const unsigned lane : SetBits(part.pattern.lanes))
    define(part.base + part.pattern.offsets[lane], LaneMask{1} << lane);
}

void report_if_undefined_argument(const Executor& x, const Op& op, unsigned lane, std::uint64_t address) {
  if (space_of_generic(address) != Space::local) return;
  const std::uint64_t offset = address - window_base(Space::local);
  const UndefinedSource* const stored = stored_local(x, lane, offset);
  if (stored == nullptr || is_defined_local(x, lane, offset)) return;
  Fault fault = stored->fault;
  fault.related_site = op.site;
  fault.count = 1;
  x.report(fault);
}

void report_undefined_elements(Executor& x, const Op& op, const Part& part) {
  each_undefined_element(x, op, part, [&](unsigned, unsigned lane, std::uint64_t offset) {
    x.report(source_of(x, op, part, lane, offset).fault);
  });
}

void run_tracking_undefined(Executor& x, const CodeBlock& block, const Op* op) {
  Tracker tracker(x);
  tracker.take_loaded();
  for (; op != block.end; ++op) tracker.run(*op);
  tracker.leave(block);
}

}  // namespace stridescope::engine
