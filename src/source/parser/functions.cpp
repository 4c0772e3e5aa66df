#include "source/parser/functions.hpp"

#include <algorithm>
#include <utility>

namespace stridescope::source::parser {
namespace {

constexpr std::size_t kMostMembers = 1024;

bool has_child(const Cursors& children, CXCursorKind kind) {
  return std::ranges::count(children, kind, &CXCursor::kind) > 0;
}

bool is_definition(CXCursor cursor) {
  constexpr CXCursorKind kKinds[] = {CXCursor_FunctionDecl, CXCursor_FunctionTemplate, CXCursor_CXXMethod,
                                     CXCursor_Constructor,  CXCursor_Destructor,       CXCursor_ConversionFunction};
  return cursor.kind == CXCursor_LambdaExpr ||
         (std::ranges::count(kKinds, cursor.kind) > 0 && clang_isCursorDefinition(cursor) != 0);
}

void add_members(CXType type, const Member& whole, std::vector<Member>& members) {
  type = clang_getCanonicalType(type);
  if (type.kind == CXType_ConstantArray) {
    const CXType element = clang_getArrayElementType(type);
    const long long bytes = clang_Type_getSizeOf(element);
    // Only a pointer can name an array, and a narrower element holds none.
    for (long long i = 0; bytes >= 8 && i < clang_getArraySize(type) && members.size() < kMostMembers; ++i) {
      add_members(element,
                  {whole.path + '[' + std::to_string(i) + ']', whole.offset + static_cast<std::uint32_t>(i * bytes)},
                  members);
    }
  } else if (type.kind == CXType_Record) {
    for (const CXCursor field : fields_of(type)) {
      const long long bits = clang_Cursor_getOffsetOfField(field);
      const bool is_unnamed = clang_Cursor_isAnonymousRecordDecl(clang_getTypeDeclaration(type_of(field))) != 0;
      if (bits < 0) continue;
      add_members(type_of(field),
                  {is_unnamed ? whole.path : whole.path + '.' + name_of(field),
                   whole.offset + static_cast<std::uint32_t>(bits / 8)},
                  members);
    }
  } else if (!whole.path.empty()) {
    members.push_back(whole);
  }
}

// Whether a function stores a new pointer through its first argument.
bool is_allocator(std::string_view name) {
  return name.starts_with("cudaMalloc") || name.starts_with("cuMemAlloc") || name == "cudaHostAlloc" ||
         name == "cuMemHostAlloc";
}

}  // namespace

void Functions::enter(const Cursors& path) {
  const CXCursor cursor = path.back();
  if (is_definition(cursor)) {
    // Whoever defines a lambda may call it, or have it called.
    if (current() != nullptr) current()->calls.push_back({"operator()", files_.place(cursor)});
    open_.push_back({facts_.functions.size(), path.size()});
    facts_.functions.push_back(describe(cursor));
  }
  if (cursor.kind == CXCursor_DeclRefExpr) add_instance(clang_getCursorReferenced(cursor));
  if (cursor.kind == CXCursor_VarDecl) {
    const std::string type = type_name(type_of(cursor)), name = type.substr(0, type.find('<'));
    if (name.ends_with("device_vector") || name.ends_with("universal_vector") || name == "cl::Buffer")
      add_allocation(cursor, cursor);
  }
  if (current() == nullptr) return;
  add_assignment(path);
  switch (cursor.kind) {
    case CXCursor_CallExpr: return add_call(path);
    case CXCursor_ReturnStmt:
    case CXCursor_GotoStmt:
      // An exit in an `else` runs instead of the first branch, and so counts as standing before it too.
      for (std::size_t depth = open_.back().depth; depth + 1 < path.size(); ++depth) {
        const Cursors parts = path[depth].kind == CXCursor_IfStmt ? children_of(path[depth]) : Cursors();
        if (parts.size() > 2 && same_extent(parts.back(), path[depth + 1]) &&
            clang_isExpression(parts[parts.size() - 3].kind) != 0)
          current()->exits.push_back(files_.place(end_of(parts[parts.size() - 3])));
      }
      return current()->exits.push_back(files_.place(cursor));
    case CXCursor_ForStmt:
    case CXCursor_CXXForRangeStmt:
    case CXCursor_WhileStmt:
    case CXCursor_DoStmt:
      return current()->loops.push_back(
          {files_.place(cursor), files_.lines(cursor), path[path.size() - 2].kind == CXCursor_UnexposedStmt});
    case CXCursor_FloatingLiteral:
      if (type_of(cursor).kind == CXType_Double)
        current()->literals.push_back({files_.place(start_of(cursor)), files_.place(end_of(cursor))});
      return;
    default: return;
  }
}

void Functions::leave(const Cursors& path) {
  if (!open_.empty() && open_.back().depth == path.size()) open_.pop_back();
}

Function Functions::describe(CXCursor definition) {
  const Cursors children = children_of(definition);
  const std::string name = definition.kind == CXCursor_LambdaExpr ? "operator()" : name_of(definition);
  Function function{.name = name.substr(0, name.starts_with("operator") ? name.npos : name.find('<')),
                    .place = files_.place(definition),
                    .lines = files_.lines(definition),
                    .is_kernel = has_child(children, CXCursor_CUDAGlobalAttr),
                    .is_lambda = definition.kind == CXCursor_LambdaExpr};
  function.is_kernel |= clang_getFunctionTypeCallingConv(type_of(definition)) == CXCallingConv_Unexposed;  // OpenCL's.
  function.runs_on_host = has_child(children, CXCursor_CUDAHostAttr);
  for (const CXCursor child : children) {
    if (child.kind == CXCursor_ParmDecl) function.parameters.push_back(describe_parameter(child));
    // libclang has no names for __launch_bounds__ and OpenCL's `kernel`, so any attribute without one counts.
    function.has_attributes |= child.kind == CXCursor_UnexposedAttr;
  }
  return function;
}

Parameter Functions::describe_parameter(CXCursor declaration) {
  const CXType type = type_of(declaration);
  const bool is_pointer = type.kind == CXType_Pointer || is_array(type);
  Parameter parameter{.name = name_of(declaration),
                      .type = type_name(type) + (is_array(type) ? "*" : ""),
                      .place = files_.place(declaration),
                      .bytes = is_pointer || is_reference(type)
                                   ? 8
                                   : static_cast<std::uint32_t>(std::max(0LL, clang_Type_getSizeOf(type))),
                      .is_pointer = type.kind == CXType_Pointer,
                      .is_restricted = clang_isRestrictQualifiedType(clang_getCursorType(declaration)) != 0,
                      .is_pack = text_of(clang_getTypeSpelling(clang_getCursorType(declaration))).ends_with("...")};
  if (clang_isInvalidDeclaration(declaration) != 0) parameter.bytes = 0;
  if (!is_pointer && parameter.bytes != 0) add_members(type, {}, parameter.members);
  return parameter;
}

// The layout of a template's parameters is known only where it is used.
void Functions::add_instance(CXCursor function) {
  if (function.kind != CXCursor_FunctionDecl || !files_.is_users(function)) return;
  const CXCursor pattern = clang_getCursorDefinition(clang_getSpecializedCursorTemplate(function));
  if (clang_Cursor_isNull(pattern) != 0 || !instances_.try_emplace(function).second) return;
  Function instance = describe(pattern);
  if (!instance.is_kernel) return;
  const std::vector<Parameter> written = std::exchange(instance.parameters, {});
  instance.is_instance = true;
  for (int i = 0; i < clang_Cursor_getNumArguments(function) && !written.empty(); ++i) {
    const std::size_t own = std::min<std::size_t>(i, written.size() - 1);
    Parameter& parameter = instance.parameters.emplace_back(describe_parameter(clang_Cursor_getArgument(function, i)));
    parameter.name = written[own].name + (written[own].is_pack ? "...[" + std::to_string(i - own) + ']' : "");
  }
  facts_.functions.push_back(std::move(instance));
}

void Functions::add_call(const Cursors& path) {
  const CXCursor call = path.back(), callee = clang_getCursorReferenced(call);
  const std::string name = callee_name(call);
  const Cursors children = children_of(call);
  // The name, after any "std::".
  const Place place =
      files_.place(!children.empty() && bare(children[0]).kind == CXCursor_DeclRefExpr ? bare(children[0]) : call);
  current()->calls.push_back({name, place, clang_isDeclaration(callee.kind) != 0 && !files_.is_users(callee),
                              type_of(call).kind == CXType_Double});
  if (is_allocator(name) && children.size() > 1) {
    const CXCursor address = bare(children[1], true);
    if (is_unary(address, CXUnaryOperator_AddrOf)) add_allocation(bare(children_of(address).front()), call);
  } else if (name.starts_with("clCreateBuffer") || name == "clCreateSubBuffer") {
    const auto user = std::find_if(path.rbegin() + 1, path.rend(), [](CXCursor above) {
      return above.kind != CXCursor_UnexposedExpr && above.kind != CXCursor_ParenExpr;
    });
    if (user->kind == CXCursor_VarDecl) add_allocation(*user, *user);
    if (clang_getCursorBinaryOperatorKind(*user) == CXBinaryOperator_Assign)
      add_allocation(children_of(*user).front(), *user);
  }
}

void Functions::add_assignment(const Cursors& path) {
  const CXCursor statement = path.back();
  CXCursor target = statement;
  const bool assigns = statement.kind == CXCursor_CompoundAssignOperator ||
                       clang_getCursorBinaryOperatorKind(statement) == CXBinaryOperator_Assign ||
                       (statement.kind == CXCursor_CallExpr && name_of(statement) == "operator=");
  if (assigns) {
    // From `a[i].x` to `a`, unless the way leads through a pointer into memory.
    target = bare(children_of(statement).front());
    for (Cursors below; (target.kind == CXCursor_ArraySubscriptExpr || target.kind == CXCursor_MemberRefExpr) &&
                        !(below = children_of(target)).empty();) {
      if (type_of(target = bare(below.front())).kind == CXType_Pointer) return;
    }
    target = variable_in(target);
  } else if (statement.kind != CXCursor_VarDecl ||
             clang_Cursor_isNull(clang_Cursor_getVarDeclInitializer(statement)) != 0) {
    return;
  }
  const std::size_t above = path.size() - (assigns ? 2 : 3);
  const bool counts_turns =
      path[above].kind == CXCursor_ForStmt && !same_extent(children_of(path[above]).back(), path[above + 1]);
  if (clang_isDeclaration(target.kind) == 0 || clang_Cursor_hasVarDeclGlobalStorage(target) == 1 || counts_turns)
    return;
  facts_.assignments.push_back({name_of(target), files_.place(statement).file, files_.lines(statement)});
}

void Functions::add_allocation(CXCursor variable, CXCursor statement) {
  std::string text;
  if (variable.kind == CXCursor_VarDecl || variable.kind == CXCursor_DeclRefExpr) {
    text = name_of(variable);
  } else if (files_.place(start_of(variable)).written) {
    for (const Token& token : files_.tokens(start_of(variable), end_of(variable))) text += token.text;
  }
  if (!text.empty()) facts_.allocations.push_back({text, files_.place(statement).file, files_.lines(statement)});
}

}  // namespace stridescope::source::parser
