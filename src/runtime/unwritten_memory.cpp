#include "runtime/unwritten_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "analysis/gpu/checks/site_roles.hpp"
#include "analysis/gpu/checks/unwritten_bytes.hpp"
#include "engine/interpret/access.hpp"
#include "runtime/queues/state.hpp"
#include "runtime/state.hpp"
#include "support/bits.hpp"

namespace stridescope::runtime {
namespace {

using engine::Allocation;
using engine::MemoryKind;

constexpr unsigned kMostLaunchesWatched = 64;  // Asking for the pages of a large allocation takes time.
constexpr unsigned kMostCopiesExamined = 16;
constexpr std::uint64_t kLeastPartOffset = 256;  // A smaller offset skips a border.
constexpr std::size_t kMostRecords = 1 << 16;
constexpr const char* kHostsHoles = "bytes that the host left unwritten in managed or pinned pages that it touched";

struct Watched {
  std::uint64_t address = 0;
  std::uint32_t id = 0;
  unsigned launches = 0;
};

struct Use {
  bool is_scattered_into = false;  // The data decides where a kernel writes it.
  unsigned copies = 0;
};

struct Records {
  std::vector<Watched> watched;
  std::unordered_map<std::uint32_t, Use> uses;  // Of the partly written allocations that kernels were given.
};

Records& records() {
  static auto* const records = new Records;  // Never destroyed: a program may launch from its own static destructors.
  return *records;
}

bool is_whole(const Allocation& allocation) { return allocation.defined.prefix() >= allocation.size; }

void assume_written(Allocation& allocation, std::uint64_t offset, std::uint64_t bytes) {
  if (allocation.kind == MemoryKind::managed && !allocation.defined.all(offset, bytes))
    Context::get().leave_unchecked(kHostsHoles);
  allocation.defined.define(offset, bytes);
}

// Most of the host's stores are not seen, but a page that it has never touched is not in memory.
void define_touched_pages(Allocation& allocation) {
  const auto page = static_cast<std::uint64_t>(getpagesize());
  std::vector<unsigned char> in_memory(divide_up(allocation.size, page), 1);
  mincore(allocation.data, allocation.size, in_memory.data());
  for (std::uint64_t index = allocation.defined.prefix() / page; index < in_memory.size(); ++index) {
    const std::uint64_t offset = index * page, bytes = std::min(page, allocation.size - offset);
    if ((in_memory[index] & 1) != 0 && !queues().watch.follows_first_writes(allocation.address + offset))
      assume_written(allocation, offset, bytes);
  }
}

void note_host_writes(const engine::Launch& launch) {
  if (records().watched.empty()) return;
  // The host may write while such a kernel waits for it.
  const bool may_wait = std::ranges::any_of(launch.kernel->sites, [](const engine::Site& site) {
    return site.access != engine::AccessKind::store && site.order != engine::Order::weak &&
           site.scope == engine::Scope::system && site.space != engine::Space::shared;
  });
  std::erase_if(records().watched, [&](Watched& watched) {
    Allocation* const allocation = launch.memory->find(watched.address);
    if (allocation == nullptr || allocation->id != watched.id) return true;
    may_wait || ++watched.launches > kMostLaunchesWatched ? assume_written(*allocation, 0, allocation->size)
                                                          : define_touched_pages(*allocation);
    return is_whole(*allocation);
  });
}

void note_unmarked_part() {
  Context::get().leave_unchecked("overruns from one part of an allocation into the next");
  if (current_stack().script.line != 0) return;  // In a script it is a view.
  Context::get().note(
      "A kernel was given a pointer into the middle of an allocation. If that is a pool, only the pool's edges "
      "were checked, and an overrun from one part into the next is not seen. Mark the parts with "
      "nvtxMemRegionsRegister to have each one checked.");
}

}  // namespace

void watch_for_host_writes(const Allocation& allocation) {
  if ((allocation.kind != MemoryKind::managed && allocation.kind != MemoryKind::pinned) ||
      !Context::get().options().checks)
    return;
  Allocation& fresh = *Context::get().memory().find(allocation.address);
  fresh.defined.reset(allocation.size);
  queues().watch.follow_first_writes(fresh);
  records().watched.push_back({allocation.address, allocation.id});
}

void note_launch(const engine::Launch& launch) {
  if (!Context::get().options().checks) return;
  note_host_writes(launch);
  if (records().uses.size() > kMostRecords) records().uses.clear();
  for (std::uint32_t offset = 0; offset < launch.arguments.size(); offset += sizeof(std::uint64_t)) {
    const std::uint64_t pointer = engine::pointer_argument(launch, offset);
    const Allocation* const allocation = launch.memory->find(pointer);
    if (allocation == nullptr) continue;
    if (pointer - allocation->address >= kLeastPartOffset && allocation->pools.empty() &&
        !launch.argument_regions.contains(offset))
      note_unmarked_part();
    if (allocation->kind == MemoryKind::pinned) Context::get().leave_unchecked(kHostsHoles);
    if (is_whole(*allocation)) continue;
    const std::vector<engine::Origin>& scattered = analysis::checks::site_roles(*launch.kernel)->scattered_origins;
    records().uses[allocation->id].is_scattered_into |=
        std::ranges::any_of(scattered, [&](const engine::Origin& origin) {
          return origin == engine::Origin() || origin == engine::Origin{engine::Origin::Kind::parameter, offset};
        });
  }
}

void check_copy_to_host(const Allocation& from, std::uint64_t offset, std::uint64_t bytes,
                        const std::function<SourceLine()>& line) {
  Context::State& context = Context::get().state();
  if (!context.options.checks || from.kind != MemoryKind::device || from.exposed || from.uncomputed) return;
  engine::DeviceMemory::read(from, offset, bytes);
  if (from.defined.all(offset, bytes)) return;
  const auto use = records().uses.find(from.id);
  const bool was_given = use != records().uses.end();
  // A buffer that no kernel has had is copied only to measure the bus.
  if (!was_given && !from.defined.any(offset, 1)) return;
  std::optional<profile::UninitializedCopy> copy;
  if (!was_given || use->second.copies < kMostCopiesExamined)
    copy = analysis::checks::unwritten_bytes(from.defined, offset, bytes);
  if (!copy) return;
  copy->may_be_ignored = !was_given || use->second.is_scattered_into;
  if (was_given) ++use->second.copies;
  const std::string name = from.name.empty() ? context.host_names.name_of(from) : from.name;
  Context::get().record({.faults = {{.details = *copy,
                                     .where = line(),
                                     .array = name.empty() ? "a buffer" : name,
                                     .space = profile::Space::global}}});
}

}  // namespace stridescope::runtime
