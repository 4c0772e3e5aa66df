// Applies the lane functions of src/engine/semantics to whole warps. Highway compiles this file once for each
// instruction set, and each loop over 32 lanes becomes a few vector instructions.
#include "engine/interpret/simd/operations.hpp"

#include <functional>

#include "engine/interpret/executor.hpp"
#include "engine/semantics/narrow_float.hpp"
#include "engine/semantics/special_functions.hpp"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/interpret/simd/operations.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stridescope::engine::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A result may be its own operand, but lanes never depend on each other.
#if HWY_COMPILER_CLANG
#define STRIDESCOPE_INDEPENDENT_LANES _Pragma("clang loop vectorize(assume_safety)")
#else
#define STRIDESCOPE_INDEPENDENT_LANES _Pragma("GCC ivdep")
#endif

template <auto kFunction, class Out, class... In>
HWY_INLINE void each_lane(std::size_t width, Out* out, const In*... in) {
  do {
    STRIDESCOPE_INDEPENDENT_LANES
    for (std::size_t lane = 0; lane < 32; ++lane) {
      if constexpr (std::is_same_v<decltype(kFunction(*in...)), bool>) {
        out[lane] = kFunction(in[lane]...) ? ~Out{0} : 0;
      } else {
        out[lane] = kFunction(in[lane]...);
      }
    }
    out += 32;
    ((in += 32), ...);
  } while ((width -= 32) != 0);
}

// Of 32 lanes. With that number fixed the answers stay in registers, and a branch gets its mask sooner.
template <auto kFunction, class... In>
HWY_INLINE LaneMask lanes_where(const In*... in) {
  using Answer = std::conditional_t<((sizeof(In) == 8) || ...), U64, U32>;
  const hn::CappedTag<Answer, 16> d;
  alignas(64) std::array<Answer, 32> answers;
  each_lane<kFunction>(32, answers.data(), in...);
  LaneMask mask = 0;
#pragma GCC unroll 8
  for (std::size_t lane = 0; lane < 32; lane += hn::Lanes(d)) {
    std::uint64_t bits = 0;
    hn::StoreMaskBits(d, hn::MaskFromVec(hn::Load(d, &answers[lane])), reinterpret_cast<std::uint8_t*>(&bits));
    mask |= bits << lane;
  }
  return mask;
}

template <auto kFunction, class Signature = decltype(kFunction)>
struct Lanewise;

template <auto kFunction, class Result, class... In>
struct Lanewise<kFunction, Result (*)(In...)> {
  template <std::size_t... kIndex>
  [[gnu::flatten]] static void run(Executor& x, const Op& op) {
    if constexpr (std::is_same_v<Result, bool>) {
      LaneMask mask = lanes_where<kFunction>(x.lanes<In>(op.r[1 + kIndex])...);
      if (x.width > 32) mask |= lanes_where<kFunction>(x.lanes<In>(op.r[1 + kIndex]) + 32 ...) << 32;
      x.set_predicate(op.result(), mask ^ -LaneMask{op.mode});
    } else {
      Result* const out = x.result<Result>(op.result());
      const bool is_whole = x.writes_whole(op.result());
      each_lane<kFunction>(x.width, out, x.lanes<In>(op.r[1 + kIndex])...);
      if (!is_whole) x.commit(op.result(), out);
    }
  }

  template <std::size_t... kIndex>
  static Operation operation(std::index_sequence<kIndex...>, TaintRule taint) {
    return {run<kIndex...>, kClassOf<Result>, {kClassOf<In>...}, taint};
  }
  static Operation operation(TaintRule taint) { return operation(std::index_sequence_for<In...>(), taint); }
};

template <auto kFunction>
Operation of(TaintRule taint = TaintRule::compute) {
  return Lanewise<kFunction>::operation(taint);
}

template <class T>
void select(Executor& x, const Op& op) {
  T* const out = x.result<T>(op.result());
  x.simd.of<T>().select(out, x.predicate(op.operand(2)), x.lanes<T>(op.operand(0)), x.lanes<T>(op.operand(1)), x.width);
  x.commit(op.result(), out);
}

// A predicate is one word for the whole warp.
template <auto kFunction>
void combine(Executor& x, const Op& op) {
  x.set_predicate(op.result(), kFunction(x.predicate(op.operand(0)), x.predicate(op.operand(1))));
}
template <auto kFunction>
void change(Executor& x, const Op& op) {
  x.set_predicate(op.result(), kFunction(x.predicate(op.operand(0))));
}

