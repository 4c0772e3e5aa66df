// Random circuits, and a gate-by-gate model that the CPU's and the GPU's tests compare with.
#pragma once

#include <algorithm>
#include <functional>
#include <random>

#include "logic/semantics.hpp"
#include "stridescope/kernels/logic.hpp"

namespace stridescope::kernels::logic {

struct Size {
  std::uint32_t inputs, latches, gates, outputs;
};

// Gates alone would soon settle on constants, so half come as the three gates of a multiplexer or an XOR.
// Many latches read latches, which makes chains and rings, and any literal may be a constant.
inline Circuit random_circuit(std::mt19937& random, Size size) {
  Circuit circuit;
  circuit.input_count = size.inputs;
  circuit.latches.resize(size.latches);
  const auto any = [&] { return static_cast<Literal>(random() % (2 * circuit.variable_count())); };
  const auto recent = [&] {
    return static_cast<Literal>(std::max<long>(0, long{circuit.gate(circuit.gates.size())} - 1 - long(random() % 8)));
  };
  const auto pick = [&] { return random() % 2 ? any() : recent(); };
  const auto add = [&](Literal left, Literal right) {
    circuit.gates.push_back({left, right});
    return circuit.gate(circuit.gates.size() - 1);
  };
  while (circuit.gates.size() < size.gates) {
    const Literal a = pick(), b = pick(), c = random() % 2 ? b ^ 1 : pick(), both = add(a, b);
    if (random() % 2) add(both ^ 1, add(a ^ 1, c) ^ 1);
  }
  for (Latch& latch : circuit.latches) {
    latch.next = random() % 3 == 0 ? circuit.latch(random() % size.latches) + random() % 2 : any();
    latch.initial = random() % 2;
  }
  for (std::uint32_t i = 0; i < size.outputs; ++i) circuit.outputs.push_back(pick());
  return circuit;
}

struct Results {
  std::vector<std::uint32_t> trace;
  std::vector<std::uint64_t> signatures;
};

inline Results simulate_plainly(const Circuit& circuit, std::span<const Literal> probes,
                                std::span<const std::uint32_t> inputs, std::size_t cycles, std::size_t words) {
  Results results{std::vector<std::uint32_t>(cycles * probes.size() * words), std::vector<std::uint64_t>(32 * words)};
  for (std::size_t word = 0; word < words; ++word) {
    std::vector<std::uint32_t> values(circuit.variable_count()), state;
    const auto value = [&](Literal literal) { return literal % 2 ? ~values[literal / 2] : values[literal / 2]; };
    for (const Latch& latch : circuit.latches) state.push_back(latch.initial ? ~0U : 0);
    for (std::size_t cycle = 0; cycle < cycles; ++cycle) {
      std::size_t variable = 1;
      for (std::size_t i = 0; i < circuit.input_count; ++i) {
        values[variable++] = inputs[(cycle * circuit.input_count + i) * words + word];
      }
      for (std::uint32_t latch : state) values[variable++] = latch;
      for (const AndGate& gate : circuit.gates) values[variable++] = value(gate.left) & value(gate.right);
      for (std::size_t i = 0; i < probes.size(); ++i) {
        results.trace[(cycle * probes.size() + i) * words + word] = value(probes[i]);
      }
      for (Literal output : circuit.outputs) {
        for (std::size_t bit = 0; bit < 32; ++bit) {
          std::uint64_t& s = results.signatures[32 * word + bit];
          s = (s << 1 | ((value(output) >> bit ^ s >> 62 ^ s >> 31) & 1)) & (~0ULL >> 1);
        }
      }
      for (std::size_t i = 0; i < state.size(); ++i) state[i] = value(circuit.latches[i].next);
    }
  }
  return results;
}

using MakeSimulator =
    std::function<std::unique_ptr<LogicSimulator>(const Circuit&, std::size_t, std::span<const Literal>)>;

// Runs `cycles` on given inputs, as many on a seed, and as many again with an input held and no trace.
// Returns what differs, if anything.
inline std::string compare_with_model(const MakeSimulator& make, std::uint32_t seed, Size size, std::size_t stimuli,
                                      std::size_t cycles) {
  std::mt19937 random(seed);
  const Circuit circuit = random_circuit(random, size);
  // Odd seeds watch every latch. Even ones watch little, which leaves the compiler free to fuse cells.
  std::vector<Literal> probes{static_cast<Literal>(random() % (2 * circuit.variable_count()))};
  for (std::size_t i = 0; i < size.latches && seed % 2 == 1; ++i) probes.push_back(circuit.latch(i));

  const std::size_t words = (stimuli + 31) / 32, given = cycles * size.inputs * words;
  std::vector<std::uint32_t> inputs(3 * given), trace(2 * cycles * probes.size() * words);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::uint64_t key = cycle_key(mix64(seed), i / words / size.inputs);
    inputs[i] = i < given ? random() : scramble(word_key(i % words) ^ input_key(key, i / words % size.inputs));
    if (i >= 2 * given && i / words % size.inputs == size.inputs - 1) inputs[i] = seed % 3 == 0 ? ~0U : 0;
  }
  const auto simulator = make(circuit, stimuli, probes);
  simulator->run(std::span(inputs).first(given), cycles, std::span(trace).first(trace.size() / 2));
  simulator->run_random(seed, cycles, std::span(trace).last(trace.size() / 2));
  if (size.inputs > 0) simulator->hold(size.inputs - 1, seed % 3 == 0);
  simulator->run_random(seed, cycles);

  // The model is slow, so past 512 words it follows an even sample of them.
  const std::size_t step = 1 + words / 512, sampled = (words + step - 1) / step;
  const auto sample = [&](std::vector<std::uint32_t>& rows) {
    std::erase_if(rows, [&](const std::uint32_t& word) { return (&word - rows.data()) % words % step != 0; });
  };
  sample(inputs);
  sample(trace);
  std::vector<std::uint64_t> signatures = simulator->signatures();
  if (signatures.size() != stimuli) return "there is not one signature for each stimulus";
  std::erase_if(signatures,
                [&](const std::uint64_t& signature) { return (&signature - signatures.data()) / 32 % step != 0; });
  Results expected = simulate_plainly(circuit, probes, inputs, 3 * cycles, sampled);
  expected.trace.resize(trace.size());
  expected.signatures.resize(signatures.size());
  if (trace == expected.trace && signatures == expected.signatures) return "";
  return std::string(trace == expected.trace ? "the signatures differ" : "the trace differs") + " for seed " +
         std::to_string(seed) + ", " + std::to_string(size.latches) + " latches and " + std::to_string(stimuli) +
         " stimuli";
}

}  // namespace stridescope::kernels::logic
