// One analysed run, from the options to the report. `run` and `kernel` share it.
#pragma once

#include <optional>

#include "cli/command.hpp"
#include "cli/cpu_clock.hpp"
#include "cli/outputs.hpp"
#include "device/catalog.hpp"
#include "profile/run_options.hpp"
#include "source/reader.hpp"
#include "support/files.hpp"
#include "support/process.hpp"

namespace stridescope::cli {

// Measuring this machine takes a moment the first time, so only what needs its timings asks for them.
enum class Host : bool { assumed, measured };
device::Catalog device_catalog(Host host = Host::assumed);
// 90 for an H100. CUDA code for another maker's device is compiled as for that.
int compute_capability(const device::Device& gpu);

struct SessionOptions {
  void add_options(Syntax& syntax);

  Words devices, overrides, kernels;
  bool cold = false, no_fix = false, no_checks = false, exact = false, quick = false;
  std::optional<std::uint64_t> threads, skip_launches, launch_count;
  Outputs outputs;
};

class Session {
 public:
  // Checks the options and fills the run folder. `program` is its kind, where that is known.
  Session(const SessionOptions& options, std::optional<device::Kind> program);

  const device::Selection& devices() const { return devices_; }
  const std::filesystem::path& folder() const { return folder_.path(); }

  source::Reader& reader() { return reader_; }

  // Runs a program once, offering it every front end.
  void run(process::Command command);
  // Merges the records with what the caller knows, advises and reports. Returns the exit status. `title` is the command
  // as the user would recognise it.
  int finish(const Words& title, profile::Profile known = {});

 private:
  profile::Profile merge(profile::Profile known) const;

  const SessionOptions& options_;
  device::Selection devices_;
  TemporaryFolder folder_;
  profile::RunOptions run_options_;
  process::Exit exit_;
  source::Reader reader_{compute_capability(devices_.gpu)};
  CpuClock clock_;
};

}  // namespace stridescope::cli
