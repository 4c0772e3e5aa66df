#include "engine/interpret/progress.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "engine/interpret/mbarrier.hpp"

namespace stridescope::engine {
namespace {

constexpr std::uint32_t kLongestPollingLoop = 63;  // In accesses.
constexpr std::uint32_t kRepeatsBeforeYielding = 2;
// Until lanes have been seen to wait for each other, they have long enough to reconverge after an ordinary loop.
constexpr std::uint16_t kLooksBeforeFirstYield = 256, kLooksBeforeYielding = 4;
constexpr std::uint64_t kIdleRoundsBeforeWatching = 8;

struct Hash {
  std::uint64_t value = 0;

  void add(std::uint64_t word) { value = std::rotl((value ^ word) * 0x9E3779B97F4A7C15ULL, 29) + 1; }
};

void add_register(Hash& hash, const std::byte* slot, RegisterClass kind, LaneMask lanes) {
  if (kind == RegisterClass::predicate) return hash.add(*reinterpret_cast<const LaneMask*>(slot) & lanes);
  for (const unsigned lane : SetBits(lanes)) {
    hash.add(kind == RegisterClass::wide ? reinterpret_cast<const std::uint64_t*>(slot)[lane]
                                         : reinterpret_cast<const std::uint32_t*>(slot)[lane]);
  }
}

template <class Visit>
void each_block(std::span<SmState* const> sms, Visit visit) {
  for (SmState* sm : sms) {
    for (SmState::Slot& slot : sm->slots) {
      if (slot.block && !visit(*slot.block)) return;
    }
  }
}

}  // namespace

void note_look(Executor& x) {
  Warp& warp = *x.warp;
  if (warp.paths.empty()) return;
  const auto lookers = static_cast<std::uint8_t>(std::popcount(x.mask));
  warp.kept_waiting &= warp.info.live & ~x.mask;
  // A loop that lanes are leaving is making progress.
  if (warp.kept_waiting == 0 || lookers < warp.fewest_lookers) {
    warp.kept_waiting = warp.info.live & ~x.mask;
    warp.fewest_lookers = lookers;
    warp.looks = 0;
  }
  if (++warp.looks < (warp.takes_turns ? kLooksBeforeYielding : kLooksBeforeFirstYield)) return;
  warp.looks = 0;
  if (std::ranges::all_of(warp.paths, [](const Path& path) { return path.state == Path::State::at_barrier; })) return;
  warp.takes_turns = x.interrupted = true;
}

void note_poll(Executor& x, const Op& op, const Part& part) {
  note_look(x);
  std::uint64_t seen = 0;
  const std::byte* const base = part.data();
  for (const unsigned lane : SetBits(part.pattern.lanes)) {
    std::uint32_t word = 0;
    op.access.bytes() >= 4 ? std::memcpy(&word, base + part.pattern.offsets[lane], 4)
                           : std::memcpy(&word, base + part.pattern.offsets[lane], 1);
    seen += word;
  }
  Hash signature;
  for (const std::uint64_t word : {std::uint64_t{op.site}, part.base, part.pattern.hash, seen}) signature.add(word);
  Warp& warp = *x.warp;
  if (!warp.polls.repeats(signature.value, kLongestPollingLoop)) return;
  warp.poll_site = op.site;
  x.interrupted |= ++warp.repeated_polls >= kRepeatsBeforeYielding;
}

// Counters that steer nothing are left out, so a loop that counts its spins is still seen to repeat.
std::uint64_t DeadlockDetector::fingerprint(const ThreadBlock& block) const {
  Hash hash;
  for (const Warp& warp : block.warps) {
    for (const Path& path : warp.paths) {
      hash.add(path.block * 4 + static_cast<unsigned>(path.state));
      hash.add(path.lanes);
      const bool in_call = path.block < run_.kernel.entry_block;
      for (const SteeringRegister& steering : run_.code.steering) {
        if (in_call || (steering.first_block <= path.block && path.block <= steering.last_block)) {
          add_register(hash, warp.registers + steering.slot, steering.kind, path.lanes);
        }
      }
    }
    for (const std::uint32_t word : warp.local) hash.add(word);
    for (const auto& stack : warp.saved) {
      for (const std::uint64_t word : stack) hash.add(word);
    }
  }
  return hash.value;
}

bool DeadlockDetector::deadlocked(std::span<SmState* const> sms, bool progressed) {
  idle_rounds_ = progressed ? 0 : idle_rounds_ + 1;
  if (idle_rounds_ < kIdleRoundsBeforeWatching) return false;
  if (idle_rounds_ == kIdleRoundsBeforeWatching) {
    watching_all_ = false;
    each_block(sms, [](ThreadBlock& block) {
      block.states = {};
      block.cycling = false;
      return true;
    });
  }
  // A long computation also stores nothing, so only the first block is watched, now and then, until it cycles.
  if (!watching_all_ && idle_rounds_ % 32 != 0) return false;
  bool all_cycle = true;
  each_block(sms, [&](ThreadBlock& block) {
    unpack_(block);
    block.cycling = block.cycling || block.states.repeats(fingerprint(block), 1U << 30);
    all_cycle &= block.cycling;
    return watching_all_ |= block.cycling;
  });
  return all_cycle && !share_turns(sms);
}

// Lanes that could run may only have been kept from it by the others' loop. Returns whether there are such lanes.
bool DeadlockDetector::share_turns(std::span<SmState* const> sms) {
  bool any = false;
  each_block(sms, [&](ThreadBlock& block) {
    for (Warp& warp : block.warps) {
      if (warp.paths.size() > 1) any |= !std::exchange(warp.takes_turns, true);
    }
    return true;
  });
  if (any) idle_rounds_ = 0;
  return any;
}

std::vector<Fault> DeadlockDetector::waiting_threads(std::span<SmState* const> sms) const {
  std::map<std::uint32_t, Fault> by_site;
  each_block(sms, [&](const ThreadBlock& block) {
    for (const Warp& warp : block.warps) {
      for (const Path& path : warp.paths) {
        std::uint32_t site = warp.poll_site;
        if (path.state == Path::State::at_barrier) {
          site = run_.kernel.basic_blocks[path.block].first_site - 1;
        } else if (site == kNoSite || path.state == Path::State::at_collective) {
          site = run_.kernel.basic_blocks[path.block].first_site;
        }
        site = std::min<std::uint32_t>(site, run_.kernel.sites.size() - 1);
        const ThreadId thread{block.info.index,
                              warp.info.index * run_.kernel.warp_width + std::countr_zero(path.lanes)};
        Fault& fault = by_site.try_emplace(site, Fault{.kind = Fault::Kind::deadlock, .site = site, .thread = thread})
                           .first->second;
        const Site& waiting = run_.kernel.sites[site];
        if (thread <= fault.thread && waiting.is(SiteKind::mbarrier) && site == warp.poll_site) {
          fault.space = Space::shared;
          fault.address = warp.awaited_mbarrier;
          fault.mbarrier = mbarrier::state_at(block, warp.awaited_mbarrier);
        }
        fault.thread = std::min(fault.thread, thread);
        fault.count += std::popcount(path.lanes);
      }
    }
    return true;
  });
  std::vector<Fault> faults;
  faults.reserve(by_site.size());
  for (const auto& [site, fault] : by_site) faults.push_back(fault);
  return faults;
}

}  // namespace stridescope::engine
