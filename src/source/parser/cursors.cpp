#include "source/parser/cursors.hpp"

#include <algorithm>
#include <filesystem>
#include <string_view>

#include "support/library_files.hpp"

namespace stridescope::source::parser {

std::string text_of(CXString string) {
  const char* characters = clang_getCString(string);
  std::string text = characters != nullptr ? characters : "";
  clang_disposeString(string);
  return text;
}

bool is_array(CXType type) {
  return type.kind == CXType_ConstantArray || type.kind == CXType_IncompleteArray ||
         type.kind == CXType_VariableArray || type.kind == CXType_DependentSizedArray;
}

bool is_reference(CXType type) { return type.kind == CXType_LValueReference || type.kind == CXType_RValueReference; }

std::string type_name(CXType type) {
  type = clang_getCanonicalType(type);
  while (is_array(type)) type = clang_getArrayElementType(type);
  if (type.kind == CXType_Invalid) return "";
  if (type.kind == CXType_Pointer) return type_name(clang_getPointeeType(type)) + '*';
  return text_of(clang_getTypeSpelling(clang_getUnqualifiedType(type)));
}

Cursors children_of(CXCursor cursor) {
  Cursors children;
  const auto add = [](CXCursor child, CXCursor /*parent*/, CXClientData list) {
    static_cast<Cursors*>(list)->push_back(child);
    return CXChildVisit_Continue;
  };
  clang_visitChildren(cursor, add, &children);
  return children;
}

Cursors fields_of(CXType record) {
  Cursors fields;
  const auto add = [](CXCursor field, CXClientData list) {
    static_cast<Cursors*>(list)->push_back(field);
    return CXVisit_Continue;
  };
  clang_Type_visitFields(record, add, &fields);
  return fields;
}

bool is_cast(CXCursor cursor) {
  return cursor.kind == CXCursor_CStyleCastExpr ||
         (cursor.kind >= CXCursor_CXXStaticCastExpr && cursor.kind <= CXCursor_CXXFunctionalCastExpr);
}

bool is_unary(CXCursor cursor, CXUnaryOperatorKind kind) {
  return cursor.kind == CXCursor_UnaryOperator && clang_getCursorUnaryOperatorKind(cursor) == kind;
}

bool same_extent(CXCursor a, CXCursor b) {
  return clang_equalRanges(clang_getCursorExtent(a), clang_getCursorExtent(b)) != 0;
}

CXCursor bare(CXCursor expression, bool through_casts) {
  const bool is_cast_to_skip = through_casts && is_cast(expression);
  if (expression.kind != CXCursor_ParenExpr && expression.kind != CXCursor_UnexposedExpr && !is_cast_to_skip)
    return expression;
  const Cursors children = children_of(expression);
  const bool wraps = children.size() == 1 || (is_cast_to_skip && !children.empty());
  return wraps ? bare(children.back(), through_casts) : expression;
}

CXCursor variable_in(CXCursor expression) {
  expression = bare(expression);
  return expression.kind == CXCursor_DeclRefExpr ? clang_getCanonicalCursor(clang_getCursorReferenced(expression))
                                                 : clang_getNullCursor();
}

std::optional<double> integer_value(CXCursor expression) {
  CXEvalResult result = clang_Cursor_Evaluate(expression);
  if (result == nullptr) return std::nullopt;
  std::optional<double> value;
  if (clang_EvalResult_getKind(result) == CXEval_Int) value = clang_EvalResult_getAsLongLong(result);
  clang_EvalResult_dispose(result);
  return value;
}

std::string callee_name(CXCursor call) {
  std::string name = name_of(call);
  for (Cursors below; name.empty() && !(below = children_of(call)).empty();) {
    const auto overloaded = std::ranges::find(below, CXCursor_OverloadedDeclRef, &CXCursor::kind);
    name = name_of(call = overloaded != below.end() ? *overloaded : below.front());
  }
  return name.substr(0, name.starts_with("operator") ? name.npos : name.find('<'));
}

Files::Files(CXTranslationUnit unit, bool follows_lines, std::vector<std::string>& names)
    : unit_(unit), follows_lines_(follows_lines), names_(names) {}

const Files::File& Files::file(CXFile handle) {
  const auto [entry, is_new] = files_.try_emplace(handle);
  if (is_new && handle != nullptr) {
    File& added = entry->second;
    added.path = std::filesystem::absolute(text_of(clang_getFileName(handle))).lexically_normal();
    added.is_users = !is_library_file(added.path) && added.path.find("/share/stridescope/") == std::string::npos;
    std::size_t size = 0;
    const char* bytes = added.is_users ? clang_getFileContents(unit_, handle, &size) : nullptr;
    added.has_byte_order_mark = bytes != nullptr && std::string_view(bytes, size).starts_with("\xEF\xBB\xBF");
  }
  return entry->second;
}

bool Files::is_users(CXSourceLocation location) {
  if (clang_Location_isFromMainFile(location) != 0) return true;
  CXFile handle = nullptr;
  clang_getExpansionLocation(location, &handle, nullptr, nullptr, nullptr);
  return file(handle).is_users && clang_Location_isInSystemHeader(location) == 0;
}

std::uint32_t Files::number(const std::string& path) {
  const auto [entry, is_new] = numbers_.try_emplace(path, names_.size());
  if (is_new) names_.push_back(path);
  return entry->second;
}

Place Files::place(CXSourceLocation location) {
  CXFile handle = nullptr, spelt_in = nullptr;
  unsigned line = 0, column = 0, offset = 0, spelt_at = 0;
  clang_getFileLocation(location, &handle, &line, &column, &offset);
  clang_getSpellingLocation(location, &spelt_in, nullptr, nullptr, &spelt_at);
  if (handle == nullptr) return {};
  std::string path = file(handle).path;
  if (line == 1 && column > 3 && file(handle).has_byte_order_mark) column -= 3;
  if (follows_lines_) {
    CXString named;
    clang_getPresumedLocation(clang_getLocationForOffset(unit_, handle, offset), &named, &line, nullptr);
    path = text_of(named);
  }
  return {number(path), static_cast<int>(line), static_cast<int>(column), offset,
          spelt_in == handle && spelt_at == offset};
}

Lines Files::lines(CXCursor cursor) {
  CXFile handle = nullptr;
  unsigned offset = 0;
  clang_getExpansionLocation(start_of(cursor), &handle, nullptr, nullptr, &offset);
  const int first = handle != nullptr ? place(clang_getLocationForOffset(unit_, handle, offset)).line : 0;
  return {first, std::max(first, place(end_of(cursor)).line)};
}

std::vector<Token> Files::tokens(CXSourceLocation from, CXSourceLocation to) {
  CXFile first = nullptr, last = nullptr;
  unsigned start = 0, end = 0, count = 0;
  clang_getFileLocation(from, &first, nullptr, nullptr, &start);
  clang_getFileLocation(to, &last, nullptr, nullptr, &end);
  if (first == nullptr || first != last || end < start) return {};
  CXToken* raw = nullptr;
  clang_tokenize(
      unit_,
      clang_getRange(clang_getLocationForOffset(unit_, first, start), clang_getLocationForOffset(unit_, first, end)),
      &raw, &count);
  std::vector<Token> tokens;
  for (unsigned i = 0; i < count; ++i) {
    const CXSourceRange extent = clang_getTokenExtent(unit_, raw[i]);
    Token token{text_of(clang_getTokenSpelling(unit_, raw[i])), place(clang_getRangeStart(extent)),
                place(clang_getRangeEnd(extent))};
    if (clang_getTokenKind(raw[i]) != CXToken_Comment && token.start.offset < end) tokens.push_back(std::move(token));
  }
  clang_disposeTokens(unit_, raw, count);
  return tokens;
}

}  // namespace stridescope::source::parser
