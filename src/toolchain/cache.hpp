// Tools' results on disk, by the content of their inputs. Any number of processes may use the cache at once.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "toolchain/shims/protocol.hpp"

namespace stridescope::toolchain {

// A digest of everything that a result depends on: CacheKey("ptxas").add(tool.identity).add(flags).add(ptx).
class CacheKey {
 public:
  explicit CacheKey(std::string_view kind) : kind_(kind) {}

  CacheKey& add(std::string_view part);
  CacheKey& add(const std::vector<std::string>& parts);
  std::string name() const;

 private:
  std::string kind_;
  std::uint64_t digest_[2] = {};
};

// $STRIDESCOPE_CACHE, else stridescope/ in the user's cache folder, else a folder of the user's own under /tmp.
// No other user can read or write it.
std::filesystem::path cache_folder();

// An entry may hold any bytes. The cache only saves time: an entry that cannot be stored is made again next time.
std::optional<std::string> load_cached(const CacheKey& key);
void store_cached(const CacheKey& key, std::string_view bytes);

// The entry, from `make` if it is missing. Nothing is stored if `make` throws.
std::string cached_text(const CacheKey& key, const std::function<std::string()>& make);

// For a compilation that depends on files which are known only afterwards, such as headers: `make` lists them, and the
// entry stands while all are unchanged, and those that were absent still are. With no inputs nothing is stored.
struct Input {
  std::string path;
  FileUse use = FileUse::read;
};
struct Compiled {
  std::string bytes;
  std::vector<Input> inputs;
};
std::string cached_compilation(const CacheKey& key, const std::function<Compiled()>& make);

// Removes the entries that were used longest ago. store_cached does so now and then, to keep the cache near 1 GiB.
void trim_cache(std::uintmax_t bytes_to_keep);

// A file's real path, size and time of change: a cheap stand-in for the content of a large file.
std::string file_identity(const std::filesystem::path& path);

}  // namespace stridescope::toolchain
