#include "source/parser/ranges.hpp"

#include <algorithm>
#include <cmath>

namespace stridescope::source::parser {
namespace {

// A variable that is only read is always wrapped in a conversion.
void find_changes(CXCursor cursor, bool is_converted, CursorMap<bool>& changed) {
  if (cursor.kind == CXCursor_DeclRefExpr && !is_converted) changed[variable_in(cursor)] = true;
  const bool converts = cursor.kind == CXCursor_UnexposedExpr || (cursor.kind == CXCursor_ParenExpr && is_converted);
  for (const CXCursor child : children_of(cursor)) find_changes(child, converts, changed);
}

bool is_bounded(const Range& range) { return std::isfinite(range.low) && std::isfinite(range.high); }

bool is_thread_index(CXCursor expression) {
  if (expression.kind == CXCursor_CallExpr) return callee_name(expression) == "get_local_id";
  if (expression.kind != CXCursor_UnexposedExpr && expression.kind != CXCursor_MemberRefExpr)
    return expression.kind == CXCursor_DeclRefExpr && name_of(expression) == "threadIdx";
  const Cursors children = children_of(expression);
  return !children.empty() && is_thread_index(children.front());
}

Range product(const Range& a, const Range& b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] =
      std::minmax({times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  const auto factor = [](const Range& range) {
    return is_bounded(range) ? std::max(-range.low, range.high) : range.largest_factor;
  };
  // A product of two unknowns is how a flat index is made.
  return {low, high, is_bounded(a) || is_bounded(b) ? factor(a) * factor(b) : Range::kUnbounded};
}

}  // namespace

void Ranges::enter_function(CXCursor function) { find_changes(function, false, changed_); }

void Ranges::declare(CXCursor variable) {
  const CXCursor value = clang_Cursor_getVarDeclInitializer(variable);
  const CXTypeKind kind = type_of(variable).kind;
  const bool is_local_integer =
      kind >= CXType_Bool && kind <= CXType_Int128 && clang_Cursor_hasVarDeclGlobalStorage(variable) == 0;
  if (is_local_integer && clang_Cursor_isNull(value) == 0 && !changed_.contains(variable)) known_[variable] = of(value);
}

void Ranges::enter_loop(CXCursor loop) {
  const Cursors parts = children_of(loop);
  if (loop.kind != CXCursor_ForStmt || parts.size() != 4 || bare(parts[1]).kind != CXCursor_BinaryOperator) return;
  const Cursors test = children_of(bare(parts[1])), start = children_of(parts[0]), step = children_of(parts[2]);
  const CXCursor counter = variable_in(test[0]);
  const auto is_counter = [&](CXCursor other) { return clang_equalCursors(other, counter) != 0; };
  CursorMap<bool> in_body;
  find_changes(parts[3], false, in_body);
  if (clang_Cursor_isNull(counter) != 0 || start.empty() || step.empty() || !is_counter(variable_in(step[0])) ||
      in_body.contains(counter) || clang_Cursor_hasVarDeclGlobalStorage(counter) == 1) {
    return;
  }
  const bool is_assigned =
      clang_getCursorBinaryOperatorKind(parts[0]) == CXBinaryOperator_Assign && is_counter(variable_in(start[0]));
  const Range first = is_counter(start[0]) ? of(clang_Cursor_getVarDeclInitializer(start[0]))
                      : is_assigned        ? of(start[1])
                                           : Range();
  const Range limit = of(test[1]);
  const auto steps = [&](CXUnaryOperatorKind before, CXUnaryOperatorKind after, CXBinaryOperatorKind by) {
    return is_unary(parts[2], before) || is_unary(parts[2], after) ||
           (clang_getCursorBinaryOperatorKind(parts[2]) == by && of(step[1]).low >= 0);
  };
  const bool rises = steps(CXUnaryOperator_PreInc, CXUnaryOperator_PostInc, CXBinaryOperator_AddAssign);
  const bool falls = steps(CXUnaryOperator_PreDec, CXUnaryOperator_PostDec, CXBinaryOperator_SubAssign);
  Range range{.low = rises ? first.low : -Range::kUnbounded, .high = falls ? first.high : Range::kUnbounded};
  const CXBinaryOperatorKind comparison = clang_getCursorBinaryOperatorKind(bare(parts[1]));
  if (comparison == CXBinaryOperator_LT || (comparison == CXBinaryOperator_NE && rises)) range.high = limit.high - 1;
  if (comparison == CXBinaryOperator_LE) range.high = limit.high;
  if (comparison == CXBinaryOperator_GT) range.low = limit.low + 1;
  if (comparison == CXBinaryOperator_GE) range.low = limit.low;
  range.largest_factor = std::max(first.largest_factor, limit.largest_factor);
  known_[counter] = range;
  counters_[loop] = counter;
}

void Ranges::leave_loop(CXCursor loop) {
  if (const auto counter = counters_.find(loop); counter != counters_.end()) known_.erase(counter->second);
}

Range Ranges::of(CXCursor expression) const {
  if (clang_isExpression(expression.kind) == 0) return {};
  if (const std::optional<double> value = integer_value(expression)) return {*value, *value, 1, true};
  if (is_thread_index(bare(expression, true))) return {.low = 0, .is_lane = true};
  expression = bare(expression, true);
  if (const auto known = known_.find(variable_in(expression)); known != known_.end()) return known->second;
  return expression.kind == CXCursor_BinaryOperator ? of_binary(expression) : Range();
}

Range Ranges::of_binary(CXCursor expression) const {
  const Cursors operands = children_of(expression);
  const Range a = of(operands[0]), b = of(operands[1]);
  const bool by_constant = b.low == b.high && b.low > 0;
  const double factor = std::max(a.largest_factor, b.largest_factor);
  const bool is_lane = (a.is_lane || is_bounded(a)) && (b.is_lane || is_bounded(b));
  const auto divided = [&](double by) { return Range{std::trunc(a.low / by), std::trunc(a.high / by), 1, is_lane}; };
  switch (clang_getCursorBinaryOperatorKind(expression)) {
    case CXBinaryOperator_Add: return {a.low + b.low, a.high + b.high, factor, is_lane};
    case CXBinaryOperator_Sub: return {a.low - b.high, a.high - b.low, factor, is_lane};
    case CXBinaryOperator_Mul: return product(a, b);
    case CXBinaryOperator_Shl: return by_constant ? product(a, {std::exp2(b.low), std::exp2(b.low)}) : Range();
    case CXBinaryOperator_Div: return by_constant ? divided(b.low) : Range();
    case CXBinaryOperator_Shr: return by_constant && a.low >= 0 ? divided(std::exp2(b.low)) : Range();
    case CXBinaryOperator_Rem:
      return {a.low >= 0 ? 0 : -Range::kUnbounded, by_constant ? b.low - 1 : Range::kUnbounded};
    case CXBinaryOperator_And: return by_constant ? Range{0, b.low} : Range();
    default: return {.largest_factor = factor};
  }
}

}  // namespace stridescope::source::parser
