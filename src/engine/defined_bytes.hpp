#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>

namespace stridescope::engine {

// Which bytes of an allocation have been written. Most are filled from the start, so a prefix that is known to be
// defined answers without touching the shadow, which has one byte for each 4-byte word.
class DefinedBytes {
 public:
  static constexpr std::uint8_t kWholeWord = 0xF;

  // Makes `size` undefined bytes.
  void reset(std::uint64_t size);
  void define(std::uint64_t offset, std::uint64_t size);
  void undefine(std::uint64_t offset, std::uint64_t size);
  void copy(std::uint64_t offset, const DefinedBytes& from, std::uint64_t from_offset, std::uint64_t size);
  DefinedBytes clone() const;
  // Moves the prefix past whatever `mark` has defined.
  void extend_prefix();

  // These may be called from several threads.
  void mark(std::uint64_t offset, std::uint64_t size);
  bool all(std::uint64_t offset, std::uint64_t size) const;
  bool any(std::uint64_t offset, std::uint64_t size) const;
  std::uint64_t prefix() const { return prefix_; }
  std::uint64_t size() const { return size_; }
  // Meaningful from the prefix on.
  std::uint8_t* words() const { return words_.get(); }

 private:
  struct Free {
    void operator()(std::uint8_t* memory) const { std::free(memory); }
  };

  bool byte(std::uint64_t offset) const { return offset < prefix_ || (words_[offset / 4] >> offset % 4 & 1) != 0; }

  std::unique_ptr<std::uint8_t[], Free> words_;
  std::uint64_t size_ = 0;
  std::uint64_t prefix_ = 0;
};

}  // namespace stridescope::engine
