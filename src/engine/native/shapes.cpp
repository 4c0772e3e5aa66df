#include "engine/native/shapes.hpp"

#include <algorithm>
#include <bit>

namespace stridescope::engine::native {
namespace {

using Factor = LanePatterns::Factor;
using enum Opcode;

// Lanes this far apart are no index, and would often wrap round.
constexpr std::int64_t kWidestIndexPattern = 1 << 28;

unsigned trailing_zeros(const Shape& shape) {
  return std::min<unsigned>(std::countr_zero(shape.low), shape.known_bits);
}
bool gives_wide(const Op& op) { return lane_function(op.opcode).result == RegisterClass::wide; }

std::uint64_t evaluate(const Op& op, const LaneOperands& operands) {
  return lane_function(op.opcode).evaluate(operands);
}

bool gives_quotient(Opcode opcode) {
  return opcode == div_u32 || opcode == div_s32 || opcode == div_u64 || opcode == div_s64;
}
bool gives_remainder(Opcode opcode) {
  return opcode == rem_u32 || opcode == rem_s32 || opcode == rem_u64 || opcode == rem_s64;
}

// By one of the launch's constants that is so long or so round that a warp's neighbouring indices nearly always have
// one quotient.
bool divides_by_long_row(const Op& op, const LaunchState& run) {
  if (!(gives_quotient(op.opcode) || gives_remainder(op.opcode)) || (op.operand(1) & kBankBits) != kConstantBank)
    return false;
  const std::int64_t length = wrap(constant_at(run.constants, op.operand(1), lane_function(op.opcode).result),
                                   gives_wide(op)),
                     width = run.kernel.warp_width;
  return length > 0 && (length % width == 0 || length > 64 * width);
}

// Of the prologue. OpenCL adds such a register, the global offset, to every index.
bool reads_zero_register(const Op& op, const LaunchState& run) {
  return op.opcode == other && op.reads == 0 && run.kernel.sites[op.site].is(SiteKind::move) &&
         constant_at(run.constants, op.result(), RegisterClass::wide) == 0;
}

}  // namespace

std::vector<std::uint32_t> specialisation_of(const LaunchState& run) {
  std::vector<std::uint32_t> key{run.launch.block.x, run.launch.block.y, run.launch.block.z};
  for (std::uint32_t index = 0; index < run.code.ops.size(); ++index) {
    const Op& op = run.code.ops[index];
    if (index < run.code.prologue_ops ? reads_zero_register(op, run) : divides_by_long_row(op, run))
      key.push_back(index);
  }
  return key;
}

Shape Shape::packed(PatternId pattern, unsigned known_bits, std::uint64_t low, bool wide) {
  const unsigned all = wide ? 64 : 32;
  return {Form::packed, known_bits >= all ? kAllBits : static_cast<std::uint8_t>(known_bits), pattern,
          low & low_bits(std::min(known_bits, all))};
}

Shape meet(const Shape& a, const Shape& b) {
  if (a.form == Shape::Form::unset || b.form == Shape::Form::unset) return std::max(a, b);
  if (!a.is_packed() || !b.is_packed() || a.pattern != b.pattern) return Shape::varying();
  return Shape::packed(
      a.pattern,
      std::min<unsigned>({a.known_bits, b.known_bits, static_cast<unsigned>(std::countr_zero(a.low ^ b.low))}), a.low);
}

ShapeRules::ShapeRules(const LaunchState& run)
    : patterns(run.kernel.warp_width), run_(run), width_(run.kernel.warp_width) {
  for (const Op& op : std::span(run.code.ops).first(run.code.prologue_ops)) {
    if ((op.opcode == other && !reads_zero_register(op, run)) ||
        std::any_of(op.r + op.writes, op.r + op.writes + op.reads, [&](Ref slot) { return varies_by_launch(slot); }))
      of_launch_.insert(op.result());
  }
}

Shape ShapeRules::of_constant(Ref slot, RegisterClass kind) {
  if (varies_by_launch(slot)) return Shape::packed(kUniform);
  if (kind == RegisterClass::predicate) {
    const LaneMask lanes = constant_at(run_.constants, slot, kind) & low_bits(width_);
    return lanes == 0 || lanes == low_bits(width_) ? Shape::packed(kUniform, 64, lanes & 1) : Shape::varying();
  }
  PerLane<std::uint64_t> values{};
  for (unsigned lane = 0; lane < width_; ++lane) values[lane] = constant_at(run_.constants, slot, kind, lane);
  return Shape::packed(patterns.of(values, kind == RegisterClass::wide), 64, values[0]);
}

Shape ShapeRules::of_thread_index(unsigned dimension) {
  const std::vector<std::uint32_t>& indices = run_.thread_coordinates[dimension];
  const std::uint64_t threads = run_.launch.block.count();
  PerLane<std::uint64_t> values{};
  for (unsigned lane = 0; lane < width_; ++lane)
    values[lane] = lane < threads || dimension == 0 ? indices[lane] : indices[threads - 1];
  const PatternId pattern = patterns.of(values, false);
  Shape shape;
  for (std::uint64_t thread = 0; thread < threads; ++thread) {
    const std::uint32_t first = indices[thread / width_ * width_];
    if (indices[thread] != first + patterns.known(pattern)[thread % width_]) return Shape::varying();
    shape = meet(shape, Shape::packed(pattern, 64, first));
  }
  return shape;
}

Shape ShapeRules::fold(const Op& op, std::span<const Shape> operands) {
  PerLane<std::uint64_t> values{};
  for (unsigned lane = 0; lane < width_; ++lane) {
    LaneOperands in{};
    for (std::size_t i = 0; i < operands.size(); ++i)
      in[i] = operands[i].low + patterns.known(operands[i].pattern)[lane];
    values[lane] = evaluate(op, in);
  }
  const PatternId pattern = patterns.of(values, gives_wide(op));
  if (lane_function(op.opcode).result != RegisterClass::predicate) return Shape::packed(pattern, 64, values[0]);
  return pattern == kUniform ? Shape::packed(kUniform, 64, values[0] ^ op.mode) : Shape::varying();
}

// a + sign * b
Shape ShapeRules::sum(const Shape& a, std::int64_t sign, const Shape& b, bool wide) {
  if (!a.is_packed() || !b.is_packed()) return Shape::varying();
  return Shape::packed(patterns.combine(b.pattern, {sign}, a.pattern, wide), std::min(a.known_bits, b.known_bits),
                       a.low + sign * b.low, wide);
}

// Of the operation's first two operands. `type` says how a constant among them is read.
Shape ShapeRules::product(const Op& op, Shape a, Shape b, Factor::Type type, bool wide) {
  if (!a.is_packed() || !b.is_packed()) return Shape::varying();
  Ref slot = op.operand(1);
  if (!b.is_uniform() || a.is_number()) {
    std::swap(a, b);
    slot = op.operand(0);
  }
  const unsigned known_bits = std::min(a.known_bits + trailing_zeros(b), b.known_bits + trailing_zeros(a));
  if (a.is_uniform() && b.is_uniform()) return Shape::packed(kUniform, known_bits, a.low * b.low, wide);
  if (!b.is_number() && !varies_by_launch(slot)) return Shape::varying();
  const Factor factor = b.is_number() ? Factor{wrap(b.low, wide)} : Factor{1, type, slot};
  return Shape::packed(patterns.combine(a.pattern, factor, kUniform, wide), known_bits, a.low * b.low, wide);
}

Shape ShapeRules::shifted_left(const Shape& a, const Shape& count, bool wide) {
  if (a.is_uniform() && count.is_uniform() && !count.is_number())
    return Shape::packed(kUniform, trailing_zeros(a), 0, wide);
  if (!a.is_packed() || !count.is_number() || count.low >= (wide ? 64 : 32)) return Shape::varying();
  return Shape::packed(patterns.combine(a.pattern, {wrap(1ULL << count.low, wide)}, kUniform, wide),
                       a.known_bits + count.low, a.low << count.low, wide);
}

// Whether the lanes differ only in so many lowest bits.
bool ShapeRules::stays_within(const Shape& shape, unsigned bits) const {
  if (!shape.is_packed() || !patterns.is_known(shape.pattern) || bits > shape.known_bits) return false;
  const std::uint64_t low = shape.low & low_bits(bits);
  return std::ranges::all_of(patterns.known(shape.pattern),
                             [&](std::int64_t offset) { return low + offset <= low_bits(bits); });
}

// For an operation that treats the lowest bits of its operands, in which alone the lanes differ, apart from the others.
Shape ShapeRules::on_low_bits(const Op& op, std::span<const Shape> operands, unsigned bits, unsigned known_bits) {
  const std::array lows{Shape::packed(operands[0].pattern, 64, operands[0].low & low_bits(bits)),
                        Shape::packed(operands[1].pattern, 64,
                                      operands[1].is_number() ? operands[1].low : operands[1].low & low_bits(bits))};
  return Shape::packed(fold(op, lows).pattern, known_bits, evaluate(op, {operands[0].low, operands[1].low}),
                       gives_wide(op));
}

Shape ShapeRules::bitwise(const Op& op, std::span<const Shape> operands) {
  const Shape &a = operands[0], &b = operands[1];
  const unsigned common = std::min(a.known_bits, b.known_bits), bits = std::min(common, 31U);
  if (!stays_within(a, bits) || !stays_within(b, bits)) return Shape::varying();
  if ((op.opcode != and_b32 && op.opcode != and_b64) || !b.is_number()) return on_low_bits(op, operands, bits, common);
  return on_low_bits(op, operands, bits, b.low <= low_bits(common) ? 64 : std::max(common, trailing_zeros(b)));
}

Inference ShapeRules::shifted_right(const Op& op, std::span<const Shape> operands, bool rounds_quotient) {
  const Shape &a = operands[0], &count = operands[1];
  const bool wide = gives_wide(op), is_signed = op.opcode == shr_s32 || op.opcode == shr_s64;
  if (!a.is_packed() || !count.is_number() || count.low >= (wide ? 64 : 32) || !patterns.is_known(a.pattern))
    return {Shape::varying()};
  // An index made from a thread's is not negative, and its quotient by 32 is then the same in all lanes.
  if (op.opcode == shr_s32 && count.low == 31 && rounds_quotient && !a.is_uniform())
    return {Shape::packed(kUniform, 64, 0), Premise::not_negative};
  const unsigned known_bits = a.known_bits - std::min<unsigned>(a.known_bits, count.low);
  if (const unsigned bits = std::min<unsigned>(a.known_bits, wide ? 63 : 31); stays_within(a, bits))
    return {on_low_bits(op, operands, bits, known_bits)};
  PerLane<std::uint64_t> quotients{};
  for (unsigned lane = 0; lane < width_; ++lane) {
    const std::int64_t offset = patterns.known(a.pattern)[lane];
    if ((offset & low_bits(count.low)) != 0 || (offset >> count.low) / kWidestIndexPattern != 0)
      return {Shape::varying()};
    quotients[lane] = offset >> count.low;
  }
  return {Shape::packed(patterns.of(quotients, wide), known_bits, a.low >> count.low, wide),
          is_signed ? Premise::no_signed_wrap : Premise::no_unsigned_wrap};
}

Inference ShapeRules::divided(const Op& op, const Shape& a, const Shape& divisor) {
  const bool is_quotient = gives_quotient(op.opcode);
  // Where the size of a block is the divisor, the compiler could not make these a shift or a mask.
  if (divisor.is_number() && std::has_single_bit(divisor.low) && (op.opcode == div_u32 || op.opcode == rem_u32)) {
    Op simpler = op;
    simpler.opcode = is_quotient ? shr_u32 : and_b32;
    const Shape operand = Shape::packed(kUniform, 64, is_quotient ? std::countr_zero(divisor.low) : divisor.low - 1);
    return of_lane_operation(simpler, std::array{a, operand}, false);
  }
  const bool are_neighbours = patterns.is_known(a.pattern) && patterns.lowest_known(a.pattern) == 0 &&
                              patterns.highest_known(a.pattern) < width_;
  if (a.is_uniform() || !are_neighbours || a.known_bits < 5 || a.low % 32 != 0 || !divisor.is_uniform() ||
      !divides_by_long_row(op, run_))
    return {Shape::varying()};
  return {Shape::packed(is_quotient ? kUniform : a.pattern), Premise::one_quotient};
}

bool ShapeRules::has_uniform_upper_word(const Shape& shape) const {
  return stays_within(shape, std::min<unsigned>(shape.known_bits, 32));
}

Inference ShapeRules::extended(const Shape& a, bool is_signed) const {
  if (!a.is_packed() || patterns.highest_known(a.pattern) - patterns.lowest_known(a.pattern) > kWidestIndexPattern)
    return {Shape::varying()};
  const Shape shape =
      Shape::packed(a.pattern, a.known_bits, is_signed && a.has_known_scalar() ? wrap(a.low, false) : a.low);
  if (stays_within(a, std::min<unsigned>(a.known_bits, 31))) return {shape};
  return {shape, is_signed ? Premise::no_signed_wrap : Premise::no_unsigned_wrap};
}

Inference ShapeRules::wide_product(const Op& op, std::span<const Shape> operands, bool is_signed) {
  const Inference a = extended(operands[0], is_signed), b = extended(operands[1], is_signed);
  if (b.premise != Premise::none) return {Shape::varying()};
  const Shape scaled =
      product(op, a.shape, b.shape, is_signed ? Factor::Type::signed_word : Factor::Type::unsigned_word, true);
  return {operands.size() == 2 ? scaled : sum(scaled, 1, operands[2], true), a.premise};
}

Inference ShapeRules::of_lane_operation(const Op& op, std::span<const Shape> operands, bool rounds_quotient) {
  if (!std::ranges::all_of(operands, &Shape::is_packed)) return {Shape::varying()};
  const auto is_known = [&](const Shape& shape) {
    return shape.has_known_scalar() && patterns.is_known(shape.pattern);
  };
  if (std::ranges::all_of(operands, is_known)) return {fold(op, operands)};
  const bool wide = gives_wide(op);
  const Shape& a = operands[0];
  const auto multiplied = [&] {
    return product(op, a, operands[1], wide ? Factor::Type::wide : Factor::Type::signed_word, wide);
  };
  Inference result{Shape::varying()};
  switch (op.opcode) {
    case mov_b32:
    case mov_b64: result = {a}; break;
    case low_b64:
      result = {Shape::packed(patterns.combine(a.pattern, {}, kUniform, false), a.known_bits, a.low, false)};
      break;
    case extend_s32:
    case extend_u32: result = extended(a, op.opcode == extend_s32); break;
    case add_b32:
    case add_b64: result = {sum(a, 1, operands[1], wide)}; break;
    case sub_b32:
    case sub_b64: result = {sum(a, -1, operands[1], wide)}; break;
    case neg_b32:
    case neg_b64: result = {sum(Shape::packed(kUniform, 64), -1, a, wide)}; break;
    case not_b32:
    case not_b64: result = {sum(Shape::packed(kUniform, 64, ~0ULL), -1, a, wide)}; break;
    case mul_b32:
    case mul_b64: result = {multiplied()}; break;
    case mad_b32:
    case mad_b64: result = {sum(multiplied(), 1, operands[2], wide)}; break;
    case mul_wide_s32:
    case mad_wide_s32: result = wide_product(op, operands, true); break;
    case mul_wide_u32:
    case mad_wide_u32: result = wide_product(op, operands, false); break;
    case shl_b32:
    case shl_b64: result = {shifted_left(a, operands[1], wide)}; break;
    case shl_add_b32:
    case shl_add_b64: result = {sum(shifted_left(a, operands[1], wide), 1, operands[2], wide)}; break;
    case shr_u32:
    case shr_s32:
    case shr_u64:
    case shr_s64: result = shifted_right(op, operands, rounds_quotient); break;
    case and_b32:
    case and_b64:
    case or_b32:
    case or_b64:
    case xor_b32:
    case xor_b64: result = {bitwise(op, operands)}; break;
    case div_u32:
    case div_s32:
    case rem_u32:
    case rem_s32:
    case div_u64:
    case div_s64:
    case rem_u64:
    case rem_s64: result = divided(op, a, operands[1]); break;
    default: break;
  }
  if (result.shape.is_packed()) return result;
  return {std::ranges::all_of(operands, &Shape::is_uniform) ? Shape::packed(kUniform) : Shape::varying()};
}

}  // namespace stridescope::engine::native
