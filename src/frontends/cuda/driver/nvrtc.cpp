// Stands between a program and NVIDIA's NVRTC, which still does the compiling. It asks for line information, and keeps
// the PTX and the source text behind each result, since most programs load the cubin.
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "frontends/cuda/core/api.hpp"
#include "frontends/cuda/core/made_images.hpp"
#include "frontends/cuda/core/nvidias_library.hpp"
#include "toolchain/nvidia/fat_binary.hpp"

namespace stridescope::cuda {
namespace {

constexpr int kSuccess = 0;

// For each program, its texts by the names that it gave them.
struct Programs : std::map<const void*, std::map<std::string, std::string>> {};

void* open_nvrtc() {
  return is_loaded("libnvrtc.so.13") ? open_nvidias_library("libnvrtc.so.13", "nvidia-cuda-nvrtc")
                                     : open_nvidias_library("libnvrtc.so.12", "nvidia-cuda-nvrtc-cu12");
}

template <class Result = int, class... Arguments>
Result call(const char* name, Arguments... arguments) {
  static void* const library = open_nvrtc();
  void* const function = dlsym(library, name);
  if (function == nullptr) unsupported(fmt::format("The call {}, which this NVRTC lacks,", name));
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

// Empty if the compilation made no such output.
std::string output_of(const void* program, const char* size_call, const char* bytes_call) {
  std::size_t size = 0;
  call(size_call, program, &size);
  std::string bytes(size, '\0');
  if (size != 0) call(bytes_call, program, bytes.data());
  return bytes;
}

void remember_outputs(const void* program, std::span<const char* const> options) {
  std::string ptx = output_of(program, "nvrtcGetPTXSize", "nvrtcGetPTX");
  const std::string cubin = output_of(program, "nvrtcGetCUBINSize", "nvrtcGetCUBIN");
  ptx.resize(std::min(ptx.size(), ptx.find('\0')));
  if (ptx.empty()) return;

  const auto lock = Context::lock();
  runtime::ModuleSource source{.ptx = {ptx}};
  for (const auto& [name, text] : singleton<Programs>()[program]) add_text(source, name, text);
  remember_image_on_disk(ptx, source);
  for (const std::string_view option : options) {
    if (option.find("-maxrregcount=") != std::string_view::npos) source.ptxas_options.emplace_back(option);
  }
  if (!cubin.empty()) remember_image_on_disk(toolchain::image_at(cubin.data()), std::move(source));
}

}  // namespace

STRIDESCOPE_EXPORT int stridescope_nvrtcCreateProgram(void** program, const char* text, const char* name, int count,
                                                      const char* const* headers, const char* const* header_names) {
  const int result = call("nvrtcCreateProgram", program, text, name, count, headers, header_names);
  if (result != kSuccess) return result;
  const auto lock = Context::lock();
  auto& texts = singleton<Programs>()[*program] = {{name == nullptr || *name == 0 ? "default_program" : name, text}};
  for (int i = 0; i < count; ++i) texts.emplace(header_names[i], headers[i]);
  return result;
}

STRIDESCOPE_EXPORT int stridescope_nvrtcCompileProgram(void* program, int count, const char* const* given) {
  std::vector<const char*> options;
  if (given != nullptr && count > 0) options.assign(given, given + count);
  const auto gives_lines = [](std::string_view option) {
    return option == "-G" || option == "--device-debug" || option == "-lineinfo" || option == "--generate-line-info";
  };
  if (std::ranges::none_of(options, gives_lines)) options.push_back("-lineinfo");
  const int result = call("nvrtcCompileProgram", program, static_cast<int>(options.size()), options.data());
  if (result == kSuccess) remember_outputs(program, options);
  return result;
}

// Each of the others takes at most three integers or pointers, which travel in registers, and returns one.
#define STRIDESCOPE_FORWARD(name) \
  STRIDESCOPE_EXPORT void* stridescope_##name(void* a, void* b, void* c) { return call<void*>(#name, a, b, c); }
STRIDESCOPE_FORWARD(nvrtcAddNameExpression)
STRIDESCOPE_FORWARD(nvrtcDestroyProgram)
STRIDESCOPE_FORWARD(nvrtcGetCUBIN)
STRIDESCOPE_FORWARD(nvrtcGetCUBINSize)
STRIDESCOPE_FORWARD(nvrtcGetErrorString)
STRIDESCOPE_FORWARD(nvrtcGetLTOIR)
STRIDESCOPE_FORWARD(nvrtcGetLTOIRSize)
STRIDESCOPE_FORWARD(nvrtcGetLoweredName)
STRIDESCOPE_FORWARD(nvrtcGetNumSupportedArchs)
STRIDESCOPE_FORWARD(nvrtcGetOptiXIR)
STRIDESCOPE_FORWARD(nvrtcGetOptiXIRSize)
STRIDESCOPE_FORWARD(nvrtcGetPCHCreateStatus)
STRIDESCOPE_FORWARD(nvrtcGetPCHHeapSize)
STRIDESCOPE_FORWARD(nvrtcGetPCHHeapSizeRequired)
STRIDESCOPE_FORWARD(nvrtcGetPTX)
STRIDESCOPE_FORWARD(nvrtcGetPTXSize)
STRIDESCOPE_FORWARD(nvrtcGetProgramLog)
STRIDESCOPE_FORWARD(nvrtcGetProgramLogSize)
STRIDESCOPE_FORWARD(nvrtcGetSupportedArchs)
STRIDESCOPE_FORWARD(nvrtcSetFlowCallback)
STRIDESCOPE_FORWARD(nvrtcSetPCHHeapSize)
STRIDESCOPE_FORWARD(nvrtcVersion)

}  // namespace stridescope::cuda
