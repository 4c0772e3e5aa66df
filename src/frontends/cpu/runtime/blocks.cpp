#include "frontends/cpu/runtime/blocks.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "frontends/cpu/runtime/model_link.hpp"
#include "frontends/cpu/runtime/thread.hpp"

namespace stridescope::cpu {
namespace {

// Misses on anything smaller go no further than the next cache or two.
constexpr std::uint64_t kSmallestWatched = 1 << 20;
constexpr unsigned kPagesLookedAt = 32, kMostLooks = 256;

struct Watched {
  std::atomic<std::uint64_t> address;
  std::uint64_t bytes;
};
Watched watched[128];
std::atomic<unsigned> looks;

Watched& place_of(std::uint64_t address) { return watched[memory::scramble(address) % std::size(watched)]; }

// A page that a fork left shared looks the same in the page map, so its contents decide. The kernel reads them, since
// the program may have unmapped or protected the page.
bool is_zero_page(std::uint64_t entry, std::uint64_t address) {
  constexpr std::uint64_t kExclusive = 1ULL << 56, kOfFile = 1ULL << 61;
  if ((entry & (kExclusive | kOfFile)) != 0) return false;
  std::uint64_t words[64];
  const iovec local{words, sizeof words}, remote{reinterpret_cast<void*>(address), sizeof words};
  return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == sizeof words &&
         std::ranges::all_of(words, [](std::uint64_t word) { return word == 0; });
}

// System calls are made directly, since the C library's are points at which a thread can be cancelled.
void look_for_zero_pages(std::uint64_t address, std::uint64_t bytes) {
  constexpr std::uint64_t kPresent = 1ULL << 63;
  if (!running_session() || looks++ >= kMostLooks) return;
  const int error = errno;
  const long page_map = syscall(SYS_openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  const std::uint64_t page_bytes = getpagesize();
  unsigned present = 0, zero = 0;
  for (unsigned i = 0; i < kPagesLookedAt && page_map >= 0; ++i) {
    const std::uint64_t page = (address + bytes / (2 * kPagesLookedAt) * (2 * i + 1)) / page_bytes;
    std::uint64_t entry = 0;
    syscall(SYS_pread64, page_map, &entry, sizeof entry, page * sizeof entry);
    if ((entry & kPresent) == 0) continue;
    ++present;
    zero += is_zero_page(entry, page * page_bytes) ? 1 : 0;
  }
  syscall(SYS_close, page_map);
  errno = error;
  if (zero != 0) append({control(Op::zero_pages, address, 100 * zero / present)});
}

void report(const Thread::Block& block) {
  append({control(Op::call_library, 0, block.caller), control(Op::allocate, block.address, block.site),
          control(Op::operand, block.bytes)});
}

}  // namespace

// A gap leaves out frees, so a block that is allocated again as it was before needs no record.
void report_latest_block() {
  const Thread::Block block = std::exchange(thread.unreported, {});
  if (block.address == 0 || !thread.state) return;
  const std::uint64_t hash =
      block.address ^ (block.bytes << 24 ^ std::uint64_t{block.site} << 8 ^ block.caller) * 0x9e3779b97f4a7c15;
  auto& reported = thread.state->reported_blocks;
  if (std::exchange(reported[block.address / 16 % reported.size()], hash) != hash) report(block);
}

void watch_for_zero_pages(std::uint64_t address, std::uint64_t bytes) {
  if (bytes < kSmallestWatched || (address | bytes) >> Record::kAddressBits != 0) return;
  Watched& place = place_of(address);
  if (place.address != 0 && place.bytes > bytes) return;
  place.bytes = bytes;
  place.address = address;
}

void report_zero_pages() {
  looks = 0;
  for (Watched& place : watched) {
    if (const std::uint64_t address = place.address.exchange(0)) look_for_zero_pages(address, place.bytes);
  }
}

STRIDESCOPE_EXPORT void __stridescope_allocated(std::uint64_t address, std::uint64_t bytes, std::uint32_t site) {
  report_latest_block();
  const Thread::Block block{address, bytes, site, __stridescope_library_caller};
  if (thread.recording || !thread.state || bytes >= kSmallestWatched) {
    report(block);
    watch_for_zero_pages(address, bytes);
  } else {
    thread.unreported = block;
  }
  thread.latest_address = address;
}

STRIDESCOPE_EXPORT void __stridescope_returned(std::uint64_t address, std::uint32_t site) {
  if (address != thread.latest_address || address == 0) return;
  if (address != thread.unreported.address) return append({control(Op::rename, address, site)});
  thread.unreported.site = site;
}

STRIDESCOPE_EXPORT void __stridescope_freeing(std::uint64_t address) {
  if (address == thread.latest_address) thread.latest_address = 0;
  Watched& place = place_of(address);
  const bool is_watched = address != 0 && place.address.load(std::memory_order_relaxed) == address;
  if (is_watched) {
    look_for_zero_pages(address, place.bytes);
    place.address = 0;
  }
  if (is_watched || thread.recording) append({control(Op::free, address)});
}

}  // namespace stridescope::cpu
