#include "logic/bit_rows.hpp"

#include <algorithm>
#include <array>

namespace stridescope::kernels::logic {
namespace {

using Square = std::array<std::uint64_t, 32>;

// Up to this many bits or stimuli, moving each bit alone is quicker than a transposition.
constexpr std::size_t kFewBits = 64;

template <unsigned kSide>
void swap_corners(Square& square) {
  constexpr std::uint64_t kLowColumns = ~std::uint64_t{0} / ((std::uint64_t{1} << kSide) + 1);
  for (unsigned top = 0; top < 32; top += 2 * kSide) {
    for (unsigned row = top; row < top + kSide; ++row) {
      const std::uint64_t differing = (square[row] >> kSide ^ square[row + kSide]) & kLowColumns;
      square[row] ^= differing << kSide;
      square[row + kSide] ^= differing;
    }
  }
  if constexpr (kSide > 1) swap_corners<kSide / 2>(square);
}

// Transposes the 32 x 32 bits of the low halves, and those of the high halves.
void transpose(Square& square) { swap_corners<16>(square); }

}  // namespace

void values_to_rows(const std::uint64_t* values, std::ptrdiff_t stride, std::size_t stimuli,
                    std::span<const std::size_t> positions, std::uint32_t* rows) {
  const std::size_t words = (stimuli + 31) / 32;
  if (stride == 0 || stimuli == 1) {
    for (std::size_t bit = 0; bit < positions.size(); ++bit)
      std::fill_n(rows + positions[bit] * words, words, -static_cast<std::uint32_t>(*values >> bit & 1));
    return;
  }
  for (std::size_t word = 0; word < words; ++word) {
    Square square{};
    for (std::size_t i = 0; i < std::min<std::size_t>(32, stimuli - 32 * word); ++i)
      square[i] = values[static_cast<std::ptrdiff_t>(32 * word + i) * stride];
    transpose(square);
    for (std::size_t bit = 0; bit < positions.size(); ++bit)
      rows[positions[bit] * words + word] = static_cast<std::uint32_t>(square[bit % 32] >> bit / 32 * 32);
  }
}

void rows_to_values(const std::uint32_t* rows, std::size_t width, std::size_t stimuli, std::uint64_t* values) {
  const std::size_t words = (stimuli + 31) / 32;
  for (std::size_t word = 0; word < words; ++word, values += 32) {
    const std::size_t count = std::min<std::size_t>(32, stimuli - 32 * word);
    if (width * count <= kFewBits) {
      for (std::size_t i = 0; i < count; ++i) {
        values[i] = 0;
        for (std::size_t bit = 0; bit < width; ++bit)
          values[i] |= std::uint64_t{rows[bit * words + word] >> i & 1} << bit;
      }
      continue;
    }
    Square square{};
    for (std::size_t bit = 0; bit < width; ++bit)
      square[bit % 32] |= std::uint64_t{rows[bit * words + word]} << bit / 32 * 32;
    transpose(square);
    std::copy_n(square.begin(), count, values);
  }
}

}  // namespace stridescope::kernels::logic
