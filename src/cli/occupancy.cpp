// `stridescope occupancy`: resources and resident warps, without running anything.
#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "cli/occupancy/kernels.hpp"
#include "cli/occupancy/plot.hpp"
#include "cli/session.hpp"
#include "support/error.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace stridescope::cli {
namespace {

using analysis::BlockNeeds;
using Json = nlohmann::ordered_json;

constexpr std::uint32_t kDefaultThreads = 256;

std::uint32_t amount_of(const std::optional<std::uint64_t>& option, std::string_view name, std::uint32_t least,
                        std::uint32_t otherwise) {
  constexpr std::uint64_t kMost = 1 << 30;
  if (option && (*option < least || *option > kMost)) throw Error("{} must be from {} to {}", name, least, kMost);
  return option.value_or(otherwise);
}

std::uint32_t threads_in(const std::string& block) {
  if (block.empty()) return kDefaultThreads;
  std::uint64_t threads = 1;
  const std::string sizes = replace_all(block, "x", ",");
  for (const std::string_view size : split(sizes, ',')) {
    std::uint32_t count = 0;
    if (std::from_chars(size.begin(), size.end(), count).ptr != size.end()) count = 0;
    threads = amount_of(threads * count, "--block", 1, 0);
  }
  return threads;
}

std::string summary(const device::Gpu& gpu, const std::string& name, const BlockNeeds& needs) {
  const toolchain::Resources& resources = needs.resources;
  std::string text = fmt::format("{} on {}, in blocks of {}\n  {}", name, gpu.name, counted(needs.threads, "thread"),
                                 counted(resources.registers, "register"));
  if (resources.scalar_registers != 0) text += ", " + counted(resources.scalar_registers, "scalar register");
  text += fmt::format(", {} of shared memory", format_bytes(static_cast<double>(needs.shared_bytes())));
  if (resources.stack_bytes != 0) text += fmt::format(", {} of stack", format_bytes(resources.stack_bytes));
  if (resources.spill_store_bytes != 0) {
    text += fmt::format(", spills of {} stored and {} loaded", format_bytes(resources.spill_store_bytes),
                        format_bytes(resources.spill_load_bytes));
  }
  const analysis::Occupancy fit = analysis::occupancy(gpu, needs);
  if (const auto why = analysis::why_it_cannot_run(gpu, needs)) {
    text += fmt::format("\n  It cannot run: {}.\n", *why);
  } else {
    text += fmt::format("\n  Occupancy {}%: {} and {} of {} warps on each SM{}.\n", format_number(fit.percent),
                        counted(fit.blocks_per_sm, "block"), fit.warps_per_sm, gpu.sm.warps,
                        fit.warps_per_sm == gpu.sm.warps ? "" : fmt::format(", limited by {}", name_of(fit.limit)));
  }
  if (const auto step = analysis::next_step(gpu, needs)) text += fmt::format("  {}.\n", step->text);
  return text;
}

Json json_of(const device::Gpu& gpu, const KernelResources& kernel, const BlockNeeds& needs) {
  const analysis::Occupancy fit = analysis::occupancy(gpu, needs);
  Json json = {{"name", kernel.name},
               {"symbol", kernel.symbol},
               {"threads", needs.threads},
               {"registers", needs.resources.registers},
               {"scalar_registers", needs.resources.scalar_registers},
               {"shared_bytes", needs.shared_bytes()},
               {"stack_bytes", needs.resources.stack_bytes},
               {"spill_store_bytes", needs.resources.spill_store_bytes},
               {"spill_load_bytes", needs.resources.spill_load_bytes},
               {"blocks_per_sm", fit.blocks_per_sm},
               {"warps_per_sm", fit.warps_per_sm},
               {"occupancy_pct", fit.percent},
               {"limit", name_of(fit.limit)}};
  if (kernel.compiler_waves_per_simd != 0) json["compiler_waves_per_simd"] = kernel.compiler_waves_per_simd;
  if (const auto step = analysis::next_step(gpu, needs)) json["next_step"] = step->text;
  for (const Curve& curve : curves_of(gpu, needs)) {
    for (const Curve::Step& step : curve.steps) {
      json["curves"][curve.key].push_back({{"from", step.from}, {"to", step.to}, {"warps", step.warps}});
    }
  }
  return json;
}

class Occupancy : public Command {
 public:
  Syntax syntax() override {
    return {.options = {{"--device", &device_, "NAME|FILE.toml", "The GPU (default h100)"},
                        {"--set", &overrides_, "FIELD=VALUE", "Override a field of the device"},
                        {"--kernel", &wanted_, "NAME", "Only the kernels whose names hold this"},
                        {"--block", &block_, "X[,Y[,Z]]", "The threads of a block (default 256)"},
                        {"--registers", &registers_, "N", "Registers a thread, in place of the compiler's figure"},
                        {"--shared", &shared_, "BYTES", "Shared memory a block, besides the kernel's own"},
                        {"--json", &json_, "FILE", "Write the figures and the curves as JSON"}},
            .compiler_words = &words_};
  }

