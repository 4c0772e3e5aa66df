// Texture and surface instructions. The runtime does the sampling; the accesses are made here, so that they are
// checked and counted like any other.
#include "engine/instructions/common.hpp"
#include "engine/instructions/memory.hpp"
#include "engine/interpret/access.hpp"
#include "engine/textures.hpp"

namespace stridescope::engine {
namespace {

using Geometry = TexelRequest::Geometry;

// What is the same for all lanes, packed into Op::mode. The operands are the object, the layer, three coordinates and
// the level.
struct Form {
  Geometry geometry = Geometry::d1;
  bool integer_coordinates = false;
  std::int8_t gathered_channel = -1;
  bool clamp = false;
};

[[gnu::always_inline]] inline TexelRequest request_of(const Executor& x, const Op& op, unsigned lane) {
  const auto form = std::bit_cast<Form>(op.mode);
  const auto word = [&](unsigned operand) { return x.lanes<U32>(op.operand(operand))[lane]; };
  return {x.lanes<U64>(op.operand(0))[lane],
          form.geometry,
          form.integer_coordinates,
          {word(2), word(3), word(4)},
          word(1),
          std::bit_cast<float>(word(5)),
          form.gathered_channel};
}

// The results are the address of the nearest texel, or 0 for a border, and the channels.
void fetch_texels(Executor& x, const Op& op) {
  const Textures* const textures = x.run.launch.textures;
  for (const unsigned lane : SetBits(x.mask)) {
    const TexelRequest request = request_of(x, op, lane);
    Texel texel;
    if (textures == nullptr || !textures->fetch(request, texel))
      x.report(fault_at(x, op, Fault::Kind::out_of_bounds, lane, {}, request.object));
    x.lanes<U64>(op.result())[lane] = texel.address;
    for (unsigned channel = 0; channel < 4; ++channel)
      x.lanes<U32>(op.result(1 + channel))[lane] = texel.channels[channel];
  }
}

void find_surface_addresses(Executor& x, const Op& op) {
  const Textures* const textures = x.run.launch.textures;
  for (const unsigned lane : SetBits(x.mask)) {
    x.lanes<U64>(op.result())[lane] =
        textures == nullptr
            ? 0
            : textures->surface_address(request_of(x, op, lane), op.offset, std::bit_cast<Form>(op.mode).clamp);
  }
}

Op& emit_lookup(Builder& b, Handler handler, const ptx::Operand& place, Form form, Values results) {
  constexpr std::array<std::string_view, 7> kGeometries = {"1d", "2d", "3d", "a1d", "a2d", "cube", "acube"};
  const auto* const geometry = std::ranges::find_if(kGeometries, [&](std::string_view name) { return b.has(name); });
  if (geometry == kGeometries.end() || !place.is(ptx::Operand::Kind::address) || place.elements.size() != 2)
    throw Error("only texture and surface objects are supported");
  b.scope.kernel.uses.textures = true;
  form.geometry = static_cast<Geometry>(geometry - kGeometries.begin());
  Values operands = b.read_vector(place.elements[1], form.integer_coordinates ? ptx::kS32 : ptx::kF32);
  if (!geometry->starts_with('a')) operands.insert(operands.begin(), b.constant(0));
  operands.resize(4, b.constant(0));
  operands.insert(operands.begin(), b.read(place.elements[0], ptx::kU64));
  operands.push_back(b.has("level") ? b.read(2, ptx::kF32) : b.constant(0));
  Op& op = b.emit(handler, std::move(results), std::move(operands), TaintRule::opaque);
  op.mode = std::bit_cast<U32>(form);
  return op;
}

// Runs the access that `emit` makes only in lanes whose address is not 0.
template <class Emit>
Value unless_null(Builder& b, Value address, Emit emit) {
  const Value inside = b.compute("eq.b64", {address, b.constant(0, RegisterClass::wide)}, 1);
  emit();
  b.block().steps.back().guard = inside;
  b.block().steps.back().op.guard_negated = false;
  return inside;
}

void fetch(Builder& b) {
  if (b.operand_count() > (b.has("level") ? 3U : 2U) || b.type(0).element_bits != 32)
    throw Error("offsets, depth comparison and half results are not supported");
  const std::string_view channel = b.choice({"r", "g", "b", "a"});
  const Form form{.integer_coordinates = b.type(1).is_integer(),
                  .gathered_channel = static_cast<std::int8_t>(
                      channel.empty() ? -1 : static_cast<int>(std::string_view("rgba").find(channel)))};
  Values results = {b.temporary(RegisterClass::wide)};
  for (unsigned i = 0; i < 4; ++i) results.push_back(b.temporary(RegisterClass::word));
  emit_lookup(b, fetch_texels, b.operand(1), form, results);
  const Address address{results[0], 0, Space::global};
  declare_access(b, AccessKind::load, address, 1);
  Value texel;
  const Value inside = unless_null(b, address.base, [&] { texel = emit_load(b, address, 1, 1)[0]; });
  // This changes no value, but leaves the channels undefined where the texel is.
  const Value is_zero = b.compute("and.pred", {inside, b.compute("eq.b32", {texel, b.constant(0)})});
  for (Value& channel : std::span(results).subspan(1)) channel = b.compute("selp.b32", {channel, channel, is_zero});
  b.assign_vector(b.operand(0), {results.begin() + 1, results.end()});
}

void access_surface(Builder& b) {
  const bool loads = b.instruction().name == "suld";
  const ptx::Type type = b.type();
  const unsigned count = b.has("v4") ? 4 : b.has("v2") ? 2 : 1;
  const Address address{b.temporary(RegisterClass::wide), 0, Space::global};
  Values values = loads ? Values() : b.read_vector(b.operand(1), type);
  if (type.bits() < 8 || (!loads && values.size() != count)) throw Error("it has the wrong number of values");
  emit_lookup(b, find_surface_addresses, b.operand(loads ? 1 : 0),
              {.integer_coordinates = true, .clamp = b.has("clamp")}, {address.base})
      .offset = S64{type.bytes()} * count;
  declare_access(b, loads ? AccessKind::load : AccessKind::store, address, type.bytes() * count);
  const auto emit = [&] {
    loads ? void(values = emit_load(b, address, type.bytes(), count)) : emit_store(b, address, type.bytes(), values);
  };
  if (b.has("zero")) {
    const Value inside = unless_null(b, address.base, emit);
    for (Value& value : values)
      value = b.compute(on_bits("selp", type), {value, b.constant(0, class_of(type)), inside});
  } else {
    emit();
  }
  if (loads) b.assign_vector(b.operand(0), values);
}

constexpr InstructionKind kInstructions[] = {
    {"tex tld4", fetch, "1d 2d 3d a1d a2d cube acube v4 base level r g b a", true},
    {"suld sust", access_surface, "b 1d 2d 3d a1d a2d v2 v4 trap clamp zero ca cg cs cv wb wt", true},
};

}  // namespace

Family texture_instructions() { return kInstructions; }

}  // namespace stridescope::engine
