#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace stridescope {

// The bytes of a section. Nothing if there is none of that name, or the file is not a 64-bit ELF file.
std::optional<std::string_view> section_in_image(std::string_view image, std::string_view name);
std::optional<std::string> elf_section(const std::filesystem::path& file, std::string_view name);

// Whether a program carries NVIDIA's CUDA runtime inside it, where ours cannot take its place.
bool has_static_cudart(const std::filesystem::path& program);

}  // namespace stridescope
