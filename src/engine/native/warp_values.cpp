#include "engine/native/warp_values.hpp"

#include <cstddef>

namespace stridescope::engine::native {

using enum RegisterClass;

WarpValues::WarpValues(Plan& kernel_plan)
    : plan(kernel_plan), program{kernel_plan.rules.patterns}, mask_type(fmt::format("i{}", kernel_plan.width)) {}

std::string_view WarpValues::lane_type(RegisterClass kind) {
  return kind == word ? "i32" : kind == wide ? "i64" : "i1";
}

std::string WarpValues::number(std::uint64_t value, RegisterClass kind) {
  if (kind == predicate) return value != 0 ? "true" : "false";
  return std::to_string(wrap(value, kind == wide));
}

std::string WarpValues::numbers(std::span<const std::int64_t> values, RegisterClass kind) {
  std::string list;
  for (const std::int64_t value : values)
    list.append(list.empty() ? "" : ", ").append(lane_type(kind)).append(" ").append(number(value, kind));
  return fmt::format("<{} x {}> <{}>", values.size(), lane_type(kind), list);
}

std::string WarpValues::spread(const std::string& scalar, RegisterClass kind) {
  if (!scalar.starts_with('%')) return fmt::format("splat ({} {})", lane_type(kind), scalar);
  const std::string type = vector_type(kind);
  return text.value("shufflevector {0} {1}, {0} poison, {2} zeroinitializer", type,
                    text.value("insertelement {} poison, {} {}, i32 0", type, lane_type(kind), scalar),
                    vector_type(word));
}

std::string WarpValues::vector(const Lanes& lanes) {
  if (!lanes.shape.is_packed()) return lanes.vector;
  const std::string first = spread(lanes.scalar, lanes.kind), type = vector_type(lanes.kind);
  const PatternId pattern = lanes.shape.pattern;
  if (pattern == kUniform) return first;
  const LanePatterns& patterns = plan.rules.patterns;
  if (patterns.is_known(pattern))
    return text.value("add {}, {}", numbers(std::span(patterns.known(pattern)).first(plan.width), lanes.kind), first);
  const std::size_t field = lanes.kind == wide ? offsetof(PatternTable, offsets) : offsetof(PatternTable, narrow);
  return text.value("add {} {}, {}", type, load(type, pattern_field(pattern, field)), first);
}

std::string WarpValues::bits(const Lanes& lanes) {
  return lanes.shape.is_packed() ? text.value("sext i1 {} to {}", lanes.scalar, mask_type) : lanes.bits;
}

Lanes WarpValues::of_bits(const std::string& bits) {
  return {.kind = predicate,
          .vector = text.value("bitcast {} {} to {}", mask_type, bits, vector_type(predicate)),
          .bits = bits};
}

Lanes WarpValues::of_comparison(const std::string& vector) {
  return {.kind = predicate,
          .vector = vector,
          .bits = text.value("bitcast {} {} to {}", vector_type(predicate), vector, mask_type)};
}

Lanes WarpValues::choose(const Lanes& condition, const Lanes& yes, const Lanes& no) {
  if (yes.kind == predicate) {
    const std::string differ = text.value("xor {} {}, {}", mask_type, bits(yes), bits(no));
    return of_bits(text.value("xor {} {}, {}", mask_type, bits(no),
                              text.value("and {} {}, {}", mask_type, differ, bits(condition))));
  }
  const std::string by =
      condition.shape.is_packed() ? "i1 " + condition.scalar : vector_type(predicate) + " " + condition.vector;
  return {.kind = yes.kind,
          .vector = text.value("select {0}, {1} {2}, {1} {3}", by, vector_type(yes.kind), vector(yes), vector(no))};
}

// Between a mask of the warp's width and the 64 bits in which the engine keeps it.
std::string WarpValues::resized_mask(const std::string& mask, bool to_word) {
  if (plan.width == 64) return mask;
  return to_word ? text.value("zext {} {} to i64", mask_type, mask) : text.value("trunc i64 {} to {}", mask, mask_type);
}

std::string WarpValues::at(const std::string& pointer, std::int64_t offset) {
  return offset == 0 ? pointer : text.value("getelementptr i8, ptr {}, i64 {}", pointer, offset);
}

std::string WarpValues::load(std::string_view type, const std::string& pointer, std::int64_t offset) {
  return text.value("load {}, ptr {}, align 4", type, at(pointer, offset));
}

void WarpValues::set_frame_field(std::string_view type, std::size_t offset, const std::string& value) {
  text.line("store {} {}, ptr {}, align 1", type, value, at("%frame", static_cast<std::int64_t>(offset)));
}

std::string WarpValues::pattern_field(PatternId pattern, std::size_t offset) {
  return at(frame_field("ptr", offsetof(Frame, patterns)),
            static_cast<std::int64_t>(pattern * sizeof(PatternTable) + offset));
}

std::string WarpValues::slot_address(Ref slot) {
  const Ref bank = slot & kBankBits;
  return at(bank == kWarpBank      ? "%registers"
            : bank == kScratchBank ? "%scratch"
                                   : frame_field("ptr", offsetof(Frame, constants)),
            slot & ~kBankBits);
}

Lanes WarpValues::read_slot(Ref slot, RegisterClass kind, const Shape& shape) {
  if (shape.has_known_scalar()) return {shape, kind, number(shape.low, kind)};
  const std::string address = slot_address(slot);
  if (kind != predicate) {
    if (shape.is_packed()) return {shape, kind, load(lane_type(kind), address)};
    return {.kind = kind, .vector = text.value("load {}, ptr {}, align 64", vector_type(kind), address)};
  }
  const std::string all = load(mask_type, address);
  return shape.is_packed() ? Lanes{shape, kind, text.value("icmp ne {} {}, 0", mask_type, all)} : of_bits(all);
}

void WarpValues::write_slot(Ref slot, const Lanes& lanes, bool whole) {
  if (lanes.kind == predicate) {
    text.line("store i64 {}, ptr {}", resized_mask(bits(lanes), true), slot_address(slot));
  } else if (lanes.shape.is_packed() && !whole) {
    text.line("store {} {}, ptr {}", lane_type(lanes.kind), lanes.scalar, slot_address(slot));
  } else {
    text.line("store {} {}, ptr {}, align 64", vector_type(lanes.kind), vector(lanes), slot_address(slot));
  }
}

std::uint32_t WarpValues::packing(std::span<const Shape> shapes, const SlotSet& live) {
  Packing registers;
  live.each([&](std::uint32_t index) {
    const Ref slot = plan.slots.slot(index);
    if (shapes[index].is_packed()) registers.push_back({index, slot, plan.slots.kind(slot), shapes[index]});
  });
  const auto [known, added] = packing_ids_.try_emplace(registers, program.packings.size());
  if (added) program.packings.push_back(std::move(registers));
  return known->second;
}

std::string WarpValues::add_stop(const Stop& stop) {
  program.stops.push_back(stop);
  return fmt::format("stop{}", program.stops.size() - 1);
}

}  // namespace stridescope::engine::native
