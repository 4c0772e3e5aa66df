#include "source/parser/layouts.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace stridescope::source::parser {
namespace {

bool is_function(CXCursor cursor) {
  return cursor.kind == CXCursor_FunctionDecl || cursor.kind == CXCursor_FunctionTemplate ||
         cursor.kind == CXCursor_CXXMethod || cursor.kind == CXCursor_Constructor || cursor.kind == CXCursor_Destructor;
}

bool is_wrapper(CXCursor cursor) { return cursor.kind == CXCursor_ParenExpr || cursor.kind == CXCursor_UnexposedExpr; }

// The nearest cursor above `at` that is more than parentheses, a conversion or, if asked, a cast.
std::size_t user_of(const Cursors& path, std::size_t at, bool through_casts = false) {
  while (--at > 0 && (is_wrapper(path[at]) || (through_casts && is_cast(path[at])))) {
  }
  return at;
}

// Those that touch one object through the pointer that they are given.
bool is_atomic(CXCursor call) {
  const std::string name = call.kind == CXCursor_CallExpr ? callee_name(call) : "";
  return name.starts_with("atom") || name.starts_with("__atomic") || name.starts_with("__sync") ||
         name.starts_with("pthread_");
}

// As against a call of a functor or a member.
bool names_overloads(CXCursor call) {
  const Cursors children = children_of(call);
  return std::ranges::any_of(children, [](CXCursor child) {
    return child.kind == CXCursor_DeclRefExpr && clang_getCursorReferenced(child).kind == CXCursor_OverloadedDeclRef;
  });
}

bool is_argument_of_thread(CXCursor expression) {
  const CXCursor variable = variable_in(expression);
  return variable.kind == CXCursor_ParmDecl &&
         type_name(type_of(clang_getCursorSemanticParent(variable))) == "void *(void *)";
}

Storage storage_of(CXCursor declaration, const Cursors& children) {
  constexpr unsigned kOpenclLocal = 2;
  const auto has = [&](CXCursorKind kind) { return std::ranges::count(children, kind, &CXCursor::kind) > 0; };
  if (has(CXCursor_CUDASharedAttr) || clang_getAddressSpace(type_of(declaration)) == kOpenclLocal)
    return Storage::shared;
  if (has(CXCursor_CUDAConstantAttr)) return Storage::constant;
  if (clang_Cursor_hasVarDeclGlobalStorage(declaration) == 0) return Storage::automatic;
  return clang_getCursorLinkage(declaration) == CXLinkage_External ? Storage::external : Storage::internal;
}

std::uint64_t known(long long size) { return static_cast<std::uint64_t>(std::max(0LL, size)); }

}  // namespace

void Layouts::enter(const Cursors& path) {
  const CXCursor cursor = path.back();
  if (is_function(cursor)) {
    ranges_.enter_function(cursor);
    users_functions_.insert(name_of(cursor));
  }
  if (is_wrapper(cursor) || is_cast(cursor)) convert(path);
  switch (cursor.kind) {
    case CXCursor_VarDecl: return add_variable(cursor);
    case CXCursor_StructDecl:
    case CXCursor_ClassDecl:
    case CXCursor_UnionDecl: return add_record(cursor);
    case CXCursor_ForStmt: return ranges_.enter_loop(cursor);
    case CXCursor_DeclRefExpr:
    case CXCursor_MemberRefExpr: return use_array(path);
    case CXCursor_MemberRef:  // In offsetof, or else in an initialiser.
      if (path[path.size() - 2].kind == CXCursor_UnexposedExpr && type_of(path[path.size() - 2]).kind == CXType_ULong)
        facts_.exposed_types.insert(
            type_name(type_of(clang_getCursorSemanticParent(clang_getCursorReferenced(cursor)))));
      return;
    case CXCursor_UnaryExpr:  // sizeof and alignof
      for (const CXCursor operand : children_of(cursor)) facts_.exposed_types.insert(type_name(type_of(operand)));
      return;
    case CXCursor_UnaryOperator:
      if (is_unary(cursor, CXUnaryOperator_AddrOf)) return take_address(path);
      if (clang_getCursorUnaryOperatorKind(cursor) > CXUnaryOperator_PreDec) return;
      [[fallthrough]];
    case CXCursor_ArraySubscriptExpr:
    case CXCursor_CompoundAssignOperator:
    case CXCursor_BinaryOperator: {
      const CXBinaryOperatorKind kind = clang_getCursorBinaryOperatorKind(cursor);
      if (cursor.kind == CXCursor_BinaryOperator && kind != CXBinaryOperator_Add && kind != CXBinaryOperator_Sub)
        return;
      for (const CXCursor operand : children_of(cursor)) {
        const CXType type = type_of(bare(operand));
        if (type.kind == CXType_Pointer) facts_.indexed_types.insert(type_name(clang_getPointeeType(type)));
      }
      return;
    }
    default: return;
  }
}

