// Has Mesa's Vulkan driver compile a shader for a card that is not there. The process ends next, so only the device is
// destroyed.
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <cstdio>

#include "shaders/compiler/interface.hpp"
#include "support/error.hpp"

namespace stridescope::shaders {
namespace {

constexpr std::uint32_t kPushConstantBytes = 256, kColourTargets = 8, kAttributeBytes = 16;
constexpr VkPipelineCreateFlags kCapture =
    VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR | VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR;

void check(VkResult result, std::string_view what) {
  if (result < 0) throw Error("Mesa's Vulkan driver could not {} (VkResult {})", what, static_cast<int>(result));
}

template <class T>
std::uint32_t count_of(const std::vector<T>& list) {
  return static_cast<std::uint32_t>(list.size());
}

// Vulkan's lists are asked for twice: for their length, and then for their content.
template <class T, class Ask>
std::vector<T> listed(VkStructureType type, const Ask& ask) {
  std::uint32_t count = 0;
  check(ask(&count, nullptr), "describe the shader");
  std::vector<T> list(count, T{.sType = type});
  check(ask(&count, list.data()), "describe the shader");
  return list;
}

VkShaderStageFlagBits bit_of(Stage stage) {
  return stage == Stage::vertex     ? VK_SHADER_STAGE_VERTEX_BIT
         : stage == Stage::fragment ? VK_SHADER_STAGE_FRAGMENT_BIT
                                    : VK_SHADER_STAGE_COMPUTE_BIT;
}

class Driver {
 public:
  Driver() {
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
    const VkInstanceCreateInfo about{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    VkInstance instance = nullptr;
    check(vkCreateInstance(&about, nullptr, &instance), "start");
    VkPhysicalDevice card = nullptr;
    std::uint32_t count = 1;
    check(vkEnumeratePhysicalDevices(instance, &count, &card), "offer this card");
    if (count == 0) throw Error("Mesa's Vulkan driver does not offer this card");
    VkPhysicalDeviceDriverProperties driver{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
    VkPhysicalDeviceProperties2 properties{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &driver};
    vkGetPhysicalDeviceProperties2(card, &properties);
    name = fmt::format("{}'s {} driver", driver.driverInfo, driver.driverName);

    VkPhysicalDeviceDynamicRenderingFeatures rendering{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DYNAMIC_RENDERING_FEATURES,
                                                       nullptr, VK_TRUE};
    const VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR executables{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR, &rendering, VK_TRUE};
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue{
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &priority};
    const char* const extension = VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME;
    const VkDeviceCreateInfo request{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                     .pNext = &executables,
                                     .queueCreateInfoCount = 1,
                                     .pQueueCreateInfos = &queue,
                                     .enabledExtensionCount = 1,
                                     .ppEnabledExtensionNames = &extension};
    check(vkCreateDevice(card, &request, nullptr, &device_), "open the card");
  }

  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  // The driver then saves the shaders that it compiles for itself, which would take most of the next process's time.
  ~Driver() { vkDestroyDevice(device_, nullptr); }

  VkPipeline pipeline(const Spirv& code, const Interface& interface) const {
    const VkPipelineShaderStageCreateInfo own = stage(code, interface.stage, interface.entry.c_str());
    if (interface.stage != Stage::compute) return graphics_pipeline(own, interface);
    const VkComputePipelineCreateInfo request{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                              .flags = kCapture,
                                              .stage = own,
                                              .layout = layout(interface)};
    VkPipeline made = nullptr;
    check(vkCreateComputePipelines(device_, nullptr, 1, &request, nullptr, &made), "compile the shader");
    return made;
  }

  void describe(VkPipeline pipeline, CompiledShader& shader) const {
    const VkPipelineInfoKHR whole{.sType = VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR, .pipeline = pipeline};
    const auto parts = listed<VkPipelineExecutablePropertiesKHR>(
        VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_PROPERTIES_KHR,
        [&](auto* count, VkPipelineExecutablePropertiesKHR* list) {
          return function<PFN_vkGetPipelineExecutablePropertiesKHR>("vkGetPipelineExecutablePropertiesKHR")(
              device_, &whole, count, list);
        });
    const auto own =
        std::ranges::find_if(parts, [&](const auto& part) { return (part.stages & bit_of(shader.stage)) != 0; });
    if (own == parts.end()) throw Error("the shader has no effect, so the driver drops it");
    const VkPipelineExecutableInfoKHR part{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, nullptr, pipeline,
                                           static_cast<std::uint32_t>(own - parts.begin())};
    const auto statistics = listed<VkPipelineExecutableStatisticKHR>(
        VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR, [&](auto* count, VkPipelineExecutableStatisticKHR* list) {
          return function<PFN_vkGetPipelineExecutableStatisticsKHR>("vkGetPipelineExecutableStatisticsKHR")(
              device_, &part, count, list);
        });
    const auto figure = [&](std::string_view label) {
      const auto found = std::ranges::find_if(statistics, [&](const auto& one) { return one.name == label; });
      if (found == statistics.end()) throw Error("{} gives no figure for {}", name, label);
      return static_cast<std::uint32_t>(found->value.u64);
    };
    shader.statistics = {own->subgroupSize,       figure("Subgroups per SIMD"), figure("VGPRs"),   figure("SGPRs"),
                         figure("Spilled VGPRs"), figure("Scratch size"),       figure("LDS size")};

    using Listing = VkPipelineExecutableInternalRepresentationKHR;
    const auto ask = [&](std::uint32_t* count, Listing* list) {
      return function<PFN_vkGetPipelineExecutableInternalRepresentationsKHR>(
          "vkGetPipelineExecutableInternalRepresentationsKHR")(device_, &part, count, list);
    };
    std::vector<Listing> listings =
        listed<Listing>(VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR, ask);
    const auto assembly =
        std::ranges::find_if(listings, [](const Listing& one) { return one.name == std::string_view("Assembly"); });
    if (assembly == listings.end()) throw Error("{} does not list its machine code", name);
    shader.assembly.resize(assembly->dataSize);
    assembly->pData = shader.assembly.data();
    std::uint32_t count = count_of(listings);
    check(ask(&count, listings.data()), "list the machine code");
  }

  std::string name;

 private:
  template <class Function>
  Function function(const char* symbol) const {
    return reinterpret_cast<Function>(vkGetDeviceProcAddr(device_, symbol));
  }

  VkPipelineShaderStageCreateInfo stage(const Spirv& code, Stage kind, const char* entry) const {
    const VkShaderModuleCreateInfo request{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = code.size() * sizeof code[0],
                                           .pCode = code.data()};
    VkPipelineShaderStageCreateInfo made{
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = bit_of(kind), .pName = entry};
    check(vkCreateShaderModule(device_, &request, nullptr, &made.module), "take the shader");
    return made;
  }

  VkPipelineLayout layout(const Interface& interface) const {
    std::vector<VkDescriptorSetLayout> sets(interface.sets.empty() ? 0 : interface.sets.rbegin()->first + 1);
    for (std::uint32_t set = 0; set < sets.size(); ++set) {
      std::vector<VkDescriptorSetLayoutBinding> bindings;
      if (interface.sets.contains(set)) {
        for (const auto& [number, binding] : interface.sets.at(set)) bindings.push_back(binding);
      }
      const VkDescriptorSetLayoutCreateInfo request{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                    .bindingCount = count_of(bindings),
                                                    .pBindings = bindings.data()};
      check(vkCreateDescriptorSetLayout(device_, &request, nullptr, &sets[set]), "lay out the resources");
    }
    const VkPushConstantRange constants{VK_SHADER_STAGE_ALL, 0, kPushConstantBytes};
    const VkPipelineLayoutCreateInfo request{
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, count_of(sets), sets.data(), 1, &constants};
    VkPipelineLayout made = nullptr;
    check(vkCreatePipelineLayout(device_, &request, nullptr, &made), "lay out the resources");
    return made;
  }

  // Triangles from one vertex buffer, with one sample and no blending, to 8-bit or integer colour targets.
  VkPipeline graphics_pipeline(const VkPipelineShaderStageCreateInfo& own, const Interface& interface) const {
    const bool is_vertex = interface.stage == Stage::vertex;
    const VkPipelineShaderStageCreateInfo stages[] = {
        own, stage(partner_of(interface.stage), is_vertex ? Stage::fragment : Stage::vertex, "main")};
    const std::map<std::uint32_t, VkFormat> one_vector = {{0, VK_FORMAT_R32G32B32A32_SFLOAT}};
    std::vector<VkVertexInputAttributeDescription> attributes;
    for (const auto& [location, format] : is_vertex ? interface.inputs : one_vector)
      attributes.push_back({location, 0, format, kAttributeBytes * count_of(attributes)});
    std::vector<VkFormat> targets;
    for (const auto& [location, format] : is_vertex ? one_vector : interface.outputs) {
      if (location >= kColourTargets)
        throw Error("the shader writes colour target {}, and the driver has {}", location, kColourTargets);
      targets.resize(location + 1);
      targets.back() = (format - VK_FORMAT_R32_SFLOAT) % 3 == 0 ? VK_FORMAT_R8G8B8A8_UNORM : format;
    }
    const VkVertexInputBindingDescription buffer{0, kAttributeBytes * count_of(attributes)};
    const VkPipelineVertexInputStateCreateInfo input{VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO,
                                                     nullptr,
                                                     0,
                                                     1,
                                                     &buffer,
                                                     count_of(attributes),
                                                     attributes.data()};
    const VkPipelineInputAssemblyStateCreateInfo assembly{
        .sType = VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
        .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST};
    const VkPipelineViewportStateCreateInfo viewport{
        .sType = VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, .viewportCount = 1, .scissorCount = 1};
    const VkPipelineRasterizationStateCreateInfo raster{
        .sType = VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO, .lineWidth = 1};
    const VkPipelineMultisampleStateCreateInfo samples{
        .sType = VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO,
        .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT};
    const VkPipelineDepthStencilStateCreateInfo depth{.sType =
                                                          VK_STRUCTURE_TYPE_PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO};
    const std::vector<VkPipelineColorBlendAttachmentState> writes(targets.size(), {.colorWriteMask = 0xf});
    const VkPipelineColorBlendStateCreateInfo blend{.sType = VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
                                                    .attachmentCount = count_of(writes),
                                                    .pAttachments = writes.data()};
    const std::vector<VkDynamicState> later = {VK_DYNAMIC_STATE_VIEWPORT, VK_DYNAMIC_STATE_SCISSOR};
    const VkPipelineDynamicStateCreateInfo dynamic{VK_STRUCTURE_TYPE_PIPELINE_DYNAMIC_STATE_CREATE_INFO, nullptr, 0,
                                                   count_of(later), later.data()};
    const VkPipelineRenderingCreateInfo rendering{VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO,
                                                  nullptr,
                                                  0,
                                                  count_of(targets),
                                                  targets.data(),
                                                  VK_FORMAT_D32_SFLOAT};
    const VkGraphicsPipelineCreateInfo request{VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
                                               &rendering,
                                               kCapture,
                                               2,
                                               stages,
                                               &input,
                                               &assembly,
                                               nullptr,
                                               &viewport,
                                               &raster,
                                               &samples,
                                               &depth,
                                               &blend,
                                               &dynamic,
                                               layout(interface)};
    VkPipeline made = nullptr;
    check(vkCreateGraphicsPipelines(device_, nullptr, 1, &request, nullptr, &made), "compile the shader");
    return made;
  }

  VkDevice device_ = nullptr;
};

}  // namespace

CompiledShader compile_in_driver(const Spirv& code, const Job& job) {
  const Interface interface = read_interface(code, job);
  std::fputs(kInDriver, stderr);
  const Driver driver;
  CompiledShader shader{interface.stage, interface.entry, interface.threads, driver.name};
  driver.describe(driver.pipeline(code, interface), shader);
  return shader;
}

}  // namespace stridescope::shaders
