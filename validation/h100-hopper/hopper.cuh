// Hopper's asynchronous instructions, as the probe and the products use them.
#pragma once

#include <cuda.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <vector>

__device__ inline unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ inline void init(std::uint64_t& barrier, unsigned count) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(&barrier)), "r"(count) : "memory");
}
__device__ inline void expect(std::uint64_t& barrier, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(&barrier)), "r"(bytes)
               : "memory");
}
__device__ inline void arrive(std::uint64_t& barrier, unsigned rank) {
  asm volatile(
      "{.reg .b32 at; mapa.shared::cluster.u32 at, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [at];}" ::"r"(
          shared_address(&barrier)),
      "r"(rank)
      : "memory");
}
__device__ inline void wait(std::uint64_t& barrier, unsigned parity) {
  asm volatile("{.reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again;}" ::"r"(
                   shared_address(&barrier)),
               "r"(parity)
               : "memory");
}
__device__ inline void sync_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }
__device__ inline void fence_proxy() { asm volatile("fence.proxy.async;" ::: "memory"); }

__device__ inline void load_box(unsigned to, const CUtensorMap& map, int x, int y, std::uint64_t& full) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::"r"(
          to),
      "l"(&map), "r"(x), "r"(y), "r"(shared_address(&full))
      : "memory");
}
__device__ inline void load_box_for_pair(unsigned to, const CUtensorMap& map, int x, int y, std::uint64_t& full) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1, {%2, "
      "%3}], [%4], %5;" ::"r"(to),
      "l"(&map), "r"(x), "r"(y), "r"(shared_address(&full)), "h"(short(3))
      : "memory");
}

// Rows of `row_bytes`, swizzled at that width; rows of 16 bytes are not swizzled.
__device__ inline std::uint64_t describe(unsigned address, unsigned row_bytes, unsigned leading) {
  const std::uint64_t swizzle = row_bytes == 128 ? 1 : row_bytes == 64 ? 2 : row_bytes == 32 ? 3 : 0;
  return (address & 0x3FFFF) / 16 | std::uint64_t{leading / 16} << 16 | std::uint64_t{row_bytes / 2} << 32 |
         swizzle << 62;
}

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int kLeftRunning>
__device__ void finish_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kLeftRunning) : "memory");
}
template <int kCount>
__device__ void pin(float (&sums)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

#define SUMS_4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define SUMS_64(i) SUMS_16(i), SUMS_16(i + 16), SUMS_16(i + 32), SUMS_16(i + 48)
#define TEN(t) ",%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9"
#define FIRST_10 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9"
#define FIRST_30 FIRST_10 TEN(1) TEN(2)
#define FIRST_60 FIRST_30 TEN(3) TEN(4) TEN(5)
#define LIST_4 "{%0,%1,%2,%3}"
#define LIST_16 "{" FIRST_10 ",%10,%11,%12,%13,%14,%15}"
#define LIST_32 "{" FIRST_30 ",%30,%31}"
#define LIST_64 "{" FIRST_60 ",%60,%61,%62,%63}"
#define LIST_128 "{" FIRST_60 TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11) ",%120,%121,%122,%123,%124,%125,%126,%127}"
#define PRODUCT(count, n, operands, ...)                                                                       \
  __device__ inline void multiply(float(&d)[count], std::uint64_t a, std::uint64_t b) {                        \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.f16.f16 " LIST_##count operands ",1,1,1,0,0;" \
                 : __VA_ARGS__                                                                                 \
                 : "l"(a), "l"(b));                                                                            \
  }
PRODUCT(4, 8, ",%4,%5", SUMS_4(0))
PRODUCT(16, 32, ",%16,%17", SUMS_16(0))
PRODUCT(32, 64, ",%32,%33", SUMS_16(0), SUMS_16(16))
PRODUCT(64, 128, ",%64,%65", SUMS_64(0))
PRODUCT(128, 256, ",%128,%129", SUMS_64(0), SUMS_64(64))

// Of a matrix of halves.
inline CUtensorMap map_of(half* matrix, unsigned rows, unsigned columns, unsigned box_rows, unsigned row_bytes,
                          bool swizzled = true) {
  const cuuint64_t sizes[] = {columns, rows}, strides[] = {columns * sizeof(half)};
  const cuuint32_t box[] = {row_bytes / 2, box_rows}, steps[] = {1, 1};
  const int swizzle = !swizzled ? 0 : row_bytes == 128 ? 3 : row_bytes / 32;
  CUtensorMap map;
  cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, matrix, sizes, strides, box, steps,
                         CU_TENSOR_MAP_INTERLEAVE_NONE, CUtensorMapSwizzle(swizzle), CU_TENSOR_MAP_L2_PROMOTION_NONE,
                         CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return map;
}
