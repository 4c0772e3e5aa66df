// The part of DeviceMemory that reads and changes what allocations hold, and keeps their versions true.
#include <sys/mman.h>
#include <tbb/parallel_for.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "engine/device_memory.hpp"
#include "engine/host_memory.hpp"
#include "support/bits.hpp"

namespace stridescope::engine {

struct Image {
  std::vector<std::byte> pattern;  // Repeated to the allocation's size.
  DefinedBytes defined;            // Of size 0 if all bytes are.
};

namespace {

enum class Cause : std::uint8_t { fill, copy };

// Zeroing this much gives the pages back to the host. Less is cheaper to clear than to fault in again.
constexpr std::uint64_t kLeastReturned = 256 << 20;
constexpr std::uint64_t kHashedAtOnce = 1 << 20;

bool covers(const Allocation& allocation, std::uint64_t size) { return size == allocation.size; }
// The host writes to the other kinds unseen.
bool is_device_only(const Allocation& allocation) {
  return allocation.kind == MemoryKind::device || allocation.kind == MemoryKind::constant ||
         allocation.kind == MemoryKind::heap;
}
bool is_zero(std::span<const std::byte> bytes) {
  return std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{}; });
}

void prepare_pages(const Allocation& allocation, std::uint64_t offset, std::uint64_t size) {
  require_backing(allocation, offset, size);
  expect_dense(allocation, offset, size);
}

void clear(const Allocation& allocation, std::byte* start, std::uint64_t size) {
  if (size >= kLeastReturned && !allocation.exposed) {
    const auto page = static_cast<std::uint64_t>(getpagesize());
    const std::uint64_t head = -reinterpret_cast<std::uintptr_t>(start) % page, pages = (size - head) / page * page;
    madvise(start + head, pages, MADV_DONTNEED);
    std::memset(start, 0, head);
    start += head + pages;
    size -= head + pages;
  }
  prepare_pages(allocation, static_cast<std::uint64_t>(start - allocation.data), size);
  std::memset(start, 0, size);
}

void repeat(Allocation& to, std::uint64_t offset, std::uint64_t size, std::span<const std::byte> pattern) {
  std::byte* const start = to.data + offset;
  if (pattern.size() < size && is_zero(pattern)) return clear(to, start, size);
  prepare_pages(to, offset, size);
  if (pattern.size() == 1) return static_cast<void>(std::memset(start, static_cast<int>(pattern[0]), size));
  std::uint64_t done = std::min<std::uint64_t>(pattern.size(), size);
  std::memcpy(start, pattern.data(), done);
  for (; done > 0 && done < size; done *= 2) std::memcpy(start + done, start, std::min(done, size - done));
}

// Readies an allocation for a transfer of `size` bytes into it.
void prepare_to_receive(Allocation& to, std::uint64_t size) {
  if (!covers(to, size)) return DeviceMemory::settle(to);
  to.pending.reset();
  to.uncomputed = false;
}

// The version of bytes that may have changed unseen is of no use.
ContentVersion trusted_version(const Allocation& allocation) {
  return allocation.exposed ? ContentVersion::unique() : allocation.version;
}

ContentVersion digest_of(std::span<const std::byte> bytes) {
  if (bytes.size() <= kHashedAtOnce) return ContentVersion().with_bytes(bytes);
  std::vector<ContentVersion> parts(divide_up(bytes.size(), kHashedAtOnce));
  tbb::parallel_for(std::size_t{0}, parts.size(), [&](std::size_t index) {
    const std::span<const std::byte> rest = bytes.subspan(index * kHashedAtOnce);
    parts[index] = ContentVersion().with_bytes(rest.first(std::min<std::size_t>(rest.size(), kHashedAtOnce)));
  });
  return ContentVersion().with_bytes(std::as_bytes(std::span(parts)));
}

}  // namespace

std::span<const std::byte> DeviceMemory::read(const Allocation& from, std::uint64_t offset, std::uint64_t size) {
  settle(const_cast<Allocation&>(from));  // What it holds stays the same.
  return {from.data + offset, size};
}

