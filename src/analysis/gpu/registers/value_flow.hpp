// Code as the values that it makes and uses.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/source_line.hpp"

namespace stridescope::analysis {

struct ValueFlow {
  struct Value {
    std::string name;
    std::uint32_t registers = 0;  // Of each lane.
  };
  struct Step {
    SourceLine where;
    std::vector<std::uint32_t> reads, writes;  // A write to part of a value also reads it.
    std::vector<std::uint32_t> next;           // The steps that can follow.
  };

  std::vector<Value> values;
  std::vector<Step> steps;
};

}  // namespace stridescope::analysis
