// Between a bus's values, a number for each stimulus, and its rows, a bit for each stimulus.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace stridescope::kernels::logic {

// Bit i of the values goes to row positions[i]. Neighbouring values lie `stride` elements apart.
void values_to_rows(const std::uint64_t* values, std::ptrdiff_t stride, std::size_t stimuli,
                    std::span<const std::size_t> positions, std::uint32_t* rows);

// From `width` rows that follow each other.
void rows_to_values(const std::uint32_t* rows, std::size_t width, std::size_t stimuli, std::uint64_t* values);

}  // namespace stridescope::kernels::logic
