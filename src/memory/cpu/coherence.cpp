// The part of CpuModel that runs while several cores do. A write takes the line from every other core, whose next use
// of it is then a sharing miss: true if one of the two wrote bytes that the other uses, and otherwise false.
#include <bit>
#include <utility>

#include "memory/cpu/cpu_model.hpp"
#include "support/bits.hpp"

namespace stridescope::memory {
namespace {

constexpr std::uint8_t kLossesRemembered = 8;
constexpr std::size_t kCoherentBatch = 256;

// The bytes for each bit of a Use, as a shift.
unsigned grain_of(unsigned line_shift) { return line_shift > 6 ? line_shift - 6 : 0; }

// Both addresses are in one line.
std::uint64_t bytes_between(std::uint64_t first, std::uint64_t last, unsigned line_shift) {
  const unsigned grain = grain_of(line_shift);
  const std::uint64_t line_mask = (1ULL << line_shift) - 1;
  return (2ULL << ((last & line_mask) >> grain)) - (1ULL << ((first & line_mask) >> grain));
}

}  // namespace

void CpuModel::set_concurrent(bool concurrent) {
  if (concurrent == concurrent_) return;
  flush();
  concurrent_ = concurrent;
  if (!concurrent) return;
  for (Core& core : cores_) std::ranges::fill(core.uses, Use{});
}

// Most accesses use a line that their core has to itself, or only reads.
[[gnu::always_inline]] inline void CpuModel::access_coherently(Core& core, Tables& tables, std::uint64_t address,
                                                               std::uint32_t tag) {
  const std::uint64_t last = address + (tag & 0xff);
  const std::size_t node = tables.guess(address >> line_shift_);
  Use& use = core.uses[node];
  const bool writes = (tag & Access::kWrite) != 0;
  if ((writes && !use.exclusive) || !tables.try_hit(node, last >> line_shift_, core.clock += FirstLevel::kTick)) {
    return access_lines_coherently(address, tag);
  }
  use.note(++time_, bytes_between(address, last, line_shift_), writes);
}

std::size_t CpuModel::run_coherently(std::span<const Access> records) {
  Core& core = *core_;
  Tables& tables = core.cache.tables();
  std::size_t ran = 0;
  for (; ran < records.size() && records[ran].is_access(); ++ran) {
    const Access access = records[ran];
    access_coherently(core, tables, access.address, access.tag);
    attribution_.count(access.address, access.tag, 1);
  }
  return ran;
}

void CpuModel::run_coherently(const Loop& loop) {
  Core& core = *core_;
  Tables& tables = core.cache.tables();
  for (std::uint64_t iteration = 0; iteration < loop.iterations; ++iteration) {
    for (const Stream& stream : loop.streams) {
      access_coherently(core, tables, stream.address + iteration * stream.stride, stream.tag);
    }
  }
  for (const Stream& stream : loop.streams)
    attribution_.count(stream.address + loop.iterations / 2 * stream.stride, stream.tag, loop.iterations);
}

void CpuModel::access_lines_coherently(std::uint64_t address, std::uint32_t tag) {
  const std::uint64_t last = address + (tag & 0xff), line_mask = low_bits(line_shift_);
  for (; address <= last; address = (address | line_mask) + 1) {
    access_line_coherently(address, tag, bytes_between(address, std::min(last, address | line_mask), line_shift_));
  }
  // This thread shares the table of blocks, so the outer levels cannot run beside it.
  if (size_ + pipeline_.batch().stretches.size() >= kCoherentBatch) flush();
}

inline void CpuModel::access_line_coherently(std::uint64_t address, std::uint32_t tag, std::uint64_t bytes) {
  const std::uint64_t line = address >> line_shift_;
  Core& core = *core_;
  Tables& tables = core.cache.tables();
  const bool writes = (tag & Access::kWrite) != 0;
  std::size_t own = tables.guess(line);
  core.clock += FirstLevel::kTick;
  const Result result = core.cache.look_up(tables, own, line, core.clock, core.clock);
  const bool stolen = result != Result::fresh && core.cache.is_stolen(own);
  Use& use = core.uses[own];
  if (result == Result::fresh) use = {};
  if (stolen && ++use.losses % kLossesRemembered == 0) {
    use.touched = {0, use.touched[0]};
    use.written = {0, use.written[0]};
  }
  const std::uint64_t last_use = use.time;
  use.note(++time_, bytes, writes);
  if (result == Result::hit && (use.exclusive || !writes)) return;

  const std::uint32_t row_and_write = attribution_.shifted_row_of(address, tag) | (tag & Access::kWrite);
  const std::uint32_t row = row_and_write >> Access::kSiteShift;
  // What the other cores have done to the line since this one last used it.
  std::uint64_t touched = 0, written = 0;
  Blocks::Block& block = outer_.share(line, core.index);
  const std::uint64_t sharers = block.sharers, own_bit = 1ULL << (line & Blocks::kPlaceMask);
  // A read of a line that no one has written since the last read concerns no other core.
  const bool concerns_others = writes || stolen || (block.owned & own_bit) != 0;
  block.owned = writes ? block.owned | own_bit : block.owned & ~own_bit;
  for (const unsigned sharer : SetBits(concerns_others ? sharers : 0)) {
    for (std::size_t index = sharer; index < cores_.size(); index += 64) {
      if (index == core.index) continue;
      Core& other = cores_[index];
      const FirstLevel::Node node = other.cache.find(line);
      if (node == 0) continue;
      Use& theirs = other.uses[node];
      theirs.exclusive = false;
      if (writes && other.cache.is_resident(node)) other.cache.remove(node, row, true);
      if (theirs.time <= last_use) continue;
      touched |= theirs.touched[0] | theirs.touched[1];
      written |= theirs.written[0] | theirs.written[1];
    }
  }
  use.exclusive = writes;

  if (result == Result::hit) {
    if (!std::has_single_bit(sharers)) end_stretch({.taken = line});
    return;
  }
  Cause cause = result == Result::recent ? Cause::conflict : Cause::capacity;
  const std::uint32_t evictor = tables.evictors[own];
  if (stolen) {
    ++sharing_misses_;
    // With no record of what the other core wrote, nothing shows that the sharing is false.
    const bool same_bytes = written == 0 || ((use.touched[0] | use.touched[1]) & written) != 0 ||
                            ((use.written[0] | use.written[1]) & touched) != 0;
    cause = same_bytes ? Cause::true_sharing : Cause::false_sharing;
  }
  if (cause == Cause::conflict) attribution_.note_conflict(row, evictor);
  if (cause == Cause::false_sharing) {
    const std::uint64_t first_written = std::countr_zero(written) << grain_of(line_shift_);
    attribution_.note_false_sharing(row, address, evictor, (line << line_shift_) + first_written);
  }
  fill<0>(core.cache, tables, own, line, row_and_write, cause);
}

}  // namespace stridescope::memory
