"""The stand-ins for cuBLAS, cuBLASLt, cuFFT and cuRAND."""

import shutil
import unittest
from pathlib import Path

from support.end_to_end import BUILD, EndToEnd, line_of

PROGRAM = Path(__file__).parent / "programs/libraries.cu"
LINKED = ["-lcublas", "-lcublasLt", "-lcufft", "-lcurand"]
TOOLKIT = Path(shutil.which("nvcc") or BUILD / "env/cuda/bin/nvcc").resolve().parents[1]
SCALING = """#include <cublas_v2.h>
#include <cuda_runtime.h>
int main() {
  cublasHandle_t blas;
  float two = 2, *x;
  cublasCreate(&blas), cudaMallocManaged(&x, sizeof two), *x = 3;
  cublasSscal(blas, 1, &two, x, 1), cudaDeviceSynchronize();
  return *x != 6;
}
"""
# Two streams write every other matrix of one array, the first from the top down. All products share their operands.
BATCHES = """#include <cublas_v2.h>
#include <cuda_runtime.h>
int main() {
  cublasHandle_t blas;
  cudaStream_t streams[2];
  float one = 1, zero = 0, *a, *c;
  cublasCreate(&blas), cudaMalloc(&a, 64), cudaMalloc(&c, 64 * 2000), cudaMemset(a, 0, 64), cudaDeviceSynchronize();
  for (int i = 0; i < 2; ++i) {
    cudaStreamCreate(&streams[i]), cublasSetStream(blas, streams[i]);
    cublasSgemmStridedBatched(blas, CUBLAS_OP_N, CUBLAS_OP_N, 4, 4, 4, &one, a, 4, 0, a, 4, 0, &zero,
                              c + 16 * (i ? SECOND : 1999), 4, i ? 32 : -32, 500);
  }
  cudaDeviceSynchronize(), cudaFree(a), cudaFree(c);
}
"""


@unittest.skipUnless((TOOLKIT / "include/cublasLt.h").exists(), "NVIDIA's libraries are not installed")
class StandIns(EndToEnd):
    def test_results_agree_with_plain_loops(self):
        result = self.analyse(PROGRAM, *LINKED, options=["--no-fix"])
        self.assertEqual(result.stdout, "873 checks\n")
        self.assertEqual(result.findings(severity="error"), [])
        [scaling] = [calls for calls in result.profile["library_calls"] if calls["name"] == "cublasSscal"]
        self.assertEqual((scaling["calls"], scaling["where"]["line"]), (2, line_of(PROGRAM, "cublasSscal")))
        self.assertIn("estimated, not analysed", result.stderr)

    def test_a_host_program_and_a_static_library(self):
        self.write("a.cpp", SCALING)
        for libraries in (["-lcublas"], ["-lcublas_static", "-lcudart"]):
            result = self.analyse("a.cpp", *libraries)
            self.assertEqual([calls["name"] for calls in result.profile["library_calls"]], ["cublasSscal"])

    def test_batches_in_two_streams_conflict_only_in_a_matrix_that_they_share(self):
        self.write("a.cpp", BATCHES)
        for second, rules in ((1000, []), (1, []), (3, ["missing-synchronization"])):
            result = self.analyse("a.cpp", "-lcublas", f"-DSECOND={second}")
            self.assertEqual([finding["rule"] for finding in result.findings(severity="error")], rules, second)

    def test_an_operand_that_nothing_has_written(self):
        result = self.analyse(PROGRAM, *LINKED, "--", "unwritten", "operand", options=["--no-fix"])
        [unwritten] = result.findings("uninitialized-read", "error")
        self.assertEqual((unwritten["array"], unwritten["line"]), ("y", line_of(PROGRAM, "It adds to nothing")))

    def test_cublaslt_refuses_what_it_does_on_a_card(self):
        result = self.analyse(PROGRAM, *LINKED, "--", "statuses", options=["--no-fix"])
        self.assertEqual(result.stdout.splitlines(), PROGRAM.with_name("lt_statuses.txt").read_text().splitlines())

    def test_mistakes_are_named_on_their_lines(self):
        result = self.analyse(PROGRAM, *LINKED, "--", "mistakes", options=["--no-fix"], status=125)
        self.assertEqual(result.stdout.split(), ["7", "13", "16"])
        [overrun] = result.findings("out-of-bounds")
        self.assertEqual((overrun["array"], overrun["line"]), ("C", line_of(PROGRAM, "return cublasSgemm(")))
        self.assertIn("256 bytes from byte 0 of C, which holds 252", overrun["message"])
        self.assertIn("leading dimension of 7", result.findings("failed-call")[0]["message"])
        self.assertIn(f"{line_of(PROGRAM, 'cublasSsbmv')}: The call cublasSsbmv", result.profile["failures"][0])
