// stridescope-cpu-model: started by the runtime for each instrumented process, whose record it writes.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "analysis/cpu/scheduler.hpp"
#include "analysis/cpu/summary.hpp"
#include "profile/recorder.hpp"
#include "profile/run_options.hpp"
#include "replay/cpu/trials.hpp"
#include "support/error.hpp"
#include "support/exit_watch.hpp"

namespace stridescope::cpu {
namespace {

// A reader of the program's output waits for every copy of the pipe to close.
void leave_program() {
  const int null = open("/dev/null", O_RDWR);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null, standard);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

// The command keeps only the clock's samples that fall in a region.
void hand_over_regions(const std::vector<RegionTimes>& regions, const std::filesystem::path& folder) {
  std::ofstream(folder / kRegionsFile, std::ios::app | std::ios::binary)
      .write(reinterpret_cast<const char*>(regions.data()),
             static_cast<std::streamsize>(std::span(regions).size_bytes()));
}

profile::Profile model_program(const profile::RunOptions& options) {
  TraceReader trace;
  replay::CpuRun run{device::load_cpu(options.cpu_device)};
  Interpreter interpreter(run.device);
  trace.on_module([&](const ModuleRecord& module, bool is_loaded) { interpreter.add_module(module, is_loaded); });

  profile::Profile profile{.run = {.processes = 1}};
  profile.complete = Scheduler(trace, interpreter, options.folder).run();
  if (!profile.complete && !trace.program_ended()) {
    profile.notes.emplace_back("A process was still running when the program ended; its later accesses are missing.");
  }
  if (trace.header().threads_dropped) {
    profile.failures.push_back(
        fmt::format("the program ran more than {} threads at once; the rest were not modelled", kThreadSlots));
  }
  if (trace.header().modules_dropped) {
    profile.failures.push_back(fmt::format(
        "some object files were not modelled: they were built by another version of stridescope, or the program has "
        "over {} access sites. Rebuild it from clean.",
        Record::kSites));
  }
  if (interpreter.sites().marks_regions()) hand_over_regions(interpreter.regions(), options.folder);
  summarise(interpreter, run, profile);
  replay::study_cpu_run(run, options.replay, profile);
  return profile;
}

}  // namespace
}  // namespace stridescope::cpu

int main() {
  using namespace stridescope;
  const std::optional<profile::RunOptions> options = profile::RunOptions::from_environment();
  if (!options) {
    fmt::print(stderr, "This program is a part of `stridescope run`, which starts it.\n");
    return kFailureStatus;
  }
  cpu::leave_program();
  ExitWatch::start(options->folder.c_str());
  try {
    profile::Recorder recorder(options->folder);
    recorder.set_busy(true);
    try {
      recorder.add(cpu::model_program(*options));
      recorder.set_busy(false);
    } catch (const std::exception& error) {
      recorder.add({.failures = {fmt::format("the CPU model stopped: {}", error.what())}});
    }
  } catch (const std::exception&) {
    // The run folder is gone, so there is no one left to tell.
    return kFailureStatus;
  }
}
