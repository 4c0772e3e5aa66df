#include "runtime/queues/first_writes.hpp"

#include <sys/single_threaded.h>

#include <algorithm>
#include <utility>

#include "runtime/queues/fault_state.hpp"
#include "runtime/queues/fiber.hpp"
#include "runtime/queues/threads.hpp"

namespace stridescope::runtime {
namespace {

constexpr std::uint64_t kMostSteps = 8192;  // In a process, at some microseconds each.

}  // namespace

void FirstWrites::follow(engine::Allocation& allocation) {
  if (steps_ >= kMostSteps || allocation.size == 0) return;
  for (const std::uint64_t address : {allocation.address + allocation.size - 1, allocation.address}) {
    const auto place = std::ranges::find_if(pages_, [&](const Page& page) { return !guards_.has_tripwire(&page); });
    if (place == pages_.end() || follows(address)) return;
    *place = {pages_around({address, address + 1}), &allocation};
    guards_.add_tripwire(place->range, &*place);
  }
}

const FirstWrites::Page* FirstWrites::page_at(std::uint64_t address) const {
  const auto found = std::ranges::find_if(pages_, [&](const Page& page) {
    return page.range.begin <= address && address < page.range.end && guards_.has_tripwire(&page);
  });
  return found != pages_.end() ? &*found : nullptr;
}

void FirstWrites::stop(const engine::Allocation& allocation) {
  for (Page& page : pages_) {
    if (page.allocation != &allocation) continue;
    page.allocation = nullptr;
    if (guards_.has_tripwire(&page)) guards_.trip(page.range);
  }
}

// Another thread could write unseen while the page is open.
bool FirstWrites::is_only_writer(const ucontext_t& state) {
  const auto instruction = reinterpret_cast<std::uintptr_t>(instruction_of(state));
  std::uintptr_t& known = lone_stores_[instruction % lone_stores_.size()];
  bool is_alone = __libc_single_threaded != 0 || known == instruction;
  if (!is_alone) Fiber([&] { is_alone = other_threads_are_blocked(); }).resume();
  known = is_alone ? instruction : 0;
  return is_alone;
}

bool FirstWrites::note_store(std::uint64_t address, const ucontext_t& state) {
  const Page* const page = page_at(address);
  const std::uint64_t width = store_width(state);
  if (page == nullptr || width == 0 || ++steps_ > kMostSteps || !is_only_writer(state)) return false;
  engine::Allocation& allocation = *page->allocation;
  const std::uint64_t begin = page->range.begin - allocation.address, offset = address - allocation.address;
  const std::uint64_t end = std::min(page->range.end - allocation.address, allocation.size);
  if (offset < end) allocation.defined.mark(offset, std::min(width, end - offset));
  return !allocation.defined.all(begin, end - begin);
}

}  // namespace stridescope::runtime
