// A segment is a stretch of a block that runs wholly or not at all. Its checks come first, then its arithmetic, and
// only then does it change a register or memory. So when a check fails, the interpreter simply runs it instead.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/native/accesses.hpp"

namespace stridescope::engine::native {

class Segment {
 public:
  // `shapes` are those of all slots, and follow the operations. `mask` names the active lanes.
  Segment(WarpValues& values, std::uint32_t block, std::vector<Shape>& shapes, std::string mask);

  Lanes read(Ref slot, RegisterClass kind);
  void require(std::string condition);
  bool accepts(const Op& op) const;
  // With `any_nan`, nothing will tell which NaN it gives.
  void add(const Op& op, bool any_nan);
  // For an operation that the engine runs after the segment: its registers will be whole.
  void prepare_for_engine(const Op& op);
  // Returns the arguments of Services::update, after the frame and the operation.
  std::string place_atomic(const Op& op);

  bool has_checks() const { return !checks_.empty(); }
  // `needed` names the values that the code after it uses.
  void finish(const SlotSet& live, const std::string& failure, const std::string& needed);

 private:
  struct Register {
    Lanes initial, current;
    bool is_written = false, is_wanted_whole = false;
  };

  Register& entry(Ref slot);
  void write(const Op& op, unsigned result, Lanes lanes);
  Lanes guard_of(const Op& op);
  std::string mask_of(const Op& op);
  Lanes address_of(const Op& op);

  std::string call(Opcode opcode, std::span<const Lanes> operands, bool in_vectors, bool any_nan);
  void check_premise(Premise premise, const Lanes& operand);
  void check_one_quotient(std::span<const Lanes> operands);
  std::optional<Indexed> as_index(const Op& op, std::span<const Lanes> operands);
  Lanes apply(const Op& op, bool any_nan);
  Lanes combine_predicates(const Op& op);
  Lanes select(const Op& op);
  Lanes read_thread_index(const Op& op);
  std::string members_of(const Op& op, unsigned operand);
  void add_shuffle(const Op& op);
  Lanes count_votes(const Op& op);

  WarpValues& v_;
  LlvmText& text_;
  const SlotSet& kept_;
  std::vector<Shape>& shapes_;
  std::string mask_;
  std::map<Ref, Register> registers_;
  std::vector<Ref> order_;  // Of the writes.
  std::vector<Check> checks_;
  Accesses accesses_;
  unsigned operations_ = 0;
};

}  // namespace stridescope::engine::native
