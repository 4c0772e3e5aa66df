// wgmma in each type and layout, and mma on 8-bit floats. products.txt is what an H100 prints.
#include <cstring>

#include "recording.cuh"

constexpr int kTileBytes = 16384, kWords = 12;

// Shared memory is full of numbers, so every descriptor finds some. Each thread has 4 words of A, then its sums.
struct Operands {
  const uint4* tile;
  const unsigned* registers;
  unsigned* sums;
  std::uint64_t a, b;
  int accumulates;
};

#define SUMS_4 "{%0,%1,%2,%3}"
#define SUMS_8 "{%0,%1,%2,%3,%4,%5,%6,%7}"
#define SUMS_12 "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11}"
#define SHARED_A ",%16,%17,p"
#define REGISTER_A ",{%12,%13,%14,%15},%17,p"
#define WGMMA(text)                                              \
  "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned." text \
  "; wgmma.commit_group.sync.aligned;"                           \
  "wgmma.wait_group.sync.aligned 0;"

#define KERNEL(name, text)                                                                                         \
  __global__ void name(Operands in) {                                                                              \
    __shared__ alignas(1024) uint4 tile[kTileBytes / 16];                                                          \
    for (int i = threadIdx.x; i < kTileBytes / 16; i += 128) tile[i] = in.tile[i];                                 \
    asm volatile("fence.proxy.async;" ::: "memory");                                                               \
    __syncthreads();                                                                                               \
    unsigned a[4], d[kWords];                                                                                      \
    for (int i = 0; i < 4; ++i) a[i] = in.registers[i * 128 + threadIdx.x];                                        \
    for (int i = 0; i < kWords; ++i) d[i] = in.registers[(4 + i) * 128 + threadIdx.x];                             \
    const unsigned start = shared_address(tile) / 16;                                                              \
    const uint4 b = tile[threadIdx.x];                                                                             \
    asm volatile("{.reg .pred p; setp.ne.b32 p, %18, 0;" text "}"                                                  \
                 : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]), "+r"(d[4]), "+r"(d[5]), "+r"(d[6]), "+r"(d[7]), \
                   "+r"(d[8]), "+r"(d[9]), "+r"(d[10]), "+r"(d[11])                                                \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(in.a + start), "l"(in.b + start),               \
                   "r"(in.accumulates), "r"(b.x), "r"(b.y)                                                         \
                 : "memory");                                                                                      \
    for (int i = 0; i < kWords; ++i) in.sums[i * 128 + threadIdx.x] = d[i];                                        \
  }

KERNEL(f16, WGMMA("m64n24k16.f32.f16.f16 " SUMS_12 SHARED_A ",1,1,0,0"))
KERNEL(f16_transposed, WGMMA("m64n24k16.f32.f16.f16 " SUMS_12 SHARED_A ",1,-1,1,1"))
KERNEL(f16_registers, WGMMA("m64n16k16.f32.f16.f16 " SUMS_8 REGISTER_A ",-1,1,1"))
KERNEL(f16_to_f16, WGMMA("m64n48k16.f16.f16.f16 " SUMS_12 SHARED_A ",1,1,0,1"))
KERNEL(bf16, WGMMA("m64n24k16.f32.bf16.bf16 " SUMS_12 SHARED_A ",-1,-1,1,0"))
KERNEL(tf32, WGMMA("m64n24k8.f32.tf32.tf32 " SUMS_12 SHARED_A ",1,1"))
KERNEL(tf32_registers, WGMMA("m64n8k8.f32.tf32.tf32 " SUMS_4 REGISTER_A ",1,-1"))
KERNEL(e4m3, WGMMA("m64n24k32.f32.e4m3.e4m3 " SUMS_12 SHARED_A ",1,1"))
KERNEL(e5m2, WGMMA("m64n24k32.f32.e5m2.e5m2 " SUMS_12 SHARED_A ",1,1"))
KERNEL(e4m3_e5m2_registers, WGMMA("m64n16k32.f32.e4m3.e5m2 " SUMS_8 REGISTER_A ",-1,1"))
KERNEL(e4m3_to_f16, WGMMA("m64n48k32.f16.e4m3.e4m3 " SUMS_12 SHARED_A ",1,1"))
KERNEL(s8_u8, WGMMA("m64n24k32.s32.s8.u8 " SUMS_12 SHARED_A))
KERNEL(s8_saturated, WGMMA("m64n16k32.s32.s8.s8.satfinite " SUMS_8 REGISTER_A))
KERNEL(b1, WGMMA("m64n24k256.s32.b1.b1.and.popc " SUMS_12 SHARED_A))
KERNEL(mma_e4m3,
       "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 " SUMS_4 ",{%12,%13,%14,%15},{%19,%20}," SUMS_4 ";")
KERNEL(mma_e5m2_e4m3,
       "mma.sync.aligned.m16n8k32.row.col.f32.e5m2.e4m3.f32 " SUMS_4 ",{%12,%13,%14,%15},{%19,%20}," SUMS_4 ";")
KERNEL(mma_e4m3_k16, "mma.sync.aligned.m16n8k16.row.col.f32.e4m3.e4m3.f32 " SUMS_4 ",{%12,%13},{%19}," SUMS_4 ";")
KERNEL(mma_e4m3_to_f16,
       "mma.sync.aligned.m16n8k32.row.col.f16.e4m3.e4m3.f16 {%0,%1},{%12,%13,%14,%15},{%19,%20},{%0,%1};")

