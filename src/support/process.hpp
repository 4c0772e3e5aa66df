#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace stridescope::process {

// No shell is involved. A first argument without a slash is looked up on PATH.
struct Command {
  std::vector<std::string> arguments;
  std::map<std::string, std::string> environment;  // On top of this process's.
  std::filesystem::path folder;                    // Empty means this process's.
};

struct Exit {
  int status = 0;  // As a shell reports it: 128 plus the signal, if one ended the process.
  int signal = 0;
};

struct Output {
  int status = 0;
  std::string out, err;
};

// Runs a tool to its end with `input` as its stdin. Safe from any thread of a user's process, whose own stdin and
// stdout it leaves alone. Throws an Error if the tool cannot be started.
Output run(const Command& command, const std::string& input = {});

// As run, but a status other than 0 throws an Error with the tool's own message.
Output run_checked(const Command& command, const std::string& input = {});

// Starts a command on this process's stdin, stdout and stderr.
pid_t start(const Command& command);
Exit wait_for(pid_t child);

// Replaces this process with the command.
[[noreturn]] void become(const Command& command);

// An environment variable's value, or nothing.
std::string variable(const char* name);
// A search path such as PATH, with `folder` in front.
std::string prepended(const std::filesystem::path& folder, const char* name);

}  // namespace stridescope::process
