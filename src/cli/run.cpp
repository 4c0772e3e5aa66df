#include <unistd.h>

#include <algorithm>

#include "cli/python_program.hpp"
#include "cli/session.hpp"
#include "cli/signals.hpp"
#include "source/units.hpp"
#include "support/elf.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "toolchain/compile.hpp"
#include "toolchain/gcc_remark.hpp"
#include "toolchain/tools.hpp"

namespace stridescope::cli {
namespace fs = std::filesystem;
namespace {

using toolchain::ProgramKind;
using toolchain::operator+;  // NOLINT(misc-unused-using-decls): the check misses operators.

// A program in the current folder needs no "./", since a source there needs none.
fs::path find_program(const std::string& name) {
  const bool bare = name.find('/') == name.npos;
  if (fs::is_regular_file(name) && access(name.c_str(), X_OK) == 0) return bare ? "./" + name : name;
  if (const auto programs = toolchain::programs_on_path(name); bare && !programs.empty()) return programs.front();
  if (!fs::exists(name)) throw Error("{}: no such file or program", name);
  if (name.ends_with(".cl") || name.ends_with(".ptx"))
    throw Error("{} has no host program; launch it with `stridescope kernel`", name);
  throw Error("{} is neither executable nor a .c, .cpp, .cu or .py source", name);
}

class RunCommand : public Command {
 public:
  Syntax syntax() override {
    Syntax syntax{.compiler_words = &words_, .program_words = &arguments_};
    options_.add_options(syntax);
    return syntax;
  }

  int run() override {
    if (words_.empty() && !arguments_.empty()) {
      words_ = {arguments_.front()};
      arguments_.erase(arguments_.begin());
    }
    if (words_.empty()) throw Error("name the sources or the program to run; see `stridescope run --help`");
    const toolchain::Sources sources(words_);
    const bool starts_with_program =
        !words_[0].starts_with('-') && !toolchain::language_of(words_[0]) && sources.libraries.empty();
    return sources.files.empty() || starts_with_program ? run_built() : run_sources(sources);
  }

 private:
  Words title() const { return arguments_.empty() ? words_ : words_ + Words{"--"} + arguments_; }

  int run_built() {
    const Words start =
        is_script(words_.front()) ? script_command(words_.front()) : Words{find_program(words_.front())};
    const fs::path program = start.front();
    if (words_.size() > 1) {
      throw Error(
          "`{1}` is no option of stridescope; a program's own arguments go after --, as in `stridescope run {0} -- "
          "{1}`",
          shell_quoted(words_[0]), shell_quoted(words_[1]));
    }
    if (has_static_cudart(program)) {
      throw Error(
          "{} has NVIDIA's CUDA runtime linked in statically, so stridescope cannot take its place.\n"
          "Rebuild it from clean with `stridescope build -- make` (or your own build command), or give nvcc "
          "`-cudart shared -lineinfo`.",
          words_.front());
    }
    Session session(options_, std::nullopt);
    session.reader().add_binary(fs::canonical(program));
    session.run({start + arguments_, wheel_environment(session)});
    return session.finish(title());
  }

  int run_sources(const toolchain::Sources& sources) {
    Session session(options_, sources.kind == ProgramKind::cpu ? device::Kind::cpu : device::Kind::gpu);
    const device::Device& gpu = session.devices().gpu;
    const fs::path folder = session.folder() / "bin";
    fs::create_directory(folder);
    const auto is_installed = [](const std::string& library) { return library.starts_with("-l"); };
    session.reader().add_program(source::units_of(sources),
                                 std::ranges::all_of(sources.libraries, is_installed) && !sources.has_flag({"-L"}));
    toolchain::Program program;
    try {
      program = toolchain::compile_program(sources, compute_capability(gpu), folder);
    } catch (const Error& error) {
      const bool used_clang = sources.kind != ProgramKind::cuda && received_signal() == 0;
      const std::string remark = used_clang ? toolchain::remark_if_gcc_accepts(sources.flags + sources.files) : "";
      if (!remark.empty()) throw Error("{}\n{}", error.what(), remark);
      if (received_signal() == 0) throw;
    }
    if (received_signal() != 0) return 128 + received_signal();
    fmt::print(stderr, "{}", printable(replace_all(program.warnings, "\r\n", "\n")));

    session.run({Words{program.path} + arguments_});
    profile::Profile known;
    if (sources.kind == ProgramKind::cuda) known.gpu_device = gpu.name;
    return session.finish(title(), std::move(known));
  }

  SessionOptions options_;
  Words words_, arguments_;
};

}  // namespace

extern const CommandInfo kRun = {
    "run", "[OPTIONS] SOURCE... [COMPILER FLAGS] [-- ARGS]\n       stridescope run [OPTIONS] PROGRAM [-- ARGS]",
    "Compile sources or take a built program, run it once on the model, and report",
    []() -> std::unique_ptr<Command> { return std::make_unique<RunCommand>(); },
    "A .cu source or -lOpenCL means that the GPU side is analysed; other C and C++ is instrumented. The report goes\n"
    "to stderr. The exit status is the program's, 1 if --fail-on trips, or 125 if the run could not be analysed.\n\n"
    "  stridescope run --html report.html matmul.cu -DN=1024\n"
    "  stridescope run --device pi3b+ main.c blocks.c -O3 -- input.txt\n"
    "  stridescope run softmax.py\n"
    "  stridescope run pytest -- tests -k matmul"};

}  // namespace stridescope::cli
