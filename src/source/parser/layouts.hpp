// Finds what would notice a change to the layout of an array or a struct.
#pragma once

#include "source/parser/cursors.hpp"
#include "source/parser/ranges.hpp"

namespace stridescope::source::parser {

class Layouts {
 public:
  Layouts(Files& files, Facts& facts) : files_(files), facts_(facts) {}

  // `path` leads from the top of the tree to the cursor in hand, which is its last.
  void enter(const Cursors& path);
  void leave(CXCursor cursor);
  void finish();

 private:
  void add_variable(CXCursor declaration);
  void add_record(CXCursor declaration);
  Place read_declarator(CXCursor declaration, Shape& shape);
  void use_array(const Cursors& path);
  RowUse row_use(const Cursors& path, const Shape& shape, Storage storage);
  bool element_escapes(const Cursors& path, std::size_t at);
  void convert(const Cursors& path);
  void take_address(const Cursors& path);

  Files& files_;
  Facts& facts_;
  Ranges ranges_;
  CursorMap<std::vector<std::pair<std::size_t, Shape>>> variables_;  // The declarations of each, in Facts::variables.
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::string>, std::size_t> written_;  // By place and name.
  std::set<std::pair<std::string, std::string>> addressed_;                               // Types and their members.
  std::set<std::string> users_functions_;
  std::set<std::string> given_to_threads_, taken_by_threads_;
};

}  // namespace stridescope::source::parser
