"""Each CPU rule fires on a slow program, predicts what its fix gains, and is quiet on the fixed one."""

import subprocess

from support.end_to_end import EXAMPLES, REPOSITORY, EndToEnd, line_of

CASES = REPOSITORY / "tests/advice/cpu_cases"


class RuleTest(EndToEnd):
    def run_case(self, name, *flags, device="skylake"):
        source = self.folder / name
        if not source.exists():
            self.write(name, (CASES / name).read_text())
        return self.analyse(name, *flags, options=["--device", device])

    def assert_cures(self, slow, fixed, rule):
        finding = slow.findings(rule, "warning")[0]
        self.assertEqual(fixed.findings(rule, "warning"), [])
        self.assertEqual(fixed.stdout, slow.stdout)
        checked = finding["fix"]["checked"]
        before, after = (result.profile["cpu"]["metrics"][checked["metric"]] for result in (slow, fixed))
        self.assertAlmostEqual(checked["before"] / before, 1, delta=0.001)
        self.assertAlmostEqual(checked["after"] / before, after / before, delta=0.1)

    def check(self, name, rule, array, *flags):
        slow = self.run_case(name, *flags)
        first = slow.findings()[0]
        self.assertEqual((first["rule"], first["line"]), (rule, line_of(CASES / name, "// slow")), slow.stderr)
        self.assertRegex(first["array"], f"^({array})$")
        self.assert_cures(slow, self.run_case(name, "-DFIXED", *flags), rule)
        return slow

    def check_patch(self, name, slow, rule):
        patch = slow.findings(rule)[0]["fix"]["patch"]
        subprocess.run(["git", "apply"], input=patch, text=True, cwd=self.folder, check=True)
        self.assert_cures(slow, self.run_case(name), rule)


class Caches(RuleTest):
    def test_column_of_a_declared_array(self):
        slow = self.check("column_sums.c", "conflict-misses", "table")
        self.assertIn("4,096 bytes apart", slow.findings()[0]["message"])
        self.check_patch("column_sums.c", slow, "conflict-misses")

    def test_planes_of_a_flat_array(self):
        self.check("planes.c", "conflict-misses", "samples")

    def test_arrays_in_step(self):
        slow = self.check("many_arrays.c", "conflict-misses", r"\w+")
        self.assertEqual(len(slow.findings("conflict-misses")), 1)

    def test_wrong_loop_order(self):
        self.check("loop_order.c", "strided-access", "image")

    def test_a_vector_of_vectors(self):
        self.check("nested_vectors.cpp", "strided-access", "grid")

    def test_product_with_a_transposed_operand(self):
        self.check("product.cpp", "strided-access", "b")

    def test_loops_are_swapped_unless_that_moves_the_stride(self):
        source = """enum { N = 600 };
            int a[N][N], b[N][N], c[N][N];
            __attribute__((noinline)) void work(int (*a)[N], int (*b)[N], int (*c)[N]) {
              for (int i = 0; i < N; i++) for (int j = 0; j < N; j++) BODY;
            }
            int main(void) { work(a, b, c); return c[1][2]; }"""
        self.write("loops.c", source)
        bodies = {
            "for (int k = 0; k < N * (i < 20); k++) c[i][j] += a[i][k] * b[k][j]": "Swap the loops",
            "c[i][j] = b[j][i]": "would only move the stride to c",
        }
        for body, advice in bodies.items():
            with self.subTest(body):
                finding = self.run_case("loops.c", f"-DBODY={body}").findings("strided-access")[0]
                self.assertIn(advice, finding["fix"]["text"])

    def test_one_field_of_a_struct(self):
        slow = self.check("particles.c", "strided-access", "particles")
        self.assertIn("struct of arrays", slow.findings()[0]["fix"]["text"])

    def test_a_loop_that_uses_every_field_is_not_strided(self):
        result = self.run_case("particles.c", "-DEVERY_FIELD")
        self.assertEqual(result.findings("strided-access"), [])

    def test_evenly_spaced_nodes_are_not_strided(self):
        self.write(
            "list.cpp",
            """#include <array>
            #include <list>
            int main(int argc, char**) {
              std::list<std::array<int, 40>> nodes(20000);
              int sum = 0;
              for (int round = 0; round < 20; round++) for (auto& node : nodes) sum += node[argc]++;
              return sum == 0;
            }""",
        )
        findings = self.run_case("list.cpp").findings()
        self.assertEqual({f["rule"] for f in findings}, {"capacity-misses"})

    def test_separate_objects_go_by_their_class(self):
        self.write(
            "shapes.cpp",
            """#include <memory>
            #include <vector>
            struct Shape { virtual ~Shape() = default; virtual int area() const = 0; };
            struct Square : Shape { int side = 1; int area() const override { return side * side; } };
            int main() {
              std::vector<std::unique_ptr<Shape>> shapes;
              for (int i = 0; i < 50000; i++) shapes.push_back(std::make_unique<Square>());
              for (int i = 1; i < 50000; i++) std::swap(shapes[i], shapes[i * 7919L % 50000 % i]);
              int sum = 0;
              for (int round = 0; round < 20; round++) for (auto& shape : shapes) sum += shape->area();
              return sum == 0;
            }""",
        )
        first = self.run_case("shapes.cpp").findings()[0]
        self.assertEqual((first["rule"], first["array"]), ("capacity-misses", "Square objects"))
        self.assertIn("by value in one array", first["fix"]["text"])

    def test_scattered_pages(self):
        self.check("sparse_table.c", "tlb-misses", "table")

    def test_working_set(self):
        large, small = (self.run_case("chase.c", f"-DNODES={nodes}") for nodes in (1 << 14, 256))
        self.assertEqual([(f["rule"], f["array"]) for f in large.findings()], [("capacity-misses", "nodes")])
        self.assertIn("L2's 256 KiB", large.findings()[0]["message"])
        self.assertEqual(small.findings(), [])


