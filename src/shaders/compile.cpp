#include "shaders/compile.hpp"

#include <algorithm>
#include <cstring>

#include "source/wire.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "toolchain/installation.hpp"
#include "toolchain/traced_run.hpp"

namespace stridescope::shaders {
namespace fs = std::filesystem;
namespace {

constexpr std::pair<std::string_view, Stage> kStageWords[] = {
    {"vertex", Stage::vertex}, {"fragment", Stage::fragment}, {"compute", Stage::compute}, {"vert", Stage::vertex},
    {"frag", Stage::fragment}, {"comp", Stage::compute},      {"vs", Stage::vertex},       {"fs", Stage::fragment},
    {"ps", Stage::fragment},   {"pixel", Stage::fragment},    {"vsh", Stage::vertex},      {"fsh", Stage::fragment},
    {"cs", Stage::compute}};
constexpr std::string_view kOtherStages[] = {"geom",  "tesc",  "tese",  "mesh", "task", "rgen",
                                             "rchit", "rahit", "rmiss", "rint", "rcall"};

// Mesa's names for LLVM's.
constexpr std::pair<std::string_view, std::string_view> kFamilies[] = {
    {"gfx803", "polaris10"}, {"gfx900", "vega10"},  {"gfx906", "vega20"},  {"gfx1010", "navi10"}, {"gfx1012", "navi14"},
    {"gfx1030", "navi21"},   {"gfx1031", "navi22"}, {"gfx1032", "navi23"}, {"gfx1033", "vangogh"}};

std::string_view family_of(const device::Gpu& gpu) {
  const auto* found = std::ranges::find(kFamilies, gpu.target, [](const auto& family) { return family.first; });
  return found != std::end(kFamilies) ? found->second : "";
}

Stage stage_named(std::string_view word) {
  const auto* found = std::ranges::find(kStageWords, word, [](const auto& entry) { return entry.first; });
  return found != std::end(kStageWords) ? found->second : Stage::unknown;
}

std::string ending_of(const fs::path& file) { return lower_case(file.extension().string()).erase(0, 1); }

// The word that may name the stage.
std::string stage_word(const fs::path& file) {
  const std::string ending = ending_of(file), stem = lower_case(file.stem().string());
  return ending == "glsl" || ending == "hlsl" || ending == "spv" ? stem.substr(stem.find_last_of("._-") + 1) : ending;
}

}  // namespace

std::optional<Job> job_for(const fs::path& file) {
  const std::string ending = ending_of(file);
  if (ending == "spv") return Job{file, Language::spirv};
  const Stage stage = ending == "cs" ? Stage::unknown : stage_named(stage_word(file));  // That ending is C#'s.
  if (stage == Stage::unknown && ending != "glsl" && ending != "hlsl") return std::nullopt;
  return Job{file, ending == "hlsl" ? Language::hlsl : Language::glsl, stage};
}

bool is_other_stage(const fs::path& file) {
  const std::string word = stage_word(file);
  return std::ranges::count(kOtherStages, word) > 0 && (word == ending_of(file) || word == ending_of(file.stem()));
}

std::string_view name_of(Stage stage) {
  return std::ranges::find(kStageWords, stage, [](const auto& entry) { return entry.second; })->first;
}

Stage parse_stage(std::string_view word) {
  const Stage stage = stage_named(lower_case(word));
  if (stage == Stage::unknown) throw Error("--stage takes vertex, fragment or compute, and not `{}`", word);
  return stage;
}

fs::path compiler_program() { return toolchain::library_folder() / "stridescope-shader-compiler"; }

fs::path driver_manifest() {
  std::error_code missing;
  for (const char* folder : {"/usr/local/share/vulkan/icd.d", "/usr/share/vulkan/icd.d"}) {
    for (const fs::directory_entry& file : fs::directory_iterator(folder, missing)) {
      const std::string name = file.path().filename();
      if (name.starts_with("radeon_icd") && name.find("i686") == name.npos) return file.path();
    }
  }
  return {};
}

void require_compiler(const device::Gpu& gpu) {
  constexpr std::string_view kOthers = "give --device rx6900xt (32 lanes) or --device rx580 (64 lanes)";
  if (gpu.vendor != device::Vendor::amd) {
    throw Error("NVIDIA's shader compiler is part of its driver and needs a card, so there are no figures for {}; {}",
                gpu.name, kOthers);
  }
  if (family_of(gpu).empty())
    throw Error("{} ({}) is no graphics card that Mesa compiles for; {}", gpu.name, gpu.target, kOthers);
  if (!fs::exists(compiler_program()))
    throw Error("this stridescope was built without its shader compiler; see `stridescope doctor`");
  if (driver_manifest().empty())
    throw Error("found no Vulkan driver for AMD: install it with `sudo apt install mesa-vulkan-drivers`");
}

CompiledShader compile(const Job& job, const device::Gpu& gpu) {
  if (job.stage == Stage::unknown && job.language != Language::spirv)
    throw Error("the name {} does not tell its stage; give --stage", job.file);
  // The driver keeps its own shaders there, in a file that does not name the card.
  const TemporaryFolder scratch;
  const fs::path cache = toolchain::cache_folder(),
                 driver_cache =
                     cache.empty() ? scratch.path() : cache / fmt::format("mesa-{}-{}", family_of(gpu), gpu.warp_width);
  fs::create_directory(driver_cache);
  const process::Command command{{compiler_program()},
                                 {{"VK_ICD_FILENAMES", driver_manifest()},
                                  {"VK_DRIVER_FILES", driver_manifest()},
                                  {"VK_LOADER_LAYERS_DISABLE", "~all~"},
                                  {"RADV_FORCE_FAMILY", std::string(family_of(gpu))},
                                  {"RADV_PERFTEST", gpu.warp_width == 32 ? "cswave32,pswave32,gewave32" : ""},
                                  {"RADV_DEBUG", ""},
                                  {"ACO_DEBUG", ""},
                                  {"XDG_CACHE_HOME", driver_cache},
                                  {"MESA_SHADER_CACHE_DISABLE", "true"}}};
  const std::string input = source::wire::encode(job);
  toolchain::CacheKey key("shader");
  key.add(toolchain::file_identity(compiler_program())).add(source::wire::encode(command.environment)).add(input);
  return source::wire::decode<CompiledShader>(
      toolchain::cached_compilation(key.add(toolchain::file_identity(driver_manifest())), [&] {
        constexpr int kFirstSignalStatus = 128;
        const toolchain::Trace trace(scratch.path());
        process::Output output = process::run(trace.around(command), input);
        if (output.status > kFirstSignalStatus) {
          const std::size_t mark = output.err.find(kInDriver);
          throw Error(
              "{} crashed on {} ({}){}", mark != std::string::npos ? "Mesa's Vulkan driver" : "the shader compiler",
              job.file, strsignal(output.status - kFirstSignalStatus),
              replace_all(output.err, kInDriver, "").empty() ? "" : ":\n" + replace_all(output.err, kInDriver, ""));
        }
        if (output.status != 0)
          throw Error("{}{}", output.out.starts_with(job.file) ? "" : job.file + ": ",
                      output.out.empty() ? output.err : output.out);
        toolchain::Compiled compiled{std::move(output.out), trace.inputs()};
        std::erase_if(compiled.inputs,
                      [&](const toolchain::Input& read) { return read.path.starts_with(driver_cache.native()); });
        return compiled;
      }));
}

}  // namespace stridescope::shaders
