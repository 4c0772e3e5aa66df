// How a warp goes through a kernel, worked out before any code is made.
//
// The interpreter runs the lanes at the lowest block while the others wait. Here it is known for each block where
// others may be waiting, so that a warp's progress is ordinary control flow: a jump past such a place leaves its lanes
// at the target, and goes to that place instead. Shapes flow along those jumps.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/native/shapes.hpp"
#include "engine/native/slots.hpp"

namespace stridescope::engine::native {

struct BlockPlan {
  bool is_reached = false;
  std::vector<std::uint32_t> waiting;  // Later blocks at which other lanes may be, in order.
  SlotSet kept;                        // What those lanes still need, so that writes leave their part alone.
  std::vector<Shape> shapes;           // Of the warp bank at its start; unset for what is not live.
  bool diverges = false;               // Its exit may split the lanes.

  std::uint32_t first_waiting() const { return waiting.empty() ? kNoBlock : waiting.front(); }
};

struct OpPlan {
  Inference result{Shape::varying()};  // Of each of its results.
  bool is_interpreted = false;
};

class Plan {
 public:
  // The launch's prologue has run. The plan holds for all launches with the same specialisation.
  explicit Plan(const LaunchState& launch);

  const OpPlan& of(const Op& op) const { return ops_[&op - code.ops.data()]; }
  // Unless its guard is a constant that every lane passes.
  bool has_guard(const Op& op);

  const LaunchState& run;
  const Code& code;
  const unsigned width;
  const Slots slots;
  const Liveness liveness, nan_liveness;
  ShapeRules rules;
  std::vector<BlockPlan> blocks;

 private:
  Shape shape_of(Ref slot, RegisterClass kind);
  bool only_upper_word_is_used(const Op& op, const CodeBlock& block);
  OpPlan plan_lane_operation(const Op& op, const CodeBlock& block);
  OpPlan plan_collective(const Op& op);
  OpPlan plan_operation(const Op& op, const CodeBlock& block);
  void visit(std::uint32_t index);
  void leave(std::uint32_t index);
  void jump(std::uint32_t target, std::vector<std::uint32_t> waiting);
  void resume_first(std::vector<std::uint32_t> waiting);
  void enter(std::uint32_t index, const std::vector<std::uint32_t>& waiting);

  std::vector<OpPlan> ops_;
  std::vector<Shape> current_;
  bool changed_ = true;
};

// Where each lane of a shuffle reads from, if its other operands are these constants.
simd::Shuffled constant_shuffle(const Op& op, std::span<const CacheLine> constants);

}  // namespace stridescope::engine::native