void Layouts::leave(CXCursor cursor) {
  if (cursor.kind == CXCursor_ForStmt) ranges_.leave_loop(cursor);
}

void Layouts::finish() {
  for (Record& record : facts_.records) {
    for (Field& field : record.fields) field.address_taken = addressed_.contains({record.type, field.name});
  }
  if (!std::ranges::includes(given_to_threads_, taken_by_threads_)) facts_.exposed_types.merge(given_to_threads_);
}

// Returns the end of the name and its extents, where an attribute may follow.
Place Layouts::read_declarator(CXCursor declaration, Shape& shape) {
  const CXCursor value = clang_Cursor_getVarDeclInitializer(declaration);
  const bool ends_at_value =
      clang_Cursor_isNull(value) == 0 && files_.place(start_of(value)).offset > files_.place(declaration).offset;
  const std::vector<Token> tokens =
      files_.tokens(clang_getCursorLocation(declaration), ends_at_value ? start_of(value) : end_of(declaration));
  if (tokens.empty() || !files_.place(declaration).written) return {};
  Place end = tokens.front().end;
  std::size_t dimensions = 0;
  int depth = 0;
  for (auto token = tokens.begin() + 1; token != tokens.end() && (depth > 0 || token->text == "["); ++token) {
    if (token->text == "[" && depth++ == 0) shape.last_open = token->start;
    if (token->text != "]" || --depth > 0) continue;
    shape.last_close = token->start;
    end = token->end;
    ++dimensions;
  }
  // A typedef or a macro holds the other extents.
  if (dimensions != shape.extents.size()) shape.last_open = shape.last_close = {};
  return end;
}

void Layouts::add_variable(CXCursor declaration) {
  ranges_.declare(declaration);
  const Cursors children = children_of(declaration);
  const CXCursor value = clang_Cursor_getVarDeclInitializer(declaration);
  Variable variable{.name = name_of(declaration),
                    .place = files_.place(declaration),
                    .storage = storage_of(declaration, children),
                    .is_definition = clang_Cursor_hasVarDeclExternalStorage(declaration) == 0,
                    // An array of structs has a constructor's call, which stands at its name.
                    .has_initialiser = clang_Cursor_isNull(value) == 0 && bare(value).kind != CXCursor_CallExpr};
  CXType type = type_of(declaration);
  for (; is_array(type); type = clang_getArrayElementType(type))
    variable.shape.extents.push_back(known(clang_getArraySize(type)));
  variable.shape.element_bytes = known(clang_Type_getSizeOf(type));
  variable.declarator_end = read_declarator(declaration, variable.shape);
  variable.shape.last_is_primary = true;
  for (const CXCursor child : children) {
    if (child.kind == CXCursor_CUDAConstantAttr) variable.constant_word = files_.place(child);
    if (child.kind == CXCursor_CUDADeviceAttr) variable.has_device_word = true;
    if (child.kind == CXCursor_BinaryOperator || child.kind == CXCursor_ConditionalOperator ||
        (child.kind == CXCursor_UnexposedExpr && bare(child).kind == CXCursor_BinaryOperator)) {
      variable.shape.last_is_primary = false;
    }
  }
  // A template's instances declare it again, and their uses count for the one that was written.
  const auto [entry, is_new] =
      written_.try_emplace({variable.place.file, variable.place.offset, variable.name}, facts_.variables.size());
  variables_[clang_getCanonicalCursor(declaration)].push_back({entry->second, variable.shape});
  if (is_new) facts_.variables.push_back(std::move(variable));
}

