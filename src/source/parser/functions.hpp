// Describes each function: its parameters, what it calls, where it can return, and what it allocates.
#pragma once

#include "source/parser/cursors.hpp"

namespace stridescope::source::parser {

class Functions {
 public:
  Functions(Files& files, Facts& facts) : files_(files), facts_(facts) {}

  // `path` leads from the top of the tree to the cursor in hand, which is its last.
  void enter(const Cursors& path);
  void leave(const Cursors& path);

 private:
  Function describe(CXCursor definition);
  Parameter describe_parameter(CXCursor declaration);
  void add_instance(CXCursor function);
  void add_call(const Cursors& path);
  void add_assignment(const Cursors& path);
  void add_allocation(CXCursor variable, CXCursor statement);

  struct Open {
    std::size_t function, depth;
  };
  Function* current() { return open_.empty() ? nullptr : &facts_.functions[open_.back().function]; }

  Files& files_;
  Facts& facts_;
  std::vector<Open> open_;
  CursorMap<bool> instances_;
};

}  // namespace stridescope::source::parser
