// Bounds on integer expressions, from constants, counted loops and variables that are set once.
#pragma once

#include <limits>

#include "source/parser/cursors.hpp"

namespace stridescope::source::parser {

struct Range {
  static constexpr double kUnbounded = std::numeric_limits<double>::infinity();

  double low = -kUnbounded, high = kUnbounded;
  double largest_factor = 1;  // By which an unknown part of it is multiplied.
  bool is_lane = false;       // Whether its only unknown part is the thread's index in its block.
};

class Ranges {
 public:
  // Call these as the tree is walked, in the order of the source.
  void enter_function(CXCursor function);
  void declare(CXCursor variable);
  void enter_loop(CXCursor loop);
  void leave_loop(CXCursor loop);

  Range of(CXCursor expression) const;

 private:
  Range of_binary(CXCursor expression) const;

  CursorMap<bool> changed_;  // The function's variables that it may change.
  CursorMap<Range> known_;
  CursorMap<CXCursor> counters_;  // By loop.
};

}  // namespace stridescope::source::parser