class Threads(RuleTest):
    def test_counters(self):
        slow = self.check("counters.c", "false-sharing", "counters")
        self.check_patch("counters.c", slow, "false-sharing")

    def test_members_under_std_thread(self):
        slow = self.check("members.cpp", "false-sharing", "queue")
        self.check_patch("members.cpp", slow, "false-sharing")

    def test_openmp(self):
        self.check("partial_sums.c", "false-sharing", "sums", "-fopenmp")

    def test_threads_that_take_elements_in_turn(self):
        slow = self.check("dealt_in_turn.c", "false-sharing", "squares", "-fopenmp")
        self.assertIn("contiguous part", slow.findings()[0]["fix"]["text"])

    def test_found_on_one_core(self):
        result = self.run_case("counters.c", "-DONE_CORE")
        self.assertGreater(result.profile["cpu"]["metrics"]["l1d_false_sharing_misses"], 100_000)

    def test_true_sharing_gets_no_padding(self):
        result = self.run_case("counters.c", "-DSAME_COUNTER")
        self.assertGreater(result.profile["cpu"]["metrics"]["l1d_coherence_misses"], 100_000)
        self.assertEqual([finding["rule"] for finding in result.findings()], ["true-sharing"])

    def test_threads_that_never_overlap_share_nothing(self):
        for way in ("-DIN_TURN", "-DUNDER_LOCK"):
            with self.subTest(way):
                result = self.run_case("counters.c", way)
                self.assertLess(result.profile["cpu"]["metrics"]["l1d_coherence_misses"], 100)

    def test_nor_do_those_that_take_turns_by_a_flag_or_as_tasks(self):
        for flags in (["-DBY_FLAG"], ["-DAS_TASKS", "-fopenmp"]):
            with self.subTest(flags):
                result = self.run_case("counters.c", *flags)
                self.assertLess(result.profile["cpu"]["metrics"]["l1d_false_sharing_misses"], 1000)


class BlockedMatmul(RuleTest):
    def test_explains_what_the_pi_counted(self):
        example = EXAMPLES / "blocked-matmul"
        slow, fixed = (self.analyse(example / name, options=["--device", "pi3b+"]) for name in ("slow.c", "fixed.c"))
        cpu, first = slow.profile["cpu"], slow.findings()[0]
        misses, (low, high) = cpu["metrics"]["l1d_misses"], cpu["ranges"]["l1d_misses"]
        self.assertTrue(low <= min(misses, 192_979_016) and max(misses, 192_979_016) <= high <= 2 * low, (low, high))
        inner = line_of(example / "slow.c", "+= a[")
        self.assertEqual((first["rule"], first["line"], first["array"]), ("conflict-misses", inner, "b"))
        conflicts = sum(line["metrics"]["l1d_conflict_misses"] for line in cpu["lines"] if line["line"] == inner)
        self.assertGreater(conflicts, 0.9 * misses)
        self.assertLess(fixed.profile["cpu"]["metrics"]["l1d_misses"], 0.05 * misses)
        self.assert_cures(slow, fixed, "conflict-misses")
