// Who last touched each part of one array.
//
// Memory is divided into cells, as small as the narrowest access so far, and 32 cells make a row. A row that
// neighbouring threads touched with one instruction takes 16 bytes; only other rows spell out a stamp for each cell.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory_resource>
#include <vector>

#include "analysis/gpu/checks/site_roles.hpp"

namespace stridescope::analysis::checks {

// An access by one thread: its site, its time and, in the lowest bits, the thread's number in the grid.
using Stamp = std::uint64_t;
using CellMask = std::uint32_t;
inline constexpr unsigned kRowCells = 32;

// Cells that consecutive threads touched, 2^shift cells each.
struct CellSpan {
  Stamp first = 0;  // What cell 0 would have.
  CellMask cells = 0;
  std::uint8_t shift = 0;

  static CellSpan of_thread(Stamp stamp, unsigned cell, unsigned shift);
  Stamp stamp(unsigned cell) const { return first + (cell >> shift); }
};

class ShadowRow {
 public:
  CellMask cells() const { return cells_; }
  bool is_run() const { return !spelt_out_; }
  CellSpan run() const { return {first_, cells_, shift_}; }
  Stamp stamp(unsigned cell) const { return spelt_out_ ? stamps_[cell] : first_ + (cell >> shift_); }

  void assign(const CellSpan& run, std::pmr::memory_resource& arena) {
    if (!spelt_out_ && ((cells_ & ~run.cells) == 0 || (first_ == run.first && shift_ == run.shift))) {
      first_ = run.first;
      shift_ = run.shift;
      cells_ |= run.cells;
    } else {
      assign_cells(run, arena);
    }
  }
  void copy(const ShadowRow& from, CellMask cells, std::pmr::memory_resource& arena);
  void erase(CellMask cells) { cells_ &= ~cells; }

 private:
  void assign_cells(const CellSpan& run, std::pmr::memory_resource& arena);

  union {
    Stamp first_;
    Stamp* stamps_;
  };
  CellMask cells_;
  std::uint8_t shift_;
  bool spelt_out_;
};

// An array of zeroed elements, whose pages appear as they are touched.
template <class T>
class Paged {
 public:
  static constexpr std::size_t kPage = 4096 / sizeof(T);

  bool empty() const { return pages_.empty(); }
  std::size_t size() const { return pages_.size() * kPage; }
  void clear() { pages_.clear(); }

  T* find(std::size_t index) const {
    const std::size_t page = index / kPage;
    return page < pages_.size() && pages_[page] != nullptr ? pages_[page] + index % kPage : nullptr;
  }
  T& at(std::size_t index, std::pmr::memory_resource& arena) {
    if (T* element = find(index)) return *element;
    const std::size_t page = index / kPage;
    if (page >= pages_.size()) pages_.resize(page + 1);
    pages_[page] = static_cast<T*>(std::memset(arena.allocate(kPage * sizeof(T), 64), 0, kPage * sizeof(T)));
    return pages_[page][index % kPage];
  }

 private:
  std::vector<T*> pages_;
};

class Shadow {
 public:
  // For each kind of access a cell keeps the latest one, and an earlier one that is not ordered before it. A
  // conflicting access cannot be ordered after both unless some synchronisation has gathered them.
  // In a kernel that can do that, further accesses are kept too, up to `oldest`. A cell has one of each age only if it
  // has one of the age before.
  enum Age : std::uint8_t { latest, earlier, further, oldest = 65 };

  explicit Shadow(std::pmr::memory_resource& arena) : arena_(&arena) {}

  // Forgets everything; the arena may then be released.
  void clear();
  // Makes the cells no wider than `bytes`, a power of two.
  void fit(unsigned bytes) {
    if (bytes < 1U << cell_shift_) split_cells(bytes);
  }
  unsigned cell_shift() const { return cell_shift_; }
  std::pmr::memory_resource& arena() const { return *arena_; }

  bool has(Kind kind) const { return !plane(kind, latest).empty(); }
  ShadowRow* find(Kind kind, unsigned age, std::uint64_t row) const {
    return index(kind, age) < planes_.size() ? plane(kind, age).find(row) : nullptr;
  }
  ShadowRow& at(Kind kind, unsigned age, std::uint64_t row) {
    if (index(kind, age) >= planes_.size()) planes_.resize(std::size_t{age + 1} * kKinds);
    return planes_[index(kind, age)].at(row, *arena_);
  }
  // What the latest plain store put in a cell; a row's cells are adjacent.
  std::byte* value(std::uint64_t row, unsigned cell) {
    return &values_.at((row * kRowCells + cell) << cell_shift_, *arena_);
  }

 private:
  static constexpr unsigned kWidestCellShift = 4;

  static std::size_t index(Kind kind, unsigned age) { return std::size_t{age} * kKinds + static_cast<unsigned>(kind); }
  const Paged<ShadowRow>& plane(Kind kind, unsigned age) const { return planes_[index(kind, age)]; }
  void split_cells(unsigned bytes);

  std::pmr::memory_resource* arena_;
  unsigned cell_shift_ = kWidestCellShift;
  std::vector<Paged<ShadowRow>> planes_{std::size_t{further} * kKinds};
  Paged<std::byte> values_;
};

inline CellSpan CellSpan::of_thread(Stamp stamp, unsigned cell, unsigned shift) {
  const auto cells = static_cast<CellMask>(((1ULL << (1U << shift)) - 1) << cell);
  return {stamp - (cell >> shift), cells, static_cast<std::uint8_t>(shift)};
}

}  // namespace stridescope::analysis::checks
