#include "memory/cpu/outer_levels.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "support/bits.hpp"

namespace stridescope::memory {

using device::Inclusion;

OuterLevels::OuterLevels(const device::Cpu& cpu, MissObserver observer)
    : cpu_(cpu),
      observer_(std::move(observer)),
      line_shift_(std::countr_zero(cpu.l1().line)),
      page_shift_(std::countr_zero(cpu.pages.size) - line_shift_),
      huge_shift_(std::countr_zero(cpu.pages.huge_size) - line_shift_),
      placement_(cpu),
      blocks_(line_shift_),
      outcomes_(MissBatch::kLargestSize + MissBatch::kSlack + Prefetcher::kRoom) {
  for (const device::CacheLevel& cache : std::span(cpu.caches).subspan(1)) {
    const SetIndex sets(cache.sets(), cache.hashed);
    const unsigned shift = std::countr_zero(cache.line) - line_shift_;
    levels_.push_back({sets, shift, cache.inclusion, cache.replacement == device::Replacement::random,
                       shift == 0 && sets.goes_by_64() && page_shift_ >= Blocks::kShift});
  }
}

void OuterLevels::add_core() {
  Core core{static_cast<std::uint32_t>(cores_.size()), Prefetcher(cpu_)};
  for (const device::TlbLevel& tlb : cpu_.tlbs) {
    const std::uint32_t sets = tlb.entries / tlb.ways;
    core.tlbs.push_back({SetIndex(sets), TagCache(sets, tlb.ways, device::Replacement::lru, 0)});
  }
  core.last_pages.resize(cpu_.tlbs.front().entries / cpu_.tlbs.front().ways);
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    const device::CacheLevel& cache = cpu_.caches[level + 1];
    // Threads beyond the device's cores get private levels of their own, and join the shared ones.
    const std::size_t instance = cache.shared_by == 1 ? core.index : core.index % cpu_.cores / cache.shared_by;
    if (instance == caches_[level].size()) {
      caches_[level].emplace_back(cache.sets(), cache.ways, cache.replacement, cpu_.pages.seed + instance);
    }
    core.caches[level] = &caches_[level][instance];
  }
  cores_.push_back(std::move(core));
}

void OuterLevels::use_huge_pages(AddressRange range) {
  const std::uint64_t end = (range.base + range.bytes) / cpu_.pages.huge_size;
  for (std::uint64_t page = divide_up(range.base, cpu_.pages.huge_size); page < end; ++page) huge_pages_.insert(page);
}

std::uint32_t OuterLevels::set_of(const Level& level, std::uint64_t line) const {
  return level.sets(placement_.physical(line) >> level.shift);
}

std::uint32_t OuterLevels::add_block(std::uint64_t line) {
  // A core on its own does not keep the sharers.
  Blocks::Block block{line >> Blocks::kShift, cores_.size() == 1 ? 1U : 0U};
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    block.first_set[level] = set_of(levels_[level], block.number << Blocks::kShift);
  }
  return blocks_.add(block);
}

inline std::uint32_t OuterLevels::id_of(std::uint64_t line) {
  const std::uint32_t block = blocks_.find(line);
  return Blocks::id_of(block != 0 ? block : add_block(line), line);
}

Blocks::Block& OuterLevels::share(std::uint64_t line, unsigned core) {
  Blocks::Block& block = blocks_.block_of(id_of(line));
  block.sharers |= 1ULL << core % 64;
  return block;
}

// Turns each request's id into the level's set and tag.
inline void OuterLevels::place(std::size_t index, Requests requests) const {
  const Level& level = levels_[index];
  if (level.by_block) {
    for (Request& request : requests) {
      request.set = blocks_.block_of(request.tag).first_set[index] ^ (request.tag & Blocks::kPlaceMask);
    }
    return;
  }
  for (Request& request : requests) {
    request.set = set_of(level, blocks_.line_of(request.tag));
    request.tag >>= level.shift;
  }
}

void OuterLevels::remove(TagCache& cache, std::size_t level, std::uint32_t id) {
  Request request{.tag = id};
  place(level, {&request, 1});
  cache.remove({&request, 1});
}

void OuterLevels::remove_from_other_cores(const Core& core, std::uint32_t id) {
  for (const unsigned sharer : SetBits(blocks_.block_of(id).sharers)) {
    for (std::size_t index = sharer; index < cores_.size(); index += 64) {
      for (std::size_t level = 0; level < levels_.size(); ++level) {
        if (TagCache* cache = cores_[index].caches[level]; cache != core.caches[level]) remove(*cache, level, id);
      }
    }
  }
}

