#include "engine/instructions/floating.hpp"

#include <cfenv>

#include "engine/instructions/common.hpp"
#include "engine/instructions/integer.hpp"
#include "engine/semantics/narrow_float.hpp"
#include "engine/semantics/special_functions.hpp"

namespace stridescope::engine {
namespace {

void set_rounding(Executor&, const Op& op) { std::fesetround(static_cast<int>(op.mode)); }
U32 flush_half(U32 bits) { return (bits & 0x7C00) == 0 ? bits & 0x8000 : bits; }
Value float_constant(Builder& b, float value) { return b.constant(floating::bits_of(value)); }

// Expands one element of an instruction, in single precision if its type is narrower.
class Element {
 public:
  Element(Builder& b, unsigned element)
      : b_(b), type_(b.type()), wide_(type_ == ptx::kF64 ? ptx::kF64 : ptx::kF32), element_(element) {}

  Value expand() {
    const std::string_view name = b_.instruction().name, rounding = b_.choice({"rz", "rm", "rp"});
    const bool is_fused_form = name == "add" || name == "sub" || name == "mul" || name == "mad" || name == "fma";
    Value value = !rounding.empty() && type_ == ptx::kF32 && is_fused_form
                      ? directed(name, rounding)
                      : with_rounding(b_, rounding, [&] { return result(); });
    if (b_.has("sat")) value = b_.compute(on_type("sat", wide_), {value});
    if (b_.has("relu")) value = propagate_nan("max", value, b_.constant(0));
    if (type_.element_bits >= 32) return value;
    value = b_.compute(type_.kind == ptx::Type::Kind::bfloat ? "cvt.bf16.f32" : "cvt.f16.f32", {value});
    return b_.has("ftz") && type_.element() == ptx::kF16 ? compute_each<flush_half>(b_, {value}) : value;
  }

 private:
  bool flushes() const { return b_.has("ftz") && (type_ == ptx::kF32 || type_.kind == ptx::Type::Kind::bfloat); }
  Value input(std::size_t position) {
    const Value value = b_.read(position, type_);
    return type_.element_bits < 32 ? widen_float(b_, value, type_, element_) : value;
  }

  Value apply(std::string_view name, Values operands) {
    if (name == "fma" && type_.element_bits < 32)
      return b_.compute(type_.element() == ptx::kF16 ? "fma.odd.f16" : "fma.odd.f32", operands);
    if (!flushes()) return b_.compute(on_type(name, wide_), operands);
    if (const auto* fused = simd::find_operation(fmt::format("{}.ftz.f32", name))) return b_.compute(*fused, operands);
    for (Value& operand : operands) operand = b_.compute("flush.f32", {operand});
    return b_.compute("flush.f32", {b_.compute(on_type(name, wide_), operands)});
  }

  Value result() {
    const std::string_view name = b_.instruction().name;
    if (const auto sum = b_.fusion.sums.find(b_.index); sum != b_.fusion.sums.end()) return fused_sum(sum->second);
    if (name == "mul") return product(input(1), input(2));
    if (name == "div" && !b_.choice({"approx", "full"}).empty()) return quotient();
    if (b_.has("approx")) return approximation(name, input(1));
    if (name == "rcp")
      return apply(
          "div", {wide_ == ptx::kF64 ? b_.constant(floating::bits_of(1.0), RegisterClass::wide) : float_constant(b_, 1),
                  input(1)});
    if (name == "min" || name == "max") return extreme(name);
    Values operands;
    for (std::size_t i = 1; i < b_.operand_count(); ++i) operands.push_back(input(i));
    return apply(name == "mad" ? "fma" : name, operands);
  }

  // A sum has a factor of one, and a product adds the zero that changes no sign.
  Value directed(std::string_view name, std::string_view rounding) {
    Values operands = name == "mul" ? Values{input(1), input(2), float_constant(b_, rounding == "rm" ? 0.0F : -0.0F)}
                      : name == "add" || name == "sub"
                          ? Values{input(2), float_constant(b_, name == "add" ? 1 : -1), input(1)}
                          : Values{input(1), input(2), input(3)};
    for (Value& operand : operands) operand = flushes() ? b_.compute("flush.f32", {operand}) : operand;
    const Value value = b_.compute(fmt::format("fma.{}.f32", rounding), operands);
    return flushes() ? b_.compute("flush.f32", {value}) : value;
  }

  Value product(Value left, Value right) {
    // The sum reads copies, since the factors' registers may change before it.
    if (b_.fusion.products.contains(b_.index)) b_.factors[{b_.index, element_}] = {b_.copy(left), b_.copy(right)};
    return apply("mul", {left, right});
  }

  Value fused_sum(const Fusion::Sum& sum) {
    const auto factors = b_.factors.find({sum.product, element_});
    if (factors == b_.factors.end()) throw Error("the product that it adds is not supported");
    // The steps read copies of the factors, but the site still depends on the product.
    const Value product = b_.read(sum.operand, type_);
    if (element_ == 0 && b_.scope.ir.values[product.id].role == ValueInfo::Role::declared)
      b_.site().reads.push_back(product.id);
    const bool subtracts = b_.instruction().name == "sub";
    const auto negated = [&](Value value, bool negate) {
      return negate ? b_.compute(on_type("neg", wide_), {value}) : value;
    };
    const Value left = negated(factors->second.first, sum.negated != (subtracts && sum.operand == 2));
    return apply("fma", {left, factors->second.second, negated(input(3 - sum.operand), subtracts && sum.operand == 1)});
  }

