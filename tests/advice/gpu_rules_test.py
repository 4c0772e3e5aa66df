"""The GPU cost rules and their replays."""

import subprocess
import unittest
from pathlib import Path

from support.end_to_end import EXAMPLES, EndToEnd, analyse, line_of

CASES = Path(__file__).with_name("gpu_cases.cu")
SMALL_DEVICE = ["--set", "sms=2"]


def findings_in(result, kernel, rule):
    [symbol] = [k["symbol"] for k in result.profile["kernels"] if k["name"] == kernel]
    return [finding for finding in result.findings(rule) if finding["symbol"] == symbol]


def duration(result, kernel):
    return result.kernel(kernel)["metrics"]["duration_ns"]


def ratio(checked):
    return checked["after"] / checked["before"]


class Rules(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.result = analyse(CASES, options=SMALL_DEVICE)

    def only_in_slow_twin(self, kernel, rule, fragment):
        self.assertEqual(findings_in(self.result, f"{kernel}<false>", rule), [])
        first = findings_in(self.result, f"{kernel}<true>", rule)[0]
        self.assertEqual(first["line"], line_of(CASES, fragment))
        return first

    def assert_predicts_twin(self, kernel, finding):
        actual = duration(self.result, f"{kernel}<false>") / duration(self.result, f"{kernel}<true>")
        self.assertLess(actual, 0.85)
        self.assertAlmostEqual(ratio(finding["fix"]["checked"]), actual, delta=0.1)

    def test_swapped_dimensions(self):
        finding = self.only_in_slow_twin("rows", "uncoalesced-access", "in[at] + in[y]")
        self.assertIn("1,024 bytes apart", finding["message"])
        self.assertIn("swap x and y", finding["fix"]["text"])
        self.assert_predicts_twin("rows", finding)

    def test_narrow_block(self):
        finding = self.only_in_slow_twin("narrow", "uncoalesced-access", "in[cell] + 1")
        self.assertIn("only 8 bytes from each row", finding["message"])
        self.assertIn("<<<(8,32),(32,8)>>>", finding["fix"]["text"])
        self.assert_predicts_twin("narrow", finding)

    def test_struct_of_arrays(self):
        finding = self.only_in_slow_twin("fields", "uncoalesced-access", "7 * i + f")
        self.assertIn("Make out a struct of arrays", finding["fix"]["text"])
        self.assert_predicts_twin("fields", finding)

    def test_swizzle_where_padding_does_not_fit(self):
        finding = self.only_in_slow_twin("full_tile", "bank-conflict", "at(k) = k")
        self.assertIn("Swizzle cells", finding["fix"]["text"])
        self.assert_predicts_twin("full_tile", finding)

    def test_constant_table(self):
        finding = self.only_in_slow_twin("lookups", "constant-serialization", "69069 + table")
        self.assertEqual(finding["array"], "table")
        self.assertLess(ratio(finding["fix"]["checked"]), 0.3)

    def test_indexed_array(self):
        self.assertEqual(findings_in(self.result, "own_array<false>", "local-memory"), [])
        findings = findings_in(self.result, "own_array<true>", "local-memory")
        self.assertEqual({finding["array"] for finding in findings}, {"counts"})
        self.assertIn("in shared memory", findings[0]["fix"]["text"])

    def test_contended_atomics(self):
        finding = self.only_in_slow_twin("histogram", "atomic-contention", "atomicAdd(&bins")
        self.assertLess(ratio(finding["fix"]["checked"]), 0.8)

    def test_divergence(self):
        finding = self.only_in_slow_twin("paths", "divergence", "threadIdx.x / 32")
        self.assert_predicts_twin("paths", finding)

    def test_occupancy_limited_by_shared_memory(self):
        finding = self.only_in_slow_twin("chain", "low-occupancy", "void chain")
        self.assertIn("48 KiB of shared memory", finding["message"])
        self.assert_predicts_twin("chain", finding)

    def test_small_grid(self):
        finding = self.only_in_slow_twin("strides", "small-grid", "void strides")
        self.assertIn("Launch 16 blocks", finding["fix"]["text"])
        self.assert_predicts_twin("strides", finding)

    def test_fixes_that_pay_together(self):
        findings = self.result.findings()
        [combined] = [
            c for c in self.result.profile["combined_fixes"] if "both" in findings[c["findings"][0]]["symbol"]
        ]
        parts = [findings[index] for index in combined["findings"]]
        self.assertEqual({part["rule"] for part in parts}, {"constant-serialization", "uncoalesced-access"})
        alone = min(ratio(part["fix"]["checked"]) for part in parts if part["fix"].get("checked"))
        self.assertLess(ratio(combined["checked"]), alone / 1.5)

    def test_side_effects_happen_once(self):
        [finding] = findings_in(self.result, "effects", "uncoalesced-access")
        self.assertAlmostEqual(finding["fix"]["checked"]["before"], duration(self.result, "effects"), delta=1)
        self.assertEqual(self.result.stdout, "block 0\n" * 3 + f"48 calls, sum {3 * 4096}\n")
        self.assertEqual(
            self.result.findings(severity="error") + findings_in(self.result, "effects", "local-memory"), []
        )

    def test_replays_leave_the_figures_alone(self):
        plain = analyse(CASES, options=[*SMALL_DEVICE, "--no-fix", "--threads", "1"])
        self.assertEqual(plain.profile["launches"], self.result.profile["launches"])
        self.assertFalse(any(finding["fix"].get("checked") for finding in plain.findings()))


class Patches(EndToEnd):
    def apply(self, *findings):
        for finding in findings:
            subprocess.run(["git", "apply"], cwd=self.folder, input=finding["fix"]["patch"], text=True, check=True)

    def test_padding_and_moving_a_table_gain_what_was_predicted(self):
        self.write("k.cu", CASES.read_text())
        options = [*SMALL_DEVICE, "--kernel", "columns", "--kernel", "lookups<true>"]
        before = self.analyse("k.cu", options=options)
        fixes = {
            "columns": before.findings("bank-conflict")[0],
            "lookups": before.findings("constant-serialization")[0],
        }
        self.apply(*fixes.values())
        self.assertIn("tile[kTile][kTile + 1];", (self.folder / "k.cu").read_text())
        after = self.analyse("k.cu", options=options)
        self.assertEqual(after.findings(severity="warning"), [])
        for kernel, finding in fixes.items():
            self.assertAlmostEqual(
                ratio(finding["fix"]["checked"]), duration(after, kernel) / duration(before, kernel), delta=0.1
            )

    def test_latency_hiding(self):
        self.write("slow.cu", (EXAMPLES / "latency-hiding/slow.cu").read_text())
        slow, fixed = self.analyse("slow.cu"), self.analyse(EXAMPLES / "latency-hiding/fixed.cu")
        first = slow.findings()[0]
        self.assertEqual(first["rule"], "low-occupancy")
        self.assertAlmostEqual(
            ratio(first["fix"]["checked"]), duration(fixed, "follow") / duration(slow, "follow"), delta=0.1
        )
        self.apply(first)
        self.assertIn("__maxnreg__(32) follow", (self.folder / "slow.cu").read_text())
        self.assertEqual((fixed.findings(severity="warning"), fixed.stdout), ([], slow.stdout))


class BoolComplement(EndToEnd):
    def test_in_a_header_but_not_on_a_mask(self):
        header = (
            "template <class T> __device__ T flip(T x) {\n  return ~x;\n}\n__device__ int mask(int x) { return ~x; }\n"
        )
        self.write("parts/flip.cuh", header)
        self.write("k.cu", '#include "flip.cuh"\n__global__ void k(bool* b) { *b = flip(*b); }\nint main() {}\n')
        [finding] = self.analyse("k.cu", "-I", "parts").findings("bool-complement")
        self.assertEqual((Path(finding["file"]).name, finding["line"], finding["severity"]), ("flip.cuh", 2, "error"))

    def test_opencl(self):
        self.write("k.cl", "kernel void k(global int* a) {\n  bool b = a[0];\n  b = ~b;\n  a[1] = b + ~a[2];\n}\n")
        result = self.analyse("k.cl", "--global", "1", "zero:4", command="kernel")
        [finding] = result.findings("bool-complement")
        self.assertEqual(finding["line"], 3)
        self.assertIn("+  b = !b;", finding["fix"]["patch"])