// Finds each line's id, tells cold misses from capacity misses, and asks the prefetcher.
OuterLevels::Requests OuterLevels::admit(const Group& group) {
  Core& core = group.core;
  if (const std::size_t most = blocks_.size() + kTogether; core.visits.size() < most) core.visits.grow(2 * most);
  Visits* const all_visits = core.visits.data();
  const std::span<const std::uint64_t> lines = group.lines;
  const MissTag* const tags = group.tags;
  Outcome* const outcomes = group.outcomes;
  std::uint32_t time = core.prefetcher.time();
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::uint64_t line = lines[i];
    const MissTag tag = tags[i];
    const std::uint32_t id = id_of(line);
    requests_[i].tag = id;
    requests_[i].index = i;
    if (tag.cause() != Cause::capacity) {
      outcomes[i] = Outcome(tag.cause());
      continue;
    }
    Visits& visits = all_visits[id >> Blocks::kShift];
    static_assert(Cause{0} == Cause::cold && Cause{1} == Cause::capacity);
    outcomes[i] = Outcome(visits.seen >> (line & 63) & 1);
    visits.seen |= 1ULL << (line & 63);
    core.prefetcher.learn(evidence_, i, time += Prefetcher::kTick, line, tag.row(), visits.region);
  }
  if (std::exchange(core.prefetcher.time(), time) != time) core.prefetcher.judge(evidence_, {outcomes, lines.size()});

  const Requests requests(requests_.data(), lines.size());
  if (cores_.size() == 1) return requests;
  const std::uint64_t own = 1ULL << core.index % 64;
  for (const Request& request : requests) {
    const bool shared = (blocks_.block_of(request.tag).sharers |= own) != own;
    if (shared && tags[request.index].writes()) remove_from_other_cores(core, request.tag);
  }
  return requests;
}

// A page that is the latest in its set of the first TLB hits there and changes nothing, and most are.
inline OuterLevels::Requests OuterLevels::pages_to_translate(const Group& group, const auto& page_of) {
  const std::span<const std::uint64_t> lines = group.lines;
  TagCache::Tag* const last_pages = group.core.last_pages.data();
  const SetIndex set_of = group.core.tlbs.front().sets;
  Request* end = others_.data();
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const auto page = static_cast<TagCache::Tag>(page_of(lines[i]));
    const std::uint32_t set = set_of(page);
    end->set = set;
    end->tag = page;
    end->index = i;
    end += std::exchange(last_pages[set], page) != page;
  }
  return {others_.data(), end};
}

void OuterLevels::translate(const Group& group) {
  const auto small_page = [shift = page_shift_](std::uint64_t line) { return line >> shift; };
  const auto any_page = [&](std::uint64_t line) {
    return huge_pages_.contains(line >> huge_shift_) ? line >> huge_shift_ | 1U << 31 : small_page(line);
  };
  Requests walks = huge_pages_.empty() ? pages_to_translate(group, small_page) : pages_to_translate(group, any_page);
  Outcome* const outcomes = group.outcomes;
  std::vector<Tlb>& tlbs = group.core.tlbs;
  for (auto tlb = tlbs.begin(); tlb != tlbs.end() && !walks.empty();) {
    walks = tlb->pages.look_up(walks);
    const SetIndex next_set_of = ++tlb != tlbs.end() ? tlb->sets : SetIndex(1);
    for (Request& walk : walks) {
      walk.set = next_set_of(walk.tag);
      outcomes[walk.index] = outcome::plus(outcomes[walk.index], outcome::kTlbMiss);
    }
  }
}

// A level that keeps a copy of what passes through it. Gives the requests that go on.
OuterLevels::Requests OuterLevels::look_up(const Group& group, std::size_t level, Requests requests) {
  if (level > 0 && levels_[level - 1].inclusion == Inclusion::exclusive) {
    requests = {requests.begin(), std::ranges::remove(requests, 0U, &Request::tag).begin()};
  }
  place(level, requests);
  requests = group.core.caches[level]->look_up(requests);
  Outcome* const outcomes = group.outcomes;
  for (const Request& request : requests) {
    outcomes[request.index] = outcome::plus(outcomes[request.index], outcome::kCacheMiss);
  }
  const unsigned shift = levels_[level].shift;
  for (Request& request : shift == 0 ? Requests() : requests) {
    request.tag <<= shift;
    request.victim <<= shift;
  }
  return requests;
}

// An exclusive level hands its line over, and takes the one that the level before has evicted.
OuterLevels::Requests OuterLevels::exchange(const Group& group, std::size_t level, Requests requests) {
  const Requests offers(others_.data(), requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (level > 0) {
      offers[i].tag = requests[i].victim;
    } else {
      const std::uint32_t block = blocks_.find(group.victims[i]);
      offers[i].tag = block != 0 ? Blocks::id_of(block, group.victims[i]) : 0;
    }
  }
  place(level, requests);
  place(level, offers);
  group.core.caches[level]->exchange(requests, offers);
  const unsigned shift = levels_[level].shift;
  Request* next = requests.data();
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const Request request = {0, requests[i].tag << shift, requests[i].index, offers[i].victim << shift};
    Outcome& outcome = group.outcomes[request.index];
    outcome = outcome::plus(outcome, request.tag != 0 ? outcome::kCacheMiss : 0);
    *next = request;
    next += (request.tag | request.victim) != 0;
  }
  return {requests.data(), next};
}

