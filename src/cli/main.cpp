#include <csignal>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <new>

#include "cli/command.hpp"
#include "source/units.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "toolchain/gcc_remark.hpp"
#include "toolchain/wrappers/wrappers.hpp"

int main(int count, char** arguments) {
  using namespace stridescope;
  try {
    if (count > 2 && std::string_view(arguments[1]) == "--as-compiler") {
      const toolchain::Words given(arguments + 3, arguments + count);
      const process::Command command = toolchain::wrapped_command(arguments[2], given);
      const int status = source::compile_and_record(command, given);
      const auto is_clang = [](const std::filesystem::path& path) {
        return path.filename().string().starts_with("clang");
      };
      if (status != 0 && is_clang(command.arguments.front()) && !is_clang(arguments[2])) {
        if (const std::string remark = toolchain::remark_if_gcc_accepts(given); !remark.empty())
          std::fprintf(stderr, "stridescope: %s\n", remark.c_str());
      }
      return status;
    }
    // A write past the limit on file sizes then fails like any other. A handler, unlike SIG_IGN, is not inherited.
    std::signal(SIGXFSZ, [](int) {});
    const int status = cli::run_command_line({arguments + 1, arguments + count});
    if (std::fflush(stdout) != 0) throw Error("cannot write to stdout");
    return status;
  } catch (const std::bad_alloc&) {
    std::fputs("stridescope: out of memory\n", stderr);
    return kFailureStatus;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "stridescope: %s\n", printable(replace_all(error.what(), "\r\n", "\n")).c_str());
    return kFailureStatus;
  }
}
