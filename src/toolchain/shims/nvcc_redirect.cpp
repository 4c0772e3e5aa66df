// Loaded into every program of a build, through LD_AUDIT. Makefiles name nvcc by its path, or find the toolkit from it,
// so no script on PATH can stand in for it. This turns an nvcc that has just started into our wrapper.
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <cstring>

#include "toolchain/shims/protocol.hpp"

namespace {

using namespace stridescope::toolchain;

const char* value_in(char** environment, const char* name) {
  const std::size_t length = std::strlen(name);
  for (; *environment != nullptr; ++environment) {
    if (std::strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
      return *environment + length + 1;
  }
  return nullptr;
}

[[gnu::constructor]] void redirect(int /*count*/, char** arguments, char** environment) {
  char self[PATH_MAX] = {};
  const char* wrapper = value_in(environment, kNvccWrapperVariable);
  if (wrapper == nullptr || *wrapper == '\0' || readlink("/proc/self/exe", self, sizeof self - 1) <= 0) return;
  if (std::strcmp(std::strrchr(self, '/'), "/nvcc") != 0) return;
  environ = environment;
  setenv(kNamedNvccVariable, self, 1);
  execv(wrapper, arguments);
}

}  // namespace

// Version 0 declines to audit, and the loader then unloads this library.
extern "C" [[gnu::visibility("default")]] unsigned la_version(unsigned /*version*/) { return 0; }
