#include "frontends/opencl/source_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "source/questions.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace stridescope::opencl {
namespace {

namespace fs = std::filesystem;

constexpr int kDeepestFolder = 3, kMostEntries = 4000;

// The program's arguments, then the .cl files in and below the working folder, the nearest first.
std::vector<fs::path> likely_files() {
  std::error_code problem;
  std::set<std::pair<int, fs::path>> found;
  const std::string arguments = try_read_file("/proc/self/cmdline").value_or("");
  for (const std::string_view word : split(arguments, '\0')) {
    if (!word.empty()) found.emplace(-1, fs::absolute(word, problem).lexically_normal());
  }
  std::vector<std::pair<int, fs::path>> folders = {{0, fs::current_path(problem)}};
  int entries = 0;
  for (std::size_t i = 0; i < folders.size() && entries < kMostEntries; ++i) {
    const auto [depth, folder] = folders[i];
    const std::size_t first_new = folders.size();
    for (fs::directory_iterator entry(folder, problem); entry != fs::directory_iterator(); entry.increment(problem)) {
      const fs::path& path = entry->path();
      ++entries;
      if (path.extension() == ".cl") found.emplace(depth, path);
      if (depth < kDeepestFolder && entry->is_directory(problem) && !path.filename().native().starts_with('.'))
        folders.emplace_back(depth + 1, path);
    }
    std::ranges::sort(std::span(folders).subspan(first_new));
  }
  const auto paths = std::views::values(found);
  return {paths.begin(), paths.end()};
}

// Programs that read a file line by line add a line feed, and PyOpenCL adds a declaration that defeats caches.
bool holds(const fs::path& file, std::string_view text) {
  constexpr std::size_t kMostAdded = 128;
  std::error_code problem;
  const std::uintmax_t size = fs::file_size(file, problem);
  if (size > text.size() || size + kMostAdded < text.size() || text.find('{', size) != text.npos) return false;
  return size > 0 && try_read_file(file) == text.substr(0, size);
}

std::optional<std::string> file_holding(std::string_view text) {
  for (const fs::path& file : likely_files()) {
    if (holds(file, text)) return file.string();
  }
  return std::nullopt;
}

}  // namespace

std::string SourceNames::name_of(const std::string& text, const std::vector<std::string>& options) {
  const auto [entry, is_new] = names_.try_emplace(text);
  if (!is_new) return entry->second;
  if (const std::optional<std::string> file = file_holding(text)) return entry->second = *file;
  std::string kernel = source::ask(source::FirstKernelName{{text, options}});
  if (kernel.empty()) kernel = "program";
  const unsigned use = ++uses_[kernel];
  return entry->second = fmt::format("generated/{}{}.cl", kernel, use == 1 ? "" : fmt::format("-{}", use));
}

}  // namespace stridescope::opencl
