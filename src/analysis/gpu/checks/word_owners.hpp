// A quick proof that a block's accesses to shared memory between two barriers hold no race. Sorts and scans scatter
// their lanes by the data, so no two of their logs are alike, and a shadow takes ten times as long over each lane.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/gpu/checks/access_log.hpp"

namespace stridescope::analysis::checks {

class WordOwners {
 public:
  // True if each word that was written had one warp to itself, and one lane between that warp's own barriers.
  // False proves nothing.
  bool keep_apart(const AccessLog& log, const SiteRoles& facts);

 private:
  static constexpr std::uint8_t kSeveral = 0xff;

  struct Word {
    std::uint32_t log = 0;  // The rest holds only for this one.
    Time phase = 0;         // The warp's last barrier.
    std::uint8_t warp = 0, lane = 0;
    bool written = false, written_in_phase = false;
  };

  static bool claim(Word& word, const Word& access);

  std::vector<Word> words_;
  std::uint32_t logs_ = 0;
};

}  // namespace stridescope::analysis::checks
