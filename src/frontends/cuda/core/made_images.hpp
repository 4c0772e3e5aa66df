// What the images that compilers made under stridescope stand for, since a cubin has no PTX, and PTX no source text.
#pragma once

#include <optional>
#include <string_view>

#include "runtime/module.hpp"

namespace stridescope::cuda {

void remember_image(std::string_view image, runtime::ModuleSource source);
// Also for later runs, which may load the image from the program's own cache. Keeps the PTX, options and texts.
void remember_image_on_disk(std::string_view image, runtime::ModuleSource source);

std::optional<runtime::ModuleSource> recall_image(std::string_view image);

// Adds the text to the source's, if the PTX names a file of that name, perhaps with a folder before it.
void add_text(runtime::ModuleSource& source, const std::string& name, const std::string& text);

}  // namespace stridescope::cuda
