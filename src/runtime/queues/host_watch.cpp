#include "runtime/queues/host_watch.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <span>
#include <utility>

#include "runtime/context.hpp"
#include "runtime/preload/hooks.h"
#include "runtime/queues/fault_state.hpp"
#include "runtime/queues/fiber.hpp"
#include "runtime/queues/state.hpp"

namespace stridescope::runtime {
namespace {

// An access to other bytes of a protected page is run alone, at some microseconds each. Past these the page stays open.
constexpr std::uint64_t kMostStepsBetweenCalls = 4096, kMostSteps = 400000;
constexpr std::string_view kUnseen = "the host's accesses to memory that the device is using";

struct SteppedPage {
  AddressRange page;
  Protection protection = Protection::none;
};
// One instruction may reach a page at each end of two operands.
thread_local std::array<SteppedPage, 4> stepped;
thread_local std::size_t stepped_count = 0;
thread_local std::uint64_t seen_generation = 0;

// A stack whose lines are found from return addresses, which lie just after their instruction.
Stack stack_at(void* instruction) {
  Stack stack = current_stack();
  auto* const frame = std::ranges::find(stack.returns, instruction);
  if (frame == stack.returns.end()) return stack;
  *frame = static_cast<char*>(instruction) + 1;
  std::fill(std::shift_left(stack.returns.begin(), stack.returns.end(), frame - stack.returns.begin()),
            stack.returns.end(), nullptr);
  return stack;
}

// glibc gives a large block a mapping of its own, and marks that in the word before it.
bool has_pages_of_its_own(AddressRange range) {
  constexpr std::uint64_t kHeaderBytes = 16, kIsMapped = 2, kFlags = 7;
  const AddressRange pages = pages_around(range);
  if (range.begin - pages.begin != kHeaderBytes) return false;
  const auto* const header = reinterpret_cast<const std::uint64_t*>(pages.begin);
  return header[0] == 0 && (header[1] & kFlags) == kIsMapped && (header[1] & ~kFlags) >= pages.end - pages.begin;
}

const StridescopeHooks kHooks = {[](int number, const siginfo_t* signal, void* state) {
                                   HostWatch& watch = queues().watch;
                                   auto& context = *static_cast<ucontext_t*>(state);
                                   return number == SIGSEGV ? watch.on_fault(*signal, context) : watch.on_step(context);
                                 },
                                 [](const void* start, std::size_t bytes, bool writes) {
                                   const auto begin = reinterpret_cast<std::uint64_t>(start);
                                   return queues().watch.system_call_begins({begin, begin + bytes}, writes);
                                 },
                                 [] { queues().watch.system_call_ends(); }, [] { queues().watch.open_all(); },
                                 [](const void* memory) { queues().watch.stop(memory); }};

}  // namespace

AddressRange watchable_pages(AddressRange range) {
  thread_local const AddressRange stack = [] {
    pthread_attr_t attributes;
    void* lowest = nullptr;
    std::size_t bytes = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &lowest, &bytes);
    pthread_attr_destroy(&attributes);
    return AddressRange{reinterpret_cast<std::uint64_t>(lowest), reinterpret_cast<std::uint64_t>(lowest) + bytes};
  }();
  return range.begin < stack.end && stack.begin < range.end ? AddressRange() : pages_within(range);
}

bool HostWatch::is_enabled() {
  static const bool is_enabled = [] {
    auto* const install =
        reinterpret_cast<decltype(&stridescope_install_hooks)>(dlsym(RTLD_DEFAULT, "stridescope_install_hooks"));
    if (install == nullptr) Context::get().leave_unchecked(fmt::format("{}, as LD_PRELOAD had been changed", kUnseen));
    if (install == nullptr) return false;
    if (!install(&kHooks)) queues().watch.stop(nullptr);
    pthread_atfork(nullptr, nullptr, [] { queues().watch.open_all(); });
    return true;
  }();
  return is_enabled && !has_stopped_;
}

