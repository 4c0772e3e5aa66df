// Gives each thread a rectangle of c or, where c is small, a slice of the sums. Threads share nothing that is written,
// so they never wait for each other.
#pragma once

#include <functional>

#include "matmul/cpu/product.hpp"

namespace stridescope::kernels::cpu {

/// How many of the threads that the caller allows `count` such products can keep busy.
std::size_t useful_threads(std::size_t m, std::size_t k, std::size_t n, std::size_t count = 1);

/// Calls `part` with each index below `parts`, side by side.
void run_in_parallel(std::size_t parts, const std::function<void(std::size_t)>& part);

/// Calls `part(rows, cols)` for up to `threads` rectangles that cover c, side by side.
void for_each_rectangle(std::size_t m, std::size_t k, std::size_t n, std::size_t threads,
                        const std::function<void(Range, Range)>& part);

/// These take Format::int32 or Format::float32, and no size may be zero.
void multiply_on_this_thread(const Product& product, Format format);
void multiply_on_threads(const Product& product, Format format, std::size_t threads);

}  // namespace stridescope::kernels::cpu
