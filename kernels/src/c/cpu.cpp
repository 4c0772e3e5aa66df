#include <algorithm>
#include <cstdio>

#include "c/calls.hpp"
#include "logic/checked_simulator.hpp"
#include "stridescope/kernels/logic_io.hpp"
#include "stridescope/kernels/matmul.hpp"

using namespace stridescope::kernels;
using c::guarded;
using c::not_null;

struct ssk_simulator {
  std::size_t inputs, outputs;
  logic::CheckedSimulator checked;

  void run(std::size_t cycles, const logic::CheckedSimulator::Inputs& rows, std::uint64_t seed, std::uint32_t* out) {
    const std::size_t size = outputs * checked.simulator().words();
    const auto copy = [&](std::size_t cycle, const std::uint32_t* from) {
      std::copy_n(from, size, out + cycle * size);
    };
    checked.run(cycles, rows, seed, out != nullptr ? copy : logic::CheckedSimulator::Watcher());
  }
};

namespace {

thread_local char last_error[512];

ssk_status keep(ssk_status status, const std::exception& error) {
  std::snprintf(last_error, sizeof last_error, "%s", error.what());
  return status;
}

}  // namespace

ssk_status ssk_internal_status_of_exception() noexcept try { throw; } catch (const std::invalid_argument& error) {
  return keep(SSK_INVALID_ARGUMENT, error);
} catch (const LogicFormatError& error) {
  return keep(SSK_BAD_FORMAT, error);
} catch (const std::bad_alloc& error) {
  return keep(SSK_OUT_OF_MEMORY, error);
} catch (const std::exception& error) {
  return keep(SSK_FAILED, error);
}

const char* ssk_last_error() { return last_error; }

ssk_status ssk_matmul(const ssk_array* a, const ssk_array* b, const ssk_array* out) {
  return guarded([&] { array_matmul(c::Array(a).view(), c::Array(b).view(), c::Array(out).view()); });
}

ssk_status ssk_expand_des_keys(const uint8_t* keys, uint32_t* schedules, size_t count) {
  return guarded([&] { expand_des_keys(c::keys_of(keys, count), c::schedules_of(schedules, count)); });
}

ssk_status ssk_simulator_create(const void* aiger, size_t size, size_t stimuli, ssk_simulator** simulator) {
  return guarded([&] {
    *not_null(simulator) = nullptr;
    const Circuit circuit = parse_aiger({static_cast<const char*>(not_null(aiger, size)), size}, "circuit");
    *simulator = new ssk_simulator{
        circuit.input_count, circuit.outputs.size(), {circuit, stimuli, circuit.outputs, make_logic_simulator}};
  });
}

void ssk_simulator_destroy(ssk_simulator* simulator) { delete simulator; }
size_t ssk_simulator_inputs(const ssk_simulator* simulator) { return simulator != nullptr ? simulator->inputs : 0; }
size_t ssk_simulator_outputs(const ssk_simulator* simulator) { return simulator != nullptr ? simulator->outputs : 0; }

ssk_status ssk_simulator_run(ssk_simulator* simulator, const uint32_t* inputs, size_t cycles, uint32_t* outputs) {
  return guarded([&] {
    const std::size_t size = not_null(simulator)->inputs * simulator->checked.simulator().words();
    not_null(inputs, cycles * size);
    simulator->run(
        cycles, [&](std::size_t first, std::size_t count) { return std::span(inputs + first * size, count * size); }, 0,
        outputs);
  });
}

ssk_status ssk_simulator_run_random(ssk_simulator* simulator, uint64_t seed, size_t cycles, uint32_t* outputs) {
  return guarded([&] { not_null(simulator)->run(cycles, {}, seed, outputs); });
}

ssk_status ssk_simulator_hold(ssk_simulator* simulator, size_t input, int value) {
  return guarded([&] {
    not_null(simulator)->checked.simulator().hold(input, value < 0 ? std::nullopt : std::optional(value != 0));
  });
}

ssk_status ssk_simulator_signatures(const ssk_simulator* simulator, uint64_t* signatures) {
  return guarded(
      [&] { std::ranges::copy(not_null(simulator)->checked.simulator().signatures(), not_null(signatures)); });
}

int ssk_simulator_failure(const ssk_simulator* simulator, ssk_failure* failure) {
  if (simulator == nullptr || !simulator->checked.failure()) return 0;
  const auto [assertion, stimulus, cycle] = *simulator->checked.failure();
  if (failure != nullptr) *failure = {assertion, stimulus, cycle};
  return 1;
}
