#include "engine/native/lane_functions.hpp"

#include <utility>

#include "engine/interpret/simd/operations.hpp"
#include "engine/native/on_bits.hpp"

namespace stridescope::engine::native {
namespace {

template <auto kFunction, class Result, class... In, std::size_t... kIndex>
constexpr LaneFunction describe(std::string_view name, Result (*)(In...), std::index_sequence<kIndex...>) {
  return {name, simd::kClassOf<Result>, {simd::kClassOf<In>...}, [](const LaneOperands& operands) -> std::uint64_t {
            return OnBits<kFunction>::call(static_cast<BitsOf<In>>(operands[kIndex])...);
          }};
}

template <auto kFunction, class Result, class... In>
constexpr LaneFunction describe(std::string_view name, Result (*function)(In...)) {
  return describe<kFunction>(name, function, std::index_sequence_for<In...>());
}

constexpr LaneFunction kFunctions[] = {
#define STRIDESCOPE_OPERATION(opcode, taint, ...) describe<__VA_ARGS__>(#opcode, &__VA_ARGS__),
#include "engine/ir/lane_operations.def"
};

}  // namespace

const LaneFunction& lane_function(Opcode opcode) {
  return kFunctions[static_cast<std::size_t>(opcode) - static_cast<std::size_t>(Opcode::mov_b32)];
}

bool ignores_nan_payloads(Opcode opcode) {
  using enum Opcode;
  if (opcode >= rcp_approx_ftz_f32 && opcode <= cos_approx_ftz_f32) return true;
  switch (opcode) {
    case add_f32:
    case sub_f32:
    case mul_f32:
    case fma_f32:
    case div_f32:
    case sqrt_f32:
    case neg_f32:
    case abs_f32:
    case min_f32:
    case max_f32:
    case sat_f32:
    case flush_f32:
    case add_ftz_f32:
    case sub_ftz_f32:
    case mul_ftz_f32:
    case fma_ftz_f32:
    case fma_rz_f32:
    case fma_rm_f32:
    case fma_rp_f32:
    case rni_f32:
    case rzi_f32:
    case rmi_f32:
    case rpi_f32:
    case eq_f32:
    case ne_f32:
    case lt_f32:
    case le_f32:
    case num_f32:
    case cvt_s32_f32:
    case cvt_u32_f32:
    case fma_odd_f16:
    case fma_odd_f32:
    case cvt_f16_f32:
    case cvt_bf16_f32: return true;
    default: return false;
  }
}

bool is_bulky(Opcode opcode) {
  using enum Opcode;
  switch (opcode) {
    case mul_hi_u64:
    case mul_hi_s64:
    case div_u64:
    case div_s64:
    case rem_u64:
    case rem_s64:
    case brev_b64:
    case carry_b64:
    case cvt_f32_u64:
    case cvt_f64_u64:
    case cvt_u64_f32:
    case cvt_u64_f64:
    case cvt_f32_s64:
    case cvt_f64_s64:
    case cvt_s64_f32:
    case cvt_s64_f64: return true;
    default: return false;
  }
}

}  // namespace stridescope::engine::native
