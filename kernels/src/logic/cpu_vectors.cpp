// The vector interpreter, compiled once for each instruction set. There is a loop for each truth table, in which the
// table has become at most five bitwise operations.
#include <algorithm>
#include <utility>

#include "logic/cpu.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "logic/cpu_vectors.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stridescope::kernels::logic::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<std::uint32_t, kMediumTileWords>;
using Vector = hn::Vec<Tag>;
constexpr std::size_t kLanes = hn::MaxLanes(Tag());

// Shannon's expansion on the last of the first `Count` operands, with the cheapest form that the two halves allow.
template <unsigned Table, int Count = 3>
HWY_INLINE Vector evaluate(const Vector* operands) {
  if constexpr (Count == 0) {
    return hn::Set(Tag(), Table ? ~0U : 0U);
  } else {
    constexpr unsigned kHalf = 1U << (Count - 1), kOnes = (1U << kHalf) - 1;
    constexpr unsigned kLow = Table & kOnes, kHigh = Table >> kHalf;
    const Vector x = operands[Count - 1];
    if constexpr (kLow == kHigh) return evaluate<kLow, Count - 1>(operands);
    if constexpr (kLow == 0 && kHigh == kOnes) return x;
    if constexpr (kLow == 0) return hn::And(x, evaluate<kHigh, Count - 1>(operands));
    if constexpr (kHigh == 0) return hn::AndNot(x, evaluate<kLow, Count - 1>(operands));
    if constexpr (kHigh == kOnes) return hn::Or(x, evaluate<kLow, Count - 1>(operands));
    const Vector low = evaluate<kLow, Count - 1>(operands);
    if constexpr ((kLow ^ kHigh) == kOnes) return hn::Xor(x, low);
    return hn::Xor(low, hn::And(x, evaluate < kLow ^ kHigh, Count - 1 > (operands)));
  }
}

template <std::size_t Words, unsigned Table>
void run_cells(const CellOffsets* cell, const CellOffsets* end, std::uint32_t* rows) {
  const Tag tag;
  do {
    const auto [a, b, c, result] = *cell;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < Words; i += kLanes) {
      const Vector operands[] = {hn::Load(tag, rows + a + i), hn::Load(tag, rows + b + i), hn::Load(tag, rows + c + i)};
      hn::Store(evaluate<Table>(operands), tag, rows + result + i);
    }
  } while (++cell != end);
}

using CellLoop = void (*)(const CellOffsets*, const CellOffsets*, std::uint32_t*);

template <std::size_t Words, std::size_t... Tables>
constexpr std::array<CellLoop, 256> make_cell_loops(std::index_sequence<Tables...> /*tables*/) {
  // Programs hold only canonical tables, so only their loops are compiled.
  return {&run_cells<Words, canonical({{}, Tables}).table>...};
}

template <std::size_t Words>
class Tile {
 public:
  Tile(const CpuProgram& compiled, const Job& job, std::size_t first_word, std::uint32_t* rows)
      : compiled_(compiled),
        program_(compiled.program),
        job_(job),
        first_word_(first_word),
        used_words_(std::min(Words, job.words - first_word)),
        rows_(rows) {
    for (std::size_t i = 0; i < Words; ++i) word_keys_[i] = word_key(first_word + i);
  }

  void run() const {
    std::uint32_t ring = job_.first_ring_row;
    for (std::size_t cycle = 0; cycle < job_.cycles; ++cycle) {
      job_.inputs ? load_inputs(cycle) : make_inputs(cycle);
      run_phase(compiled_.logic);
      if (job_.trace) record_probes(cycle);
      ring = sign_outputs(ring);
      run_phase(compiled_.commit);
    }
  }

 private:
  // Not a call to memcpy, which would take most of a single stimulus's time.
  void copy_row(const std::uint32_t* from, std::uint32_t flip, std::uint32_t* to) const {
    const Tag tag;
    std::size_t i = 0;
    for (; i + kLanes <= used_words_; i += kLanes) {
      hn::StoreU(hn::Xor(hn::LoadU(tag, from + i), hn::Set(tag, flip)), tag, to + i);
    }
    for (; i < used_words_; ++i) to[i] = from[i] ^ flip;
  }

