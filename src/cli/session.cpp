#include "cli/session.hpp"

#include <sys/personality.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <set>

#include "advice/advise.hpp"
#include "analysis/cpu/trace.hpp"
#include "cli/early_report.hpp"
#include "cli/measured_host.hpp"
#include "cli/signals.hpp"
#include "frontends/cpu/wait.hpp"
#include "profile/merge.hpp"
#include "profile/recorder.hpp"
#include "source/host_patches.hpp"
#include "source/review.hpp"
#include "source/server.hpp"
#include "support/error.hpp"
#include "support/exit_mark.h"
#include "support/text.hpp"
#include "toolchain/cache.hpp"
#include "toolchain/installation.hpp"
#include "toolchain/sources.hpp"

namespace stridescope::cli {
namespace fs = std::filesystem;
namespace {

constexpr std::uint64_t kMostThreads = 1024;
constexpr std::uintmax_t kLargestSource = 4 << 20;
// Where OpenCL's loader finds our driver alone. Khronos's takes only a folder, and its older versions need the slash.
constexpr const char* kVendors = "vendors/";

constexpr const char* kNoFrontEnd =
    "the run reached no front end: the program made no CUDA or OpenCL call and holds no instrumented code. Give "
    "`stridescope run` its sources, or rebuild it from clean with `stridescope build -- make`.";

std::string unused(const device::Device& device, std::string_view reason) {
  return fmt::format("--device {} had no effect, since {}.", device.name, reason);
}

std::string digest_of(const device::Device& device) {
  return device.bundled ? "" : toolchain::CacheKey(device.name).add(to_toml(device.description)).name();
}

// The files that the report may quote, where a front end has not given their text.
void read_sources(profile::Profile& profile, source::Reader& reader) {
  std::set<std::string> files;
  for (const profile::Kernel& kernel : profile.kernels) {
    files.insert(kernel.where.file);
    for (const profile::Line& line : kernel.lines) files.insert(line.where.file);
  }
  if (profile.cpu) {
    for (const profile::Line& line : profile.cpu->lines) files.insert(line.where.file);
  }
  for (const profile::LibraryCalls& calls : profile.library_calls) files.insert(calls.where.file);
  if (profile.cpu) files.merge(timed_files(profile.cpu->time));
  if (profile.timeline) {
    for (const profile::Saving& saving : profile.timeline->savings) files.insert(saving.where.file);
  }
  for (const profile::Fault& fault : profile.faults) {
    files.insert(fault.where.file);
    for (const SourceLine& where : fault.related) files.insert(where.file);
  }
  for (const std::string& file : files) {
    std::error_code missing;
    if (profile.sources.contains(file) || (fs::file_size(file, missing) > kLargestSource && !missing)) continue;
    if (auto text = reader.text(file)) profile.sources[file] = *std::move(text);
  }
}

// The status of the command's own child is known, and other processes leave a mark.
void add_unfinished_processes(const fs::path& folder, profile::Profile& profile) {
  std::set<std::string> names;
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    if (file.path().extension() != STRIDESCOPE_MARK_EXTENSION) continue;
    const std::string mark = try_read_file(file.path()).value_or("");
    const std::string name = mark.substr(mark.find(' ') + 1);
    if (!mark.empty() && (name == cpu::kModelProgram || std::atoi(mark.c_str()) != getpid())) names.insert(name);
  }
  for (const std::string& name : names) {
    profile.complete = false;
    if (name == cpu::kModelProgram) {
      profile.failures.push_back(fmt::format("the model's process, {}, died. It may have run out of memory.", name));
    } else {
      profile.notes.push_back(fmt::format("A process of {} crashed, was killed or was still running.", name));
    }
  }
}

}  // namespace

device::Catalog device_catalog(Host host) {
  return device::Catalog(toolchain::data_folder() / "devices", host == Host::measured ? measure_host : nullptr);
}

int compute_capability(const device::Device& gpu) {
  const std::string target = device::Fields(gpu.description).text("target");
  return target.starts_with("sm_") ? std::atoi(target.c_str() + 3) : toolchain::kDefaultCapability;
}

