"""Runs past the budget: samples, repeats and --quick. --quick has the smaller budget, so most tests use it."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from support.end_to_end import BUILD, PROGRAM, EndToEnd, stridescope

SOURCE = Path(__file__).with_name("programs") / "sizes.cu"
ENDLESS = 2_000_000_000

COUNTED_CL = """
kernel void counted(global uint* out, int turns) {
  uint state = get_local_id(0);
  for (int i = 0; i < turns; ++i) state = (state ^ state >> 7) * 1664525u + i;
  out[get_global_id(0)] = state;
}
"""


class RealSizes(EndToEnd):
    @classmethod
    def setUpClass(cls):
        folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, folder)
        cls.program = folder / "sizes"
        built = stridescope("build", "--", "nvcc", "-O1", SOURCE, "-o", cls.program, folder=folder)
        assert built.status == 0, built.stderr

    def run_mode(self, mode, size, *options, status=0):
        return self.analyse(self.program, "--", mode, str(size), options=options, status=status)

    def assert_close(self, sampled, exact, metric, tolerance):
        self.assertAlmostEqual(sampled["metrics"][metric] / exact["metrics"][metric], 1, delta=tolerance, msg=metric)

    def test_a_small_run_is_observed_whole(self):
        usual, exact = self.run_mode("smooth", 256), self.run_mode("smooth", 256, "--exact")
        self.assertEqual(usual.profile["run"]["analysed_share"], 1)
        self.assertEqual(usual.profile["kernels"], exact.profile["kernels"])
        self.assertNotIn("checked for races", usual.profile["verdict"])

    def test_a_sample_gives_the_output_figures_and_first_finding_of_the_whole(self):
        for mode, size in (("product", 512), ("smooth", 4096), ("look_up", 1 << 18)):
            with self.subTest(mode):
                sampled, exact = self.run_mode(mode, size, "--quick"), self.run_mode(mode, size, "--exact")
                self.assertEqual(sampled.stdout, exact.stdout)
                self.assertLess(sampled.profile["run"]["analysed_share"], 0.9)
                self.assertIn("checked for races", sampled.profile["verdict"])
                self.assertEqual(exact.profile["run"]["analysed_share"], 1)
                for metric, tolerance in (("warp_instructions", 0), ("global_sectors", 0.01), ("duration_ns", 0.05)):
                    self.assert_close(sampled.kernel(mode), exact.kernel(mode), metric, tolerance)
                rules = [[f["rule"] for f in run.findings(severity="warning")][:1] for run in (sampled, exact)]
                self.assertEqual(*rules)

    def test_a_sample_does_not_depend_on_the_threads(self):
        one, three = (self.run_mode("product", 512, "--quick", "--threads", count) for count in "13")
        self.assertEqual(one.profile["kernels"], three.profile["kernels"])

    def test_a_block_that_reaches_new_code_is_checked(self):
        result = self.run_mode("rare_path", 12345, "--quick")
        self.assertLess(result.profile["run"]["analysed_share"], 0.5)
        self.assertIn("block 12345", result.findings("data-race")[0]["message"])

    def test_a_long_warp_outside_the_sample_counts(self):
        sampled, exact = (self.run_mode("straggler", 12345, mode) for mode in ("--quick", "--exact"))
        self.assertLess(sampled.profile["run"]["analysed_share"], 0.5)
        self.assert_close(sampled.kernel("straggler"), exact.kernel("straggler"), "duration_ns", 0.02)
        self.assertEqual(sampled.findings()[0]["rule"], "uneven-work")

    def test_blocks_that_wait_for_each_other_are_not_sized_up_alone(self):
        quick, exact = (self.run_mode("relay", 128, mode) for mode in ("--quick", "--exact"))
        self.assertEqual(quick.stdout, exact.stdout)
        self.assert_close(quick.kernel("relay"), exact.kernel("relay"), "duration_ns", 0.05)

    def test_repeats_are_skipped_and_every_change_of_input_is_seen(self):
        result = self.run_mode("repeat", 500, "--fail-on", "error")
        self.assertEqual(result.stdout.split()[1:], ["32", "33", "35", "42", "74", "42", "51", "43"])
        self.assertEqual(result.profile["run"]["analysed_share"], 1)
        once = self.run_mode("repeat", 2, "--exact")
        for name in ("gather", "total"):
            kernel = result.kernel(name)
            self.assertEqual(kernel["launches"], 4000)
            self.assertGreater(kernel["coverage"]["repeated_launches"], 3800)
            for metric in ("warp_instructions", "duration_ns"):
                self.assertAlmostEqual(kernel["metrics"][metric] / once.kernel(name)["metrics"][metric], 250, delta=5)

    def test_a_gate_checks_every_launch(self):
        gated = self.run_mode("steps", 140, "--fail-on", "error", status=1)
        self.assertTrue(gated.findings("data-race"))
        usual = self.run_mode("steps", -1)
        self.assertEqual(usual.stdout, gated.stdout)
        self.assertLess(usual.profile["run"]["analysed_share"], 1)
        saved = self.write("sampled.json", json.dumps(usual.profile))
        self.assertEqual(self.stridescope("report", saved, "--fail-on", "error").status, 125)
        self.assert_close(usual.kernel("step_on"), gated.kernel("step_on"), "duration_ns", 0.02)

    def test_quick_extrapolates_a_counted_loop_and_ends_before_its_result_is_read(self):
        short, long = self.run_mode("counted", 2000, "--exact"), self.run_mode("counted", ENDLESS, "--quick")
        self.assertEqual(long.stdout, "started\nlaunched\n")
        self.assertTrue(long.profile["complete"] and long.profile["ended_early"])
        few, many = (run.kernel("counted") for run in (short, long))
        for metric, fixed in (("warp_instructions", 0), ("duration_ns", few["facts"]["launch_ns"])):
            ratio = many["metrics"][metric] / (few["metrics"][metric] - fixed)
            self.assertAlmostEqual(ratio * 2000 / ENDLESS, 1, delta=0.03)
        self.assertNotIn("at least", long.stderr)

    def test_quick_ends_before_managed_memory_can_be_read(self):
        self.assertEqual(self.run_mode("managed", ENDLESS, "--quick").stdout, "started\n")

    def test_a_loop_without_a_count_gives_a_lower_bound(self):
        result = self.run_mode("searching", 0, "--quick")
        self.assertEqual(result.kernel("searching")["coverage"]["unfinished_launches"], 1)
        self.assertRegex(result.stderr, r"searching<<<264,256>>>.*: at least ")

    def test_quick_ends_after_the_chosen_launches(self):
        result = self.run_mode("steps", -1, "--quick", "--skip-launches", "2", "--launch-count", "3")
        self.assertEqual((result.stdout, result.kernel("step_on")["launches"]), ("started\n", 3))

    def test_quick_saves_no_buffer_of_an_opencl_kernel_that_it_did_not_compute(self):
        source = self.write("counted.cl", COUNTED_CL)
        words = [source, "--global", "65536", "--local", "256", "out=zero:65536", f"turns={ENDLESS}"]
        result = self.analyse(*words, "--save", "out=out.npy", command="kernel", options=["--quick"])
        self.assertFalse((self.folder / "out.npy").exists())
        self.assertGreater(result.kernel("counted")["metrics"]["warp_instructions"], 2048 * ENDLESS)

    def test_a_long_run_shows_its_progress_and_first_findings_and_can_be_interrupted(self):
        awaited = {r"columns is \d+% done, .* left", "--quick gives a report", r"uncoalesced-access .*sizes.cu"}
        with subprocess.Popen(
            ["env", "--default-signal=INT", PROGRAM, "run", "--threads=1", self.program, "--", "columns", str(ENDLESS)],
            env={"STRIDESCOPE_CACHE": str(BUILD / "test-cache"), **os.environ},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as running:
            for _, line in zip(range(7), running.stderr, strict=False):
                awaited = {pattern for pattern in awaited if not re.search(pattern, line)}
                if not awaited:
                    break
            os.killpg(running.pid, signal.SIGINT)
            report = running.stderr.read()
        self.assertEqual(awaited, set())
        self.assertIn("A launch of columns was interrupted", report)
        self.assertRegex(report, r"The program on h100: .* 100% kernels")

    def test_a_run_stops_before_it_fills_the_hosts_memory(self):
        kibibytes = re.findall(r"(?:Mem|Swap)Total: +(\d+)", Path("/proc/meminfo").read_text())
        mebibytes = 3 * sum(map(int, kibibytes)) // 2048
        result = self.run_mode("fill", mebibytes, "--set", f"dram.size={mebibytes << 21}", status=125)
        self.assertIn("this machine is running out of memory", result.stderr)
        self.assertNotIn("filled", result.stdout)

    def test_a_kernel_that_cannot_be_compiled_is_interpreted(self):
        words = [self.program, "--", "counted", "12000"]
        compiled = self.analyse(*words, options=["--quick"])
        failed = self.analyse(*words, options=["--quick"], environment={"STRIDESCOPE_COMPILE_FOR": "i386"})
        self.assertEqual(failed.stdout, compiled.stdout)
        self.assertIn("counted was interpreted", failed.stderr)
        self.assertNotIn("was interpreted", compiled.stderr)

    def test_quick_and_exact_exclude_each_other(self):
        self.assertIn("exclude", self.run_mode("smooth", 32, "--quick", "--exact", status=125).stderr)
