#include "runtime/children.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "runtime/state.hpp"

namespace stridescope::runtime {
namespace {

constexpr std::uint64_t kTailLaunchStream = 3;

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

std::uint32_t Children::submit(std::uint64_t arguments, std::uint64_t stream, std::uint64_t /*thread*/) {
  const auto found = prepared_.find(arguments);
  if (found == prepared_.end()) return 0;
  Child& child = (stream == kTailLaunchStream ? tail_ : launched_).emplace_back(found->second);
  const std::byte* const bytes = Context::get().memory().find(arguments)->data;
  child.arguments.assign(bytes, bytes + child.function->kernel().argument_bytes);
  return 0;
}

std::optional<Children::Child> Children::next() {
  free_buffers();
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
