#include "analysis/gpu/checks/word_owners.hpp"

#include "support/bits.hpp"

namespace stridescope::analysis::checks {

inline bool WordOwners::claim(Word& word, const Word& access) {
  if (word.log != access.log) {
    word = access;
    return true;
  }
  word.written |= access.written;
  if (word.warp != access.warp) {
    word.warp = kSeveral;
    return !word.written;
  }
  const bool is_same_phase = word.phase == access.phase;
  word.lane = is_same_phase && word.lane != access.lane ? kSeveral : access.lane;
  word.written_in_phase = (is_same_phase && word.written_in_phase) || access.written;
  word.phase = access.phase;
  return word.lane != kSeveral || !word.written_in_phase;
}

bool WordOwners::keep_apart(const AccessLog& log, const SiteRoles& facts) {
  constexpr unsigned kWordBytes = 4;
  if (++logs_ == 0) {
    words_.clear();
    logs_ = 1;
  }
  for (const AccessLog::Entry& entry : log.entries()) {
    const bool is_write = writes(facts.roles[entry.site].kind);
    const auto warp = static_cast<std::uint8_t>(entry.from.warp);
    for (const unsigned lane : SetBits(entry.lanes)) {
      const Word access{logs_, entry.from.warp_barrier, warp, static_cast<std::uint8_t>(lane), is_write, is_write};
      const std::uint64_t address = log.address(entry, lane), last = (address + entry.width - 1) / kWordBytes;
      if (last >= words_.size()) words_.resize(2 * last + 1);
      for (std::uint64_t word = address / kWordBytes; word <= last; ++word) {
        if (!claim(words_[word], access)) return false;
      }
    }
  }
  return true;
}

}  // namespace stridescope::analysis::checks
