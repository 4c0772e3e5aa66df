#include <fmt/core.h>

#include <cstdint>

#include "advice/fault_findings.hpp"

namespace stridescope::advice {
namespace {

struct Diagnosis {
  std::string problem, fix;
};

Diagnosis diagnose(profile::OperandField field, std::int64_t value) {
  using enum profile::OperandField;
  switch (field) {
    case copy_size:
      return {fmt::format("a size of {} bytes", value), "Copy a multiple of 16 bytes that fits in shared memory."};
    case copy_address:
      return {fmt::format("an address that is {} bytes off its alignment", value),
              "Align both ends of a bulk copy to 16 bytes, and an st.async to its size."};
    case tile_address:
      return {fmt::format("a tile in shared memory that is {} bytes past a multiple of 128", value),
              "Declare the tile with alignas(128), or alignas(1024) if it is swizzled."};
    case map_address:
      return {fmt::format("a tensor map at {:#x}", value),
              "Pass the map as a const __grid_constant__ parameter, or keep it in global or constant memory at a "
              "multiple of 64 bytes."};
    case map_contents:
      return {"a tensor map that is not valid",
              "Check that the call which encodes the map succeeded, and that the map was copied whole."};
    case map_rank:
      return {fmt::format("another number of coordinates than the map's tensorRank of {}", value),
              "Use the instruction's form for the map's rank."};
    case map_mode:
      return {fmt::format("a map that was encoded {}", value != 0 ? "for im2col" : "as tiled"),
              "Use the instruction's form for the map's mode."};
    case first_coordinate:
      return {fmt::format("a first coordinate of {}, which is no multiple of 16 bytes", value),
              "Start each box at a multiple of 16 bytes along the innermost dimension."};
    case store_coordinate:
      return {fmt::format("a coordinate of {} for a store", value),
              "Only a load may start before the tensor, so start the box at 0 or later."};
    case reduction:
      return {"a reduction that the tensorDataType of its map does not have", "Use a type that has this reduction."};
    case cluster_rank:
      return {fmt::format("a multicast mask with block {}, which the cluster does not have", value),
              "Launch with the cluster size that the mask assumes."};
    case mbarrier_block:
      return {"an mbarrier that is not in the shared memory where it is needed",
              "Keep the mbarrier in the shared memory of the block that receives the data."};
    case descriptor_a:
    case descriptor_b:
      return {fmt::format("a descriptor of {} that reaches byte {} of shared memory, past its end",
                          field == descriptor_a ? "A" : "B", value),
              "Check the descriptor's start address, leading byte offset and stride byte offset, which all count units "
              "of 16 bytes, and the launch's shared memory."};
    case warpgroup: break;
  }
  return {fmt::format("no whole warpgroup, in a block of {} threads", value),
          "Issue wgmma from four whole warps, the first of which has a number that is a multiple of 4."};
}

Findings find(const Context& context) {
  return from_faults<profile::InvalidOperand>(context, [](const profile::Fault&, const profile::InvalidOperand& operand,
                                                          const Terms& terms, profile::Finding& finding) {
    const Diagnosis diagnosis = diagnose(operand.field, static_cast<std::int64_t>(operand.value));
    finding.message = fmt::format("{} issues this with {}. That ends the launch.",
                                  capitalised(thread_of(operand.by, terms)), diagnosis.problem);
    finding.fix.text = diagnosis.fix;
  });
}

}  // namespace

extern const RuleDefinition invalid_operand_rule = {
    Rule::invalid_operand, "A bulk copy, a tensor copy or a wgmma has an operand that the device rejects.", find};

}  // namespace stridescope::advice
