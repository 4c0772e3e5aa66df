"""CUDA programs, end to end."""

import ctypes
import json
import re
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from support.end_to_end import BUILD, REPOSITORY, EndToEnd, line_of

PROGRAMS = Path(__file__).parent / "programs"
LIBRARIES = BUILD / "lib/stridescope"
NVCC = shutil.which("nvcc") or BUILD / "env/cuda/bin/nvcc"
TOOLKIT = Path(NVCC).resolve().parents[1]
QUICK = ["--no-fix"]


def exports(library):
    listing = subprocess.run(["nm", "-D", "--defined-only", library], capture_output=True, text=True, check=True)
    return set(re.findall(r" T (\w+)", listing.stdout))


def arrays(kernel):
    return {line["array"] for line in kernel["lines"] if line.get("array")}


class AgainstTheCard(EndToEnd):
    def test_calls_succeed_and_fail_as_on_the_card(self):
        result = self.analyse(PROGRAMS / "api.cu", options=QUICK)
        self.assertEqual(result.stdout.splitlines(), (PROGRAMS / "api.txt").read_text().splitlines())

        refusals = " ".join(finding["message"] for finding in result.findings("refused-launch", "error"))
        for resource in ("its grid", "launch bounds", "registers", "shared memory", "resident"):
            self.assertIn(resource, refusals)
        line = line_of(PROGRAMS / "api.cu", "cudaMemcpy(a, host, 1025")
        [overrun] = [finding for finding in result.findings("failed-call", "error") if finding["line"] == line]
        self.assertRegex(overrun["message"], "cudaMemcpy failed .* 1025 bytes at offset 0")

    def test_textures_filter_as_on_the_card(self):
        result = self.analyse(PROGRAMS / "textures.cu", options=QUICK)
        self.assertEqual(result.stdout.splitlines(), (PROGRAMS / "textures.txt").read_text().splitlines())
        [refusal] = result.findings(severity="error")  # The program also tries filters that the card refuses.
        self.assertIn("cudaCreateTextureObject failed with cudaErrorInvalidFilterSetting", refusal["message"])

    def test_attributes_are_the_cards(self):
        card = json.loads((REPOSITORY / "validation/h100/device.json").read_text())["cudaDeviceGetAttribute"]
        runtime, value = ctypes.CDLL(str(LIBRARIES / "libcudart.so.13")), ctypes.c_int()
        differing = set()
        for number, attribute in card.items():
            self.assertEqual(runtime.cudaDeviceGetAttribute(ctypes.byref(value), int(number), 0), 0)
            if value.value != attribute["value"]:
                differing.add(int(number))
        identifies_the_board, describes_the_host = {34, 139, 140}, {110, 128, 141, 142, 144, 145}
        self.assertEqual(differing, identifies_the_board | describes_the_host)

    def test_properties_have_each_versions_layout(self):
        # The offsets of multiProcessorCount and sharedMemPerBlockOptin in NVIDIA's headers.
        for library, call, sms, shared in (
            ("libcudart.so.12", "cudaGetDeviceProperties_v2", 388, 696),
            ("libcudart.so.13", "cudaGetDeviceProperties", 384, 672),
        ):
            properties = ctypes.create_string_buffer(1032)
            self.assertEqual(getattr(ctypes.CDLL(str(LIBRARIES / library)), call)(properties, 0), 0)
            self.assertEqual(properties.value, b"NVIDIA H100 80GB HBM3")
            self.assertEqual(ctypes.c_int.from_buffer(properties, sms).value, 132)
            self.assertEqual(ctypes.c_size_t.from_buffer(properties, shared).value, 232448)

    def test_every_name_of_nvidias_runtime_links(self):
        [theirs] = (TOOLKIT / "lib64").glob("libcudart.so.1?")
        self.assertEqual(exports(theirs) - exports(LIBRARIES / theirs.name), set())


