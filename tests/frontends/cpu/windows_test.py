"""A long run is modelled in windows, computes what it would natively, and gets the figures of an exact run."""

import subprocess

from support.end_to_end import REPOSITORY, EndToEnd

PROGRAMS = REPOSITORY / "tests/advice/cpu_programs"
PLAIN = ["--device", "skylake", "--no-fix"]

PHASES = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
enum { N = 1 << 19 };
int table[N], other[N];
static unsigned next(unsigned* state) { return (*state = *state * 1664525 + 1013904223) >> 13; }
int main(void) {
  unsigned state = 1, sum = 0;
  for (int i = 0; i < N; i++) table[i] = i;
  for (int i = 0; i < 16000000; i++) sum += table[next(&state) % 2048];
  for (int round = 1; round < 9; round++) for (int i = 0; i < 300000; i++) sum += table[next(&state) % (round << 13)];
  for (int round = 0; round < 8; round++) { memcpy(other, table, sizeof table); table[sum % N] += other[round]; }
  for (int i = 0; i < 300000; i++) sum += other[next(&state)];
  printf("%u\\n", sum);
}"""

# Every way of leaving or entering a loop, with windows opening and closing in the middle of each.
CONTROL = r"""
#include <csetjmp>
#include <cstdio>
#include <map>
#include <stdexcept>
#include <vector>
static unsigned cells[4096];
static std::jmp_buf escape;
[[gnu::noinline]] static unsigned interpret(unsigned steps) {
  static void* const codes[] = {&&add, &&mix, &&swap};
  unsigned a = 1, b = 2;
add: a += cells[b % 4096]++;
  goto *(--steps ? codes[a % 3] : &&done);
mix: b = b * 31 + a;
  goto *(--steps ? codes[b / 7 % 3] : &&done);
swap: std::swap(a, b), ++a;
  goto *(--steps ? codes[cells[a % 4096] % 3] : &&done);
done: return a ^ b;
}
[[gnu::noinline]] static unsigned two_entries(unsigned n, unsigned x) {
  if (n % 2) goto second;
  while (n-- > 0) {
    x += cells[x % 4096];
  second: x = x * 3 + cells[n % 4096];
  }
  return x;
}
[[gnu::noinline]] static double recurse(int depth, double x) {
  return depth == 0 ? x + cells[int(x) % 4096] % 5 : recurse(depth - 1, x + 1) * 0.5 + recurse(depth - 1, x * 1.01) * 0.25;
}
[[gnu::noinline]] static void leave(unsigned i) {
  if (i % 50000 == 7) throw std::out_of_range("far");
  if (i == 999999) std::longjmp(escape, 1);
  cells[i % 4096] += i;
}
[[gnu::noinline]] static unsigned labelled(unsigned n) {
  asm volatile("only_once:");
  for (unsigned i = 0; i < 300000; i++) n += cells[n % 4096];
  return n;
}
int main() {
  unsigned sum = interpret(5000000) + two_entries(2000001, 5) + labelled(1);
  static unsigned caught;
  if (setjmp(escape) == 0) for (unsigned i = 0;; i++) try { leave(i); } catch (const std::exception&) { caught++; }
  std::map<unsigned, std::vector<unsigned>> groups;
  for (unsigned i = 0; i < 100000; i++) groups[cells[i % 4096] % 500].push_back(i);
  for (auto& [key, members] : groups) sum += key * members.back();
  std::printf("%u %u %.17g\n", sum, caught, recurse(20, 1));
}"""


def misses_by_line(result):
    return {(line["line"], line["array"]): line["metrics"] for line in result.profile["cpu"]["lines"]}


class Windows(EndToEnd):
    def test_every_phase_gets_the_figures_of_an_exact_run_and_the_same_again(self):
        source = self.write("p.c", PHASES)
        sampled, again, exact = (self.analyse(source, options=PLAIN + more) for more in ([], [], ["--exact"]))
        self.assertLess(sampled.profile["run"]["analysed_share"], 0.5)
        self.assertEqual(exact.profile["run"]["analysed_share"], 1)
        self.assertIn("95% confidence", sampled.stderr)
        self.assertEqual(misses_by_line(sampled), misses_by_line(again))
        total = exact.profile["cpu"]["metrics"]["l1d_misses"]
        large = {key: line for key, line in misses_by_line(exact).items() if line["l1d_misses"] > 0.05 * total}
        self.assertEqual(len(large), 4)
        for key, line in large.items():
            estimate = misses_by_line(sampled)[key]
            allowed = max(0.1 * line["l1d_misses"], estimate["l1d_misses_uncertainty"])
            self.assertAlmostEqual(estimate["l1d_misses"], line["l1d_misses"], delta=allowed, msg=key)
            self.assertAlmostEqual(estimate["loads"], line["loads"], delta=0.01 * line["loads"] + 10, msg=key)

    def test_results_are_those_of_a_native_build(self):
        source = self.write("p.cpp", CONTROL)
        subprocess.run(["clang++-19", "-O1", "-ffp-contract=off", source, "-o", self.folder / "native"], check=True)
        expected = subprocess.check_output([self.folder / "native"], text=True)
        for level in ("-O0", "-O2"):
            with self.subTest(level):
                result = self.analyse(source, level, "-ffp-contract=off", "-fverify-intermediate-code", options=PLAIN)
                self.assertEqual(result.stdout, expected)
                self.assertGreater(result.profile["cpu"]["facts"]["windows"], 5)

    def test_a_built_program_also_runs_on_its_own(self):
        self.write("p.c", PHASES)
        self.stridescope("build", "--", "cc", "-O2", "p.c", "-o", "p")
        self.assertEqual(
            subprocess.check_output([self.folder / "p"], text=True), self.analyse("./p", options=PLAIN).stdout
        )


class Threads(EndToEnd):
    def test_windows_of_threads_run_side_by_side(self):
        source = self.write(
            "p.c",
            """#include <pthread.h>
            static _Alignas(64) volatile long counts[3];
            static void* work(void* own) { for (int i = 0; i < 8000000; i++) counts[(long)own] += i; return 0; }
            int main(void) {
              pthread_t threads[3];
              for (long i = 0; i < 3; i++) pthread_create(&threads[i], 0, work, (void*)i);
              for (long i = 0; i < 3; i++) pthread_join(threads[i], 0);
            }""",
        )
        profile = self.analyse(source, options=PLAIN).profile
        self.assertLess(profile["run"]["analysed_share"], 0.5)
        # A core keeps a contended line for four accesses.
        self.assertGreater(profile["cpu"]["metrics"]["l1d_false_sharing_misses"], 0.5 * 3 * 8000000 / 4)


class Programs(EndToEnd):
    def test_a_child_stays_in_its_parents_region(self):
        source = """#include <stridescope.h>
        #include <sys/wait.h>
        #include <unistd.h>
        volatile int cells[100];
        int main(void) { stridescope_begin(); if (fork() == 0) for (int i = 0; i < 100; i++) cells[i] = i; else wait(0); }"""
        self.assertEqual(
            self.analyse(self.write("p.c", source), options=PLAIN).profile["cpu"]["metrics"]["stores"], 100
        )

    def test_hundreds_of_threads_that_read_the_same_lines(self):
        result = self.analyse(PROGRAMS / "many_threads.c", "-pthread", "--", "300", options=PLAIN)
        self.assertEqual(
            sum(m["loads"] for (_, array), m in misses_by_line(result).items() if array == "a"), 300 * 4096
        )

    def test_a_programs_own_malloc(self):
        result = self.analyse(PROGRAMS / "own_malloc.cpp", options=PLAIN)
        self.assertGreaterEqual(result.profile["cpu"]["metrics"]["loads"], 1 << 20)

    def test_a_library_that_takes_the_place_of_a_closed_one(self):
        for name in "AB":
            self.write(
                f"{name}.c",
                f"static volatile float {name}[512][1024];\n"
                f"void run(void) {{ for (int j = 0; j < 1024; j++) for (int i = 0; i < 512; i++) (void){name}[i][j]; }}",
            )
        self.write(
            "m.c",
            """#include <dlfcn.h>
            int main(void) {
              for (int i = 0; i < 4; i++) {
                void* library = dlopen(i & 1 ? "./B.so" : "./A.so", RTLD_NOW);
                ((void (*)(void))dlsym(library, "run"))();
                dlclose(library);
              }
            }""",
        )
        script = "for name in A B; do cc -O2 -shared -fPIC $name.c -o $name.so; done; cc m.c -o m"
        self.stridescope("build", "--", "sh", "-c", script)
        lines = self.analyse("./m", options=PLAIN).profile["cpu"]["lines"]
        loads = {(line["file"][-3:], line["array"]): line["metrics"]["loads"] for line in lines}
        self.assertEqual(
            {key: n for key, n in loads.items() if n > 1000}, {("A.c", "A"): 1 << 20, ("B.c", "B"): 1 << 20}
        )
