// The pictures that explain a finding, before and after its fix. Without a replay, the "after" fields are empty.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/schema.hpp"

namespace stridescope::profile {

// Lanes to sectors, for one request: each lane's byte offset from a line's start, or -1 if it is inactive.
// For reads of constant memory, a "sector" is the one word that a pass serves.
struct SectorsPicture {
  std::vector<double> before, after;
  double access_bytes = 4, sector_bytes = 32;
  std::string unit = "sector";
  double after_sector_bytes = 0;  // Where the fix moves the data to global memory.

  STRIDESCOPE_FIELDS(before, after, access_bytes, sector_bytes, unit, after_sector_bytes)
};

// Lanes to banks, for one request: each lane's byte address in shared memory, or -1.
struct BanksPicture {
  std::vector<double> before, after;
  double access_bytes = 4, banks = 32, bank_bytes = 4;

  STRIDESCOPE_FIELDS(before, after, access_bytes, banks, bank_bytes)
};

// Pressure on cache sets: for each set, the lines that compete for it (with `ways`), or its misses (with `ways` 0).
struct SetsPicture {
  std::vector<double> before, after;
  double ways = 0;
  std::string unit = "lines";

  STRIDESCOPE_FIELDS(before, after, ways, unit)
};

// The occupancy curve: percent against a resource, whose values rise, and the amounts used before and after (0 for
// none).
struct OccupancyPicture {
  std::vector<double> amounts, percents;
  double before = 0, after = 0;
  std::string resource = "registers per thread";

  STRIDESCOPE_FIELDS(amounts, percents, before, after, resource)
};

// Warps taking turns on one scheduler: each works for `busy_cycles`, and then waits for `wait_cycles`.
struct WarpsPicture {
  double before = 0, after = 0;  // Resident warps.
  double busy_cycles = 0, wait_cycles = 0;

  STRIDESCOPE_FIELDS(before, after, busy_cycles, wait_cycles)
};

struct Pictures {
  std::optional<SectorsPicture> sectors;
  std::optional<BanksPicture> banks;
  std::optional<SetsPicture> sets;
  std::optional<OccupancyPicture> occupancy;
  std::optional<WarpsPicture> warps;

  STRIDESCOPE_FIELDS(sectors, banks, sets, occupancy, warps)
};

}  // namespace stridescope::profile
