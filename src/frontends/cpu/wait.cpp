#include "frontends/cpu/wait.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <thread>

#include "analysis/cpu/trace.hpp"
#include "support/files.hpp"

namespace stridescope::cpu {

void wait_for_models(const std::filesystem::path& run_folder, const std::function<bool()>& interrupted) {
  const FileDescriptor busy(open((run_folder / kBusyFile).c_str(), O_RDWR | O_CLOEXEC));
  if (!busy) return;
  write_file(run_folder / kStopFile, "");
  bool told = false;
  while (flock(busy.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (!told && (told = interrupted())) write_file(run_folder / kInterruptFile, "");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

std::optional<std::string> failure_to_start(const std::filesystem::path& run_folder) {
  return try_read_file(run_folder / kFailureFile);
}

}  // namespace stridescope::cpu
