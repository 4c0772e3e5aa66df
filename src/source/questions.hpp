// What a front end asks the command about the program's source. The user's process reads no source and no debug
// information itself.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "source/edits.hpp"
#include "source/wire.hpp"
#include "support/files.hpp"

namespace stridescope::source {

// OpenCL C with its headers pasted in.
struct OpenclText {
  std::string text;
  std::vector<std::string> options;
};

struct KernelSource {
  SourceLine where;
  std::string name;                          // As "ns::scale<float>".
  std::string binary;                        // The program or library that holds it.
  std::map<std::string, std::string> texts;  // Source made at run time, by the name that the PTX gives it.
  std::vector<OpenclText> opencl_units;      // Empty for CUDA.
};

// Says where a kernel's source is. CUDA is then parsed, so that later questions wait less.
struct Foresee {
  using Answer = bool;
  KernelSource kernel;
};

// The innermost of some calls that is made in the user's own source.
struct CallingLine {
  using Answer = SourceLine;
  std::string binary;
  std::vector<std::uint64_t> addresses;  // In that file, innermost first.
};

// "grid.cells" for the line of `cudaMalloc(&grid.cells, n)`. Empty if the line allocates none, or several.
struct AllocatedVariable {
  using Answer = std::string;
  std::string binary;
  SourceLine call;
};

// A parameter, or a member of one such as "p.data".
struct ParameterName {
  std::uint32_t parameter = 0, offset = 0;  // The offset is within the parameter.
  std::string name, type;
};

// Empty if no definition there has parameters of these sizes.
struct ParameterNames {
  using Answer = std::vector<ParameterName>;
  KernelSource kernel;
  std::vector<std::uint32_t> sizes;
};

struct FirstKernelName {
  using Answer = std::string;
  OpenclText program;
};

struct PatchedKernel {
  Patch patch;               // With what the parser has proved.
  std::string ptx;           // Of the patched unit.
  std::string original_ptx;  // Of the unpatched one, if its flags had to be guessed. It must match what was loaded.
};

// Makes an edit and compiles it. The PTX is empty if either fails, and the diff also if the source has no file.
struct CompileEdit {
  using Answer = PatchedKernel;
  KernelSource kernel;
  Edit edit;
  std::string target;  // Such as "sm_90".
};

using Question = std::variant<Foresee, CallingLine, AllocatedVariable, ParameterNames, FirstKernelName, CompileEdit>;

// The command listens on a socket in the run folder. Each connection carries one question and its answer.
class Connection {
 public:
  // The socket on which the command accepts connections.
  static FileDescriptor listen_in(const std::filesystem::path& run_folder);
  // False in a process that stridescope did not start, or that has outlived it.
  static Connection to_command();
  explicit Connection(FileDescriptor socket) : socket_(std::move(socket)) {}

  explicit operator bool() const { return static_cast<bool>(socket_); }
  void send(std::string_view bytes) const;
  std::string receive() const;  // Empty if the other side has gone.

 private:
  FileDescriptor socket_;
};

std::string exchange(const Question& question);

// The answer is empty if there is no command to ask.
template <class Asked>
typename Asked::Answer ask(Asked question) {
  const std::string bytes = exchange(Question(std::move(question)));
  return bytes.empty() ? typename Asked::Answer() : wire::decode<typename Asked::Answer>(bytes);
}

}  // namespace stridescope::source
