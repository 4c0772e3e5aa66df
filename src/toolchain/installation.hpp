// Where our own parts are. They are found from the program or library that holds this code, so an installation can
// move.
#pragma once

#include <filesystem>
#include <vector>

namespace stridescope::toolchain {

const std::filesystem::path& installation_root();  // Holds bin/, lib/ and share/.
std::filesystem::path library_folder();            // lib/stridescope
std::filesystem::path data_folder();               // share/stridescope

// Python environments that may hold NVIDIA's wheels, linked as cuda/: the build folder's, an installation's copy of
// that, then the user's own.
std::vector<std::filesystem::path> private_environments();

}  // namespace stridescope::toolchain
