#include "engine/native/library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>

#include "engine/native/generator.hpp"
#include "support/error.hpp"
#include "support/process.hpp"
#include "toolchain/cache.hpp"
#include "toolchain/installation.hpp"

namespace stridescope::engine::native {
namespace {

struct Compiler {
  process::Command command;
  std::string identity;
};

// Several kinds of machine may share one cache.
std::string host_features() {
  std::ifstream file("/proc/cpuinfo");
  std::string line;
  while (std::getline(file, line) && !line.starts_with("flags") && !line.starts_with("Features")) {
  }
  return line;
}

const Compiler& compiler() {
  // Never destroyed: a compilation may still be running when the program exits.
  static const Compiler* const known = [] {
    const std::string program = toolchain::library_folder() / "stridescope-compiler",
                      library = toolchain::data_folder() / "lane-library.bc",
                      cpu = process::variable("STRIDESCOPE_COMPILE_FOR");
    const std::string identity = toolchain::CacheKey("compiler")
                                     .add(read_file(program))
                                     .add(read_file(library))
                                     .add(cpu.empty() ? host_features() : cpu)
                                     .name();
    return new Compiler{{{program, library, cpu}}, identity};
  }();
  return *known;
}

}  // namespace

Library::~Library() {
  if (handle_ != nullptr) dlclose(handle_);
}

template <class Produce>
void Library::finish(const std::string& symbol, Produce produce) {
  try {
    const std::string bytes = produce();
    file_ = FileDescriptor(memfd_create("stridescope-kernel", MFD_CLOEXEC));
    if (!file_ || write(file_.get(), bytes.data(), bytes.size()) != std::ssize(bytes))
      throw Error("cannot make a file in memory: {}", std::strerror(errno));
    handle_ = dlopen(fmt::format("/proc/self/fd/{}", file_.get()).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) entry_ = reinterpret_cast<Entry>(dlsym(handle_, symbol.c_str()));
    if (entry_ == nullptr) throw Error("cannot load compiled code: {}", dlerror());
  } catch (const std::exception& error) {
    error_ = error.what();
  }
  finished_ = true;
  finished_.notify_all();
}

std::shared_ptr<Library> Library::start(std::string text) {
  auto library = std::make_shared<Library>();
  const toolchain::CacheKey key = toolchain::CacheKey("native").add(compiler().identity).add(text);
  // Each has its own name, so that no mix-up of files can run the wrong kernel.
  std::string symbol = key.name();
  std::ranges::replace_if(symbol, [](char letter) { return std::isalnum(letter) == 0; }, '_');
  if (std::optional<std::string> bytes = toolchain::load_cached(key)) {
    library->finish(symbol, [&] { return std::move(*bytes); });
    return library;
  }
  text.replace(text.find(kEntryPlaceholder), kEntryPlaceholder.size(), symbol);
  std::thread([library, key, symbol, text = std::move(text)] {
    // The program's signals are for its own threads, and Ctrl-C is not for the compiler.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    library->finish(symbol, [&] {
      std::string bytes = process::run_checked(compiler().command, text).out;
      if (!bytes.empty()) toolchain::store_cached(key, bytes);
      return bytes;
    });
  }).detach();
  return library;
}

}  // namespace stridescope::engine::native
