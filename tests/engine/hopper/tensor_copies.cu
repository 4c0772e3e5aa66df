// Tensor maps, tensor copies and bulk reductions. tensor_copies.txt is what an H100 prints.
#include <cuda.h>

#include <cstring>
#include <functional>

#include "recording.cuh"

constexpr int kTileBytes = 8192, kTensorBytes = 65536;

struct Map {
  CUtensorMapDataType type = CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
  unsigned rank = 2;
  std::vector<cuuint64_t> sizes{72, 20, 5, 3, 2, 1}, strides{160, 3200, 16000, 16, 16};
  std::vector<cuuint32_t> box{32, 8, 2, 2, 2, 1}, steps{1, 1, 1, 1, 1, 1};
  int interleave = 0, swizzle = 0, promotion = 0, fill = 0, misplaced = 0;
  bool im2col = false;
  std::vector<int> lower{-1, -1, -1}, upper{-1, -1, -1};
  unsigned pixels = 48;

  CUresult encode(CUtensorMap& map, char* tensor) const {
    const auto layout = CUtensorMapInterleave(interleave);
    if (im2col) {
      return cuTensorMapEncodeIm2col(&map, type, rank, tensor + misplaced, sizes.data(), strides.data(), lower.data(),
                                     upper.data(), box[0], pixels, steps.data(), layout, CUtensorMapSwizzle(swizzle),
                                     CUtensorMapL2promotion(promotion), CUtensorMapFloatOOBfill(fill));
    }
    return cuTensorMapEncodeTiled(&map, type, rank, tensor + misplaced, sizes.data(), strides.data(), box.data(),
                                  steps.data(), layout, CUtensorMapSwizzle(swizzle), CUtensorMapL2promotion(promotion),
                                  CUtensorMapFloatOOBfill(fill));
  }
};

enum Form { kLoad, kStore = 5, kAdd = 10, kMin, kMax, kInc, kDec, kXor, kIm2col = 16, kBulk = 19, kReplaced = 25 };

struct Copy {
  int form = kLoad + 1;
  int at[5] = {8, 2, 1, 1, 0};
  unsigned offset = 0;  // In shared memory.
};

#define AT_1 "[%1,{%3}]"
#define AT_2 "[%1,{%3,%4}]"
#define AT_3 "[%1,{%3,%4,%5}]"
#define AT_4 "[%1,{%3,%4,%5,%6}]"
#define AT_5 "[%1,{%3,%4,%5,%6,%7}]"
#define FORM(form, text)                                                                                             \
  case form:                                                                                                         \
    asm volatile(text ::"r"(shared_address(tile) + copy.offset), "l"(used), "r"(shared_address(&full)),              \
                 "r"(copy.at[0]), "r"(copy.at[1]), "r"(copy.at[2]), "r"(copy.at[3]), "r"(copy.at[4]), "h"(short(1)), \
                 "h"(short(2)), "l"(tensor)                                                                          \
                 : "memory");                                                                                        \
    break;
