#include "frontends/cuda/core/made_images.hpp"

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "frontends/cuda/core/api.hpp"
#include "support/text.hpp"
#include "toolchain/cache.hpp"
#include "toolchain/nvidia/fat_binary.hpp"

namespace stridescope::cuda {
namespace {

struct MadeImages : std::map<std::string, runtime::ModuleSource, std::less<>> {};

toolchain::CacheKey key_of(std::string_view image) { return toolchain::CacheKey("image").add(image); }

// The PTX, the options on one line each, and then each file's name and text, with nulls between them.
std::string packed(const runtime::ModuleSource& source) {
  std::string bytes = source.ptx.front() + '\0';
  for (const std::string& option : source.ptxas_options) bytes += option + '\n';
  for (const auto& [file, text] : source.sources) bytes.append(1, '\0').append(file).append(1, '\0').append(text);
  return bytes;
}

runtime::ModuleSource unpacked(std::string_view bytes) {
  const std::vector<std::string_view> parts = split(bytes, '\0');
  runtime::ModuleSource source{.ptx = {std::string(parts.at(0))}};
  for (const std::string_view option : split(parts.at(1), '\n')) {
    if (!option.empty()) source.ptxas_options.emplace_back(option);
  }
  for (std::size_t i = 2; i + 1 < parts.size(); i += 2) source.sources.emplace(parts[i], parts[i + 1]);
  return source;
}

}  // namespace

void remember_image(std::string_view image, runtime::ModuleSource source) {
  singleton<MadeImages>().insert_or_assign(std::string(image), std::move(source));
}

void remember_image_on_disk(std::string_view image, runtime::ModuleSource source) {
  toolchain::store_cached(key_of(image), packed(source));
  remember_image(image, std::move(source));
}

std::optional<runtime::ModuleSource> recall_image(std::string_view image) {
  const auto made = singleton<MadeImages>().find(image);
  if (made != singleton<MadeImages>().end()) return made->second;
  if (toolchain::is_fat_binary(image)) return std::nullopt;
  const std::optional<std::string> bytes = toolchain::load_cached(key_of(image));
  return bytes ? std::optional(unpacked(*bytes)) : std::nullopt;
}

void add_text(runtime::ModuleSource& source, const std::string& name, const std::string& text) {
  // Its directives may lead every line elsewhere, and it still names the kernels' parameters.
  if (text.find("#line ") != std::string::npos) source.sources[name] = text;
  for (const std::string& ptx : source.ptx) {
    for (const std::string& file : toolchain::files_named_in(ptx)) {
      if (file == name || file.ends_with("/" + name)) source.sources[file] = text;
    }
  }
}

}  // namespace stridescope::cuda
