#include "toolchain/nvidia/fat_binary.hpp"

#include <elf.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <tuple>

#include "support/elf.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace stridescope::toolchain {
namespace {

constexpr std::uint64_t kLargestPtx = 1 << 30;

struct ContainerHeader {
  std::uint32_t magic;
  std::uint16_t version, header_bytes;
  std::uint64_t entry_bytes;
};

struct EntryHeader {
  std::uint16_t kind, unused_version;
  std::uint32_t header_bytes;
  std::uint64_t payload_bytes;  // With padding.
  std::uint32_t compressed_bytes;
  std::uint32_t options_place;  // Where an OptionsPlace lies, from the entry's start.
  std::uint32_t unused_ptx_version;
  std::uint32_t capability;
  std::uint64_t unused_name;
  std::uint64_t flags;
  std::uint64_t unused;
  std::uint64_t plain_bytes;
};

struct OptionsPlace {
  std::uint32_t offset, size;
};

constexpr std::uint16_t kPtxEntry = 1;
constexpr std::uint64_t kLz4 = 0x2000, kZstd = 0x8000;
constexpr std::uint64_t kOneArchitecture = 0x100000;  // As sm_90a is.

[[noreturn]] void damaged(std::string_view how) { throw Error("The program's device code is damaged: {}.", how); }

std::string_view part_of(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) damaged("a part lies outside its image");
  return bytes.substr(offset, size);
}

template <class T>
T read(std::string_view bytes, std::uint64_t offset = 0) {
  T value;
  std::memcpy(&value, part_of(bytes, offset, sizeof value).data(), sizeof value);
  return value;
}

std::string_view up_to_null(std::string_view bytes) { return bytes.substr(0, bytes.find('\0')); }

std::string unpack(const EntryHeader& header, std::string_view payload) {
  if ((header.flags & (kLz4 | kZstd)) == 0) return std::string(up_to_null(payload));
  const std::string_view packed = part_of(payload, 0, header.compressed_bytes);
  if (header.plain_bytes > kLargestPtx || packed.size() > kLargestPtx) damaged("its PTX is larger than 1 GiB");
  // Checked first, so that a wrong size costs no memory. LZ4 packs at most 255 bytes into one.
  const std::uint64_t most =
      (header.flags & kZstd) != 0 ? ZSTD_getFrameContentSize(packed.data(), packed.size()) : 255 * packed.size();
  if (most == ZSTD_CONTENTSIZE_ERROR || header.plain_bytes > most) damaged("its PTX does not decompress");

  std::string text(header.plain_bytes, '\0');
  const std::size_t size =
      (header.flags & kZstd) != 0
          ? ZSTD_decompress(text.data(), text.size(), packed.data(), packed.size())
          : static_cast<std::size_t>(LZ4_decompress_safe(packed.data(), text.data(), static_cast<int>(packed.size()),
                                                         static_cast<int>(text.size())));
  if (size > text.size()) damaged("its PTX does not decompress");  // Both libraries' errors read as huge sizes.
  text.resize(std::min(size, text.find('\0')));
  return text;
}

std::vector<std::string> options_of(const EntryHeader& header, std::string_view entry) {
  std::vector<std::string> options;
  if (header.options_place == 0) return options;
  const auto place = read<OptionsPlace>(entry, header.options_place);
  for (const std::string_view word : split(up_to_null(part_of(entry, place.offset, place.size)), ' ')) {
    if (word.starts_with('-')) {
      options.emplace_back(word);
    } else if (!word.empty() && !options.empty()) {
      options.back() += fmt::format("={}", word);
    }
  }
  return options;
}

}  // namespace

bool is_fat_binary(std::string_view image) {
  return image.size() >= sizeof kFatBinaryMagic && read<std::uint32_t>(image) == kFatBinaryMagic;
}

bool is_cubin(std::string_view image) { return image.starts_with(ELFMAG); }

std::string_view image_at(const void* address) {
  const auto* start = static_cast<const char*>(address);
  const std::string_view magic(start, strnlen(start, SELFMAG));
  if (is_fat_binary(magic)) {
    const auto header = read<ContainerHeader>({start, sizeof(ContainerHeader)});
    return {start, header.header_bytes + header.entry_bytes};
  }
  if (!is_cubin(magic)) return start;
  const auto header = read<Elf64_Ehdr>({start, sizeof(Elf64_Ehdr)});
  return {start, std::max(header.e_shoff + std::uint64_t{header.e_shnum} * header.e_shentsize,
                          header.e_phoff + std::uint64_t{header.e_phnum} * header.e_phentsize)};
}

std::optional<PtxText> ptx_in_fat_binary(std::string_view image, unsigned capability) {
  if (!is_fat_binary(image)) damaged("it is not a fat binary");
  const auto container = read<ContainerHeader>(image);
  std::string_view best;
  const auto rank = [](const EntryHeader& h) { return std::tuple(h.capability, h.flags & kOneArchitecture); };
  for (std::string_view rest = part_of(image, container.header_bytes, container.entry_bytes); !rest.empty();) {
    const auto header = read<EntryHeader>(rest);
    if (header.header_bytes < sizeof header) damaged("an entry's header is too short");
    const std::size_t size = header.header_bytes + part_of(rest, header.header_bytes, header.payload_bytes).size();
    const bool runs =
        (header.flags & kOneArchitecture) != 0 ? header.capability == capability : header.capability <= capability;
    if (header.kind == kPtxEntry && runs && (best.empty() || rank(header) > rank(read<EntryHeader>(best)))) {
      best = rest.substr(0, size);
    }
    rest.remove_prefix(size);
  }
  if (best.empty()) return std::nullopt;
  const auto header = read<EntryHeader>(best);
  return PtxText{unpack(header, best.substr(header.header_bytes)), options_of(header, best)};
}

std::optional<PtxText> ptx_in_cubin(std::string_view image) {
  const std::optional<std::string_view> section = section_in_image(image, ".nv_debug_ptx_txt");
  if (!section) return std::nullopt;
  std::string text(*section);
  std::ranges::replace(text, '\0', '\n');
  return PtxText{text};
}

std::vector<std::string> files_named_in(std::string_view ptx) {
  std::vector<std::string> files;
  for (std::size_t at = ptx.find(".file"); at != std::string_view::npos; at = ptx.find(".file", at + 1)) {
    const std::vector<std::string_view> parts = split(ptx.substr(at, ptx.find('\n', at) - at), '"');
    if (parts.size() > 2) files.emplace_back(parts[1]);
  }
  return files;
}

unsigned target_of(std::string_view ptx) {
  unsigned capability = 0;
  if (const std::size_t digits = ptx.find("sm_", ptx.find(".target")); digits != std::string_view::npos) {
    std::from_chars(ptx.data() + digits + 3, ptx.data() + ptx.size(), capability);
  }
  return capability;
}

}  // namespace stridescope::toolchain
