#include "toolchain/nvidia/cubin_lines.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/source_line.hpp"
#include "support/text.hpp"
#include "toolchain/cache.hpp"
#include "toolchain/tools.hpp"

namespace stridescope::toolchain {
namespace {

// Reads `//## File "a.cu", line 12`, which may go on to say where that was inlined.
std::optional<SourceLine> place_in(std::string_view comment) {
  constexpr std::string_view kStart = "//## File \"", kMiddle = "\", line ";
  const std::size_t end = comment.find(kMiddle);
  if (!comment.starts_with(kStart) || end == std::string_view::npos) return std::nullopt;
  SourceLine place{std::string(comment.substr(kStart.size(), end - kStart.size()))};
  std::from_chars(comment.data() + end + kMiddle.size(), comment.data() + comment.size(), place.line);
  return place;
}

// By the line of PTX. A listing names each place only where it changes, with the innermost frame first.
std::map<int, SourceLine> places_in(std::string_view listing, const IsLibraryFile& is_library) {
  std::map<int, SourceLine> places;
  SourceLine current;
  int ptx_line = 0;
  bool follows_instruction = true;
  for (const std::string_view text : split_lines(listing)) {
    const std::optional<SourceLine> place = place_in(trim(text));
    if (!place) {
      follows_instruction = true;
      if (trim(text).starts_with("/*") && current.line != 0) places.try_emplace(ptx_line, current);
    } else if (place->file.starts_with(".nv_debug_ptx_txt")) {
      ptx_line = place->line;
    } else if (std::exchange(follows_instruction, false) || is_library(current.file)) {
      current = *place;
    }
  }
  return places;
}

}  // namespace

std::string with_lines_of_listing(std::string_view ptx, std::string_view listing, const IsLibraryFile& is_library) {
  const std::map<int, SourceLine> places = places_in(listing, is_library);
  std::map<std::string, std::size_t> files;
  std::string result;
  const SourceLine* pending = nullptr;
  int number = 0, depth = 0;
  bool is_between_statements = false;
  for (const std::string_view line : split_lines(ptx)) {
    if (const auto place = places.find(++number); place != places.end()) pending = &place->second;
    if (pending != nullptr && depth > 0 && is_between_statements) {
      const std::size_t file = files.try_emplace(pending->file, files.size() + 1).first->second;
      result += fmt::format(".loc {} {} 0\n", file, std::exchange(pending, nullptr)->line);
    }
    result.append(line) += '\n';
    const std::string_view code = trim(line.substr(0, line.find("//")));
    depth += static_cast<int>(std::ranges::count(code, '{') - std::ranges::count(code, '}'));
    if (!code.empty()) is_between_statements = code == "}" || std::string_view(";{:").find(code.back()) != code.npos;
  }
  for (const auto& [file, index] : files) result += fmt::format(".file {} \"{}\"\n", index, file);
  return result;
}

std::string with_lines_of_cubin(std::string_view ptx, std::string_view cubin, const IsLibraryFile& is_library) {
  const InstalledTool& nvdisasm = require_tool(Tool::nvdisasm);
  const std::string listing = cached_text(CacheKey("cubin-lines").add(nvdisasm.identity).add(cubin), [&] {
    const TemporaryFolder folder;
    write_file(folder.path() / "image.cubin", cubin);
    return process::run({{nvdisasm.path, "-c", "-gi", "-gp", "image.cubin"}, {}, folder.path()}).out;
  });
  return with_lines_of_listing(ptx, listing, is_library);
}

}  // namespace stridescope::toolchain
