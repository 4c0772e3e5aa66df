#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "engine/lower_ptx/dataflow.hpp"
#include "engine/module.hpp"

namespace stridescope::engine {

// Which products ptxas folds into the sums that they feed. That skips a rounding, so it changes results.
//
// The machine code decides wherever it is clear. Elsewhere ptxas 13.0's usual rule holds: neither instruction names a
// rounding, they lie in one stretch of code, and every use of the product, through copies and negations, is such a
// sum. A sum of two products takes the one with a single use, or else the first. An approximate division is a product
// with the reciprocal.
struct Fusion {
  struct Sum {
    std::uint32_t product = 0;  // Its instruction.
    unsigned operand = 1;
    bool negated = false;
  };

  std::set<std::uint32_t> products;
  std::map<std::uint32_t, Sum> sums;
};

// `compiled` is called only if some product feeds a sum.
Fusion find_fusions(const ptx::Body& body, const Dataflow& flow,
                    const std::function<const CompiledArithmetic&()>& compiled);

}  // namespace stridescope::engine
