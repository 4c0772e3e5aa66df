// stridescope-logic: the options.
#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <iostream>

#include "logic/command/simulate.hpp"
#include "stridescope/kernels/logic.hpp"

namespace {

using stridescope::kernels::kMaxStimuli;
using stridescope::kernels::logic::Options;

constexpr int kFailedAssertion = 1, kFailure = 125;

// CLI11 would wrap a negative number and read 010 as octal.
template <class Target>
CLI::Option* add_number(CLI::App& app, const std::string& name, Target& target, const std::string& help,
                        std::uint64_t least = 0, std::uint64_t most = UINT64_MAX) {
  const auto parse = [=, &target](const std::string& text) {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size() || value < least || value > most) {
      throw CLI::ValidationError(name,
                                 "expected a number from " + std::to_string(least) + " to " + std::to_string(most));
    }
    target = value;
  };
  return app.add_option_function<std::string>(name, parse, help)->type_name("N");
}

void add_options(CLI::App& app, Options& options) {
  app.add_option("circuit", options.circuit, "AIGER file, .aag or .aig")->required();
  auto* files =
      app.add_option("stimulus", options.stimulus_files, "Files with a line of values a cycle; - is standard input");
  auto* cycles =
      add_number(app, "--cycles", options.cycles, "Stop after N cycles; without a stimulus, use random inputs");
  add_number(app, "--seed", options.seed, "Seed of the random inputs (default 0)")->needs(cycles)->excludes(files);
  add_number(app, "--stimuli", options.stimuli, "Run N random stimuli at once", 1, kMaxStimuli)
      ->needs(cycles)
      ->excludes(files);
  add_number(app, "--show", options.shown, "The stimulus that is traced (default 0)");
  app.add_option("--hold", options.held, "Keep an input at a value, among random ones")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false)
      ->needs(cycles)
      ->excludes(files);
  app.add_option("--pulse", options.pulsed,
                 "Give an input a value for the first N cycles (default 1), and then its complement")
      ->type_name("NAME=VALUE[:N]")
      ->allow_extra_args(false)
      ->needs(cycles)
      ->excludes(files);
  app.add_flag("--list", options.list, "List the circuit's signals, as the start of a stimulus with named columns");
  app.add_flag("--no-assertions", options.no_assertions, "Do not stop at a bad state");
  auto* vcd = app.add_option("--vcd", options.vcd, "Also write a value change dump")->type_name("FILE");
  app.add_option("--signals", options.signals, "The signals in the dump, with commas between (default all)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->needs(vcd);
  app.add_flag("--signatures", options.signatures, "Print a checksum of each stimulus's outputs instead of the trace");
  app.add_flag("--quiet", options.quiet, "Do not print the trace");
  app.add_flag("--x-is-zero", options.x_is_zero, "Read x in a stimulus as 0");
  app.add_flag("--cuda", options.cuda, "Simulate on the GPU");
}

// All the stimulus files are open at once.
void allow_many_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Simulates a synchronous circuit, and prints a line a cycle: latches, inputs, outputs, next latches.",
               "stridescope-logic");
  Options options;
  add_options(app, options);
  std::ios::sync_with_stdio(false);
  allow_many_files();
  try {
    app.parse(argc, argv);
    return simulate(options, std::cin, std::cout, std::cerr) ? 0 : kFailedAssertion;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kFailure;
  } catch (const std::bad_alloc&) {
    std::cerr << "stridescope-logic: out of memory: the circuit needs a bit for each latch and stimulus\n";
  } catch (const std::exception& error) {
    std::cerr << "stridescope-logic: " << error.what() << '\n';
  }
  return kFailure;
}
