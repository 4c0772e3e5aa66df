#include "analysis/gpu/checks/global_shadows.hpp"

#include <algorithm>

#include "support/bits.hpp"

namespace stridescope::analysis::checks {
namespace {

constexpr unsigned kWordBytes = 4;

}  // namespace

GlobalShadows::GlobalShadows(const engine::Launch& launch, const SiteRoles& facts)
    : facts_(facts), finder_(launch, facts) {}

void GlobalShadows::check(AccessLog& log) {
  const engine::Allocation* allocation = nullptr;
  Record* record = nullptr;
  for (const AccessLog::Entry& entry : log.entries()) {
    if (record == nullptr || entry.allocation != allocation) {
      allocation = entry.allocation;
      record = &records_.try_emplace(allocation, arena_).first->second;
    }
    if (record->only_first_stores) {
      if (keep_first_store(*record, log, entry)) continue;
      enter_kept(*record);
    }
    finder_.check(log, entry, record->shadow);
  }
  log.clear();
}

bool GlobalShadows::keep_first_store(Record& record, const AccessLog& log, const AccessLog::Entry& entry) {
  if (facts_.global_roles[entry.site].kind != Kind::write || entry.from.extra != nullptr) return false;
  if (record.kept.empty()) {
    // Stores by neighbouring lanes to neighbouring places are cheapest in the shadow.
    if (entry.offsets == AccessLog::kRegular && (entry.stride == entry.width || entry.stride == 0)) return false;
    record.bit_shift = std::countr_zero(std::min(entry.width, kWordBytes));
  }
  const std::uint64_t origin = shadow_origin(entry.allocation), bits = low_bits(entry.width >> record.bit_shift);
  std::uint64_t alignment = entry.width, again = 0;
  for (const unsigned lane : SetBits(entry.lanes)) {
    const std::uint64_t offset = log.address(entry, lane) - origin, bit = offset >> record.bit_shift;
    std::uint64_t& word = record.stored.at(bit / 64, arena_);
    again |= word & bits << bit % 64;
    word |= bits << bit % 64;
    alignment |= offset;
  }
  if (again != 0 || bits == 0 || (alignment & -alignment) != entry.width) return false;
  record.kept.add(log, entry);
  return true;
}

void GlobalShadows::enter_kept(Record& record) {
  record.only_first_stores = false;
  record.kept.drain([&](const AccessLog& log) { finder_.check(log, log.entries()[0], record.shadow); });
}

}  // namespace stridescope::analysis::checks
