// The tags of a large cache: fully associative, least recently used, with a payload for each line.
//
// Hashed sets would cost a miss in the host's cache for every look-up. Here neighbouring lines have neighbouring
// entries, each stamped with the epoch of its last use. An epoch closes when it holds a small share of the capacity,
// and eviction drops the oldest epoch without visiting its lines. So a payload that matters at eviction, such as dirty
// sectors, states that as a weight, and the table keeps each epoch's total.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace stridescope::memory {

// An empty Payload weighs nothing.
template <class Payload>
class RecencyTable {
 public:
  // Empties the table in constant time. It then holds up to `lines` lines, less an epoch's share just after evicting.
  void reset(std::uint64_t lines) {
    capacity_ = static_cast<std::uint32_t>(lines);
    epoch_lines_ = std::max(capacity_ / kEpochsInCapacity, 1U);
    open_epoch();
    oldest_ = now_;
    held_ = 0;
    evicted_weight_ = 0;
  }

  // Makes the line the most recently used, and returns change(its payload). An absent line starts with an empty one.
  [[gnu::always_inline]] auto touch(std::uint32_t line, auto&& change) {
    if (epochs_[now_].lines >= epoch_lines_) [[unlikely]]
      open_epoch();
    Entry& entry = entry_of(line);
    if (entry.epoch < oldest_) {
      entry.payload = {};
      if (++held_ > capacity_) [[unlikely]]
        evict();
    } else {
      --epochs_[entry.epoch].lines;
      epochs_[entry.epoch].weight -= entry.payload.weight();
    }
    entry.epoch = static_cast<std::uint16_t>(now_);
    const auto result = change(entry.payload);
    ++epochs_[now_].lines;
    epochs_[now_].weight += entry.payload.weight();
    return result;
  }

  // Changes the payload of a line that is present. The order of use stays as it is.
  void change_if_held(std::uint32_t line, auto&& change) {
    Entry& entry = entry_of(line);
    if (entry.epoch < oldest_) return;
    epochs_[entry.epoch].weight -= entry.payload.weight();
    change(entry.payload);
    epochs_[entry.epoch].weight += entry.payload.weight();
  }

  // The weight of the lines evicted since the last call.
  std::uint64_t take_evicted_weight() { return std::exchange(evicted_weight_, 0); }

  [[gnu::always_inline]] void prefetch(std::uint32_t line) const {
    if (place_of(line) < page_at_.size()) __builtin_prefetch(&pages_[page_at_[place_of(line)]][line % kPageLines]);
  }

 private:
  static constexpr std::uint32_t kPageLines = 64, kEpochsInCapacity = 512, kLastEpoch = 0xffff;
  static constexpr std::size_t kFewPages = 8192;

  struct Entry {
    std::uint16_t epoch;  // 0 for a line that has never been used.
    Payload payload;
  };
  using Page = std::array<Entry, kPageLines>;

  struct Epoch {
    std::uint32_t lines = 0;
    std::uint64_t weight = 0;
  };

  // Line numbers start from 0 and from 2^31, and both runs share the start of the directory.
  static std::uint32_t place_of(std::uint32_t line) { return (line << 1) / (2 * kPageLines) * 2 + (line >> 31); }

  Entry& entry_of(std::uint32_t line) {
    const std::uint32_t place = place_of(line);
    if (place >= page_at_.size() || page_at_[place] == 0) [[unlikely]]
      add_page(place);
    return pages_[page_at_[place]][line % kPageLines];
  }

  [[gnu::noinline]] void add_page(std::uint32_t place) {
    if (place >= page_at_.size()) page_at_.resize(std::bit_ceil(place + 1));
    if (free_pages_.empty() && pages_.size() >= sweep_at_) free_evicted_pages();
    if (free_pages_.empty()) {
      free_pages_.push_back(pages_.size());
      pages_.emplace_back();
      place_of_page_.emplace_back();
    }
    page_at_[place] = free_pages_.back();
    place_of_page_[page_at_[place]] = place;
    free_pages_.pop_back();
    if (free_pages_.empty()) return;
    for (std::size_t line = 0; line < kPageLines; line += 8) __builtin_prefetch(&pages_[free_pages_.back()][line]);
  }

  // So the table's size follows the cache's, and not the memory that a program has ever touched.
  void free_evicted_pages() {
    for (auto page = static_cast<std::uint32_t>(pages_.size()); --page != 0;) {
      if (std::ranges::any_of(pages_[page], [&](const Entry& entry) { return entry.epoch >= oldest_; })) continue;
      page_at_[place_of_page_[page]] = 0;
      free_pages_.push_back(page);
    }
    sweep_at_ = std::max((pages_.size() - free_pages_.size()) * 3 / 2, kFewPages);
  }

  [[gnu::noinline]] void evict() {
    for (; held_ > capacity_ && oldest_ < now_; ++oldest_) {
      held_ -= epochs_[oldest_].lines;
      evicted_weight_ += epochs_[oldest_].weight;
    }
  }

  [[gnu::noinline]] void open_epoch() {
    if (now_ == kLastEpoch) renumber_epochs();
    epochs_.resize(++now_ + 1);
  }

  // Most epochs have lost their lines to later ones, so neighbours merge.
  void renumber_epochs() {
    std::vector<std::uint16_t> number(epochs_.size());
    std::vector<Epoch> merged(2);
    for (std::uint32_t epoch = oldest_; epoch <= now_; ++epoch) {
      if (merged.back().lines + epochs_[epoch].lines > epoch_lines_) merged.emplace_back();
      merged.back().lines += epochs_[epoch].lines;
      merged.back().weight += epochs_[epoch].weight;
      number[epoch] = merged.size() - 1;
    }
    for (Page& page : pages_) {
      for (Entry& entry : page) entry.epoch = number[entry.epoch];
    }
    epochs_ = std::move(merged);
    oldest_ = 1;
    now_ = epochs_.size() - 1;
  }

  std::vector<std::uint32_t> page_at_;  // By place; 0 for none.
  std::vector<Page> pages_{1};
  std::vector<std::uint32_t> place_of_page_{0}, free_pages_;
  std::size_t sweep_at_ = kFewPages;
  std::vector<Epoch> epochs_{1};
  std::uint32_t oldest_ = 1, now_ = 0, held_ = 0, capacity_ = 0, epoch_lines_ = 1;
  std::uint64_t evicted_weight_ = 0;
};

}  // namespace stridescope::memory