  Value quotient() {
    Value dividend = input(1), divisor = input(2);
    if (b_.has("full") || !flushes()) {
      const Value scale = b_.compute("div.scale.f32", {divisor, b_.constant(b_.has("full") ? 1 : 0)});
      dividend = apply("mul", {dividend, scale});
      divisor = apply("mul", {divisor, scale});
    }
    return product(b_.compute("rcp.approx.ftz.f32", {divisor}), dividend);
  }

  Value approximation(std::string_view name, Value value) {
    if (wide_ == ptx::kF64 && name == "rsqrt" && !b_.has("ftz")) return b_.compute("rsqrt.approx.f64", {value});
    if (name == "tanh") return compute_each<special::hyperbolic_tangent>(b_, {value});
    const bool takes_turns = name == "sin" || name == "cos";
    if (takes_turns)
      value = b_.compute("fma.rz.f32", {value, float_constant(b_, 0.15915494F), float_constant(b_, -0.0F)});
    const bool is_bare = flushes() || takes_turns || wide_ == ptx::kF64;
    return b_.compute(on_type(fmt::format("{}.approx{}", name, is_bare ? ".ftz" : ""), wide_), {value});
  }

  Value propagate_nan(std::string_view name, Value left, Value right) {
    return b_.compute("selp.b32",
                      {apply(name, {left, right}), b_.constant(0x7FFFFFFF), b_.compute("num.f32", {left, right})});
  }

  // With the operand's sign on top. Widening would drop a NaN's.
  Value signed_bits(std::size_t position) {
    const Value bits = b_.read(position, type_);
    return type_.element_bits == 16 && element_ == 0 ? b_.compute("shl.b32", {bits, b_.constant(16)}) : bits;
  }

  Value extreme(std::string_view name) {
    const auto operand = [&](std::size_t i) { return b_.has("abs") ? b_.compute("abs.f32", {input(i)}) : input(i); };
    Value best = operand(1);
    for (std::size_t i = 2; i < b_.operand_count(); ++i)
      best = b_.has("NaN") ? propagate_nan(name, best, operand(i)) : apply(name, {best, operand(i)});
    if (!b_.has("xorsign")) return best;
    const Value sign =
        b_.compute("and.b32", {b_.compute("xor.b32", {signed_bits(1), signed_bits(2)}), b_.constant(1U << 31)});
    return b_.compute("selp.b32", {b_.compute("or.b32", {best, sign}), best, b_.compute("num.f32", {best, best})});
  }

  Builder& b_;
  ptx::Type type_, wide_;
  unsigned element_;
};

void arithmetic(Builder& b) {
  if (b.type().is_integer()) return expand_integer_arithmetic(b);
  Values results;
  for (unsigned element = 0; element < b.type().elements; ++element) results.push_back(Element(b, element).expand());
  b.assign(results.size() == 1 ? results[0] : b.compute("join.b32", results));
}

constexpr InstructionKind kInstructions[] = {
    {"add sub", arithmetic, "rn rz rm rp ftz sat cc"},
    {"mul mad fma", arithmetic, "rn rz rm rp ftz sat relu lo hi wide cc"},
    {"div", arithmetic, "rn rz rm rp ftz approx full"},
    {"rcp sqrt", arithmetic, "rn rz rm rp ftz approx"},
    {"rsqrt sin cos ex2 lg2 tanh", arithmetic, "ftz approx"},
    {"abs neg copysign", arithmetic, "ftz"},
    {"min max", arithmetic, "ftz NaN relu xorsign abs"},
};

}  // namespace

Value widen_float(Builder& b, Value value, ptx::Type type, unsigned element) {
  if (type.element_bits == 16) value = half_of(b, value, element);
  if (type.element() == ptx::kF16)
    return b.compute("cvt.f32.f16",
                     {b.has("ftz") && b.instruction().name != "cvt" ? compute_each<flush_half>(b, {value}) : value});
  if (type.element() == ptx::kBF16) return b.compute("shl.b32", {value, b.constant(16)});
  if (type != ptx::kF32 && type != ptx::kF64) throw Error("it is not supported on this type");
  return b.has("ftz") && type == ptx::kF32 ? b.compute("flush.f32", {value}) : value;
}

Value with_rounding(Builder& b, std::string_view mode, const std::function<Value()>& compute) {
  if (mode != "rz" && mode != "rm" && mode != "rp") return compute();
  const auto round = [&](int direction) {
    Op& op = b.emit(set_rounding, {}, {});
    op.opcode = Opcode::set_rounding;
    op.mode = direction;
  };
  round(mode == "rz" ? FE_TOWARDZERO : mode == "rm" ? FE_DOWNWARD : FE_UPWARD);
  const std::size_t first = b.block().steps.size();
  const Value result = compute();
  for (Step& step : std::span(b.block().steps).subspan(first)) step.is_pure = false;
  round(FE_TONEAREST);
  return result;
}

Family floating_instructions() { return kInstructions; }

}  // namespace stridescope::engine
