// The parts of the driver that need no device.
#include <gmock/gmock.h>

#include <random>
#include <set>

#include "frontends/opencl/binary.hpp"
#include "frontends/opencl/box.hpp"
#include "frontends/opencl/source_names.hpp"

namespace stridescope::opencl {
namespace {

std::set<std::size_t> bytes_of(const Box& box) {
  std::set<std::size_t> bytes;
  for (std::size_t z = 0; z < box.region[2]; ++z) {
    for (std::size_t y = 0; y < box.region[1]; ++y) {
      for (std::size_t x = 0; x < box.region[0]; ++x)
        bytes.insert(box.start + x + y * box.row_pitch + z * box.slice_pitch);
    }
  }
  return bytes;
}

TEST(Box, OverlapsWhereItsBytesDo) {
  std::mt19937 random(1);
  const auto any_box = [&] {
    const Sizes region = {1 + random() % 4, 1 + random() % 3, 1 + random() % 3};
    const std::size_t row_pitch = region[0] + random() % 6;
    return make_box({random() % 9, random() % 3, random() % 2}, region, row_pitch,
                    row_pitch * (region[1] + random() % 3))
        .value();
  };
  for (int round = 0; round < 3000; ++round) {
    const Box first = any_box(), second = any_box();
    std::set<std::size_t> both = bytes_of(first);
    ASSERT_EQ(first.end(), *both.rbegin() + 1);
    both.merge(bytes_of(second));
    ASSERT_EQ(overlap(first, second), both.size() < first.bytes() + second.bytes());
  }
}

TEST(Box, RefusesBadPitchesAndWrapping) {
  EXPECT_FALSE(make_box({}, {4, 0, 1}, 0, 0));
  EXPECT_FALSE(make_box({}, {4, 2, 1}, 3, 0));
  EXPECT_FALSE(make_box({}, {4, 2, 1}, 4, 9));
  EXPECT_FALSE(make_box({0, 1ULL << 62, 0}, {4, 2, 1}, 0, 0));
}

TEST(Binary, ComesBackWholeOrNotAtAll) {
  const Binary binary{4, {{{"kernel void k() {}", {"-DN=4"}}, {"", {}}}, {{"k.cl", "text\n12\n"}}}};
  const std::string bytes = encode_binary(binary);
  EXPECT_EQ(decode_binary(bytes), binary);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    std::string changed = bytes;
    changed[i] ^= 1;
    EXPECT_FALSE(decode_binary(changed)) << i;
    EXPECT_FALSE(decode_binary(bytes.substr(0, i))) << i;
  }
}

TEST(WorkGroup, DividesTheRangeInWholeWarps) {
  const auto chosen = [](const Sizes& global) { return choose_work_group(global, 256, {1024, 1024, 64}, 32); };
  EXPECT_EQ(chosen({1 << 20, 1, 1}), (Sizes{256, 1, 1}));
  EXPECT_EQ(chosen({4000, 1, 1}), (Sizes{160, 1, 1}));
  EXPECT_EQ(chosen({16, 100, 1}), (Sizes{16, 10, 1}));
  EXPECT_EQ(chosen({257, 1, 128}), (Sizes{1, 1, 64}));
}

TEST(SourceNames, TellTextsApart) {
  SourceNames names;
  const std::string text = "int f();";
  EXPECT_EQ(names.name_of(text, {}), "generated/program.cl");
  EXPECT_EQ(names.name_of(text + "\n", {}), "generated/program-2.cl");
  EXPECT_EQ(names.name_of(text, {}), "generated/program.cl");
}

}  // namespace
}  // namespace stridescope::opencl
