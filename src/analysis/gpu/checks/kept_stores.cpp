#include "analysis/gpu/checks/kept_stores.hpp"

#include <algorithm>
#include <cstring>

namespace stridescope::analysis::checks {

using Entry = AccessLog::Entry;

// An entry is followed by its offsets, if its `offsets` gives their number, and then by its values.
void KeptStores::add(const AccessLog& log, const Entry& store) {
  Entry entry = store;
  std::span<const std::int64_t> offsets = log.offsets(store);
  if (store.offsets != AccessLog::kRegular) {
    if (std::ranges::equal(offsets, offsets_)) {
      offsets = {};
    } else {
      offsets_.assign(offsets.begin(), offsets.end());
    }
    entry.offsets = offsets.size();
  }
  const std::span<const std::byte> values = log.values(store);
  if (empty() || pieces_.back().used + sizeof entry + offsets.size_bytes() + values.size() > kChunkBytes) {
    pieces_.emplace_back();
  }
  Piece& piece = pieces_.back();
  for (const auto part : {std::as_bytes(std::span<const Entry>(&entry, 1)), std::as_bytes(offsets), values}) {
    std::ranges::copy(part, piece.chunk.get() + piece.used);
    piece.used += part.size();
  }
}

void KeptStores::drain(const std::function<void(const AccessLog&)>& take) {
  AccessLog log;
  for (; !empty(); pieces_.pop_front()) {
    const Piece& piece = pieces_.front();
    for (const std::byte* at = piece.chunk.get(); at != piece.chunk.get() + piece.used;) {
      Entry entry;
      std::memcpy(&entry, at, sizeof entry);
      at += sizeof entry;
      if (entry.offsets != AccessLog::kRegular && entry.offsets != 0) {
        offsets_.resize(entry.offsets);
        std::memcpy(offsets_.data(), at, entry.offsets * sizeof offsets_[0]);
        at += entry.offsets * sizeof offsets_[0];
      }
      const std::span values(at, entry.lanes_spanned() * entry.width);
      at += values.size();
      log.assign(entry, offsets_, values);
      take(log);
    }
  }
}

}  // namespace stridescope::analysis::checks
