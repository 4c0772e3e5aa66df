#include "cli/occupancy/kernels.hpp"

#include <filesystem>
#include <memory>

#include "analysis/gpu/registers/kernel_registers.hpp"
#include "source/names.hpp"
#include "source/units.hpp"
#include "support/elf.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/names.hpp"
#include "support/text.hpp"
#include "toolchain/compile.hpp"
#include "toolchain/nvidia/fat_binary.hpp"
#include "toolchain/nvidia/machine_code.hpp"
#include "toolchain/opencl/compiler.hpp"
#include "toolchain/opencl/options.hpp"

namespace stridescope::cli {
namespace {

using device::Gpu;
using Kernels = std::vector<KernelResources>;

int capability_of(const Gpu& gpu) { return static_cast<int>(gpu.compute_major * 10 + gpu.compute_minor); }

void add_ptx(std::string_view ptx, std::span<const std::string> options, const Gpu& gpu, Kernels& kernels) {
  const auto text = std::make_shared<const std::string>(ptx);
  for (const auto& [symbol, resources] : toolchain::resources_of({ptx, gpu.target, options})) {
    const auto use = [text, kernel = symbol, target = gpu.target, flags = std::vector(options.begin(), options.end())] {
      return analysis::allocated_registers({*text, target, flags, kernel});
    };
    kernels.push_back({short_name(symbol), symbol, resources, 0, use});
  }
}

void add_opencl(const std::string& file, std::span<const std::string> flags, const Gpu& gpu, Kernels& kernels,
                source::Reader& reader) {
  const toolchain::OpenclUnit unit =
      toolchain::make_opencl_unit(file, read_file(file), toolchain::parse_opencl_options({flags.begin(), flags.end()}));
  reader.add_kernel({.where = {file}, .texts = {{file, ""}}, .opencl_units = {{unit.text, unit.options}}});
  if (gpu.vendor == device::Vendor::nvidia) {
    return add_ptx(toolchain::build_opencl({&unit, 1}, gpu.target).ptx, {}, gpu, kernels);
  }
  for (const auto& [name, kernel] : toolchain::amdgpu_resources({&unit, 1}, gpu.target)) {
    const auto use = [unit, symbol = name, target = gpu.target] {
      return analysis::virtual_registers(toolchain::build_opencl({&unit, 1}, target).ptx, symbol);
    };
    kernels.push_back({name, name, kernel.resources, kernel.waves_per_simd, use});
  }
}

// The section holds a fat binary for each source file, padded with zeros.
void add_binary(const std::string& file, const Gpu& gpu, Kernels& kernels) {
  constexpr std::size_t kHeaderBytes = 16;
  for (const char* name : {".nv_fatbin", "__nv_relfatbin"}) {
    const std::string section = elf_section(file, name).value_or("");
    for (std::string_view rest = section; rest.size() >= kHeaderBytes;) {
      if (!toolchain::is_fat_binary(rest)) {
        rest.remove_prefix(1);
        continue;
      }
      const std::string_view image = rest.substr(0, std::max(toolchain::image_at(rest.data()).size(), kHeaderBytes));
      if (const auto ptx = toolchain::ptx_in_fat_binary(image, capability_of(gpu))) {
        add_ptx(ptx->text, ptx->ptxas_options, gpu, kernels);
      }
      rest.remove_prefix(image.size());
    }
  }
  if (kernels.empty()) {
    throw Error("{} holds no kernel as PTX that {} can run; give its source, or build it with -arch={}", file, gpu.name,
                gpu.target);
  }
}

}  // namespace

Kernels kernels_in(const std::vector<std::string>& words, const Gpu& gpu) {
  const std::string& file = words.front();
  if (!std::filesystem::is_regular_file(file)) throw Error("{}: no such file", file);
  const std::string ending = lower_case(std::filesystem::path(file).extension().string());
  const std::span flags = std::span(words).subspan(1);
  const auto reader = std::make_shared<source::Reader>(capability_of(gpu));
  Kernels kernels;
  if (ending == ".cl") {
    add_opencl(file, flags, gpu, kernels, *reader);
  } else if (gpu.vendor != device::Vendor::nvidia) {
    throw Error("for {}, give an OpenCL source, or --registers and --shared", gpu.name);
  } else if (ending == ".cu") {
    reader->add_program(source::units_of(toolchain::Sources(words)), true);
    const toolchain::Ptx ptx = toolchain::compile_to_ptx(toolchain::Sources(words), capability_of(gpu));
    add_ptx(ptx.text, ptx.ptxas_options, gpu, kernels);
  } else if (ending == ".ptx") {
    add_ptx(without_byte_order_mark(read_file(file)), flags, gpu, kernels);
  } else if (!flags.empty()) {
    throw Error("{} is already built, so {} has no meaning", file, flags.front());
  } else {
    reader->add_binary(file);
    add_binary(file, gpu, kernels);
  }
  if (kernels.empty()) throw Error("{} has no kernel; a template needs an instance", file);
  for (KernelResources& kernel : kernels) {
    kernel.register_use = [reader, unnamed = std::move(kernel.register_use)] {
      profile::RegisterUse use = unnamed();
      source::name_held_values(*reader, use);
      return use;
    };
  }
  return kernels;
}

}  // namespace stridescope::cli
