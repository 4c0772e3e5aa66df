// The local changes to a program's source that can be made as patches.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "support/source_line.hpp"

namespace stridescope::source {

// `tile[32][32]` becomes `tile[32][32 + 1]`.
struct PadRows {
  std::string array;
  std::uint64_t row_bytes = 0, padding_bytes = 0;
  std::uint64_t element_bytes = 0;  // For a template, in which the parser cannot tell.
  SourceLine use;                   // A line that declares or uses it; empty means the kernel's own.
};

// `__constant__` becomes `__device__`.
struct IntoGlobal {
  std::string array;
};

// `__maxnreg__(registers)`
struct CapRegisters {
  std::uint32_t registers = 0;
};

// `__launch_bounds__(threads, blocks)`; with 0 blocks, only the threads.
struct LaunchBounds {
  std::uint32_t threads = 0, blocks = 0;
};

// On these lines `0.5` becomes `0.5f`, and a `pow` that gives a double `powf`.
struct SinglePrecision {
  std::vector<SourceLine> lines;
};

// On these lines `expf` becomes `__expf`, and so on.
struct FastFunctions {
  std::vector<SourceLine> lines;
};

// The kernel's parameters of these names, or all its pointers, get `__restrict__`.
struct RestrictPointers {
  std::vector<std::string> names;
};

// `#pragma unroll` before the innermost loop that holds the line; a count of 0 unrolls it fully.
struct UnrollLoop {
  SourceLine line;
  std::uint32_t count = 0;
};

using Edit = std::variant<PadRows, IntoGlobal, CapRegisters, LaunchBounds, SinglePrecision, FastFunctions,
                          RestrictPointers, UnrollLoop>;

// For CPU code: each of these variables or members starts a cache line.
struct Align {
  struct Declaration {
    std::string name;
    SourceLine where;
  };
  std::vector<Declaration> declarations;
  std::uint64_t bytes = 0;
};

using HostEdit = std::variant<PadRows, Align>;

struct Patch {
  std::string diff;   // For `git apply` in the run's folder. Empty if there is no patch.
  std::string proof;  // What shows that the program still does the same, in a sentence.
};

}  // namespace stridescope::source
