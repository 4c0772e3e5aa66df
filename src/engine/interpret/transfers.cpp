#include "engine/interpret/transfers.hpp"

#include <algorithm>
#include <cstring>

namespace stridescope::engine {
namespace {

// The register that holds an element of memory.
template <class Element>
using Lane = std::conditional_t<sizeof(Element) == 8, std::uint64_t, std::uint32_t>;

// Calls move(lane's bytes, local memory, size) for each word, since neighbouring words belong to different lanes.
template <class Element, class Register, class Move>
void each_local_word(const Executor& x, const Part& part, unsigned element, Register* values, Move move) {
  constexpr std::size_t kPiece = std::min<std::size_t>(sizeof(Element), 4);
  const std::uint64_t base = part.base + element * sizeof(Element);
  using Byte = std::conditional_t<std::is_const_v<Register>, const std::byte, std::byte>;
  if (part.pattern.shape == simd::Pattern::Shape::uniform) {
    std::byte* const row = local_byte(x, 0, base);
    const std::size_t width = x.width;
    if (sizeof(Element) == 4 && part.pattern.full) return move(values, row, 4 * width);
    const auto move_lane = [=](std::size_t lane) {
      for (std::size_t piece = 0; piece < sizeof(Element); piece += kPiece)
        move(reinterpret_cast<Byte*>(values + lane) + piece, row + piece * width + 4 * lane, kPiece);
    };
    if (part.pattern.full) {
      for (std::size_t lane = 0; lane < width; ++lane) move_lane(lane);
    } else {
      for (const unsigned lane : SetBits(part.pattern.lanes)) move_lane(lane);
    }
    return;
  }
  for (const unsigned lane : SetBits(part.pattern.lanes)) {
    for (std::size_t piece = 0; piece < sizeof(Element); piece += kPiece) {
      move(reinterpret_cast<Byte*>(values + lane) + piece,
           local_byte(x, lane, base + part.pattern.offsets[lane] + piece), kPiece);
    }
  }
}

// Calls visit(a value of the element's type, its index) for each element of the vector.
template <class Visit>
void each_element(const Op& op, Visit visit) {
  for (unsigned index = 0; index < op.access.count; ++index) {
    switch (op.access.element_bytes) {
      case 1: visit(std::uint8_t{}, index); break;
      case 2: visit(std::uint16_t{}, index); break;
      case 4: visit(std::uint32_t{}, index); break;
      default: visit(std::uint64_t{}, index);
    }
  }
}

void mark_defined(const Part& part, unsigned bytes, unsigned width) {
  DefinedBytes& defined = part.storage->defined;
  const simd::Pattern& pattern = part.pattern;
  const std::uint64_t offset = part.offset();
  if (offset + pattern.highest + bytes <= defined.prefix()) return;
  if (pattern.contiguous(bytes)) return defined.mark(offset, std::uint64_t{bytes} * width);
  std::uint8_t* const words = defined.words();
  for (const unsigned lane : SetBits(pattern.lanes)) {
    std::uint8_t* const word = &words[(offset + pattern.offsets[lane]) / 4];
    if (bytes == 4) {
      *word = DefinedBytes::kWholeWord;
    } else if (bytes == 8) {
      std::memset(word, DefinedBytes::kWholeWord, 2);
    } else {
      defined.mark(offset + pattern.offsets[lane], bytes);
    }
  }
}

}  // namespace

void load_scalars(const Executor& x, const Op& op, const Part& part, void* const* registers) {
  each_element(op, [&]<class Element>(Element, unsigned index) {
    auto* const values = static_cast<Lane<Element>*>(registers[index]);
    if (part.storage == nullptr) {
      if (sizeof(Element) < 4) std::fill_n(values, x.width, 0);
      return each_local_word<Element>(x, part, index, values, [](void* to, const std::byte* from, std::size_t size) {
        std::memcpy(to, from, size);
      });
    }
    const std::byte* const base = part.data() + index * sizeof(Element);
    if (part.pattern.contiguous(sizeof(Element))) {
      std::copy_n(reinterpret_cast<const Element*>(base), x.width, values);
      return;
    }
    const std::int64_t* const offsets = part.pattern.offsets.data();
    for (unsigned lane = 0, width = x.width; lane < width; ++lane) {
      Element value;
      std::memcpy(&value, base + offsets[lane], sizeof value);
      values[lane] = value;
    }
  });
}

void store_scalars(const Executor& x, const Op& op, const Part& part, const void* const* registers) {
  each_element(op, [&]<class Element>(Element, unsigned index) {
    const auto* const values = static_cast<const Lane<Element>*>(registers[index]);
    if (part.storage == nullptr) {
      return each_local_word<Element>(x, part, index, values, [](const void* from, std::byte* to, std::size_t size) {
        std::memcpy(to, from, size);
      });
    }
    std::byte* const base = part.data() + index * sizeof(Element);
    if (part.pattern.contiguous(sizeof(Element))) {
      std::copy_n(values, x.width, reinterpret_cast<Element*>(base));
      return;
    }
    for (const unsigned lane : SetBits(part.pattern.lanes))
      std::memcpy(base + part.pattern.offsets[lane], values + lane, sizeof(Element));
  });
}

const std::byte* pack_values(Executor& x, const Op& op, const void* const* registers) {
  const unsigned count = op.access.count, width = x.width;
  if (count == 1 && op.access.element_bytes >= 4) return static_cast<const std::byte*>(registers[0]);
  each_element(op, [&]<class Element>(Element, unsigned index) {
    const auto* const values = static_cast<const Lane<Element>*>(registers[index]);
    auto* const packed = reinterpret_cast<Element*>(&x.staging) + index;
    if (count == 1) return static_cast<void>(std::copy_n(values, width, packed));
    for (std::size_t lane = 0; lane < width; ++lane) packed[lane * count] = static_cast<Element>(values[lane]);
  });
  return reinterpret_cast<const std::byte*>(&x.staging);
}

void prepare_write(Executor& x, const Op& op, const Part& part) {
  x.warp->last_store_site = op.site;
  x.warp->last_store_lanes = x.mask;
  if (part.bounds.space == Space::shared) {
    if (x.run.check_definedness) mark_defined(part, op.access.bytes(), x.width);
    return;
  }
  if (x.run.undo) x.run.undo->save(*part.storage, part.offset(), part.pattern, op.access.bytes());
  // Also in a launch that is not checked, for the sake of later ones that are.
  if (!x.run.undo || x.run.check_definedness) mark_defined(part, op.access.bytes(), x.width);
}

}  // namespace stridescope::engine
