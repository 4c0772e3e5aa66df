// A kernel's changes to a tensor map.
#include <cstddef>

#include "engine/instructions/common.hpp"
#include "engine/instructions/memory.hpp"
#include "engine/instructions/warp.hpp"
#include "engine/tensor_map.hpp"

namespace stridescope::engine {
namespace {

struct Field {
  std::string_view name;
  std::size_t offset;
  unsigned bytes, count = 1;
};

constexpr unsigned kDimensions = TensorMap::kMostDimensions;
constexpr Field kFields[] = {
    {"global_address", offsetof(TensorMap, address), 8},
    {"rank", offsetof(TensorMap, last_dimension), 1},
    {"box_dim", offsetof(TensorMap, box), 4, kDimensions},
    {"global_dim", offsetof(TensorMap, last), 4, kDimensions},
    {"global_stride", offsetof(TensorMap, strides), 8, kDimensions - 1},
    {"element_stride", offsetof(TensorMap, steps), 1, kDimensions},
    {"elemtype", offsetof(TensorMap, type), 1},
    {"interleave_layout", offsetof(TensorMap, interleave), 1},
    {"swizzle_mode", offsetof(TensorMap, swizzle), 1},
    {"fill_mode", offsetof(TensorMap, fills_with_nan), 1},
};

void replace_field(Builder& b) {
  const auto* const field = std::ranges::find_if(kFields, [&](const Field& some) { return b.has(some.name); });
  if (field == std::end(kFields)) throw Error("it names no field");
  const auto ordinal = static_cast<U64>(field->count > 1 ? b.operand(1).value : 0);
  if (ordinal >= kDimensions) throw Error("it names no dimension");
  if (ordinal >= field->count) return;
  Address address = b.address(b.operand(0), space_of(b));
  address.offset += static_cast<std::int64_t>(field->offset + ordinal * field->bytes);
  Value value = b.read(field->count > 1 ? 2 : 1, field->bytes == 8 ? ptx::kB64 : ptx::kB32);
  if (field->name == "global_dim") value = b.compute("sub.b32", {value, b.constant(1)});
  declare_access(b, AccessKind::store, address, field->bytes);
  emit_store(b, address, field->bytes, {value});
}

// Each lane copies a word from shared to global memory.
void publish(Builder& b) {
  std::array<U64, 32> offsets{};
  for (std::size_t lane = 0; lane < offsets.size(); ++lane) offsets[lane] = 4 * lane;
  const auto own_word = [&](std::size_t operand, Space space, AccessKind kind) {
    Address address = b.address(b.operand(operand), space);
    const RegisterClass width = b.kind(address.base);
    address.base = b.compute(width == RegisterClass::wide ? "add.b64" : "add.b32",
                             {address.base, b.scope.ir.unique_constant(width, offsets)});
    b.site().kind = SiteKind::matrix_access;
    declare_access(b, kind, address, 4);
    return address;
  };
  meet_lanes(b, b.constant(~0U));
  const Values words = emit_load(b, own_word(1, Space::shared, AccessKind::load), 4, 1);
  b.add_site(b.site().opcode, SiteKind::matrix_access);
  emit_store(b, own_word(0, Space::global, AccessKind::store), 4, words);
  b.block().steps.back().op.taint = TaintRule::load;  // A map's unused bytes need not be set.
}

void expand(Builder& b) { b.has("replace") ? replace_field(b) : publish(b); }

constexpr InstructionKind kInstructions[] = {
    {"tensormap", expand,
     "replace tile global_address rank box_dim global_dim global_stride element_stride elemtype interleave_layout "
     "swizzle_mode fill_mode global shared::cta b1024 cp_fenceproxy tensormap::generic release cta cluster gpu sys "
     "sync "
     "aligned",
     true},
};

}  // namespace

Family tensor_map_instructions() { return kInstructions; }

}  // namespace stridescope::engine
