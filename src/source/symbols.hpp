// The debug information of a program or library, read with libdw.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "support/source_line.hpp"

namespace stridescope::source {

// Addresses are the file's own: a running program's, less the address at which it was loaded. Not thread-safe.
class Symbols {
 public:
  struct Frame {
    std::string function;  // Mangled, where the language does that.
    SourceLine where;
  };

  // A file that cannot be read knows no address. Separate debug files are found by build id, on this machine only.
  explicit Symbols(const std::string& file);
  ~Symbols();

  // The function at an address and those that it was inlined into, innermost first. Empty without line information.
  std::vector<Frame> frames(std::uint64_t address);
  // From the symbol table.
  std::string symbol(std::uint64_t address);
  // The compiler of the code, with whatever flags it recorded.
  std::string producer(std::uint64_t address);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stridescope::source
