#include "frontends/cuda/core/grid_barrier.hpp"

#include <span>
#include <string_view>

#include "frontends/cuda/core/api.hpp"

namespace stridescope::cuda {
namespace {

// As cooperative groups' headers expect it.
struct Contents {
  std::uint32_t size = sizeof(Contents), barrier = 0;
};

struct Workspace {
  engine::Allocation* allocation =
      Context::get().memory().allocate(sizeof(Contents), engine::MemoryKind::device, "grid barrier");
};

constexpr std::string_view kGetHandle = R"(
.func (.param .b64 result) cudaCGGetIntrinsicHandle(.param .b32 scope) {
  .reg .b32 high, low;
  .reg .b64 handle;
  mov.u32 high, %envreg1;
  mov.u32 low, %envreg2;
  mov.b64 handle, {low, high};
  st.param.b64 [result], handle;
  ret;
})";

// One thread of each block counts its arrival, and waits until the count reaches the next multiple of the blocks.
constexpr std::string_view kSynchronize = R"(
.func (.param .b32 result) cudaCGSynchronize(.param .b64 group, .param .b32 flags) {
  .reg .pred is_other, must_wait;
  .reg .b32 x, y, z, blocks, goal, count;
  .reg .b64 handle;
  bar.sync 0;
  mov.u32 x, %tid.x; mov.u32 y, %tid.y; mov.u32 z, %tid.z;
  or.b32 x, x, y; or.b32 x, x, z;
  setp.ne.u32 is_other, x, 0;
  @is_other bra passed;
  mov.u32 x, %nctaid.x; mov.u32 y, %nctaid.y; mov.u32 z, %nctaid.z;
  mul.lo.u32 blocks, x, y; mul.lo.u32 blocks, blocks, z;
  ld.param.b64 handle, [group];
  atom.add.release.gpu.u32 count, [handle+4], 1;
  div.u32 goal, count, blocks;
  mad.lo.u32 goal, goal, blocks, blocks;
wait:
  ld.acquire.gpu.u32 count, [handle+4];
  setp.lt.u32 must_wait, count, goal;
  @must_wait bra wait;
passed:
  bar.sync 0;
  st.param.b32 [result], 0;
  ret;
})";

// Puts the definition in the place of the declaration, if there is one.
void define(std::string& ptx, std::string_view name, std::string_view definition) {
  const std::size_t at = ptx.find(name);
  if (at == std::string::npos) return;
  const std::size_t start = ptx.rfind(".extern", at), end = ptx.find(';', at);
  if (start != std::string::npos && ptx.find(';', start) == end) ptx.replace(start, end + 1 - start, definition);
}

}  // namespace

std::vector<std::uint32_t> prepare_grid_barrier() {
  engine::Allocation* const allocation = singleton<Workspace>().allocation;
  require(allocation != nullptr, cudaErrorMemoryAllocation);
  const Contents fresh;
  engine::DeviceMemory::write(*allocation, 0, std::as_bytes(std::span(&fresh, 1)));
  return {0, static_cast<std::uint32_t>(allocation->address >> 32), static_cast<std::uint32_t>(allocation->address)};
}

void define_grid_barrier(std::string& ptx) {
  define(ptx, "cudaCGGetIntrinsicHandle", kGetHandle);
  define(ptx, "cudaCGSynchronize", kSynchronize);
}

}  // namespace stridescope::cuda
