// Launches from a kernel. A parent cannot wait for its children, so they may run once it has ended: in the order of
// their launches, each with its own descendants, and the tail launches last.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "engine/launch.hpp"
#include "runtime/module.hpp"

namespace stridescope::runtime {

class Children final : public engine::ChildLaunches {
 public:
  struct Child {
    Function* function = nullptr;
    Request request;
    std::vector<std::byte> arguments;
  };

  Children(Module::State& module, std::size_t most_pending) : module_(module), most_pending_(most_pending) {}
  ~Children() override { free_buffers(); }

  std::uint64_t prepare(const Request& request) override;
  std::uint32_t submit(std::uint64_t arguments, std::uint64_t stream, std::uint64_t thread) override;
  std::uint32_t last_error(std::uint64_t thread, bool clears) override;
  // Between launches.
  std::optional<Child> next();
  bool is_argument_buffer(const engine::Allocation& allocation) const { return prepared_.contains(allocation.address); }

 private:
  void free_buffers();

  Module::State& module_;
  std::size_t most_pending_;
  std::map<std::uint64_t, std::uint32_t> errors_;  // By thread.
  std::map<std::uint64_t, Child> prepared_;        // By the address of their arguments.
  std::vector<Child> launched_, tail_;             // By the running kernel.
  std::vector<Child> waiting_;                     // The next is last.
};

}  // namespace stridescope::runtime
