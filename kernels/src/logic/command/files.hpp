#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <system_error>

namespace stridescope::kernels::logic {

template <class Stream>
void open(Stream& stream, const std::string& path) {
  if (std::filesystem::is_directory(path)) throw std::runtime_error(path + " is a directory");
  stream.open(path, std::ios::binary);
  if (!stream) throw std::system_error(errno, std::generic_category(), "cannot open " + path);
}

}  // namespace stridescope::kernels::logic
