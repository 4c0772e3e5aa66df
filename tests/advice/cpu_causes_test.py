"""Causes that need more than a count of misses, in runs long enough to be modelled by windows."""

from support.end_to_end import REPOSITORY, EndToEnd, line_of

PROGRAMS = REPOSITORY / "tests/advice/cpu_programs"


class CauseTest(EndToEnd):
    def run_program(self, name, *flags, device="skylake", options=()):
        return self.analyse(PROGRAMS / name, *flags, options=["--device", device, *options])

    def check(self, name, *flags, fixed=True, **settings):
        """The marked line gets its rule as a warning, which -DFIXED ends."""
        text = (PROGRAMS / name).read_text()
        rule = text.split("// expect: ")[1].split()[0]
        slow = self.run_program(name, *flags, **settings)
        found = [f for f in slow.findings(rule, "warning") if f["line"] == line_of(text, "// expect:")]
        self.assertTrue(found, slow.stderr)
        if fixed:
            mended = self.run_program(name, "-DFIXED", *flags, **settings)
            self.assertEqual(mended.findings(rule, "warning"), [], mended.stderr)
        return slow, found[0]


class Walks(CauseTest):
    def test_a_column_beside_a_row_on_one_line(self):
        slow, _ = self.check("row_and_column.c", options=["--set", "l1d.size=48KiB", "--set", "l1d.ways=12"])
        self.assertEqual(slow.findings("capacity-misses", "warning"), [])

    def test_a_column_of_separate_rows_is_no_false_sharing(self):
        slow, finding = self.check("row_pointers.c", "-fopenmp")
        self.assertEqual(slow.findings("false-sharing"), [])
        self.assertIn("Swap the loops", finding["fix"]["text"])

    def test_a_walk_in_order_ends_the_page_walks_too(self):
        for name in ("nested_vectors_by_column.cpp", "host_tlb.c"):
            with self.subTest(name):
                self.assertEqual(self.check(name, fixed=False)[0].findings("tlb-misses"), [])

    def test_the_caller_that_strides_is_named(self):
        slow, finding = self.check("which_caller.c")
        self.assertEqual(len(slow.findings("strided-access")), 1)
        self.assertIn(line_of(PROGRAMS / "which_caller.c", "first[i * step]"), [r["line"] for r in finding["related"]])

    def test_both_fixes_of_a_crowded_outer_cache_are_priced_and_the_best_leads(self):
        slow, finding = self.check("outer_conflict.c")
        self.assertIn("L2's sets", finding["message"])
        speedups = [f["fix"]["speedup"] for f in slow.findings(severity="warning")]
        self.assertEqual(len(speedups), 2)
        self.assertEqual(speedups, sorted(speedups, reverse=True))

    def test_two_columns_are_modelled_in_part(self):
        slow, _ = self.check("slow_two_columns.c", fixed=False)
        self.assertLess(slow.profile["run"]["analysed_share"], 0.1)


class Waits(CauseTest):
    def test_a_chain_through_a_call_is_paid_in_full(self):
        slow, _ = self.check("chain_through_call.c", fixed=False)
        plain = self.run_program("chain_through_call.c", "-DINLINE")
        stalls = [result.profile["cpu"]["metrics"]["stall_cycles"] for result in (slow, plain)]
        self.assertAlmostEqual(stalls[0] / stalls[1], 1, delta=0.05)

    def test_a_prefetch_is_advised_and_its_gain_is_seen(self):
        _, finding = self.check("software_prefetch.c")
        self.assertIn("__builtin_prefetch", finding["fix"]["text"])

    def test_memory_that_was_never_written_hardly_misses(self):
        result = self.run_program("untouched_static_array.c")
        self.assertEqual(result.findings("capacity-misses"), [])
        self.assertLess(result.profile["cpu"]["metrics"]["l1d_misses"], 100_000)
        self.assertIn("zero page", result.stderr)

    def test_small_blocks_get_no_madvise(self):
        source = """#include <stdlib.h>
        int main(void) {
          enum { BLOCKS = 8192 };
          static char* blocks[BLOCKS];
          for (int i = 0; i < BLOCKS; i++) *(blocks[i] = malloc(4096)) = 1;
          unsigned at = 0, sum = 0;
          for (int i = 0; i < 1000000; i++) sum += *blocks[(at = at * 1664525 + 1013904223 + sum % 2) >> 19];
          return sum == 0;
        }"""
        [finding] = self.analyse(self.write("p.c", source), options=["--device", "skylake"]).findings("tlb-misses")
        self.assertNotIn("madvise", finding["fix"]["text"])


class Core(CauseTest):
    def test_a_branch_on_random_data(self):
        slow, _ = self.check("branch_misses.c")
        self.assertAlmostEqual(slow.profile["cpu"]["metrics"]["branch_misses"] / (100 << 20), 0.5, delta=0.03)

    def test_a_sum_that_may_not_be_reordered(self):
        _, finding = self.check("scalar_reduction.c", "-O3", "-fopenmp-simd")
        self.assertIn("reorder floating-point operations", finding["message"])

    def test_the_hottest_loop_is_named_where_no_fix_is_known(self):
        result = self.run_program("linear_search.c")
        place = f"linear_search.c:{line_of(PROGRAMS / 'linear_search.c', 'sorted[i] < value')}"
        self.assertIn(place, result.profile["verdict"])
        self.assertEqual([f for f in result.findings() if f["fix"]["text"]], [])


class OutsideTheModel(CauseTest):
    def check(self, name):
        if "forbids sampling" in self.analyse(self.write("p.c", "int a; int main(void) { a = 1; }")).stderr:
            self.skipTest("this system forbids perf_event_open")
        return super().check(name)

    def test_time_in_a_library(self):
        slow, finding = self.check("unseen_library.c")
        self.assertIn("libc.so", finding["message"])
        self.assertGreater(finding["cost_share"], 0.7)
        self.assertNotIn("Nothing is worth", slow.profile["verdict"])

    def test_pages_that_are_faulted_in_again_and_again(self):
        _, finding = self.check("page_faults.c")
        self.assertIn("once and reuse", finding["fix"]["text"])
