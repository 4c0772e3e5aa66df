#include "cli/launcher/lone_kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <limits>

#include "device/gpu.hpp"
#include "runtime/context.hpp"
#include "runtime/state.hpp"
#include "support/files.hpp"
#include "support/names.hpp"
#include "support/text.hpp"
#include "toolchain/compile.hpp"
#include "toolchain/opencl/options.hpp"

namespace stridescope::cli::launcher {
namespace {

constexpr std::size_t kLargestSource = 1 << 30;

namespace fs = std::filesystem;
using Words = Request::Words;

constexpr int kDefaultCapability = 90;

const device::Gpu& gpu() { return runtime::Context::get().gpu(); }

// The kernel with that name or symbol, else the only one whose name holds it. Returns its index.
std::size_t choose(const Request& request, const Words& symbols) {
  Words names;
  std::vector<std::size_t> exact, partial;
  const std::string wanted = replace_all(request.kernel, " ", "");
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    const std::string name = replace_all(names.emplace_back(short_name(symbols[i])), " ", "");
    if (name == wanted || symbols[i] == wanted) exact.push_back(i);
    if (name.find(wanted) != std::string::npos) partial.push_back(i);
  }
  const std::vector<std::size_t>& found = exact.empty() ? partial : exact;
  if (found.size() == 1) return found.front();
  if (symbols.empty()) {
    if (!request.file.ends_with(".cu")) throw Error("{} has no kernel", request.file);
    throw Error("{} has no kernel; for a CUDA template, name an instance, as in --kernel 'scale<float>'", request.file);
  }
  throw Error("choose one kernel of {} with --kernel: {}", request.file,
              fmt::join(exact.size() > 1 ? symbols : names, ", "));
}

// One to three numbers, filled up with `rest`.
opencl::Sizes read_sizes(std::string_view option, const std::string& text, std::size_t rest,
                         unsigned* dimensions = nullptr) {
  opencl::Sizes sizes{rest, rest, rest};
  if (text.empty()) return sizes;
  try {
    const std::vector<std::uint64_t> given = parse_sizes(text);
    if (given.size() > 3) throw Error("there are at most three dimensions");
    if (std::ranges::min(given) < rest) throw Error("a size cannot be 0");
    std::ranges::copy(given, sizes.begin());
    if (dimensions != nullptr) *dimensions = std::max(*dimensions, static_cast<unsigned>(given.size()));
    return sizes;
  } catch (const Error& error) {
    throw Error("{} {}: {}", option, text, error.what());
  }
}

Dim3 read_dim3(std::string_view option, const std::string& text, unsigned* dimensions = nullptr) {
  const opencl::Sizes sizes = read_sizes(option, text, 1, dimensions);
  if (std::ranges::max(sizes) > std::numeric_limits<std::uint32_t>::max()) {
    throw Error("{} {} is beyond any device", option, text);
  }
  return {static_cast<std::uint32_t>(sizes[0]), static_cast<std::uint32_t>(sizes[1]),
          static_cast<std::uint32_t>(sizes[2])};
}

class OpenclKernel : public LoneKernel {
 public:
  explicit OpenclKernel(const Request& request) : request_(request), executable_(sources(request)) {
    fmt::print(stderr, "{}", printable(executable_.log()));
    Words names;
    for (const toolchain::OpenclKernel& kernel : executable_.kernels()) names.push_back(kernel.name);
    kernel_ = &executable_.kernels()[choose(request, names)];
  }

  runtime::Function& function() override { return executable_.function(*kernel_); }
  Signature signature() override { return opencl_signature(*kernel_); }
  runtime::LaunchRequest prepare(std::span<const opencl::ArgumentValue> values) override {
    return launch_.emplace(function(), *kernel_, range(), values).request();
  }

 private:
  static opencl::Sources sources(const Request& request) {
    const fs::path path = fs::absolute(request.file).lexically_normal();
    const std::string text = read_file(request.file, kLargestSource);
    Words flags = request.flags;
    flags.insert(flags.begin(), "-I" + path.parent_path().string());
    return {{toolchain::make_opencl_unit(path, text, toolchain::parse_opencl_options(flags))}, {{path, text}}};
  }

  opencl::NdRange range() const {
    if (!request_.shared.empty()) throw Error("--shared is for CUDA; give a __local argument as local:COUNT");
    opencl::NdRange range;
    if (request_.grid.empty() && request_.block.empty() && !request_.global.empty()) {
      range.global = read_sizes("--global", request_.global, 1, &range.dimensions);
      if (!request_.local.empty()) range.local = read_sizes("--local", request_.local, 1, &range.dimensions);
    } else if (request_.global.empty() && request_.local.empty() && !request_.block.empty()) {
      const Dim3 grid = read_dim3("--grid", request_.grid, &range.dimensions);
      const Dim3 block = read_dim3("--block", request_.block, &range.dimensions);
      range.local = {block.x, block.y, block.z};
      range.global = {std::size_t{grid.x} * block.x, std::size_t{grid.y} * block.y, std::size_t{grid.z} * block.z};
    } else {
      throw Error("give the size of the launch with --global and --local, or with --grid and --block");
    }
    range.offset = read_sizes("--offset", request_.offset, 0, &range.dimensions);
    return range;
  }

