// The particulars that the CPU model and its replays hand to the rules. Sizes are bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "profile/schema.hpp"
#include "support/source_line.hpp"

namespace stridescope::profile {

struct CpuFacts {
  std::string instruction_set;
  std::vector<double> cache_bytes;  // From L1.
  double line_bytes = 0, l1d_ways = 0;
  double page_bytes = 0, huge_page_bytes = 0, tlb_entries = 0;
  double touched_bytes = 0, threads = 0;
  double clock_mhz = 0, branch_miss_cycles = 0;
  double cycles_per_byte = 0;  // Of reading memory in order.
  bool is_host = false;        // So the clock's times are the device's.
  double windows = 0;          // 0 for a run that was modelled whole.

  STRIDESCOPE_FIELDS(instruction_set, cache_bytes, line_bytes, l1d_ways, page_bytes, huge_page_bytes, tlb_entries,
                     touched_bytes, threads, clock_mhz, branch_miss_cycles, cycles_per_byte, is_host, windows)
};

struct Member {
  double offset = 0;
  std::string name;
  SourceLine where;

  STRIDESCOPE_FIELDS(offset, name, where)
};

// The members in a table with a line of "offset name line file" for each, as instrumented programs hold it.
std::vector<Member> parse_members(std::string_view table);

// Where an array was declared or allocated, and its shape. A size that is not known is 0.
struct ArrayFacts {
  SourceLine where;
  double bytes = 0;  // Of the largest object. Small heap objects are not measured.
  double element_bytes = 0, row_bytes = 0;
  std::vector<Member> members;  // Of an element, by offset.

  STRIDESCOPE_FIELDS(where, bytes, element_bytes, row_bytes, members)
};

// The other thread's write in false sharing.
struct SharingPartner {
  std::string array;
  SourceLine where;
  double own_offset = 0, offset = 0;  // Both from the start of the array of the line that missed.

  STRIDESCOPE_FIELDS(array, where, own_offset, offset)
};

// The accesses of a line that take one stride through its array, for one caller.
struct Walk {
  double stride = 0;            // 0 if no step dominates.
  SourceLine caller;            // The call that the loop around the line makes, if that loop is in another function.
  bool column_of_rows = false;  // It goes from one separately allocated row to the next.
  double bytes_used = 0, misses = 0, conflict_misses = 0;
  double stall_share = 0;  // Of the line's.
  // The outer cache, from 2, that would hold all of the walk if its stride did not crowd it into few sets, and the part
  // of the walk's stalls that this adds.
  double crowded_level = 0, crowded_share = 0;

  STRIDESCOPE_FIELDS(stride, caller, column_of_rows, bytes_used, misses, conflict_misses, stall_share, crowded_level,
                     crowded_share)
};

struct CpuLineFacts {
  double stride = 0;  // 0 if no step dominates.
  double element_bytes = 0, bytes_used = 0;
  double lines_beyond_l2 = 0;  // Prefetched or not.
  bool chained = false;        // Its address comes from the load before it.
  std::string evictor;         // The array that most often took its lines in a conflict.
  SharingPartner partner;
  ArrayFacts array;
  std::vector<double> lines_per_set;  // Of one walk, where it conflicts.
  std::vector<Walk> walks;
  SourceLine loop;
  bool prefetches = false, copies = false;
  double prefetch_saving = 0;  // The share of its stalls that fetching ahead would end.

  STRIDESCOPE_FIELDS(stride, element_bytes, bytes_used, lines_beyond_l2, chained, evictor, partner, array,
                     lines_per_set, walks, loop, prefetches, copies, prefetch_saving)
};

}  // namespace stridescope::profile
