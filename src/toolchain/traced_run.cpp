#include "toolchain/traced_run.hpp"

#include <fmt/printf.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <map>

#include "support/files.hpp"
#include "support/text.hpp"
#include "toolchain/installation.hpp"

namespace stridescope::toolchain {

Trace::Trace(const std::filesystem::path& scratch) : scratch_(scratch), log_(scratch / "files.log") {
  write_file(log_, "");
}

void Trace::substitute(const std::string& file, const std::string& text) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0) return;
  write_file(fmt::sprintf(kOverlayFormat, scratch_.string(), major(status.st_dev), minor(status.st_dev), status.st_ino),
             text);
  substitutes_ = true;
}

process::Command Trace::around(process::Command command) const {
  // LD_PRELOAD cannot hold a path with a space, and LD_LIBRARY_PATH can.
  command.environment["LD_LIBRARY_PATH"] = process::prepended(library_folder() / "shims", "LD_LIBRARY_PATH");
  command.environment["LD_PRELOAD"] = process::prepended("libstridescope-read-log.so", "LD_PRELOAD");
  command.environment[kReadLogVariable] = log_;
  command.environment["TMPDIR"] = scratch_;
  if (substitutes_) command.environment[kOverlayVariable] = scratch_;
  return command;
}

std::vector<Input> Trace::inputs() const {
  constexpr FileUse kWeakestFirst[] = {FileUse::absent, FileUse::present, FileUse::listed, FileUse::read,
                                       FileUse::written};
  const auto strength = [&](FileUse use) { return std::ranges::find(kWeakestFirst, use); };
  const std::string log = read_file(log_);
  std::map<std::string_view, FileUse> uses;
  for (const std::string_view entry : split(log, '\0')) {
    if (entry.empty()) continue;
    const auto use = static_cast<FileUse>(entry.front());
    FileUse& known = uses.try_emplace(entry.substr(1), use).first->second;
    if (strength(use) > strength(known)) known = use;
  }
  const std::string here = std::filesystem::current_path();
  std::vector<Input> inputs;
  for (const auto& [path, use] : uses) {
    const bool is_passing = path.starts_with(scratch_.native()) || path.starts_with("/proc/") ||
                            path.starts_with("/sys/") || path.starts_with("/dev/");
    // The folders above the scratch one are looked at on the way to it, and may be as short-lived.
    const bool leads_to_scratch = use == FileUse::present && scratch_.native().starts_with(path);
    const bool is_working_folder = use == FileUse::present && path == here;
    if (use != FileUse::written && !is_working_folder && !is_passing && !leads_to_scratch)
      inputs.push_back({std::string(path), use});
  }
  return inputs;
}

}  // namespace stridescope::toolchain
