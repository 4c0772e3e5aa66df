// The host program of a lone kernel: it makes the buffers, launches once and saves what was asked for.
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "cli/launcher/arguments.hpp"
#include "cli/launcher/lone_kernel.hpp"
#include "runtime/context.hpp"
#include "runtime/interruption.hpp"
#include "runtime/quick.hpp"
#include "support/files.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace stridescope::cli::launcher {
namespace {

namespace fs = std::filesystem;
using Content = Buffer::Content;

struct Save {
  std::size_t argument;
  fs::path path;
};

std::vector<Save> read_saves(const Request& request, const Signature& signature, std::span<const Argument> arguments) {
  std::vector<Save> saves;
  for (const std::string& word : request.saves) {
    const std::size_t equals = word.find('=');
    const auto parameter = std::ranges::find(signature.parameters, word.substr(0, equals), &Parameter::name);
    const auto index = static_cast<std::size_t>(parameter - signature.parameters.begin());
    if (equals == std::string::npos || index == arguments.size() || !std::holds_alternative<Buffer>(arguments[index])) {
      throw Error("--save {}: write NAME=FILE.npy, with the name of a buffer.\nThe kernel is {}", word,
                  signature.shown());
    }
    const fs::path path = word.substr(equals + 1);
    if (lower_case(path.extension().string()) != ".npy") throw Error("--save {}: the file must end in .npy", word);
    if (!fs::is_directory(fs::absolute(path).parent_path())) throw Error("--save {}: there is no such folder", word);
    if (std::ranges::count(saves, path, &Save::path) != 0) throw Error("--save {}: that file is named twice", word);
    saves.push_back({index, path});
  }
  return saves;
}

engine::Allocation& allocate(const std::string& name, const Buffer& buffer, std::uint64_t seed) {
  runtime::Context& device = runtime::Context::get();
  const auto host_bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  engine::Allocation* allocation = device.memory().allocate(buffer.size, engine::MemoryKind::device, name);
  if (allocation == nullptr || device.memory().used() > host_bytes) {
    throw Error("{}, of {}, does not fit in the memory of {}", name, format_bytes(static_cast<double>(buffer.size)),
                allocation == nullptr ? "the device" : "this machine");
  }
  if (buffer.content == Content::empty) return *allocation;
  const std::span bytes(reinterpret_cast<char*>(allocation->data), buffer.size);
  engine::DeviceMemory::changed(*allocation);
  if (buffer.content == Content::file) std::ranges::copy(buffer.bytes, bytes.begin());
  if (buffer.content == Content::random || buffer.content == Content::ramp) buffer.generate(bytes, seed);
  allocation->defined.define(0, buffer.size);
  device.written(*allocation, 0, buffer.size);
  return *allocation;
}

template <class T>
opencl::ArgumentValue value_of(std::span<const T> items) {
  const std::span bytes = std::as_bytes(items);
  return {.bytes = {bytes.begin(), bytes.end()}};
}

int run(const Request& request) {
  const auto lock = runtime::Context::lock();
  const std::unique_ptr<LoneKernel> kernel = LoneKernel::load(request);
  const Signature signature = kernel->signature();
  const std::vector<Argument> arguments = read_arguments(signature, request.arguments);
  const std::vector<Save> saves = read_saves(request, signature, arguments);
  const std::uint64_t seed = request.seed.empty() ? 0 : parse_count(request.seed);

  std::vector<opencl::ArgumentValue> values(arguments.size());
  std::vector<engine::Allocation*> allocations(arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (const auto* value = std::get_if<Value>(&arguments[i])) values[i] = value_of<char>(value->bytes);
    if (const auto* local = std::get_if<LocalBuffer>(&arguments[i])) values[i].local_bytes = local->size;
    if (const auto* buffer = std::get_if<Buffer>(&arguments[i])) {
      allocations[i] = &allocate(signature.parameters[i].name, *buffer, seed * arguments.size() + i);
      values[i] = value_of<std::uint64_t>({&allocations[i]->address, 1});
    }
  }
  const runtime::LaunchRequest launch = kernel->prepare(values);
  if (const auto refusal = runtime::refuse(kernel->function(), launch)) {
    throw Error("{} cannot be launched: {}", signature.name, refusal->message);
  }

  write_file(runtime::Context::get().options().folder / kLaunchedMark, "");
  const engine::Outcome::End end = runtime::launch(kernel->function(), launch).end;
  runtime::end_if_interrupted();
  if (end != engine::Outcome::End::finished) {
    if (!saves.empty()) runtime::Context::get().note("The kernel did not finish, so no buffer was saved.");
    return 1;
  }
  for (const Save& save : saves) runtime::before_host_reads(*allocations[save.argument]);
  for (const auto& [index, path] : saves) {
    const std::string_view bytes(reinterpret_cast<const char*>(allocations[index]->data), allocations[index]->size);
    write_file(path, encode_npy(std::get<Buffer>(arguments[index]).layout, bytes));
  }
  return 0;
}

}  // namespace
}  // namespace stridescope::cli::launcher

int main(int count, char** words) {
  using namespace stridescope;
  try {
    return cli::launcher::run(cli::launcher::Request::from_words({words + 1, words + count}));
  } catch (const std::exception& error) {
    fmt::print(stderr, "stridescope: {}\n", printable(trim(replace_all(error.what(), "\r\n", "\n"))));
    return kFailureStatus;
  }
}
