// What the sample shows of how each line walks its array.
#pragma once

#include <optional>
#include <vector>

#include "analysis/cpu/diagnosis.hpp"
#include "profile/profile.hpp"
#include "replay/cpu/replayer.hpp"

namespace stridescope::replay {

// The step that most of each row's accesses take, or 0 if there is none. Absent where the sample has too few.
using RowStrides = std::vector<std::optional<double>>;
RowStrides strides_of_rows(const CpuRun& run);

// Gives each line its walks, and its dominant stride if it has one.
void add_strides(const CpuRun& run, const RowStrides& strides, profile::Cpu& cpu);

// For each row, whether it belongs to one of the diagnosis's lines.
std::vector<bool> rows_of(const Diagnosis& diagnosis, const CpuRun& run, const profile::Cpu& cpu);

// The same, with the other arrays on those lines of source.
std::vector<bool> rows_beside(const Diagnosis& diagnosis, const CpuRun& run, const profile::Cpu& cpu);

// The most common jump of at least a line between successive accesses of these rows to one object, or 0.
std::uint64_t common_jump(const CpuRun& run, const std::vector<bool>& rows);

// How many of the lines that these rows use in one round fall in each L1 set.
std::vector<double> lines_per_set(const CpuRun& run, const std::vector<bool>& rows, const Remap& remap = {});

}  // namespace stridescope::replay
