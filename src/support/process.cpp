#include "support/process.hpp"

#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <span>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace stridescope::process {
namespace {

std::vector<std::string> environment_of(const Command& command) {
  std::vector<std::string> entries;
  for (char** entry = environ; entry && *entry; ++entry) {
    if (!command.environment.contains(std::string(*entry, std::strcspn(*entry, "=")))) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : command.environment) entries.push_back(name + "=" + value);
  return entries;
}

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (const std::string& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// `streams` become the child's descriptors 0, 1 and 2.
pid_t spawn(const Command& command, std::span<const FileDescriptor> streams) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int target = 0; const FileDescriptor& stream : streams) {
    posix_spawn_file_actions_adddup2(&actions, stream.get(), target++);
  }
  if (!command.folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, command.folder.c_str());

  pid_t child = 0;
  const int cause = posix_spawnp(&child, command.arguments.at(0).c_str(), &actions, nullptr,
                                 pointers_to(command.arguments).data(), pointers_to(environment_of(command)).data());
  posix_spawn_file_actions_destroy(&actions);
  if (cause != 0) throw Error("cannot run {}: {}", command.arguments[0], std::strerror(cause));
  return child;
}

// Files in memory, unlike pipes, cannot fill up or raise SIGPIPE.
FileDescriptor memory_file(const std::string& bytes = {}) {
  FileDescriptor file(memfd_create("stridescope", MFD_CLOEXEC));
  if (!file || pwrite(file.get(), bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    throw Error("cannot make a file in memory: {}", std::strerror(errno));
  }
  return file;
}

std::string contents(const FileDescriptor& file) { return read_file(fmt::format("/proc/self/fd/{}", file.get())); }

}  // namespace

pid_t start(const Command& command) { return spawn(command, {}); }

Exit wait_for(pid_t child) {
  // A user's process that ignores SIGCHLD, or reaps every child, takes the status away. It then reads as success, and
  // a tool that failed shows in the output that it did not write.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? Exit{128 + WTERMSIG(status), WTERMSIG(status)} : Exit{WEXITSTATUS(status), 0};
}

void become(const Command& command) {
  for (const auto& [name, value] : command.environment) setenv(name.c_str(), value.c_str(), 1);
  if (!command.folder.empty()) std::filesystem::current_path(command.folder);
  execvp(command.arguments.at(0).c_str(), pointers_to(command.arguments).data());
  throw Error("cannot run {}: {}", command.arguments[0], std::strerror(errno));
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::string prepended(const std::filesystem::path& folder, const char* name) {
  const std::string rest = variable(name);
  return rest.empty() ? folder.string() : folder.string() + ':' + rest;
}

Output run(const Command& command, const std::string& input) {
  const FileDescriptor streams[] = {memory_file(input), memory_file(), memory_file()};
  const int status = wait_for(spawn(command, streams)).status;
  return {status, contents(streams[1]), contents(streams[2])};
}

Output run_checked(const Command& command, const std::string& input) {
  Output output = run(command, input);
  if (output.status != 0) {
    throw Error("{} failed with status {}:\n{}", std::filesystem::path(command.arguments[0]).filename().string(),
                output.status, trim(output.err.empty() ? output.out : output.err));
  }
  return output;
}

}  // namespace stridescope::process