void DeviceMemory::write(Allocation& to, std::uint64_t offset, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  const bool is_current = !to.pending || !covers(to, bytes.size());
  prepare_to_receive(to, bytes.size());
  // Programs upload the same input in each turn of a loop, and then the version stays.
  if (is_current && !to.exposed && to.defined.all(offset, bytes.size()) &&
      std::memcmp(to.data + offset, bytes.data(), bytes.size()) == 0) {
    return;
  }
  prepare_pages(to, offset, bytes.size());
  std::memmove(to.data + offset, bytes.data(), bytes.size());
  to.defined.define(offset, bytes.size());
  to.version = ContentVersion::unique();
}

void DeviceMemory::copy(Allocation& to, std::uint64_t to_offset, const Allocation& from, std::uint64_t from_offset,
                        std::uint64_t size) {
  const bool is_clone = covers(to, size) && covers(from, size);
  const ContentVersion version = is_clone
                                     ? trusted_version(from)
                                     : trusted_version(from).with(Cause::copy, from_offset, size, to_offset,
                                                                  covers(to, size) ? ContentVersion() : to.version);
  const bool uncomputed = from.uncomputed || (to.uncomputed && !covers(to, size));
  if (version != to.version || to.exposed || !is_clone) {
    const std::span<const std::byte> bytes = read(from, from_offset, size);
    prepare_to_receive(to, size);
    prepare_pages(to, to_offset, size);
    std::memmove(to.data + to_offset, bytes.data(), size);
    is_device_only(to) && is_device_only(from) ? to.defined.copy(to_offset, from.defined, from_offset, size)
                                               : to.defined.define(to_offset, size);
  }
  to.version = version;
  to.uncomputed = uncomputed;
}

void DeviceMemory::fill(Allocation& to, std::uint64_t offset, std::uint64_t size, std::span<const std::byte> pattern) {
  const bool is_fresh = !to.exposed && to.version == ContentVersion();
  const ContentVersion version =
      (covers(to, size) ? ContentVersion() : to.version).with(Cause::fill, offset, size).with_bytes(pattern);
  const bool is_unchanged = !to.exposed && version == to.version;
  if (covers(to, size)) to.uncomputed = false;
  if (is_unchanged) return;
  to.version = version;
  if (covers(to, size) && to.defers_fills && !to.exposed) {
    to.pending = std::make_shared<const Image>(Image{{pattern.begin(), pattern.end()}, {}});
    return;
  }
  prepare_to_receive(to, size);
  if (!is_fresh || !is_zero(pattern)) repeat(to, offset, size, pattern);
  to.defined.define(offset, size);
}

void DeviceMemory::expose(Allocation& allocation) {
  settle(allocation);
  allocation.exposed = true;
}

void DeviceMemory::changed(Allocation& allocation) {
  allocation.defined.extend_prefix();
  allocation.version = ContentVersion::unique();
}

void DeviceMemory::identify(Allocation& allocation) {
  if (allocation.version.is_digest() && !allocation.exposed) return;
  ContentVersion digest = digest_of(read(allocation, 0, allocation.size));
  if (const std::uint64_t prefix = allocation.defined.prefix(); prefix < allocation.size) {
    const std::span words(allocation.defined.words(), allocation.size / 4 + 1);
    digest = digest.with(prefix, digest_of(std::as_bytes(words.subspan(prefix / 4))));
  }
  allocation.version = digest.as_digest();
}

std::shared_ptr<const Image> DeviceMemory::image_of(Allocation& allocation) {
  if (allocation.pending) return allocation.pending;
  const bool all_defined = allocation.defined.prefix() >= allocation.size;
  return std::make_shared<const Image>(Image{{allocation.data, allocation.data + allocation.size},
                                             all_defined ? DefinedBytes() : allocation.defined.clone()});
}

void DeviceMemory::restore(Allocation& allocation, std::shared_ptr<const Image> image, const ContentVersion& version) {
  allocation.pending = std::move(image);
  allocation.version = version;
  if (allocation.exposed) settle(allocation);
}

void DeviceMemory::settle(Allocation& allocation) {
  if (!allocation.pending) return;
  const std::shared_ptr<const Image> image = std::move(allocation.pending);
  repeat(allocation, 0, allocation.size, image->pattern);
  if (image->defined.size() == 0) return allocation.defined.define(0, allocation.size);
  allocation.defined = image->defined.clone();
}

}  // namespace stridescope::engine
