// Bulk copies, tensor copies, and the stores to another block that complete on its mbarrier.
#include "engine/instructions/bulk_copies.hpp"

#include <cstring>

#include "engine/address_map.hpp"
#include "engine/instructions/common.hpp"
#include "engine/instructions/memory.hpp"
#include "engine/interpret/copy_engine.hpp"
#include "engine/semantics/floating.hpp"

namespace stridescope::engine {
namespace {

constexpr U32 kChunk = BulkCopy::kChunk, kTileAlignment = 128, kMapAlignment = 64, kLargestCopy = 1 << 20;
constexpr std::uint16_t kNanFill = 0x7FF7;  // A NaN in every format.
constexpr std::array<std::string_view, 9> kReductions = {"", "add", "min", "max", "inc", "dec", "and", "or", "xor"};

struct Form {
  enum class Route : std::uint8_t { to_shared, to_global, between_blocks } route{};
  std::uint8_t rank = 0;  // 0 without a map.
  std::uint8_t reduction = 0;
  bool is_im2col = false, multicasts = false;
  Origin tile_origin, source_origin;
};

// An operation's operands. `far` is a global address, a map's generic one, or the source of a copy between blocks. A
// tensor copy has its coordinates in place of the size, and then im2col's offsets. A remote store has its values there.
enum : unsigned { kForm, kTile, kFar, kMbarrier, kTargets, kSize };

class Issue {
 public:
  Issue(Executor& x, const Op& op, unsigned lane)
      : x_(x), op_(op), lane_(lane), form_(*x.lanes<Form>(op.operand(kForm))) {}

  void copy_linear() {
    const U32 size = word(kSize);
    if (size % kChunk != 0 || size >= kLargestCopy) return reject(OperandField::copy_size, size);
    if (const U64 misplaced = (far() | word(kTile)) % kChunk; misplaced != 0)
      return reject(OperandField::copy_address, misplaced);
    if (size != 0) move({{{far(), 0, size}}, size, size}, far(), site().type, nullptr);
  }

  void copy_tensor() {
    TensorMap map;
    if (!read_map(map)) return;
    TensorCoordinates start{}, offsets{};
    for (unsigned i = 0; i < form_.rank; ++i) start[i] = static_cast<S32>(word(kSize + i));
    for (unsigned i = kSize + form_.rank; i < op_.reads; ++i)
      offsets[i - kSize - form_.rank + 1] = static_cast<S32>(word(i) & 0xFFFF);
    if (map.rank() != form_.rank) return reject(OperandField::map_rank, map.rank());
    if ((map.is_im2col != 0) != form_.is_im2col) return reject(OperandField::map_mode, map.is_im2col);
    if (word(kTile) % kTileAlignment != 0) return reject(OperandField::tile_address, word(kTile) % kTileAlignment);
    if (map.interleave == 0 && static_cast<U32>(start[0]) * map.element().bytes() % kChunk != 0)
      return reject(OperandField::first_coordinate, start[0]);
    if (const S32 least = std::ranges::min(start); least < 0 && form_.route == Form::Route::to_global)
      return reject(OperandField::store_coordinate, least);
    move(box_at(map, start, offsets), map.address, map.element(), &map);
  }

  void store_remotely() {
    const unsigned element_bytes = site().type.bytes(), bytes = element_bytes * (op_.reads - kSize);
    if (word(kTile) % bytes != 0) return reject(OperandField::copy_address, word(kTile) % bytes);
    BulkCopy copy(x_, op_, lane_, {{{0, 0, bytes}}, bytes, bytes});
    for (unsigned i = kSize; i < op_.reads; ++i) {
      const U64 value =
          x_.lane_value(op_.operand(i), element_bytes == 8 ? RegisterClass::wide : RegisterClass::word, lane_);
      std::memcpy(&copy.data()[std::size_t{i - kSize} * element_bytes], &value, element_bytes);
    }
    copy.write_shared({word(kTile)}, {word(kMbarrier)}, reduction_named(kReductions[form_.reduction], site().type));
  }

