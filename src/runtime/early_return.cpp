#include "runtime/early_return.hpp"

#include <algorithm>
#include <cctype>

#include "engine/lower_ptx/locations.hpp"

namespace stridescope::runtime {
namespace {

using Files = std::vector<const SourceFile*>;

// The first braces from the definition's line on, with what lies between them.
Tokens body_at(Tokens code, int line) {
  const auto open = std::ranges::find_if(code, [&](const Token& token) { return token.line >= line && token == "{"; });
  const auto first = static_cast<std::size_t>(open - code.begin());
  const std::size_t last = open == code.end() ? code.size() : closing_bracket(code, first);
  return last == code.size() ? Tokens() : code.subspan(first, last + 1 - first);
}

bool looks_like_macro(const Token& token) {
  return token.is_name() && std::ranges::none_of(token.text, [](unsigned char c) { return std::islower(c) != 0; });
}

bool may_hold_return(Tokens tokens, const Files& files, int depth = 0) {
  constexpr int kDeepestMacro = 4;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i] == "return") return true;
    const auto defines = [&](const SourceFile* file) { return file->macros.contains(tokens[i].text); };
    if (const auto file = std::ranges::find_if(files, defines); file != files.end()) {
      if (depth == kDeepestMacro || may_hold_return((*file)->macros.at(tokens[i].text).body, files, depth + 1))
        return true;
    } else if (looks_like_macro(tokens[i]) && i > 0 && i + 1 < tokens.size()) {
      // One from a header that was not read, where a statement may stand.
      const auto is_among = [](const Token& token, std::string_view marks) {
        return marks.find(token.text) != marks.npos;
      };
      if (is_among(tokens[i - 1], ";{})") && is_among(tokens[i + 1], "(;")) return true;
    }
  }
  return false;
}

}  // namespace

bool may_return_early(SourceFiles& files, const engine::Kernel& kernel) {
  const auto is_barrier = [](const engine::Site& site) {
    return site.is(engine::SiteKind::barrier, engine::SiteKind::warp_barrier);
  };
  if (std::ranges::none_of(kernel.sites, is_barrier) || engine::is_library_file(kernel.where.file)) return true;
  const Files visible = files.with_includes(kernel.where.file);
  const Tokens body = body_at(visible.front()->code, kernel.where.line);
  if (body.empty() || may_hold_return(body, visible)) return true;
  return std::ranges::any_of(kernel.sites, [&](const engine::Site& site) {
    const SourceLine& where = kernel.locations[site.location].line;
    const bool in_body =
        where.file == kernel.where.file && where.line >= body.front().line && where.line <= body.back().line;
    return site.is(engine::SiteKind::exit) || (is_barrier(site) && !in_body);
  });
}

}  // namespace stridescope::runtime
