// Calls of libraries that hold no PTX. The host computes them, and their time is estimated.
#pragma once

#include <cstdint>
#include <string>

#include "profile/rules.hpp"
#include "support/source_line.hpp"

namespace stridescope::profile {

// The totals of one function's calls from one line.
struct LibraryCalls {
  std::string name;
  SourceLine where;
  std::uint64_t calls = 0;
  double estimated_ns = 0, operations = 0, bytes = 0;
  // Of an elementwise operator that walks an input across its rows: which input, from 1, how far apart neighbouring
  // elements are in it, and what that adds to the time.
  std::uint32_t strided_input = 0;
  double element_bytes = 0, stride_bytes = 0, stride_ns = 0;

  STRIDESCOPE_FIELDS(name, where, calls, estimated_ns, operations, bytes, strided_input, element_bytes, stride_bytes,
                     stride_ns)
};

// The sizes that a call gives describe more than the allocation has. The fault's array is the operand.
struct LibraryOverrun {
  static constexpr Rule kRule = Rule::out_of_bounds;
  std::string call;
  double offset = 0, bytes = 0;
  double array_bytes = 0;  // 0 if the operand is not in device memory at all.
  bool is_freed = false;

  STRIDESCOPE_ALTERNATIVE("library-overrun", call, offset, bytes, array_bytes, is_freed)
};

}  // namespace stridescope::profile
