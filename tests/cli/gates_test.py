"""A gate gives 125 for whatever was not judged, and outputs destroy nothing."""

import json

from support.end_to_end import EndToEnd

APP = """#include <csignal>
#include <cstdlib>
__global__ void first(float* p) { p[threadIdx.x] = 1; }
__global__ void second(float* p, bool racy) { p[racy ? threadIdx.x / 64 : threadIdx.x] = threadIdx.x; }
int main(int count, char** words) {
  const char how = count > 1 ? words[1][0] : 0;
  float* p;
  if (cudaMalloc(&p, how == 'o' ? 200ull << 30 : 4096)) return 0;
  first<<<1, 256>>>(p);
  cudaDeviceSynchronize();
  if (how == 'a') abort();
  if (how == 'k') raise(SIGKILL);
  second<<<1, 256>>>(p, how == 'r');
  cudaFree(p);
}
"""
CPU_CHILD = """#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
volatile int cells[64];
int main(int count, char** words) {
  cells[count] = 1;
  if (count == 2) abort();
  if (count == 3) raise(SIGKILL);
  if (count == 4) execlp("true", "true", NULL);
  _exit(0);
}
"""
# Ends its own model, as the out-of-memory killer would.
ENDS_ITS_MODEL = """#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
volatile int cells[64];
int main(void) {
  cells[0] = 1;
  char pattern[4096];
  sprintf(pattern, "%s/*.unfinished", getenv("STRIDESCOPE_RUN"));
  for (glob_t marks;; usleep(1000)) {
    if (glob(pattern, 0, 0, &marks) != 0) continue;
    for (size_t i = 0; i < marks.gl_pathc; ++i) {
      const int process = atoi(strrchr(marks.gl_pathv[i], '/') + 1);
      if (process != getpid()) return usleep(50000), kill(process, SIGKILL);
    }
  }
}
"""
BAD_OPENCL = """#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
int main(void) {
  const char* text = "__kernel void k(__global int* p) { p[0] = 1 }";
  cl_context context = clCreateContextFromType(0, CL_DEVICE_TYPE_GPU, 0, 0, 0);
  clBuildProgram(clCreateProgramWithSource(context, 1, &text, 0, 0), 0, 0, 0, 0, 0);
}
"""
KERNEL = "__kernel void k(__global int* p) { p[get_global_id(0)] = 1; }"


class Gates(EndToEnd):
    def status(self, *words):
        return self.stridescope(*words).status

    def test_cuda_runs_that_were_not_judged(self):
        self.write("app.cu", APP)
        self.assertEqual(self.status("build", "--", "nvcc", "app.cu", "-o", "app"), 0)
        gate = ["--fail-on", "error"]
        self.assertEqual(self.status("run", *gate, "--json", "good.json", "./app"), 0)
        self.assertEqual(self.status("run", *gate, "--json", "racy.json", "./app", "--", "race"), 1)
        self.assertEqual(self.status("run", *gate, "./app", "--", "oom"), 125)
        for how, status in [("abort", 125), ("kill", 125), ("fine", 0)]:
            script = self.write("piped.sh", f"#!/bin/sh\n./app {how} | cat\n", executable=True)
            self.assertEqual(self.status("run", *gate, "--json", "child.json", script), status, how)
            self.assertEqual(self.status("diff", "good.json", "child.json"), status, how)

        for words in (["./app", "--", "abort"], ["--kernel", "absent", "./app"]):
            self.stridescope("run", "--json", "shard.json", *words)
            self.assertEqual(self.status("report", "good.json", "shard.json", *gate), 125, words)
            self.assertEqual(self.status("report", "racy.json", "shard.json", *gate), 1, words)
        self.assertEqual(self.status("report", "good.json", "child.json", *gate), 0)

        for options in (["--no-checks"], ["--launch-count", "1"], ["--kernel", "first"]):
            self.stridescope("run", "--json", "part.json", *options, "./app", "--", "race")
            self.assertEqual(self.status("diff", "racy.json", "part.json"), 125, options)

    def test_an_opencl_kernel_that_does_not_compile(self):
        self.write("cl.c", BAD_OPENCL)
        self.assertEqual(self.status("run", "--fail-on", "error", "cl.c", "-lOpenCL"), 125)

    def test_a_child_that_crashes_and_one_that_calls_underscore_exit(self):
        self.write("child.c", CPU_CHILD)
        self.assertEqual(self.status("build", "--", "cc", "child.c", "-o", "child"), 0)
        for command, status in [
            ("./child crash", 125),
            ("./child is killed", 125),
            ("./child runs another program", 0),
            ("./child", 0),
        ]:
            self.assertEqual(self.status("run", "--fail-on", "error", "sh", "--", "-c", f"{command}; true"), status)

    def test_a_model_that_dies(self):
        result = self.analyse(self.write("a.c", ENDS_ITS_MODEL), status=125)
        self.assertIn("stridescope-cpu-model, died", result.stderr)

    def test_only_an_unchanged_device_is_validated(self):
        def validated(*options):
            self.stridescope("kernel", "k.cl", "--global", "64", "zero:64", "--json", "p.json", *options)
            return json.loads((self.folder / "p.json").read_text())["run"]["gpu_validated"]

        self.write("k.cl", KERNEL)
        text = self.stridescope("devices", "h100").stdout
        self.assertTrue(validated("--device", self.write("same.toml", text)))
        self.assertFalse(validated("--device", self.write("mine.toml", text.replace("\nsms = 132", "\nsms = 4"))))
        (self.folder / "p.json").rename(self.folder / "mine.json")
        self.assertTrue(validated())
        self.assertEqual(self.status("diff", "mine.json", "p.json"), 125)
        self.assertFalse(validated("--set", "sms=4"))


class Outputs(EndToEnd):
    def test_never_overwrite_a_header_or_a_program(self):
        self.write("a.c", "volatile int x; int main(void) { x = 1; }")
        files = {"a.H": "int x;", "k.cuh": "", "Dense": "#pragma once\n", "app": "\x7fELF", "tool": "#!/bin/sh\n"}
        for name, text in files.items():
            path = self.write(name, text)
            for words in (["run", "--html", name, "a.c"], ["occupancy", "--json", name, "--registers", "32"]):
                result = self.stridescope(*words)
                self.assertEqual((result.status, path.read_text()), (125, text), words)
                self.assertIn("would overwrite", result.stderr)
        table = self.write("table.txt", "1, 2")
        self.write("b.c", 'volatile int x[] = {\n#include "table.txt"\n}; int main(void) { x[0] = 1; }')
        self.assertEqual((self.stridescope("run", "--json", table, "b.c").status, table.read_text()), (125, "1, 2"))
        for _ in range(2):
            self.assertEqual(self.stridescope("run", "--html", "page", "--json", "data", "a.c").status, 0)
