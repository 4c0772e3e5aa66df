"""No verdict rests on a word in the source, or changes silently when the source has moved."""

import json
import subprocess

from support.end_to_end import EndToEnd, line_of

BARRIERS = """__global__ void skips(int* o) {
  __shared__ int s[64];
  auto one = [] { return 1; };
  s[threadIdx.x] = 1;
  if (threadIdx.x < 40) { __syncthreads(); o[threadIdx.x] = s[threadIdx.x]; }
}
// The compiler merges these two stores.
__global__ void returns(int* out, int n) {
  __shared__ int tile[64];
  if (threadIdx.x >= n) {
    out[threadIdx.x] = 0;
    return;
  }
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = tile[n - 1 - threadIdx.x];
}
__global__ void exits() {
  if (threadIdx.x >= 32) asm("exit;");
  __syncthreads();
}
int main() {
  int* data;
  cudaMalloc(&data, 256);
  skips<<<1, 64>>>(data);
  returns<<<1, 64>>>(data, 32);
  exits<<<1, 64>>>();
  cudaFree(data);
}
"""
OVERRUN = """__global__ void fill(int* out) { out[threadIdx.x] = 1; }
int main() { int* out; cudaMalloc(&out, 16); fill<<<1, 32>>>(out); cudaDeviceSynchronize(); }
"""

AFTER_A_SHARED_OBJECT = """struct Counter {
  int count;
  __device__ Counter() : count(0) {}
};
__global__ void declares(int* out) {
  __shared__ Counter counter;
  *out = counter.count = 1;
}
__global__ void adds(int* out, int n) {
  int sum;
  for (int i = 0; i < n; ++i) sum += out[i];
  out[0] = sum;
}
int main() { int* out; cudaMalloc(&out, 4); declares<<<1, 1>>>(out); adds<<<1, 1>>>(out, 1); }
"""


class Verdicts(EndToEnd):
    def errors(self, *words):
        result = self.analyse(*words, options=["--fail-on", "error"], status=1)
        return [(finding["rule"], finding["line"]) for finding in result.findings(severity="error")]

    def test_a_skipped_barrier_wherever_the_source_is(self):
        source = self.write("k.cu", BARRIERS)
        expected = [("barrier-divergence", line_of(BARRIERS, "< 40"))]
        self.assertEqual(self.errors(source), expected)
        self.assertEqual(self.stridescope("build", "--", "nvcc", "k.cu", "-o", "app").status, 0)
        source.unlink()
        self.assertEqual(self.errors("./app"), expected)

        # Without the copy of the source that the build kept, there is no verdict.
        subprocess.run(["strip", "--strip-debug", self.folder / "app"], check=True)
        result = self.analyse("./app", options=["--fail-on", "error"], status=125)
        self.assertIn("its source is gone", result.stderr)
        self.assertEqual(result.findings("barrier-divergence"), [])

    def test_a_shared_object_with_a_constructor_does_not_stop_the_parser(self):
        result = self.analyse(self.write("k.cu", AFTER_A_SHARED_OBJECT))
        lines = [finding["line"] for finding in result.findings("uninitialized-read")]
        self.assertEqual(lines, [line_of(AFTER_A_SHARED_OBJECT, "sum +=")])
        self.assertNotIn("clang cannot read", result.stderr)

    def test_every_sarif_result_has_a_location(self):
        self.write("k.cu", OVERRUN)
        subprocess.run(["nvcc", "-arch=compute_90", "-cudart", "shared", "k.cu"], cwd=self.folder, check=True)
        self.stridescope("run", "--sarif", "out.sarif", "./a.out")
        results = json.loads((self.folder / "out.sarif").read_text())["runs"][0]["results"]
        self.assertIn("out-of-bounds", [result["ruleId"] for result in results])
        for result in results:
            self.assertEqual(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "a.out")
