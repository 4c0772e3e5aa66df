"""The counters and the time model, on small programs that each show one mechanism."""

import functools
import json
import tempfile
import unittest
from pathlib import Path

from support.end_to_end import EndToEnd, analyse, line_of

HEADER = """
#include <cuda_runtime.h>
template <class T> T* zeros(size_t count) {
  T* data;
  cudaMalloc(&data, count * sizeof(T));
  cudaMemset(data, 0, count * sizeof(T));
  return data;
}
"""

REWRITES = (
    HEADER
    + """
__constant__ int table[64];
__global__ void merged(float* out) {
  __shared__ float tile[256];
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  const float* row = tile + threadIdx.x / 32 * 4;
  out[threadIdx.x] = row[0] + row[1] + row[2] + row[3];
}
__global__ void constants(int* out) {
  int fixed = table[3];
  int varying = table[threadIdx.x % 8];
  out[threadIdx.x] = fixed * varying;
}
__constant__ __align__(8) int pairs[32][2];
__global__ void constant_pairs(int* out) { out[threadIdx.x] = pairs[threadIdx.x % 8][0] * pairs[threadIdx.x % 8][1]; }
__global__ void barriers(int rounds) {
#pragma unroll 16
  for (int r = 0; r < rounds; ++r) __syncthreads();
}
template <int N> __device__ void look_up(int* data) {
  int own[N];
  for (int k = 0; k < N; ++k) own[k] = k * threadIdx.x;
  data[threadIdx.x] = own[data[threadIdx.x] % N];
}
__global__ void indexed(int* data) { look_up<200>(data); }
__global__ void promoted(int* data) { look_up<8>(data); }
__global__ void __launch_bounds__(256, 8) spilling(unsigned* data, int rounds) {
  unsigned state[48];
  for (int k = 0; k < 48; ++k) state[k] = data[k * 256 + threadIdx.x];
#pragma unroll 1
  for (int r = 0; r < rounds; ++r)
#pragma unroll
    for (int k = 0; k < 48; ++k) state[k] = state[k] * 5 + state[(k + 17) % 48];
  for (int k = 0; k < 48; ++k) data[k * 256 + threadIdx.x] = state[k];
}
__global__ void count_int(int* total) { atomicAdd(total, 1); }
__global__ void count_float(float* total) { atomicAdd(total, 1.0f); }
__global__ void copy(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i];
}
__global__ void uneven(float* out, int rounds, int first_block_rounds) {
  float v = threadIdx.x;
  for (int r = 0; r < (blockIdx.x == 0 ? first_block_rounds : rounds); ++r) v = v * v + 1;
  out[blockIdx.x * 32 + threadIdx.x] = v;
}
__global__ void multiply(float* out, int rounds) {
  float sums[4] = {};
  for (int r = 0; r < rounds; ++r)
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4}, {%4}, {%0,%1,%2,%3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) : "r"(r));
  out[threadIdx.x] = sums[0];
}
template <bool kAfterFill>
__global__ void clear(int* out) { out[blockIdx.x * blockDim.x + threadIdx.x] = 0; }
int main() {
  int *in = zeros<int>(1 << 18), *out = zeros<int>(1 << 18);
  merged<<<1, 256>>>((float*)out);
  constants<<<1, 256>>>(out);
  constant_pairs<<<1, 256>>>(out);
  barriers<<<264, 1024>>>(64);
  indexed<<<1, 256>>>(in + 256);
  promoted<<<1, 256>>>(in + 512);
  spilling<<<1, 256>>>(zeros<unsigned>(48 * 256), 4);
  count_int<<<64, 256>>>(zeros<int>(1));
  count_float<<<64, 256>>>(zeros<float>(1));
  copy<<<1024, 256>>>(in, out);
  copy<<<1024, 256>>>(in, out);
  uneven<<<200, 32>>>((float*)out, 110, 110);
  uneven<<<200, 32>>>((float*)out, 10, 20000);
  multiply<<<1, 32>>>((float*)out, 4000);
  clear<false><<<1024, 256>>>(out);
  zeros<char>(64 << 20);
  clear<true><<<1024, 256>>>(out);
}
"""
)