#define TO_SHARED "d.shared::cluster.global.mbarrier::complete_tx::bytes"
#define RANK(n)                                                                      \
  FORM(kLoad + n - 1, "cp.async.bulk.tensor." #n TO_SHARED " [%0]," AT_##n ",[%2];") \
  FORM(kStore + n - 1, "cp.async.bulk.tensor." #n "d.global.shared::cta.bulk_group " AT_##n ",[%0];")
#define REDUCE(form, name) \
  FORM(form, "cp.reduce.async.bulk.tensor.2d.global.shared::cta." name ".bulk_group " AT_2 ",[%0];")
#define BULK(form, name) FORM(form, "cp.reduce.async.bulk.global.shared::cta.bulk_group." name " [%10],[%0],512;")
#define REPLACE(field, operands) "tensormap.replace.tile." field " [%1]," operands ";"

__global__ void move(const __grid_constant__ CUtensorMap map, CUtensorMap* spare, Copy copy, unsigned bytes,
                     char* tensor, uint4* image) {
  __shared__ alignas(1024) uint4 tile[kTileBytes / 16];
  __shared__ std::uint64_t full;
  for (int i = 0; i < kTileBytes / 16; ++i) tile[i] = image[i];
  asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(shared_address(&full)) : "memory");
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(&full)), "r"(bytes) : "memory");
  const CUtensorMap* used = copy.form == kReplaced ? spare : &map;
  switch (copy.form) {
    RANK(1) RANK(2) RANK(3) RANK(4) RANK(5)
    REDUCE(kAdd, "add") REDUCE(kMin, "min") REDUCE(kMax, "max") REDUCE(kInc, "inc") REDUCE(kDec, "dec") REDUCE(kXor, "xor")
    FORM(kIm2col, "cp.async.bulk.tensor.3" TO_SHARED ".im2col [%0]," AT_3 ",[%2],{%8};")
    FORM(kIm2col + 1, "cp.async.bulk.tensor.4" TO_SHARED ".im2col [%0]," AT_4 ",[%2],{%8,%9};")
    FORM(kIm2col + 2, "cp.async.bulk.tensor.4d.global.shared::cta.im2col_no_offs.bulk_group " AT_4 ",[%0];")
    BULK(kBulk, "add.f32") BULK(kBulk + 1, "add.noftz.f16") BULK(kBulk + 2, "max.bf16") BULK(kBulk + 3, "min.s32")
    BULK(kBulk + 4, "add.u64") BULK(kBulk + 5, "add.f64")
    FORM(kReplaced, REPLACE("global_address.global.b1024.b64", "%10") REPLACE("rank.global.b1024.b32", "1")
         REPLACE("box_dim.global.b1024.b32", "0,16") REPLACE("box_dim.global.b1024.b32", "1,8")
         REPLACE("global_dim.global.b1024.b32", "0,20") REPLACE("global_dim.global.b1024.b32", "1,7")
         REPLACE("global_stride.global.b1024.b64", "0,320") REPLACE("element_stride.global.b1024.b32", "0,1")
         REPLACE("element_stride.global.b1024.b32", "1,1") REPLACE("elemtype.global.b1024.b32", "7")
         REPLACE("interleave_layout.global.b1024.b32", "0") REPLACE("swizzle_mode.global.b1024.b32", "2")
         REPLACE("fill_mode.global.b1024.b32", "1")
         "fence.proxy.tensormap::generic.release.gpu; fence.proxy.tensormap::generic.acquire.gpu [%1], 128;"
         "cp.async.bulk.tensor.2" TO_SHARED " [%0]," AT_2 ",[%2];")
  }
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
  int done = 0;
  for (int tries = 0; tries < 200 && !done; ++tries) {
    asm volatile("{.reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.b32 %0, 1, 0, p;}"
                 : "=r"(done)
                 : "r"(shared_address(&full))
                 : "memory");
    __nanosleep(200);
  }
  for (int i = 0; i < kTileBytes / 16; ++i) image[i] = tile[i];
  image[kTileBytes / 16 - 1].w = done;
}

using Change = std::function<void(Map&, Copy&)>;

// `bytes` is what a load brings, or else 0.
void run(const std::string& name, unsigned bytes, const Change& change) {
  Map map;
  Copy copy;
  change(map, copy);
  Random random;
  Bytes tensor(kTensorBytes), image(kTileBytes);
  for (Bytes* data : {&tensor, &image}) {
    for (std::uint8_t& byte : *data) byte = random();
  }
  keep("tensor", tensor);
  keep("image", image);
  char* in_global = on_device<char>(tensor);
  uint4* in_shared = on_device<uint4>(image);
  CUtensorMap encoded;
  if (const CUresult result = map.encode(encoded, in_global)) return void(std::printf("%s %d\n", name.c_str(), result));
  auto* spare = on_device<CUtensorMap>(Bytes(sizeof encoded));
  move<<<1, 1>>>(encoded, spare, copy, bytes, in_global, in_shared);
  record(name, bytes != 0 ? on_host(in_shared, kTileBytes) : on_host(in_global, kTensorBytes));
  cudaFree(in_global), cudaFree(in_shared), cudaFree(spare);
}

#define CHANGE(...) [&](Map& m, Copy& c) { __VA_ARGS__; }
#define TYPE(number) m.type = CUtensorMapDataType(number)

