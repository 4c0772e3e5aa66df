// Sees which bytes the host writes in the first and the last page of new managed or pinned memory, by running each
// store alone. A loop that starts late, ends early or leaves out a field shows there. Any other use of such a page ends
// this.
#pragma once

#include <signal.h>

#include <array>
#include <cstdint>

#include "engine/device_memory.hpp"
#include "runtime/queues/page_guards.hpp"

namespace stridescope::runtime {

class FirstWrites {
 public:
  explicit FirstWrites(PageGuards& guards) : guards_(guards) {}

  void follow(engine::Allocation& allocation);
  bool follows(std::uint64_t address) const { return page_at(address) != nullptr; }
  void stop(const engine::Allocation& allocation);
  // For a store that has faulted on such a page. Marks its bytes as written, and returns whether to go on following.
  bool note_store(std::uint64_t address, const ucontext_t& state);

 private:
  struct Page {
    AddressRange range;
    engine::Allocation* allocation = nullptr;
  };

  const Page* page_at(std::uint64_t address) const;
  bool is_only_writer(const ucontext_t& state);

  PageGuards& guards_;
  std::array<Page, 16> pages_;
  std::array<std::uintptr_t, 64> lone_stores_{};  // Instructions that began while all other threads slept.
  std::uint64_t steps_ = 0;
};

}  // namespace stridescope::runtime
