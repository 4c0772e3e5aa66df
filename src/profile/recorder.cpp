// A record is a mapped file: a header, then profiles one after the other. Adding a part appends it and then moves the
// header's end mark, so the file is whole at every instant and no system call is needed. A full file is replaced, in
// one rename, by a new one that starts with the sum of all the parts.
#include "profile/recorder.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <mutex>

#include "profile/binary.hpp"
#include "profile/merge.hpp"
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

  bool append(std::string_view bytes) {
    const std::uint64_t end = header().bytes + bytes.size();
    if (sizeof(Header) + end > size_) return false;
    std::ranges::copy(bytes, static_cast<char*>(memory_) + sizeof(Header) + header().bytes);
    std::atomic_ref(header().bytes).store(end, std::memory_order_release);
    return true;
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
    path_ = folder / fmt::format("{:020}-{}{}", now.count(), process_, kExtension);
    start_file();
  }

  pid_t process() const { return process_; }
  void set(const Activity& activity) { file_->header().activity = activity; }

  void add(const Profile& part) {
    merger_.add(part);
    bytes_.clear();
    append_binary(bytes_, part);
    if (!file_->append(bytes_)) start_file();
  }

 private:
  void start_file() {
    bytes_.clear();
    append_binary(bytes_, merger_.total());
    const fs::path draft = fs::path(path_).replace_extension(".draft");
    auto file = std::make_unique<RecordFile>(draft, kSmallestFile + 8 * bytes_.size());
    file->append(bytes_);
    if (file_) file->header().activity = file_->header().activity;
    fs::rename(draft, path_);
    file_ = std::move(file);
  }

  pid_t process_ = getpid();
  fs::path path_;
  Merger merger_;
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
    while (!bytes.empty()) merger.add(take_binary(bytes));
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
    if (!record || record->process() != getpid()) record = std::make_unique<Record>(folder);
    return *record;
  }

  fs::path folder;
  std::mutex mutex;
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
