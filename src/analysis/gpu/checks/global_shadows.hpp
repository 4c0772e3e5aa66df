// Checks logs of global accesses against what each allocation has seen so far.
//
// Scattered stores make a shadow large and slow, and most of them fill an output in which nothing is touched twice.
// While that holds, a bit for each word proves that nothing races, and the stores are only kept. They are entered in
// the shadow when some other access comes.
#pragma once

#include <map>
#include <memory_resource>

#include "analysis/gpu/checks/conflicts.hpp"
#include "analysis/gpu/checks/kept_stores.hpp"

namespace stridescope::analysis::checks {

class GlobalShadows {
 public:
  GlobalShadows(const engine::Launch& launch, const SiteRoles& facts);

  // Empties the log.
  void check(AccessLog& log);

  const Conflicts& conflicts() const { return finder_.conflicts(); }
  bool may_have_missed_races() const { return finder_.may_have_missed_races(); }

 private:
  struct Record {
    explicit Record(std::pmr::memory_resource& arena) : shadow(arena) {}

    Shadow shadow;
    bool only_first_stores = true;
    unsigned bit_shift = 0;  // A bit of `stored` stands for 2^bit_shift bytes.
    Paged<std::uint64_t> stored;
    KeptStores kept;
  };

  bool keep_first_store(Record& record, const AccessLog& log, const AccessLog::Entry& entry);
  void enter_kept(Record& record);

  const SiteRoles& facts_;
  ChunkArena arena_;
  std::map<const engine::Allocation*, Record> records_;
  ConflictFinder finder_;
};

}  // namespace stridescope::analysis::checks