struct Format {
  int bytes, exponent_bits;  // No exponent makes it an integer.
};
constexpr Format kHalf{2, 5}, kBfloat{2, 8}, kFloat{4, 8}, kE4m3{1, 4}, kE5m2{1, 5}, kInteger{4, 0};

enum Range { kNearOne, kWide, kTiny, kAnyBits };

void append(Bytes& bytes, Format format, Range range, int size, Random& random) {
  const int fraction_bits = 8 * format.bytes - 1 - format.exponent_bits, bias = (1 << format.exponent_bits) / 2 - 1;
  for (int i = 0; i < size / format.bytes; ++i) {
    std::uint32_t bits = random();
    if (format.exponent_bits == 0) {
      if (range == kWide) bits = 0x80000000 + bits % 65536 - 32768;
    } else if (range != kAnyBits) {
      const int reach = range == kNearOne ? 2 : std::min(bias, 12);
      const int exponent = range == kTiny ? random() % 3 : bias - reach + random() % (2 * reach + 1);
      bits = (bits & ~(((1U << format.exponent_bits) - 1) << fraction_bits)) | exponent << fraction_bits;
      if (random() % 16 == 0) bits &= 1U << (8 * format.bytes - 1);
    }
    for (int byte = 0; byte < format.bytes; ++byte) bytes.push_back(bits >> 8 * byte);
  }
}

std::uint64_t describe(std::uint64_t start, std::uint64_t leading, std::uint64_t stride, std::uint64_t swizzle,
                       std::uint64_t base_offset = 0) {
  return start / 16 | leading / 16 << 16 | stride / 16 << 32 | base_offset << 49 | swizzle << 62;
}

void run(const std::string& name, void (*kernel)(Operands), Format factors, Format sums, Range range, std::uint64_t a,
         std::uint64_t b, bool accumulates = true) {
  Random random;
  Bytes tile, registers;
  append(tile, factors, range, kTileBytes, random);
  append(registers, factors, range, 4 * 512, random);
  append(registers, sums, range, kWords * 512, random);
  unsigned* out = on_device<unsigned>(Bytes(kWords * 512));
  uint4* in_tile = on_device<uint4>(tile);
  unsigned* in_registers = on_device<unsigned>(registers);
  kernel<<<1, 128>>>({in_tile, in_registers, out, a, b, accumulates});
  record(name, on_host(out, kWords * 512));
  cudaFree(out), cudaFree(in_tile), cudaFree(in_registers);
  keep(name + ".tile", tile);
  keep(name + ".registers", registers);
}

int main() {
#define FORM(kernel, factors, sums) {#kernel, kernel, factors, sums}
  const struct {
    std::string name;
    void (*kernel)(Operands);
    Format factors, sums;
  } forms[] = {FORM(f16, kHalf, kFloat),
               FORM(f16_transposed, kHalf, kFloat),
               FORM(f16_registers, kHalf, kFloat),
               FORM(f16_to_f16, kHalf, kHalf),
               FORM(bf16, kBfloat, kFloat),
               FORM(tf32, kFloat, kFloat),
               FORM(tf32_registers, kFloat, kFloat),
               FORM(e4m3, kE4m3, kFloat),
               FORM(e5m2, kE5m2, kFloat),
               FORM(e4m3_e5m2_registers, kE4m3, kFloat),
               FORM(e4m3_to_f16, kE4m3, kHalf),
               FORM(s8_u8, kInteger, kInteger),
               FORM(s8_saturated, kInteger, kInteger),
               FORM(b1, kInteger, kInteger),
               FORM(mma_e4m3, kE4m3, kFloat),
               FORM(mma_e5m2_e4m3, kE4m3, kFloat),
               FORM(mma_e4m3_k16, kE4m3, kFloat),
               FORM(mma_e4m3_to_f16, kE4m3, kHalf)};
  const std::uint64_t a = describe(0, 128, 256, 0), b = describe(8192, 128, 256, 0);
  for (const auto& form : forms) {
    for (const Range range : {kNearOne, kWide, kTiny, kAnyBits})
      run(form.name + "-range" + std::to_string(range), form.kernel, form.factors, form.sums, range, a, b);
    run(form.name + "-overwrites", form.kernel, form.factors, form.sums, kTiny, a, b, false);
  }
  for (const auto& form : {forms[0], forms[1], forms[3], forms[5], forms[11]}) {
    for (const int swizzle : {0, 1, 2, 3}) {
      const auto with = [&](const char* what, int start, int leading, int stride, int base_offset) {
        run(form.name + "-swizzle" + std::to_string(swizzle) + what, form.kernel, form.factors, form.sums, kNearOne,
            describe(start, leading, stride, swizzle, base_offset),
            describe(7168 + start, leading, stride, swizzle, base_offset));
      };
      with("", 0, 2048, 1024, 0);
      with("-overlapping", 0, 512, 256, 0);
      with("-along", 32, 2048, 1024, 0);
      with("-down", 384, 2048, 1024, 0);
      with("-base-offset", 384, 2048, 1024, 3);
    }
  }
}
