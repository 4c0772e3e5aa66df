#include "support/elf.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "support/files.hpp"

namespace stridescope {
namespace {

// Empty for a range that is not in the image.
std::string_view part_of(std::string_view image, std::uint64_t offset, std::uint64_t count) {
  return offset > image.size() || count > image.size() - offset ? "" : image.substr(offset, count);
}

template <class T>
T read_at(std::string_view image, std::uint64_t offset) {
  T value{};
  const std::string_view raw = part_of(image, offset, sizeof value);
  std::memcpy(&value, raw.data(), raw.size());
  return value;
}

}  // namespace

std::optional<std::string_view> section_in_image(std::string_view image, std::string_view name) {
  const auto header = read_at<Elf64_Ehdr>(image, 0);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64) return std::nullopt;
  const auto section = [&](std::uint64_t index) {
    return read_at<Elf64_Shdr>(image, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const Elf64_Shdr table = section(header.e_shstrndx);
  const std::string_view names = part_of(image, table.sh_offset, table.sh_size);
  for (unsigned i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr entry = section(i);
    const std::string_view own = names.substr(std::min<std::size_t>(entry.sh_name, names.size()));
    if (own.substr(0, own.find('\0')) == name) return part_of(image, entry.sh_offset, entry.sh_size);
  }
  return std::nullopt;
}

std::optional<std::string> elf_section(const std::filesystem::path& file, std::string_view name) {
  const FileDescriptor descriptor(open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  const auto size = static_cast<std::size_t>(std::max<off_t>(0, lseek(descriptor.get(), 0, SEEK_END)));
  void* image = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor.get(), 0);
  if (image == MAP_FAILED) return std::nullopt;
  std::optional<std::string> bytes(section_in_image({static_cast<const char*>(image), size}, name));
  munmap(image, size);
  return bytes;
}

bool has_static_cudart(const std::filesystem::path& program) {
  const auto holds = [&](std::string_view section, std::string_view text) {
    return elf_section(program, section).value_or("").find(text) != std::string::npos;
  };
  // The static runtime loads the driver by name.
  return elf_section(program, ".nvFatBinSegment") && !holds(".dynstr", "libcudart.so") &&
         holds(".rodata", "libcuda.so.1");
}

}  // namespace stridescope
