// `stridescope occupancy`: resources and resident warps, without running anything.
#include <algorithm>
#include <charconv>

#include "cli/occupancy/plot.hpp"
#include "cli/occupancy/saved.hpp"
#include "cli/occupancy/shaders.hpp"
#include "cli/occupancy/text.hpp"
#include "cli/session.hpp"
#include "report/sarif.hpp"
#include "support/error.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace stridescope::cli {
namespace {

constexpr std::uint32_t kDefaultThreads = 256;
// In a larger module each kernel's life ranges take a run of nvdisasm.
constexpr std::size_t kMostKernelsByLine = 8;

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

// Those with findings first, then by the time that more waves could save, then the fullest.
void rank(std::vector<Assessment>& shaders) {
  std::ranges::stable_sort(shaders, std::ranges::greater(), [](const Assessment& one) {
    return std::tuple(!one.findings.empty(), one.idle_share, -one.fit.percent, one.needs.resources.registers);
  });
}

class Occupancy : public Command {
 public:
  Syntax syntax() override {
    return {.options = {{"--device", &device_, "NAME|FILE.toml", "The GPU (default h100)"},
                        {"--set", &overrides_, "FIELD=VALUE", "Override a field of the device"},
                        {"--kernel", &wanted_, "NAME", "Only the kernels or shaders whose names hold this"},
                        {"--block", &block_, "X[,Y[,Z]]", "The threads of a kernel's block (default 256)"},
                        {"--registers", &registers_, "N", "Registers a thread, in place of the compiler's figure"},
                        {"--shared", &shared_, "BYTES", "Shared memory a block, besides the kernel's own"},
                        {"--stage", &shader_.stage, "vertex|fragment|compute", "Of a shader whose name does not tell"},
                        {"--entry", &shader_.entry, "NAME", "A shader's entry point (default main)"},
                        {"--language", &shader_.language, "glsl|hlsl", "Of a shader whose name does not tell"},
                        {"--json", &json_, "FILE", "Write the figures and the curves as JSON"},
                        {"--sarif", &sarif_, "FILE", "Write the findings as SARIF 2.1.0"},
                        {"--fail-on", &fail_on_, "error|warning", "Exit 1 if there is a finding this severe"}},
            .compiler_words = &words_};
  }

  int run() override {
    check_output("--json", json_);
    check_output("--sarif", sarif_);
    if (!json_.empty() && json_ == sarif_) throw Error("--sarif {}: another output goes to the same file", sarif_);
    const profile::Severity mildest = fail_on_.empty() ? profile::Severity::error : parse_fail_on(fail_on_);
    const device::Gpu gpu = select_gpu();
    std::vector<KernelResources> kernels = select_kernels(gpu);
    const bool by_line = kernels.size() == 1 || (kernels.size() <= kMostKernelsByLine && !(json_ + sarif_).empty());
    std::vector<Assessment> results;
    profile::Profile found{.gpu_device = gpu.name, .failures = failures_};
    for (KernelResources& kernel : kernels) {
      const bool is_shader = kernel.shader.has_value();
      analysis::BlockNeeds needs{kernel.resources, is_shader ? kernel.shader->threads : threads_in(block_),
                                 amount_of(shared_, "--shared", 0, 0)};
      needs.resources.registers = amount_of(registers_, "--registers", 1, needs.resources.registers);
      results.push_back(assess(gpu, std::move(kernel), needs, by_line || is_shader));
      std::ranges::copy(results.back().findings, std::back_inserter(found.findings));
    }
    if (!results.empty() && results.front().kernel.shader) rank(results);

    fmt::print(json_ == "-" || sarif_ == "-" ? stderr : stdout, "{}", printable(text_of(gpu, results)));
    for (const std::string& failure : failures_) fmt::print(stderr, "stridescope: {}\n", printable(failure));
    if (!json_.empty()) write_output(json_, occupancy_json(gpu, results, failures_));
    if (!sarif_.empty()) {
      found.run.folder = std::filesystem::current_path();
      found.run.command = words_.empty() ? "" : shell_quoted(words_.front());
      found.kernels.reserve(results.size());
      for (const Assessment& result : results) found.kernels.push_back({result.kernel.name, result.kernel.name});
      write_output(sarif_, report::to_sarif(found));
    }
    if (!failures_.empty()) return kFailureStatus;
    return !fail_on_.empty() &&
           std::ranges::any_of(found.findings, [&](const auto& finding) { return finding.severity <= mildest; });
  }

