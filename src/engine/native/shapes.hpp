// What is known of a register in every warp. Most indices and addresses are one scalar plus a lane pattern. Then only
// the scalar is computed and kept, in the place of lane 0, and the register is called packed.
#pragma once

#include <compare>
#include <cstdint>
#include <set>
#include <span>
#include <vector>

#include "engine/interpret/executor.hpp"
#include "engine/native/lane_functions.hpp"
#include "engine/native/lane_patterns.hpp"

namespace stridescope::engine::native {

struct Shape {
  enum class Form : std::uint8_t { unset, packed, varying };
  static constexpr std::uint8_t kAllBits = 64;

  Form form = Form::unset;
  std::uint8_t known_bits = 0;  // The scalar's lowest ones,
  PatternId pattern = kUniform;
  std::uint64_t low = 0;  // and their value.

  static Shape varying() { return {Form::varying}; }
  static Shape packed(PatternId pattern, unsigned known_bits = 0, std::uint64_t low = 0, bool wide = true);

  bool is_packed() const { return form == Form::packed; }
  bool is_uniform() const { return is_packed() && pattern == kUniform; }
  bool has_known_scalar() const { return is_packed() && known_bits == kAllBits; }
  bool is_number() const { return is_uniform() && known_bits == kAllBits; }
  auto operator<=>(const Shape&) const = default;
};

// What holds of a register that may have either shape.
Shape meet(const Shape& a, const Shape& b);

// What compiled code has to check of an operation's first operand, for the result to have its shape.
enum class Premise : std::uint8_t { none, no_signed_wrap, no_unsigned_wrap, not_negative, one_quotient };

struct Inference {
  Shape shape;
  Premise premise = Premise::none;
};

// All that shapes take from a launch, so that launches for which it is equal can share code: the size of a block,
// which special registers are zero, and which divisors are long rows.
std::vector<std::uint32_t> specialisation_of(const LaunchState& run);

class ShapeRules {
 public:
  explicit ShapeRules(const LaunchState& run);

  Shape of_constant(Ref slot, RegisterClass kind);
  bool varies_by_launch(Ref constant) const { return of_launch_.contains(constant); }
  Shape of_thread_index(unsigned dimension);
  // `rounds_quotient` says that the result is shifted on, as it is in a signed division by a power of two.
  Inference of_lane_operation(const Op& op, std::span<const Shape> operands, bool rounds_quotient);
  bool has_uniform_upper_word(const Shape& shape) const;

  LanePatterns patterns;

 private:
  Shape fold(const Op& op, std::span<const Shape> operands);
  Shape sum(const Shape& a, std::int64_t sign, const Shape& b, bool wide);
  Shape product(const Op& op, Shape a, Shape b, LanePatterns::Factor::Type type, bool wide);
  Shape shifted_left(const Shape& a, const Shape& count, bool wide);
  Inference shifted_right(const Op& op, std::span<const Shape> operands, bool rounds_quotient);
  Inference divided(const Op& op, const Shape& a, const Shape& divisor);
  Inference extended(const Shape& a, bool is_signed) const;
  Inference wide_product(const Op& op, std::span<const Shape> operands, bool is_signed);
  Shape on_low_bits(const Op& op, std::span<const Shape> operands, unsigned bits, unsigned known_bits);
  Shape bitwise(const Op& op, std::span<const Shape> operands);
  bool stays_within(const Shape& shape, unsigned bits) const;

  const LaunchState& run_;
  unsigned width_;
  std::set<Ref> of_launch_;
};

}  // namespace stridescope::engine::native
