// What the files of this folder share and front ends need not see.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/gpu/cost/cost_model.hpp"
#include "device/gpu.hpp"
#include "profile/recorder.hpp"
#include "replay/gpu/replayer.hpp"
#include "runtime/context.hpp"
#include "runtime/host_names.hpp"
#include "runtime/module.hpp"
#include "toolchain/nvidia/machine_code.hpp"

namespace stridescope::runtime {

class KernelHistory;
class Launcher;

struct Context::State {
  explicit State(profile::RunOptions run_options);

  profile::RunOptions options;
  device::Gpu gpu;
  engine::DeviceMemory memory;
  analysis::CostModel cost_model;
  replay::GpuReplayer replayer{gpu, cost_model};
  std::shared_ptr<Launcher> launcher;  // Made by the first launch.
  HostNames host_names;
  std::uint64_t matching_launches = 0;  // Of the kernels that the user chose.
  std::set<std::string> notes, failures;
  std::function<void(profile::Profile&)> edit_record;
  std::unique_ptr<profile::Recorder> recorder;  // Null in a process that stridescope did not start.
};

struct Module::State {
  State(ModuleSource module_source, Context& context);
  Function* function(std::string_view symbol);
  engine::CompiledArithmetic compiled_arithmetic(std::uint32_t unit, const std::string& kernel);

  std::shared_ptr<const toolchain::MachineCode> latest_code;  // Kept, since the cost model asks for it next.
  ModuleSource source;                                        // Without its PTX, which the engine's module holds.
  engine::Module code;
  std::map<std::string, std::unique_ptr<Function>, std::less<>> functions;
};

struct Function::State {
  const analysis::CompiledKernel& compiled();
  const std::vector<analysis::ArgumentName>& argument_names();

  Module::State* module = nullptr;
  const engine::Kernel* kernel = nullptr;
  std::string name;
  bool chosen = true;  // By --kernel.
  bool has_shown_code = false;
  std::shared_ptr<KernelHistory> history;
  std::optional<analysis::CompiledKernel> compiled_kernel;
  std::optional<std::vector<analysis::ArgumentName>> names;
  std::shared_ptr<const source::KernelSource> source;
  std::optional<profile::RegisterUse> register_use;
};

}  // namespace stridescope::runtime
