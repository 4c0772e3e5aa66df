// libclang's C interface, in C++ terms.
#pragma once

#include <clang-c/Index.h>

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "source/facts.hpp"

namespace stridescope::source::parser {

using Cursors = std::vector<CXCursor>;

struct CursorTraits {
  std::size_t operator()(CXCursor cursor) const { return clang_hashCursor(cursor); }
  bool operator()(CXCursor a, CXCursor b) const { return clang_equalCursors(a, b) != 0; }
};
template <class T>
using CursorMap = std::unordered_map<CXCursor, T, CursorTraits, CursorTraits>;

std::string text_of(CXString string);
inline std::string name_of(CXCursor cursor) { return text_of(clang_getCursorSpelling(cursor)); }
inline CXType type_of(CXCursor cursor) { return clang_getCanonicalType(clang_getCursorType(cursor)); }
// Without qualifiers and array extents.
std::string type_name(CXType type);
bool is_array(CXType type);
bool is_reference(CXType type);

Cursors children_of(CXCursor cursor);
Cursors fields_of(CXType record);
// The expression inside parentheses and implicit conversions, and with `through_casts` inside explicit ones too.
CXCursor bare(CXCursor expression, bool through_casts = false);
bool is_cast(CXCursor cursor);
bool is_unary(CXCursor cursor, CXUnaryOperatorKind kind);
bool same_extent(CXCursor a, CXCursor b);
// The declaration that a bare name refers to, or a null cursor.
CXCursor variable_in(CXCursor expression);
std::optional<double> integer_value(CXCursor expression);
// Also in a template, where a call is not yet resolved.
std::string callee_name(CXCursor call);

struct Token {
  std::string text;
  Place start, end;
};

// Numbers the user's files, and finds places in them.
class Files {
 public:
  Files(CXTranslationUnit unit, bool follows_lines, std::vector<std::string>& names);

  bool is_users(CXSourceLocation location);
  bool is_users(CXCursor cursor) { return is_users(clang_getCursorLocation(cursor)); }
  Place place(CXSourceLocation location);
  Place place(CXCursor cursor) { return place(clang_getCursorLocation(cursor)); }
  Lines lines(CXCursor cursor);
  // As the file has them, with macros unexpanded.
  std::vector<Token> tokens(CXSourceLocation from, CXSourceLocation to);
  std::uint32_t number(const std::string& path);

 private:
  struct File {
    std::string path;
    bool is_users = false, has_byte_order_mark = false;
  };
  const File& file(CXFile handle);

  CXTranslationUnit unit_;
  bool follows_lines_;
  std::vector<std::string>& names_;
  std::map<CXFile, File> files_;
  std::map<std::string, std::uint32_t> numbers_;
};

inline CXSourceLocation start_of(CXCursor cursor) { return clang_getRangeStart(clang_getCursorExtent(cursor)); }
inline CXSourceLocation end_of(CXCursor cursor) { return clang_getRangeEnd(clang_getCursorExtent(cursor)); }

}  // namespace stridescope::source::parser
