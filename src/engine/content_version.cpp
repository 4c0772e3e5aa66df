#include "engine/content_version.hpp"

#include <array>
#include <atomic>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace stridescope::engine {

ContentVersion ContentVersion::unique() {
  static std::atomic<std::uint64_t> serial = 0;
  return {0, ++serial};
}

ContentVersion ContentVersion::with_bytes(std::span<const std::byte> bytes) const {
  const XXH128_hash_t part = XXH3_128bits(bytes.data(), bytes.size());
  const std::array<std::uint64_t, 4> chain{low, high, part.low64, part.high64};
  const XXH128_hash_t next = XXH3_128bits(chain.data(), sizeof chain);
  return {next.low64 & ~std::uint64_t{1}, next.high64};
}

}  // namespace stridescope::engine
