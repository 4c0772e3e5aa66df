// A circuit's signals by their names, and the checking of its assertions.
#pragma once

#include <optional>
#include <string_view>

#include "stridescope/kernels/logic.hpp"

namespace stridescope::kernels {

enum class SignalKind : std::uint8_t { input, latch, output, bad_state, constraint };

struct Signal {
  SignalKind kind;
  std::size_t position;  // Among those of its kind.
  std::string symbol;    // As the file has it, or else as AIGER writes its position: "l3".
  Literal literal;

  std::string position_name() const { return "ilobc"[static_cast<int>(kind)] + std::to_string(position); }
};

// By kind, and then by position.
std::vector<Signal> signals_of(const Circuit& circuit);

// Signals named NAME[i], NAME[i + 1] and so on, or one signal with a plain name.
struct Bus {
  std::string name;
  std::optional<std::size_t> first_index;
  std::vector<Signal> bits;  // The least significant first.
  bool is_whole = true;      // No other bus of its kind has its name.

  SignalKind kind() const { return bits.front().kind; }
  std::string range() const;  // "[7:0]", "[3]" or nothing.
  std::string label() const { return is_whole ? name : name + range(); }
};

// In the order of their first signals. One that is longer than `most_bits` comes in pieces.
std::vector<Bus> buses_of(std::span<const Signal> signals, std::size_t most_bits = SIZE_MAX);

// The inputs of a circuit, for stimuli that name them.
class InputTable {
 public:
  explicit InputTable(const Circuit& circuit, std::size_t most_bits = SIZE_MAX);

  const std::vector<Bus>& buses() const { return buses_; }
  std::size_t input_count() const { return is_read_.size(); }
  // False for an input that nothing depends on, as the clock.
  bool is_read(const Signal& input) const { return is_read_[input.position]; }

  // The positions of a bus or of one bit, or nothing. Letter case counts only where it tells two names apart.
  std::optional<std::vector<std::size_t>> find(std::string_view name) const;
  // The positions for each name. Throws std::invalid_argument for an unknown name, for an input that is named twice
  // and, if `all`, for one that is read and not named.
  std::vector<std::vector<std::size_t>> find_each(std::span<const std::string> names, bool all) const;

 private:
  std::vector<Bus> buses_;
  std::vector<bool> is_read_;
  std::multimap<std::string, std::pair<std::string, std::vector<std::size_t>>> by_lower_case_;
};

// A value as 0s and 1s, the least significant first. It is written as 12, -3, 0xff, 0b101, 8'hff or 4'b0101.
// Throws std::invalid_argument if it is none of these, or does not fit.
std::string parse_bus_value(std::string_view text, std::size_t width, bool x_is_zero = false);

struct AssertionFailure {
  std::size_t assertion;  // Its position among the bad states.
  std::size_t stimulus;
  std::uint64_t cycle;  // From 0.
};

// Finds the first cycle in which a stimulus reaches a bad state, with every constraint true up to and in that cycle.
class AssertionMonitor {
 public:
  AssertionMonitor(const Circuit& circuit, std::size_t stimuli);

  // Empty if the circuit has no assertion.
  const std::vector<Literal>& probes() const { return probes_; }
  // Takes the rows of those probes for the next cycle.
  void check_cycle(const std::uint32_t* rows);

  // Of the lowest stimulus that fails in that cycle.
  const std::optional<AssertionFailure>& failure() const { return failure_; }
  // The stimuli that have broken a constraint, and so are no longer checked.
  std::size_t excused() const;

 private:
  std::vector<Literal> probes_;
  std::size_t assertions_, stimuli_;
  std::vector<std::uint32_t> checked_;
  std::uint64_t cycle_ = 0;
  std::optional<AssertionFailure> failure_;
};

}  // namespace stridescope::kernels
