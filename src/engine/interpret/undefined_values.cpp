#include "engine/interpret/undefined_values.hpp"

#include <algorithm>
#include <atomic>
#include <optional>

#include "engine/address_map.hpp"
#include "engine/native/lane_functions.hpp"

namespace stridescope::engine {
namespace {

// Padding follows a field within this many bytes.
constexpr std::uint64_t kLongestPadding = 64;
constexpr std::uint64_t kAllBits = ~0ULL;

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

// The bits of an element whose bytes fail a test, or all 64 if all of them do.
std::uint64_t undefined_bits(unsigned bytes, auto is_defined) {
  std::uint64_t bits = 0;
  for (unsigned byte = 0; byte < bytes; ++byte) bits |= is_defined(byte) ? 0 : 0xFFULL << 8 * byte;
  return bits == low_bits(8 * bytes) ? kAllBits : bits;
}

UndefinedSource narrowed(UndefinedSource source, std::uint64_t bits) {
  source.bits = bits;
  source.is_part = bits != kAllBits;
  source.may_be_padding |= source.is_part;
  return source;
}

template <class Visit>
void each_undefined_element(const Executor& x, const Op& op, const Part& part, Visit visit) {
  if (all_lanes_defined(part, op.access.bytes(), x.width)) return;
  const DefinedBytes& defined = part.storage->defined;
  for (unsigned element = 0; element < op.access.count; ++element) {
    for (const unsigned lane : SetBits(part.pattern.lanes)) {
      const std::uint64_t offset =
          part.offset() + part.pattern.offsets[lane] + std::uint64_t{element} * op.access.element_bytes;
      if (defined.all(offset, op.access.element_bytes)) continue;
      const std::uint64_t bits =
          undefined_bits(op.access.element_bytes, [&](unsigned byte) { return defined.any(offset + byte, 1); });
      visit(element, lane, narrowed(source_of(x, op, part, lane, offset + std::countr_zero(bits) / 8), bits));
    }
  }
}

bool is_defined_local(const Executor& x, unsigned lane, std::uint64_t address) {
  return (x.warp->defined_locals[address] >> lane & 1) != 0;
}

const UndefinedSource* stored_local(const Executor& x, unsigned lane, std::uint64_t address) {
  const auto stored = x.warp->undefined_locals.find(address * x.width + lane);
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
        known.source.may_be_padding == mark.source.may_be_padding && known.source.is_part == mark.source.is_part &&
        known.source.bits == mark.source.bits) {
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

// Registers for a trial run of an operation. They lie in the spare bank.
class StandIn {
 public:
  StandIn(Executor& x, const Op& op)
      : op_(op), slots_(op.writes + op.reads), bank_(8 * x.width * slots_.size() / sizeof(CacheLine)) {
    constexpr Ref kSpareBank = 3;
    x.banks[kSpareBank] = reinterpret_cast<std::uintptr_t>(bank_.data()) - kSpareBank;
    for (Ref i = 0; i < slots_.size(); ++i) slots_[i] = i * 8 * x.width + kSpareBank;
    op_.r = slots_.data();
  }

  const Op& op() const { return op_; }
  void use_real_operand(unsigned index, Ref slot) { slots_[op_.writes + index] = slot; }

 private:
  Op op_;
  std::vector<Ref> slots_;
  std::vector<CacheLine> bank_;
};

bool clears_bits(const Op& op) {
  using enum Opcode;
  return op.opcode == and_b32 || op.opcode == and_b64 || op.opcode == bfi_b32 || op.opcode == bfi_b64;
}

// Each bit of its result comes from one bit of each operand.
bool moves_bits(const Op& op) {
  return op.taint == TaintRule::copy || (op.opcode >= Opcode::and_b32 && op.opcode <= Opcode::bfi_b64);
}

// What a value is after an operation, in whose result it has reached some of the `whole` register's bits.
UndefinedSource passed_through(const Op& op, UndefinedSource source, std::uint64_t reached, std::uint64_t whole) {
  const bool carries_upwards = op.opcode >= Opcode::add_b32 && op.opcode <= Opcode::mad_b64;
  const std::uint64_t bits = moves_bits(op) ? reached : carries_upwards ? (reached | -reached) & whole : whole;
  source.computed |= !moves_bits(op);
  source.bits = bits != whole ? bits : kAllBits;
  source.is_part = (source.is_part || source.may_be_padding) && bits != whole;
  source.may_be_padding &= !carries_upwards;
  return source;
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
      if (mark.source.is_part && op.taint != TaintRule::select) return;
      mark.source.computed |= computed;
      if (computed || op.taint != TaintRule::select) mark.source = narrowed(mark.source, kAllBits);
      for (unsigned i = 0; i < op.writes; ++i) results_.push_back({op.result(i), mark.lanes, mark.source});
    });
  }

