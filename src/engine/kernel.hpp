// A decoded kernel, with the functions that it calls, as the rest of the program sees it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ptx/memory_model.hpp"
#include "ptx/type.hpp"
#include "support/dim3.hpp"
#include "support/source_line.hpp"

namespace stridescope::engine {

using ptx::Order;
using ptx::Scope;
using ptx::Space;

enum class AccessKind : std::uint8_t { none, load, store, atomic };

// The object that an address was computed from, where decoding can tell.
struct Origin {
  enum class Kind : std::uint8_t { unknown, parameter, variable };
  Kind kind = Kind::unknown;
  // The pointer's byte offset in the kernel's arguments, or an index into Kernel::variables.
  std::uint32_t index = 0;

  bool operator==(const Origin&) const = default;
};

// What an instruction does. lower_ptx/site_kinds.cpp lists the instructions of each kind.
enum class SiteKind : std::uint8_t {
  other,
  move,
  convert,
  convert_address,
  add,       // Or subtract.
  multiply,  // Also packed dot products, and integer multiply-adds.
  multiply_add,
  divide,
  remainder,
  reciprocal,
  root,
  reciprocal_root,
  transcendental,
  extreme,  // The least or greatest.
  logic,    // Also shifts and bit fields.
  compare,  // To a predicate.
  select,
  load,  // Site::access is none for an argument.
  store,
  atomic,
  prefetch,
  fence,
  proxy_fence,  // Between ordinary accesses and those of bulk copies and wgmma.
  mbarrier,
  async_copy,
  bulk_copy,     // Also tensor copies and bulk reductions. Site::access describes the end in global memory, if any.
  remote_store,  // st.async and red.async.
  commit_copies,
  wait_for_copies,
  commit_bulk_copies,
  wait_for_bulk_copies,
  warpgroup_product,
  commit_products,
  wait_for_products,
  cluster_barrier,
  barrier,  // Of a block's warps.
  warp_barrier,
  shuffle,
  vote,
  match,
  warp_reduce,
  elect,
  matrix_product,
  matrix_access,  // A whole warp loads or stores a fragment.
  texture,
  surface,
  branch,
  indirect_branch,
  call,
  leave,  // Returns from a function or a kernel.
  exit,
  trap,
  sleep,
};

enum class AtomicOperation : std::uint8_t {
  none,
  exchange,
  compare_and_swap,
  add,
  increment,
  decrement,
  minimum,
  maximum,
  bitwise
};

// One PTX instruction.
struct Site {
  std::string opcode;          // For messages only: "ld.global.nc.v4.f32".
  std::uint32_t unit = 0;      // Which of the module's PTX texts holds it,
  std::uint32_t ptx_line = 0;  // and where.
  std::uint32_t location = 0;  // Index into Kernel::locations.
  std::uint32_t basic_block = 0;
  std::vector<std::uint32_t> reads, writes;  // Virtual registers, numbered across the kernel.

  AccessKind access = AccessKind::none;
  Space space = Space::generic;  // As written; an event gives the space that a generic address fell in.
  std::uint8_t width = 0;        // Bytes for each lane.
  Order order = Order::weak;     // Also of a fence.
  Scope scope = Scope::device;
  bool is_volatile = false;
  bool is_fence = false;
  bool result_used = true;                      // False for `red`, and for an atomic whose result nothing reads.
  std::optional<std::uint32_t> pending_groups;  // Of a wait_group: how many it does not wait for.
  Origin origin;

  SiteKind kind = SiteKind::other;
  AtomicOperation atomic = AtomicOperation::none;
  ptx::Type type, source_type;  // The first and the last that it names, or b32.
  bool is_approximate = false;
  bool bypasses_l1 = false;                         // By its cache operator.
  bool is_read_only = false;                        // ld.global.nc: the kernel promises not to write what it loads.
  std::uint32_t multiply_adds = 0;                  // Of a wgmma, for its whole warpgroup.
  bool orders_shared = true, orders_global = true;  // Of a barrier.
  // An address is a base, which is numbered as the virtual registers are, plus an offset.
  std::uint32_t address_base = 0;
  std::int64_t address_offset = 0;

  template <class... Kinds>
  bool is(Kinds... kinds) const {
    return ((kind == kinds) || ...);
  }
  bool is_warp_collective() const {
    using enum SiteKind;
    return is(warp_barrier, shuffle, vote, match, warp_reduce, elect);
  }
  // Whether its result or its operands have elements of this type.
  bool involves(ptx::Type element) const { return type.element() == element || source_type.element() == element; }
  bool is_floating() const {
    return (!type.is_integer() && !type.is_predicate()) || (!source_type.is_integer() && !source_type.is_predicate());
  }
};

// Straight-line code: every warp that enters executes all of its sites.
struct BasicBlock {
  std::uint32_t first_site = 0, end_site = 0;
  std::vector<std::uint32_t> successors;
};

// The user's line, and the library lines inlined into it, outermost first.
struct Location {
  SourceLine line;
  std::vector<SourceLine> inlined;
};

struct Variable {
  std::string symbol;
  std::string name;  // As the source spells it.
  Space space = Space::global;
  // An offset in the block's shared memory or the thread's frame, or else a device address.
  std::uint64_t address = 0;
  std::uint64_t size = 0;  // 0 for dynamic shared memory.
};

struct Parameter {
  std::uint32_t offset = 0, size = 0;
};

// What a kernel may use besides its arguments and device memory.
struct Facilities {
  bool clock = false, heap = false, child_launches = false, textures = false;
};

struct Code;

struct Kernel {
  std::string symbol;
  std::uint32_t unit = 0;
  unsigned warp_width = 32;
  SourceLine where;

  std::vector<Parameter> parameters;
  std::uint32_t argument_bytes = 0;
  std::uint32_t static_shared_bytes = 0;
  std::uint32_t dynamic_shared_offset = 0;  // Where the launch's own shared memory begins.
  std::optional<Dim3> max_block, required_block;
  std::optional<Dim3> required_cluster;
  std::optional<std::uint32_t> max_cluster;
  bool needs_cluster = false;    // A launch must have a cluster size.
  bool counts_clusters = false;  // A launch's grid counts clusters, and its block is the required one.
  bool has_cluster_barrier = false;
  bool has_partial_barriers = false;  // Some barrier may leave out warps, or let one go on without waiting.
  Facilities uses;

  std::vector<Site> sites;
  std::vector<BasicBlock>
      basic_blocks;  // In execution order; a loop's blocks are adjacent. The entry is `entry_block`.
  std::uint32_t entry_block = 0;
  std::vector<Location> locations;
  std::vector<Variable> variables;

  std::shared_ptr<const Code> code;  // What the interpreter runs.

  const SourceLine& line_of(std::uint32_t site) const { return locations[sites[site].location].line; }
};

}  // namespace stridescope::engine
