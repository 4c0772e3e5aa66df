// Work-item functions, fences and native arithmetic for the PTX that the engine runs. libclc ignores the global
// offset, fences only the work-group, and cannot compile most native_ functions for this target.
#pragma once

#include "vectors.h"

// A launch passes the global offset (three low halves, then three high ones) and the number of dimensions.
#define ENVIRONMENT(N) uint environment##N(void) __asm("llvm.nvvm.read.ptx.sreg.envreg" #N);
ENVIRONMENT(0)
ENVIRONMENT(1)
ENVIRONMENT(2)
ENVIRONMENT(3)
ENVIRONMENT(4)
ENVIRONMENT(5)
ENVIRONMENT(6)

#define BY_DIMENSION(d, x, y, z, otherwise) ((d) == 0 ? (x) : (d) == 1 ? (y) : (d) == 2 ? (z) : (otherwise))
#define SPECIAL(name, d, otherwise)                                                            \
  (uint) BY_DIMENSION(d, __nvvm_read_ptx_sreg_##name##_x(), __nvvm_read_ptx_sreg_##name##_y(), \
                      __nvvm_read_ptx_sreg_##name##_z(), otherwise)

BUILTIN uint get_work_dim(void) { return environment6(); }
BUILTIN size_t get_local_id(uint d) { return SPECIAL(tid, d, 0); }
BUILTIN size_t get_local_size(uint d) { return SPECIAL(ntid, d, 1); }
BUILTIN size_t get_group_id(uint d) { return SPECIAL(ctaid, d, 0); }
BUILTIN size_t get_num_groups(uint d) { return SPECIAL(nctaid, d, 1); }
BUILTIN size_t get_global_size(uint d) { return get_num_groups(d) * get_local_size(d); }
BUILTIN size_t get_global_offset(uint d) {
  size_t low = BY_DIMENSION(d, environment0(), environment1(), environment2(), 0);
  size_t high = BY_DIMENSION(d, environment3(), environment4(), environment5(), 0);
  return high << 32 | low;
}
BUILTIN size_t get_global_id(uint d) {
  return get_group_id(d) * get_local_size(d) + get_local_id(d) + get_global_offset(d);
}

// The barrier's number tells the engine which kinds of memory it leaves out.
BUILTIN void barrier(cl_mem_fence_flags flags) {
  if (flags & CLK_LOCAL_MEM_FENCE) {
    flags& CLK_GLOBAL_MEM_FENCE ? __syncthreads() : __nvvm_bar_sync(1);
  } else {
    flags& CLK_GLOBAL_MEM_FENCE ? __nvvm_bar_sync(2) : __nvvm_bar_sync(3);
  }
}

// OpenCL 1.2 has no other way to order accesses between work-groups, so a global fence covers the device.
BUILTIN void mem_fence(cl_mem_fence_flags flags) {
  if (flags & CLK_GLOBAL_MEM_FENCE) {
    __nvvm_membar_gl();
  } else if (flags & CLK_LOCAL_MEM_FENCE) {
    __nvvm_membar_cta();
  }
}
BUILTIN void read_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }
BUILTIN void write_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }

#define LOG2_OF_10 3.32192809f
#define LOG10_OF_2 0.30103000f

// The half_ functions need only 10 bits, which the same instructions give.
#define APPROXIMATE(prefix)                                        \
  UNARY(prefix##exp2, float, __nvvm_ex2_approx_f(a))               \
  UNARY(prefix##exp, float, __nvvm_ex2_approx_f(a* M_LOG2E_F))     \
  UNARY(prefix##exp10, float, __nvvm_ex2_approx_f(a* LOG2_OF_10))  \
  UNARY(prefix##log2, float, __nvvm_lg2_approx_f(a))               \
  UNARY(prefix##log, float, __nvvm_lg2_approx_f(a) * M_LN2_F)      \
  UNARY(prefix##log10, float, __nvvm_lg2_approx_f(a) * LOG10_OF_2) \
  UNARY(prefix##sqrt, float, __nvvm_sqrt_approx_f(a))              \
  UNARY(prefix##rsqrt, float, __nvvm_rsqrt_approx_f(a))            \
  UNARY(prefix##recip, float, __nvvm_div_approx_f(1.0f, a))        \
  BINARY(prefix##divide, float, __nvvm_div_approx_f(a, b))
APPROXIMATE(native_)
APPROXIMATE(half_)

UNARY(native_sin, float, __nvvm_sin_approx_f(a))
UNARY(native_cos, float, __nvvm_cos_approx_f(a))
UNARY(native_tan, float, native_divide(native_sin(a), native_cos(a)))
BINARY(native_powr, float, native_exp2(b* native_log2(a)))
UNARY(rsqrt, float, __nvvm_rsqrt_approx_f(a))