def lines_of(kernel, space):
    return [line for line in kernel["lines"] if line.get("space") == space]


@functools.cache
def run_with(*options):
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "k.cu"
        source.write_text(REWRITES)
        return analyse(source, options=["--no-fix", *options])


class Mechanisms(unittest.TestCase):
    def launches(self, name, *options):
        result = run_with(*options)
        symbol = result.kernel(name)["symbol"]
        return [launch["metrics"] for launch in result.profile["launches"] if launch["symbol"] == symbol]

    def test_merged_shared_loads_count_once(self):
        [metrics] = self.launches("merged")
        self.assertEqual(metrics["shared_wavefronts_ptx"], 8 * (1 + 4))
        self.assertEqual(metrics["shared_wavefronts"], 8 * (1 + 2))

    def test_a_fixed_constant_is_an_operand_and_a_varying_one_replays(self):
        [metrics] = self.launches("constants")
        self.assertEqual((metrics["constant_requests"], metrics["constant_replays"]), (8, 8 * 7))

    def test_merged_constant_loads_count_once(self):
        [metrics] = self.launches("constant_pairs")
        self.assertEqual((metrics["constant_requests"], metrics["constant_replays"]), (8, 8 * 7))

    def test_barriers_are_named_apart_from_constant_memory(self):
        bounds = run_with().kernel("barriers")["facts"]["bounds_ns"]
        self.assertIn("barriers", bounds)
        self.assertNotIn("constant memory", bounds)

    def test_indexed_arrays_and_spills_are_told_apart(self):
        for name, kind in (("indexed", "array"), ("spilling", "spill")):
            lines = lines_of(run_with().kernel(name), "local")
            self.assertEqual({line["local_kind"] for line in lines}, {kind})

    def test_an_array_that_ptxas_keeps_in_registers_is_no_local_memory(self):
        self.assertEqual(lines_of(run_with().kernel("promoted"), "local"), [])

    def test_only_integer_atomics_on_one_address_are_summed_in_the_warp(self):
        self.assertEqual(self.launches("count_int")[0]["atomic_passes"], 64 * 8)
        self.assertEqual(self.launches("count_float")[0]["atomic_passes"], 64 * 256)
        self.assertEqual(run_with().kernel("count_float")["limit"], "contended atomics")

    def test_l2_stays_warm_unless_the_run_is_cold(self):
        self.assertEqual([m["dram_read_bytes"] for m in self.launches("copy")], [0, 0])
        self.assertEqual([m["dram_read_bytes"] for m in self.launches("copy", "--cold")], [1 << 20, 1 << 20])
        self.assertLess(self.launches("copy")[1]["duration_ns"], self.launches("copy", "--cold")[1]["duration_ns"])

    def test_stores_after_a_large_fill_displace_its_dirty_lines(self):
        self.assertNotIn("DRAM bandwidth", run_with().kernel("clear<false>")["facts"]["bounds_ns"])
        self.assertAlmostEqual(run_with().kernel("clear<true>")["facts"]["bounds_ns"]["DRAM bandwidth"], 323, delta=9)

    def test_only_tensor_cores_lower_the_clock(self):
        def slowing(name):
            at_full_clock = self.launches(name, "--set", "tensor.clock_mhz=1980")
            return self.launches(name)[-1]["duration_ns"] / at_full_clock[-1]["duration_ns"]

        self.assertAlmostEqual(slowing("multiply"), 1980 / 1800, delta=0.01)
        self.assertEqual(slowing("uneven"), 1)

    def test_one_long_block_decides_the_time(self):
        even, uneven = (metrics["duration_ns"] for metrics in self.launches("uneven"))
        self.assertGreater(uneven, 10 * even)
        self.assertEqual(run_with().kernel("uneven")["limit"], "latency")

    def test_lines_share_the_time_that_is_not_the_launch_itself(self):
        kernel = run_with().kernel("count_float")
        shared_out = sum(line["metrics"].get("duration_ns", 0) for line in kernel["lines"])
        fixed = kernel["facts"]["launch_ns"]
        self.assertAlmostEqual((shared_out + fixed) / kernel["metrics"]["duration_ns"], 1, places=2)

    def test_a_line_has_its_machine_code(self):
        lines = run_with().kernel("merged")["lines"]
        code = [
            text
            for line in lines
            if line["line"] == line_of(REWRITES, "row[0] +")
            for text in line.get("machine_code", [])
        ]
        self.assertTrue(any(text.startswith("LDS.128") for text in code), code)

    def test_other_devices_answer_from_their_own_figures(self):
        slow, fast = (self.launches("copy", "--cold", "--device", name)[0]["duration_ns"] for name in ("t4", "h100"))
        self.assertGreater(slow, 1.5 * fast)


