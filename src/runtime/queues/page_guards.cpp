#include "runtime/queues/page_guards.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "support/bits.hpp"

namespace stridescope::runtime {
namespace {

// Each guard splits a mapping, and a process may have 65,530 of those.
constexpr std::size_t kMostGuards = 16384;

const auto page_bytes = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));

bool overlap(AddressRange first, AddressRange second) { return first.begin < second.end && second.begin < first.end; }

void merge(std::vector<AddressRange>& ranges) {
  std::ranges::sort(ranges, {}, &AddressRange::begin);
  std::vector<AddressRange> merged;
  for (const AddressRange& range : ranges) {
    if (range.begin == range.end) continue;
    if (merged.empty() || merged.back().end < range.begin) merged.push_back(range);
    merged.back().end = std::max(merged.back().end, range.end);
  }
  ranges = std::move(merged);
}

}  // namespace

AddressRange pages_around(AddressRange range) {
  return {range.begin / page_bytes * page_bytes, round_up(range.end, page_bytes)};
}

AddressRange pages_within(AddressRange range) {
  const std::uint64_t begin = round_up(range.begin, page_bytes);
  return {begin, std::max(begin, range.end / page_bytes * page_bytes)};
}

bool protect(AddressRange pages, Protection protection) {
  constexpr std::array kAllowed{PROT_READ | PROT_WRITE, PROT_READ, PROT_NONE};
  return mprotect(reinterpret_cast<void*>(pages.begin), pages.end - pages.begin,
                  kAllowed[static_cast<std::size_t>(protection)]) == 0;
}

// A signal's handler that finds its own thread holding it must not look.
class PageGuards::Lock {
 public:
  explicit Lock(const PageGuards& guards) : flag_(std::exchange(is_held_, true) ? nullptr : &guards.locked_) {
    while (flag_ != nullptr && flag_->test_and_set(std::memory_order_acquire)) sched_yield();
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() {
    if (flag_ == nullptr) return;
    flag_->clear(std::memory_order_release);
    is_held_ = false;
  }

  explicit operator bool() const { return flag_ != nullptr; }

 private:
  static inline thread_local bool is_held_ = false;
  std::atomic_flag* flag_;
};

void PageGuards::set(std::uint32_t owner, std::vector<AddressRange> no_access, std::vector<AddressRange> read_only) {
  merge(no_access);
  merge(read_only);
  std::vector<AddressRange> both = no_access;
  both.insert(both.end(), read_only.begin(), read_only.end());
  merge(both);
  if (both.empty() && !owned_.contains(owner)) return;
  if (guards_.size() + both.size() > kMostGuards) both = no_access = read_only = {};

  const Lock lock(*this);
  ++generation_;
  for (const AddressRange& pages : owned_[owner]) {
    guards_.erase(pages.end);
    const auto stays_closed = [&](AddressRange closed) {
      return closed.begin <= pages.begin && pages.end <= closed.end;
    };
    const auto candidate = std::ranges::upper_bound(no_access, pages.begin, {}, &AddressRange::end);
    if (candidate == no_access.end() || !stays_closed(*candidate)) protect(pages, Protection::none);
  }
  for (const AddressRange& pages : both) guards_[pages.end] = {pages, owner};
  for (const AddressRange& pages : read_only) protect(pages, Protection::read_only);
  for (const AddressRange& pages : no_access) protect(pages, Protection::no_access);
  for (const Tripwire& wire : tripwires_) {
    const auto reaches = [&](AddressRange pages) { return overlap(pages, wire.pages); };
    if (wire.is_set && (std::ranges::any_of(owned_[owner], reaches) || std::ranges::any_of(read_only, reaches))) {
      protect(wire.pages, Protection::no_access);
    }
  }
  both.empty() ? void(owned_.erase(owner)) : void(owned_[owner] = std::move(both));
}

std::optional<PageGuards::Guard> PageGuards::find(AddressRange range) const {
  const Lock lock(*this);
  if (!lock) return std::nullopt;
  const auto guard = guards_.upper_bound(range.begin);
  if (guard == guards_.end() || guard->second.pages.begin >= range.end) return std::nullopt;
  return guard->second;
}

bool PageGuards::add_tripwire(AddressRange pages, const void* key) {
  auto* const wire = std::ranges::find_if(tripwires_, [](const Tripwire& some) { return !some.is_set; });
  if (wire == tripwires_.end()) return false;
  wire->pages = pages;
  wire->key = key;
  wire->is_set = true;
  ++generation_;
  return protect(pages, Protection::no_access);
}

bool PageGuards::remove_tripwire(AddressRange range, const void* key) {
  bool is_untouched = false;
  for (Tripwire& wire : tripwires_) {
    if (!wire.is_set || (wire.key != key && !overlap(wire.pages, range))) continue;
    is_untouched |= wire.key == key && wire.pages == pages_around(range);
    trip(wire.pages);
  }
  return is_untouched;
}

bool PageGuards::has_tripwire(const void* key) const {
  return std::ranges::any_of(tripwires_, [&](const Tripwire& wire) { return wire.key == key && wire.is_set; });
}

bool PageGuards::trip(AddressRange range) {
  bool was_there = false;
  for (Tripwire& wire : tripwires_) {
    if (!wire.is_set || !overlap(wire.pages, range)) continue;
    ++generation_;
    protect(wire.pages, Protection::none);
    wire.is_set = false;
    was_there = true;
  }
  return was_there;
}

}  // namespace stridescope::runtime
