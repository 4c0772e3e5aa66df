// Applies the lane functions of src/engine/semantics to whole warps. Highway compiles this file once for each
// instruction set, and each loop over 32 lanes becomes a few vector instructions.
#include "engine/interpret/simd/operations.hpp"

#include <algorithm>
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
  static Operation operation(std::index_sequence<kIndex...>, TaintRule taint, Opcode opcode) {
    return {run<kIndex...>, kClassOf<Result>, {kClassOf<In>...}, taint, opcode};
  }
  [[gnu::noinline]] static Operation operation(TaintRule taint, Opcode opcode) {
    return operation(std::index_sequence_for<In...>(), taint, opcode);
  }
};

[[gnu::noinline]] void add_operation(Operations& operations, const char* opcode, Operation operation) {
  std::string name = opcode;
  std::ranges::replace(name, '_', '.');
  operations.emplace(std::move(name), std::move(operation));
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

}  // namespace

void get_operations(Operations& out) {
  using namespace integer;
  using enum RegisterClass;
  out = {
      {"selp.b32", {select<U32>, word, {word, word, predicate}, TaintRule::select, Opcode::select_b32}},
      {"selp.b64", {select<U64>, wide, {wide, wide, predicate}, TaintRule::select, Opcode::select_b64}},
      {"mov.pred", {change<same<U64>>, predicate, {predicate}, TaintRule::compute, Opcode::mov_pred}},
      {"not.pred", {change<bit_not<U64>>, predicate, {predicate}, TaintRule::compute, Opcode::not_pred}},
      {"and.pred", {combine<bit_and<U64>>, predicate, {predicate, predicate}, TaintRule::both, Opcode::and_pred}},
      {"or.pred", {combine<bit_or<U64>>, predicate, {predicate, predicate}, TaintRule::either, Opcode::or_pred}},
      {"xor.pred", {combine<bit_xor<U64>>, predicate, {predicate, predicate}, TaintRule::compute, Opcode::xor_pred}},
  };
#define STRIDESCOPE_OPERATION(opcode, taint, ...) \
  add_operation(out, #opcode, Lanewise<__VA_ARGS__>::operation(TaintRule::taint, Opcode::opcode));
#include "engine/ir/lane_operations.def"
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
