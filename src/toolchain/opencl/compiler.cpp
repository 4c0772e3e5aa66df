#include "toolchain/opencl/compiler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>

#include "support/bits.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "toolchain/cache.hpp"
#include "toolchain/installation.hpp"
#include "toolchain/tools.hpp"

namespace stridescope::toolchain {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;
using Flags = std::vector<std::string>;

constexpr std::array kExtensions = {
    "cl_khr_byte_addressable_store"sv,    "cl_khr_fp64"sv,
    "cl_khr_global_int32_base_atomics"sv, "cl_khr_global_int32_extended_atomics"sv,
    "cl_khr_local_int32_base_atomics"sv,  "cl_khr_local_int32_extended_atomics"sv,
    "cl_khr_int64_base_atomics"sv,        "cl_khr_int64_extended_atomics"sv,
};
constexpr std::array kFeatures = {
    "__opencl_c_fp64"sv,
    "__opencl_c_int64"sv,
    "__opencl_c_atomic_order_acq_rel"sv,
    "__opencl_c_atomic_order_seq_cst"sv,
    "__opencl_c_atomic_scope_device"sv,
};

void append(Flags& flags, const Flags& more) { flags.insert(flags.end(), more.begin(), more.end()); }
bool has_option(const OpenclUnit& unit, std::string_view option) { return std::ranges::count(unit.options, option); }

// An instruction set: how to ask clang for it, and the libraries that define its built-in functions, in link order.
struct BackEnd {
  Flags flags;
  std::vector<fs::path> libraries;
};

BackEnd ptx_back_end(std::string_view target) {
  constexpr std::array kKnown = {"sm_70"sv, "sm_75"sv, "sm_80"sv, "sm_86"sv, "sm_89"sv};
  const std::string_view processor = std::ranges::count(kKnown, target) != 0 ? target : "sm_90";
  return {{"--target=nvptx64--nvidiacl", fmt::format("-march={}", processor), "--cuda-feature=+ptx80"}, {}};
}

BackEnd with_ptx_libraries(BackEnd back_end) {
  back_end.libraries = {data_folder() / "opencl/builtins-nvptx.bc"};
  const InstalledTool* ptxas = find_tool(Tool::ptxas);
  const fs::path libdevice =
      ptxas != nullptr ? fs::canonical(ptxas->path).parent_path() / "../nvvm/libdevice/libdevice.10.bc" : "";
  if (fs::exists(libdevice)) {
    back_end.libraries.push_back(data_folder() / "opencl/libdevice-math.bc");
    back_end.libraries.push_back(libdevice);
  }
  back_end.libraries.emplace_back(STRIDESCOPE_LIBCLC "/nvptx64--nvidiacl.bc");
  return back_end;
}

BackEnd amdgpu_back_end(std::string_view target) {
  return {{"--target=amdgcn-amd-amdhsa", fmt::format("-mcpu={}", target), "-nogpulib"},
          {data_folder() / "opencl/builtins-amdgpu.bc", STRIDESCOPE_LIBCLC "/amdgcn--amdhsa.bc"}};
}

Flags language_flags(const Flags& options) {
  // With GNU's meaning, a function declared `inline` has a definition even where it is not inlined.
  Flags flags = {"-x",
                 "cl",
                 "-cl-std=CL1.2",
                 "-cl-kernel-arg-info",
                 "-fgnu89-inline",
                 "-fno-color-diagnostics",
                 "-Wbool-operation",
                 "-Wno-error=bool-operation",
                 "-Wuninitialized",
                 "-Wno-error=uninitialized",
                 "-D__OPENCL_VERSION__=300",
                 "-D__opencl_c_atomic_scope_device=1",
                 "-Xclang",
                 fmt::format("-cl-ext=-all,+cl_clang_storage_class_specifiers,+{},+{}", fmt::join(kExtensions, ",+"),
                             fmt::join(kFeatures, ",+"))};
  std::ranges::copy_if(options, std::back_inserter(flags),
                       [](const std::string& option) { return !option.starts_with("-cl-nv-"); });
  // clang heeds OpenCL's own option only for AMD.
  if (std::ranges::count(options, "-cl-denorms-are-zero") != 0) {
    append(flags, {"-Xclang", "-fdenormal-fp-math-f32=preserve-sign"});
  }
  return flags;
}

// Fuller debug information would make ptxas compile for a debugger, with other registers.
Flags optimisation_flags(bool optimise) {
  return {optimise ? "-O3" : "-O0", "-fno-vectorize",           "-fno-slp-vectorize",
          "-gline-directives-only", "-fno-dwarf-directory-asm", "-fdebug-compilation-dir=.",
          "-Qunused-arguments"};
}

struct Result {
  std::string output, log;
};

Result run_clang(Flags flags, const std::string& input) {
  flags.insert(flags.begin(), require_tool(Tool::clang).path);
  append(flags, {"-fno-crash-diagnostics", "-", "-o", "-"});
  process::Output output = process::run({.arguments = std::move(flags)}, input);
  if (output.status != 0) throw OpenclBuildError(output.err);
  return {std::move(output.out), std::move(output.err)};
}

Result cached(const CacheKey& key, const std::function<Result()>& make) {
  const std::string entry = cached_text(key, [&] {
    const Result result = make();
    return replace_all(result.log, "\0"sv, " ") + '\0' + result.output;
  });
  const std::size_t end = entry.find('\0');
  return {entry.substr(end + 1), entry.substr(0, end)};
}

Result compile_to_bitcode(const OpenclUnit& unit, const BackEnd& back_end) {
  Flags flags = back_end.flags;
  append(flags, language_flags(unit.options));
  append(flags, optimisation_flags(!has_option(unit, "-cl-opt-disable")));
  append(flags, {"-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes"});
  const CacheKey key = CacheKey("opencl-object").add(require_tool(Tool::clang).identity).add(flags).add(unit.text);
  return cached(key, [&] { return run_clang(flags, unit.text); });
}

// The first unit goes from source to assembly in one process, whose plugin links the others.
Result compile_to_assembly(std::span<const OpenclUnit> units, const BackEnd& back_end, const Flags& extra) {
  const OpenclUnit& first = units.front();
  const fs::path plugin = library_folder() / "libstridescope-opencl-plugin.so";
  Flags flags = back_end.flags;
  append(flags, language_flags(first.options));
  append(flags, optimisation_flags(!has_option(first, "-cl-opt-disable")));
  append(flags, extra);
  append(flags, {"-S", "-fplugin=" + plugin.string(), "-fpass-plugin=" + plugin.string()});

  CacheKey key("opencl");
  key.add(require_tool(Tool::clang).identity).add(file_identity(plugin)).add(flags);
  for (const fs::path& library : back_end.libraries) {
    key.add(file_identity(library));
    append(flags, {"-mllvm", "-stridescope-library=" + library.string()});
  }
  for (const OpenclUnit& unit : units) key.add(unit.text).add(unit.options);

  return cached(key, [&] {
    const TemporaryFolder folder;
    for (std::size_t i = 1; i < units.size(); ++i) {
      const fs::path object = folder.path() / fmt::format("{}.bc", i);
      write_file(object, compile_to_bitcode(units[i], back_end).output);
      append(flags, {"-mllvm", "-stridescope-object=" + object.string()});
    }
    return run_clang(flags, first.text);
  });
}

std::string paste_headers(const std::string& name, const std::string& text, const Flags& options,
                          const std::map<std::string, std::string>& headers) {
  const TemporaryFolder folder;
  for (const auto& [header_name, header] : headers) {
    const fs::path relative = fs::path(header_name).lexically_normal();
    if (relative.is_absolute() || !relative.has_filename() || *relative.begin() == "..") {
      throw OpenclBuildError(fmt::format("error: the header name '{}' is not a plain relative path\n", header_name));
    }
    fs::create_directories((folder.path() / relative).parent_path());
    write_file(folder.path() / relative, header);
  }
  Flags flags = ptx_back_end("").flags;
  flags.push_back("-I" + folder.path().string());
  append(flags, language_flags(options));
  append(flags, {"-E", "-frewrite-includes", "-fuse-line-directives", "-w"});
  const auto renamed = [&](std::string_view output) {
    return replace_all(replace_all(output, "<stdin>", name), folder.path().string() + "/", "");
  };
  try {
    // What comes before the mark is clang's own header, which every compilation includes anyway.
    constexpr std::string_view kMark = "/* start of the program */";
    const std::string pasted = run_clang(flags, fmt::format("{}{}", kMark, text)).output;
    return renamed("#line 1 \"<stdin>\"\n" + pasted.substr(pasted.find(kMark) + kMark.size()));
  } catch (const OpenclBuildError& error) {
    throw OpenclBuildError(renamed(error.what()));
  }
}

bool includes_a_header(std::string_view text) {
  return std::ranges::any_of(split_lines(text), [](std::string_view line) {
    return line.find("include", line.find('#')) != std::string_view::npos;
  });
}

// LLVM 19 puts labels that only a debugger would use in the middle of call instructions, where ptxas rejects them. It
// also puts "./" before relative file names, and escapes a quotation mark in them as ptxas does not.
std::string tidied(std::string_view ptx) {
  std::string text;
  for (const std::string_view line : split_lines(ptx)) {
    if (line.starts_with("$L__tmp")) continue;
    text.append(line.starts_with("\t.file") ? replace_all(replace_all(line, "\\\"", "\\042"), "\"./", "\"") : line)
        .push_back('\n');
  }
  return text;
}

// clang leaves the directive out, and ptxas limits the kernel's registers by it.
void declare_required_size(const OpenclKernel& kernel, std::string& ptx) {
  const std::size_t entry = ptx.rfind(fmt::format(".entry {}(", kernel.name));
  if (kernel.required_size[0] == 0 || entry == std::string::npos) return;
  ptx.insert(ptx.find(')', entry) + 1, fmt::format("\n.reqntid {}", fmt::join(kernel.required_size, ", ")));
}

// Reads remarks such as "k.cl:1:1: remark:     VGPRs: 12 [-Rpass-analysis=kernel-resource-usage]".
std::map<std::string, std::map<std::string, std::uint32_t>> read_remarks(std::string_view log) {
  constexpr std::string_view kRemark = "remark: ";
  std::map<std::string, std::map<std::string, std::uint32_t>> figures;
  std::string function;
  for (std::string_view line : split_lines(log)) {
    const std::size_t start = line.find(kRemark), end = line.rfind(" [-Rpass-analysis=");
    if (start == std::string_view::npos || end == std::string_view::npos) continue;
    line = line.substr(0, end).substr(start + kRemark.size());
    const std::size_t colon = line.rfind(": ");
    if (colon == std::string_view::npos) continue;
    const std::string_view label = trim(line.substr(0, colon)), value = line.substr(colon + 2);
    if (label.ends_with("Function Name")) {
      function = value;
    } else {
      const std::string key(trim(label.substr(label.rfind(':') + 1)));
      std::from_chars(value.begin(), value.end(), figures[function][key]);
    }
  }
  return figures;
}

}  // namespace

