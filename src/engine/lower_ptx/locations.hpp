#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "engine/kernel.hpp"
#include "ptx/syntax.hpp"
#include "support/library_files.hpp"

namespace stridescope::engine {

// Charges code to the innermost line of the user's own through which it was reached.
class Locations {
 public:
  explicit Locations(std::vector<Location>& locations) : locations_(locations) {}

  // The location of each instruction. `caller` is the user's line that called a library function.
  std::vector<std::uint32_t> of(const ptx::Body& body, const ptx::Unit& unit, const std::optional<SourceLine>& caller);

 private:
  std::uint32_t intern(Location location);

  std::vector<Location>& locations_;
  std::map<std::pair<SourceLine, std::vector<SourceLine>>, std::uint32_t> known_;
};

// Where a function's definition begins. The line is 0 if the PTX has no line information for it.
SourceLine first_line(const ptx::Body& body, const ptx::Unit& unit);

}  // namespace stridescope::engine