# Keeps N values live, so that the compiler needs about as many registers.
HUNGRY = """
#define KERNEL(N) kernel void live_##N(global float* data, int rounds) { \\
  float v[N]; \\
  _Pragma("unroll") for (int k = 0; k < N; ++k) v[k] = data[get_global_id(0) + 4096 * k]; \\
  for (int r = 0; r < rounds; ++r) { \\
    _Pragma("unroll") for (int k = 0; k < N; ++k) v[k] = v[k] * v[(k + 1) % N] + 1; \\
  } \\
  float sum = 0; \\
  _Pragma("unroll") for (int k = 0; k < N; ++k) sum += v[k]; \\
  data[get_global_id(0)] = sum; \\
}
KERNEL(4) KERNEL(60) KERNEL(72) KERNEL(90) KERNEL(110) KERNEL(150) KERNEL(200)
"""


class OccupancyCommand(EndToEnd):
    def kernels(self, *words):
        result = self.stridescope("occupancy", *words, "--json", "out.json")
        self.assertEqual(result.status, 0, result.stderr)
        return {kernel["name"]: kernel for kernel in json.loads((self.folder / "out.json").read_text())["kernels"]}

    def test_bare_numbers_give_the_limit_the_next_step_and_three_plots(self):
        text = self.stridescope("occupancy", "--registers", "40", "--block", "256").stdout
        self.assertIn("Occupancy 75%: 6 blocks and 48 of 64 warps on each SM, limited by registers", text)
        self.assertIn("8 registers fewer gives 16 more warps", text)
        self.assertRegex(text, r"33-40  \|#{24} {8}\|    48  <- 40")
        self.assertEqual(text.count("<-"), 3)

    def test_a_source_and_its_program_agree(self):
        source = self.write("k.cu", REWRITES)
        self.assertEqual(self.stridescope("build", "--", "nvcc", "-arch=sm_90", source, "-o", "k").status, 0)
        from_source = self.kernels(source)
        self.assertEqual(from_source, self.kernels("k"))
        self.assertEqual(from_source["merged"]["shared_bytes"], 1024)
        self.assertGreater(from_source["spilling"]["spill_store_bytes"], 0)

    def test_amd_agrees_with_the_compiler(self):
        source = self.write("k.cl", HUNGRY)
        for device in ("mi250x", "rx6900xt"):
            kernels = self.kernels(source, "--device", device, "--block", "64").values()
            self.assertGreater(len({kernel["warps_per_sm"] for kernel in kernels}), 3)
            for kernel in kernels:
                self.assertEqual(kernel["warps_per_sm"], 4 * kernel["compiler_waves_per_simd"], kernel["name"])

    def test_bad_input_is_named(self):
        text = self.write("notes.txt", "no kernel here")
        for words, cause in (
            ([], "--registers"),
            (["--registers", "32", "--block", "0"], "--block must be"),
            (["--registers", "32", "--device", "pi4"], "is a CPU"),
            (["absent.cu"], "no such file"),
            ([text], "holds no kernel"),
        ):
            result = self.stridescope("occupancy", *words)
            self.assertEqual(result.status, 125)
            self.assertIn(cause, result.stderr)
        self.assertIn("It cannot run", self.stridescope("occupancy", "--registers", "128", "--block", "1024").stdout)
