#include "engine/interpret/undefined_values.hpp"

#include <algorithm>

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
      case TaintRule::load:
      case TaintRule::store:
      case TaintRule::atomic:
        for (unsigned i = 0; i < (op.taint == TaintRule::atomic ? op.reads : 1); ++i) {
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
    if (op.taint != TaintRule::store || op.access.silent) return;
    for (unsigned element = 0; element < op.access.count; ++element) {
      each_mark(op.operand(1 + element), active_, [&](const UndefinedLanes& mark) { stored(op, element, mark); });
    }
  }

  // Shared memory keeps the value undefined and remembers its source. Anywhere else it has escaped.
  void stored(const Op& op, unsigned element, UndefinedLanes mark) const {
    const unsigned bytes = op.access.element_bytes;
    for (const unsigned lane : SetBits(mark.lanes)) {
      const std::uint64_t address = lane_address(x_, op, lane) + std::uint64_t{element} * bytes;
      const bool generic = op.access.space == Space::generic;
      if ((generic ? space_of_generic(address) : op.access.space) != Space::shared) continue;
      mark.lanes &= ~(LaneMask{1} << lane);
      const std::uint64_t offset = address - (generic ? window_base(Space::shared) : 0);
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
