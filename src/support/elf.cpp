#include "support/elf.hpp"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "support/files.hpp"

namespace stridescope {
namespace {

class Reader {
 public:
  explicit Reader(const std::filesystem::path& path)
      : file_(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)),
        size_(std::max<off_t>(0, lseek(file_.get(), 0, SEEK_END))) {}

  // Empty for a range that is not in the file.
  std::string bytes(std::uint64_t offset, std::uint64_t count) const {
    if (offset > size_ || count > size_ - offset) return "";
    std::string bytes(count, '\0');
    return pread(file_.get(), bytes.data(), count, static_cast<off_t>(offset)) == std::ssize(bytes) ? bytes : "";
  }

  template <class T>
  T at(std::uint64_t offset) const {
    T value{};
    const std::string raw = bytes(offset, sizeof value);
    std::memcpy(&value, raw.data(), raw.size());
    return value;
  }

 private:
  FileDescriptor file_;
  std::uint64_t size_;
};

}  // namespace

std::optional<std::string> elf_section(const std::filesystem::path& file, std::string_view name) {
  const Reader reader(file);
  const auto header = reader.at<Elf64_Ehdr>(0);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64) return std::nullopt;
  const auto section = [&](std::uint64_t index) {
    return reader.at<Elf64_Shdr>(header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const Elf64_Shdr table = section(header.e_shstrndx);
  const std::string names = reader.bytes(table.sh_offset, table.sh_size);
  for (unsigned i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr entry = section(i);
    if (entry.sh_name < names.size() && names.c_str() + entry.sh_name == name)
      return reader.bytes(entry.sh_offset, entry.sh_size);
  }
  return std::nullopt;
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
