// Turns generated text into code in this process, by way of stridescope-compiler and the cache.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "engine/native/frame.hpp"
#include "support/files.hpp"

namespace stridescope::engine::native {

class Library {
 public:
  // Takes the code from the cache, or else starts to compile it beside the caller, which need not outlive that.
  static std::shared_ptr<Library> start(std::string text);
  ~Library();

  bool is_finished() const { return finished_; }
  void wait() const { finished_.wait(false); }
  // Once it is finished: one of these two is set.
  Entry entry() const { return entry_; }
  const std::string& error() const { return error_; }

 private:
  template <class Produce>
  void finish(const std::string& symbol, Produce produce);

  FileDescriptor file_;  // While it is open, no other library gets its name.
  void* handle_ = nullptr;
  Entry entry_ = nullptr;
  std::string error_;
  std::atomic<bool> finished_ = false;
};

}  // namespace stridescope::engine::native