void SessionOptions::add_options(Syntax& syntax) {
  syntax.options.insert(
      syntax.options.end(),
      {
          {"--device", &devices, "NAME|FILE.toml", "The CPU (default host) or the GPU (default h100); once for each"},
          {"--set", &overrides, "FIELD=VALUE", "Override a field of the device"},
          {"--quick", &quick, "", "Report in seconds: sample long launches, and end before their results are read"},
          {"--exact", &exact, "", "Run and observe everything, with no sampling and no skipping of repeats"},
          {"--cold", &cold, "", "Empty the caches before each launch, as Nsight Compute does"},
          {"--no-fix", &no_fix, "", "Skip the replays that check fixes"},
          {"--no-checks", &no_checks, "", "Do not look for races and uninitialised reads"},
          {"--kernel", &kernels, "NAME", "Analyse only kernels whose name holds this; may be repeated"},
          {"--skip-launches", &skip_launches, "N", "Do not analyse the first N of those launches"},
          {"--launch-count", &launch_count, "N", "Analyse at most N launches"},
          {"--threads", &threads, "N", "Host threads that run kernels (default: one for each core)"},
      });
  outputs.add_options(syntax);
}

Session::Session(const SessionOptions& options, std::optional<device::Kind> program)
    : options_(options),
      devices_(device_catalog(program == device::Kind::gpu ? Host::assumed : Host::measured)
                   .select(options.devices, options.overrides, program)),
      clock_(program != device::Kind::gpu && (devices_.cpu_named || !devices_.gpu_named || program)) {
  options.outputs.check();
  if (options.threads > kMostThreads) throw Error("--threads takes at most {}", kMostThreads);
  if (options.quick && options.exact) throw Error("--quick and --exact exclude each other");
  outlive_signals();
  run_options_ = {.folder = folder(),
                  .gpu_device = folder() / "gpu.toml",
                  .cpu_device = folder() / "cpu.toml",
                  .cold = options.cold,
                  .replay = !options.no_fix,
                  .checks = !options.no_checks,
                  .exact = options.exact,
                  .quick = options.quick,
                  .gate = options.outputs.is_gate(),
                  .progress = isatty(STDERR_FILENO) != 0,
                  .threads = static_cast<unsigned>(options.threads.value_or(0)),
                  .kernels = options.kernels,
                  .skip_launches = options.skip_launches.value_or(0),
                  .launch_count = options.launch_count};
  fs::create_directory(folder() / kVendors);
  write_file(folder() / kVendors / "stridescope.icd",
             (toolchain::library_folder() / "libstridescope-opencl.so").string() + '\n');
  write_file(run_options_.gpu_device, to_toml(devices_.gpu.description));
  write_file(run_options_.cpu_device, to_toml(devices_.cpu.description));
}

void Session::run(process::Command command) {
  options_.outputs.check_against([&] {
    std::vector<std::string> files;
    for (const source::Parsed* unit : reader_.all_units())
      files.insert(files.end(), unit->facts.files.begin(), unit->facts.files.end());
    return files;
  });
  run_options_.trace = options_.outputs.wants_trace();
  command.environment.merge(run_options_.to_environment());
  command.environment["LD_LIBRARY_PATH"] = process::prepended(toolchain::library_folder(), "LD_LIBRARY_PATH");
  command.environment["NVTX_INJECTION64_PATH"] = toolchain::library_folder() / "libstridescope-nvtx.so";
  // The loader splits this list at spaces, but also looks for a bare name along the path above.
  const fs::path preload = toolchain::library_folder() / "libstridescope-preload.so";
  command.environment["LD_PRELOAD"] =
      process::prepended(preload.string().find(' ') == std::string::npos ? preload : preload.filename(), "LD_PRELOAD");
  command.environment["ASAN_OPTIONS"] = process::prepended("verify_asan_link_order=0", "ASAN_OPTIONS");
  command.environment["OCL_ICD_VENDORS"] = folder() / kVendors;
  if (std::getenv("OCL_ICD_FILENAMES") != nullptr) command.environment["OCL_ICD_FILENAMES"] = "";
  // OpenMP threads that spin while they wait would take the cores from the model.
  if (std::getenv("OMP_WAIT_POLICY") == nullptr) command.environment["OMP_WAIT_POLICY"] = "passive";
  std::jthread early_report = report_early(folder(), !options_.quick);
  // The same addresses in every run give the same figures. A container may forbid this, and the run goes on without.
  personality(static_cast<unsigned>(personality(0xffffffff)) | ADDR_NO_RANDOMIZE);
  const source::Server server(folder(), reader_);
  clock_.start();
  exit_ = run_in_foreground(command);
  clock_.stop();
  early_report.request_stop();
  cpu::wait_for_models(folder(), [] { return received_signal() != 0; });
}