// An inclusive level takes its victims from the nearer levels of every core that it serves.
void OuterLevels::recall(const Group& group, std::size_t level, Requests requests, std::vector<Recall>& recalls) {
  std::uint64_t sharers = 1;
  for (const Request& request : cores_.size() == 1 ? Requests() : requests) {
    sharers |= blocks_.block_of(request.victim).sharers;
  }
  for (const Core& core : cores_) {
    if ((sharers >> core.index % 64 & 1) == 0 || core.caches[level] != group.core.caches[level]) continue;
    for (std::uint32_t part = 0; part < 1U << levels_[level].shift; ++part) {
      Request* end = others_.data();
      for (const Request& request : requests) {
        if (request.victim == 0) continue;
        const std::uint32_t id = end++->tag = request.victim + part;
        recalls.push_back({blocks_.line_of(id), group.tags[request.index].row(), core.index});
      }
      if (level == 0) continue;
      place(0, {others_.data(), end});
      core.caches[0]->remove({others_.data(), end});
    }
  }
}

// True if the misses met only LRU levels that keep copies, and hits in random ones, and nothing was recalled. Then the
// levels' state depends only on the order of the lines' last uses.
bool OuterLevels::serve(MissBatch& batch, Core& core, std::size_t begin, std::size_t end) {
  const MissBatch::Columns& columns = *batch.columns.data();
  const std::size_t recalls = batch.recalls.size();
  bool plain = true;
  for (; begin < end; begin += kTogether) {
    const Group group{core, std::span(columns.lines).subspan(begin, std::min(kTogether, end - begin)),
                      &columns.tags[begin], &columns.victims[begin], &outcomes_[begin]};
    Requests requests = admit(group);
    translate(group);
    for (std::size_t level = 0; level < levels_.size() && !requests.empty(); ++level) {
      const Inclusion inclusion = levels_[level].inclusion;
      requests = inclusion == Inclusion::exclusive ? exchange(group, level, requests) : look_up(group, level, requests);
      if (inclusion == Inclusion::inclusive && !requests.empty()) recall(group, level, requests, batch.recalls);
      plain &= inclusion != Inclusion::exclusive && (!levels_[level].random || requests.empty());
    }
  }
  return plain && batch.recalls.size() == recalls;
}

void OuterLevels::report(const MissBatch& batch, const Core& core, std::size_t begin, std::size_t end,
                         std::uint64_t times) const {
  const MissBatch::Columns& columns = *batch.columns.data();
  if (begin < end) {
    observer_({std::span(columns.lines).subspan(begin, end - begin), &columns.tags[begin], &outcomes_[begin], times,
               core.index});
  }
}

// Once two passes in a row have had the same outcomes, each level has seen the same requests twice. That leaves an LRU
// cache as seeing them once does, so every later pass has those outcomes too.
void OuterLevels::repeat(MissBatch& batch, Core& core, const MissBatch::Stretch& stretch) {
  const std::size_t begin = stretch.end - stretch.repeated;
  const auto outcomes = std::span(outcomes_).subspan(begin, stretch.repeated);
  // Where the nearest cache and TLB had everything, and the prefetcher has no say, one pass proves it.
  const bool all_near = std::ranges::count(outcomes, Outcome(Cause::conflict)) == std::ssize(outcomes);
  if (all_near && (levels_.empty() || levels_.front().inclusion != Inclusion::exclusive)) {
    return report(batch, core, begin, stretch.end, stretch.times);
  }
  for (std::uint32_t left = stretch.times; left > 0; --left) {
    last_outcomes_.assign(outcomes.begin(), outcomes.end());
    const bool steady = serve(batch, core, begin, stretch.end) &&
                        std::memcmp(outcomes.data(), last_outcomes_.data(), outcomes.size()) == 0;
    report(batch, core, begin, stretch.end, steady ? left : 1);
    if (steady) break;
  }
}

void OuterLevels::serve(MissBatch& batch) {
  batch.recalls.clear();
  std::size_t begin = 0;
  for (const MissBatch::Stretch& stretch : batch.stretches) {
    Core& core = cores_[stretch.core];
    serve(batch, core, begin, stretch.end);
    report(batch, core, std::exchange(begin, stretch.end), stretch.end, 1);
    if (stretch.times != 0) repeat(batch, core, stretch);
    if (stretch.taken != 0) remove_from_other_cores(core, id_of(stretch.taken));
  }
}

}  // namespace stridescope::memory
