#include "engine/native/segment.hpp"

#include <algorithm>
#include <cstddef>
#include <utility>

namespace stridescope::engine::native {
namespace {

using enum RegisterClass;

// LLVM's time grows faster than the length of straight code.
constexpr unsigned kMostOperations = 200;
constexpr std::int64_t kLargestScale = 1 << 20;

Lanes uniform(RegisterClass kind, std::string scalar) { return {Shape::packed(kUniform), kind, std::move(scalar)}; }

}  // namespace

Segment::Segment(WarpValues& values, std::uint32_t block, std::vector<Shape>& shapes, std::string mask)
    : v_(values),
      text_(values.text),
      kept_(values.plan.blocks[block].kept),
      shapes_(shapes),
      mask_(std::move(mask)),
      accesses_(values, block, checks_) {
  text_.forget();
}

Segment::Register& Segment::entry(Ref slot) {
  const auto [known, added] = registers_.try_emplace(slot);
  if (added)
    known->second.current = known->second.initial =
        v_.read_slot(slot, v_.plan.slots.kind(slot), shapes_[v_.plan.slots.index(slot)]);
  return known->second;
}

Lanes Segment::read(Ref slot, RegisterClass kind) {
  return is_constant(slot) ? v_.read_slot(slot, kind, v_.plan.rules.of_constant(slot, kind)) : entry(slot).current;
}

void Segment::write(const Op& op, unsigned result, Lanes lanes) {
  const Ref slot = op.result(result);
  Register& target = entry(slot);
  const Shape& shape = v_.plan.of(op).result.shape;
  if (v_.plan.has_guard(op)) lanes = v_.choose(guard_of(op), lanes, target.current);
  if (lanes.shape.is_packed() && !shape.is_packed())
    lanes =
        lanes.kind == predicate ? v_.of_bits(v_.bits(lanes)) : Lanes{.kind = lanes.kind, .vector = v_.vector(lanes)};
  lanes.shape = shapes_[v_.plan.slots.index(slot)] = shape;
  if (shape.has_known_scalar()) lanes.scalar = WarpValues::number(shape.low, lanes.kind);
  target.current = std::move(lanes);
  target.is_written = true;
  order_.push_back(slot);
}

void Segment::require(std::string condition) {
  checks_.emplace_back([condition = std::move(condition)] { return condition; });
}

bool Segment::accepts(const Op& op) const { return operations_ < kMostOperations && accesses_.accepts(op); }

Lanes Segment::guard_of(const Op& op) {
  Lanes guard = read(op.guard, predicate);
  return op.guard_negated ? v_.of_bits(text_.value("xor {} {}, -1", v_.mask_type, v_.bits(guard))) : guard;
}

std::string Segment::mask_of(const Op& op) {
  return v_.plan.has_guard(op) ? text_.value("and {} {}, {}", v_.mask_type, mask_, v_.bits(guard_of(op))) : mask_;
}

Lanes Segment::address_of(const Op& op) {
  Lanes address = read(op.operand(0), op.access.wide_address ? wide : word);
  const LanePatterns& patterns = v_.plan.rules.patterns;
  const PatternId pattern = address.shape.pattern;
  if (address.kind == wide && address.shape.is_packed() && patterns.is_known(pattern) &&
      patterns.lowest_known(pattern) > INT32_MIN && patterns.highest_known(pattern) < INT32_MAX)
    address.indexed = {address.scalar, v_.vector({address.shape, word, "0"})};
  return address;
}

std::string Segment::call(Opcode opcode, std::span<const Lanes> operands, bool in_vectors, bool any_nan) {
  const LaneFunction& function = lane_function(opcode);
  std::string form;
  std::vector<std::string> types, arguments;
  for (const Lanes& operand : operands) {
    const bool is_vector = in_vectors && !operand.shape.is_uniform();
    form += is_vector ? 'v' : 's';
    types.push_back(is_vector ? v_.vector_type(operand.kind) : std::string(WarpValues::lane_type(operand.kind)));
    arguments.push_back(types.back() + " " + (is_vector ? v_.vector(operand) : operand.scalar));
  }
  const std::string head = fmt::format(
      "{} @lane.{}.{}{}", in_vectors ? v_.vector_type(function.result) : WarpValues::lane_type(function.result),
      function.name, form, any_nan ? "raw" : "");
  text_.declare(fmt::format("declare {}({})", head, fmt::join(types, ", ")));
  return text_.value("call {}({})", head, fmt::to_string(fmt::join(arguments, ", ")));
}

// Lane 0 plus the pattern must not pass the ends of the type, for any lane.
void Segment::check_premise(Premise premise, const Lanes& operand) {
  const LanePatterns& patterns = v_.plan.rules.patterns;
  const PatternId pattern = operand.shape.pattern;
  const std::string_view type = WarpValues::lane_type(operand.kind);
  const std::uint64_t sign = operand.kind == wide ? 1ULL << 63 : 1ULL << 31;
  const auto compare = [&](std::string_view how, std::uint64_t limit, std::int64_t offset) {
    require(
        text_.value("icmp {} {} {}, {}", how, type, operand.scalar, WarpValues::number(limit - offset, operand.kind)));
  };
  const bool is_signed = premise != Premise::no_unsigned_wrap;
  if (patterns.is_known(pattern)) {
    const std::int64_t lowest = patterns.lowest_known(pattern), highest = patterns.highest_known(pattern);
    if (lowest != 0 || premise == Premise::not_negative)
      compare(is_signed ? "sge" : "uge", premise == Premise::no_signed_wrap ? sign : 0, lowest);
    if (highest != 0) compare(is_signed ? "sle" : "ule", is_signed ? sign - 1 : ~0ULL, highest);
    return;
  }
  const std::string first = text_.value("{} i32 {} to i64", is_signed ? "sext" : "zext", operand.scalar);
  for (const std::size_t end : {offsetof(PatternTable, lowest), offsetof(PatternTable, highest)}) {
    const std::string lane = text_.value("add i64 {}, {}", first, v_.load("i64", v_.pattern_field(pattern, end)));
    require(text_.value("icmp ult i64 {}, 4294967296", text_.value("add i64 {}, {}", lane, is_signed ? sign : 0)));
  }
}

void Segment::check_one_quotient(std::span<const Lanes> operands) {
  check_premise(Premise::not_negative, operands[0]);
  const std::int64_t last = v_.plan.rules.patterns.highest_known(operands[0].shape.pattern);
  const std::string_view type = WarpValues::lane_type(operands[0].kind);
  require(text_.value("icmp sgt {} {}, {}", type, operands[1].scalar, last));
  require(text_.value("icmp ult {} {}, {}", type,
                      call(operands[0].kind == wide ? Opcode::rem_u64 : Opcode::rem_u32, operands, false, false),
                      text_.value("sub {} {}, {}", type, operands[1].scalar, last)));
}

std::optional<Indexed> Segment::as_index(const Op& op, std::span<const Lanes> operands) {
  using enum Opcode;
  const auto scaled = [&](std::optional<Indexed> form, const Lanes& by, bool shifts) -> std::optional<Indexed> {
    const std::uint64_t factor = shifts ? 1ULL << std::min<std::uint64_t>(by.shape.low, 32) : by.shape.low;
    if (!form || !by.shape.is_number() || factor == 0 ||
        factor > static_cast<std::uint64_t>(kLargestScale / form->scale))
      return std::nullopt;
    return Indexed{text_.value("mul i64 {}, {}", form->base, factor), form->index,
                   form->scale * static_cast<std::int64_t>(factor)};
  };
  const auto moved = [&](std::optional<Indexed> form, const Lanes& by) -> std::optional<Indexed> {
    if (!form || !by.shape.is_uniform()) return std::nullopt;
    return Indexed{text_.value("add i64 {}, {}", form->base, by.scalar), form->index, form->scale};
  };
  const auto extended = [&](bool is_signed) {
    const std::string index = v_.vector(operands[0]);
    return is_signed
               ? Indexed{"0", index}
               : Indexed{"2147483648", text_.value("xor {} {}, splat (i32 -2147483648)", v_.vector_type(word), index)};
  };
  switch (op.opcode) {
    case mov_b64: return operands[0].indexed;
    case extend_s32:
    case extend_u32: return extended(op.opcode == extend_s32);
    case mul_wide_s32:
    case mul_wide_u32: return scaled(extended(op.opcode == mul_wide_s32), operands[1], false);
    case mad_wide_s32:
    case mad_wide_u32: return moved(scaled(extended(op.opcode == mad_wide_s32), operands[1], false), operands[2]);
    case mul_b64:
    case shl_b64: return scaled(operands[0].indexed, operands[1], op.opcode == shl_b64);
    case shl_add_b64: return moved(scaled(operands[0].indexed, operands[1], true), operands[2]);
    case add_b64:
      return operands[0].indexed ? moved(operands[0].indexed, operands[1]) : moved(operands[1].indexed, operands[0]);
    default: return std::nullopt;
  }
}

// A packed result's scalar is the operation on its operands' scalars, since that is lane 0.
Lanes Segment::apply(const Op& op, bool any_nan) {
  const LaneFunction& function = lane_function(op.opcode);
  const Inference& planned = v_.plan.of(op).result;
  std::vector<Lanes> operands;
  for (unsigned i = 0; i < op.reads; ++i) operands.push_back(read(op.operand(i), function.operands[i]));
  if (planned.premise == Premise::one_quotient) {
    check_one_quotient(operands);
  } else if (planned.premise != Premise::none) {
    check_premise(planned.premise, operands[0]);
  }
  const bool in_vectors =
      !planned.shape.is_packed() && !std::ranges::all_of(operands, &Shape::is_uniform, &Lanes::shape);
  std::string result = call(op.opcode, operands, in_vectors, any_nan);
  if (function.result == predicate && op.mode != 0)
    result = in_vectors ? text_.value("xor {} {}, splat (i1 true)", v_.vector_type(predicate), result)
                        : text_.value("xor i1 {}, true", result);
  if (!in_vectors) return uniform(function.result, std::move(result));
  if (function.result == predicate) return v_.of_comparison(result);
  return {.kind = function.result, .vector = std::move(result), .indexed = as_index(op, operands)};
}

Lanes Segment::combine_predicates(const Op& op) {
  const Lanes a = read(op.operand(0), predicate);
  const Lanes b = op.reads > 1 ? read(op.operand(1), predicate)
                               : uniform(predicate, op.opcode == Opcode::not_pred ? "true" : "false");
  const std::string_view name = op.opcode == Opcode::and_pred ? "and" : op.opcode == Opcode::or_pred ? "or" : "xor";
  if (a.shape.is_packed() && b.shape.is_packed())
    return uniform(predicate, text_.value("{} i1 {}, {}", name, a.scalar, b.scalar));
  return v_.of_bits(text_.value("{} {} {}, {}", name, v_.mask_type, v_.bits(a), v_.bits(b)));
}

Lanes Segment::select(const Op& op) {
  const RegisterClass kind = v_.plan.slots.kind(op.result());
  const Lanes yes = read(op.operand(0), kind), no = read(op.operand(1), kind),
              condition = read(op.operand(2), predicate);
  if (!v_.plan.of(op).result.shape.is_packed()) return v_.choose(condition, yes, no);
  return uniform(kind, text_.value("select i1 {0}, {1} {2}, {1} {3}", condition.scalar, WarpValues::lane_type(kind),
                                   yes.scalar, no.scalar));
}

Lanes Segment::read_thread_index(const Op& op) {
  const std::string table = v_.frame_field("ptr", offsetof(Frame, thread_coordinates) + op.mode * sizeof(void*));
  const std::string warp = v_.load("i32", v_.warp_field(offsetof(WarpProgress, info.index)));
  const std::string lanes = text_.value("getelementptr [{} x i32], ptr {}, i32 {}", v_.plan.width, table, warp);
  return v_.plan.of(op).result.shape.is_packed() ? uniform(word, v_.load("i32", lanes))
                                                 : Lanes{.vector = v_.load(v_.vector_type(word), lanes)};
}

// The interpreter reports a lane that its own mask leaves out.
std::string Segment::members_of(const Op& op, unsigned operand) {
  std::string members = read(op.operand(operand), word).scalar;
  if (members != "-1") require(text_.value("icmp eq i32 {}, {}", text_.value("and i32 {}, {}", mask_, members), mask_));
  return members;
}

void Segment::add_shuffle(const Op& op) {
  members_of(op, 1);
  const simd::Shuffled shuffled = constant_shuffle(op, v_.plan.run.constants);
  const std::string type = v_.vector_type(word),
                    values = v_.choose(v_.of_bits(mask_), read(op.operand(0), word), uniform(word, "0")).vector;
  const std::vector<std::int64_t> sources(shuffled.sources.begin(), shuffled.sources.end());
  if (v_.plan.of(op).result.shape.is_packed())
    return write(op, 0, uniform(word, text_.value("extractelement {} {}, i32 {}", type, values, sources[0])));
  write(op, 0,
        {.vector = text_.value("shufflevector {0} {1}, {0} poison, {2}", type, values, WarpValues::numbers(sources))});
  if (op.writes > 1) write(op, 1, v_.of_bits(WarpValues::number(shuffled.inside, word)));
}

Lanes Segment::count_votes(const Op& op) {
  members_of(op, 1);
  std::string yes = text_.value("and i32 {}, {}", v_.bits(read(op.operand(0), predicate)), mask_);
  const std::string all = text_.value("icmp eq i32 {}, {}", yes, mask_), any = text_.value("icmp ne i32 {}, 0", yes);
  switch (static_cast<Vote>(op.mode)) {
    case Vote::ballot: return uniform(word, std::move(yes));
    case Vote::all: return uniform(predicate, all);
    case Vote::any: return uniform(predicate, any);
    default: return uniform(predicate, text_.value("icmp eq i1 {}, {}", all, any));
  }
}

void Segment::add(const Op& op, bool any_nan) {
  using enum Opcode;
  ++operations_;
  switch (op.opcode) {
    case select_b32:
    case select_b64: return write(op, 0, select(op));
    case mov_pred:
    case not_pred:
    case and_pred:
    case or_pred:
    case xor_pred: return write(op, 0, combine_predicates(op));
    case load: {
      const std::vector<Lanes> results = accesses_.load(op, address_of(op), mask_of(op));
      for (unsigned i = 0; i < op.writes; ++i) write(op, i, results[i]);
      return;
    }
    case store: {
      std::vector<Lanes> data;
      for (unsigned i = 0; i < op.access.count; ++i)
        data.push_back(read(op.operand(1 + i), op.access.element_bytes == 8 ? wide : word));
      return accesses_.store(op, address_of(op), std::move(data), mask_of(op));
    }
    case Opcode::thread_index: return write(op, 0, read_thread_index(op));
    case block_index:
      return write(
          op, 0,
          uniform(word, v_.frame_field("i32", offsetof(Frame, block_index) + op.offset * sizeof(std::uint32_t))));
    case block_size: {
      const Dim3 size = v_.plan.run.launch.block;
      return write(op, 0, uniform(word, std::to_string(std::array{size.x, size.y, size.z}[op.offset])));
    }
    case active_mask:
      return write(op, 0,
                   uniform(word, text_.value("trunc i128 {} to i32",
                                             text_.value("zext {} {} to i128", v_.mask_type, mask_of(op)))));
    case Opcode::shuffle: return add_shuffle(op);
    case Opcode::vote: return write(op, 0, count_votes(op));
    case warp_barrier: return static_cast<void>(members_of(op, 0));
    case fence:
    case barrier: return;
    default: return write(op, 0, apply(op, any_nan));
  }
}

void Segment::prepare_for_engine(const Op& op) {
  // A placed atomic has no further use for its address.
  const bool skips_address = op.opcode == Opcode::atomic && !v_.plan.of(op).is_interpreted;
  for (unsigned i = 0; i < op.writes + op.reads; ++i) {
    const Ref slot = op.r[i];
    if (is_constant(slot) || (skips_address && i == op.writes)) continue;
    if (i >= op.writes || is_guarded(op) || kept_.has(v_.plan.slots.index(slot))) {
      entry(slot).is_wanted_whole = true;
      order_.push_back(slot);
    }
  }
}

std::string Segment::place_atomic(const Op& op) {
  const std::string mask = mask_of(op);
  return fmt::format("i64 {}, {}", v_.resized_mask(mask, true), accesses_.place_atomic(op, address_of(op), mask));
}

void Segment::finish(const SlotSet& live, const std::string& failure, const std::string& needed) {
  for (const Check& check : checks_) text_.require(check(), failure);
  // Each register is written where its last value is made.
  std::map<Ref, std::size_t> last;
  for (std::size_t i = 0; i < order_.size(); ++i) last[order_[i]] = i;
  for (std::size_t i = 0; i < order_.size(); ++i) {
    const Ref slot = order_[i];
    const Register& reg = registers_[slot];
    const std::uint32_t index = v_.plan.slots.index(slot);
    const bool expands = reg.is_wanted_whole && reg.current.shape.is_packed();
    if (last[slot] != i || !live.has(index) || (!reg.is_written && !expands)) continue;
    text_.force(reg.initial.scalar + (reg.initial.kind == predicate ? reg.initial.bits : reg.initial.vector));
    v_.write_slot(
        slot, reg.is_written && kept_.has(index) ? v_.choose(v_.of_bits(mask_), reg.current, reg.initial) : reg.current,
        reg.is_wanted_whole);
  }
  text_.force(needed);
  accesses_.write_stores();
}

}  // namespace stridescope::engine::native