void Layouts::add_record(CXCursor declaration) {
  if (clang_isCursorDefinition(declaration) == 0) return;
  Record record{type_name(type_of(declaration))};
  for (const CXCursor child : children_of(declaration)) {
    if (child.kind == CXCursor_CXXBaseSpecifier) record.fields.push_back({.type = type_name(type_of(child))});
    if (child.kind == CXCursor_PackedAttr) facts_.exposed_types.insert(record.type);
  }
  for (const CXCursor field : fields_of(type_of(declaration))) {
    Shape shape;
    const Place end = clang_Cursor_isBitField(field) != 0 ? Place() : read_declarator(field, shape);
    record.fields.push_back({name_of(field), type_name(type_of(field)), files_.place(field), end});
  }
  if (declaration.kind == CXCursor_UnionDecl) facts_.exposed_types.insert(record.type);
  facts_.records.push_back(std::move(record));
}

void Layouts::use_array(const Cursors& path) {
  const auto found = variables_.find(clang_getCanonicalCursor(clang_getCursorReferenced(path.back())));
  if (found == variables_.end()) return;
  for (const auto& [index, shape] : found->second) {
    Variable& array = facts_.variables[index];
    if (shape.extents.empty()) continue;
    if (const Place place = files_.place(path.back()); place.file == array.place.file)
      array.use_lines.insert(place.line);
    if (shape.extents.size() > 1) array.row_use = std::max(array.row_use, row_use(path, shape, array.storage));
  }
}

RowUse Layouts::row_use(const Cursors& path, const Shape& shape, Storage storage) {
  std::size_t at = path.size() - 1;
  Range row, column;
  for (std::size_t dimension = 0; dimension < shape.extents.size(); ++dimension) {
    at = user_of(path, at);
    if (path[at].kind != CXCursor_ArraySubscriptExpr) return RowUse::flat;
    const Cursors operands = children_of(path[at]);
    if (!same_extent(operands[0], path[at + 1])) return RowUse::flat;
    row = std::exchange(column, ranges_.of(operands[1]));
  }
  if (element_escapes(path, at)) return RowUse::flat;
  const double columns = shape.extents.back() > 0 ? static_cast<double>(shape.extents.back()) : Range::kUnbounded;
  if (column.low >= 0 && column.high < columns && std::isfinite(columns)) return RowUse::within_rows;
  // A thread's index is often guarded, or bounded by the block, and a GPU's patch is also run.
  const bool is_lane = column.is_lane && storage == Storage::shared;
  const bool leaves_row = !is_lane && ((std::isfinite(column.low) && column.low < 0) ||
                                       (std::isfinite(column.high) && column.high >= columns));
  const bool walks_from_one_row = row.low == row.high && !std::isfinite(column.high) && !is_lane;
  return leaves_row || walks_from_one_row || column.largest_factor >= columns ? RowUse::flat : RowUse::subscripted;
}

