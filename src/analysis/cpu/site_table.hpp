// What the pass stores in each object file about its sites, and the runtime copies to the model.
#pragma once

#include <cstdint>

namespace stridescope::cpu {

// Changes with the layout of this table or of the trace. Objects built for another version are not analysed.
inline constexpr std::uint32_t kTableVersion = 2;

enum class SiteKind : std::uint8_t { access, call, heap, stack, global };

// Texts are offsets into the module's strings, where 0 is the empty one.
struct SiteRecord {
  SiteKind kind;
  bool chained;                 // Its address comes from what it loaded before, as in a walk along a list.
  std::uint16_t loads, stores;  // The instructions that one record stands for.
  std::uint16_t element_bytes;
  std::uint32_t file, line;
  std::uint32_t library_file, library_line;  // Set where the code is a library's. If it is not inlined, `file` is 0.
  std::uint32_t name;                        // The array, as the source calls it here.
  std::uint32_t row_bytes;                   // Of a declared array with several dimensions.
  std::uint32_t members;  // Of a declared struct, or array of them: a line of "offset name line file" for each.
};

struct GlobalRecord {
  std::uint64_t address, bytes, site;
};

// In the shared table it is followed by the globals, the sites, the strings, and padding to eight bytes.
struct ModuleRecord {
  std::uint32_t version;
  std::uint32_t first_site;  // Given by the runtime.
  std::uint32_t globals, sites, string_bytes;
  std::uint32_t instruction_set;
  std::uint32_t marks_regions;
  std::uint32_t unseen;  // A text that names instructions which touch memory and are not modelled.

  std::uint64_t body_bytes() const { return std::uint64_t{sites} * sizeof(SiteRecord) + string_bytes; }
  std::uint64_t total_bytes() const {
    return (sizeof(ModuleRecord) + globals * sizeof(GlobalRecord) + body_bytes() + 7) / 8 * 8;
  }
};

}  // namespace stridescope::cpu
