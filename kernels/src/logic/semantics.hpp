// What a program means: the rules that the CPU and CUDA back ends share, so that they agree bit for bit.
// Word is 32 stimuli or a vector of such words. Everything is constexpr, which also makes it device code.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stridescope::kernels::logic {

// The truth tables of a cell's three operands themselves.
inline constexpr std::uint8_t kTableA = 0xaa, kTableB = 0xcc, kTableC = 0xf0;

// Looks up each bit of the operands in a truth table, without branches.
constexpr std::uint32_t apply_table(std::uint32_t table, std::uint32_t a, std::uint32_t b, std::uint32_t c) {
  const auto entry = [=](int index) { return static_cast<std::uint32_t>(std::int32_t(table << (31 - index)) >> 31); };
  const auto pick = [](std::uint32_t by, std::uint32_t zero, std::uint32_t one) { return (zero & ~by) | (one & by); };
  return pick(c, pick(b, pick(a, entry(0), entry(1)), pick(a, entry(2), entry(3))),
              pick(b, pick(a, entry(4), entry(5)), pick(a, entry(6), entry(7))));
}

// Random inputs: a word is scramble(word_key ^ input_key), so any word of any cycle can be made on its own.
// The multipliers are those of MurmurHash3's and SplitMix64's finalisers.
inline constexpr std::uint32_t kScrambleFirst = 0x85ebca6b, kScrambleSecond = 0xc2b2ae35;

constexpr std::uint32_t scramble(std::uint32_t x) {
  x *= kScrambleFirst;
  x = (x ^ x >> 15) * kScrambleSecond;
  return x ^ x >> 16;
}

constexpr std::uint32_t word_key(std::size_t word) { return scramble(static_cast<std::uint32_t>(word)); }

constexpr std::uint64_t mix64(std::uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

constexpr std::uint64_t cycle_key(std::uint64_t seed_key, std::uint64_t cycle) {
  return mix64(seed_key + (cycle + 1) * 0x9e3779b97f4a7c15);
}

constexpr std::uint32_t input_key(std::uint64_t cycle_key, std::uint32_t input) {
  const auto key = static_cast<std::uint32_t>(cycle_key) + input * static_cast<std::uint32_t>(cycle_key >> 32 | 1);
  return key ^ key >> 16;
}

constexpr std::uint32_t random_word(std::uint64_t cycle_key, std::uint32_t input, std::size_t word) {
  return scramble(word_key(word) ^ input_key(cycle_key, input));
}

// What an input is among random ones: 0, 1 or this.
inline constexpr std::uint8_t kNotHeld = 2;

// Signatures: output bit n of a run enters the sequence x[n] = bit ^ x[n - 63] ^ x[n - 32], whose polynomial is
// primitive. Its last 63 terms live in a ring of rows, so a bit costs one three-way XOR and nothing is shifted.
inline constexpr std::uint32_t kSignatureRows = 63, kSignatureTap = 63 - 32;

// The row `distance` (at most a full turn) after `row`.
constexpr std::uint32_t ring_row(std::uint32_t row, std::uint32_t distance) {
  return row + distance < kSignatureRows ? row + distance : row + distance - kSignatureRows;
}

// The row that receives the first output of a cycle.
constexpr std::uint32_t ring_start(std::uint64_t cycle, std::size_t output_count) {
  return static_cast<std::uint32_t>(cycle % kSignatureRows * output_count % kSignatureRows);
}

// One call's work.
struct Job {
  std::size_t cycles = 0;
  const std::uint32_t* inputs = nullptr;  // Null for random inputs.
  std::uint64_t seed_key = 0;
  const std::uint8_t* held = nullptr;  // For each input, or null if none is held.
  std::uint32_t* trace = nullptr;      // Null for no trace.
  std::uint64_t first_cycle = 0;
  std::uint32_t first_ring_row = 0;
  std::size_t words = 0;  // In a row of `inputs` or `trace`.
};

}  // namespace stridescope::kernels::logic
