"""The clock's samples: functions and callers, their outputs, programs that are not instrumented, and the host."""

import re
import shutil
import subprocess
import unittest

import tomllib
from support.end_to_end import PROGRAM, REPOSITORY, EndToEnd

PROGRAMS = REPOSITORY / "tests/advice/cpu_programs"
PLAIN = ["--device", "skylake", "--no-fix"]

# The program measures its own processor time, so the shares hold however fast or busy the machine is.
SPINNER = """
#include <time.h>
static volatile unsigned sink;
static double now(void) { struct timespec t; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t); return t.tv_sec + t.tv_nsec / 1e9; }
#define SPIN(seconds) for (double end = now() + seconds; now() < end;) for (unsigned i = 0, x = 1; i < 100000; i++) sink = x = x * x + i
// Uses up the part of the run that is recorded whole, whose time would be mostly stridescope's.
static void start(void) { for (int i = 0; i < 20000000; i++) sink = 0; }
__attribute__((noinline)) void light(void) { start(); SPIN(0.1); }
__attribute__((noinline)) void heavy(void) { SPIN(0.3); }
__attribute__((noinline)) void outer(void) { heavy(); sink++; }
"""

# Runs a command in which perf_event_open fails, as it does in a container.
FORBID = """
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int argc, char** argv) {
  struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
                                BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}) || execv(argv[1], argv + 1);
}"""


class Clock(EndToEnd):
    def sampled(self, *words, options=()):
        result = self.analyse(*words, options=[*PLAIN, *options], status=None)
        if "forbids sampling" in result.stderr:
            self.skipTest("this system forbids perf_event_open")
        self.assertEqual(result.status, 0, result.stderr)
        return result, {function["name"]: function for function in result.profile["cpu"]["functions"]}

    def assert_shares(self, functions):
        self.assertAlmostEqual(functions["heavy"]["time_share"], 0.75, delta=0.15)
        self.assertAlmostEqual(functions["light"]["time_share"], 0.25, delta=0.15)
        self.assertGreaterEqual(functions["outer"]["total_share"], functions["heavy"]["time_share"] - 0.05)

    def test_functions_callers_and_their_outputs(self):
        source = self.write("p.c", SPINNER + "int main(void) { light(); outer(); sink++; }")
        result, functions = self.sampled(source, options=["--html", "p.html", "--callgrind", "p.out"])
        self.assert_shares(functions)
        self.assertEqual(functions["heavy"]["kind"], "instrumented")
        self.assertRegex(result.stderr, r"heavy, from outer at p.c:10")
        self.assertRegex((self.folder / "p.html").read_text(), r">outer</span><ul><li[^>]*><span[^>]*>heavy<")
        calls = (self.folder / "p.out").read_text()
        seconds = int(re.search(r"^totals: (\d+)", calls, re.MULTILINE)[1]) / 1e6
        self.assertAlmostEqual(seconds, result.profile["cpu"]["clock"]["seconds"], delta=0.001)
        if shutil.which("callgrind_annotate"):
            annotated = subprocess.check_output(
                ["callgrind_annotate", "--inclusive=yes", "p.out"], cwd=self.folder, text=True
            )
            self.assertRegex(annotated, r"\([6-9]\d\.\d+%\).*p.c:outer")

    def test_only_regions_are_timed(self):
        main = "int main(void) { light(); stridescope_begin(); heavy(); stridescope_end(); }"
        _, functions = self.sampled(self.write("p.c", "#include <stridescope.h>" + SPINNER + main))
        self.assertIn("heavy", functions)
        self.assertNotIn("light", functions)

    def test_a_program_that_gcc_built(self):
        self.write("p.c", SPINNER + "int main(void) { light(); outer(); sink++; }")
        subprocess.run(["gcc", "-O2", "p.c", "-o", "p"], cwd=self.folder, check=True)
        result, functions = self.sampled("./p")
        self.assert_shares(functions)
        self.assertIn("stridescope build", result.stderr)
        self.assertIn("no verdict", result.profile["verdict"])

    def test_timers_signals_and_sleeps_are_the_programs_own(self):
        main = """#include <signal.h>
        #include <stdio.h>
        #include <sys/time.h>
        static volatile int ticks, others;
        static void count(int signal) { *(signal == SIGPROF ? &ticks : &others) += 1; }
        int main(void) {
          for (int number = 1; number < 32; number++) sigaction(number, &(struct sigaction){.sa_handler = count}, 0);
          int interrupted = 0;
          for (int i = 0; i < 20; i++) { SPIN(0.003); interrupted += nanosleep(&(struct timespec){0, 1000000}, 0); }
          setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, 0);
          light();
          printf("%d %d %d", interrupted, others, ticks > 0);
        }"""
        self.assertEqual(self.sampled(self.write("p.c", SPINNER + main))[0].stdout, "0 0 1")

    def test_where_sampling_is_forbidden_the_model_still_reports(self):
        subprocess.run(["gcc", self.write("forbid.c", FORBID), "-o", self.folder / "forbid"], check=True)
        command = [self.folder / "forbid", PROGRAM, "run", *PLAIN, PROGRAMS / "host_tlb.c"]
        done = subprocess.run(
            command,
            env={"STRIDESCOPE_CACHE": str(self.folder), "PATH": "/usr/bin"},
            capture_output=True,
            text=True,
            check=True,
        )
        self.assertIn("forbids sampling the clock", done.stderr)
        self.assertIn("strided-access", done.stderr)


class OtherCompilers(EndToEnd):
    def test_build_says_when_a_compiler_escaped_it(self):
        self.write("a.c", "int f(int* p) { return *p; }")
        quiet = self.stridescope("build", "--", "cc", "-c", "a.c", "-o", "seen.o")
        self.assertEqual(quiet.stderr, "")
        told = self.stridescope("build", "--", shutil.which("gcc"), "-c", "a.c", "-o", "escaped.o")
        self.assertEqual(told.status, 0)
        self.assertRegex(told.stderr, r"escaped\.o.*GCC")
        self.assertNotIn("seen.o", told.stderr)

    @unittest.skipUnless(shutil.which("gfortran"), "needs gfortran")
    def test_fortran_is_not_instrumented_and_build_says_so(self):
        told = self.stridescope("build", "--", "gfortran", "-O1", PROGRAMS / "column_order.f90", "-o", "p")
        self.assertIn("will not see", told.stderr)

    def test_code_that_only_gcc_accepts(self):
        source = PROGRAMS / "gcc_only.c"
        for words in (["run", source], ["build", "--", "gcc", source]):
            self.assertIn("GCC accepts", self.stridescope(*words).stderr)
        self.assertNotIn("GCC accepts", self.stridescope("run", self.write("wrong.c", "int main( {")).stderr)


class Host(EndToEnd):
    def test_it_is_measured_once_and_its_levels_are_in_order(self):
        first, second = (self.stridescope("devices", "host").stdout for _ in range(2))
        self.assertEqual(first, second)
        host = tomllib.loads(first)
        self.assertLess(host["l1d"]["latency"], host["l2"]["latency"])
        self.assertLess(host["l2"]["latency"], host["memory"]["latency"])
        self.assertLess(host["l1_tlb"]["entries"], host["l2_tlb"]["entries"])
        self.assertGreater(host["core"]["branch_miss_latency"], 1)