  const Request& request_;
  opencl::Executable executable_;
  const toolchain::OpenclKernel* kernel_ = nullptr;
  std::optional<opencl::RangeLaunch> launch_;
};

class CudaKernel : public LoneKernel {
 public:
  CudaKernel(const Request& request, std::string ptx, Words ptxas_options)
      : request_(request), ptx_(std::move(ptx)), module_({.ptx = {ptx_}, .ptxas_options = std::move(ptxas_options)}) {
    const Words symbols = module_.kernel_symbols();
    function_ = module_.function(symbols[choose(request, symbols)]);
  }

  runtime::Function& function() override { return *function_; }

  // A mangled symbol has the types without their typedefs. Failing that, the source may have them, and the PTX does.
  Signature signature() override {
    const engine::Kernel& kernel = function_->kernel();
    const std::optional<Words> mangled = mangled_types(kernel.symbol);
    const bool is_mangled = mangled && mangled->size() == kernel.parameters.size();
    const Words types = is_mangled ? *mangled : ptx_types(ptx_, kernel.symbol);
    const std::vector<analysis::ArgumentName>& names = function_->state().argument_names();
    Signature signature{.name = function_->name()};
    for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
      const auto [offset, size] = kernel.parameters[i];
      const auto named = std::ranges::find(names, offset, &analysis::ArgumentName::offset);
      const std::string name = named != names.end() ? named->name : fmt::format("param{}", i);
      Parameter parameter = cuda_parameter(name, i < types.size() ? types[i] : "", size);
      if (!is_mangled && named != names.end()) {
        Parameter declared = cuda_parameter(name, named->type, size);
        if (declared.element || declared.takes == Parameter::Takes::buffer) parameter = std::move(declared);
      }
      signature.parameters.push_back(std::move(parameter));
    }
    return signature;
  }

  runtime::LaunchRequest prepare(std::span<const opencl::ArgumentValue> values) override {
    if (request_.block.empty() || !(request_.global + request_.local + request_.offset).empty()) {
      throw Error("give the size of a CUDA launch with --grid and --block");
    }
    const engine::Kernel& kernel = function_->kernel();
    arguments_.resize(kernel.argument_bytes);
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::ranges::copy(values[i].bytes, arguments_.begin() + kernel.parameters[i].offset);
    }
    return {.grid = read_dim3("--grid", request_.grid),
            .block = read_dim3("--block", request_.block),
            .dynamic_shared_bytes = request_.shared.empty() ? 0 : parse_count(request_.shared),
            .dynamic_shared_limit = gpu().limits.shared_per_block_optin,
            .arguments = arguments_};
  }

 private:
  const Request& request_;
  std::string ptx_;
  runtime::Module module_;
  runtime::Function* function_ = nullptr;
  std::vector<std::byte> arguments_;
};

std::unique_ptr<LoneKernel> compile_cuda(const Request& request) {
  Words words = request.flags;
  words.push_back(fs::absolute(request.file).lexically_normal());
  const toolchain::Sources sources(words);
  if (sources.files.size() != 1) throw Error("a lone kernel comes from one source file");
  const bool is_instance = request.kernel.ends_with('>');
  const int capability = gpu().vendor == device::Vendor::nvidia
                             ? static_cast<int>(gpu().compute_major * 10 + gpu().compute_minor)
                             : kDefaultCapability;
  toolchain::Ptx ptx = toolchain::compile_to_ptx(sources, capability, {is_instance ? request.kernel : ""});
  fmt::print(stderr, "{}", printable(ptx.warnings));
  return std::make_unique<CudaKernel>(request, std::move(ptx.text), std::move(ptx.ptxas_options));
}

}  // namespace

std::unique_ptr<LoneKernel> LoneKernel::load(const Request& request) {
  const std::string ending = lower_case(fs::path(request.file).extension().string());
  if (ending == ".cl") return std::make_unique<OpenclKernel>(request);
  if (ending == ".cu") return compile_cuda(request);
  if (ending != ".ptx") throw Error("{} is not a .cl, .cu or .ptx file", request.file);
  const std::string ptx = read_file(request.file, kLargestSource);
  return std::make_unique<CudaKernel>(request, std::string(without_byte_order_mark(ptx)), request.flags);
}

}  // namespace stridescope::cli::launcher