  // Values that are only partly undefined, and the masks that make them so, as the store of a bit-field does.
  bool is_followed_by_bits(const Op& op) const {
    bool all_are = is_lane_operation(op.opcode);
    for (unsigned i = 0; i < op.reads; ++i) {
      each_mark(op.operand(i), active_, [&](const UndefinedLanes& mark) {
        all_are &= mark.source.is_part ||
                   (moves_bits(op) && (mark.source.bits != kAllBits || mark.source.may_be_padding)) || clears_bits(op);
      });
    }
    return all_are;
  }

  // Runs the operation with the undefined bits as zeros and as ones, to see which bits of the result they reach.
  void pass_on_bits(const Op& op) {
    const native::LaneFunction& operation = native::lane_function(op.opcode);
    const StandIn stand_in(x_, op);
    std::array<std::uint64_t, memory::kMaxLanes> reached{};
    for (const std::uint64_t fill : {std::uint64_t{0}, kAllBits}) {
      for (unsigned i = 0; i < op.reads; ++i) {
        const bool is_wide = operation.operands[i] == RegisterClass::wide;
        const Ref slot = stand_in.op().operand(i);
        std::copy_n(x_.lanes<std::byte>(op.operand(i)), x_.width * (is_wide ? 8 : 4), x_.lanes<std::byte>(slot));
        each_mark(op.operand(i), active_, [&](const UndefinedLanes& mark) {
          for (const unsigned lane : SetBits(mark.lanes)) {
            const auto set = [&](auto& value) { value ^= (value ^ fill) & mark.source.bits; };
            is_wide ? set(x_.lanes<std::uint64_t>(slot)[lane]) : set(x_.lanes<std::uint32_t>(slot)[lane]);
          }
        });
      }
      op.run(x_, stand_in.op());
      for (const unsigned lane : SetBits(active_))
        reached[lane] ^= x_.lane_value(stand_in.op().result(), operation.result, lane);
    }
    const std::uint64_t whole = operation.result == RegisterClass::wide ? kAllBits : low_bits(32);
    for (unsigned i = 0; i < op.reads; ++i) {
      each_mark(op.operand(i), active_, [&](const UndefinedLanes& mark) {
        for (const unsigned lane : SetBits(mark.lanes)) {
          if (reached[lane] == 0) continue;
          add(results_, {op.result(), LaneMask{1} << lane, passed_through(op, mark.source, reached[lane], whole)});
        }
      });
    }
  }

  // An operand that is defined and decides the result makes the other one irrelevant.
  void pass_on_logic(const Op& op, bool deciding) {
    for (unsigned i = 0; i < 2; ++i) {
      const LaneMask other = x_.predicate(op.operand(1 - i));
      pass_on(op, i, (deciding ? ~other : other) | undefined_lanes(marks_, op.operand(1 - i)), true);
    }
  }

