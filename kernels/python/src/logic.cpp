// The simulator, with each bus as an array of numbers by cycle and stimulus.
#include "logic.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <mutex>

#include "logic/bit_rows.hpp"
#include "logic/checked_simulator.hpp"
#include "stridescope/kernels/logic_io.hpp"
#ifdef STRIDESCOPE_KERNELS_CUDA
#include "stridescope/kernels/logic_cuda.hpp"
#endif

namespace stridescope::kernels::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;
using logic::CheckedSimulator;
using Values = nb::ndarray<const std::uint64_t, nb::ndim<2>, nb::device::cpu>;

constexpr std::size_t kMostBits = 64;

nb::object numpy(const char* name) { return nb::module_::import_("numpy").attr(name); }

struct NamedCircuit {
  explicit NamedCircuit(nb::handle source)
      : circuit(load(source)), inputs(circuit, kMostBits), buses(buses_of(signals_of(circuit), kMostBits)) {}

  static Circuit load(nb::handle source) {
    const bool is_text = nb::isinstance<nb::bytes>(source);
    const auto bytes = nb::borrow<nb::bytes>(
        is_text ? nb::borrow(source) : nb::module_::import_("pathlib").attr("Path")(source).attr("read_bytes")());
    try {
      return parse_aiger({bytes.c_str(), bytes.size()}, is_text ? "circuit" : nb::str(source).c_str());
    } catch (const LogicFormatError& error) {
      throw std::invalid_argument(error.what());
    }
  }

  template <SignalKind kKind>
  nb::dict widths() const {
    nb::dict result;
    for (const Bus& bus : buses) {
      if (bus.kind() == kKind) result[bus.label().c_str()] = bus.bits.size();
    }
    return result;
  }

  // The outputs, unless there are names. Where a latch and an output share a name, it is the output's.
  std::vector<Bus> chosen(const std::optional<std::vector<std::string>>& names) const {
    std::vector<Bus> result;
    if (!names)
      std::ranges::copy_if(buses, std::back_inserter(result),
                           [](const Bus& bus) { return bus.kind() == SignalKind::output; });
    for (const std::string& name : names.value_or(std::vector<std::string>())) {
      const auto found =
          std::find_if(buses.rbegin(), buses.rend(), [&](const Bus& bus) { return bus.label() == name; });
      if (found == buses.rend()) throw std::invalid_argument("the circuit has no signal named '" + name + "'");
      result.push_back(*found);
    }
    return result;
  }

  Circuit circuit;
  InputTable inputs;
  std::vector<Bus> buses;
};

CheckedSimulator::Make maker_for(const std::string& device) {
  if (device == "cpu") return make_logic_simulator;
  if (device != "cuda") throw std::invalid_argument("device must be 'cpu' or 'cuda'");
#ifdef STRIDESCOPE_KERNELS_CUDA
  return [](const Circuit& circuit, std::size_t stimuli, std::span<const Literal> probes) {
    return cuda::make_logic_simulator(circuit, stimuli, probes);
  };
#else
  throw std::runtime_error("this package was built without CUDA: install it again with nvcc on PATH");
#endif
}

std::vector<Literal> literals_of(const std::vector<Bus>& buses) {
  std::vector<Literal> literals;
  for (const Bus& bus : buses) std::ranges::transform(bus.bits, std::back_inserter(literals), &Signal::literal);
  return literals;
}

// As unsigned 64-bit numbers, once they are known to fit in `width` bits.
nb::object as_bus_values(nb::handle values, const std::string& name, std::size_t width) {
  const nb::object array = numpy("asarray")(values);
  if (nb::cast<std::size_t>(array.attr("size")) > 0) {
    if (std::string_view("iub").find(nb::cast<std::string>(array.attr("dtype").attr("kind"))) == std::string_view::npos)
      throw nb::type_error(("the values of '" + name + "' must be integers").c_str());
    const nb::int_ lowest(array.attr("min")()), highest(array.attr("max")()), one(1);
    if (highest >= one << nb::int_(width) || lowest < -(one << nb::int_(width - 1)))
      throw std::invalid_argument("a value of '" + name + "' does not fit in " + std::to_string(width) + " bits");
  }
  return array.attr("astype")("uint64", "copy"_a = false);
}