void HostWatch::stop(const void* memory) {
  const auto lock = Context::lock();
  if (memory != nullptr && Context::get().memory().find(reinterpret_cast<std::uint64_t>(memory)) == nullptr) return;
  has_stopped_ = true;
  open_all();
  Context::get().leave_unchecked(fmt::format("{}, as the system may use its memory at any time", kUnseen));
}

void HostWatch::follow_first_writes(engine::Allocation& allocation) {
  if (is_enabled()) first_writes_.follow(allocation);
}

void HostWatch::add(const engine::Allocation& allocation) {
  if (!allocation.is_shared_with_host()) return;
  if (allocation.kind == engine::MemoryKind::host)
    guards_.trip({allocation.address, allocation.address + allocation.size});
  shared_[allocation.id] = &allocation;
}

void HostWatch::remove(const engine::Allocation& allocation) {
  if (shared_.erase(allocation.id) == 0) return;
  first_writes_.stop(allocation);
  guards_.trip({allocation.address, allocation.address + allocation.size});
  guards_.set(allocation.id, {}, {});
  stale_.erase(allocation.id);
  pending_.erase(allocation.id);
}

bool HostWatch::has_foreign_memory() const {
  bool has_any = false;
  Context::get().memory().for_each(
      [&](const engine::Allocation& some) { has_any |= some.kind == engine::MemoryKind::host; });
  return has_any;
}

void HostWatch::changed(std::uint32_t allocation) {
  if (allocation == 0 || shared_.contains(allocation)) stale_.insert(allocation);
}

void HostWatch::open_for_device(const engine::Allocation& allocation) {
  if (!shared_.contains(allocation.id)) return;
  first_writes_.stop(allocation);
  guards_.set(allocation.id, {}, {});
  stale_.insert(allocation.id);
}

void HostWatch::note_opened(std::uint32_t owner) {
  if (const std::size_t index = opened_count_++; index < opened_.size()) opened_[index] = owner;
}

void HostWatch::arm() {
  if (opened_count_ != 0) {
    const std::size_t count = opened_count_.exchange(0);
    for (std::size_t i = 0; i < std::min(count, opened_.size()); ++i) changed(opened_[i]);
    if (count > opened_.size()) {
      for (const auto& [id, allocation] : shared_) stale_.insert(id);
    }
  }
  if (stale_.empty()) return;
  for (const std::uint32_t owner : std::exchange(stale_, {})) arm(owner);
  for (const auto& [thread, pages] : in_system_calls_) protect(pages, Protection::none);
  steps_since_armed_ = 0;
}

void HostWatch::arm(std::uint32_t owner) {
  const engine::Allocation* const allocation = owner != 0 ? shared_.at(owner) : nullptr;
  if (allocation != nullptr && allocation->freed()) return remove(*allocation);  // With its module.
  if (allocation != nullptr) first_writes_.stop(*allocation);
  std::vector<AddressRange> no_access, read_only;
  const bool owns_pages = allocation != nullptr && allocation->kind != engine::MemoryKind::host;
  const AddressRange limits = allocation == nullptr ? AddressRange{0, ~0ULL}
                              : owns_pages
                                  ? pages_around({allocation->address, allocation->address + allocation->size})
                                  : watchable_pages({allocation->address, allocation->address + allocation->size});
  const auto add = [&](std::vector<AddressRange>& list, AddressRange range) {
    const AddressRange pages = allocation != nullptr ? pages_around(range) : watchable_pages(range);
    const std::uint64_t begin = std::max(pages.begin, limits.begin), end = std::min(pages.end, limits.end);
    if (begin > range.begin || end < range.end)
      Context::get().leave_unchecked(fmt::format("{}, where that shares a page with other data", kUnseen));
    if (begin >= end) return;
    if (!list.empty() && begin <= list.back().end && list.back().begin <= end) {
      list.back() = {std::min(begin, list.back().begin), std::max(end, list.back().end)};
    } else {
      list.push_back({begin, end});
    }
  };
  queues().synchronization.for_each_pending(owner, [&](const analysis::Use& use) {
    use.bytes->for_each_stretch(
        [&](AddressRange range) { add(analysis::writes(use.kind) ? no_access : read_only, range); });
  });
  no_access.empty() && read_only.empty() ? void(pending_.erase(owner)) : void(pending_.insert(owner));
  if (allocation != nullptr && allocation->kind == engine::MemoryKind::managed && !allocation->is_across_the_bus) {
    queues().managed.list_guards(*allocation, no_access, read_only);
    for (auto* list : {&no_access, &read_only}) std::ranges::transform(*list, list->begin(), pages_around);
  }
  if ((no_access.empty() && read_only.empty()) || is_enabled())
    guards_.set(owner, std::move(no_access), std::move(read_only));
}

