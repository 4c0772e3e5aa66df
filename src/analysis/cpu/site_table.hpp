// What the pass stores in each object file about its sites, and the runtime copies to the model.
#pragma once

#include <compare>
#include <cstdint>

namespace stridescope::cpu {

// Changes with the layout of this table or of the trace. Objects built for another version are not analysed.
inline constexpr std::uint32_t kTableVersion = 3;

// Ends the DW_AT_producer of each unit that the pass has seen.
inline constexpr const char* kProducerMark = " with stridescope";

// Every object file that the pass has seen has this section.
inline constexpr const char* kMarkSection = "stridescope_data";

enum class SiteKind : std::uint8_t { access, call, heap, stack, global, branch };

struct SiteTraits {
  // Its address comes from what it loaded before, as in a walk along a list. Of a call: the same of its result.
  bool chained : 1;
  bool returns_link : 1;    // It loads from an argument, and the function returns what it loaded.
  bool by_caller : 1;       // The loop around it is in the function's caller, so each caller gets rows of its own.
  bool column_of_rows : 1;  // Each turn of its loop goes to the same place in another separately allocated row.
  bool steps : 1;           // Its address moves by a fixed stride in its loop.
  bool prefetch : 1;
  bool copies : 1;
  bool has_short_arms : 1;  // Of a branch.

  auto operator<=>(const SiteTraits&) const = default;
};

// Texts are offsets into the module's strings, where 0 is the empty one.
struct SiteRecord {
  SiteKind kind;
  SiteTraits traits;
  std::uint16_t loads, stores;  // The instructions that one record stands for.
  std::uint16_t element_bytes;
  std::uint32_t file, line;
  std::uint32_t library_file, library_line;  // Set where the code is a library's. If it is not inlined, `file` is 0.
  std::uint32_t name;                        // The array, as the source calls it here.
  std::uint32_t row_bytes;                   // Of a declared array with several dimensions.
  std::uint32_t members;  // Of a declared struct, or array of them: a line of "offset name line file" for each.
  std::uint32_t point;    // The check point that it runs under, among the module's.
  std::uint32_t caller_file, caller_line;  // The inlined call that the loop around it makes.
};

// Why the compiler left a loop scalar.
enum class Obstacle : std::uint8_t { none, float_order, aliasing, math_errno, not_attempted, other };

// A function's entry, a loop or a long copy. Its figures are averages for one turn, without the loops inside it.
struct PointRecord {
  static constexpr std::uint32_t kNoParent = UINT32_MAX;

  std::uint32_t file, line, last_line;  // Of a loop or a function.
  std::uint32_t function;
  std::uint32_t parent;
  std::uint32_t work;
  float instructions;
  float chain_cycles;    // The longest chain of results from one turn to the next.
  std::uint32_t reason;  // The compiler's words for the obstacle.
  Obstacle obstacle;
  bool vectorized;
  std::uint16_t lanes;  // Elements in one of the target's vectors.
};

struct GlobalRecord {
  std::uint64_t address, bytes, site;
};

// In the shared table it is followed by the globals, the sites, the points, the strings, and padding to eight bytes.
struct ModuleRecord {
  std::uint32_t version;
  std::uint32_t first_site, first_counter;  // Given by the runtime.
  std::uint32_t globals, sites, points, string_bytes;
  std::uint32_t instruction_set;
  std::uint32_t marks_regions;
  std::uint32_t unseen;  // A text that names instructions which touch memory and are not modelled.

  std::uint64_t body_bytes() const {
    return std::uint64_t{sites} * sizeof(SiteRecord) + std::uint64_t{points} * sizeof(PointRecord) + string_bytes;
  }
  std::uint64_t total_bytes() const {
    return (sizeof(ModuleRecord) + globals * sizeof(GlobalRecord) + body_bytes() + 7) / 8 * 8;
  }
};

// What the runtime fills in when a module is loaded.
struct ModuleNumbers {
  std::uint32_t first_tag, first_counter;
};

}  // namespace stridescope::cpu
