#include "shaders/compiler/interface.hpp"

#include <fmt/format.h>
#include <spirv_cross_c.h>

#include <algorithm>
#include <span>
#include <spirv-tools/libspirv.hpp>

#include "support/error.hpp"

namespace stridescope::shaders {
namespace {

constexpr std::uint32_t kLocations = 32, kMostSets = 32;
constexpr std::uint32_t kUnsizedArray = 1024;  // Its length does not change the code.

Stage stage_of(SpvExecutionModel model) {
  return model == SpvExecutionModelVertex      ? Stage::vertex
         : model == SpvExecutionModelFragment  ? Stage::fragment
         : model == SpvExecutionModelGLCompute ? Stage::compute
                                               : Stage::unknown;
}

const spvc_entry_point& choose_entry(spvc_compiler compiler, const Job& job) {
  const spvc_entry_point* first = nullptr;
  std::size_t count = 0;
  spvc_compiler_get_entry_points(compiler, &first, &count);
  std::vector<const spvc_entry_point*> matches;
  std::vector<std::string> names;
  for (const spvc_entry_point& entry : std::span(first, count)) {
    names.emplace_back(entry.name);
    if ((job.entry.empty() || job.entry == entry.name) &&
        (job.stage == Stage::unknown || job.stage == stage_of(entry.execution_model)))
      matches.push_back(&entry);
  }
  if (matches.size() != 1)
    throw Error("{} has the entry points {}; choose one with --entry and --stage", job.file, fmt::join(names, ", "));
  if (stage_of(matches.front()->execution_model) == Stage::unknown)
    throw Error("{} is not a vertex, fragment or compute shader", job.file);
  return *matches.front();
}

std::uint32_t elements_of(spvc_type type) {
  std::uint32_t elements = 1;
  for (unsigned i = 0; i < spvc_type_get_num_array_dimensions(type); ++i) {
    const SpvId length = spvc_type_get_array_dimension(type, i);
    elements *= length != 0 && spvc_type_array_dimension_is_literal(type, i) != 0 ? length : kUnsizedArray;
  }
  return elements;
}

// Unpacked, with as many 32-bit components as the variable has.
VkFormat format_of(spvc_type type) {
  constexpr int kFormatsOfOneSize = VK_FORMAT_R32G32_UINT - VK_FORMAT_R32_UINT;
  const spvc_basetype base = spvc_type_get_basetype(type);
  const VkFormat single = base == SPVC_BASETYPE_UINT32  ? VK_FORMAT_R32_UINT
                          : base == SPVC_BASETYPE_INT32 ? VK_FORMAT_R32_SINT
                                                        : VK_FORMAT_R32_SFLOAT;
  return static_cast<VkFormat>(
      single + kFormatsOfOneSize * (static_cast<int>(std::clamp(spvc_type_get_vector_size(type), 1U, 4U)) - 1));
}

}  // namespace

Interface read_interface(const Spirv& code, const Job& job) {
  spvc_context context = nullptr;
  spvc_parsed_ir parsed = nullptr;
  spvc_compiler compiler = nullptr;
  spvc_resources resources = nullptr;
  const auto check = [&](spvc_result result) {
    if (result != SPVC_SUCCESS) throw Error("{}: {}", job.file, spvc_context_get_last_error_string(context));
  };
  check(spvc_context_create(&context));
  check(spvc_context_parse_spirv(context, code.data(), code.size(), &parsed));
  check(spvc_context_create_compiler(context, SPVC_BACKEND_NONE, parsed, SPVC_CAPTURE_MODE_TAKE_OWNERSHIP, &compiler));
  const spvc_entry_point& entry = choose_entry(compiler, job);
  check(spvc_compiler_set_entry_point(compiler, entry.name, entry.execution_model));
  check(spvc_compiler_create_shader_resources(compiler, &resources));
  const auto listed = [&](spvc_resource_type kind) {
    const spvc_reflected_resource* first = nullptr;
    std::size_t count = 0;
    check(spvc_resources_get_resource_list_for_type(resources, kind, &first, &count));
    return std::span(first, count);
  };

  Interface interface{stage_of(entry.execution_model), entry.name};
  if (interface.stage == Stage::compute) {
    spvc_specialization_constant sizes[3] = {};
    spvc_compiler_get_work_group_size_specialization_constants(compiler, &sizes[0], &sizes[1], &sizes[2]);
    interface.threads = 1;
    for (unsigned i = 0; i < 3; ++i) {
      interface.threads *=
          sizes[i].id != 0
              ? spvc_constant_get_scalar_u32(spvc_compiler_get_constant_handle(compiler, sizes[i].id), 0, 0)
              : spvc_compiler_get_execution_mode_argument_by_index(compiler, SpvExecutionModeLocalSize, i);
    }
  }
  for (const auto& [kind, descriptor, of_buffer] :
       {std::tuple{SPVC_RESOURCE_TYPE_UNIFORM_BUFFER, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, VK_DESCRIPTOR_TYPE_MAX_ENUM},
        {SPVC_RESOURCE_TYPE_STORAGE_BUFFER, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, VK_DESCRIPTOR_TYPE_MAX_ENUM},
        {SPVC_RESOURCE_TYPE_SUBPASS_INPUT, VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT, VK_DESCRIPTOR_TYPE_MAX_ENUM},
        {SPVC_RESOURCE_TYPE_ACCELERATION_STRUCTURE, VK_DESCRIPTOR_TYPE_ACCELERATION_STRUCTURE_KHR,
         VK_DESCRIPTOR_TYPE_MAX_ENUM},
        {SPVC_RESOURCE_TYPE_STORAGE_IMAGE, VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER},
        {SPVC_RESOURCE_TYPE_SAMPLED_IMAGE, VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
         VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER},
        {SPVC_RESOURCE_TYPE_SEPARATE_IMAGE, VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER},
        {SPVC_RESOURCE_TYPE_SEPARATE_SAMPLERS, VK_DESCRIPTOR_TYPE_SAMPLER, VK_DESCRIPTOR_TYPE_MAX_ENUM}}) {
    for (const spvc_reflected_resource& resource : listed(kind)) {
      const spvc_type type = spvc_compiler_get_type_handle(compiler, resource.type_id);
      const bool is_texel_buffer =
          of_buffer != VK_DESCRIPTOR_TYPE_MAX_ENUM && spvc_type_get_image_dimension(type) == SpvDimBuffer;
      const std::uint32_t set = spvc_compiler_get_decoration(compiler, resource.id, SpvDecorationDescriptorSet);
      const std::uint32_t binding = spvc_compiler_get_decoration(compiler, resource.id, SpvDecorationBinding);
      if (set >= kMostSets) throw Error("{} uses descriptor set {}, and the driver has {}", job.file, set, kMostSets);
      const auto [known, is_new] = interface.sets[set].try_emplace(
          binding, VkDescriptorSetLayoutBinding{binding, is_texel_buffer ? of_buffer : descriptor, elements_of(type),
                                                VK_SHADER_STAGE_ALL});
      // Direct3D's compiler may give a texture and its sampler one binding.
      if (!is_new && descriptor == VK_DESCRIPTOR_TYPE_SAMPLER)
        known->second.descriptorType = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER;
    }
  }
  for (const auto& [kind, formats] : {std::pair{SPVC_RESOURCE_TYPE_STAGE_INPUT, &interface.inputs},
                                      {SPVC_RESOURCE_TYPE_STAGE_OUTPUT, &interface.outputs}}) {
    for (const spvc_reflected_resource& resource : listed(kind)) {
      const spvc_type type = spvc_compiler_get_type_handle(compiler, resource.type_id);
      const std::uint32_t first = spvc_compiler_get_decoration(compiler, resource.id, SpvDecorationLocation);
      const std::uint32_t end = first + elements_of(type) * spvc_type_get_columns(type);
      if (end > kLocations)
        throw Error("{}: {} lies beyond the {} locations that the driver has", job.file, resource.name, kLocations);
      for (std::uint32_t location = first; location < end; ++location) (*formats)[location] = format_of(type);
    }
  }
  return interface;
}

Spirv partner_of(Stage stage) {
  const bool writes = stage == Stage::fragment;
  std::string names, decorations, variables, body;
  for (std::uint32_t i = 0; i < kLocations; ++i) {
    names += fmt::format(" %v{}", i);
    decorations += fmt::format("OpDecorate %v{0} Location {0}\n", i);
    variables += fmt::format("%v{0} = OpVariable %{1} {1}\n", i, writes ? "Output" : "Input");
    body += writes ? fmt::format("%s{0} = OpFMul %vec %s{1} %s0\nOpStore %v{1} %s{0}\n", i + 1, i)
                   : fmt::format("%l{1} = OpLoad %vec %v{1}\n%s{0} = OpFAdd %vec %s{1} %l{1}\n", i + 1, i);
  }
  const std::string text = fmt::format(
      "OpCapability Shader\nOpMemoryModel Logical GLSL450\nOpEntryPoint {} %main \"main\" %in %out{}\n{}{}"
      "%void = OpTypeVoid\n%function = OpTypeFunction %void\n%float = OpTypeFloat 32\n%vec = OpTypeVector %float 4\n"
      "%Input = OpTypePointer Input %vec\n%Output = OpTypePointer Output %vec\n"
      "%in = OpVariable %Input Input\n%out = OpVariable %Output Output\n{}"
      "%main = OpFunction %void None %function\n%start = OpLabel\n%s0 = OpLoad %vec %in\n{}OpStore %out %s{}\n"
      "OpReturn\nOpFunctionEnd\n",
      writes ? "Vertex" : "Fragment", names,
      writes ? "OpDecorate %in Location 0\nOpDecorate %out BuiltIn Position\n"
             : "OpExecutionMode %main OriginUpperLeft\nOpDecorate %in BuiltIn FragCoord\nOpDecorate %out Location 0\n",
      decorations, variables, body, kLocations);
  Spirv code;
  spvtools::SpirvTools(SPV_ENV_VULKAN_1_0).Assemble(text, &code);
  return code;
}

}  // namespace stridescope::shaders