bool HostWatch::add_tripwire(AddressRange range, const engine::Allocation* allocation, const void* key) {
  const bool is_safe =
      allocation != nullptr ? allocation->kind == engine::MemoryKind::pinned : has_pages_of_its_own(range);
  return is_safe && in_system_calls_.empty() && is_enabled() && guards_.add_tripwire(pages_around(range), key);
}

bool HostWatch::remove_tripwire(AddressRange range, const engine::Allocation* allocation, const void* key) {
  if (allocation != nullptr) changed(allocation->id);
  return guards_.remove_tripwire(range, key);
}

Protection HostWatch::host_accesses(const PageGuards::Guard& guard, AddressRange range, bool writes, const Site& site) {
  Queues& all = queues();
  const engine::Allocation* const allocation = guard.owner != 0 ? shared_.at(guard.owner) : nullptr;
  if (all.synchronization.host_accesses(guard.owner, range, writes, site)) {
    protect(guard.pages, Protection::none);
    return Protection::none;
  }
  AddressRange opened = pages_around(range);
  Protection needed = Protection::none;
  if (allocation != nullptr && allocation->kind == engine::MemoryKind::managed && !allocation->is_across_the_bus) {
    if (all.managed.host_faults(*allocation, range, writes, site())) needed = Protection::read_only;
    if (!pending_.contains(guard.owner)) {
      const std::uint64_t block = ManagedPages::kBlockBytes;
      opened = {std::max(guard.pages.begin, opened.begin - (opened.begin - allocation->address) % block),
                std::min(guard.pages.end, opened.end + (allocation->address - opened.end) % block)};
    }
  }
  protect(opened, needed);
  needed = Protection::none;
  all.synchronization.for_each_pending(guard.owner, [&](const analysis::Use& use) {
    if (!use.bytes->intersects(opened)) return;
    needed = std::max(needed, analysis::writes(use.kind) ? Protection::no_access : Protection::read_only);
  });
  return needed;
}

bool HostWatch::step_first_write(std::uint64_t address, ucontext_t& state) {
  if (device_accesses_ != 0 || !is_write(state) || !first_writes_.follows(address)) return false;
  const auto lock = Context::lock();
  if (stepped_count == stepped.size() || !first_writes_.note_store(address, state) || !set_stepping(state, true))
    return false;
  // The time since the last such store was nearly all the signals'.
  constexpr std::chrono::microseconds kLongestStep(100);
  static HostClock::Clock::time_point latest;
  const auto now = HostClock::Clock::now();
  queues().host_clock.discount(std::min<HostClock::Clock::duration>(now - std::exchange(latest, now), kLongestStep));
  stepped[stepped_count++] = {pages_around({address, address + 1}), Protection::no_access};
  return protect(pages_around({address, address + 1}), Protection::none);
}