 private:
  device::Gpu select_gpu() const {
    const device::Selection selection =
        device_catalog().select(device_.empty() ? Words{} : Words{device_}, overrides_, device::Kind::gpu);
    if (selection.cpu_named) throw Error("{} is a CPU, and only a GPU has occupancy", selection.cpu.name);
    device::Fields fields(selection.gpu.description);
    return device::read_gpu(fields);
  }

  std::vector<KernelResources> compile(const device::Gpu& gpu) {
    const auto is_shader = [&](const std::string& word) {
      return !word.starts_with('-') && names_shaders(word, shader_);
    };
    const bool starts_with_flag = words_.front().starts_with('-');
    if (starts_with_flag ? !is_shader(words_.back()) : !is_shader(words_.front())) {
      if (!(shader_.entry + shader_.language).empty())
        throw Error("--entry and --language are for shaders; choose a kernel with --kernel");
      return kernels_in(words_, gpu);
    }
    if (!block_.empty()) throw Error("a shader states its own work-group, so --block has no meaning");
    Shaders shaders = shaders_in(words_, shader_, gpu);
    failures_ = std::move(shaders.failures);
    skipped_ = shaders.skipped.size();
    return std::move(shaders.compiled);
  }

  std::vector<KernelResources> select_kernels(const device::Gpu& gpu) {
    if (words_.empty()) {
      if (!registers_) throw Error("name a file, or give --registers; see `stridescope occupancy --help`");
      return {{"A kernel"}};
    }
    std::vector<KernelResources> kernels = compile(gpu);
    const auto is_exact = [&](const KernelResources& kernel) {
      return kernel.name == wanted_ || kernel.symbol == wanted_;
    };
    const bool has_exact = std::ranges::any_of(kernels, is_exact);
    std::erase_if(kernels, [&](const KernelResources& kernel) {
      return has_exact ? !is_exact(kernel) : kernel.name.find(wanted_) == std::string::npos;
    });
    if (kernels.empty() && failures_.empty()) throw Error("{} has no kernel named like {}", words_.front(), wanted_);
    return kernels;
  }

  std::string text_of(const device::Gpu& gpu, const std::vector<Assessment>& results) const {
    std::string text;
    if (results.size() == 1) {
      const Assessment& only = results.front();
      text = summary(gpu, only) + (only.registers ? register_listing(*only.registers) : "");
      for (const Curve& curve : curves_of(gpu, only.needs)) {
        if (std::ranges::any_of(curve.steps, &Curve::Step::warps)) text += "\n" + plot(gpu, curve);
        if (only.kernel.shader && only.kernel.shader->stage != shaders::Stage::compute)
          break;  // It has only registers.
      }
    } else if (!results.empty() && results.front().kernel.shader) {
      text = shader_table(gpu, results);
    } else if (!results.empty()) {
      for (const Assessment& result : results) text += summary(gpu, result) + '\n';
      text += "Choose one with --kernel to see its lines and plots.\n";
    }
    return skipped_ == 0 ? text
                         : text + fmt::format("Left out: {} of other stages than vertex, fragment and compute.\n",
                                              counted(static_cast<double>(skipped_), "shader"));
  }

  std::string device_, wanted_, block_, json_, sarif_, fail_on_;
  ShaderOptions shader_;
  Words words_, overrides_, failures_;
  std::size_t skipped_ = 0;
  std::optional<std::uint64_t> registers_, shared_;
};

}  // namespace

extern const CommandInfo kOccupancy = {
    "occupancy", "[FILE|FOLDER] [OPTIONS] [COMPILER FLAGS]",
    "Show kernels' and shaders' resources and resident warps, without running",
    []() -> std::unique_ptr<Command> { return std::make_unique<Occupancy>(); },
    "FILE is a .cu, .cl or .ptx source, a program or library that holds PTX, or a shader in GLSL, HLSL or SPIR-V.\n"
    "A FOLDER is searched for shaders. Shaders need an AMD graphics card as the device.\n\n"
    "  stridescope occupancy solver.cu --kernel update --block 128\n"
    "  stridescope occupancy blur.frag -DTAPS=16 --device rx6900xt\n"
    "  stridescope occupancy --registers 72 --block 256 --shared 16384 --device mi250x"};

}  // namespace stridescope::cli
