#include "source/server.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "source/kernel_patches.hpp"
#include "source/names.hpp"
#include "source/parse.hpp"
#include "support/library_files.hpp"
#include "toolchain/cache.hpp"

namespace stridescope::source {

Server::Server(const std::filesystem::path& run_folder, Reader& reader)
    : reader_(reader), listener_(Connection::listen_in(run_folder)), acceptor_([this] { accept_all(); }) {}

Server::~Server() {
  shutdown(listener_.get(), SHUT_RDWR);
  acceptor_.join();
}

void Server::accept_all() {
  std::list<std::future<void>> answering;
  while (true) {
    FileDescriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket && errno == EINVAL) return;
    if (!socket) continue;
    answering.remove_if(
        [](const auto& task) { return task.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
    // A task that throws closes its connection, and the asker goes on without an answer.
    answering.push_back(std::async(
        std::launch::async, [this](FileDescriptor own) { serve(Connection(std::move(own))); }, std::move(socket)));
  }
}

void Server::serve(const Connection& connection) {
  const auto question = wire::decode<Question>(connection.receive());
  if (const auto* foreseen = std::get_if<Foresee>(&question)) {
    reader_.add_kernel(foreseen->kernel);
    connection.send("");
  }
  std::visit([&](const auto& asked) { connection.send(wire::encode(this->answer(asked))); }, question);
}

bool Server::answer(const Foresee& question) {
  return question.kernel.opencl_units.empty() && reader_.parsed(question.kernel) != nullptr;
}

SourceLine Server::answer(const CallingLine& question) {
  const std::lock_guard lock(symbols_mutex_);
  Symbols& symbols = symbols_.try_emplace(toolchain::file_identity(question.binary), question.binary).first->second;
  for (const std::uint64_t address : question.addresses) {
    for (const Symbols::Frame& frame : symbols.frames(address)) {
      // nvcc makes the code that launches a kernel in a file of its own.
      const bool is_stub =
          frame.where.file.ends_with(".stub.c") || frame.function.find("__device_stub__") != std::string::npos;
      if (frame.where.line != 0 && !is_stub && !is_library_file(frame.where.file)) return frame.where;
    }
  }
  return {};
}

std::string Server::answer(const AllocatedVariable& question) {
  reader_.add_binary(question.binary);
  const Parsed* unit = reader_.parsed(question.call.file, false);
  return unit != nullptr ? allocated_variable(*unit, question.call) : "";
}

std::vector<ParameterName> Server::answer(const ParameterNames& question) {
  const Parsed* unit = reader_.parsed(question.kernel);
  if (unit == nullptr) return {};
  return parameter_names(*unit, question.kernel.where, question.kernel.name, question.sizes);
}

std::string Server::answer(const FirstKernelName& question) {
  const Facts facts = parse(question.program).value_or(Facts());
  const auto kernel = std::ranges::find_if(facts.functions, &Function::is_kernel);
  return kernel != facts.functions.end() ? kernel->name : "";
}

PatchedKernel Server::answer(const CompileEdit& question) { return compile_edit(reader_, question); }

}  // namespace stridescope::source