  void load_inputs(std::size_t cycle) const {
    const std::uint32_t* first = job_.inputs + cycle * program_.input_count * job_.words + first_word_;
    for (const auto [input, row] : program_.inputs) copy_row(first + input * job_.words, 0, rows_ + row * Words);
  }

  // scramble(), on vectors.
  void make_inputs(std::size_t cycle) const {
    const Tag tag;
    const std::uint64_t key = cycle_key(job_.seed_key, job_.first_cycle + cycle);
    std::uint32_t* const rows = rows_;
    for (const auto [input, row] : program_.inputs) {
      if (job_.held && job_.held[input] != kNotHeld) {
        std::fill_n(rows + row * Words, Words, -std::uint32_t{job_.held[input]});
        continue;
      }
      const Vector input_keys = hn::Set(tag, input_key(key, input));
#pragma GCC unroll 8
      for (std::size_t i = 0; i < Words; i += kLanes) {
        Vector x = hn::Mul(hn::Xor(hn::LoadU(tag, word_keys_ + i), input_keys), hn::Set(tag, kScrambleFirst));
        x = hn::Mul(hn::Xor(x, hn::ShiftRight<15>(x)), hn::Set(tag, kScrambleSecond));
        hn::Store(hn::Xor(x, hn::ShiftRight<16>(x)), tag, rows + row * Words + i);
      }
    }
  }

  void run_phase(const CpuPhase& phase) const {
    static constexpr auto kLoops = make_cell_loops<Words>(std::make_index_sequence<256>());
    const CellOffsets* cell = phase.cells.data();
    for (const auto [table, count] : phase.runs) {
      kLoops[table](cell, cell + count, rows_);
      cell += count;
    }
  }

  void record_probes(std::size_t cycle) const {
    std::uint32_t* to = job_.trace + cycle * program_.probes.size() * job_.words + first_word_;
    for (const auto [row, flip] : program_.probes) {
      copy_row(rows_ + row * Words, flip, to);
      to += job_.words;
    }
  }

  std::uint32_t sign_outputs(std::uint32_t ring) const {
    const Tag tag;
    std::uint32_t* const rows = rows_;
    for (const auto [row, flip] : program_.outputs) {
      const std::uint32_t *output = rows + row * Words, *tap = rows + ring_row(ring, kSignatureTap) * Words;
      std::uint32_t* term = rows + ring * Words;
#pragma GCC unroll 8
      for (std::size_t i = 0; i < Words; i += kLanes) {
        const Vector bit = hn::Xor(hn::Load(tag, output + i), hn::Set(tag, flip));
        hn::Store(hn::Xor(hn::Xor(bit, hn::Load(tag, tap + i)), hn::Load(tag, term + i)), tag, term + i);
      }
      ring = ring_row(ring, 1);
    }
    return ring;
  }

  const CpuProgram& compiled_;
  const Program& program_;
  const Job job_;
  const std::size_t first_word_, used_words_;
  std::uint32_t* const rows_;
  std::uint32_t word_keys_[Words];
};

std::size_t lanes() { return kLanes; }

void run_any_tile(const CpuProgram& program, const Job& job, std::size_t first_word, std::uint32_t* rows) {
  switch (program.tile_words) {
    case kWideTileWords: return Tile<kWideTileWords>(program, job, first_word, rows).run();
    case kMediumTileWords: return Tile<kMediumTileWords>(program, job, first_word, rows).run();
    default: return Tile<kLanes>(program, job, first_word, rows).run();
  }
}

}  // namespace stridescope::kernels::logic::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridescope::kernels::logic {

HWY_EXPORT(lanes);
HWY_EXPORT(run_any_tile);

std::size_t vector_words() { return HWY_DYNAMIC_DISPATCH(lanes)(); }

void run_tile(const CpuProgram& program, const Job& job, std::size_t first_word, std::uint32_t* rows) {
  HWY_DYNAMIC_DISPATCH(run_any_tile)(program, job, first_word, rows);
}

}  // namespace stridescope::kernels::logic
#endif
