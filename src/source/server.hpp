// Answers the questions of the run's processes, while the command waits for them.
#pragma once

#include <thread>

#include "source/reader.hpp"
#include "source/symbols.hpp"

namespace stridescope::source {

class Server {
 public:
  Server(const std::filesystem::path& run_folder, Reader& reader);
  ~Server();

 private:
  void accept_all();
  void serve(const Connection& connection);

  SourceLine answer(const CallingLine& question);
  std::string answer(const AllocatedVariable& question);
  std::vector<ParameterName> answer(const ParameterNames& question);
  static std::string answer(const FirstKernelName& question);
  PatchedKernel answer(const CompileEdit& question);
  bool answer(const Foresee& question);

  Reader& reader_;
  FileDescriptor listener_;
  std::mutex symbols_mutex_;
  std::map<std::string, Symbols> symbols_;  // By the identity of the file, which a script may build anew.
  std::thread acceptor_;
};

}  // namespace stridescope::source
