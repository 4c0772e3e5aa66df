#pragma once

#include <array>
#include <string>
#include <vector>

#include "analysis/gpu/cost/cost_model.hpp"
#include "engine/fixture.hpp"
#include "replay/gpu/measured_launch.hpp"

namespace stridescope::replay {

// Runs instructions as engine::kernel_around wraps them, with two arrays of 16 MiB, and prices them without ptxas.
struct PricedLaunch {
  PricedLaunch(const std::string& instructions, unsigned blocks, unsigned threads, const char* device = "h100")
      : gpu(device::load_gpu(std::string(DEVICES "/") + device + ".toml")),
        fixture({engine::kernel_around(instructions)}),
        compiled(analysis::kernel_from_ptx(gpu, *fixture.launch.kernel, {.registers = 32})),
        model(gpu, true),
        names(fixture.launch) {
    for (int i = 0; i < 2; ++i) arguments.push_back(fixture.buffer(std::vector<float>(1 << 22)).address);
    engine::Launch& launch = fixture.launch;
    launch.grid = {blocks};
    launch.block = {threads};
    launch.sms = gpu.sms;
    launch.blocks_per_sm = analysis::occupancy(gpu, {compiled.resources, threads}).blocks_per_sm;
    const auto observer = model.observer(launch, compiled);
    counters = observer->finish(
        fixture.run(blocks, threads, arguments, std::array<engine::LaunchObserver*, 1>{observer.get()}));
    price = price_of(counters);
  }

  analysis::Price price_of(const analysis::Counters& some) const {
    return analysis::price(gpu, compiled, analysis::shape_of(fixture.launch), some);
  }
  MeasuredLaunch measured() const { return {fixture.launch, compiled, counters, price, names}; }

  device::Gpu gpu;
  engine::Fixture fixture;
  analysis::CompiledKernel compiled;
  analysis::CostModel model;
  analysis::ArrayNames names;
  std::vector<std::uint64_t> arguments;
  analysis::Counters counters;
  analysis::Price price;
};

// `body` runs `trips` times, with the trip's number in d.
inline std::string loop_of(const std::string& body, unsigned trips) {
  return "mov.u32 c, 0; mov.u32 d, 0;\nagain: " + body + "\nadd.u32 d, d, 1; setp.lt.u32 x, d, " +
         std::to_string(trips) + "; @x bra again;\nmad.wide.u32 B, i, 4, q; st.global.u32 [B], c;";
}

}  // namespace stridescope::replay