void copies() {
  using std::to_string;
  constexpr int kElementBytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
  for (int rank = 1; rank <= 5; ++rank) {
    const unsigned bytes = rank == 1 ? 64 : 512 << (rank - 2);
    run("load" + to_string(rank), bytes, CHANGE(m.rank = rank, c.form = kLoad + rank - 1));
    run("edge" + to_string(rank), bytes, CHANGE(m.rank = rank, c = {kLoad + rank - 1, {56, -3, 4, -1, 1}}));
    run("store" + to_string(rank), 0, CHANGE(m.rank = rank, c = {kStore + rank - 1, {56, 15, 4, 1, 1}}));
  }
  run("before", 512, CHANGE(c.at[0] = -8));
  run("ragged", 512, CHANGE(m.sizes[0] = 21));
  run("ragged-store", 0, CHANGE(m.sizes[0] = 21, c.form = kStore + 1));
  for (int swizzle = 1; swizzle <= 3; ++swizzle) {
    const std::string name = "swizzle" + to_string(swizzle);
    const auto swizzled = [&](Map& m) { m.swizzle = swizzle, m.box[0] = 8 << swizzle, m.box[1] = 19; };
    run(name, 19 * 16 << swizzle, CHANGE(swizzled(m)));
    run(name + "-offset", 19 * 16 << swizzle, CHANGE(swizzled(m), c.offset = 384));
    run(name + "-narrow", 19 * 16, CHANGE(swizzled(m), m.box[0] = 8));
    run(name + "-store", 0, CHANGE(swizzled(m), c.form = kStore + 1, c.offset = 128));
  }
  for (int type = 0; type <= 12; ++type) {
    const int bytes = 16 * 8 * kElementBytes[type];
    const auto typed = [&](Map& m, Copy& c) { TYPE(type), m.sizes[0] = 20, m.box[0] = 16, c.at[0] = 0, c.at[1] = 15; };
    run("type" + to_string(type), bytes, CHANGE(typed(m, c), m.fill = type >= 6));
    if (type >= 10) run("type" + to_string(type) + "-store", 0, CHANGE(typed(m, c), c.form = kStore + 1));
    if (type >= 2 && type != 5) run("add" + to_string(type), 0, CHANGE(typed(m, c), c.form = kAdd));
    if ((type >= 2 && type <= 6) || type == 9) {
      run("min" + to_string(type), 0, CHANGE(typed(m, c), c.form = kMin));
      run("max" + to_string(type), 0, CHANGE(typed(m, c), c.form = kMax));
    }
    for (int form = kInc; type == 2 && form <= kXor; ++form)
      run("reduce" + to_string(form), 0, CHANGE(typed(m, c), c.form = form));
  }
  run("steps", 3 * 64, CHANGE(m.steps[1] = 3));
  run("steps-store", 0, CHANGE(m.steps[1] = 3, c.form = kStore + 1));
  for (int form = kBulk; form < kReplaced; ++form) run("bulk" + to_string(form), 0, CHANGE(c.form = form));
  run("replaced", 512, CHANGE(c.form = kReplaced));
  run("im2col3", 48 * 64, CHANGE(m.im2col = true, m.rank = 3, c = {kIm2col, {8, 2, 1}}));
  run("im2col4", 48 * 64, CHANGE(m.im2col = true, m.rank = 4, m.swizzle = 2, c = {kIm2col + 1, {48, -1, 2, 1}}));
  run("im2col4-steps", 48 * 64,
      CHANGE(m.im2col = true, m.rank = 4, m.steps = {1, 2, 3, 1}, m.upper = {-3, 0}, c = {kIm2col + 1, {8, 3, -1, 1}}));
  run("im2col4-store", 0,
      CHANGE(m.im2col = true, m.rank = 4, m.lower = m.upper = {0, 0}, c = {kIm2col + 2, {8, 3, 3, 0}}));
  run("steps-inner", 512, CHANGE(m.steps[0] = 2));
  for (int rank = 3; rank <= 4; ++rank) {
    for (int size = 1; size <= 2; ++size) {
      const std::string name = "interleave" + to_string(16 * size) + "-" + to_string(rank);
      const auto interleaved = [&](Map& m) {
        m.rank = rank, m.interleave = size, m.swizzle = size - 1, m.sizes[0] = 5, m.box = {8, 2, 2, 2, 2};
      };
      run(name, 128 * size << (rank - 2), CHANGE(interleaved(m), c = {kLoad + rank - 1, {2, 2, 1, 1, 0}}));
    }
  }
}

