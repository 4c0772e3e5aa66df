#include "device/gpu.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace stridescope::device {
namespace {

constexpr double kTiny = 1e-3;  // The least of a figure that the model divides by.
constexpr double kLongestLatency = 1e6;
constexpr std::uint64_t kMostSms = 1024, kMostWarps = 256, kMostThreads = 1024;
constexpr std::uint64_t kLargestL1 = 16 << 20, kLargestL2 = 4ULL << 30, kLargestDram = 256ULL << 30;

std::uint32_t power_of_two(Fields& fields, const std::string& name, std::uint64_t low, std::uint64_t high) {
  const std::uint64_t value = fields.integer(name, low, high);
  if (!std::has_single_bit(value)) fields.reject(name, "must be a power of two");
  return value;
}

Dim3 read_dim3(Fields& fields, const std::string& name) {
  const std::vector<std::uint64_t> sizes = fields.integers(name, 1);
  if (sizes.size() != 3) fields.reject(name, "must list x, y and z");
  return {static_cast<std::uint32_t>(sizes[0]), static_cast<std::uint32_t>(sizes[1]),
          static_cast<std::uint32_t>(sizes[2])};
}

Gpu::Limits read_limits(Fields& fields) {
  Gpu::Limits limits;
  limits.threads_per_block = fields.integer("limits.threads_per_block", 1, kMostThreads);
  limits.block = read_dim3(fields, "limits.block");
  limits.grid = read_dim3(fields, "limits.grid");
  limits.registers_per_thread = fields.integer("limits.registers_per_thread", 1, 4096);
  limits.registers_per_block = fields.integer("limits.registers_per_block");
  limits.shared_per_block = fields.bytes("limits.shared_per_block", 0, kLargestL1);
  limits.shared_per_block_optin = fields.bytes("limits.shared_per_block_optin", 0, kLargestL1);
  limits.constant_bytes = fields.bytes("limits.constant");
  return limits;
}

Gpu::Sm read_sm(Fields& fields) {
  Gpu::Sm sm;
  sm.warps = fields.integer("sm.warps", 1, kMostWarps);
  sm.blocks = fields.integer("sm.blocks", 1, kMostWarps);
  sm.barriers = fields.integer("sm.barriers");
  sm.partitions = fields.integer("sm.partitions", 1, 16);
  sm.registers = fields.integer("sm.registers");
  sm.register_granule = fields.integer("sm.register_granule");
  sm.least_registers = fields.integer("sm.least_registers", 1, 256);
  sm.scalar_registers = fields.integer("sm.scalar_registers", 0);
  sm.shared_bytes = fields.bytes("sm.shared", 0, kLargestL1);
  sm.shared_granule = fields.bytes("sm.shared_granule");
  sm.shared_reserved = fields.bytes("sm.shared_reserved", 0, kLargestL1);
  for (const std::uint64_t kib : fields.integers("sm.carveouts_kib", 0, kLargestL1 >> 10)) {
    sm.carveouts.push_back(kib << 10);
  }
  std::ranges::sort(sm.carveouts);
  sm.banks = power_of_two(fields, "sm.banks", 4, 64);
  sm.pairs_lanes = fields.flag("sm.pairs_lanes");
  return sm;
}

Gpu::L1 read_l1(Fields& fields) {
  Gpu::L1 l1;
  l1.bytes = fields.bytes("l1.size", 1, kLargestL1);
  l1.fetch_bytes = power_of_two(fields, "l1.fetch", 32, 128);
  l1.tag_banks = power_of_two(fields, "l1.tag_banks", 1, 4);
  l1.write_buffer_lines = fields.integer("l1.write_buffer_lines", 0, 16);
  l1.fill_bytes_per_cycle = fields.number("l1.fill_bytes_per_cycle", kTiny);
  l1.write_bytes_per_cycle = fields.number("l1.write_bytes_per_cycle", kTiny);
  return l1;
}

Gpu::L2 read_l2(Fields& fields) {
  Gpu::L2 l2;
  l2.bytes = fields.bytes("l2.size", 1, kLargestL2);
  l2.partitions = fields.integer("l2.partitions", 1, 2);
  l2.slices = fields.integer("l2.slices", 1, 4096);
  l2.dirty_share = fields.number("l2.dirty_share", 0, 1);
  l2.partial_share = fields.number("l2.partial_share", 0, 1);
  l2.read_gb_per_s = fields.number("l2.read_gb_per_s", kTiny);
  l2.read_request_ns = fields.number("l2.read_request_ns");
  l2.write_request_ns = fields.number("l2.write_request_ns");
  l2.full_sector_ns = fields.number("l2.full_sector_ns");
  l2.partial_sector_ns = fields.number("l2.partial_sector_ns");
  l2.atomic_ns = fields.number("l2.atomic_ns");
  l2.float_atomic_ns = fields.number("l2.float_atomic_ns");
  return l2;
}

Gpu::Dram read_dram(Fields& fields) {
  Gpu::Dram dram;
  dram.bytes = fields.bytes("dram.size", 1, kLargestDram);
  dram.clock_mhz = fields.number("dram.clock_mhz", 1, 1e6);
  dram.bus_bits = fields.integer("dram.bus_bits");
  dram.ecc = fields.flag("dram.ecc");
  dram.fetch_bytes = power_of_two(fields, "dram.fetch", 32, 128);
  dram.read_gb_per_s = fields.number("dram.read_gb_per_s", kTiny);
  dram.write_gb_per_s = fields.number("dram.write_gb_per_s", kTiny);
  dram.activations_per_ns = fields.number("dram.activations_per_ns", kTiny);
  return dram;
}

Gpu::Constant read_constant(Fields& fields) {
  Gpu::Constant constant;
  constant.serializes = fields.flag("constant.serializes");
  constant.cache_bytes = fields.bytes("constant.cache", 1, kLargestL1);
  constant.cycles_per_address = fields.number("constant.cycles_per_address");
  constant.miss_cycles = fields.number("constant.miss_cycles");
  constant.replay_latency = fields.number("constant.replay_latency", 0, kLongestLatency);
  constant.miss_latency = fields.number("constant.miss_latency", 0, kLongestLatency);
  return constant;
}

Gpu::Latency read_latency(Fields& fields) {
  using Latency = Gpu::Latency;
  constexpr std::pair<const char*, double Latency::*> kFields[] = {{"arithmetic", &Latency::arithmetic},
                                                                   {"fp64", &Latency::fp64},
                                                                   {"special", &Latency::special},
                                                                   {"shuffle", &Latency::shuffle},
                                                                   {"branch", &Latency::branch},
                                                                   {"barrier", &Latency::barrier},
                                                                   {"fence", &Latency::fence},
                                                                   {"shared", &Latency::shared},
                                                                   {"constant", &Latency::constant},
                                                                   {"l1", &Latency::l1},
                                                                   {"l2", &Latency::l2},
                                                                   {"dram", &Latency::dram},
                                                                   {"far", &Latency::far},
                                                                   {"sector", &Latency::sector}};
  Latency latency;
  for (const auto& [name, member] : kFields) {
    latency.*member = fields.number(std::string("latency.") + name, 0, kLongestLatency);
  }
  return latency;
}

std::array<double, kPipes> read_pipes(Fields& fields, const Gpu& gpu) {
  constexpr std::pair<const char*, Pipe> kFields[] = {
      {"fp32", Pipe::fp32}, {"multiply", Pipe::multiply}, {"alu", Pipe::alu},      {"fp16", Pipe::fp16},
      {"fp64", Pipe::fp64}, {"special", Pipe::special},   {"tensor", Pipe::tensor}};
  std::array<double, kPipes> lanes{};
  lanes.fill(gpu.sm.partitions * gpu.warp_width);  // The others keep up with the schedulers.
  for (const auto& [name, pipe] : kFields) {
    lanes[static_cast<std::size_t>(pipe)] = fields.number(std::string("lanes_per_cycle.") + name, kTiny);
  }
  return lanes;
}

// A rate that is not given follows from the lanes, each of which does 64 multiply-adds of halves in an instruction.
Gpu::Tensor read_tensor(Fields& fields, const Gpu& gpu) {
  const auto rate = [&](const char* name, double usual) {
    const std::string field = std::string("tensor.") + name;
    return fields.has(field) ? fields.number(field, kTiny) : usual;
  };
  const double half = rate("half", 64 * gpu.lanes_per_cycle[static_cast<std::size_t>(Pipe::tensor)]);
  const double half_sum = rate("half_sum", half);
  return {{half, half_sum, rate("tf32", half / 2), rate("byte", 2 * half_sum),
           rate("fp64", gpu.lanes_per_cycle[static_cast<std::size_t>(Pipe::fp64)])},
          rate("warpgroup_gain", 1),
          fields.has("tensor.pads_rows") && fields.flag("tensor.pads_rows"),
          rate("clock_mhz", gpu.clock_mhz)};
}

Gpu::Dispatch read_dispatch(Fields& fields) {
  Gpu::Dispatch dispatch;
  dispatch.launch_ns = fields.number("dispatch.launch_ns");
  dispatch.block_ns = fields.number("dispatch.block_ns");
  dispatch.block_cycles = fields.number("dispatch.block_cycles");
  dispatch.queue_gap_ns = fields.number("dispatch.queue_gap_ns");
  dispatch.host_gb_per_s = fields.number("dispatch.host_gb_per_s", kTiny);
  return dispatch;
}

Gpu::Clusters read_clusters(Fields& fields, const Gpu& gpu) {
  constexpr std::uint32_t kUsualGroup = 16, kUsualBlocks = 8;
  if (!fields.has_table("clusters")) {
    if (gpu.vendor != Vendor::nvidia || gpu.compute_major < 9) return {1, gpu.sm.blocks, {gpu.sms}};
    return {kUsualGroup, kUsualBlocks,
            std::vector(std::max(gpu.sms / kUsualGroup, 1U), std::min(gpu.sms, kUsualGroup))};
  }
  const std::vector<std::uint64_t> groups = fields.integers("clusters.groups", 1, kMostSms);
  return {static_cast<std::uint32_t>(fields.integer("clusters.largest", 1, kUsualGroup)),
          static_cast<std::uint32_t>(fields.integer("clusters.blocks_per_sm", 1, 64)),
          {groups.begin(), groups.end()}};
}

// A figure that is not given is in the H100's proportion to another latency.
Gpu::Async read_async(Fields& fields, const Gpu& gpu) {
  const auto cycles = [&](const char* name, double usual) {
    const std::string field = std::string("async.") + name;
    return fields.has(field) ? fields.number(field) : usual;
  };
  const Gpu::Latency& latency = gpu.latency;
  return {cycles("copy_latency", 1.4 * latency.l2),
          cycles("issue_cycles", 2.6 * latency.shared),
          cycles("row_cycles", 1),
          cycles("product_latency", 3 * latency.shared),
          cycles("handover_cycles", 4.8 * latency.shared),
          cycles("cluster_barrier_cycles", 2.6 * latency.l2),
          cycles("test_cycles", 1.5 * latency.shared)};
}

}  // namespace

