#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "toolchain/sources.hpp"

namespace stridescope::toolchain {

struct Program {
  std::filesystem::path path;
  std::string warnings;  // The compilers' own words.
};

// Compiles and links into `folder`, taking from the cache whatever has not changed. `capability` is the GPU's, such
// as 90. A compile error throws an Error with the compiler's own message.
Program compile_program(const Sources& sources, int capability, const std::filesystem::path& folder);

struct Ptx {
  std::string text, warnings;
  Words ptxas_options;  // What the flags ask of ptxas.
};

struct PtxRequest {
  std::string instance;                      // May name a kernel template's instance: "scale<float>".
  std::filesystem::path folder;              // Where the compiler runs; empty means here.
  std::map<std::string, std::string> texts;  // To be compiled in place of the files of these names.
};

// The device code of the first source, a .cu file.
Ptx compile_to_ptx(const Sources& sources, int capability, const PtxRequest& request = {});

}  // namespace stridescope::toolchain
