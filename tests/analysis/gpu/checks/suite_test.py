"""Every faulty kernel of the suite gets its fault on its line, and every correct twin gets no error."""

import unittest

from support.end_to_end import EXAMPLES, EndToEnd, analyse, line_of
from support.fault_suite import SUITE, marked_faults


def errors_by_kernel(result):
    names = {kernel["symbol"]: kernel["name"] for kernel in result.profile["kernels"]}
    errors = {name: set() for name in names.values()}
    for finding in result.findings(severity="error"):
        errors[names[finding["symbol"]]].add((finding["rule"], finding["line"]))
    return errors


class Suite(unittest.TestCase):
    def check_cuda(self, name, *flags):
        source = SUITE / name
        errors = errors_by_kernel(analyse(source, *flags, options=["--no-fix"]))
        for kernel, fault in marked_faults(source).items():
            with self.subTest(kernel):
                self.assertEqual(errors[f"{kernel}<false>"], set())
                if fault[0] == "deadlock":
                    alone = analyse(source, *flags, "--", kernel, "faulty", options=["--no-fix"])
                    self.assertNotIn("cudaSuccess", alone.stdout)
                    errors |= errors_by_kernel(alone)
                self.assertIn(fault, errors[f"{kernel}<true>"])
                self.assertEqual({rule for rule, _ in errors[f"{kernel}<true>"]}, {fault[0]})

    def test_ordering(self):
        self.check_cuda("ordering.cu")

    def test_addresses(self):
        self.check_cuda("addresses.cu")

    def test_more_twins(self):
        self.check_cuda("../more_twins.cu")

    def test_undefined_twins(self):
        self.check_cuda("../undefined_twins.cu")

    def test_async_twins(self):
        self.check_cuda("../async_twins.cu", "-gencode=arch=compute_90a,code=sm_90a", "-lcuda")

    def test_opencl(self):
        self.check_opencl(SUITE / "kernels.cl")

    def test_more_opencl_twins(self):
        self.check_opencl(SUITE.parent / "more_twins.cl")

    def test_opencl_buffers(self):
        command = [SUITE.parent / "buffers.c", "-lOpenCL"]
        self.assertEqual(
            errors_by_kernel(analyse(*command, options=["--no-fix"])),
            {name: {("out-of-bounds", line)} for line, name in enumerate(["overrun", "write_it", "read_it"], 1)},
        )
        self.assertEqual(analyse(*command, "--", "correct", options=["--no-fix"]).findings(severity="error"), [])

    def check_opencl(self, source):
        faults = marked_faults(source)
        command = [SUITE / "host.c", "-lOpenCL", "--", source]
        faulty = errors_by_kernel(analyse(*command, "faulty", *faults, options=["--no-fix"]))
        correct = errors_by_kernel(analyse(*command, "correct", *faults, options=["--no-fix"]))
        for kernel, fault in faults.items():
            with self.subTest(kernel):
                self.assertIn(fault, faulty[kernel])
                self.assertEqual(correct[kernel], set())

    def test_library_code_is_clean(self):
        result = analyse(SUITE.parent / "libraries.cu", options=["--no-fix"])
        self.assertEqual(len(result.profile["kernels"]), 10)
        self.assertEqual(result.findings(severity="error") + result.findings("needless-fence"), [])

    def test_findings_do_not_depend_on_host_threads(self):
        def errors(threads):
            result = analyse(SUITE / "ordering.cu", options=["--no-fix", "--threads", threads])
            return sorted((f["symbol"], f["line"], f["message"]) for f in result.findings(severity="error"))

        self.assertEqual(errors("1"), errors("2"))
        self.assertEqual(errors("1"), errors("7"))


