// The changes that replays try, each with the parameters that it was priced with.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "profile/pictures.hpp"
#include "profile/work_changes.hpp"
#include "support/dim3.hpp"

namespace stridescope::profile {

// Which thread touches which address.

struct SwapDimensions {
  Dim3 grid, block;
  unsigned dimension = 1;  // The one that trades places with x.

  STRIDESCOPE_ALTERNATIVE("swap-dimensions", grid, block, dimension)
};

struct WidenBlock {
  Dim3 grid, block;

  STRIDESCOPE_ALTERNATIVE("widen-block", grid, block)
};

struct StructOfArrays {
  double stride = 0;

  STRIDESCOPE_ALTERNATIVE("struct-of-arrays", stride)
};

struct AlignArray {
  STRIDESCOPE_ALTERNATIVE("align")
};

// On a GPU or a CPU.
struct PadRows {
  double row_bytes = 0, padding_bytes = 0, array_bytes = 0;

  STRIDESCOPE_ALTERNATIVE("pad-rows", row_bytes, padding_bytes, array_bytes)
};

struct Swizzle {
  double row_bytes = 0, piece_bytes = 0, pieces = 0;

  STRIDESCOPE_ALTERNATIVE("swizzle", row_bytes, piece_bytes, pieces)
};

// Which memory holds an array. The bytes are those of a block's copy.

struct MoveToShared {
  double bytes = 0;

  STRIDESCOPE_ALTERNATIVE("move-to-shared", bytes)
};

struct MoveToGlobal {
  STRIDESCOPE_ALTERNATIVE("move-to-global")
};

struct Privatise {
  double bytes = 0;

  STRIDESCOPE_ALTERNATIVE("privatise", bytes)
};

// How many warps the device has to choose from.

struct MoreBlocks {
  double blocks = 0, threads = 0;

  STRIDESCOPE_ALTERNATIVE("more-blocks", blocks, threads)
};

struct ResizeBlocks {
  double blocks = 0, threads = 0;

  STRIDESCOPE_ALTERNATIVE("block-size", blocks, threads)
};

// Priced as if nothing spilled.
struct FewerRegisters {
  double registers = 0;

  STRIDESCOPE_ALTERNATIVE("fewer-registers", registers)
};

// With what the compiler made of that cap.
struct CapRegisters {
  double cap = 0, registers = 0, spill_bytes = 0;

  STRIDESCOPE_ALTERNATIVE("cap-registers", cap, registers, spill_bytes)
};

struct MoreRegisters {
  double registers = 0;

  STRIDESCOPE_ALTERNATIVE("more-registers", registers)
};

struct LessShared {
  double shared_bytes = 0;

  STRIDESCOPE_ALTERNATIVE("less-shared", shared_bytes)
};

// On the CPU.

struct OffsetArrays {
  double step_bytes = 0;

  STRIDESCOPE_ALTERNATIVE("offset-arrays", step_bytes)
};

struct OtherOrder {
  STRIDESCOPE_ALTERNATIVE("other-order")
};

struct SeparateThreads {
  STRIDESCOPE_ALTERNATIVE("separate-threads")
};

struct HugePages {
  STRIDESCOPE_ALTERNATIVE("huge-pages")
};

// clang-format off
using ChangeDetails = std::variant<
    SwapDimensions,
    WidenBlock,
    StructOfArrays,
    AlignArray,
    PadRows,
    Swizzle,
    MoveToShared,
    MoveToGlobal,
    Privatise,
    MoreBlocks,
    ResizeBlocks,
    FewerRegisters,
    CapRegisters,
    MoreRegisters,
    LessShared,
    OffsetArrays,
    OtherOrder,
    SeparateThreads,
    HugePages,
    ReuseLoads,
    KeepInRegister,
    WidenAccesses,
    MergeAccesses,
    SpreadLoop,
    EvenOutWork,
    GroupLanes,
    CombineAtomics,
    UseFloats,
    UseFastFunctions,
    PrepareDivisors,
    FuseKernels>;
// clang-format on

// What the replay saw with the change, for the pictures.
struct ChangeOutcome {
  double warps_per_sm = 0;
  std::map<std::string, std::vector<double>> addresses;  // As in AccessExample, for each array that moved.
  std::optional<OccupancyPicture> curve;
  std::vector<double> lines_per_set;
  double stall_cycles_saved = 0;

  STRIDESCOPE_FIELDS(warps_per_sm, addresses, curve, lines_per_set, stall_cycles_saved)
};

}  // namespace stridescope::profile
