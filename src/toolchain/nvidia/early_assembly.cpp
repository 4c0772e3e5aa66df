#include "toolchain/nvidia/early_assembly.hpp"

#include <fmt/core.h>

#include <chrono>
#include <exception>

#include "support/files.hpp"
#include "toolchain/nvidia/fat_binary.hpp"
#include "toolchain/nvidia/machine_code.hpp"

namespace stridescope::toolchain {
namespace fs = std::filesystem;
namespace {

// nvcc writes NAME.fatbin, and then a C form of it.
std::optional<fs::path> finished_fat_binary(const fs::path& folder) {
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    if (file.path().string().ends_with(".fatbin.c")) return fs::path(file.path()).replace_extension();
  }
  return std::nullopt;
}

void watch(const std::stop_token& stop, const fs::path& folder, int capability) {
  std::optional<fs::path> file;
  while (!(file = finished_fat_binary(folder))) {
    if (stop.stop_requested()) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  const std::optional<PtxText> ptx = ptx_in_fat_binary(read_file(*file), capability);
  if (ptx && ptx->text.size() <= kWholeUnitBytes && ptx->text.find(".entry") != std::string::npos)
    assemble({ptx->text, fmt::format("sm_{}", capability), ptx->ptxas_options});
}

}  // namespace

std::jthread assemble_early(const fs::path& folder, int capability) {
  return std::jthread([=](const std::stop_token& stop) {
    try {
      watch(stop, folder, capability);
    } catch (const std::exception&) {
      return;  // A launch will meet the same failure, and report it.
    }
  });
}

}  // namespace stridescope::toolchain
