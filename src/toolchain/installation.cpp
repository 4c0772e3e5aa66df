#include "toolchain/installation.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>

#include "support/error.hpp"

namespace stridescope::toolchain {
namespace fs = std::filesystem;
namespace {

fs::path own_binary() {
  Dl_info info;
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_binary), &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  return fs::canonical(object && *object->l_name ? object->l_name : "/proc/self/exe");
}

fs::path find_root() {
  const fs::path binary = own_binary();
  for (fs::path folder = binary.parent_path();; folder = folder.parent_path()) {
    if (fs::is_directory(folder / "share/stridescope")) return folder;
    if (folder == folder.root_path()) break;
  }
  throw Error("no folder above {} holds share/stridescope; move an installation as a whole", binary.string());
}

}  // namespace

const fs::path& installation_root() {
  // Never destroyed: front ends are called from exit handlers.
  static const fs::path& root = *new fs::path(find_root());
  return root;
}

fs::path library_folder() { return installation_root() / "lib/stridescope"; }
fs::path data_folder() { return installation_root() / "share/stridescope"; }

std::vector<fs::path> private_environments() {
  std::vector<fs::path> folders = {installation_root() / "env", library_folder() / "env"};
  if (const char* home = std::getenv("HOME")) folders.push_back(fs::path(home) / ".local/share/stridescope/env");
  return folders;
}

}  // namespace stridescope::toolchain
