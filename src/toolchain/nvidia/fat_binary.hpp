// Finds the PTX in the images that nvcc makes. The layout is not documented; this is CUDA 12's and 13's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stridescope::toolchain {

inline constexpr std::uint32_t kFatBinaryMagic = 0xBA55ED50;

struct PtxText {
  std::string text;
  std::vector<std::string> ptxas_options;  // Single words, such as "-maxrregcount=32".
};

// The size of the fat binary or cubin at an address, by its own header; else that of the text there.
std::string_view image_at(const void* address);

// The newest PTX in a fat binary that a device of this compute capability (90 for 9.0) can run, if there is any.
// Throws Error for a damaged image.
std::optional<PtxText> ptx_in_fat_binary(std::string_view image, unsigned capability);

// The copy of the PTX that -lineinfo leaves in a cubin, which lacks the source lines. Throws Error likewise.
std::optional<PtxText> ptx_in_cubin(std::string_view image);

bool is_fat_binary(std::string_view image);
bool is_cubin(std::string_view image);

// The files that a PTX text's .file directives name.
std::vector<std::string> files_named_in(std::string_view ptx);

// The compute capability that a PTX text's .target names, or 0.
unsigned target_of(std::string_view ptx);

}  // namespace stridescope::toolchain