std::uint32_t Gpu::resident_clusters(std::uint32_t size, std::uint32_t blocks_per_sm) const {
  const std::uint32_t places = std::min(blocks_per_sm, clusters.blocks_per_sm);
  std::uint32_t count = 0;
  for (const std::uint32_t group : clusters.groups) count += group >= size ? group * places / size : 0;
  return size <= 2 ? sms * places / size : std::min(count, sms * places / size);
}

Gpu read_gpu(Fields& fields) {
  if (fields.kind() != Kind::gpu) fields.reject("kind", "must be gpu here");
  Gpu gpu;
  gpu.name = fields.name();
  gpu.product = fields.product();
  gpu.validated = fields.validated();
  gpu.vendor = fields.choice<Vendor>("vendor", {"nvidia", "amd"});
  gpu.target = fields.text("target");
  gpu.compute_major = fields.integer("compute_major", 1, 99);
  gpu.compute_minor = fields.integer("compute_minor", 0, 9);
  gpu.warp_width = power_of_two(fields, "warp_width", 32, 64);
  gpu.sms = fields.integer("sms", 1, kMostSms);
  gpu.clock_mhz = fields.number("clock_mhz", 1, 1e5);
  gpu.limits = read_limits(fields);
  gpu.sm = read_sm(fields);
  gpu.l1 = read_l1(fields);
  gpu.l2 = read_l2(fields);
  gpu.dram = read_dram(fields);
  gpu.constant = read_constant(fields);
  gpu.latency = read_latency(fields);
  gpu.lanes_per_cycle = read_pipes(fields, gpu);
  gpu.tensor = read_tensor(fields, gpu);
  gpu.dispatch = read_dispatch(fields);
  gpu.clusters = read_clusters(fields, gpu);
  gpu.async = read_async(fields, gpu);
  gpu.host = read_host_costs(fields, gpu.dispatch.host_gb_per_s);
  if (!fields.has("host.launch_call_ns")) gpu.host.launch_call_ns = gpu.dispatch.launch_ns + gpu.dispatch.queue_gap_ns;
  if (!gpu.sm.carveouts.empty() && gpu.sm.carveouts.back() >= gpu.l1.bytes) {
    fields.reject("l1.size", "must be larger than the largest of sm.carveouts_kib, which it includes");
  }
  fields.finish();
  return gpu;
}

Gpu load_gpu(const std::filesystem::path& file) {
  const Description description = read_description(file);
  Fields fields(description);
  return read_gpu(fields);
}

}  // namespace stridescope::device
