"""Floors, and the rules whose fixes give a kernel's threads other work."""

import json
import subprocess
import unittest
from pathlib import Path

from support.end_to_end import REPOSITORY, EndToEnd, analyse, line_of

CASES = Path(__file__).with_name("work_cases.cu")
TWINS = REPOSITORY / "validation/fixes/twin_kernels.cuh"


class Rules(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.result = analyse(CASES, options=["--set", "sms=2", "--exact", "--no-checks"])

    def metrics(self, kernel):
        return self.result.kernel(kernel)["metrics"]

    def findings(self, kernel, rule=None, severity=None):
        symbol = self.result.kernel(kernel)["symbol"]
        return [finding for finding in self.result.findings(rule, severity) if finding["symbol"] == symbol]

    def first_in_slow_twin(self, kernel, rule):
        """The slow twin's only warning of that rule. It comes first, and its replay foretells the fixed twin."""
        self.assertEqual(self.findings(f"{kernel}<true>", rule, "warning"), [])
        [finding] = self.findings(f"{kernel}<false>", rule, "warning")
        self.assertEqual(self.findings(f"{kernel}<false>")[0], finding)
        checked = finding["fix"]["checked"]
        self.assertAlmostEqual(checked["before"], self.metrics(f"{kernel}<false>")["duration_ns"], delta=1)
        off_by = checked["after"] / self.metrics(f"{kernel}<true>")["duration_ns"]
        self.assertTrue(1 / 1.6 < off_by < 1.6, f"{finding['fix']} is off by {off_by}")
        return finding

    def test_floors(self):
        for kernel in self.result.profile["kernels"]:
            self.assertTrue(0 < kernel["metrics"]["floor_ns"] <= kernel["metrics"]["duration_ns"], kernel["name"])
        for twin in ("untiled<false>", "untiled<true>"):
            metrics = self.metrics(twin)
            self.assertEqual((metrics["flops"], metrics["distinct_bytes"]), (2 * 256**3, 3 * 4 * 256**2))
            self.assertAlmostEqual(metrics["floor_ns"], 256**3 / (2 * 128 * 1.98), delta=500)

    def test_shapes_are_reported_apart(self):
        shapes = self.result.kernel("holes")["shapes"]
        self.assertEqual([(shape["grid"][0], shape["launches"]) for shape in shapes], [(256, 1), (128, 2)])
        self.assertAlmostEqual(sum(shape["duration_ns"] for shape in shapes), self.metrics("holes")["duration_ns"], 0)

    def test_repeated_loads(self):
        [finding] = self.findings("untiled<false>", "repeated-loads", "warning")
        self.assertEqual(finding["line"], line_of(CASES, "sums[i][j] += a["))
        for words in (
            "256 times",
            "along threadIdx.x load the same elements of a",
            "threadIdx.y load the same elements of b",
        ):
            self.assertIn(words, finding["message"])
        self.assertIn("several results", finding["fix"]["text"])
        self.assertLess(finding["fix"]["checked"]["after"], finding["fix"]["checked"]["before"] / 2)
        self.assertEqual(self.findings("add<true>", "repeated-loads"), [])

    def test_a_row_goes_to_a_warp(self):
        finding = self.first_in_slow_twin("row_norms", "uncoalesced-access")
        self.assertIn("Give each row to a warp", finding["fix"]["text"])

    def test_a_recurrence_keeps_its_thread_and_a_matrix_is_no_struct(self):
        [finding] = self.findings("recurrence", "uncoalesced-access")
        self.assertIn("Store matrix transposed", finding["fix"]["text"])

    def test_a_long_loop_is_shared_out(self):
        finding = self.first_in_slow_twin("column_sums", "small-grid")
        self.assertIn("2,048 trips", finding["fix"]["text"])
        [serial] = self.findings("chain_of_sums", "small-grid")
        self.assertNotIn("checked", serial["fix"])

    def test_repeated_stores(self):
        finding = self.first_in_slow_twin("two_sums", "repeated-stores")
        self.assertIn("256 times", finding["message"])

    def test_narrow_access(self):
        finding = self.first_in_slow_twin("invert_bytes", "narrow-access")
        self.assertIn("16 neighbouring elements", finding["fix"]["text"])

    def test_double_precision(self):
        finding = self.first_in_slow_twin("literals", "double-precision")
        self.assertIn("the literals 0.9, 0.1, 1.0 and 0.3", finding["message"])
        self.assertEqual(self.findings("real_doubles", "double-precision"), [])

    def test_precise_functions(self):
        finding = self.first_in_slow_twin("waves", "slow-arithmetic")
        self.assertIn("__logf for logf (error:", finding["fix"]["text"])

    def test_division(self):
        finding = self.first_in_slow_twin("digits", "slow-arithmetic")
        self.assertIn("64-bit integer division", finding["message"])

    def test_uneven_work(self):
        self.assertEqual(self.findings("row_norms<false>", "uneven-work"), [])
        [finding] = self.findings("ragged_rows<false>", "uneven-work", "warning")
        self.assertEqual(finding["line"], line_of(TWINS, "k = start + lane"))
        self.assertIn("Give each row to", finding["fix"]["text"])

    def test_a_blocks_warps_retry_against_each_other(self):
        # Each of the 256 swaps waits for the one before, whatever its warp.
        self.assertGreater(self.metrics("block_total")["duration_ns"], 256 * 2 * 23 / 1.98)

    def test_atomics_on_one_address(self):
        finding = self.first_in_slow_twin("total", "atomic-contention")
        self.assertIn("one atomic a block", finding["fix"]["text"])
        self.assertEqual(self.findings("grid_barriers", "atomic-contention"), [])

    def test_unfused_kernels(self):
        [finding] = self.result.findings("unfused-kernels")
        self.assertEqual((finding["symbol"], finding["array"]), (self.result.kernel("clip")["symbol"], "in"))
        fused = self.metrics("add<true>")["duration_ns"]
        self.assertAlmostEqual(finding["fix"]["checked"]["after"], fused, delta=0.25 * fused)

    def test_holes_are_no_misalignment(self):
        self.assertEqual(self.findings("holes", "uncoalesced-access"), [])

    def test_an_asynchronous_copy_conflicts_in_the_shared_array(self):
        self.assertEqual([finding["array"] for finding in self.findings("staged", "bank-conflict")], ["tile"])

    def test_padding_keeps_the_rows_of_fragments_aligned(self):
        [finding] = self.findings("fragments", "bank-conflict")
        self.assertIn("from 128 to 144 bytes", finding["fix"]["text"])

    def test_a_work_list_is_replayed_as_it_was_found(self):
        [finding] = self.findings("work_list", "uncoalesced-access")
        self.assertIn("checked", finding["fix"])


class Patches(EndToEnd):
    SOURCE = """__global__ void relax(float* values) {
  float x = values[blockIdx.x * blockDim.x + threadIdx.x];
  for (int step = 0; step < 32; step++) x = 0.9 * x + 0.1;
  values[blockIdx.x * blockDim.x + threadIdx.x] = x;
}
__global__ void logs(float* out) {
  float sum = 0;
  for (int step = 0; step < 32; step++) sum += logf(threadIdx.x + step + 5.0f);
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}
__global__ void sums(const float* matrix, float* first, float* second, int rows) {
  for (int k = 0; k < rows; ++k) {
    first[threadIdx.x] += matrix[k * 256 + threadIdx.x];
    second[threadIdx.x] += 2 * matrix[k * 256 + threadIdx.x];
  }
}
int main() {
  float* data[5];
  for (float*& array : data) cudaMalloc(&array, 1 << 18), cudaMemset(array, 0, 1 << 18);
  relax<<<128, 256>>>(data[0]);
  logs<<<64, 256>>>(data[1]);
  sums<<<1, 256>>>(data[2], data[3], data[4], 256);
}
"""

    def test_local_edits_come_as_patches_that_gain_what_was_priced(self):
        self.write("k.cu", self.SOURCE)
        options = ["--set", "sms=2"]
        before = self.analyse("k.cu", options=options)
        for kernel, rule, edited in [
            ("relax", "double-precision", "0.9f * x + 0.1f"),
            ("logs", "slow-arithmetic", "__logf("),
            ("sums", "repeated-stores", "__restrict__"),
        ]:
            with self.subTest(rule):
                [finding] = before.findings(rule)
                patch = finding["fix"].get("patch", "")
                self.assertIn(edited, patch)
                source = self.write("k.cu", self.SOURCE)
                subprocess.run(["git", "apply"], cwd=self.folder, input=patch, text=True, check=True)
                after = self.analyse(source, options=[*options, "--no-fix"]).kernel(kernel)["metrics"]["duration_ns"]
                self.assertAlmostEqual(finding["fix"]["checked"]["after"], after, delta=0.25 * after)


class Verdicts(EndToEnd):
    SOURCE = """
    __global__ void copy(float4* data, int steps) {
      float4 value = data[blockIdx.x * blockDim.x + threadIdx.x];
      for (int step = 0; step < steps; ++step) value = data[int(value.x + value.y + value.z + value.w) + threadIdx.x];
      data[(gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x] = value;
    }
    int main(int count, char**) {
      float4* data;
      cudaMalloc(&data, 1 << 24);
      cudaMemset(data, 0, 1 << 24);
      copy<<<1056, 256>>>(data, count > 1 ? 100 : 0);
    }"""

    def test_a_clean_verdict_needs_a_time_near_the_floor(self):
        source = self.write("k.cu", self.SOURCE)
        near = self.analyse(source)
        self.assertIn("Nothing is worth fixing", near.profile["verdict"])
        far = self.analyse(source, "--", "chase")
        self.assertRegex(far.profile["verdict"], r"but copy takes [\d.]+x its floor")
        self.assertIn("busy: L1 and shared memory passes", far.stderr)

    def test_the_page_and_a_comparison_across_a_new_name(self):
        before = self.analyse(self.write("k.cu", self.SOURCE), options=["--html", "page.html"]).profile
        page = (self.folder / "page.html").read_text()
        self.assertLess(page.index("Units."), page.index("Traffic."))
        self.assertIn("instruction (in the first launch)", page)
        self.write("before.json", json.dumps(before))
        before["kernels"][0]["name"] = "moved<b>"
        before["kernels"][0]["metrics"]["duration_ns"] *= 2
        self.write("after.json", json.dumps(before))
        result = self.stridescope("diff", "before.json", "after.json", "--html", "diff.html")
        self.assertEqual(result.status, 1)
        self.assertIn("WORSE   moved<b> (was copy)", result.stdout)
        self.assertIn("<code>moved&lt;b&gt;</code>", (self.folder / "diff.html").read_text())
