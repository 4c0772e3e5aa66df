#include "cli/occupancy/shaders.hpp"

#include <algorithm>
#include <atomic>
#include <set>
#include <thread>

#include "analysis/gpu/registers/liveness.hpp"
#include "shaders/compile.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace stridescope::cli {
namespace fs = std::filesystem;
namespace {

using shaders::Job;
using shaders::Language;
using shaders::Stage;

// A shader's name does not hold the folder that was searched, so that two checkouts can be compared.
struct Named {
  std::string name;
  Job job;
};

void search(const fs::path& folder, std::vector<Named>& jobs, Shaders& found) {
  std::set<fs::path> files;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied), end; entry != end;
       ++entry) {
    if (entry->path().filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file()) {
      files.insert(entry->path());
    }
  }
  for (const fs::path& file : files) {
    const std::optional<Job> job = shaders::job_for(file);
    // A header has no stage, and SPIR-V beside its source says nothing new.
    if (job && job->language == Language::spirv && files.contains(fs::path(file).replace_extension())) continue;
    if (shaders::is_other_stage(file)) {
      found.skipped.push_back(file);
    } else if (job && (job->language == Language::spirv || job->stage != Stage::unknown)) {
      jobs.push_back({file.lexically_relative(folder), *job});
    }
  }
}

KernelResources compile(const Named& named, const device::Gpu& gpu) {
  shaders::CompiledShader shader = shaders::compile(named.job, gpu);
  const shaders::Statistics& figures = shader.statistics;
  if (figures.lanes != gpu.warp_width) {
    throw Error("{}: the driver compiles it for {} lanes, and {} has {}; give --set warp_width={}", named.job.file,
                figures.lanes, gpu.name, gpu.warp_width, figures.lanes);
  }
  const std::uint32_t spilled = figures.spilled_registers * sizeof(std::uint32_t);
  // The other stages' LDS is the pipeline's own, and is shared by many waves.
  return {.name = shader.entry == "main" ? named.name : fmt::format("{} ({})", named.name, shader.entry),
          .symbol = shader.entry,
          .resources = {.registers = figures.registers,
                        .scalar_registers = figures.scalar_registers,
                        .shared_bytes = shader.stage == Stage::compute ? figures.shared_bytes : 0,
                        .stack_bytes = figures.scratch_bytes / figures.lanes,
                        .spill_store_bytes = spilled,
                        .spill_load_bytes = spilled},
          .compiler_waves_per_simd = figures.waves_per_simd,
          .register_use = [flow = std::move(shader.flow)] { return analysis::live_registers(flow); },
          .shader = ShaderFacts{named.job.file, shader.compiler, shader.stage,
                                shader.threads != 0 ? shader.threads : figures.lanes,
                                shaders::waits_of(shader.assembly, gpu)}};
}

void apply(const ShaderOptions& options, const Job& flags, Job& job) {
  const std::string language = lower_case(options.language);
  if (!language.empty() && language != "glsl" && language != "hlsl")
    throw Error("--language takes glsl or hlsl, and not `{}`", options.language);
  if (!language.empty() && job.language != Language::spirv)
    job.language = language == "hlsl" ? Language::hlsl : Language::glsl;
  if (!options.stage.empty()) job.stage = shaders::parse_stage(options.stage);
  job.entry = options.entry;
  job.include_folders = flags.include_folders;
  job.defines = flags.defines;
}

}  // namespace

bool names_shaders(const std::string& file, const ShaderOptions& options) {
  return fs::is_directory(file) || shaders::job_for(file) || shaders::is_other_stage(file) || !options.stage.empty();
}

Shaders shaders_in(const std::vector<std::string>& words, const ShaderOptions& options, const device::Gpu& gpu) {
  shaders::require_compiler(gpu);
  Shaders found;
  std::vector<Named> jobs;
  Job flags;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (word->starts_with("-I") || word->starts_with("-D")) {
      std::vector<std::string>& list = word->starts_with("-I") ? flags.include_folders : flags.defines;
      if (word->size() == 2 && word + 1 == words.end()) throw Error("{} needs a value", *word);
      list.push_back(word->size() > 2 ? word->substr(2) : *++word);
    } else if (word->starts_with('-')) {
      throw Error("{} is no option for a shader; the compiler takes -I and -D", *word);
    } else if (fs::is_directory(*word)) {
      search(*word, jobs, found);
    } else if (!fs::is_regular_file(*word) || shaders::is_other_stage(*word)) {
      throw Error("{}: {}", *word,
                  fs::exists(*word) ? "only vertex, fragment and compute shaders can be compiled" : "no such file");
    } else {
      jobs.push_back({fs::path(*word).filename(), shaders::job_for(*word).value_or(Job{*word})});
    }
  }
  if (jobs.empty()) throw Error("{} holds no vertex, fragment or compute shader", words.front());
  for (Named& named : jobs) apply(options, flags, named.job);
  if (jobs.size() == 1) {
    found.compiled.push_back(compile(jobs.front(), gpu));
    return found;
  }

  std::vector<std::optional<KernelResources>> results(jobs.size());
  found.failures.resize(jobs.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i; (i = next++) < jobs.size();) {
      try {
        results[i] = compile(jobs[i], gpu);
      } catch (const std::exception& error) {
        found.failures[i] = error.what();
      }
    }
  };
  std::vector<std::jthread> workers;
  while (workers.size() < std::max(1U, std::thread::hardware_concurrency())) workers.emplace_back(work);
  workers.clear();
  std::erase(found.failures, "");
  for (std::optional<KernelResources>& result : results) {
    if (result) found.compiled.push_back(*std::move(result));
  }
  return found;
}

}  // namespace stridescope::cli
