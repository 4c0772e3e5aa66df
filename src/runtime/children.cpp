#include "runtime/children.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "runtime/launch.hpp"
#include "runtime/state.hpp"

namespace stridescope::runtime {
namespace {

constexpr std::uint64_t kTailLaunchStream = 3;
constexpr std::uint32_t kInvalidConfiguration = 9, kTooManyPending = 69;  // CUDA's statuses.

}  // namespace

std::uint64_t Children::prepare(const Request& request) {
  Function* const function = module_.function(module_.code.kernel_at(request.function));
  if (function == nullptr) return 0;
  const engine::Allocation* const buffer = Context::get().memory().allocate(
      std::max(function->kernel().argument_bytes, 1U), engine::MemoryKind::device, "launch arguments");
  if (buffer == nullptr) return 0;
  prepared_[buffer->address] = {function, request};
  return buffer->address;
}

std::uint32_t Children::submit(std::uint64_t arguments, std::uint64_t stream, std::uint64_t thread) {
  const auto found = prepared_.find(arguments);
  if (found == prepared_.end()) return 0;
  const auto& [function, request, no_arguments] = found->second;
  if (refuse(*function, {request.grid, request.block, request.shared_bytes, function->dynamic_shared_limit})) {
    return errors_[thread] = kInvalidConfiguration;
  }
  // The others start while their parent runs, and so make room.
  if (stream == kTailLaunchStream && tail_.size() >= most_pending_) {
    record_refusal(*function, {Refusal::Resource::grid_size, fmt::format("{} tail launches are pending, which is "
                                                                         "cudaLimitDevRuntimePendingLaunchCount",
                                                                         most_pending_)});
    return errors_[thread] = kTooManyPending;
  }
  Child& child = (stream == kTailLaunchStream ? tail_ : launched_).emplace_back(found->second);
  const std::byte* const bytes = Context::get().memory().find(arguments)->data;
  child.arguments.assign(bytes, bytes + child.function->kernel().argument_bytes);
  return 0;
}

std::uint32_t Children::last_error(std::uint64_t thread, bool clears) {
  const auto error = errors_.find(thread);
  return error == errors_.end() ? 0 : clears ? std::exchange(error->second, 0) : error->second;
}

std::optional<Children::Child> Children::next() {
  free_buffers();
  errors_.clear();
  for (std::vector<Child>* made : {&tail_, &launched_}) {
    std::move(made->rbegin(), made->rend(), std::back_inserter(waiting_));
    made->clear();
  }
  if (waiting_.empty()) return std::nullopt;
  Child child = std::move(waiting_.back());
  waiting_.pop_back();
  return child;
}

void Children::free_buffers() {
  engine::DeviceMemory& memory = Context::get().memory();
  for (const auto& [address, child] : std::exchange(prepared_, {})) memory.free(*memory.find(address));
}

}  // namespace stridescope::runtime