// Whether a pointer or a reference to the element at path[at] is kept, or given to code that could step from it.
bool Layouts::element_escapes(const Cursors& path, std::size_t at) {
  const CXCursor user = path[at - 1];
  switch (user.kind) {
    case CXCursor_UnexposedExpr:  // A conversion reads the value, unless it only adds const or decays an array.
      if (is_array(type_of(path[at])))
        return path[at - 2].kind != CXCursor_ArraySubscriptExpr || element_escapes(path, at - 2);
      return clang_isConstQualifiedType(type_of(user)) != 0 && element_escapes(path, at - 1);
    case CXCursor_MemberRefExpr:
      return clang_getCursorReferenced(user).kind == CXCursor_FieldDecl && element_escapes(path, at - 1);
    case CXCursor_ParenExpr:
    case CXCursor_ConditionalOperator: return element_escapes(path, at - 1);
    case CXCursor_UnaryOperator:
      return is_unary(user, CXUnaryOperator_AddrOf) && !is_atomic(path[user_of(path, at - 1, true)]);
    case CXCursor_CallExpr: {
      const CXCursor callee = clang_getCursorReferenced(user);
      const bool copies = clang_CXXConstructor_isCopyConstructor(callee) != 0 || name_of(user) == "operator=";
      // In a template the call is not yet resolved, and then every function of that name must be a library's.
      const bool is_resolved = clang_isDeclaration(callee.kind) != 0;
      return !copies && (is_resolved ? files_.is_users(callee)
                                     : users_functions_.contains(callee_name(user)) || !names_overloads(user));
    }
    case CXCursor_VarDecl: return is_reference(type_of(user));
    case CXCursor_ReturnStmt:
      return std::ranges::any_of(path, [](CXCursor outer) {
        return outer.kind == CXCursor_LambdaExpr ||
               (is_function(outer) && is_reference(clang_getCanonicalType(clang_getCursorResultType(outer))));
      });
    case CXCursor_InitListExpr:
    case CXCursor_Constructor:
    case CXCursor_LambdaExpr: return true;
    default:
      // A cast that reads has a conversion below it, so this one is to a reference.
      return is_cast(user) && type_of(path[at]).kind != CXType_Dependent && type_of(path[at]).kind != CXType_Unexposed;
  }
}

// A pointer that changes its type lays bare both types, unless it only travels through pthread_create.
void Layouts::convert(const Cursors& path) {
  const CXCursor cursor = path.back();
  const Cursors children = children_of(cursor);
  if (children.empty() || clang_isExpression(children.back().kind) == 0) return;
  const auto target = [](CXType type) {
    return type.kind == CXType_Pointer ? type_name(clang_getPointeeType(type)) : type_name(type);
  };
  const CXType from = type_of(children.back()), to = type_of(cursor);
  const bool reinterprets =
      cursor.kind == CXCursor_CXXReinterpretCastExpr || (is_cast(cursor) && from.kind == CXType_Record);
  if ((from.kind != CXType_Pointer && to.kind != CXType_Pointer && !reinterprets) || to.kind == CXType_Bool) return;
  if (target(from) == target(to) || from.kind == CXType_NullPtr || integer_value(bare(children.back(), true)) == 0.0)
    return;
  const auto points_to_class = [](CXType type) { return clang_getPointeeType(type).kind == CXType_Record; };
  // Only the step from a class to its base is made without a cast.
  if (!is_cast(cursor) && points_to_class(from) && points_to_class(to)) return;
  const CXCursor user = path[user_of(path, path.size() - 1, true)];
  if (is_argument_of_thread(children.back())) {
    if (to.kind == CXType_Pointer) taken_by_threads_.insert(target(to));
  } else if (target(to) == "void" && is_atomic(user)) {
    given_to_threads_.insert(target(from));
  } else if (target(to) != "void" || user.kind != CXCursor_ReturnStmt) {
    facts_.exposed_types.insert({target(from), target(to)});
  }
}

void Layouts::take_address(const Cursors& path) {
  const CXCursor operand = bare(children_of(path.back()).front()), member = clang_getCursorReferenced(operand);
  if (operand.kind != CXCursor_MemberRefExpr || member.kind != CXCursor_FieldDecl) return;
  addressed_.emplace(type_name(type_of(clang_getCursorSemanticParent(member))), name_of(member));
  // A library's function may step through what it is given.
  const CXCursor user = path[user_of(path, path.size() - 1)], callee = clang_getCursorReferenced(user);
  if (user.kind == CXCursor_CallExpr && callee.kind == CXCursor_FunctionDecl && !files_.is_users(callee) &&
      !is_atomic(user))
    facts_.indexed_types.insert(type_name(type_of(member)));
}

}  // namespace stridescope::source::parser