  // All ones are a NaN in every floating-point format, so they spread through a product as undefined values do.
  void run_on_marks(const Op& op) {
    const bool is_product = op.taint == TaintRule::product;
    const unsigned lane_words = x_.run.kernel.sites[op.site].involves(ptx::kF64) ? 2 : 1;
    StandIn registers(x_, op);
    if (is_product) registers.use_real_operand(0, op.operand(0));
    const Op& stand_in = registers.op();
    std::optional<UndefinedSource> source;
    for (unsigned i = 0; i < op.reads; ++i) {
      each_mark(op.operand(i), active_, [&](const UndefinedLanes& mark) {
        if (mark.source.is_part) return;
        source = narrowed(mark.source, kAllBits);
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

  // An atomic on part of a word is a loop of compare-and-swap, which puts the other bytes back whatever they hold.
  void accept_whole_words(const Op& op) {
    if (x_.run.kernel.sites[op.site].atomic != AtomicOperation::compare_and_swap) return;
    for (UndefinedLanes& mark : marks_) mark.lanes &= mark.source.is_part ? ~active_ : kAllBits;
  }

  void before(const Op& op) {
    switch (op.taint) {
      case TaintRule::compute:
      case TaintRule::copy:
        if (is_followed_by_bits(op)) return pass_on_bits(op);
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
          mark.source = narrowed(mark.source, kAllBits);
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
      case TaintRule::atomic: accept_whole_words(op); [[fallthrough]];
      case TaintRule::consume:
      case TaintRule::load:
      case TaintRule::store:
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

  // Shared and local memory keep the value undefined and remember its source. Anywhere else it has escaped, unless it
  // may be padding, or is the rest of the word that a bit-field lies in.
  void stored(const Op& op, unsigned element, UndefinedLanes mark) const {
    const unsigned bytes = op.access.element_bytes;
    const UndefinedSource& source = mark.source;
    const Site &store = x_.run.kernel.sites[op.site], &load = x_.run.kernel.sites[source.fault.site];
    const std::uint64_t bits = source.bits & low_bits(8 * bytes);
    const bool is_partial = bits != low_bits(8 * bytes);
    const bool goes_back = store.address_base == load.address_base && store.address_offset == load.address_offset;
    const bool is_harmless =
        source.computed ? is_partial && source.may_be_padding : source.may_be_padding || (is_partial && goes_back);
    for (const unsigned lane : SetBits(mark.lanes)) {
      const std::uint64_t address = lane_address(x_, op, lane) + std::uint64_t{element} * bytes;
      const bool generic = op.access.space == Space::generic;
      const Space space = generic ? space_of_generic(address) : op.access.space;
      if (space != Space::shared && space != Space::local && !is_harmless) continue;
      mark.lanes &= ~(LaneMask{1} << lane);
      for (unsigned byte = 0; byte < bytes; ++byte) {
        if ((~bits >> 8 * byte & 0xFF) == 0)
          undefine(space, address - (generic ? window_base(space) : 0) + byte, lane, source);
      }
    }
    if (mark.lanes != 0 && bits != 0) report(mark, op.site);
  }

  void undefine(Space space, std::uint64_t address, unsigned lane, const UndefinedSource& source) const {
    if (space == Space::local) {
      if (address >= x_.warp->defined_locals.size()) return;
      x_.warp->defined_locals[address] &= ~(LaneMask{1} << lane);
      x_.warp->undefined_locals[address * x_.width + lane] = source;
    } else if (space == Space::shared) {
      if (!x_.block->shared.holds(address, 1)) return;
      x_.block->shared.defined.undefine(address, 1);
      x_.block->undefined_stores[static_cast<std::uint32_t>(address)] = source;
    } else if (Allocation* const target = x_.run.launch.memory->find(address)) {
      // Other host threads rely on the prefix, and may be marking the same word.
      const std::uint64_t offset = address - target->address;
      if (offset >= target->defined.prefix() && offset < target->size)
        std::atomic_ref(target->defined.words()[offset / 4]).fetch_and(~(1U << offset % 4), std::memory_order_relaxed);
    }
  }

  Executor& x_;
  Marks& marks_;
  Marks results_;
  LaneMask active_ = 0;
  std::uint64_t marked_ = 0;  // A filter of the marks' slots.
};

}  // namespace

void note_undefined_elements(Executor& x, const Op& op, const Part& part) {
  each_undefined_element(x, op, part, [&](unsigned element, unsigned lane, const UndefinedSource& source) {
    add(x.loaded_undefined, {op.result(element), LaneMask{1} << lane, source});
    x.end = &op + 1;
  });
}

void note_undefined_locals(Executor& x, const Op& op, const Part& part) {
  if (op.access.silent && x.warp->undefined_locals.empty()) return;
  const unsigned bytes = op.access.element_bytes;
  for (unsigned element = 0; element < op.access.count; ++element) {
    const std::uint64_t base = part.base + std::uint64_t{element} * bytes;
    LaneMask defined = part.pattern.shape == simd::Pattern::Shape::uniform ? kAllBits : 0;
    for (unsigned byte = 0; byte < bytes && defined != 0; ++byte) defined &= x.warp->defined_locals[base + byte];
    for (const unsigned lane : SetBits(part.pattern.lanes & ~defined)) {
      std::uint64_t address = base + part.pattern.offsets[lane];
      const std::uint64_t bits =
          undefined_bits(bytes, [&](unsigned byte) { return is_defined_local(x, lane, address + byte); });
      if (bits == 0) continue;
      address += std::countr_zero(bits) / 8;
      const UndefinedSource* const stored = stored_local(x, lane, address);
      if (stored == nullptr && op.access.silent) continue;
      add(x.loaded_undefined,
          {op.result(element), LaneMask{1} << lane,
           narrowed(stored != nullptr ? *stored : unwritten_local(x, op, part, lane, address), bits)});
      x.end = &op + 1;
    }
  }
}

void define_locals(Executor& x, const Op& op, const Part& part) {
  const auto define = [&](std::uint64_t address, LaneMask lanes) {
    for (LaneMask& defined : std::span(x.warp->defined_locals).subspan(address, op.access.bytes())) defined |= lanes;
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
  each_undefined_element(x, op, part, [&](unsigned, unsigned, const UndefinedSource& source) {
    if (!source.is_part) x.report(source.fault);
  });
}

void run_tracking_undefined(Executor& x, const CodeBlock& block, const Op* op) {
  Tracker tracker(x);
  tracker.take_loaded();
  for (; op != block.end; ++op) tracker.run(*op);
  tracker.leave(block);
}

}  // namespace stridescope::engine
