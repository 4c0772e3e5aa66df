#include "analysis/gpu/cost/occupancy.hpp"

#include <cuda_occupancy.h>
#include <gmock/gmock.h>

#include <random>

namespace stridescope::analysis {
namespace {

using testing::HasSubstr;
using testing::Optional;

device::Gpu gpu_named(const std::string& name) { return device::load_gpu("devices/" + name + ".toml"); }

int blocks_by_nvidia(const device::Gpu& gpu, const BlockNeeds& needs) {
  cudaOccDeviceProp device;
  device.computeMajor = gpu.compute_major;
  device.computeMinor = gpu.compute_minor;
  device.maxThreadsPerBlock = gpu.limits.threads_per_block;
  device.maxThreadsPerMultiprocessor = gpu.sm.warps * gpu.warp_width;
  device.regsPerBlock = gpu.limits.registers_per_block;
  device.regsPerMultiprocessor = gpu.sm.registers;
  device.warpSize = gpu.warp_width;
  device.sharedMemPerBlock = gpu.limits.shared_per_block;
  device.sharedMemPerMultiprocessor = gpu.sm.shared_bytes;
  device.numSms = gpu.sms;
  device.sharedMemPerBlockOptin = gpu.limits.shared_per_block_optin;
  device.reservedSharedMemPerBlock = gpu.sm.shared_reserved;
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = gpu.limits.threads_per_block;
  kernel.numRegs = needs.resources.registers;
  kernel.sharedSizeBytes = needs.resources.shared_bytes;
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.maxDynamicSharedSizeBytes = gpu.limits.shared_per_block_optin - needs.resources.shared_bytes;
  kernel.numBlockBarriers = needs.resources.barriers;
  const cudaOccDeviceState state;
  cudaOccResult result{};
  EXPECT_EQ(cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, needs.threads,
                                                    needs.dynamic_shared_bytes),
            CUDA_OCC_SUCCESS);
  return result.activeBlocksPerMultiprocessor;
}

TEST(Occupancy, AgreesWithNvidiasCalculatorOnEveryDevice) {
  std::mt19937 random(1);
  const auto below = [&](std::uint32_t limit) { return static_cast<std::uint32_t>(random() % limit); };
  int devices = 0;
  for (const auto& file : std::filesystem::directory_iterator("devices")) {
    const device::Description description = device::read_description(file.path());
    if (device::Fields(description).kind() != device::Kind::gpu) continue;
    const device::Gpu gpu = device::load_gpu(file.path());
    if (gpu.vendor != device::Vendor::nvidia) continue;
    ++devices;
    for (std::uint32_t registers = 1; registers <= 255; ++registers) {
      for (std::uint32_t threads = 1; threads <= 1024; threads += 1 + below(8)) {
        const BlockNeeds needs{
            {.registers = registers, .shared_bytes = below(1U << below(16)), .barriers = below(1 + below(17))},
            threads,
            below(1U << below(19))};
        ASSERT_EQ(occupancy(gpu, needs).blocks_per_sm, blocks_by_nvidia(gpu, needs))
            << gpu.name << ": " << registers << " registers, " << threads << " threads, " << needs.shared_bytes()
            << " bytes, " << needs.resources.barriers << " barriers";
      }
    }
  }
  EXPECT_GE(devices, 6);
}

TEST(Occupancy, NamesTheLimitAndTheNextStep) {
  const device::Gpu gpu = gpu_named("h100");
  const BlockNeeds by_registers{{.registers = 40}, 256}, by_shared{{.registers = 16}, 256, 80 << 10};
  EXPECT_EQ(occupancy(gpu, by_registers).limit, Resource::registers);
  EXPECT_EQ(next_step(gpu, by_registers)->text, "8 registers fewer gives 16 more warps");
  EXPECT_EQ(occupancy(gpu, by_shared).limit, Resource::shared_memory);
  EXPECT_EQ(next_step(gpu, by_shared)->text, "5 KiB less shared memory gives 8 more warps");
  EXPECT_EQ(next_step(gpu, {{.registers = 128}, 256, 80 << 10})->text,
            "48 registers fewer with 5 KiB less shared memory gives 8 more warps");
  EXPECT_EQ(occupancy(gpu, {{.registers = 16}, 32}).limit, Resource::blocks);
  EXPECT_FALSE(next_step(gpu, {{.registers = 16}, 32}));
  EXPECT_FALSE(next_step(gpu, {{.registers = 32}, 256}));
}

TEST(Occupancy, SharedMemoryComesOutOfL1) {
  const device::Gpu gpu = gpu_named("h100");
  EXPECT_EQ(occupancy(gpu, {{.shared_bytes = 8192}, 256}).l1_bytes, (256 - 132) << 10);
  EXPECT_EQ(occupancy(gpu, {{}, 256, 64 << 10}).l1_bytes, (256 - 196) << 10);
  EXPECT_EQ(occupancy(gpu_named("mi250x"), {{}, 256, 32 << 10}).l1_bytes, 16 << 10);
}

TEST(Occupancy, SaysWhichResourceABlockHasTooMuchOf) {
  const device::Gpu gpu = gpu_named("t4");
  EXPECT_THAT(why_it_cannot_run(gpu, {{.registers = 65}, 1024}), Optional(HasSubstr("73728 registers")));
  EXPECT_THAT(why_it_cannot_run(gpu, {{}, 32, 65537}), Optional(HasSubstr("65537 bytes of shared memory")));
  EXPECT_THAT(why_it_cannot_run(gpu, {{}, 1025}), Optional(HasSubstr("1025 threads")));
  EXPECT_FALSE(why_it_cannot_run(gpu, {{.registers = 64}, 1024, 65536}));
}

}  // namespace
}  // namespace stridescope::analysis
