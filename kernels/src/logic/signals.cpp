#include <algorithm>
#include <charconv>
#include <tuple>

#include "logic/text.hpp"
#include "stridescope/kernels/logic_signals.hpp"

namespace stridescope::kernels {
namespace {

struct Bit {
  std::string name;
  std::optional<std::size_t> index;
  const Signal* signal;

  auto key() const { return std::tie(signal->kind, name, index); }
};

Bit bit_of(const Signal& signal) {
  std::string_view rest = logic::trim(signal.symbol);
  // Yosys gives a latch all its names, with spaces between them.
  const std::string_view name = signal.kind == SignalKind::latch ? logic::take_word(rest) : rest;
  const std::size_t open = name.rfind('[');
  if (open != 0 && open != std::string_view::npos && name.ends_with(']')) {
    std::uint32_t index = 0;
    const auto [end, error] = std::from_chars(&name[open] + 1, &name.back(), index);
    if (error == std::errc() && end == &name.back()) return {std::string(name.substr(0, open)), index, &signal};
  }
  return {std::string(name), std::nullopt, &signal};
}

}  // namespace

std::vector<Signal> signals_of(const Circuit& circuit) {
  std::vector<Signal> signals;
  const auto add = [&](SignalKind kind, std::size_t count, auto literal_at) {
    for (std::size_t i = 0; i < count; ++i) {
      Signal& signal = signals.emplace_back(Signal{kind, i, "", literal_at(i)});
      const auto name = circuit.names.find(signal.position_name());
      signal.symbol = name == circuit.names.end() ? signal.position_name() : name->second;
    }
  };
  add(SignalKind::input, circuit.input_count, [&](std::size_t i) { return circuit.input(i); });
  add(SignalKind::latch, circuit.latches.size(), [&](std::size_t i) { return circuit.latch(i); });
  add(SignalKind::output, circuit.outputs.size(), [&](std::size_t i) { return circuit.outputs[i]; });
  add(SignalKind::bad_state, circuit.bad_states.size(), [&](std::size_t i) { return circuit.bad_states[i]; });
  add(SignalKind::constraint, circuit.constraints.size(), [&](std::size_t i) { return circuit.constraints[i]; });
  return signals;
}

std::string Bus::range() const {
  if (!first_index) return "";
  return '[' + (bits.size() > 1 ? std::to_string(*first_index + bits.size() - 1) + ':' : "") +
         std::to_string(*first_index) + ']';
}

std::vector<Bus> buses_of(std::span<const Signal> signals, std::size_t most_bits) {
  std::vector<Bit> bits;
  for (const Signal& signal : signals) bits.push_back(bit_of(signal));
  std::ranges::stable_sort(bits, {}, &Bit::key);
  std::vector<Bus> buses;
  for (const auto& [name, index, signal] : bits) {
    Bus* const last =
        !buses.empty() && buses.back().kind() == signal->kind && buses.back().name == name ? &buses.back() : nullptr;
    if (last && last->first_index && index == *last->first_index + last->bits.size() && last->bits.size() < most_bits) {
      last->bits.push_back(*signal);
      continue;
    }
    if (last) last->is_whole = false;
    buses.push_back({name, index, {*signal}, last == nullptr});
  }
  std::ranges::stable_sort(buses, {}, [](const Bus& bus) { return std::pair(bus.kind(), bus.bits.front().position); });
  return buses;
}

}  // namespace stridescope::kernels