class RealCode(EndToEnd):
    def test_graphs_other_processes_and_polling_the_host(self):
        result = self.analyse(PROGRAMS / "graphs.cu", "--default-stream=per-thread", options=QUICK)
        self.assertEqual(
            result.stdout,
            "built 16\nchanged 51\nupdated 154\nnested 16\ncudaErrorGraphExecUpdateFailure\n"
            "captured 128\nshared 1128\ntold 2260\n",
        )
        self.assertEqual(result.kernel("affine")["launches"], 9)
        self.assertEqual(result.findings(severity="error"), [])

    def test_nvrtc_and_the_driver_api(self):
        result = self.analyse(PROGRAMS / "driver.cpp", "-lcuda", "-lnvrtc", options=QUICK)
        self.assertEqual(result.stdout, "scattered 231\nlinked 42\nCUDA_ERROR_NOT_FOUND\n")
        [store] = [line for line in result.kernel("scatter")["lines"] if line.get("array") == "spread"]
        self.assertEqual((Path(store["file"]).name, store["line"]), ("scatter.cu", 4))
        self.assertEqual(store["metrics"]["global_store_sectors"], 32)

    def test_thrust_cub_and_libcudacxx(self):
        result = self.analyse(PROGRAMS / "algorithms.cu", options=QUICK)
        self.assertEqual(result.stdout.split()[1::2], ["agrees"] * 7)
        self.assertEqual(result.findings(severity="error"), [])

    def test_texture_references(self):
        result = self.analyse(PROGRAMS / "texture_references.cu", options=QUICK)
        self.assertEqual(result.stdout, "70 1.5 3 0.2\n")
        self.assertEqual(
            {line["file"] for line in result.kernel("fetch")["lines"]}, {str(PROGRAMS / "texture_references.cu")}
        )

    def test_launches_from_a_kernel(self):
        result = self.analyse(PROGRAMS / "children.cu", "-rdc=true")
        self.assertEqual(result.stdout, "1 2 3 4 5 no error, out of memory\n")
        self.assertEqual([result.kernel(name)["launches"] for name in ("append", "mark")], [4, 9216])
        [refusal] = result.findings(severity="error")
        self.assertIn("its block is (2048,1,1)", refusal["message"])

    def test_products_are_fused_where_the_machine_code_fuses_them(self):
        self.assertEqual(self.analyse(self.write("fused.cu", FUSED), options=QUICK).stdout, "fused\n")

    def test_separate_compilation_with_the_users_ptxas_options(self):
        self.write("scale.cu", "__constant__ float factor = 3;\n__device__ float scale(float x) { return factor * x; }")
        self.write("main.cu", SEPARATE)
        flags = ["-rdc=true", "--compress-mode=speed", "-maxrregcount=24"]
        result = self.analyse("main.cu", "scale.cu", *flags, options=QUICK)
        self.assertEqual(result.stdout, "host first\n6\n")
        self.assertLessEqual(result.kernel("show")["metrics"]["registers"], 24)


# The product is made once, before the loop, and ptxas still folds it into the difference.
FUSED = r"""#include <cstdio>
__global__ void distances(float x, float* points, int count) {
#pragma unroll 1
  for (int i = 0; i < count; ++i) points[i] = x * 0.01f - points[i];
}
int main() {
  float* points;
  cudaMallocManaged(&points, 8);
  const float rounded = points[1] = 7 * 0.01f;
  distances<<<1, 1>>>(7, points, 2);
  cudaDeviceSynchronize();
  puts(points[1] == 0 ? "rounded" : points[1] == fmaf(7, 0.01f, -rounded) ? "fused" : "wrong");
}"""

SEPARATE = r"""#include <cstdio>
extern __device__ float scale(float);
__global__ void show(float x) { printf("%g\n", scale(x)); }
int main() {
  show<<<1, 1>>>(2);
  puts("host first");
  return cudaDeviceSynchronize();
}"""

OLD_PROGRAM = r"""#include <cstdio>
#include <cassert>
#include <cuda/std/functional>
#include <nvToolsExt.h>
struct Mesh { int count; float* heights; };
__global__ void raise(Mesh mesh, float** rows) { mesh.heights[threadIdx.x] = rows[0][threadIdx.x] + 1; }
__device__ float2 __shfl_down(float2 v, unsigned delta) { return {__shfl_down(v.x, delta), __shfl_down(v.y, delta)}; }
__global__ void other() {
  assert(__shfl(7, 0) == 7 && __ballot(1) == 1 && __any(1) && __all(1) && __shfl_down(float2{1, 2}, 0).y == 2);
}
int main(int argc, char** argv) {
  cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, 0);
  printf("%s %d\n", properties.name, properties.clockRate > 0);
  nvtxMarkA("start");
  Mesh mesh{32};
  float **table, *first_row;
  cudaMalloc(&mesh.heights, 128);
  cudaMalloc((void**)&first_row, 128);
  cudaMallocManaged(&table, sizeof(float*));
  cudaMemset(table[0] = first_row, 0, 128);
  cudaMemPrefetchAsync(table, sizeof(float*), 0);
  for (int i = 0; i < 5; ++i) raise<<<1, 32>>>(mesh, table), other<<<1, 1>>>();
  if (argc > 1) cudaGraphicsUnregisterResource(nullptr);
  return cudaThreadSynchronize();
}"""