profile::Profile Session::merge(profile::Profile known) const {
  profile::Merger merger;
  const std::vector<profile::Profile> records = profile::read_records(folder());
  for (const profile::Profile& record : records) merger.add(record);
  if (exit_.signal != 0)
    known.notes.push_back(
        fmt::format("The program was ended by signal {} ({}).", exit_.signal, strsignal(exit_.signal)));
  known.complete = exit_.signal == 0 && received_signal() == 0;
  add_unfinished_processes(folder(), known);
  if (std::optional<std::string> failure = cpu::failure_to_start(folder())) {
    known.failures.push_back(std::move(*failure));
  }
  merger.add(known);

  profile::Profile profile = merger.total();
  const bool reached_nothing = records.empty() && !profile.gpu_device && profile.failures.empty();
  if (profile.cpu || reached_nothing) clock_.add_to(profile, folder());
  if (profile.cpu) profile.cpu->facts.is_host = devices_.cpu.name == "host" && options_.overrides.empty();
  if (reached_nothing && !profile.cpu && received_signal() == 0) profile.failures.emplace_back(kNoFrontEnd);
  if (!profile.kernels.empty()) profile.gpu_device = devices_.gpu.name;
  if (profile.cpu && !reached_nothing) profile.cpu_device = devices_.cpu.name;
  if (devices_.gpu_named && !profile.gpu_device && profile.cpu_device)
    profile.notes.push_back(unused(devices_.gpu, "no kernel ran"));
  if (devices_.cpu_named && !profile.cpu_device && profile.gpu_device)
    profile.notes.push_back(unused(devices_.cpu, "no CPU code was instrumented"));
  const bool chooses_launches = !options_.kernels.empty() || options_.skip_launches > 0;
  if (chooses_launches && profile.kernels.empty() && profile.complete && profile.failures.empty())
    profile.failures.emplace_back("no launch was chosen by --kernel and --skip-launches, so none was analysed.");
  profile.run = {.folder = fs::current_path(),
                 .status = exit_.status,
                 .processes = records.size(),
                 .cold = run_options_.cold,
                 .checks = run_options_.checks,
                 .replays = run_options_.replay,
                 .gpu_validated = profile.gpu_device && devices_.gpu.validated,
                 .cpu_validated = profile.cpu_device && devices_.cpu.validated,
                 .overrides = options_.overrides,
                 .gpu_digest = profile.gpu_device ? digest_of(devices_.gpu) : "",
                 .cpu_digest = profile.cpu_device ? digest_of(devices_.cpu) : "",
                 .chosen_kernels = options_.kernels,
                 .skip_launches = run_options_.skip_launches,
                 .launch_count = run_options_.launch_count,
                 .unjudged = std::move(profile.run.unjudged),
                 .unchecked = std::move(profile.run.unchecked)};
  if (profile.cpu && profile.kernels.empty()) profile.run.analysed_share = modelled_share(records);
  return profile;
}

int Session::finish(const Words& title, profile::Profile known) {
  profile::Profile profile = merge(std::move(known));
  profile.run.quick = options_.quick;
  profile.run.exact = options_.exact;
  for (const std::string& word : title)
    profile.run.command += (profile.run.command.empty() ? "" : " ") + shell_quoted(word);
  source::review(profile, reader_);
  read_sources(profile, reader_);
  advice::advise(profile, advice::all_rules(),
                 [&](const source::HostEdit& edit) { return source::prove_host_edit(reader_, edit); });
  // Source that the program assembled as it ran has no file that git could patch.
  for (profile::Finding& finding : profile.findings) {
    if (!finding.fix.patch.empty() && !fs::exists(finding.where.file)) finding.fix.patch = finding.fix.patch_proof = "";
  }
  options_.outputs.write(profile, stderr);
  if (!profile.failures.empty()) return kFailureStatus;
  return exit_.status != 0 ? exit_.status : options_.outputs.status(profile);
}

}  // namespace stridescope::cli
