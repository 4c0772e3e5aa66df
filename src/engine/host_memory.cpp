#include "engine/host_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

#include "support/error.hpp"
#include "support/format.hpp"

namespace stridescope::engine {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();
// For the report, and for what a launch takes between two checks.
constexpr std::uint64_t kReserve = 256 << 20;
constexpr std::uint64_t kBytesBetweenChecks = 64 << 20;

std::uint64_t page_bytes() { return static_cast<std::uint64_t>(getpagesize()); }

// The number that a file starts with, or that follows `key` in it.
std::uint64_t figure_in(const fs::path& file, std::string_view key, std::uint64_t otherwise) {
  std::ifstream text(file);
  for (std::string word; !key.empty() && text >> word && word != key;) continue;
  std::uint64_t figure = 0;
  return text >> figure ? figure : otherwise;
}

// Cached files give way, so they do not count as used.
std::uint64_t room_in_group(const fs::path& folder, bool is_version_2) {
  const std::uint64_t limit =
      figure_in(folder / (is_version_2 ? "memory.max" : "memory.limit_in_bytes"), "", kUnlimited);
  if (limit > kUnlimited / 4) return kUnlimited;
  const auto statistic = [&](const std::string& name) {
    return figure_in(folder / "memory.stat", is_version_2 ? name : "total_" + name, 0);
  };
  const std::uint64_t charged = figure_in(folder / (is_version_2 ? "memory.current" : "memory.usage_in_bytes"), "", 0);
  const std::uint64_t used = charged - std::min(charged, statistic("inactive_file") + statistic("active_file"));
  return limit - std::min(limit, used);
}

std::uint64_t room_in_groups() {
  std::uint64_t room = kUnlimited;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_version_2 = line.starts_with("0::");
    if (!is_version_2 && line.find(":memory:") == std::string::npos) continue;
    fs::path folder = is_version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    room = std::min(room, room_in_group(folder, is_version_2));
    for (const fs::path& part : fs::path(line.substr(line.find('/') + 1)))
      room = std::min(room, room_in_group(folder /= part, is_version_2));
  }
  return room;
}

struct Pages {
  std::byte* start;
  std::uint64_t bytes;
};

Pages pages_of(const Allocation& allocation, std::uint64_t offset, std::uint64_t size) {
  const std::uint64_t before = reinterpret_cast<std::uintptr_t>(allocation.data + offset) % page_bytes();
  return {allocation.data + offset - before, before + size};
}

}  // namespace

void expect_dense(const Allocation& allocation, std::uint64_t offset, std::uint64_t size) {
  if (size <= kLargestAlwaysDense || allocation.kind == MemoryKind::host) return;
  const Pages pages = pages_of(allocation, offset, size);
  madvise(pages.start, pages.bytes, MADV_HUGEPAGE);
}

std::uint64_t available_host_bytes() {
  const std::uint64_t kibibytes =
      figure_in("/proc/meminfo", "MemAvailable:", kUnlimited >> 11) + figure_in("/proc/meminfo", "SwapFree:", 0);
  return std::min(kibibytes << 10, room_in_groups());
}

void require_host_memory(std::uint64_t bytes) {
  const std::uint64_t available = available_host_bytes();
  if (available >= bytes + kReserve) return;
  const std::uint64_t held = figure_in("/proc/self/status", "VmRSS:", 0) << 10;
  // A small program is not what fills the machine.
  if (held + bytes < kReserve) return;
  const auto shown = [](std::uint64_t count) { return format_bytes(static_cast<double>(count)); };
  throw Error(
      "this machine is running out of memory. Device memory that the program writes is kept in the host's: the program "
      "holds {}{}, and {} is left. Use smaller sizes, or a machine with more memory.",
      shown(held), bytes != 0 ? " and is about to write " + shown(bytes) + " more" : "", shown(available));
}

void require_backing(const Allocation& allocation, std::uint64_t offset, std::uint64_t size) {
  static std::atomic<std::uint64_t> unchecked = 0;
  if ((unchecked += size) < kBytesBetweenChecks) return;
  unchecked = 0;
  const Pages pages = pages_of(allocation, offset, size);
  std::vector<unsigned char> is_held(pages.bytes / page_bytes() + 1, 1);
  mincore(pages.start, pages.bytes, is_held.data());
  const auto missing = std::ranges::count_if(is_held, [](unsigned char bits) { return (bits & 1) == 0; });
  if (missing != 0) require_host_memory(static_cast<std::uint64_t>(missing) * page_bytes());
}

}  // namespace stridescope::engine
