// The product of a wgmma's factors, once they have been gathered.
#pragma once

#include <cstdint>

#include "ptx/type.hpp"

namespace stridescope::engine {

inline constexpr unsigned kLineBytes = 32, kMostLines = 256;

// A's rows or B's columns, one after another.
struct FactorLines {
  const std::uint8_t* bytes = nullptr;
  ptx::Type type;
  bool is_negated = false;
};

// D += A B, for 16 rows. D is stored by rows, as floats or as the bits of integers.
void multiply_lines(unsigned columns, const FactorLines& a, const FactorLines& b, float* d, ptx::Type sum,
                    bool saturate);

}  // namespace stridescope::engine
