#include "frontends/cuda/core/held_work.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>

#include "frontends/cuda/core/memory.hpp"

namespace stridescope::cuda {
namespace {

struct HeldWork : std::deque<Work> {};

// A loop's blocks are adjacent, so some later block branches back.
bool is_in_loop(const engine::Kernel& kernel, std::uint32_t block) {
  return std::any_of(kernel.basic_blocks.begin() + block, kernel.basic_blocks.end(),
                     [&](const engine::BasicBlock& later) {
                       return std::ranges::any_of(later.successors, [&](std::uint32_t next) { return next <= block; });
                     });
}

std::vector<engine::Origin> find_polled(const engine::Kernel& kernel) {
  std::vector<engine::Origin> origins;
  for (const engine::Site& site : kernel.sites) {
    const bool sees_the_host =
        site.is_volatile || (site.order != engine::Order::weak && site.scope == engine::Scope::system);
    if (site.access == engine::AccessKind::load && sees_the_host && site.origin.kind != engine::Origin::Kind::unknown &&
        std::ranges::count(origins, site.origin) == 0 && is_in_loop(kernel, site.basic_block)) {
      origins.push_back(site.origin);
    }
  }
  return origins;
}

bool polls_the_host(const KernelCall& call) {
  const engine::Kernel& kernel = call.kernel->function().kernel();
  if (!call.kernel->polled) call.kernel->polled = find_polled(kernel);
  return std::ranges::any_of(*call.kernel->polled, [&](engine::Origin origin) {
    std::uint64_t address = 0;
    if (origin.kind == engine::Origin::Kind::variable) {
      address = kernel.variables[origin.index].address;
    } else if (origin.index + sizeof address <= call.arguments.size()) {
      std::memcpy(&address, &call.arguments[origin.index], sizeof address);
    }
    const cudaMemoryType type = type_of(Context::get().memory().find(address));
    return type == cudaMemoryTypeHost || type == cudaMemoryTypeManaged;
  });
}

// The program may reuse such memory as soon as the call returns.
bool copies_pageable_memory(const Work& work) {
  const auto is_pageable = [](const void* pointer) {
    return pointer != nullptr && Context::get().memory().find(address_of(pointer)) == nullptr;
  };
  const auto* copy = std::get_if<Copy>(&work);
  return copy != nullptr && (is_pageable(copy->srcPtr.ptr) || is_pageable(copy->dstPtr.ptr));
}

}  // namespace

void run_or_hold(Work work) {
  auto& held = singleton<HeldWork>();
  if (!held.empty() && copies_pageable_memory(work)) run_held_work();
  const auto* call = std::get_if<KernelCall>(&work);
  if (held.empty() && (call == nullptr || !polls_the_host(*call))) return run_work(work);
  check_work(work);
  held.push_back(std::move(work));
}

void run_held_work() {
  for (auto& held = singleton<HeldWork>(); !held.empty();) {
    const Work work = std::move(held.front());
    held.pop_front();
    run_work(work);
  }
}

}  // namespace stridescope::cuda
