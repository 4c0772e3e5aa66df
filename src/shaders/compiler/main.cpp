// stridescope-shader-compiler: reads a Job on stdin, and writes a CompiledShader on stdout. It is a process of its own
// because the driver reads its card from the environment, and may crash.
#include <unistd.h>

#include "shaders/compiler/spirv.hpp"
#include "source/wire.hpp"
#include "support/files.hpp"

int main() {
  using namespace stridescope;
  try {
    const auto job = source::wire::decode<shaders::Job>(read_file("/dev/stdin"));
    const shaders::Translation translation = shaders::translate(job);
    shaders::CompiledShader shader = shaders::compile_in_driver(translation.code, job);
    shader.flow = shaders::value_flow(translation.with_names, shader.entry);
    write_file("/dev/stdout", source::wire::encode(shader));
  } catch (const std::exception& error) {
    write_file("/dev/stdout", error.what());
    _exit(kFailureStatus);
  }
  _exit(0);  // Unloading the driver and LLVM would only take time.
}
