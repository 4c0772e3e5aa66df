// Records the program's heap blocks, in gaps as well as in windows, since a window needs the names of older ones.
#pragma once

#include <cstdint>

namespace stridescope::cpu {

// A gap holds back its latest allocation until it is clear where that was returned to.
void report_latest_block();

// Memory that is read and never written is one page of the kernel's, however large. Only the kernel knows which
// memory that is, so large objects are looked at when they end, or when the program does.
void watch_for_zero_pages(std::uint64_t address, std::uint64_t bytes);
void report_zero_pages();

}  // namespace stridescope::cpu
