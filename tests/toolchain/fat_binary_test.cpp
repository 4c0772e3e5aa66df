#include "toolchain/nvidia/fat_binary.hpp"

#include <elf.h>
#include <gmock/gmock.h>
#include <lz4.h>
#include <zstd.h>

#include <cstring>
#include <random>

#include "support/error.hpp"
#include "support/fuzz.hpp"

namespace stridescope::toolchain {
namespace {

constexpr std::uint64_t kLz4 = 0x2000, kZstd = 0x8000, kOneArchitecture = 0x100000;

template <class T>
void put(std::string& bytes, std::size_t offset, T value) {
  std::memcpy(&bytes[offset], &value, sizeof value);
}

std::string packed(const std::string& text, std::uint64_t flags) {
  std::string bytes(text.size() + 100, '\0');
  if ((flags & kZstd) != 0)
    return bytes.substr(0, ZSTD_compress(bytes.data(), bytes.size(), text.data(), text.size(), 1));
  if ((flags & kLz4) == 0) return text;
  const int size =
      LZ4_compress_default(text.data(), bytes.data(), static_cast<int>(text.size()), static_cast<int>(bytes.size()));
  return bytes.substr(0, static_cast<std::size_t>(size));
}

std::string entry(const std::string& text, std::uint32_t capability, std::uint64_t flags = 0,
                  const std::string& options = "", std::uint16_t kind = 1) {
  const std::string payload = packed(text, flags), padding(5, '\0');
  std::string header = std::string(72, '\0') + options;
  put(header, 0, kind);
  put(header, 4, static_cast<std::uint32_t>(header.size()));
  put(header, 8, payload.size() + padding.size());
  put(header, 16, static_cast<std::uint32_t>(payload.size()));
  put(header, 20, 64U);
  put(header, 28, capability);
  put(header, 40, flags);
  put(header, 56, text.size());
  put(header, 64, 72U);
  put(header, 68, static_cast<std::uint32_t>(options.size()));
  return header + payload + padding;
}

std::string container(const std::string& entries) {
  std::string header(16, '\0');
  put(header, 0, kFatBinaryMagic);
  put(header, 6, std::uint16_t{16});
  put(header, 8, entries.size());
  return header + entries;
}

std::string cubin() {
  using namespace std::string_literals;
  const std::string names = "\0.nv_debug_ptx_txt\0"s, text = ".version 9.0\0.target sm_90\0"s;
  Elf64_Ehdr header{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64},
                    .e_shoff = sizeof header,
                    .e_shentsize = sizeof(Elf64_Shdr),
                    .e_shnum = 2};
  std::string image(sizeof header + 2 * sizeof(Elf64_Shdr), '\0');
  put(image, 0, header);
  put(image, sizeof header, Elf64_Shdr{.sh_offset = image.size(), .sh_size = names.size()});
  put(image, sizeof header + sizeof(Elf64_Shdr),
      Elf64_Shdr{.sh_name = 1, .sh_offset = image.size() + names.size(), .sh_size = text.size()});
  return image + names + text;
}

const std::string kText = std::string(300, 'a') + "ret;";

TEST(FatBinary, UnpacksEachCompression) {
  for (const std::uint64_t flags : {std::uint64_t{0}, kLz4, kZstd}) {
    const std::string image = container(entry(kText, 80, flags));
    EXPECT_EQ(image_at(image.data()).size(), image.size());
    EXPECT_EQ(ptx_in_fat_binary(image, 90)->text, kText);
  }
}

TEST(FatBinary, GivesTheNewestPtxThatTheDeviceRuns) {
  const std::string image = container(entry("cubin", 89, 0, "", 2) + entry("80", 80) +
                                      entry("90a", 90, kOneArchitecture) + entry("90", 90) + entry("75", 75));
  EXPECT_EQ(ptx_in_fat_binary(image, 89)->text, "80");
  EXPECT_EQ(ptx_in_fat_binary(image, 90)->text, "90a");
  EXPECT_EQ(ptx_in_fat_binary(image, 100)->text, "90");
  EXPECT_FALSE(ptx_in_fat_binary(image, 70));
}

TEST(FatBinary, GivesEachPtxasOptionAsOneWord) {
  const std::string image = container(entry(kText, 90, 0, " -O1 --fmad false  -maxrregcount=32 "));
  EXPECT_THAT(ptx_in_fat_binary(image, 90)->ptxas_options,
              testing::ElementsAre("-O1", "--fmad=false", "-maxrregcount=32"));
}

TEST(FatBinary, RefusesAClaimedSizeThatTheDataCannotHave) {
  for (const std::uint64_t flags : {kLz4, kZstd}) {
    std::string image = container(entry(kText, 90, flags));
    put(image, 16 + 56, std::uint64_t{1} << 29);
    EXPECT_THROW(ptx_in_fat_binary(image, 90), Error);
  }
}

TEST(Cubin, GivesItsCopyOfThePtx) {
  EXPECT_EQ(ptx_in_cubin(cubin())->text, ".version 9.0\n.target sm_90\n");
  EXPECT_EQ(target_of(ptx_in_cubin(cubin())->text), 90U);
}

TEST(FatBinary, DamageGivesAnErrorOrBoundedText) {
  const std::string whole = container(entry(kText, 75, kLz4) + entry(kText, 80, kZstd, "-O1") + entry(kText, 90));
  std::mt19937 random(7);
  int refused = 0, read = 0;
  for (int round = 0; round < fuzz_rounds(40'000); ++round) {
    const bool as_cubin = round % 4 == 0;
    const std::string source = as_cubin ? cubin() : whole;
    // Exactly as large as the image, so that a sanitizer sees any overrun.
    std::vector<char> image(source.begin(),
                            source.end() - static_cast<int>(random() % 8 == 0 ? random() % source.size() : 0));
    for (int i = 0; i < 3; ++i) image[random() % image.size()] = static_cast<char>(random() % 2 == 0 ? 0xff : random());
    const std::string_view bytes(image.data(), image.size());
    try {
      const auto ptx = as_cubin ? ptx_in_cubin(bytes) : ptx_in_fat_binary(bytes, 75 + random() % 20);
      ASSERT_LE(ptx.value_or(PtxText{}).text.size(), 255 * image.size());
      ++read;
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 4000);
  EXPECT_GT(read, 4000);
}

}  // namespace
}  // namespace stridescope::toolchain