void refusals() {
  char* tensor = on_device<char>(Bytes(kTensorBytes));
#define TRY(...)                                                      \
  do {                                                                \
    Map m;                                                            \
    CUtensorMap encoded;                                              \
    __VA_ARGS__;                                                      \
    std::printf("%s: %d\n", #__VA_ARGS__, m.encode(encoded, tensor)); \
  } while (false)
  TRY(m.rank = 0);
  TRY(m.rank = 6);
  TRY(TYPE(13));
  TRY(TYPE(16));
  TRY(m.misplaced = 8);
  TRY(m.misplaced = 16);
  TRY(m.sizes[1] = 0);
  TRY(m.sizes[1] = 1ULL << 32);
  TRY(m.sizes[1] = (1ULL << 32) + 1);
  TRY(m.strides[0] = 0);
  TRY(m.strides[0] = 16);
  TRY(m.strides[0] = 152);
  TRY(m.strides[0] = 1ULL << 40);
  TRY(m.box[1] = 0);
  TRY(m.box[1] = 256);
  TRY(m.box[1] = 257);
  TRY(m.box[0] = 12);
  TRY(m.box[0] = 80);
  TRY(m.box = {256, 256});
  TRY(m.rank = 3, m.box = {256, 227, 2});
  TRY(m.rank = 3, m.box = {256, 228, 2});
  TRY(m.rank = 3, m.box = {256, 229, 2});
  TRY(m.rank = 3, m.box = {256, 256, 2}, m.steps[1] = 2);
  TRY(m.steps[0] = 0);
  TRY(m.steps[0] = 9);
  TRY(m.steps[1] = 0);
  TRY(m.steps[1] = 8);
  TRY(m.steps[1] = 9);
  TRY(m.swizzle = 1);
  TRY(m.swizzle = 2);
  TRY(m.swizzle = 3, m.box[0] = 72);
  TRY(m.swizzle = 4);
  TRY(m.swizzle = 7);
  TRY(m.interleave = 1);
  TRY(m.rank = 3, m.interleave = 3);
  TRY(m.rank = 3, m.interleave = 2);
  TRY(m.rank = 3, m.interleave = 2, m.swizzle = 1);
  TRY(m.rank = 3, m.interleave = 2, m.swizzle = 1, m.misplaced = 16);
  TRY(m.rank = 3, m.interleave = 2, m.swizzle = 1, m.strides[0] = 176);
  TRY(m.rank = 3, m.interleave = 1, m.box[0] = 3);
  TRY(m.promotion = 3);
  TRY(m.promotion = 4);
  TRY(m.fill = 2);
  TRY(m.fill = 1, TYPE(1));
  TRY(m.im2col = true);
  TRY(m.im2col = true, m.rank = 3, m.pixels = 1025);
  TRY(m.im2col = true, m.rank = 3, m.pixels = 0);
  TRY(m.im2col = true, m.rank = 3, m.box[0] = 12);
  TRY(m.im2col = true, m.rank = 3, m.box[0] = 264);
  TRY(m.im2col = true, m.rank = 4, m.lower[0] = -129);
  TRY(m.im2col = true, m.rank = 5, m.upper[0] = 16);
  TRY(m.im2col = true, m.rank = 3, m.upper[0] = -20);
  TRY(m.im2col = true, m.rank = 3, m.upper[0] = -21);
  CUtensorMap encoded[2];
  std::printf("null tensor: %d\n", Map().encode(encoded[0], nullptr));
  std::printf("misplaced map: %d\n", Map().encode(*reinterpret_cast<CUtensorMap*>(encoded->opaque + 4), tensor));
  Map().encode(encoded[0], tensor);
  std::printf("new address: %d %d\n", cuTensorMapReplaceAddress(encoded, tensor + 16),
              cuTensorMapReplaceAddress(encoded, tensor + 8));
}

// Each of these ends its launch, and with it the context.
void fail(const std::string& name) {
  if (name == "tile") run(name, 512, CHANGE(c.offset = 64));
  if (name == "column") run(name, 512, CHANGE(c.at[0] = 3));
  if (name == "rank") run(name, 512, CHANGE(c.form = kLoad + 2));
  if (name == "negative-store") run(name, 0, CHANGE(c.form = kStore + 1, c.at[1] = -1));
  if (name == "mode") run(name, 512, CHANGE(m.rank = 3, c.form = kIm2col));
  if (name == "reduction") run(name, 0, CHANGE(TYPE(7), c.form = kInc));
}

int main(int argc, char** argv) {
  const std::string what = argc > 1 ? argv[1] : "copies";
  what == "copies" ? copies() : what == "refusals" ? refusals() : fail(what);
}