# The launch would take hours. Another thread sends the signal, as soon as the runtime is ready to put it off.
INTERRUPTED = r"""#include <csignal>
#include <thread>
#include <unistd.h>
__global__ void gather(const float* table, float* out, bool for_ever) {
  float sum = table[threadIdx.x * 32] + table[threadIdx.x * 32 + 8192];
  while (for_ever && clock64() >= 0) sum *= 2;
  if (sum > 0) *out = sum;
}
int main(int argc, char**) {
  float *table, *out;
  cudaMalloc(&table, 1 << 16);
  cudaMalloc(&out, 4);
  cudaMemset(table, 0, 1 << 16);
  std::thread([] {
    for (struct sigaction now{}; now.sa_handler == SIG_DFL; usleep(1000)) sigaction(SIGINT, nullptr, &now);
    kill(getpid(), SIGINT);
  }).detach();
  gather<<<argc > 1 ? 1 : 1 << 30, 256>>>(table, out, argc > 1);
  cudaDeviceSynchronize();
}"""


class Interrupts(EndToEnd):
    def interrupt(self, *arguments, options=()):
        result = self.analyse(
            self.write("long.cu", INTERRUPTED), "--", *arguments, options=options, status=128 + signal.SIGINT
        )
        self.assertFalse(result.profile["complete"])
        return result

    def test_the_blocks_that_ran_stand_for_the_launch(self):
        for options, note in (([], "extrapolated from a sample"), (["--exact"], "scaled up from the first")):
            result = self.interrupt(options=options)
            self.assertIn(note, result.stderr)
            sectors = result.kernel("gather")["metrics"]["global_load_sectors"]
            self.assertAlmostEqual(sectors / 2**30, 2 * 256, delta=0.01)
            self.assertIn("checked", result.findings("uncoalesced-access")[0]["fix"])

    def test_a_block_that_never_ends_is_stopped(self):
        result = self.interrupt("for ever")
        self.assertIn("had still to do", result.stderr)
        self.assertIn(": at least ", result.stderr)
        self.assertEqual(result.kernel("gather")["metrics"]["global_load_sectors"], 2 * 256)
        self.assertEqual(result.findings(severity="error"), [])


class Runs(EndToEnd):
    def setUp(self):
        super().setUp()
        self.write("old.cu", OLD_PROGRAM)

    def test_an_old_program_builds_and_its_arrays_have_its_names(self):
        result = self.analyse("old.cu", options=QUICK)
        self.assertEqual(result.stdout, "NVIDIA H100 80GB HBM3 1\n")
        self.assertEqual(arrays(result.kernel("raise")), {"mesh.heights", "rows", "first_row"})
        self.assertEqual(result.findings(severity="error"), [])

    def test_launches_are_chosen_by_name_and_number(self):
        chosen = ["--kernel", "raise", "--skip-launches", "1", "--launch-count", "3"]
        result = self.analyse("old.cu", options=QUICK + chosen)
        self.assertEqual([(k["name"], k["launches"]) for k in result.profile["kernels"]], [("raise", 3)])

    def test_an_unsupported_call_is_named_with_its_line(self):
        result = self.analyse("old.cu", "--", "graphics", options=QUICK, status=125)
        line = line_of(OLD_PROGRAM, "cudaGraphicsUnregisterResource")
        self.assertIn(f"old.cu:{line}: The call cudaGraphicsUnregisterResource cannot be modelled", result.stderr)
        self.assertEqual(result.kernel("raise")["launches"], 5)

    def test_binaries_that_cannot_run_are_told_the_cure(self):
        self.write("k.cu", "__global__ void k() {}\nint main() { k<<<1, 1>>>(); }")
        script = self.write("start.sh", "#!/bin/sh\nexec ./static\n", executable=True)
        for command in (
            ["-gencode", "arch=compute_90,code=sm_90", "-c", "k.cu"],
            ["--no-device-link", "-cudart", "shared", "k.o", "-o", "no_ptx"],
            ["--no-device-link", "k.o", "-o", "static"],
        ):
            subprocess.run([NVCC, *command], cwd=self.folder, check=True)
        for program, cause in (("./no_ptx", "holds no PTX"), (script, "NVIDIA's own CUDA runtime")):
            stderr = " ".join(self.analyse(program, status=125).stderr.split())
            self.assertIn(cause, stderr)
            self.assertIn("stridescope build", stderr)

    @unittest.skipUnless((TOOLKIT / "include/cusparse.h").exists(), "cuSPARSE is not installed")
    def test_a_closed_library_is_named_up_front(self):
        self.write("sparse.cu", "#include <cusparse.h>\nint main() { cusparseHandle_t h; return cusparseCreate(&h); }")
        stderr = self.analyse("sparse.cu", "-lcusparse", status=125).stderr
        self.assertRegex(stderr.splitlines()[0], "imports cusparseCreate from libcusparse")