class Programs(unittest.TestCase):
    SOURCE = SUITE.parent / "programs.cu"

    def run_program(self, name):
        return analyse(self.SOURCE, "--", name, options=["--no-fix"], folder=SUITE)

    def only_error(self, name, rule, marker, status="cudaSuccess"):
        result = self.run_program(name)
        [error] = result.findings(severity="error")
        self.assertEqual((error["rule"], result.stdout.strip()), (rule, status))
        if marker:
            self.assertEqual(error["line"], line_of(self.SOURCE, marker))
        return error

    def test_correct_programs_get_their_results_and_no_error(self):
        result = self.run_program("correct")
        self.assertEqual(result.stdout.split(), ["ok", "cudaSuccess"])
        self.assertEqual(result.findings(severity="error"), [])

    def test_recursion_has_the_stack_that_the_limit_gives(self):
        error = self.only_error("stack", "out-of-bounds", None, "cudaErrorIllegalAddress")
        self.assertIn("cudaLimitStackSize", error["fix"]["text"])

    def test_a_copy_back_of_unwritten_results(self):
        for name, count in [("rounds-down", "928"), ("one-short", " 4 "), ("narrow-grid", "1,440")]:
            with self.subTest(name):
                self.assertIn(count, self.only_error(name, "uninitialized-read", "The copy back")["message"])

    def test_a_wrapped_index_is_named(self):
        self.assertIn("32-bit", self.only_error("wraps", "out-of-bounds", "The index wraps")["message"])

    def test_the_rows_of_a_fragment_are_aligned(self):
        self.only_error("fragment", "misaligned-access", "The rows are misaligned", "cudaErrorMisalignedAddress")

    def test_pools(self):
        self.assertIn("element 960", self.only_error("marked-pool", "out-of-bounds", "The pool's overrun")["message"])
        self.assertIn("only the pool's edges", str(self.run_program("pool").profile["notes"]))

    def test_a_gate_does_not_pass_what_looks_like_an_overrun_in_an_unmarked_pool(self):
        def gated(name, status):
            return analyse(
                self.SOURCE, "--", name, options=["--no-fix", "--fail-on", "error"], status=status, folder=SUITE
            )

        self.assertIn("writes 256 bytes into the next part", gated("overrun-parts", 125).stderr)
        self.assertIn("Not checked: overruns from one part", gated("parts", 0).profile["verdict"])

    def test_the_padding_of_a_fragments_tile_keeps_its_rows_aligned(self):
        result = analyse(self.SOURCE, "--", "tiles", options=["--set", "sms=2"], folder=SUITE)
        self.assertIn("from 128 to 144 bytes", result.findings("bank-conflict")[0]["fix"]["text"])

    def test_an_unwritten_texel(self):
        self.only_error("texel", "uninitialized-read", "The texel")


class Launches(EndToEnd):
    def test_the_advice_covers_the_launch_whose_race_reaches_furthest(self):
        source = """__global__ void shift(int* out) {
          __shared__ int cells[64];
          cells[threadIdx.x] = threadIdx.x;
          out[threadIdx.x] = cells[(threadIdx.x + 1) % blockDim.x];
        }
        int main() {
          int* out;
          cudaMalloc(&out, 256);
          for (int threads : {32, 64, 32}) shift<<<1, threads>>>(out);
        }"""
        [race] = self.analyse(self.write("shift.cu", source), options=["--no-fix"]).findings("data-race")
        self.assertIn("Put __syncthreads()", race["fix"]["text"])

    def test_a_variable_without_a_value_counts_where_a_kernel_uses_it(self):
        source = """__global__ void total(int* cells, int count) {
          int sum;
          for (int i = 0; i < count; ++i) sum += cells[i];
          cells[count] = sum;
        }
        __global__ void never_launched(int* cells) { int step; *cells += step; }
        int main() {
          int* cells;
          cudaMalloc(&cells, 64), cudaMemset(cells, 0, 64);
          total<<<1, 1>>>(cells, 8);
        }"""
        [error] = self.analyse(self.write("total.cu", source), options=["--no-fix"]).findings(severity="error")
        self.assertEqual((error["rule"], error["line"], error["array"]), ("uninitialized-read", 3, "sum"))


class SignalTrace(EndToEnd):
    def test_broken(self):
        source = EXAMPLES / "signal-trace/broken.cu"
        result = self.analyse(source)
        first = result.findings()[0]
        self.assertEqual((first["rule"], first["line"]), ("bool-complement", line_of(source, "~signal")))
        self.assertIn("+    signal.write(!signal.read());", first["fix"]["patch"])
        self.assertEqual(result.findings(severity="error"), [first])
        [stores] = result.findings("redundant-store")
        self.assertEqual((stores["array"], stores["line"]), ("trace", line_of(source, "row[0] = cycle")))
        fences = [n for n, line in enumerate(source.read_text().splitlines(), 1) if "__threadfence" in line]
        self.assertEqual(sorted(f["line"] for f in result.findings("needless-fence")), fences)
        self.assertEqual(len(result.findings("small-grid", "warning")), 1)
        self.assertIn("1 of 20000 cycles", result.stdout)

    def test_fixed(self):
        result = self.analyse(EXAMPLES / "signal-trace/fixed.cu")
        self.assertEqual(result.findings(), [])
        rows = (self.folder / "trace.txt").read_text().splitlines()
        self.assertEqual(rows[1:4], ["0 0 1 1 1", "1 1 0 0 2", "2 0 1 1 3"])
        self.assertIn("20000 of 20000 cycles", result.stdout)
