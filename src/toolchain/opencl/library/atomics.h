// The 64-bit atomic extensions and the atomics of OpenCL C 3.0, which libclc lacks.
#pragma once

#include "scoped_accesses.h"
#include "vectors.h"

#define UPDATE_64(name, T, space, operation) \
  BUILTIN T atom_##name(volatile space T* p, T value) { return operation(p, value, __ATOMIC_RELAXED); }
#define ATOMICS_64(T, space)                                            \
  UPDATE_64(add, T, space, __atomic_fetch_add)                          \
  UPDATE_64(sub, T, space, __atomic_fetch_sub)                          \
  UPDATE_64(and, T, space, __atomic_fetch_and)                          \
  UPDATE_64(or, T, space, __atomic_fetch_or)                            \
  UPDATE_64(xor, T, space, __atomic_fetch_xor)                          \
  UPDATE_64(min, T, space, __atomic_fetch_min)                          \
  UPDATE_64(max, T, space, __atomic_fetch_max)                          \
  UPDATE_64(xchg, T, space, __atomic_exchange_n)                        \
  BUILTIN T atom_inc(volatile space T* p) { return atom_add(p, (T)1); } \
  BUILTIN T atom_dec(volatile space T* p) { return atom_sub(p, (T)1); } \
  BUILTIN T atom_cmpxchg(volatile space T* p, T old, T value) { return __sync_val_compare_and_swap(p, old, value); }
ATOMICS_64(long, global)
ATOMICS_64(long, local)
ATOMICS_64(ulong, global)
ATOMICS_64(ulong, local)

// An ordered access is a relaxed one beside a fence, as in the PTX memory model's release and acquire patterns.
static void fence_over(memory_scope scope) {
  if (scope != memory_scope_work_item) {
    mem_fence(scope == memory_scope_work_group ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE);
  }
}
static void release(memory_order order, memory_scope scope) {
  if (order != memory_order_relaxed && order != memory_order_acquire) fence_over(scope);
}
static void acquire(memory_order order, memory_scope scope) {
  if (order != memory_order_relaxed && order != memory_order_release) fence_over(scope);
}

BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope) {
  if (order != memory_order_relaxed) fence_over(flags & CLK_GLOBAL_MEM_FENCE ? scope : memory_scope_work_group);
}
BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { barrier(flags); }
BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
  bool wide = (flags & CLK_GLOBAL_MEM_FENCE) && scope != memory_scope_work_group;
  if (wide) fence_over(scope);
  barrier(flags);
  if (wide) fence_over(scope);
}

