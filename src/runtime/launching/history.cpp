#include "runtime/launching/history.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "memory/gpu/coalescer.hpp"

namespace stridescope::runtime {
namespace {

constexpr std::size_t kMostKinds = 24, kMostVariants = 4096;
constexpr double kFamiliesInADoubling = 2;

std::uint64_t word_at(const engine::Launch& launch, std::size_t offset) {
  std::uint64_t word = 0;
  if (offset < launch.arguments.size())
    std::memcpy(&word, &launch.arguments[offset], std::min(sizeof word, launch.arguments.size() - offset));
  return word;
}

enum class Scalars : std::uint8_t { included, left_out };

engine::ContentVersion describe(const engine::Launch& launch, Scalars scalars) {
  std::vector<std::uint64_t> words = {launch.dynamic_shared_bytes, launch.cluster_size()};
  words.reserve(words.size() + launch.arguments.size() / 2);
  for (std::size_t offset = 0; offset < launch.arguments.size(); offset += sizeof(std::uint64_t)) {
    const std::uint64_t word = word_at(launch, offset);
    if (const engine::Allocation* const array = launch.memory->find(word)) {
      words.insert(words.end(), {array->size, static_cast<std::uint64_t>(array->kind), word % memory::kLineBytes});
    } else {
      words.push_back(scalars == Scalars::included ? word : 0);
    }
  }
  return engine::ContentVersion().with(launch.grid, launch.block).with_bytes(std::as_bytes(std::span(words)));
}

}  // namespace

engine::ContentVersion setting_of(const engine::Launch& launch) { return describe(launch, Scalars::left_out); }

Reference::Reference(analysis::Counters counters) : counters_(std::move(counters)) {
  std::map<const engine::Allocation*, const engine::Allocation*> copies;
  for (analysis::AccessCounters& access : counters_.accesses) {
    const engine::Allocation* const real = access.allocation;
    if (real == nullptr) continue;
    const engine::Allocation*& copy = copies[real];
    if (copy == nullptr) {
      copy = &stand_ins_.emplace_back(engine::Allocation{.id = real->id,
                                                         .kind = real->kind,
                                                         .address = real->address,
                                                         .size = real->size,
                                                         .physical = real->physical,
                                                         .name = real->name,
                                                         .is_across_the_bus = real->is_across_the_bus});
    }
    access.allocation = copy;
  }
}

analysis::Counters Reference::counters_for(const engine::Launch& launch) const {
  analysis::Counters counters = counters_;
  for (analysis::AccessCounters& access : counters.accesses) {
    const engine::Allocation* const old = access.allocation;
    if (old == nullptr) continue;
    const engine::Origin& origin = launch.kernel->sites[access.site].origin;
    const bool is_argument = origin.kind == engine::Origin::Kind::parameter;
    const engine::Allocation* const now =
        launch.memory->find(is_argument ? word_at(launch, origin.index) : old->address);
    if (now == nullptr) continue;
    access.allocation = now;
    access.example_base += now->address - old->address;
    if (access.lowest_line > access.highest_line) continue;
    const auto moved = [&](std::uint32_t line) {
      const std::uint64_t offset = static_cast<std::uint32_t>(line - old->physical / memory::kLineBytes);
      return static_cast<std::uint32_t>(now->physical / memory::kLineBytes +
                                        std::min(offset, now->size / memory::kLineBytes));
    };
    access.lowest_line = moved(access.lowest_line);
    access.highest_line = moved(access.highest_line);
  }
  return counters;
}

engine::ShortLoops& KernelHistory::short_loops() {
  if (!short_loops_) short_loops_ = std::make_unique<engine::ShortLoops>(kernel_);
  return *short_loops_;
}

std::shared_ptr<LaunchVariant> KernelHistory::variant_of(const engine::Launch& launch) {
  if (variants_.size() >= kMostVariants) variants_.clear();
  std::shared_ptr<LaunchVariant>& variant = variants_[describe(launch, Scalars::included)];
  if (!variant) variant = std::make_shared<LaunchVariant>();
  return variant;
}

KernelHistory::Family& KernelHistory::family_of(const engine::Launch& launch) {
  const double doublings = std::log2(static_cast<double>(launch.grid.count()));
  return families_[{launch.block, static_cast<int>(kFamiliesInADoubling * doublings)}];
}

std::shared_ptr<const LaunchVariant> KernelHistory::neighbour_of(const engine::Launch& launch) {
  return family_of(launch).latest;
}

void KernelHistory::ran(const engine::Launch& launch, std::shared_ptr<const LaunchVariant> variant) {
  family_of(launch).latest = std::move(variant);
}

std::shared_ptr<LaunchKind> KernelHistory::kind_like(const engine::Launch& launch,
                                                     const analysis::AccessSignature& signature) {
  std::vector<std::shared_ptr<LaunchKind>>& kinds = family_of(launch).kinds;
  auto found = std::ranges::find_if(kinds, [&](const std::shared_ptr<LaunchKind>& kind) {
    return kind->signature && kind->signature->is_like(signature);
  });
  if (found == kinds.end()) {
    // One without a signature could never be found again.
    found = std::ranges::find_if(kinds, [](const std::shared_ptr<LaunchKind>& kind) { return !kind->signature; });
    if (found != kinds.end()) kinds.erase(found);
    if (kinds.size() < kMostKinds) kinds.push_back(std::make_shared<LaunchKind>());
    found = kinds.end() - 1;
    // With too many kinds, the oldest gives up its place, but not the record of what has been spent on it.
    (*found)->signature = signature;
    (*found)->acquaintance.is_outdated = true;
  }
  std::rotate(kinds.begin(), found, found + 1);
  return kinds.front();
}

}  // namespace stridescope::runtime
