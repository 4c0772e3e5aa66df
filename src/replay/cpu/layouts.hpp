// The changes of layout that a replay can try, each as a remapping of the sample's addresses.
#pragma once

#include <cstdint>
#include <vector>

#include "replay/cpu/replayer.hpp"

namespace stridescope::replay {

// `rows` says whose data changes. Each result refers to the run, which must outlive it.
Remap pad_rows(const CpuRun& run, const std::vector<bool>& rows, std::uint64_t row_bytes, std::uint64_t padding);
// Each object starts one more step later than the one before.
Remap offset_objects(const CpuRun& run, const std::vector<bool>& rows, std::uint64_t step);
// Rows become columns: a transposed matrix, or a struct of arrays. Other code keeps the order that suits it.
Remap other_order(const CpuRun& run, const std::vector<bool>& rows, std::uint64_t row_bytes);
// The same for a matrix whose rows are objects of their own, as in a vector of vectors.
Remap other_order_of_separate_rows(const CpuRun& run, const std::vector<bool>& rows);
// Rows of any size, in the order in which a window first comes to their elements.
Remap in_order_of_use(const CpuRun& run, const std::vector<bool>& rows);
// What only one core writes moves to lines of that core's own.
Remap separate_threads(const CpuRun& run, const std::vector<bool>& rows);

// Each access takes the first of the remaps that moves it.
Remap all_of(std::vector<Remap> remaps);

std::vector<memory::AddressRange> huge_pages_under(const CpuRun& run, const std::vector<bool>& rows);

// The objects that these rows touch in the sample, in order of address.
std::vector<std::uint16_t> objects_of(const CpuRun& run, const std::vector<bool>& rows);

}  // namespace stridescope::replay