#define LIST(...) __VA_ARGS__
// Defines name_explicit with a scope, and from it the two shorter forms.
#define ORDERED(R, name, parameters, arguments, ...)                                                  \
  BUILTIN R name##_explicit(LIST parameters, memory_order order, memory_scope scope) { __VA_ARGS__; } \
  BUILTIN R name##_explicit(LIST parameters, memory_order order) {                                    \
    return name##_explicit(LIST arguments, order, memory_scope_device);                               \
  }                                                                                                   \
  BUILTIN R name(LIST parameters) { return name##_explicit(LIST arguments, memory_order_seq_cst); }

// `Bits` is the integer type as wide as T.
#define UPDATE(name, T, Bits, space, operand, ...)                                                        \
  ORDERED(T, name, (volatile space atomic_##T * p, T value), (p, value), release(order, scope); Bits old; \
          MODIFY(Bits, space, old, p, as_##Bits(operand), __VA_ARGS__) acquire(order, scope); return as_##T(old))

#define COMPARE_EXCHANGE(name, T, Bits, space, old_space)                                                        \
  BUILTIN bool name##_explicit(volatile space atomic_##T* p, old_space T* expected, T value, memory_order order, \
                               memory_order failure, memory_scope scope) {                                       \
    Bits wanted = as_##Bits(*expected);                                                                          \
    release(order, scope);                                                                                       \
    Bits old;                                                                                                    \
    SWAP_IF(Bits, space, old, p, wanted, as_##Bits(value))                                                       \
    acquire(old == wanted ? order : failure, scope);                                                             \
    if (old != wanted) *expected = as_##T(old);                                                                  \
    return old == wanted;                                                                                        \
  }                                                                                                              \
  BUILTIN bool name##_explicit(volatile space atomic_##T* p, old_space T* expected, T value, memory_order order, \
                               memory_order failure) {                                                           \
    return name##_explicit(p, expected, value, order, failure, memory_scope_device);                             \
  }                                                                                                              \
  BUILTIN bool name(volatile space atomic_##T* p, old_space T* expected, T value) {                              \
    return name##_explicit(p, expected, value, memory_order_seq_cst, memory_order_seq_cst);                      \
  }
#define COMPARE_EXCHANGES(T, Bits, space, old_space)                          \
  COMPARE_EXCHANGE(atomic_compare_exchange_strong, T, Bits, space, old_space) \
  COMPARE_EXCHANGE(atomic_compare_exchange_weak, T, Bits, space, old_space)

#define ACCESSES(T, Bits, space)                                                                           \
  BUILTIN void atomic_init(volatile space atomic_##T* p, T value) { *(space T*)p = value; }                \
  ORDERED(T, atomic_load, (volatile space atomic_##T * p), (p), Bits bits;                                 \
          LOAD(Bits, space, bits, p) acquire(order, scope); return as_##T(bits))                           \
  ORDERED(void, atomic_store, (volatile space atomic_##T * p, T value), (p, value), release(order, scope); \
          STORE(Bits, space, p, as_##Bits(value)))                                                         \
  UPDATE(atomic_exchange, T, Bits, space, value, __atomic_exchange_n, "exch", BITS)                        \
  COMPARE_EXCHANGES(T, Bits, space, private)                                                               \
  COMPARE_EXCHANGES(T, Bits, space, local)                                                                 \
  COMPARE_EXCHANGES(T, Bits, space, global)

#define ARITHMETIC(T, space)                                                      \
  ACCESSES(T, T, space)                                                           \
  UPDATE(atomic_fetch_add, T, T, space, value, __atomic_fetch_add, "add", SUM)    \
  UPDATE(atomic_fetch_sub, T, T, space, -value, __atomic_fetch_add, "add", SUM)   \
  UPDATE(atomic_fetch_and, T, T, space, value, __atomic_fetch_and, "and", BITS)   \
  UPDATE(atomic_fetch_or, T, T, space, value, __atomic_fetch_or, "or", BITS)      \
  UPDATE(atomic_fetch_xor, T, T, space, value, __atomic_fetch_xor, "xor", BITS)   \
  UPDATE(atomic_fetch_min, T, T, space, value, __atomic_fetch_min, "min", NUMBER) \
  UPDATE(atomic_fetch_max, T, T, space, value, __atomic_fetch_max, "max", NUMBER)

#define ATOMICS(space)                                                           \
  ARITHMETIC(int, space)                                                         \
  ARITHMETIC(uint, space)                                                        \
  ARITHMETIC(long, space)                                                        \
  ARITHMETIC(ulong, space)                                                       \
  ACCESSES(float, uint, space)                                                   \
  ACCESSES(double, ulong, space)                                                 \
  ORDERED(bool, atomic_flag_test_and_set, (volatile space atomic_flag * p), (p), \
          return atomic_exchange_explicit(p, 1, order, scope))                   \
  ORDERED(void, atomic_flag_clear, (volatile space atomic_flag * p), (p), atomic_store_explicit(p, 0, order, scope))
ATOMICS(global)
ATOMICS(local)
#ifdef __NVPTX__
// Here a private pointer is a generic one, so these serve programs built with -cl-std=CL2.0.
ATOMICS(private)
#endif
