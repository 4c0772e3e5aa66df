#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <cstring>
#include <list>
#include <spirv-tools/libspirv.hpp>

#include "shaders/compiler/spirv.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace stridescope::shaders {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLargestShader = 16 << 20, kDeepestInclude = 200;

std::string source_text(const fs::path& file) {
  return replace_all(without_byte_order_mark(read_file(file, kLargestShader)), "\r\n", "\n") + '\n';
}

class Includer : public glslang::TShader::Includer {
 public:
  explicit Includer(const Job& job) : job_(job) {}

  IncludeResult* includeLocal(const char* name, const char* includer, std::size_t depth) override {
    if (depth > kDeepestInclude) throw Error("{}: includes nest more than {} deep", includer, kDeepestInclude);
    return open(fs::path(includer).parent_path() / name);
  }
  IncludeResult* includeSystem(const char* name, const char* /*includer*/, std::size_t /*depth*/) override {
    for (const std::string& folder : job_.include_folders) {
      if (IncludeResult* found = open(fs::path(folder) / name)) return found;
    }
    return nullptr;
  }
  void releaseInclude(IncludeResult* /*result*/) override {}

 private:
  IncludeResult* open(const fs::path& file) {
    if (!fs::is_regular_file(file)) return nullptr;
    const std::string& text = texts_.emplace_back(source_text(file));
    return &results_.emplace_back(file.lexically_normal().string(), text.data(), text.size(), nullptr);
  }

  const Job& job_;
  std::list<std::string> texts_;
  std::list<IncludeResult> results_;
};

// glslang writes "ERROR: file:12: message", and then a count.
std::string as_diagnostics(std::string_view log, const std::string& file) {
  std::string text;
  for (std::string_view line : split_lines(log)) {
    const bool is_summary = line.find("compilation terminated") != line.npos || line.ends_with("No code generated.");
    if (trim(line).empty() || is_summary || line.starts_with("WARNING: ")) continue;
    if (line.starts_with("ERROR: ")) line.remove_prefix(std::strlen("ERROR: "));
    text += fmt::format("\n{}", trim(line));
  }
  return fmt::format("{} does not compile:{}", file, text);
}

std::string preamble_of(const Job& job) {
  std::string preamble = job.language == Language::glsl ? "#extension GL_GOOGLE_include_directive : enable\n" : "";
  for (std::string define : job.defines) {
    const std::size_t equals = define.find('=');
    preamble += fmt::format("#define {}\n", equals == define.npos ? define + " 1" : define.replace(equals, 1, " "));
  }
  return preamble;
}

Translation from_source(const Job& job) {
  const bool is_hlsl = job.language == Language::hlsl;
  const EShLanguage stage = job.stage == Stage::vertex     ? EShLangVertex
                            : job.stage == Stage::fragment ? EShLangFragment
                                                           : EShLangCompute;
  const std::string text = source_text(job.file), preamble = preamble_of(job),
                    entry = job.entry.empty() ? "main" : job.entry;
  const char *const strings = text.c_str(), *const names = job.file.c_str();
  const auto length = static_cast<int>(text.size());
  glslang::InitializeProcess();
  glslang::TShader shader(stage);
  shader.setStringsWithLengthsAndNames(&strings, &length, &names, 1);
  shader.setPreamble(preamble.c_str());
  shader.setEntryPoint(entry.c_str());
  shader.setEnvInput(is_hlsl ? glslang::EShSourceHlsl : glslang::EShSourceGlsl, stage, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_2);
  shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_5);
  // For shaders that were written for OpenGL or Direct3D, whose kinds of resource each count from 0.
  if (!is_hlsl) shader.setEnvInputVulkanRulesRelaxed();
  shader.setAutoMapBindings(true);
  shader.setAutoMapLocations(true);
  for (unsigned kind = 0; is_hlsl && kind < glslang::EResCount; ++kind)
    shader.setShiftBinding(static_cast<glslang::TResourceType>(kind), 128 * kind);

  const auto messages = static_cast<EShMessages>(
      EShMsgSpvRules | EShMsgVulkanRules | (is_hlsl ? EShMsgReadHlsl | EShMsgHlslOffsets | EShMsgHlslLegalization : 0));
  Includer includer(job);
  if (!shader.parse(GetDefaultResources(), 450, false, messages, includer))
    throw Error("{}", as_diagnostics(shader.getInfoLog(), job.file));
  glslang::TProgram program;
  program.addShader(&shader);
  const bool is_linked = program.link(messages);
  if (std::string_view(program.getInfoLog()).find("Entry point not found") != std::string_view::npos) {
    throw Error("{} has no function {}; name the entry point with --entry", job.file, entry);
  }
  if (!is_linked || !program.mapIO()) throw Error("{}", as_diagnostics(program.getInfoLog(), job.file));

  Translation translation;
  glslang::SpvOptions options;
  options.disableOptimizer = !is_hlsl;  // HLSL gives valid SPIR-V only once it is optimised.
  glslang::GlslangToSpv(*program.getIntermediate(stage), translation.code, &options);
  options.disableOptimizer = options.generateDebugInfo = true;
  program.getIntermediate(stage)->setSourceFile(names);
  glslang::GlslangToSpv(*program.getIntermediate(stage), translation.with_names, &options);
  return translation;
}

Translation from_binary(const Job& job) {
  const std::string bytes = read_file(job.file, kLargestShader);
  if (bytes.empty() || bytes.size() % sizeof(std::uint32_t) != 0)
    throw Error("{} is not valid SPIR-V: it is no whole number of words", job.file);
  Spirv code(bytes.size() / sizeof(std::uint32_t));
  std::memcpy(code.data(), bytes.data(), bytes.size());
  if (code.front() == __builtin_bswap32(0x07230203)) {
    for (std::uint32_t& word : code) word = __builtin_bswap32(word);
  }
  return {code, code};
}

}  // namespace

Translation translate(const Job& job) {
  Translation translation = job.language == Language::spirv ? from_binary(job) : from_source(job);
  spvtools::SpirvTools validator(SPV_ENV_VULKAN_1_3);
  std::string complaint;
  validator.SetMessageConsumer(
      [&](spv_message_level_t, const char*, const spv_position_t&, const char* message) { complaint += message; });
  spvtools::ValidatorOptions options;
  options.SetScalarBlockLayout(true);
  options.SetAllowLocalSizeId(true);
  if (!validator.Validate(translation.code.data(), translation.code.size(), options))
    throw Error("{} is not valid SPIR-V: {}", job.file, trim(complaint));
  return translation;
}

}  // namespace stridescope::shaders
