#include "engine/defined_bytes.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <new>

#include "support/bits.hpp"

namespace stridescope::engine {
namespace {

// How many of the first `count` words are wholly defined before one that is not.
std::uint64_t whole_words(const std::uint8_t* words, std::uint64_t count) {
  constexpr std::uint64_t kEightWords = 0x0101010101010101ULL * DefinedBytes::kWholeWord;
  std::uint64_t done = 0;
  while (done + 8 <= count && std::memcmp(words + done, &kEightWords, 8) == 0) done += 8;
  while (done < count && words[done] == DefinedBytes::kWholeWord) ++done;
  return done;
}

}  // namespace

void DefinedBytes::reset(std::uint64_t size) {
  // calloc leaves the pages of a large shadow untouched until they are needed.
  words_.reset(static_cast<std::uint8_t*>(std::calloc(size / 4 + 1, 1)));
  if (!words_) throw std::bad_alloc();
  size_ = size;
  prefix_ = 0;
}

void DefinedBytes::mark(std::uint64_t offset, std::uint64_t size) {
  const std::uint64_t end = offset + size;
  const auto mark_part = [&](std::uint64_t from, std::uint64_t to) {
    if (from >= to) return;
    const auto bits = static_cast<std::uint8_t>(low_bits(to - from) << from % 4);
    const std::atomic_ref word(words_[from / 4]);
    if ((word.load(std::memory_order_relaxed) & bits) != bits) word.fetch_or(bits, std::memory_order_relaxed);
  };
  const std::uint64_t first = std::min(round_up(offset, 4), end), last = std::max(end / 4 * 4, first);
  mark_part(offset, first);
  std::memset(&words_[first / 4], kWholeWord, (last - first) / 4);
  mark_part(last, end);
}

void DefinedBytes::define(std::uint64_t offset, std::uint64_t size) {
  if (offset > prefix_) return mark(offset, size);
  prefix_ = std::max(prefix_, offset + size);
  extend_prefix();
}

void DefinedBytes::undefine(std::uint64_t offset, std::uint64_t size) {
  if (prefix_ > offset) {
    mark(offset, prefix_ - offset);
    prefix_ = offset;
  }
  for (std::uint64_t at = offset; at < offset + size; ++at) words_[at / 4] &= ~(1U << at % 4);
}

void DefinedBytes::copy(std::uint64_t offset, const DefinedBytes& from, std::uint64_t from_offset, std::uint64_t size) {
  if (from.all(from_offset, size)) return define(offset, size);
  // Run by run, away from the side on which the two ranges could overlap.
  const bool backwards = &from == this && offset > from_offset;
  for (std::uint64_t done = 0; done < size;) {
    const auto defined = [&](std::uint64_t step) {
      return from.byte(from_offset + (backwards ? size - 1 - step : step));
    };
    const bool state = defined(done);
    std::uint64_t length = 1;
    while (done + length < size && defined(done + length) == state) ++length;
    const std::uint64_t start = offset + (backwards ? size - done - length : done);
    state ? mark(start, length) : undefine(start, length);
    done += length;
  }
}

DefinedBytes DefinedBytes::clone() const {
  DefinedBytes other;
  other.reset(size_);
  other.prefix_ = prefix_;
  std::copy(&words_[prefix_ / 4], &words_[size_ / 4] + 1, &other.words_[prefix_ / 4]);
  return other;
}

void DefinedBytes::extend_prefix() {
  while (prefix_ < size_ && prefix_ % 4 != 0 && byte(prefix_)) ++prefix_;
  if (prefix_ % 4 == 0) prefix_ += 4 * whole_words(&words_[prefix_ / 4], (size_ - prefix_) / 4);
  while (prefix_ < size_ && byte(prefix_)) ++prefix_;
}

bool DefinedBytes::all(std::uint64_t offset, std::uint64_t size) const {
  const std::uint64_t end = offset + size;
  std::uint64_t at = std::max(offset, prefix_);
  while (at < end && at % 4 != 0 && byte(at)) ++at;
  if (at < end && at % 4 == 0) at += 4 * whole_words(&words_[at / 4], (end - at) / 4);
  while (at < end && byte(at)) ++at;
  return at >= end;
}

bool DefinedBytes::any(std::uint64_t offset, std::uint64_t size) const {
  for (std::uint64_t at = offset; at < offset + size; ++at) {
    if (byte(at)) return true;
  }
  return false;
}

}  // namespace stridescope::engine
