#include <algorithm>
#include <stdexcept>

#include "logic/text.hpp"
#include "stridescope/kernels/logic_signals.hpp"

namespace stridescope::kernels {
namespace {

using logic::excerpt;
using logic::lower_case;

std::vector<bool> inputs_read(const Circuit& circuit) {
  std::vector<bool> read(circuit.input_count);
  const auto mark = [&](Literal literal) {
    if (literal / 2 - 1 < read.size()) read[literal / 2 - 1] = true;
  };
  for (const AndGate& gate : circuit.gates) mark(gate.left), mark(gate.right);
  for (const Latch& latch : circuit.latches) mark(latch.next);
  for (const auto* list : {&circuit.outputs, &circuit.bad_states, &circuit.constraints})
    std::ranges::for_each(*list, mark);
  return read;
}

}  // namespace

InputTable::InputTable(const Circuit& circuit, std::size_t most_bits) : is_read_(inputs_read(circuit)) {
  Circuit inputs;
  inputs.input_count = circuit.input_count;
  inputs.names = {circuit.names.lower_bound("i"), circuit.names.lower_bound("j")};
  buses_ = buses_of(signals_of(inputs), most_bits);
  const auto add = [&](const std::string& name, const std::vector<std::size_t>& positions) {
    by_lower_case_.insert({lower_case(name), {name, positions}});
  };
  for (const Bus& bus : buses_) {
    std::vector<std::size_t> positions;
    for (const Signal& bit : bus.bits) {
      if (bus.bits.size() > 1)
        add(bus.name + '[' + std::to_string(*bus.first_index + positions.size()) + ']', {bit.position});
      positions.push_back(bit.position);
    }
    add(bus.name + bus.range(), positions);
    if (bus.is_whole && bus.first_index) add(bus.name, positions);
  }
}

std::optional<std::vector<std::size_t>> InputTable::find(std::string_view name) const {
  const auto [begin, end] = by_lower_case_.equal_range(lower_case(name));
  if (std::distance(begin, end) == 1) return begin->second.second;
  const auto exact = std::find_if(begin, end, [&](const auto& entry) { return entry.second.first == name; });
  return exact != end ? std::optional(exact->second.second) : std::nullopt;
}

std::vector<std::vector<std::size_t>> InputTable::find_each(std::span<const std::string> names, bool all) const {
  std::vector<std::vector<std::size_t>> columns;
  std::vector<bool> named(input_count());
  for (const std::string& name : names) {
    std::optional<std::vector<std::size_t>> positions = find(name);
    if (!positions) throw std::invalid_argument("the circuit has no input named " + excerpt(name));
    for (const std::size_t position : columns.emplace_back(std::move(*positions))) {
      if (named[position]) throw std::invalid_argument("the input " + excerpt(name) + " is given twice");
      named[position] = true;
    }
  }
  std::string missing;
  for (const Bus& bus : buses_) {
    const auto lacks = [&](const Signal& bit) { return is_read(bit) && !named[bit.position]; };
    const auto first = std::ranges::find_if(bus.bits, lacks);
    if (!all || first == bus.bits.end()) continue;
    const bool partly = std::ranges::any_of(bus.bits, [&](const Signal& bit) { return named[bit.position]; });
    missing += (missing.empty() ? "" : ", ") + excerpt(partly ? first->symbol : bus.label());
  }
  if (!missing.empty()) throw std::invalid_argument("no values are given for the input " + missing);
  return columns;
}

}  // namespace stridescope::kernels