  int run() override {
    check_output("--json", json_);
    const device::Gpu gpu = select_gpu();
    const std::vector<KernelResources> kernels = select_kernels(gpu);
    std::FILE* const terminal = json_ == "-" ? stderr : stdout;
    Json json = {{"device", gpu.name}, {"kernels", Json::array()}};
    for (const KernelResources& kernel : kernels) {
      BlockNeeds needs{kernel.resources, threads_in(block_), amount_of(shared_, "--shared", 0, 0)};
      needs.resources.registers = amount_of(registers_, "--registers", 1, needs.resources.registers);
      std::string text = summary(gpu, kernel.name, needs);
      if (kernels.size() == 1) {
        for (const Curve& curve : curves_of(gpu, needs)) {
          if (std::ranges::any_of(curve.steps, &Curve::Step::warps)) text += "\n" + plot(gpu, curve);
        }
      }
      fmt::print(terminal, "{}{}", printable(text), kernels.size() == 1 ? "" : "\n");
      if (!json_.empty()) json["kernels"].push_back(json_of(gpu, kernel, needs));
    }
    if (kernels.size() > 1) fmt::print(terminal, "Choose one with --kernel to see its plots.\n");
    if (!json_.empty()) write_output(json_, json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
    return 0;
  }

 private:
  device::Gpu select_gpu() const {
    const device::Selection selection =
        device_catalog().select(device_.empty() ? Words{} : Words{device_}, overrides_, device::Kind::gpu);
    if (selection.cpu_named) throw Error("{} is a CPU, and only a GPU has occupancy", selection.cpu.name);
    device::Fields fields(selection.gpu.description);
    return device::read_gpu(fields);
  }

  std::vector<KernelResources> select_kernels(const device::Gpu& gpu) const {
    if (words_.empty()) {
      if (!registers_) throw Error("name a file, or give --registers; see `stridescope occupancy --help`");
      return {{"A kernel"}};
    }
    std::vector<KernelResources> kernels = kernels_in(words_, gpu);
    const auto is_exact = [&](const KernelResources& kernel) {
      return kernel.name == wanted_ || kernel.symbol == wanted_;
    };
    const bool has_exact = std::ranges::any_of(kernels, is_exact);
    std::erase_if(kernels, [&](const KernelResources& kernel) {
      return has_exact ? !is_exact(kernel) : kernel.name.find(wanted_) == std::string::npos;
    });
    if (kernels.empty()) throw Error("{} has no kernel named like {}", words_.front(), wanted_);
    return kernels;
  }

  std::string device_, wanted_, block_, json_;
  Words words_, overrides_;
  std::optional<std::uint64_t> registers_, shared_;
};

}  // namespace

extern const CommandInfo kOccupancy = {
    "occupancy", "[FILE] [OPTIONS] [COMPILER FLAGS]", "Show kernels' resources and resident warps, without running",
    []() -> std::unique_ptr<Command> { return std::make_unique<Occupancy>(); },
    "FILE is a .cu, .cl or .ptx source, or a program or library that holds PTX.\n\n"
    "  stridescope occupancy solver.cu --kernel update --block 128\n"
    "  stridescope occupancy --registers 72 --block 256 --shared 16384 --device mi250x"};

}  // namespace stridescope::cli
