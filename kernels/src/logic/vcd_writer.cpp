// Value change dumps. A cycle is one nanosecond, and each kind of signal has a scope.
#include <algorithm>
#include <array>
#include <ostream>
#include <utility>

#include "logic/text.hpp"
#include "stridescope/kernels/logic_io.hpp"

namespace stridescope::kernels {
namespace {

// Yosys gives a latch all its names, with spaces between them, so each word counts as a name.
std::vector<std::string_view> names_of(const Signal& signal, std::string_view position) {
  std::vector<std::string_view> names{position, signal.symbol};
  for (std::string_view rest = logic::trim(signal.symbol); !rest.empty();) {
    const std::string_view word = logic::take_word(rest);
    names.push_back(word);
    for (auto i = word.find('['); i != std::string_view::npos; i = word.find('[', i + 1)) {
      names.push_back(word.substr(0, i));
    }
  }
  return names;
}

std::vector<Signal> choose_signals(std::vector<Signal> signals, std::span<const std::string> chosen) {
  if (chosen.empty()) return signals;
  std::map<std::string_view, bool> found;
  for (const std::string& name : chosen) found[name] = false;
  std::erase_if(signals, [&](const Signal& signal) {
    bool wanted = false;
    const std::string position = signal.position_name();
    for (std::string_view name : names_of(signal, position)) {
      if (const auto entry = found.find(name); entry != found.end()) wanted = entry->second = true;
    }
    return !wanted;
  });
  for (const auto& [name, seen] : found) {
    if (!seen) throw std::invalid_argument("the circuit has no signal named " + logic::excerpt(name));
  }
  return signals;
}

// A reference is one word, and a word that starts with $ would be a keyword.
std::string reference(std::string name) {
  std::ranges::replace_if(name, [](char c) { return c == ' ' || !logic::is_printable(c); }, '_');
  return name.empty() || name[0] == '$' ? '_' + name : name;
}

std::string identifier(std::size_t index) {
  constexpr std::size_t kDigits = '~' - '%' + 1;  // The printable characters after $.
  std::string code;
  do code += static_cast<char>('%' + index % kDigits);
  while ((index /= kDigits) > 0);
  return code;
}

struct Variable {
  std::string code;
  std::string bits;  // Its last value, the most significant first.
};

class VcdWriter : public TraceWriter {
 public:
  VcdWriter(std::ostream& stream, const std::vector<Bus>& buses) : stream_(stream) {
    constexpr std::array kScopes = {"inputs", "latches", "outputs", "bad_states", "constraints"};
    pending_ = "$timescale 1 ns $end\n$scope module circuit $end\n";
    for (std::size_t i = 0; i < buses.size(); ++i) {
      const Bus& bus = buses[i];
      for (auto bit = bus.bits.rbegin(); bit != bus.bits.rend(); ++bit) probes_.push_back(bit->literal);
      variables_.push_back({identifier(i), std::string(bus.bits.size(), ' ')});
      if (i == 0 || buses[i - 1].kind() != bus.kind()) {
        pending_ += "$scope module " + std::string(kScopes[static_cast<std::size_t>(bus.kind())]) + " $end\n";
      }
      pending_ += "$var wire " + std::to_string(bus.bits.size()) + " " + identifier(i) + " " + reference(bus.name) +
                  (bus.first_index ? " " : "") + bus.range() + " $end\n";
      if (i + 1 == buses.size() || buses[i + 1].kind() != bus.kind()) pending_ += "$upscope $end\n";
    }
    pending_ += "$upscope $end\n$enddefinitions $end\n";
  }

  std::vector<Literal> probes() const override { return probes_; }

  void write_cycle(ProbeValues values) override {
    const bool first = cycle_ == 0;
    bool stamped = first;
    if (first) pending_ += "#0\n$dumpvars\n";
    std::size_t probe = 0;
    for (auto& [code, bits] : variables_) {
      bool changed = false;
      for (char& bit : bits) {
        const char value = static_cast<char>('0' + values[probe++]);
        changed |= std::exchange(bit, value) != value;
      }
      if (!changed) continue;
      if (!std::exchange(stamped, true)) stamp();
      const bool is_bus = bits.size() > 1;
      pending_.append(is_bus, 'b').append(bits).append(is_bus, ' ').append(code) += '\n';
    }
    if (first) pending_ += "$end\n";
    ++cycle_;
    flush();
  }

  // The closing time gives the last cycle its width.
  void finish() override {
    stamp();
    flush();
  }

 private:
  void stamp() { pending_.append(1, '#').append(std::to_string(cycle_)) += '\n'; }

  void flush() {
    stream_ << pending_;
    pending_.clear();
  }

  std::ostream& stream_;
  std::vector<Literal> probes_;
  std::vector<Variable> variables_;
  std::string pending_;
  std::uint64_t cycle_ = 0;
};

}  // namespace

std::unique_ptr<TraceWriter> make_vcd_writer(std::ostream& stream, const Circuit& circuit,
                                             std::span<const std::string> chosen) {
  return std::make_unique<VcdWriter>(stream, buses_of(choose_signals(signals_of(circuit), chosen)));
}

}  // namespace stridescope::kernels
