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

  STRIDESCOPE_FIELDS(instruction_set, cache_bytes, line_bytes, l1d_ways, page_bytes, huge_page_bytes, tlb_entries,
                     touched_bytes, threads)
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

struct CpuLineFacts {
  double stride = 0;  // 0 if no step dominates.
  double element_bytes = 0, bytes_used = 0;
  double lines_beyond_l2 = 0;  // Prefetched or not.
  bool chained = false;        // Its address comes from the load before it.
  std::string evictor;         // The array that most often took its lines in a conflict.
  SharingPartner partner;
  ArrayFacts array;
  std::vector<double> lines_per_set;  // Of one walk, where it conflicts.

  STRIDESCOPE_FIELDS(stride, element_bytes, bytes_used, lines_beyond_l2, chained, evictor, partner, array,
                     lines_per_set)
};

}  // namespace stridescope::profile