 private:
  const Site& site() const { return x_.run.kernel.sites[op_.site]; }
  U32 word(unsigned operand) const { return x_.lanes<U32>(op_.operand(operand))[lane_]; }
  U64 far() const { return x_.lanes<U64>(op_.operand(kFar))[lane_]; }
  void reject(OperandField field, auto value) const { x_.reject(op_, lane_, field, static_cast<std::int64_t>(value)); }

  bool read_map(TensorMap& map) const {
    const ObjectBounds bounds = locate(x_, Space::generic, {}, far());
    const bool is_global = bounds.space == Space::global;
    if (bounds.space == Space::shared || bounds.space == Space::local || (is_global && far() % kMapAlignment != 0) ||
        !read_generic(x_, lane_, far(), std::as_writable_bytes(std::span(&map, 1)))) {
      reject(OperandField::map_address, far());
      return false;
    }
    if (is_global) x_.touched.add(*bounds.allocation, AccessKind::load);
    if (!map.problem()) return true;
    reject(OperandField::map_contents, 0);
    return false;
  }

  static void round_to_tf32(std::span<std::byte> data) {
    for (std::size_t at = 0; at < data.size(); at += sizeof(U32)) {
      U32 bits = 0;
      std::memcpy(&bits, &data[at], sizeof bits);
      if (std::isfinite(floating::from_bits(bits))) bits = (bits + 0xFFF + (bits >> 13 & 1)) & ~0x1FFFU;
      std::memcpy(&data[at], &bits, sizeof bits);
    }
  }

  void move(TensorBox box, U64 start, ptx::Type type, const TensorMap* map) {
    const Reduction reduction = reduction_named(kReductions[form_.reduction], type);
    if (form_.reduction != 0 && reduction == nullptr) return reject(OperandField::reduction, 0);
    const BulkCopy::Place tile{word(kTile), form_.tile_origin}, mbarrier{word(kMbarrier)};
    BulkCopy copy(x_, op_, lane_, std::move(box));
    if (form_.route == Form::Route::to_global) {
      copy.read_shared(tile, std::nullopt);
      return copy.write_global(site().origin, start, reduction);
    }
    if (form_.route == Form::Route::between_blocks) {
      copy.read_shared({static_cast<U32>(start), form_.source_origin}, mbarrier);
    } else {
      copy.read_global(site().origin, start, map != nullptr && map->fills_with_nan != 0 ? kNanFill : 0);
      if (map != nullptr && map->type >= TensorMap::Type::tf32) round_to_tf32(copy.data());
    }
    if (!form_.multicasts) return copy.write_shared(tile, mbarrier, reduction);
    for (const unsigned rank : SetBits(word(kTargets) & 0xFFFF)) {
      if (rank >= x_.run.launch.cluster_size()) return reject(OperandField::cluster_rank, rank);
      copy.write_shared({in_block_of_rank(tile.address, rank)}, {in_block_of_rank(mbarrier.address, rank)}, reduction);
    }
  }