OpenclUnit make_opencl_unit(const std::string& name, std::string_view text, std::vector<std::string> options,
                            const std::map<std::string, std::string>& headers) {
  const std::string quoted = replace_all(replace_all(replace_all(name, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n");
  const std::string plain = fmt::format("{}\n", without_byte_order_mark(text));
  std::string named = includes_a_header(plain) ? paste_headers(quoted, plain, options, headers)
                                               : fmt::format("#line 1 \"{}\"\n{}", quoted, plain);
  std::erase_if(options, [](const std::string& option) { return option.starts_with("-I"); });
  return {std::move(named), std::move(options)};
}

std::string check_opencl_unit(const OpenclUnit& unit, std::string_view target) {
  return compile_to_bitcode(unit, ptx_back_end(target)).log;
}

OpenclBuild build_opencl(std::span<const OpenclUnit> units, std::string_view target) {
  // As NVIDIA's compiler does, take the cheaper division and square root that OpenCL's accuracy allows.
  Flags accuracy;
  if (std::ranges::none_of(
          units, [](const OpenclUnit& unit) { return has_option(unit, "-cl-fp32-correctly-rounded-divide-sqrt"); })) {
    accuracy = {"-mllvm", "-nvptx-prec-divf32=1", "-mllvm", "-nvptx-prec-sqrtf32=0"};
  }
  const Result result = compile_to_assembly(units, with_ptx_libraries(ptx_back_end(target)), accuracy);
  OpenclBuild build = {tidied(result.output), result.log, read_signatures(result.output)};
  for (const OpenclKernel& kernel : build.kernels) declare_required_size(kernel, build.ptx);
  return build;
}

std::map<std::string, AmdgpuKernel> amdgpu_resources(std::span<const OpenclUnit> units, std::string_view target) {
  const Flags remarks = {"-Rpass-analysis=kernel-resource-usage", "-fno-caret-diagnostics"};
  std::map<std::string, AmdgpuKernel> kernels;
  for (auto& [name, figures] : read_remarks(compile_to_assembly(units, amdgpu_back_end(target), remarks).log)) {
    // Accumulation registers follow the vector ones in the same file, from a multiple of four.
    const std::uint32_t vector = figures["VGPRs"], accumulation = figures["AGPRs"];
    const std::uint32_t spilled = figures["VGPRs Spill"] * 4;
    const Resources resources = {
        .registers = accumulation == 0 ? vector : static_cast<std::uint32_t>(round_up(vector, 4)) + accumulation,
        .scalar_registers = figures["SGPRs"],
        .shared_bytes = figures["LDS Size [bytes/block]"],
        .stack_bytes = figures["ScratchSize [bytes/lane]"],
        .spill_store_bytes = spilled,
        .spill_load_bytes = spilled};
    kernels[name] = {resources, figures["Occupancy [waves/SIMD]"]};
  }
  return kernels;
}

std::span<const std::string_view> opencl_extensions() { return kExtensions; }
std::span<const std::string_view> opencl_features() { return kFeatures; }

}  // namespace stridescope::toolchain
