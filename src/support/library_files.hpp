// The one list of files that are no part of the user's own source. The CPU pass shares it, so it links nothing.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace stridescope {

// Whether a path is that of a system header, or of the toolkit's, a compiler's or ours.
inline bool is_library_file(std::string_view path) {
  // nvcc finds the toolkit's headers relative to its own folder, wherever that is installed.
  constexpr std::array kParts = {"/bin/../",
                                 "/include/cccl/",
                                 "/include/cub/",
                                 "/include/thrust/",
                                 "/include/cuda/",
                                 "/include/c++/",
                                 "-linux/include/",
                                 "/lib/clang/",
                                 "/site-packages/",
                                 "/dist-packages/",
                                 "<unnamed-cu>",  // Numba's shims.
                                 "/include/cute/",
                                 "/include/cutlass/",
                                 "/cub/cub/",
                                 "/thrust/thrust/",
                                 "/libcudacxx/include/",
                                 "/env/cuda/",
                                 "/share/stridescope/include/"};
  constexpr std::array kRoots = {"/usr/include/", "/usr/local/include/", "/usr/lib/", "/usr/local/cuda"};
  return std::ranges::any_of(kParts, [&](const char* part) { return path.find(part) != std::string_view::npos; }) ||
         std::ranges::any_of(kRoots, [&](const char* root) { return path.starts_with(root); });
}

}  // namespace stridescope