  Executor& x_;
  const Op& op_;
  unsigned lane_;
  const Form& form_;
};

template <void (Issue::*kAction)()>
void issue_for_each_lane(Executor& x, const Op& op) {
  for (const unsigned lane : SetBits(x.mask)) {
    if (x.sm->end == Outcome::End::finished) (Issue(x, op, lane).*kAction)();
  }
}

Value sum_of(Builder& b, const Address& address, RegisterClass kind) {
  const Value base = b.resize(address.base, kind, false);
  return address.offset == 0
             ? base
             : b.compute(kind == RegisterClass::wide ? "add.b64" : "add.b32", {base, b.constant(address.offset, kind)});
}

Value shared_address(Builder& b, std::size_t operand) {
  return sum_of(b, b.address(b.operand(operand), Space::shared), RegisterClass::word);
}

std::uint8_t reduction_of(const Builder& b) {
  const auto found =
      std::find_if(kReductions.begin() + 1, kReductions.end(), [&](std::string_view name) { return b.has(name); });
  return found == kReductions.end() ? 0 : static_cast<std::uint8_t>(found - kReductions.begin());
}

// Adds the coordinates and offsets, and returns the number of the operand after them.
std::size_t read_coordinates(Builder& b, const ptx::Operand& tensor, std::size_t next, Form& form, Values& operands) {
  if (tensor.elements.size() != 2) throw Error("it needs a map and coordinates");
  const Values start = b.read_vector(tensor.elements[1], ptx::kS32);
  if (start.size() > TensorMap::kMostDimensions || !b.has(fmt::format("{}d", start.size())))
    throw Error("it has the wrong number of coordinates");
  form.rank = static_cast<std::uint8_t>(start.size());
  form.is_im2col = b.has("im2col") || b.has("im2col_no_offs");
  operands.insert(operands.end(), start.begin(), start.end());
  if (!b.has("im2col")) return next;
  const Values offsets = b.read_vector(b.operand(next), ptx::kU32);
  if (offsets.size() + 2 != start.size()) throw Error("it has the wrong number of offsets");
  operands.insert(operands.end(), offsets.begin(), offsets.end());
  return next + 1;
}

}  // namespace

void expand_bulk_copy(Builder& b) {
  using enum Form::Route;
  const bool is_tensor = b.has("tensor");
  Form form{.route = b.has("bulk_group") ? to_global : (b.has("global") ? to_shared : between_blocks),
            .reduction = reduction_of(b),
            .multicasts = b.has("multicast::cluster")};
  const ptx::Operand& far_operand = b.operand(form.route == to_global ? 0 : 1);
  const Address tile = b.address(b.operand(form.route == to_global ? 1 : 0), Space::shared);
  const Address far = b.address(far_operand, form.route == between_blocks ? Space::shared : Space::global);
  form.tile_origin = tile.origin;
  form.source_origin = far.origin;
  const AccessKind kind =
      form.route == to_shared ? AccessKind::load : (form.reduction != 0 ? AccessKind::atomic : AccessKind::store);
  declare_access(b, kind,
                 form.route == between_blocks
                     ? tile
                     : Address{far.base, far.offset, Space::global, is_tensor ? Origin() : far.origin},
                 kChunk, form.reduction != 0 ? Order::relaxed : Order::weak);
  b.site().result_used = false;
  b.site().bypasses_l1 = true;

  Values operands = {
      {}, sum_of(b, tile, RegisterClass::word), sum_of(b, far, RegisterClass::wide), b.constant(0), b.constant(0)};
  std::size_t next = 2;
  if (!is_tensor) operands.push_back(b.read(next++, ptx::kU32));
  if (form.route != to_global) operands[kMbarrier] = shared_address(b, next++);
  if (is_tensor) next = read_coordinates(b, far_operand, next, form, operands);
  if (form.multicasts) operands[kTargets] = b.read(next, ptx::kU32);
  operands[kForm] = description(b, form);
  b.emit(is_tensor ? issue_for_each_lane<&Issue::copy_tensor> : issue_for_each_lane<&Issue::copy_linear>, {}, operands,
         TaintRule::consume);
}

void expand_remote_store(Builder& b) {
  if (!b.has("mbarrier::complete_tx::bytes") || !b.has("shared::cluster"))
    throw Error("it is supported only on .shared::cluster, with an mbarrier");
  const Form form{.reduction = reduction_of(b)};
  const Values values = b.read_vector(b.operand(1), b.type());
  if (b.type().bits() < 32 || !std::has_single_bit(values.size()) ||
      (form.reduction != 0 && reduction_named(kReductions[form.reduction], b.type()) == nullptr))
    throw Error("it is not supported on this type");
  declare_access(b, form.reduction != 0 ? AccessKind::atomic : AccessKind::store,
                 b.address(b.operand(0), Space::shared), b.type().bytes() * values.size());
  b.site().result_used = false;
  Values operands = {description(b, form), shared_address(b, 0), b.constant(0, RegisterClass::wide),
                     shared_address(b, 2), b.constant(0)};
  operands.insert(operands.end(), values.begin(), values.end());
  b.emit(issue_for_each_lane<&Issue::store_remotely>, {}, operands, TaintRule::opaque);
}

}  // namespace stridescope::engine
