#include "toolchain/cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <random>
#include <set>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/library_files.hpp"
#include "support/text.hpp"

namespace stridescope::toolchain {
namespace fs = std::filesystem;
namespace {

constexpr std::uintmax_t kCacheBytes = 1ULL << 30;
constexpr std::uintmax_t kBytesBetweenTrims = kCacheBytes / 16;
constexpr std::uint32_t kLargestInputRead = 1 << 20;  // Larger ones, such as libraries, go by size and time.
constexpr std::string_view kSuffix = ".entry";
constexpr std::size_t kChecksumLength = 16;

std::string checksum(std::string_view bytes) { return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size())); }

// Entries get executed, and hold the user's code, so no one else may read or write them. A folder that is open to
// others is closed if it holds only our entries. Otherwise it is the user's to keep as it is, and the cache goes below
// it.
std::optional<fs::path> private_folder(const fs::path& folder, bool may_nest = true) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), 0700);
  struct stat status{};
  const auto is_ours = [&](const fs::path& path) {
    return lstat(path.c_str(), &status) == 0 && status.st_uid == geteuid();
  };
  if (is_ours(folder) && is_ours(fs::canonical(folder, ignored)) && S_ISDIR(status.st_mode)) {
    if ((status.st_mode & 077) == 0) return folder;
    const auto is_entry = [&](const fs::directory_entry& file) {
      return file.path().extension() == kSuffix && is_ours(file.path());
    };
    const bool is_shared = (status.st_mode & S_ISVTX) != 0;
    if (!is_shared && std::all_of(fs::directory_iterator(folder, ignored), {}, is_entry) &&
        chmod(folder.c_str(), 0700) == 0) {
      return folder;
    }
  }
  return may_nest ? private_folder(folder / fmt::format("stridescope-{}", geteuid()), false) : std::nullopt;
}

fs::path entry_path(const CacheKey& key) {
  const fs::path folder = cache_folder();
  return folder.empty() ? folder : folder / (key.name() += kSuffix);
}

// What a compiler could have learnt from using a file in that way.
std::string state_of(const std::string& path, FileUse use) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return "";
  if (S_ISDIR(status.st_mode)) {
    std::set<std::string> names;
    std::error_code unreadable;
    if (use == FileUse::listed) {
      for (const auto& entry : fs::directory_iterator(path, unreadable)) names.insert(entry.path().filename());
    }
    return fmt::format("folder {}", fmt::join(names, "/"));
  }
  if (use == FileUse::read && status.st_size <= kLargestInputRead) return "text " + try_read_file(path).value_or("");
  return fmt::format("file {} {}.{} {}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

// The key under which a compilation stands for as long as its inputs stay as they are. `list` is in the log's form.
CacheKey with_inputs(CacheKey key, std::string_view list) {
  const std::string here = fs::current_path().string() + '/';
  bool depends_on_folder = false;
  key.add(list);
  for (const std::string_view entry : split(list, '\0')) {
    if (entry.empty()) continue;
    key.add(state_of(std::string(entry.substr(1)), static_cast<FileUse>(entry.front())));
    // The compiler may have made this path from a relative one.
    depends_on_folder |= entry.substr(1).starts_with(here);
  }
  return key.add(depends_on_folder ? here : "");
}

// Whether a later look at the file tells what the compiler saw, and another compilation would see the same.
bool is_repeatable(const Input& input, fs::file_time_type start) {
  std::error_code missing;
  const auto changed = fs::last_write_time(input.path, missing);
  if (input.use == FileUse::absent || missing) return input.use == FileUse::absent && missing;
  if (input.use != FileUse::read || fs::is_directory(input.path)) return true;
  if (!fs::is_regular_file(input.path) || (changed > start && changed <= fs::file_time_type::clock::now()))
    return false;
  if (is_library_file(input.path) || fs::file_size(input.path) > kLargestInputRead) return true;
  const std::string text = try_read_file(input.path).value_or("");
  return text.find("__DATE__") == text.npos && text.find("__TIME") == text.npos;
}

}  // namespace

