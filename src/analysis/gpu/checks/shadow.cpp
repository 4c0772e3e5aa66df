#include "analysis/gpu/checks/shadow.hpp"

#include "support/bits.hpp"

namespace stridescope::analysis::checks {

void ShadowRow::assign_cells(const CellSpan& run, std::pmr::memory_resource& arena) {
  if (!spelt_out_) {
    auto* stamps = static_cast<Stamp*>(arena.allocate(kRowCells * sizeof(Stamp), alignof(Stamp)));
    for (unsigned cell : SetBits(cells_)) stamps[cell] = stamp(cell);
    stamps_ = stamps;
    spelt_out_ = true;
  }
  for (unsigned cell : SetBits(run.cells)) stamps_[cell] = run.stamp(cell);
  cells_ |= run.cells;
}

void ShadowRow::copy(const ShadowRow& from, CellMask cells, std::pmr::memory_resource& arena) {
  if (from.is_run()) return assign({from.first_, cells, from.shift_}, arena);
  for (unsigned cell : SetBits(cells)) assign(CellSpan::of_thread(from.stamp(cell), cell, 0), arena);
}

void Shadow::clear() {
  for (Paged<ShadowRow>& rows : planes_) rows.clear();
  values_.clear();
  cell_shift_ = kWidestCellShift;
}

void Shadow::split_cells(unsigned bytes) {
  const auto new_shift = static_cast<unsigned>(std::countr_zero(bytes));
  const unsigned parts = cell_shift_ - new_shift;
  cell_shift_ = new_shift;
  for (Paged<ShadowRow>& rows : planes_) {
    if (rows.empty()) continue;
    Paged<ShadowRow> finer;
    for (std::size_t page = 0; page < rows.size(); page += Paged<ShadowRow>::kPage) {
      const ShadowRow* first = rows.find(page);
      for (std::size_t row = 0; first != nullptr && row < Paged<ShadowRow>::kPage; ++row) {
        for (unsigned cell : SetBits(first[row].cells())) {
          const std::uint64_t position = ((page + row) * kRowCells + cell) << parts;
          const CellSpan run = CellSpan::of_thread(first[row].stamp(cell), position % kRowCells, parts);
          finer.at(position / kRowCells, *arena_).assign(run, *arena_);
        }
      }
    }
    rows = std::move(finer);
  }
}

}  // namespace stridescope::analysis::checks
