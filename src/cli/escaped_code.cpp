#include "cli/escaped_code.hpp"

#include <fmt/format.h>

#include <set>

#include "analysis/cpu/site_table.hpp"
#include "support/elf.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace stridescope::cli {
namespace fs = std::filesystem;
namespace {

constexpr int kMostFilesSearched = 100'000;

class Search {
 public:
  explicit Search(fs::file_time_type started) : started_(started) {}

  void look_under(const fs::path& place) {
    std::error_code unreadable;
    look_at(fs::directory_entry(place, unreadable));
    int seen = 0;
    for (fs::recursive_directory_iterator entry(place, fs::directory_options::skip_permission_denied, unreadable), end;
         entry != end && seen++ < kMostFilesSearched; entry.increment(unreadable)) {
      const std::string name = entry->path().filename();
      // CMake tries out compilers that the project may never use.
      if (name.starts_with('.') || name.starts_with("CompilerId") || name.starts_with("CMakeDetermineCompiler")) {
        entry.disable_recursion_pending();
      } else {
        look_at(*entry);
      }
    }
  }

  std::set<fs::path> files;
  std::string compiler;  // Of the first.

 private:
  // Compilers sign their work, and assemblers do not.
  void look_at(const fs::directory_entry& file) {
    std::error_code unreadable;
    if (!file.is_regular_file(unreadable) || file.last_write_time(unreadable) < started_) return;
    const std::optional<std::string> signature = elf_section(file, ".comment");
    if (!signature || elf_section(file, cpu::kMarkSection)) return;
    files.insert(fs::proximate(file, unreadable));
    for (const std::string_view text : split(*signature, '\0')) {
      if (files.size() == 1 && compiler.empty()) compiler = text;
    }
  }

  fs::file_time_type started_;
};

}  // namespace

std::string warning_of_escaped_code(const std::vector<std::string>& command, fs::file_time_type started) {
  Search search(started);
  search.look_under(".");
  for (const std::string& word : command) {
    const bool is_joined = word.starts_with("-o") || word.starts_with("-B") || word.starts_with("-C");
    const std::string path = word.substr(is_joined ? 2 : 0);
    if (path.starts_with('/') || path.starts_with("..")) search.look_under(path);
  }
  if (search.files.empty()) return "";
  const auto others = static_cast<double>(search.files.size() - 1);
  return fmt::format(
      "{}{} compiled without stridescope's pass ({}), so the model will not see that code; `stridescope run` will "
      "still time it. The pass is for C and C++, and needs the build to call cc, gcc, clang, c++, g++ or clang++ from "
      "PATH, with no folder or version in the name.",
      search.files.begin()->string(), others > 0 ? fmt::format(" and {} were", counted(others, "other file")) : " was",
      search.compiler);
}

}  // namespace stridescope::cli
