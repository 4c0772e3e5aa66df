#include "toolchain/compile.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "toolchain/cache.hpp"
#include "toolchain/installation.hpp"
#include "toolchain/nvidia/early_assembly.hpp"
#include "toolchain/tools.hpp"
#include "toolchain/traced_run.hpp"

namespace stridescope::toolchain {
namespace fs = std::filesystem;
namespace {

// A command without its input and output, and what else its result depends on.
struct Step {
  Words command;
  std::string identity;
};

// What a step made, and what the compiler said. The cache keeps both, so that every run reads the same.
struct Product {
  std::string warnings, bytes;
};

std::string identity_on_path(std::string_view name) {
  const auto programs = programs_on_path(name);
  return programs.empty() ? "" : file_identity(programs.front());
}

Step nvcc_step(const Sources& sources, int capability) {
  const InstalledTool& nvcc = require_tool(Tool::nvcc);
  Step step{{nvcc.path}, nvcc.identity + identity_on_path("gcc")};
  if (!sources.has_flag({"-O", "--optimize"})) step.command.push_back("-O2");
  if (!sources.has_flag({"-G", "--device-debug", "-lineinfo", "--generate-line-info"}))
    step.command.push_back("-lineinfo");
  step.command = step.command + ptx_flags(choose_architecture(sources.architectures, capability));
  return step;
}

Step clang_step(bool cxx) {
  const InstalledTool& clang = require_tool(cxx ? Tool::clangxx : Tool::clang);
  return {Words{clang.path, "-O2", "-Qunused-arguments"} + lenient_flags(), clang.identity};
}

// One command line may serve both C and C++ sources, but a standard is for one language.
Words flags_for(Language language, const Sources& sources) {
  Words flags = sources.flags;
  if (sources.kind == ProgramKind::cuda || sources.has_flag({"-x"})) return flags;
  std::erase_if(flags, [&](const std::string& flag) {
    return flag.starts_with("-std=") && (flag.find("++") != flag.npos) != (language == Language::cxx);
  });
  return flags;
}

Step compile_step(const Sources& sources, const std::string& file, int capability) {
  const Language language = *language_of(file);
  const Words flags = flags_for(language, sources);
  if (sources.kind == ProgramKind::cuda) {
    Step step = nvcc_step(sources, capability);
    if (language == Language::cuda) step.command = step.command + cuda_legacy_flags() + Words{"-x", "cu"};
    // The macro changes the name of a type, so every source must see it.
    const auto is_cuda = [](const std::string& other) { return language_of(other) == Language::cuda; };
    const auto is_installed = [](const std::string& library) { return library.starts_with("-l"); };
    if (std::ranges::all_of(sources.files, is_cuda) && std::ranges::all_of(sources.libraries, is_installed)) {
      step.command.push_back("-DSTRIDESCOPE_LEGACY_PROPERTIES");
    }
    if (!sources.has_flag({"-g", "--debug"})) step.command.push_back(kHostLinesFlag);
    step.command = step.command + flags;
    return step;
  }
  Step step = clang_step(language == Language::cxx);
  step.command = step.command + flags + (sources.kind == ProgramKind::cpu ? instrumenting_flags() : Words{"-g"});
  step.identity += file_identity(library_folder() / "stridescope-cpu-pass.so");
  return step;
}

bool is_relocatable(const Sources& sources) {
  return sources.has_flag({"-rdc", "--relocatable-device-code", "-dc", "-dlto"});
}

Step link_step(const Sources& sources, int capability) {
  Words flags = sources.flags;
  if (const auto language = std::ranges::find(flags, "-x"); language != flags.end())
    flags.erase(language, language + 2);
  if (sources.kind == ProgramKind::cuda) {
    Step step = nvcc_step(sources, capability);
    step.command = step.command + Words{"-cudart", "shared", "-L" + cuda_link_folder().string()} + flags;
    if (!is_relocatable(sources)) step.command.push_back("--no-device-link");
    return step;
  }
  const auto is_cxx = [](const std::string& file) { return language_of(file) == Language::cxx; };
  Step step = clang_step(std::ranges::any_of(sources.files, is_cxx) || sources.has_flag({"-x"}));
  step.command = step.command + flags;
  return step;
}

CacheKey key_of(std::string_view kind, const Step& step, const Sources& sources) {
  CacheKey key(fmt::format("traced-{}", kind));
  key.add(step.command).add(step.identity);
  for (const char* name : {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "NVCC_PREPEND_FLAGS",
                           "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "GCC_EXEC_PREFIX", "COMPILER_PATH", "LD_RUN_PATH",
                           "CCC_OVERRIDE_OPTIONS", "INCLUDES", "SYSTEM_INCLUDES", "LIBRARIES", "PTXAS_FLAGS"}) {
    key.add(process::variable(name));
  }
  for (const std::string& flag : sources.flags) {
    // A cluster's machines share a home folder, and so the cache, but not always an instruction set.
    if (flag.find("=native") != flag.npos) key.add(try_read_file("/proc/sys/kernel/hostname").value_or(""));
  }
  // The working folder gets into the debug information through relative paths.
  const auto is_relative = [](const std::string& file) { return fs::path(file).is_relative(); };
  if (std::ranges::any_of(sources.files, is_relative) || sources.has_flag({"-I", "-i", "--include", "--pre-include"})) {
    key.add(fs::current_path().string());
  }
  return key;
}

// Nothing but nvcc's complaint tells a texture reference from another use of the word.
process::Output run_compiler(const Words& command, const fs::path& folder, const Trace& trace) {
  try {
    return process::run_checked(trace.around({command, {}, folder}));
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("texture is not a template") == std::string_view::npos) throw;
    return process::run_checked(trace.around({command + Words{"-include", "cuda_texture_references.h"}, {}, folder}));
  }
}

// The output's folder is the command's own.
Product make(CacheKey key, const Words& command, const fs::path& output, const PtxRequest& request = {}) {
  for (const auto& [file, text] : request.texts) key.add(file).add(text).add(request.folder.string());
  const std::string entry = cached_compilation(key, [&] {
    Trace trace(output.parent_path());
    for (const auto& [file, text] : request.texts) trace.substitute(file, text);
    const process::Output said = run_compiler(command + Words{"-o", output}, request.folder, trace);
    Compiled compiled{said.err + '\0' + read_file(output), trace.inputs()};
    for (Input& input : compiled.inputs) input.path = request.folder / input.path;
    return compiled;
  });
  const std::size_t end = entry.find('\0');
  return {entry.substr(0, end), entry.substr(end + 1)};
}

void check_source(const Sources& sources, const std::string& file) {
  if (!fs::is_regular_file(file)) throw Error("{}: no such source file", file);
  // nvcc hands its command lines to a shell, in double quotes.
  if (sources.kind == ProgramKind::cuda && fs::absolute(file).string().find_first_of("$`\"") != std::string::npos) {
    throw Error("{}: nvcc cannot take a path that holds $, ` or \"; rename it", fs::absolute(file).string());
  }
}

Product compile(const Sources& sources, const std::string& file, int capability, const fs::path& object) {
  check_source(sources, file);
  const Step step = compile_step(sources, file, capability);
  Words command = step.command + Words{"-c", file};
  if (sources.kind == ProgramKind::cuda) command = command + Words{"--keep", "--keep-dir", object.parent_path()};
  return make(key_of("object", step, sources).add(file), command, object);
}

std::vector<Product> compile_all(const Sources& sources, int capability, const Words& objects) {
  std::vector<Product> products(objects.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i; (i = next++) < objects.size();)
      products[i] = compile(sources, sources.files[i], capability, objects[i]);
  };
  std::vector<std::future<void>> workers;
  while (workers.size() < std::min<std::size_t>(objects.size(), std::max(1U, std::thread::hardware_concurrency()))) {
    workers.push_back(std::async(std::launch::async, work));
  }
  for (std::future<void>& worker : workers) worker.get();
  return products;
}