class Simulator {
 public:
  Simulator(const NamedCircuit& named, std::size_t stimuli, const std::optional<std::vector<std::string>>& watch,
            const std::string& device)
      : inputs_(named.inputs),
        stimuli_(stimuli),
        watched_(named.chosen(watch)),
        checked_(named.circuit, stimuli, literals_of(watched_), maker_for(device)) {}

  nb::dict run(nb::handle inputs, std::optional<std::size_t> cycles) {
    const auto names = nb::cast<std::vector<std::string>>(nb::list(inputs));
    const std::vector<std::vector<std::size_t>> positions = inputs_.find_each(names, true);
    std::vector<nb::object> given;
    for (const std::string& name : names) {
      nb::object& values =
          given.emplace_back(as_bus_values(inputs[name.c_str()], name, positions[given.size()].size()));
      const auto rank = nb::cast<int>(values.attr("ndim"));
      if (rank == 1) values = values.attr("reshape")(nb::len(values), 1);
      if (rank > 0 && !cycles) cycles = nb::len(values);
      if (rank > 2 ||
          (rank > 0 && (nb::len(values) != cycles || !is_for_all(nb::cast<std::size_t>(values.attr("shape")[1])))))
        throw std::invalid_argument("'" + name + "' needs one value, " + std::to_string(*cycles) +
                                    " values, or that many rows of " + std::to_string(stimuli_));
    }
    if (!cycles) throw std::invalid_argument("give `cycles`, or a value for each cycle of some input");
    std::vector<Values> columns;
    columns.reserve(given.size());
    for (const nb::object& values : given)
      columns.push_back(nb::cast<Values>(numpy("broadcast_to")(values, nb::make_tuple(*cycles, stimuli_))));

    const std::size_t words = checked_.simulator().words(), size = inputs_.input_count() * words;
    std::vector<std::uint32_t> rows;
    const auto rows_of = [&](std::size_t first, std::size_t count) {
      rows.resize(count * size);
      for (std::size_t cycle = 0; cycle < count; ++cycle) {
        for (std::size_t column = 0; column < columns.size(); ++column) {
          const Values& values = columns[column];
          logic::values_to_rows(&values(first + cycle, 0), values.stride(1), stimuli_, positions[column],
                                &rows[cycle * size]);
        }
      }
      return std::span<const std::uint32_t>(rows);
    };
    return advance(*cycles, [&](const auto& watcher) { checked_.run(*cycles, rows_of, 0, watcher); });
  }

  nb::dict run_random(std::size_t cycles, std::uint64_t seed, nb::handle hold) {
    const auto names = hold.is_none() ? std::vector<std::string>() : nb::cast<std::vector<std::string>>(nb::list(hold));
    std::vector<std::optional<bool>> held(inputs_.input_count());
    for (auto name = names.begin(); const std::vector<std::size_t>& positions : inputs_.find_each(names, false)) {
      const auto value =
          nb::cast<std::uint64_t>(as_bus_values(hold[name->c_str()], *name, positions.size()).attr("item")());
      for (std::size_t bit = 0; bit < positions.size(); ++bit) held[positions[bit]] = value >> bit & 1;
      ++name;
    }
    return advance(cycles, [&](const auto& watcher) {
      for (std::size_t input = 0; input < held.size(); ++input) checked_.simulator().hold(input, held[input]);
      checked_.run(cycles, {}, seed, watcher);
    });
  }

  nb::object signatures() {
    const auto [array, data] = empty(nb::make_tuple(stimuli_));
    alone([&, out = data] { std::ranges::copy(checked_.simulator().signatures(), out); });
    return array;
  }

