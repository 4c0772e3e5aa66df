// Reads declarations of parameters and members, and lays out plain structs as the compiler does.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/gpu/array_names.hpp"
#include "runtime/source_files.hpp"

namespace stridescope::runtime {

struct Declaration {
  std::string_view name;               // Empty if it has none.
  std::vector<std::string_view> type;  // Its words, without qualifiers and template arguments.
  bool is_pointer = false;
  bool is_pack = false;
  std::vector<Tokens> extents;  // Of an array.
};

Declaration read_declaration(Tokens tokens);

// The members of a struct of `size` bytes that is declared in one of the files, as "p.data" and "p.rows[1]", with their
// offsets in it. The list ends at a member whose size cannot be told, and is empty if the layout comes out wrong.
std::vector<analysis::ArgumentName> members_of(const Declaration& declaration, std::uint32_t size,
                                               std::span<const SourceFile* const> files);

}  // namespace stridescope::runtime
