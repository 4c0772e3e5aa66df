// The one reader of a program's source: finds the unit that a file belongs to, and has it parsed once.
#pragma once

#include <future>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "source/facts.hpp"
#include "source/questions.hpp"

namespace stridescope::source {

// As against the PTX and Python that a kernel may also come from.
bool is_cxx_file(const std::string& file);

struct Parsed {
  Unit unit;
  Facts facts;
  bool is_guessed = false;  // Nothing says how the file was compiled, so its flags may be wrong.

  std::optional<std::uint32_t> file_number(const std::string& path) const;
  // The innermost function as written that holds the line, or null.
  const Function* function_at(const SourceLine& where) const;
  // The same, if its name is the kernel's: the source may have changed since the build.
  const Function* kernel_at(const SourceLine& where, std::string_view name) const;
  bool has_errors_in(const Function& function) const;
};

// Any thread may call it. What it returns lives as long as it does.
class Reader {
 public:
  explicit Reader(int capability) : capability_(capability) {}

  int capability() const { return capability_; }

  // The sources of `stridescope run`. Those of CUDA are parsed at once, beside the compiler and the program.
  void add_program(const std::vector<Unit>& units, bool is_whole);
  // Adds what `stridescope build` recorded in a program or library.
  void add_binary(const std::string& binary);

  // Adds what a process says about a kernel: its binary, or the text that it made.
  void add_kernel(const KernelSource& kernel);

  // The unit that is or includes the file. Null for a library's file, another language, or a file that is gone.
  const Parsed* parsed(const std::string& file, bool is_device_code);
  const Parsed* parsed(const KernelSource& kernel);

  // Every known unit, if all can be parsed; otherwise none.
  std::vector<const Parsed*> all_units();
  // Whether the program has no other code, apart from installed libraries.
  bool knows_whole_program() const { return is_whole_; }
  // The CUDA units that the program was compiled from, where they have been asked for. Null for one that failed.
  std::map<std::string, const Parsed*> cuda_units();
  // A file as it was compiled.
  std::optional<std::string> text(const std::string& file);

 private:
  struct Entry {
    Unit unit;
    bool is_guessed = false;
    std::optional<OpenclText> opencl;
    std::shared_future<std::optional<Parsed>> result;  // Invalid until parsing starts.
  };

  std::vector<Entry*> entries(bool cuda_only);
  void start(Entry& entry);
  const Parsed* finish(Entry& entry);
  Entry& guess(Entry entry);

  int capability_;
  bool is_whole_ = false;
  std::mutex mutex_;
  std::set<std::string> binaries_;
  std::list<Entry> known_;
  std::map<std::string, Entry> guessed_;  // By a digest of the unit.
  std::map<std::string, Entry*> made_;    // The latest that a process made at run time, by the name of its file.
};

}  // namespace stridescope::source