  std::optional<AssertionFailure> failure() {
    std::optional<AssertionFailure> first;
    alone([&] { first = checked_.failure(); });
    return first;
  }

 private:
  bool is_for_all(std::size_t count) const { return count == 1 || count == stimuli_; }

  static std::pair<nb::object, std::uint64_t*> empty(const nb::tuple& shape) {
    const nb::object array = numpy("empty")(shape, "uint64");
    return {array, nb::cast<nb::ndarray<std::uint64_t>>(array).data()};
  }

  // Without the GIL, and so with a lock of its own.
  void alone(const std::function<void()>& work) {
    const nb::gil_scoped_release release;
    const std::lock_guard lock(mutex_);
    work();
  }

  nb::dict advance(std::size_t cycles, const std::function<void(const CheckedSimulator::Watcher&)>& run) {
    nb::dict result;
    std::vector<std::pair<nb::object, std::uint64_t*>> arrays;
    for (const Bus& bus : watched_)
      result[bus.label().c_str()] = arrays.emplace_back(empty(nb::make_tuple(cycles, stimuli_))).first;
    const auto watcher = [&](std::size_t cycle, const std::uint32_t* rows) {
      for (std::size_t index = 0; index < watched_.size(); ++index) {
        logic::rows_to_values(rows, watched_[index].bits.size(), stimuli_, arrays[index].second + cycle * stimuli_);
        rows += watched_[index].bits.size() * checked_.simulator().words();
      }
    };
    alone([&] { run(watched_.empty() ? CheckedSimulator::Watcher() : watcher); });
    return result;
  }

  InputTable inputs_;
  std::size_t stimuli_;
  std::vector<Bus> watched_;
  CheckedSimulator checked_;
  std::mutex mutex_;
};

}  // namespace

void define_logic(nb::module_& module) {
  nb::class_<NamedCircuit>(module, "Circuit", "A synchronous circuit, from the path or the bytes of an AIGER file.")
      .def(nb::init<nb::handle>(), "source"_a)
      .def_prop_ro("inputs", &NamedCircuit::widths<SignalKind::input>, "The width of each bus, by name.")
      .def_prop_ro("latches", &NamedCircuit::widths<SignalKind::latch>)
      .def_prop_ro("outputs", &NamedCircuit::widths<SignalKind::output>);

  nb::class_<AssertionFailure>(module, "AssertionFailure", "The first failure of an assertion. All three count from 0.")
      .def_ro("assertion", &AssertionFailure::assertion)
      .def_ro("stimulus", &AssertionFailure::stimulus)
      .def_ro("cycle", &AssertionFailure::cycle)
      .def("__repr__", [](const AssertionFailure& failure) {
        return nb::str("AssertionFailure(assertion={}, stimulus={}, cycle={})")
            .format(failure.assertion, failure.stimulus, failure.cycle);
      });

  nb::class_<Simulator>(
      module, "Simulator",
      "Runs a batch of stimuli from the reset state. Each run goes on where the last one stopped, and\n"
      "returns the buses in `watch` (by default the outputs) as arrays by cycle and stimulus.")
      .def(nb::init<const NamedCircuit&, std::size_t, const std::optional<std::vector<std::string>>&,
                    const std::string&>(),
           "circuit"_a, "stimuli"_a = 1, "watch"_a = nb::none(), "device"_a = "cpu")
      .def("run", &Simulator::run, "inputs"_a, "cycles"_a = nb::none(),
           "Each input has one value, a value for each cycle, or an array by cycle and stimulus.")
      .def("run_random", &Simulator::run_random, "cycles"_a, "seed"_a = 0, "hold"_a = nb::none(),
           "Random inputs, but for those that `hold` gives a value.")
      .def("signatures", &Simulator::signatures, "For each stimulus, a checksum of all its outputs so far.")
      .def_prop_ro("failure", &Simulator::failure, "The first failure of an assertion so far, or None.");
}

}  // namespace stridescope::kernels::python
