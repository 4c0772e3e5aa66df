// Where a profile goes: the terminal, files, and the exit status.
#pragma once

#include <cstdio>
#include <functional>

#include "cli/command.hpp"
#include "profile/profile.hpp"

namespace stridescope::cli {

class Outputs {
 public:
  void add_options(Syntax& syntax);

  // Refuses now what would otherwise fail after a long run.
  void check() const;
  // The same for a file that a source includes, whatever its name. The list is asked for only if there is a doubt.
  void check_against(const std::function<std::vector<std::string>()>& included_files) const;
  // Prints the report and writes each file. A file that cannot be written does not cost the others.
  void write(const profile::Profile& profile, std::FILE* terminal) const;
  bool wants_trace() const { return !trace_.empty(); }
  bool is_gate() const { return !fail_on_.empty(); }
  // What --fail-on makes of the profile, or 0 without that option.
  int status(const profile::Profile& profile) const;

 private:
  std::string json_, html_, sarif_, callgrind_, trace_, fail_on_;
  bool all_ = false;
};

// Refuses a file that cannot be written, or that holds a source or a program.
void check_output(std::string_view option, const std::string& name);
// Writes a file that an option names; "-" is stdout.
void write_output(const std::string& path, std::string_view bytes);

profile::Severity parse_fail_on(const std::string& word);

}  // namespace stridescope::cli