Operations moves() {
  using namespace integer;
  using enum RegisterClass;
  return {
      {"mov.b32", of<same<U32>>(TaintRule::copy)},
      {"mov.b64", of<same<U64>>(TaintRule::copy)},
      {"low.b64", of<convert<U32, U64>>(TaintRule::copy)},
      {"high.b64", of<high_word>(TaintRule::copy)},
      {"join.b32", of<join_halves>(TaintRule::copy)},
      {"join.b64", of<join_words>(TaintRule::copy)},
      {"extend.s8", of<extend<std::int8_t>>(TaintRule::copy)},
      {"extend.s16", of<extend<std::int16_t>>(TaintRule::copy)},
      {"extend.s32", of<convert<S64, S32>>(TaintRule::copy)},
      {"extend.u32", of<convert<U64, U32>>(TaintRule::copy)},
      {"prmt.b32", of<permute_bytes>(TaintRule::copy)},
      {"selp.b32", {select<U32>, word, {word, word, predicate}, TaintRule::select}},
      {"selp.b64", {select<U64>, wide, {wide, wide, predicate}, TaintRule::select}},
      {"mov.pred", {change<same<U64>>, predicate, {predicate}}},
      {"not.pred", {change<bit_not<U64>>, predicate, {predicate}}},
      {"and.pred", {combine<bit_and<U64>>, predicate, {predicate, predicate}, TaintRule::both}},
      {"or.pred", {combine<bit_or<U64>>, predicate, {predicate, predicate}, TaintRule::either}},
      {"xor.pred", {combine<bit_xor<U64>>, predicate, {predicate, predicate}}},
  };
}

template <class T>
U64 multiply_wide_add(T a, T b, U64 base) {
  return integer::multiply_wide(a, b) + base;
}
template <class T>
T shift_add(T a, U32 count, T base) {
  return integer::shift_left(a, count) + base;
}

// The entries of a function for each type of a family.
#define STRIDESCOPE_BITS(name, function) \
  {name ".b32", of<function<U32>>()}, { name ".b64", of<function<U64>>() }
#define STRIDESCOPE_SIGNED(name, function) \
  {name ".s32", of<function<S32>>()}, { name ".s64", of<function<S64>>() }
#define STRIDESCOPE_INTEGERS(name, function) \
  {name ".u32", of<function<U32>>()}, {name ".u64", of<function<U64>>()}, STRIDESCOPE_SIGNED(name, function)
#define STRIDESCOPE_FLOATS(name, function) \
  {name ".f32", of<function<float>>()}, { name ".f64", of<function<double>>() }

Operations integers() {
  using namespace integer;
  return {
      STRIDESCOPE_BITS("add", add),
      STRIDESCOPE_BITS("sub", subtract),
      STRIDESCOPE_BITS("neg", negate),
      STRIDESCOPE_BITS("mul", multiply),
      STRIDESCOPE_BITS("mad", multiply_add),
      STRIDESCOPE_INTEGERS("mul.hi", multiply_high),
      {"mul.wide.u32", of<multiply_wide<U32>>()},
      {"mul.wide.s32", of<multiply_wide<S32>>()},
      {"mad.wide.u32", of<multiply_wide_add<U32>>()},
      {"mad.wide.s32", of<multiply_wide_add<S32>>()},
      STRIDESCOPE_BITS("shl.add", shift_add),
      STRIDESCOPE_INTEGERS("div", divide),
      STRIDESCOPE_INTEGERS("rem", remainder),
      STRIDESCOPE_SIGNED("abs", absolute),
      STRIDESCOPE_INTEGERS("min", minimum),
      STRIDESCOPE_INTEGERS("max", maximum),
      STRIDESCOPE_BITS("and", bit_and),
      STRIDESCOPE_BITS("or", bit_or),
      STRIDESCOPE_BITS("xor", bit_xor),
      STRIDESCOPE_BITS("not", bit_not),
      STRIDESCOPE_BITS("shl", shift_left),
      STRIDESCOPE_INTEGERS("shr", shift_right),
      {"shf.l", of<funnel_left>()},
      {"shf.r", of<funnel_right>()},
      {"lop3.b32", of<lookup_logic>()},
      STRIDESCOPE_INTEGERS("bfe", extract_field),
      STRIDESCOPE_BITS("bfi", insert_field),
      STRIDESCOPE_BITS("popc", count_ones),
      STRIDESCOPE_BITS("clz", count_leading_zeros),
      STRIDESCOPE_BITS("brev", reverse_bits),
      STRIDESCOPE_BITS("carry", carry_of_sum),
      STRIDESCOPE_BITS("eq", equal),
      STRIDESCOPE_INTEGERS("lt", less),
  };
}