CacheKey& CacheKey::add(std::string_view part) {
  const XXH128_hash_t hash = XXH3_128bits(part.data(), part.size());
  const std::uint64_t chain[] = {digest_[0], digest_[1], hash.low64, hash.high64};
  const XXH128_hash_t next = XXH3_128bits(chain, sizeof chain);
  digest_[0] = next.low64;
  digest_[1] = next.high64;
  return *this;
}

CacheKey& CacheKey::add(const std::vector<std::string>& parts) {
  for (const std::string& part : parts) add(part);
  return add(std::to_string(parts.size()));
}

std::string CacheKey::name() const { return fmt::format("{}-{:016x}{:016x}", kind_, digest_[0], digest_[1]); }

fs::path cache_folder() {
  for (const auto& [variable, below] : {std::pair{"STRIDESCOPE_CACHE", ""}, std::pair{"XDG_CACHE_HOME", "stridescope"},
                                        std::pair{"HOME", ".cache/stridescope"}}) {
    const char* base = std::getenv(variable);
    if (!base || !*base) continue;
    const fs::path named = (fs::absolute(base) / below).lexically_normal();
    if (const auto folder = private_folder(named.has_filename() ? named : named.parent_path())) return *folder;
  }
  return private_folder(fmt::format("/tmp/stridescope-cache-{}", geteuid()), false).value_or(fs::path());
}

std::optional<std::string> load_cached(const CacheKey& key) {
  const fs::path path = entry_path(key);
  std::optional<std::string> bytes = try_read_file(path);
  if (!bytes || bytes->size() < kChecksumLength) return std::nullopt;
  const std::size_t size = bytes->size() - kChecksumLength;
  if (!bytes->ends_with(checksum(std::string_view(*bytes).substr(0, size)))) return std::nullopt;
  bytes->resize(size);
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return bytes;
}

void store_cached(const CacheKey& key, std::string_view bytes) {
  const fs::path path = entry_path(key);
  if (path.empty()) return;
  try {
    write_file(path, std::string(bytes) + checksum(bytes));
  } catch (const std::exception&) {
    return;
  }
  // Trimming by chance, in proportion to what was stored, needs no count that processes would have to share.
  if (std::random_device()() % kBytesBetweenTrims < bytes.size() + 4096) trim_cache(kCacheBytes);
}

std::string cached_text(const CacheKey& key, const std::function<std::string()>& make) {
  if (auto bytes = load_cached(key)) return *std::move(bytes);
  std::string bytes = make();
  store_cached(key, bytes);
  return bytes;
}

std::string cached_compilation(const CacheKey& key, const std::function<Compiled()>& make) {
  if (const auto list = load_cached(key)) {
    if (auto bytes = load_cached(with_inputs(key, *list))) return *std::move(bytes);
  }
  const auto start = fs::file_time_type::clock::now();
  Compiled compiled = make();
  std::string list;
  for (const Input& input : compiled.inputs) list += static_cast<char>(input.use) + input.path + '\0';
  const CacheKey whole = with_inputs(key, list);
  if (!list.empty() && std::ranges::all_of(compiled.inputs, [&](const Input& i) { return is_repeatable(i, start); })) {
    store_cached(whole, compiled.bytes);
    store_cached(key, list);
  }
  return std::move(compiled.bytes);
}

void trim_cache(std::uintmax_t bytes_to_keep) {
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code gone;
  for (const fs::directory_entry& file : fs::directory_iterator(cache_folder(), gone)) {
    if (file.path().extension() != kSuffix) continue;
    Entry entry{file.last_write_time(gone), file.file_size(gone), file.path()};
    if (!gone) entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, std::ranges::greater(), &Entry::used);
  std::uintmax_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > bytes_to_keep) fs::remove(entry.path, gone);
  }
}

std::string file_identity(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return path.string();
  return fmt::format("{} {} {}.{}", fs::canonical(path).string(), status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

}  // namespace stridescope::toolchain
