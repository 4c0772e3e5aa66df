#include "toolchain/nvidia/machine_code.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <set>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "toolchain/cache.hpp"
#include "toolchain/nvidia/life_ranges.hpp"
#include "toolchain/tools.hpp"

namespace stridescope::toolchain {
namespace {

// The index of the brace that closes the one at `open`, or npos.
std::size_t closing_brace(std::string_view ptx, std::size_t open) {
  int depth = 0;
  for (std::size_t at = open; at < ptx.size(); ++at) {
    if (ptx[at] == '/' && ptx.substr(at, 2) == "//") at = std::min(ptx.find('\n', at), ptx.size() - 1);
    depth += (ptx[at] == '{') - (ptx[at] == '}');
    if (depth == 0) return at;
  }
  return std::string_view::npos;
}

std::vector<std::string> ptxas_arguments(const AssembleRequest& request, bool whole_unit) {
  // Code for sm_90a and its kin runs on the same device as sm_90, but ptxas wants the exact name.
  const std::string_view from_target =
      request.ptx.substr(std::min(request.ptx.find(".target sm_"), request.ptx.size()));
  const bool specific = from_target.starts_with(".target " + request.target + "a");
  std::vector<std::string> arguments = {"-arch=" + request.target + (specific ? "a" : ""), "-v", "-lineinfo"};
  arguments.insert(arguments.end(), request.options.begin(), request.options.end());
  if (request.relocatable) {
    arguments.emplace_back("-c");
  } else if (!whole_unit && !request.entry.empty()) {
    arguments.push_back("--entry=" + request.entry);
  }
  return arguments;
}

// Libraries that bring a newer compiler write a newer version, though they seldom use what it added.
std::optional<std::string> with_version_lowered(std::string_view ptx, std::string_view complaint) {
  constexpr std::string_view kNewest = "; current version is '";
  const std::size_t named = complaint.find(kNewest), directive = ptx.find(".version");
  if (named == std::string_view::npos || directive == std::string_view::npos) return std::nullopt;
  const std::string_view newest = complaint.substr(named + kNewest.size());
  return fmt::format("{}.version {}{}", ptx.substr(0, directive), newest.substr(0, newest.find('\'')),
                     ptx.substr(std::min(ptx.find('\n', directive), ptx.size())));
}

// Leaves kernel.cubin in the folder, and returns the report.
std::string run_ptxas(std::string_view ptx, const std::vector<std::string>& arguments, const TemporaryFolder& folder) {
  write_file(folder.path() / "kernel.ptx", ptx);
  process::Command command{{require_tool(Tool::ptxas).path, "kernel.ptx", "-o", "kernel.cubin"}, {}, folder.path()};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  process::Output output = process::run(command);
  if (const std::optional<std::string> older = with_version_lowered(ptx, output.err)) {
    write_file(folder.path() / "kernel.ptx", *older);
    output = process::run(command);
  }
  if (output.status != 0 && output.err.find("Unresolved extern") != std::string::npos) {
    command.arguments.emplace_back("-c");  // The function is one that the driver supplies.
    output = process::run(command);
  }
  if (output.status != 0) throw Error("ptxas cannot compile the kernel for this device:\n{}", output.err);
  return output.out + output.err;
}

CacheKey key_of(std::string_view kind, std::string_view ptx, const std::vector<std::string>& arguments) {
  return CacheKey(kind).add(require_tool(Tool::ptxas).identity).add(arguments).add(ptx);
}

struct KernelBody {
  std::string_view name;
  std::size_t open = 0, close = 0;  // Its braces.
};

std::vector<KernelBody> kernel_bodies(std::string_view ptx) {
  constexpr std::string_view kEntry = ".entry ";
  std::vector<KernelBody> bodies;
  for (std::size_t at = ptx.find(kEntry); at != ptx.npos; at = ptx.find(kEntry, at)) {
    at += kEntry.size();
    const std::size_t open = ptx.find_first_of("{;", at);
    const std::size_t close = open == ptx.npos || ptx[open] != '{' ? ptx.npos : closing_brace(ptx, open);
    if (close == ptx.npos) continue;
    bodies.push_back({trim(ptx.substr(at, ptx.find_first_of("({;", at) - at)), open, close});
    at = close;
  }
  return bodies;
}

// A unit is cut into batches at fixed places, so that the cache serves whatever order the program launches in.
std::vector<std::string_view> batch_of(std::string_view ptx, std::string_view kernel) {
  constexpr std::size_t kMostNameBytes = 64 << 10;  // They go into one argument.
  std::vector<std::string_view> batch;
  std::size_t bytes = 0, name_bytes = 0;
  for (const KernelBody& body : kernel_bodies(ptx)) {
    if (bytes + body.close - body.open > kWholeUnitBytes || name_bytes > kMostNameBytes) {
      if (std::ranges::count(batch, kernel) != 0) break;
      batch.clear();
      bytes = name_bytes = 0;
    }
    batch.push_back(body.name);
    bytes += body.close - body.open;
    name_bytes += body.name.size();
  }
  return std::ranges::count(batch, kernel) != 0 ? batch : std::vector{kernel};
}

// `entry` lists the wanted kernels, with commas.
std::shared_ptr<const MachineCode> assemble_kernels(const AssembleRequest& whole, bool is_large) {
  // ptxas reads all of a unit, and compiles all of a relocatable one, whichever kernel it is asked for. Debug
  // information refers to labels in every kernel.
  const bool is_cut = is_large && whole.ptx.find(".debug_info") == std::string_view::npos;
  const std::string cut = is_cut ? without_other_kernels(whole.ptx, whole.entry) : "";
  AssembleRequest request = whole;
  if (is_cut) request.ptx = cut;
  request.relocatable |= std::ranges::count(request.options, "--compile-only") != 0;
  const auto arguments = ptxas_arguments(request, !is_large);
  const InstalledTool& nvdisasm = require_tool(Tool::nvdisasm);
  const CacheKey key = key_of("machine-code", request.ptx, arguments).add(nvdisasm.identity);

  static std::mutex mutex;
  static auto& known = *new std::map<std::string, std::weak_ptr<const MachineCode>>;  // Launches may follow exit().
  const std::scoped_lock lock(mutex);
  std::weak_ptr<const MachineCode>& kept = known[key.name()];
  if (auto code = kept.lock()) return code;

  const std::string text = cached_text(key, [&] {
    const TemporaryFolder folder;
    const std::string report = run_ptxas(request.ptx, arguments, folder);
    // A quarter of nvdisasm's start goes on growing its heap page by page.
    const process::Command command{{nvdisasm.path, "-c", "-gp", "-hex", "kernel.cubin"},
                                   {{"GLIBC_TUNABLES", "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864"}},
                                   folder.path()};
    return report + '\0' + process::run_checked(command).out;
  });
  const std::string_view both = text;
  const std::size_t end = both.find('\0');
  auto code = std::make_shared<const MachineCode>(
      MachineCode{parse_ptxas_report(both.substr(0, end)), parse_listing(both.substr(end + 1))});
  kept = code;
  return code;
}

}  // namespace

std::string without_other_kernels(std::string_view ptx, std::string_view kernels) {
  const std::vector<std::string_view> names = split(kernels, ',');
  const std::set<std::string_view> wanted(names.begin(), names.end());
  std::string kept;
  std::size_t copied = 0;
  for (const auto& [name, open, close] : kernel_bodies(ptx)) {
    if (wanted.contains(name)) continue;
    kept.append(ptx.substr(copied, open - copied)).append("{ ret;");
    kept.append(static_cast<std::size_t>(std::ranges::count(ptx.substr(open, close - open), '\n')), '\n');
    copied = close;
  }
  return kept.append(ptx.substr(copied));
}

std::string life_range_listing(const AssembleRequest& request) {
  AssembleRequest own = request;
  own.relocatable |= std::ranges::count(request.options, "--compile-only") != 0;
  const auto arguments = ptxas_arguments(own, request.ptx.size() <= kWholeUnitBytes);
  const InstalledTool& nvdisasm = require_tool(Tool::nvdisasm);
  return cached_text(key_of("life-ranges", request.ptx, arguments).add(nvdisasm.identity), [&] {
    const TemporaryFolder folder;
    run_ptxas(request.ptx, arguments, folder);
    return process::run_checked({{nvdisasm.path, "-c", "-lrm", "narrow", "kernel.cubin"}, {}, folder.path()}).out;
  });
}

// Most programs launch few of a large unit's kernels, which are compiled alone. After those, neighbours come along.
std::shared_ptr<const MachineCode> assemble(const AssembleRequest& request) {
  if (request.ptx.size() <= kWholeUnitBytes || request.entry.empty()) return assemble_kernels(request, false);
  constexpr std::size_t kKernelsCompiledAlone = 2;
  using CodeByKernel = std::map<std::string, std::shared_ptr<const MachineCode>, std::less<>>;
  static std::mutex mutex;
  static auto& units = *new std::map<std::string, CodeByKernel>;
  const std::scoped_lock lock(mutex);
  CodeByKernel& known = units[key_of("unit", request.ptx, ptxas_arguments(request, true)).name()];
  if (const auto found = known.find(request.entry); found != known.end()) return found->second;

  std::vector<std::string_view> batch = {request.entry};
  if (known.size() >= kKernelsCompiledAlone) batch = batch_of(request.ptx, request.entry);
  AssembleRequest together = request;
  together.entry = fmt::format("{}", fmt::join(batch, ","));
  std::shared_ptr<const MachineCode> code;
  try {
    code = assemble_kernels(together, true);
  } catch (const Error&) {
    // ptxas may refuse a neighbour that the program never launches.
    if (batch.size() == 1) throw;
    batch = {request.entry};
    code = assemble_kernels(request, true);
  }
  for (const std::string_view kernel : batch) known.emplace(kernel, code);
  return code;
}

std::map<std::string, Resources, std::less<>> resources_of(const AssembleRequest& request) {
  const auto arguments = ptxas_arguments(request, false);
  return parse_ptxas_report(cached_text(key_of("resources", request.ptx, arguments),
                                        [&] { return run_ptxas(request.ptx, arguments, TemporaryFolder()); }));
}

}  // namespace stridescope::toolchain
