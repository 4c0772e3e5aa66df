// `stridescope kernel`. The launcher in launcher/ stands in for the user's host program, in a process of its own.
#include <cctype>

#include "cli/launcher/request.hpp"
#include "cli/session.hpp"
#include "cli/signals.hpp"
#include "source/units.hpp"
#include "support/error.hpp"
#include "toolchain/installation.hpp"

namespace stridescope::cli {
namespace {

bool is_flag(const std::string& word) {
  return word.size() > 1 && word[0] == '-' && std::isdigit(static_cast<unsigned char>(word[1])) == 0 &&
         word[1] != '.' && word != "-inf";
}

class Kernel : public Command {
 public:
  Syntax syntax() override {
    Syntax syntax{
        .options = {{"--global", &request_.global, "X[,Y[,Z]]", "OpenCL: the number of work-items"},
                    {"--local", &request_.local, "X[,Y[,Z]]", "OpenCL: the work-group (default: the driver's choice)"},
                    {"--offset", &request_.offset, "X[,Y[,Z]]", "OpenCL: the global offset"},
                    {"--grid", &request_.grid, "X[,Y[,Z]]", "The number of blocks (default 1)"},
                    {"--block", &request_.block, "X[,Y[,Z]]", "The threads of a block"},
                    {"--shared", &request_.shared, "BYTES", "CUDA: dynamic shared memory"},
                    {"--seed", &request_.seed, "N", "For random buffers (default 0)"},
                    {"--save", &request_.saves, "NAME=FILE.npy", "Write a buffer after the launch; may be repeated"}},
        .compiler_words = &words_,
        .program_words = &after_dashes_};
    options_.add_options(syntax);
    return syntax;
  }

  int run() override {
    sort_words();
    if (options_.kernels.size() > 1) throw Error("one kernel is launched at a time, so give --kernel once");
    if (!options_.kernels.empty()) request_.kernel = options_.kernels.front();
    options_.kernels.clear();

    Session session(options_, device::Kind::gpu);
    if (toolchain::language_of(request_.file) == toolchain::Language::cuda) {
      Words words = request_.flags;
      words.push_back(request_.file);
      session.reader().add_program(source::units_of(toolchain::Sources(words)), true);
    }
    Words command = request_.to_words();
    command.insert(command.begin(), toolchain::library_folder() / "stridescope-launcher");
    session.run({command});
    // The launcher has said why it could not start, and there is nothing to report.
    if (!std::filesystem::exists(session.folder() / launcher::kLaunchedMark)) {
      return received_signal() != 0 ? 128 + received_signal() : kFailureStatus;
    }
    return session.finish(words_, {.gpu_device = session.devices().gpu.name});
  }

 private:
  void sort_words() {
    for (auto word = words_.begin(); word != words_.end(); ++word) {
      if (!is_flag(*word)) {
        request_.arguments.push_back(*word);
        continue;
      }
      request_.flags.push_back(*word);
      const bool takes_value = *word == "-D" || *word == "-U" || *word == "-I" || word->starts_with("-X");
      if (takes_value && word + 1 != words_.end()) request_.flags.push_back(*++word);
    }
    if (request_.arguments.empty()) throw Error("name a .cl, .cu or .ptx file; see `stridescope kernel --help`");
    request_.file = request_.arguments.front();
    request_.arguments.erase(request_.arguments.begin());
    request_.arguments.insert(request_.arguments.end(), after_dashes_.begin(), after_dashes_.end());
    words_.insert(words_.end(), after_dashes_.begin(), after_dashes_.end());
  }

  SessionOptions options_;
  launcher::Request request_;
  Words words_, after_dashes_;
};

}  // namespace

extern const CommandInfo kKernel = {
    "kernel", "FILE [OPTIONS] [COMPILER FLAGS] [NAME=]ARGUMENT...",
    "Launch one .cl, .cu or .ptx kernel that has no host program, and report",
    []() -> std::unique_ptr<Command> { return std::make_unique<Kernel>(); },
    "--kernel NAME picks one of several kernels. Give one argument for each parameter, in order or by name:\n"
    "  512   2.5   1,2,3,4           a number or a vector\n"
    "  zero:1024   random:512x512    a buffer of that many elements; also ramp: (0, 1, 2...) and empty: (unwritten)\n"
    "  random:4096:int32:0..16       with an element type and a range\n"
    "  input.npy                     a buffer or a struct from a NumPy file\n"
    "  local:256                     a __local argument of that many elements\n\n"
    "  stridescope kernel matmul.cl --global 512,512 --local 16,16 a=random:512x512 b=b.npy c=zero:512x512 n=512\n"
    "  stridescope kernel scale.cu --grid 64 --block 256 x.npy 2.5 --save x=scaled.npy"};

}  // namespace stridescope::cli