Words ptxas_options_in(const Words& flags) {
  Words options;
  for (auto word = flags.begin(); word != flags.end(); ++word) {
    const std::string flag = word->substr(0, word->find('='));
    const auto value = [&] {
      return flag != *word ? word->substr(flag.size() + 1) : word + 1 != flags.end() ? *++word : "";
    };
    if (flag == "-Xptxas" || flag == "--ptxas-options") {
      const std::string list = value();
      for (const std::string_view option : split(list, ',')) options.emplace_back(option);
    } else if (flag.ends_with("-maxrregcount") || flag.ends_with("-fmad")) {
      options.push_back(flag + "=" + value());
    }
  }
  return options;
}

}  // namespace

Ptx compile_to_ptx(const Sources& sources, int capability, const PtxRequest& request) {
  const std::string& instance = request.instance;
  const std::string& file = sources.files.at(0);
  check_source(sources, file);
  const Step step = compile_step(sources, file, capability);
  const TemporaryFolder scratch;
  const fs::path user = scratch.path() / "instance.cu";
  Words input = {file};
  if (!instance.empty()) {
    write_file(user, fmt::format("#include \"{}\"\nauto* stridescope_instance = {};\n", fs::absolute(file).string(),
                                 instance));
    input = {user};
  }
  Product product = make(key_of("ptx", step, sources).add(file).add(instance), step.command + Words{"-ptx"} + input,
                         scratch.path() / "kernel.ptx", request);
  return {std::move(product.bytes), std::move(product.warnings), ptxas_options_in(sources.flags)};
}

Program compile_program(const Sources& sources, int capability, const fs::path& folder) {
  const TemporaryFolder scratch(folder);
  Words objects;
  std::vector<std::jthread> assemblers;
  while (objects.size() < sources.files.size()) {
    const fs::path own_folder = scratch.path() / std::to_string(objects.size());
    fs::create_directory(own_folder);
    objects.push_back(own_folder / "source.o");
    if (sources.kind == ProgramKind::cuda && !is_relocatable(sources))
      assemblers.push_back(assemble_early(own_folder, capability));
  }
  const std::vector<Product> products = compile_all(sources, capability, objects);

  Program program{folder / fs::path(sources.files.front()).stem()};
  const Step step = link_step(sources, capability);
  const Words libraries =
      sources.libraries + Words{"-lm"} + (sources.kind == ProgramKind::cpu ? instrumented_link_flags() : Words{});
  CacheKey key = key_of("program", step, sources).add(libraries);
  for (std::size_t i = 0; i < objects.size(); ++i) {
    write_file(objects[i], products[i].bytes);
    key.add(products[i].bytes);
    program.warnings += products[i].warnings;
  }
  const Product linked = make(key, step.command + objects + libraries, scratch.path() / "program");
  program.warnings += linked.warnings;
  write_file(program.path, linked.bytes);
  fs::permissions(program.path, fs::perms::owner_all);
  return program;
}

}  // namespace stridescope::toolchain
