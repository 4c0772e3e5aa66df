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
                      .shuffle = "__shfl_xor_sync",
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

constexpr Terms kNumba{.thread = "thread",
                       .block = "block",
                       .warp = "warp",
                       .shared = "a cuda.shared.array",
                       .local = "local memory",
                       .barrier = "cuda.syncthreads()",
                       .warp_barrier = "cuda.syncwarp()",
                       .fence = "cuda.threadfence()",
                       .atomic_add = "cuda.atomic.add",
                       .shuffle = "cuda.shfl_xor_sync",
                       .x = "cuda.threadIdx.x",
                       .y = "cuda.threadIdx.y",
                       .z = "cuda.threadIdx.z"};

constexpr Terms for_triton(Terms terms) {
  terms.block = "program";
  terms.barrier = terms.warp_barrier = terms.fence = "tl.debug_barrier()";
  terms.atomic_add = "tl.atomic_add";
  return terms;
}
constexpr Terms kTriton = for_triton(kCuda);

constexpr Terms with_wavefronts(Terms terms) {
  terms.warp = "wavefront";
  return terms;
}
constexpr Terms kOpenClWavefronts = with_wavefronts(kOpenCl);

}  // namespace

std::string_view vector_type(double width, double bytes) {
  if (width == 8) return "double2";
  if (width == 4) return bytes == 8 ? "float2" : "float4";
  return bytes <= 4 ? "uint" : bytes == 8 ? "uint2" : "uint4";
}

const Terms& terms_for(const Context& context, std::string_view symbol) {
  const profile::Kernel* kernel = context.kernel(symbol);
  if (kernel != nullptr && kernel->language == profile::Language::numba) return kNumba;
  if (kernel != nullptr && kernel->language == profile::Language::triton) return kTriton;
  if (kernel == nullptr || kernel->dialect == profile::Dialect::cuda) return kCuda;
  return kernel->facts.warp_width > 32 ? kOpenClWavefronts : kOpenCl;
}

}  // namespace stridescope::advice
