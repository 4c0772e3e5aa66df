// A record is a mapped file: a header, then profiles one after the other, each with how often it counts. Adding a part
// appends it and then moves the header's end mark, or raises the count of an equal one. So the file is whole at every
// instant and no system call is needed. A full file is replaced, in one rename, by a new one that starts with the sum
// of all the parts.
#include "profile/recorder.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "profile/binary.hpp"
#include "profile/merge.hpp"
#include "support/bits.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace stridescope::profile {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t kSmallestFile = 256 << 10;
constexpr std::string_view kExtension = ".record";

struct Activity {
  std::uint64_t busy = 0;
  std::array<char, 112> kernel{};  // The start of its name, padded with zeros.
};

struct Header {
  std::uint64_t bytes = 0;  // Of the profiles that follow.
  Activity activity;
};

using Count = std::uint64_t;
constexpr Count kMostRepeats = 1ULL << 40;

// By doubling, since a part may stand for millions of launches.
void add_times(Merger& merger, Profile part, Count times) {
  for (; times != 0; times /= 2) {
    if (times % 2 != 0) merger.add(part);
    if (times == 1) break;
    Merger twice;
    twice.add(part);
    twice.add(part);
    part = twice.total();
    part.launches.clear();
  }
}

class RecordFile {
 public:
  RecordFile(const fs::path& path, std::size_t size) : size_(size) {
    const FileDescriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    // Reserving the blocks turns a full disk into an error here, and not a signal later.
    if (file && (errno = posix_fallocate(file.get(), 0, static_cast<off_t>(size))) == 0) {
      memory_ = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    }
    if (memory_ == MAP_FAILED) throw Error("cannot write {}: {}", path.string(), std::strerror(errno));
  }
  RecordFile(const RecordFile&) = delete;
  RecordFile& operator=(const RecordFile&) = delete;
  ~RecordFile() { munmap(memory_, size_); }

  Header& header() { return *static_cast<Header*>(memory_); }

  // Returns the part's count, which its bytes follow, or null if there is no room.
  Count* append(std::string_view bytes) {
    const std::uint64_t end = header().bytes + sizeof(Count) + round_up(bytes.size(), sizeof(Count));
    if (sizeof(Header) + end > size_) return nullptr;
    auto* const count = reinterpret_cast<Count*>(static_cast<char*>(memory_) + sizeof(Header) + header().bytes);
    *count = 1;
    std::ranges::copy(bytes, reinterpret_cast<char*>(count + 1));
    std::atomic_ref(header().bytes).store(end, std::memory_order_release);
    return count;
  }

 private:
  void* memory_ = MAP_FAILED;
  std::size_t size_;
};

// The record of one process.
class Record {
 public:
  explicit Record(const fs::path& folder) {
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    path_ = folder / fmt::format("{:020}-{}{}", now.count(), getpid(), kExtension);
    start_file();
  }

  void set(const Activity& activity) { file_->header().activity = activity; }

  void add(const Profile& part) {
    bytes_.clear();
    append_binary(bytes_, part);
    const bool has_no_order =
        !part.timeline && (part.launches.empty() || merger_.total().launches.size() == kListedLaunches);
    if (const auto known = counts_.find(bytes_); known != counts_.end()) {
      ++*known->second;
      return;
    }
    merger_.add(part);
    Count* const count = file_->append(bytes_);
    if (count == nullptr) return start_file();
    if (has_no_order) counts_.emplace(std::string_view(reinterpret_cast<const char*>(count + 1), bytes_.size()), count);
  }

 private:
  void start_file() {
    // In the file's order, so that sums are the same in every run.
    std::vector<std::pair<Count*, std::string_view>> repeated;
    for (const auto& [bytes, count] : std::exchange(counts_, {})) {
      if (*count > 1) repeated.emplace_back(count, bytes);
    }
    std::ranges::sort(repeated);
    for (auto [count, bytes] : repeated) add_times(merger_, take_binary(bytes), *count - 1);
    bytes_.clear();
    append_binary(bytes_, merger_.total());
    const fs::path draft = fs::path(path_).replace_extension(".draft");
    auto file = std::make_unique<RecordFile>(draft, kSmallestFile + 8 * bytes_.size());
    file->append(bytes_);
    if (file_) file->header().activity = file_->header().activity;
    fs::rename(draft, path_);
    file_ = std::move(file);
  }

  fs::path path_;
  Merger merger_;                                        // It has each part once.
  std::unordered_map<std::string_view, Count*> counts_;  // Both lie in the file.
  std::string bytes_;
  std::unique_ptr<RecordFile> file_;
};

Profile read_record(const fs::path& path) {
  const std::string file = read_file(path);
  Header header;
  Merger merger;
  try {
    if (file.size() < sizeof header) throw Error("the record is truncated");
    std::memcpy(&header, file.data(), sizeof header);
    std::string_view bytes = std::string_view(file).substr(sizeof header, header.bytes);
    while (bytes.size() >= sizeof(Count)) {
      Count count = 0;
      std::memcpy(&count, bytes.data(), sizeof count);
      bytes.remove_prefix(sizeof count);
      const std::size_t before = bytes.size();
      Profile part = take_binary(bytes);
      if (count == 0 || count > kMostRepeats || (part.timeline && count > 1)) throw Error("the record is damaged");
      add_times(merger, std::move(part), count);
      bytes.remove_prefix(std::min((bytes.size() - before) % sizeof(Count), bytes.size()));
    }
    const auto& [busy, name] = header.activity;
    const std::string_view kernel(name.begin(), std::ranges::find(name, '\0'));
    merger.add({.complete = !busy});
    if (busy && !kernel.empty())
      merger.add({.notes = {fmt::format("A launch of {} was still running, and is not counted.", kernel)}});
  } catch (const Error& error) {
    merger.add({.complete = false, .notes = {fmt::format("Part of one process's profile is lost: {}.", error.what())}});
  }
  return merger.total();
}

}  // namespace

struct Recorder::State {
  Record& own_record() {
    // Asking for the process's id each time would be a large part of a short launch.
    static std::atomic<unsigned> forks = pthread_atfork(nullptr, nullptr, [] { ++forks; });
    if (std::exchange(forks_seen, forks) != forks || !record) record = std::make_unique<Record>(folder);
    return *record;
  }

  fs::path folder;
  std::mutex mutex;
  unsigned forks_seen = 0;
  std::unique_ptr<Record> record;
};

Recorder::Recorder(const fs::path& run_folder) : state_(std::make_unique<State>()) {
  state_->folder = run_folder;
  state_->own_record();
}

Recorder::~Recorder() = default;

void Recorder::add(const Profile& part) {
  const std::lock_guard lock(state_->mutex);
  state_->own_record().add(part);
}

void Recorder::set_busy(bool busy, std::string_view kernel) {
  Activity activity{busy};
  kernel.copy(activity.kernel.data(), activity.kernel.size());
  const std::lock_guard lock(state_->mutex);
  state_->own_record().set(activity);
}

std::vector<Profile> read_records(const fs::path& run_folder) {
  std::vector<fs::path> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(run_folder)) {
    if (entry.path().extension() == kExtension) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  std::vector<Profile> profiles;
  profiles.reserve(paths.size());
  for (const fs::path& path : paths) profiles.push_back(read_record(path));
  std::uint32_t process = 0;
  for (Profile& profile : profiles) {
    if (!profile.timeline) continue;
    for (TimelineSpan& span : profile.timeline->spans) span.process = process;
    ++process;
  }
  return profiles;
}

}  // namespace stridescope::profile