Operations floats() {
  using namespace floating;
  return {
      STRIDESCOPE_FLOATS("add", add),
      STRIDESCOPE_FLOATS("sub", subtract),
      STRIDESCOPE_FLOATS("mul", multiply),
      STRIDESCOPE_FLOATS("fma", multiply_add),
      STRIDESCOPE_FLOATS("div", divide),
      STRIDESCOPE_FLOATS("sqrt", square_root),
      STRIDESCOPE_FLOATS("neg", negate),
      STRIDESCOPE_FLOATS("abs", absolute),
      STRIDESCOPE_FLOATS("copysign", copy_sign),
      STRIDESCOPE_FLOATS("min", minimum),
      STRIDESCOPE_FLOATS("max", maximum),
      STRIDESCOPE_FLOATS("sat", saturate),
      {"flush.f32", of<flushed<integer::same<float>, float>>()},
      {"add.ftz.f32", of<flushed<add<float>, float, float>>()},
      {"sub.ftz.f32", of<flushed<subtract<float>, float, float>>()},
      {"mul.ftz.f32", of<flushed<multiply<float>, float, float>>()},
      {"fma.ftz.f32", of<flushed<multiply_add<float>, float, float, float>>()},
      STRIDESCOPE_FLOATS("rni", round_nearest),
      STRIDESCOPE_FLOATS("rzi", round_to_zero),
      STRIDESCOPE_FLOATS("rmi", round_down),
      STRIDESCOPE_FLOATS("rpi", round_up),
      STRIDESCOPE_FLOATS("eq", equal),
      STRIDESCOPE_FLOATS("ne", differ),
      STRIDESCOPE_FLOATS("lt", less),
      STRIDESCOPE_FLOATS("le", less_or_equal),
      STRIDESCOPE_FLOATS("num", ordered),
  };
}

#define STRIDESCOPE_APPROXIMATIONS(name, function) \
  {name ".approx.ftz.f32", of<function>()}, { name ".approx.f32", of<scaled::function>() }

Operations approximations() {
  using namespace special;
  return {
      STRIDESCOPE_APPROXIMATIONS("rcp", reciprocal),
      STRIDESCOPE_APPROXIMATIONS("rsqrt", reciprocal_root),
      STRIDESCOPE_APPROXIMATIONS("sqrt", root),
      STRIDESCOPE_APPROXIMATIONS("ex2", power_of_two),
      STRIDESCOPE_APPROXIMATIONS("lg2", logarithm),
      {"sin.approx.ftz.f32", of<sine>()},
      {"cos.approx.ftz.f32", of<cosine>()},
      {"rcp.approx.ftz.f64", of<reciprocal_high>()},
      {"rsqrt.approx.ftz.f64", of<reciprocal_root_high>()},
      {"div.scale.f32", of<scaled::division_scale>()},
  };
}

#define STRIDESCOPE_CONVERSIONS(name, Integer)                            \
  {"cvt.f32." name, of<integer::convert<float, Integer>>()},              \
      {"cvt.f64." name, of<integer::convert<double, Integer>>()},         \
      {"cvt." name ".f32", of<floating::to_integer<Integer, float>>()}, { \
    "cvt." name ".f64", of<floating::to_integer<Integer, double>>()       \
  }

Operations conversions() {
  return {
      STRIDESCOPE_CONVERSIONS("u32", U32),
      STRIDESCOPE_CONVERSIONS("s32", S32),
      STRIDESCOPE_CONVERSIONS("u64", U64),
      STRIDESCOPE_CONVERSIONS("s64", S64),
      {"cvt.f32.f64", of<integer::convert<float, double>>()},
      {"cvt.f64.f32", of<integer::convert<double, float>>()},
      {"cvt.f32.f16", of<narrow::from_half>()},
      {"cvt.f16.f32", of<narrow::to_half>()},
      {"cvt.bf16.f32", of<narrow::to_bfloat>()},
      {"fma.odd.f32", of<narrow::multiply_add_to_odd>()},
  };
}

}  // namespace

void get_operations(Operations& out) {
  for (Operations family : {moves(), integers(), floats(), approximations(), conversions()}) out.merge(family);
}

}  // namespace stridescope::engine::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridescope::engine::simd {

HWY_EXPORT(get_operations);

const Operation* find_operation(std::string_view name) {
  static const Operations* const operations = [] {
    // Never destroyed: a program may launch from its own static destructors.
    auto* const chosen = new Operations;
    HWY_DYNAMIC_DISPATCH(get_operations)(*chosen);
    return chosen;
  }();
  const auto found = operations->find(name);
  return found == operations->end() ? nullptr : &found->second;
}

}  // namespace stridescope::engine::simd
#endif
