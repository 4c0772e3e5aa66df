#include "engine/native/packing.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace stridescope::engine::native {
namespace {

template <class T>
void add_pattern(T* lanes, const PatternTable& table, unsigned width) {
  const T first = lanes[0];
  for (unsigned lane = 0; lane < width; ++lane) lanes[lane] = first + static_cast<T>(table.offsets[lane]);
}

template <class T>
bool remove_pattern(T* lanes, LaneMask users, const PatternTable& table, const Shape& shape) {
  const auto scalar_by = [&](unsigned lane) { return static_cast<T>(lanes[lane] - table.offsets[lane]); };
  const T scalar = scalar_by(std::countr_zero(users));
  T differences = (scalar ^ shape.low) & low_bits(shape.known_bits);
  for (const unsigned lane : SetBits(users)) differences |= scalar_by(lane) ^ scalar;
  if (differences == 0) lanes[0] = scalar;
  return differences == 0;
}

}  // namespace

void Packer::make_whole(const PackedRegister& packed, std::byte* bank) const {
  std::byte* const lanes = bank + (packed.slot & ~kBankBits);
  if (packed.kind == RegisterClass::word)
    add_pattern(reinterpret_cast<std::uint32_t*>(lanes), tables_[packed.shape.pattern], width_);
  if (packed.kind == RegisterClass::wide)
    add_pattern(reinterpret_cast<std::uint64_t*>(lanes), tables_[packed.shape.pattern], width_);
}

bool Packer::make_packed(const PackedRegister& packed, const Warp& warp, const Path& path) const {
  const auto users_in = [&](const Path& some) {
    return program_.blocks[some.block].live.has(packed.index) ? some.lanes : 0;
  };
  LaneMask users = users_in(path);
  for (const Path& other : warp.paths) users |= users_in(other);
  if (users == 0) return true;
  auto* const lanes = reinterpret_cast<std::uint64_t*>(warp.registers + packed.slot);
  const Shape& shape = packed.shape;
  if (packed.kind == RegisterClass::word)
    return remove_pattern(reinterpret_cast<std::uint32_t*>(lanes), users, tables_[shape.pattern], shape);
  if (packed.kind == RegisterClass::wide) return remove_pattern(lanes, users, tables_[shape.pattern], shape);
  const bool holds = (*lanes & users) != 0;
  if ((holds && (*lanes & users) != users) || (shape.known_bits != 0 && holds != (shape.low != 0))) return false;
  *lanes = holds ? ~LaneMask{0} : 0;
  return true;
}

void Packer::unpack(Warp& warp, std::byte* scratch) const {
  for (const PackedRegister& packed : program_.packings[std::exchange(warp.packing, 0)])
    make_whole(packed, (packed.slot & kBankBits) == kWarpBank ? warp.registers : scratch);
}

bool Packer::pack(Warp& warp, const Path& path) const {
  const std::uint32_t wanted = program_.blocks[path.block].packing;
  const Packing &from = program_.packings[warp.packing], &to = program_.packings[wanted];
  const auto lacks = [](const Packing& packing, const PackedRegister& packed) {
    return !std::ranges::binary_search(packing, packed);
  };
  for (const PackedRegister& packed : from) {
    if (lacks(to, packed)) make_whole(packed, warp.registers);
  }
  const bool fits = std::ranges::all_of(
      to, [&](const PackedRegister& packed) { return !lacks(from, packed) || make_packed(packed, warp, path); });
  for (const PackedRegister& packed : from) {
    if (!fits && !lacks(to, packed)) make_whole(packed, warp.registers);
  }
  warp.packing = fits ? wanted : 0;
  return fits;
}

}  // namespace stridescope::engine::native
