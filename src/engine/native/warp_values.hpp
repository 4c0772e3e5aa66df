// A warp's values in LLVM's terms, and the places where they are kept.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "engine/native/llvm_text.hpp"
#include "engine/native/plan.hpp"
#include "engine/native/program.hpp"

namespace stridescope::engine::native {

// base + scale * index, for a vector of signed 32-bit indices. That is cheaper to check than 64-bit addresses.
struct Indexed {
  std::string base, index;
  std::int64_t scale = 1;
};

// Floating-point values are integers too; the lane functions cast them.
struct Lanes {
  Shape shape = Shape::varying();
  RegisterClass kind = RegisterClass::word;
  std::string scalar;  // If it is packed: lane 0.
  std::string vector;  // If not.
  std::string bits;    // Of a predicate that is not packed.
  std::optional<Indexed> indexed;
};

// What the parts of the generator share.
class WarpValues {
 public:
  explicit WarpValues(Plan& kernel_plan);

  static std::string_view lane_type(RegisterClass kind);
  std::string vector_type(RegisterClass kind) const { return fmt::format("<{} x {}>", plan.width, lane_type(kind)); }
  static std::string number(std::uint64_t value, RegisterClass kind);
  // With its type, as `shufflevector` takes its choices.
  static std::string numbers(std::span<const std::int64_t> values, RegisterClass kind = RegisterClass::word);

  std::string spread(const std::string& scalar, RegisterClass kind);
  std::string vector(const Lanes& lanes);
  std::string bits(const Lanes& predicate);
  Lanes of_bits(const std::string& bits);
  Lanes of_comparison(const std::string& vector);
  Lanes choose(const Lanes& condition, const Lanes& yes, const Lanes& no);
  std::string resized_mask(const std::string& mask, bool to_word);

  std::string at(const std::string& pointer, std::int64_t offset);
  std::string load(std::string_view type, const std::string& pointer, std::int64_t offset = 0);
  std::string frame_field(std::string_view type, std::size_t offset) {
    return load(type, "%frame", static_cast<std::int64_t>(offset));
  }
  void set_frame_field(std::string_view type, std::size_t offset, const std::string& value);
  std::string warp_field(std::size_t offset) { return at("%warp", static_cast<std::int64_t>(offset)); }
  std::string pattern_field(PatternId pattern, std::size_t offset);

  Lanes read_slot(Ref slot, RegisterClass kind, const Shape& shape);
  // A packed value is written as its scalar, unless it is wanted `whole`.
  void write_slot(Ref slot, const Lanes& lanes, bool whole);

  // Of the registers in `live`.
  std::uint32_t packing(std::span<const Shape> shapes, const SlotSet& live);
  // Returns the label of the code that returns it.
  std::string add_stop(const Stop& stop);

  Plan& plan;
  LlvmText text;
  Program program;
  const std::string mask_type;
  // Accesses with the same key share a window.
  std::map<std::array<std::uint64_t, 4>, std::uint32_t> window_ids;

 private:
  std::string slot_address(Ref slot);

  std::map<Packing, std::uint32_t> packing_ids_{{{}, 0}};
};

}  // namespace stridescope::engine::native
