// Relaxed atomic accesses with a scope. For PTX, LLVM 19 drops the scope, and makes loads and stores volatile.
#pragma once

#ifdef __NVPTX__

#define PTX_SPACE_global ".global"
#define PTX_SPACE_local ".shared"
#define PTX_SPACE_private ""
#define PTX_REGISTER_int "r"
#define PTX_REGISTER_uint "r"
#define PTX_REGISTER_long "l"
#define PTX_REGISTER_ulong "l"
#define PTX_BITS_int "b32"
#define PTX_BITS_uint "b32"
#define PTX_BITS_long "b64"
#define PTX_BITS_ulong "b64"
#define PTX_SUM_int "u32"
#define PTX_SUM_uint "u32"
#define PTX_SUM_long "u64"
#define PTX_SUM_ulong "u64"
#define PTX_NUMBER_int "s32"
#define PTX_NUMBER_uint "u32"
#define PTX_NUMBER_long "s64"
#define PTX_NUMBER_ulong "u64"

#define WITH_SCOPE(name, space, rest, ...)                                                   \
  if (scope == memory_scope_work_item || scope == memory_scope_work_group) {                 \
    __asm__ volatile(name ".relaxed.cta" PTX_SPACE_##space "." rest __VA_ARGS__ : "memory"); \
  } else {                                                                                   \
    __asm__ volatile(name ".relaxed.gpu" PTX_SPACE_##space "." rest __VA_ARGS__ : "memory"); \
  }

#define LOAD(T, space, result, p) \
  WITH_SCOPE("ld", space, PTX_BITS_##T " %0, [%1];", : "=" PTX_REGISTER_##T(result) : "l"(p))
#define STORE(T, space, p, value) \
  WITH_SCOPE("st", space, PTX_BITS_##T " [%0], %1;", : : "l"(p), PTX_REGISTER_##T(value))
#define MODIFY(T, space, result, p, value, builtin, operation, type)                                                  \
  WITH_SCOPE("atom", space, operation "." PTX_##type##_##T " %0, [%1], %2;", : "=" PTX_REGISTER_##T(result) : "l"(p), \
             PTX_REGISTER_##T(value))
#define SWAP_IF(T, space, result, p, wanted, value)                                                            \
  WITH_SCOPE("atom", space, "cas." PTX_BITS_##T " %0, [%1], %2, %3;", : "=" PTX_REGISTER_##T(result) : "l"(p), \
             PTX_REGISTER_##T(wanted), PTX_REGISTER_##T(value))

#else

#define LOAD(T, space, result, p) result = *(volatile space T*)p;
#define STORE(T, space, p, value) *(volatile space T*)p = value;
#define MODIFY(T, space, result, p, value, builtin, operation, type) \
  result = builtin((volatile space T*)p, value, __ATOMIC_RELAXED);
#define SWAP_IF(T, space, result, p, wanted, value) \
  result = __sync_val_compare_and_swap((volatile space T*)p, wanted, value);

#endif