bool HostWatch::on_fault(const siginfo_t& signal, ucontext_t& state) {
  if (signal.si_code != SEGV_ACCERR) return false;
  const auto began = HostClock::Clock::now();
  const auto address = reinterpret_cast<std::uint64_t>(signal.si_addr);
  const AddressRange byte{address, address + 1};
  if (step_first_write(address, state)) return true;
  const bool has_tripped = guards_.trip(byte);
  std::optional<PageGuards::Guard> guard = guards_.find(byte);
  // Another thread may have lifted the guard since the fault, which a second try shows.
  if (!guard) return has_tripped || std::exchange(seen_generation, guards_.generation()) != guards_.generation();
  if (device_accesses_ != 0) {
    note_opened(guard->owner);
    return protect(guard->pages, Protection::none);
  }

  // A loop over an array faults again and again at one instruction.
  thread_local void* last_instruction = nullptr;
  thread_local std::uint64_t last_generation = 0;
  thread_local const CallSite* last_site = nullptr;
  void* const instruction = instruction_of(state);
  const bool is_as_before = instruction == last_instruction && guards_.generation() == last_generation;
  const Stack stack = is_as_before ? Stack() : stack_at(instruction);
  const auto lock = Context::lock();
  // The handler may be on the small stack that the program set aside for its own.
  Fiber([&] {
    if (!is_as_before) last_site = &site_of(stack, {});
    last_instruction = instruction;
    if (has_tripped) return changed(guard->owner), arm();
    guard = guards_.find(byte);
    if (!guard) return;
    const Protection needed =
        host_accesses(*guard, byte, is_write(state), []() -> const CallSite& { return *last_site; });
    // Reading a flag may have ordered the host after a kernel. The access is then tried afresh.
    if (!stale_.empty()) return arm();
    if (needed == Protection::none || stepped_count == stepped.size()) return;
    if (++steps_since_armed_ > kMostStepsBetweenCalls || ++steps_ > kMostSteps)
      return Context::get().leave_unchecked(fmt::format("{}, on pages that it uses very often", kUnseen));
    if (set_stepping(state, true)) stepped[stepped_count++] = {pages_around(byte), needed};
  }).resume();
  last_generation = guards_.generation();
  queues().host_clock.discount(HostClock::Clock::now() - began);
  return true;
}

bool HostWatch::on_step(ucontext_t& state) {
  if (stepped_count == 0) return false;
  set_stepping(state, false);
  const auto lock = Context::lock();
  for (const SteppedPage& step : std::span(stepped).first(std::exchange(stepped_count, 0))) {
    if (first_writes_.follows(step.page.begin) ||
        (guards_.find(step.page) && in_system_calls_.empty() && !has_stopped_))
      protect(step.page, step.protection);
  }
  return true;
}

bool HostWatch::system_call_begins(AddressRange range, bool writes) {
  const bool is_known = range.begin != range.end;
  if (!is_known) ++range.end;
  guards_.trip(range);
  std::optional<PageGuards::Guard> guard = guards_.find(range);
  if (!guard) return false;
  const auto lock = Context::lock();
  const int error = errno;
  const Site site = []() -> const CallSite& { return site_of(current_stack(), {}); };
  for (; guard; guard = guards_.find({guard->pages.end, std::max(range.end, guard->pages.end)})) {
    if (guard->pages.begin >= range.end) break;
    const AddressRange part{std::max(range.begin, guard->pages.begin), std::min(range.end, guard->pages.end)};
    if (device_accesses_ == 0 && is_known) host_accesses(*guard, part, writes, site);
    const AddressRange pages = is_known ? pages_around(part) : guard->pages;
    protect(pages, Protection::none);
    in_system_calls_.emplace(gettid(), pages);
    changed(guard->owner);
  }
  errno = error;
  return true;
}

void HostWatch::system_call_ends() {
  const auto lock = Context::lock();
  const int error = errno;
  in_system_calls_.erase(gettid());
  for (const std::uint32_t owner : pending_) changed(owner);
  if (device_accesses_ == 0) arm();
  errno = error;
}

void HostWatch::open_all() {
  guards_.trip({0, ~0ULL});
  for (auto guard = guards_.find({0, ~0ULL}); guard; guard = guards_.find({guard->pages.end, ~0ULL})) {
    protect(guard->pages, Protection::none);
    note_opened(guard->owner);
  }
}

}  // namespace stridescope::runtime
