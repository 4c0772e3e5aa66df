#include "source/parse.hpp"

#include <algorithm>
#include <mutex>

#include "support/process.hpp"
#include "support/text.hpp"
#include "toolchain/installation.hpp"
#include "toolchain/sources.hpp"
#include "toolchain/tools.hpp"
#include "toolchain/traced_run.hpp"

namespace stridescope::source {
namespace fs = std::filesystem;
namespace {

using toolchain::CacheKey;
using toolchain::Words;
using toolchain::operator+;  // NOLINT(misc-unused-using-decls): the check misses operators.

// The newest that clang 19 knows.
constexpr int kNewestCapability = 90;

fs::path parser_program() { return toolchain::library_folder() / "stridescope-parser"; }

Words common_flags() {
  return Words{"-resource-dir",   STRIDESCOPE_CLANG_RESOURCES, "-ferror-limit=0", "-fno-spell-checking",
               "-Wno-everything", "-Wbool-operation",          "-Wuninitialized"};
}

// The flags that decide what the preprocessor sees, in clang's spelling and with absolute paths.
Words preprocessor_flags(const Unit& unit) {
  struct Kind {
    std::string_view flag, long_flag;
    bool is_path;
  };
  constexpr Kind kKinds[] = {{"-I", "--include-path", true},  {"-isystem", "--system-include", true},
                             {"-iquote", "-iquote", true},    {"-include", "--pre-include", false},
                             {"-D", "--define-macro", false}, {"-U", "--undefine-macro", false},
                             {"-std=", "--std", false},       {"-std=", "-std", false}};
  const Words flags = toolchain::with_options_files(unit.flags, unit.folder);
  const bool is_c = !is_cuda(unit) && toolchain::language_of(unit.file) == toolchain::Language::c;
  Words kept;
  for (auto word = flags.begin(); word != flags.end(); ++word) {
    if (word->starts_with("-fopenmp")) kept.emplace_back("-D_OPENMP=202011");
    const auto* kind = std::ranges::find_if(
        kKinds, [&](const Kind& k) { return word->starts_with(k.flag) || word->starts_with(k.long_flag); });
    if (kind == std::end(kKinds)) continue;
    std::string value = word->substr((word->starts_with(kind->flag) ? kind->flag : kind->long_flag).size());
    if (value.starts_with('=')) value.erase(0, 1);
    if (value.empty() && word + 1 != flags.end()) value = *++word;
    if (kind->flag == "-std=" && (value.find("++") == value.npos) != is_c) continue;
    const fs::path path = (fs::path(unit.folder) / value).lexically_normal();
    const bool is_file_here = kind->flag == "-include" && fs::exists(path);
    kept.push_back(std::string(kind->flag) + (kind->is_path || is_file_here ? path.string() : value));
  }
  return kept;
}

Words toolkit_flags() {
  if (toolchain::find_tool(toolchain::Tool::nvcc) == nullptr) return {};
  const fs::path root = toolchain::cuda_root();
  return {"-isystem", root / "include", "-isystem", root / "include/cccl"};
}

Words cuda_flags(const Unit& unit, int capability) {
  Words flags = unit.flags;
  const int architecture =
      std::atoi(toolchain::choose_architecture(toolchain::take_architectures(flags), capability).c_str());
  const toolchain::InstalledTool& nvcc = toolchain::require_tool(toolchain::Tool::nvcc);
  return common_flags() + toolkit_flags() +
         Words{"-x",
               "cuda",
               "--cuda-device-only",
               fmt::format("--cuda-gpu-arch=sm_{}", std::min(architecture, kNewestCapability)),
               "-nocudalib",
               "--cuda-path=" + toolchain::cuda_root().string(),
               "-fgpu-rdc",
               fmt::format("-D__CUDACC_VER_MAJOR__={}", nvcc.major),
               fmt::format("-D__CUDACC_VER_MINOR__={}", nvcc.minor),
               "-isystem",
               toolchain::data_folder() / "include",
               "-idirafter",
               toolchain::data_folder() / "parser"};
}

// `job` makes the job in a scratch folder. Gives the facts, or the precompiled header.
std::string run_parser(CacheKey key, const std::function<ParserJob(const fs::path&)>& job) {
  key.add(toolchain::file_identity(parser_program()));
  for (const char* name : {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"}) key.add(process::variable(name));
  return toolchain::cached_compilation(key, [&] {
    const TemporaryFolder scratch;
    const toolchain::Trace trace(scratch.path());
    const ParserJob made = job(scratch.path());
    // clang looks for its own parts near the working folder, on which the result would then seem to depend.
    const fs::path folder = made.follows_lines ? fs::current_path() : "/";
    const process::Command command{{parser_program()}, {{"PWD", folder}}, folder};
    std::string output = process::run_checked(trace.around(command), wire::encode(made)).out;
    toolchain::Compiled compiled{made.precompiled_file.empty() ? std::move(output) : read_file(made.precompiled_file),
                                 trace.inputs()};
    for (toolchain::Input& input : compiled.inputs) input.path = folder / input.path;
    return compiled;
  });
}

// The toolkit's headers take several times as long to read as a usual source.
std::string precompiled_prelude(const Words& flags) {
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  const std::string prelude = toolchain::data_folder() / "parser/stridescope_prelude.h";
  return run_parser(CacheKey("prelude").add(flags), [&](const fs::path& scratch) {
    return ParserJob{.unit = {.file = prelude, .flags = flags}, .precompiled_file = scratch / "prelude.pch"};
  });
}

std::optional<Facts> facts_or_nothing(const std::function<std::string()>& run) {
  try {
    return wire::decode<Facts>(run());
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

bool is_cuda(const Unit& unit) {
  const auto language = std::ranges::find(unit.flags, "-x");
  return toolchain::language_of(unit.file) == toolchain::Language::cuda || unit.file.ends_with(".cuh") ||
         (unit.flags.end() - language > 1 && language[1] == "cu");
}

std::optional<Facts> parse(const Unit& unit, int capability) {
  return facts_or_nothing([&] {
    const Words own = preprocessor_flags(unit);
    Words shared =
        is_cuda(unit) ? cuda_flags(unit, capability) : common_flags() + toolkit_flags() + toolchain::lenient_flags();
    if (!is_cuda(unit) && !toolchain::language_of(unit.file)) shared = shared + Words{"-x", "c++"};
    if (!is_cuda(unit)) shared = shared + Words{"-D__STRIDESCOPE__", "-isystem", toolchain::data_folder() / "include"};
    std::ranges::copy_if(own, std::back_inserter(shared),
                         [](const std::string& flag) { return flag.starts_with("-std="); });
    ParserJob job{{unit.file, "", own + shared, unit.texts}};
    return run_parser(CacheKey("facts").add(wire::encode(job)), [&](const fs::path& scratch) {
      if (!is_cuda(unit)) return job;
      write_file(scratch / "prelude.pch", precompiled_prelude(shared));
      job.unit.flags = job.unit.flags + Words{"-nocudainc",
                                              "-include-pch",
                                              scratch / "prelude.pch",
                                              "-Xclang",
                                              "-fno-validate-pch",
                                              "-isystem",
                                              std::string(STRIDESCOPE_CLANG_RESOURCES) + "/include/cuda_wrappers"};
      return job;
    });
  });
}

std::optional<Facts> parse(const OpenclText& program) {
  Words flags =
      common_flags() + Words{"-x", "cl", "--target=nvptx64--nvidiacl", "-cl-std=CL1.2", "-D__OPENCL_VERSION__=300"};
  std::ranges::copy_if(program.options, std::back_inserter(flags),
                       [](const std::string& option) { return !option.starts_with("-cl-nv-"); });
  const ParserJob job{{"/program.cl", "", flags, {{"/program.cl", program.text}}}, true};
  return facts_or_nothing(
      [&] { return run_parser(CacheKey("facts").add(wire::encode(job)), [&](const fs::path&) { return job; }); });
}

}  // namespace stridescope::source
