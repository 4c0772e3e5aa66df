#include "advice/gpu_terms.hpp"

namespace stridescope::advice {
namespace {

constexpr Terms kCuda{.thread = "thread",
                      .block = "block",
                      .warp = "warp",
                      .shared = "shared memory",
                      .local = "local memory",
                      .barrier = "__syncthreads()",
                      .warp_barrier = "__syncwarp()",
                      .fence = "__threadfence()",
                      .atomic_add = "atomicAdd",
                      .x = "threadIdx.x",
                      .y = "threadIdx.y",
                      .z = "threadIdx.z"};

constexpr Terms kOpenCl{.thread = "work-item",
                        .block = "work-group",
                        .warp = "warp",
                        .shared = "__local memory",
                        .local = "off-chip private memory",
                        .barrier = "barrier()",
                        .warp_barrier = "barrier()",
                        .fence = "mem_fence(CLK_GLOBAL_MEM_FENCE)",
                        .atomic_add = "atomic_add",
                        .x = "get_global_id(0)",
                        .y = "get_global_id(1)",
                        .z = "get_global_id(2)"};

constexpr Terms with_wavefronts(Terms terms) {
  terms.warp = "wavefront";
  return terms;
}
constexpr Terms kOpenClWavefronts = with_wavefronts(kOpenCl);

}  // namespace

const Terms& terms_for(const Context& context, std::string_view symbol) {
  const profile::Kernel* kernel = context.kernel(symbol);
  if (kernel == nullptr || kernel->dialect == profile::Dialect::cuda) return kCuda;
  return kernel->facts.warp_width > 32 ? kOpenClWavefronts : kOpenCl;
}

}  // namespace stridescope::advice
