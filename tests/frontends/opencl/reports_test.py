"""What the reports say about OpenCL programs."""

import re
import unittest

from support.end_to_end import EXAMPLES, REPOSITORY, EndToEnd, analyse, line_of

EXAMPLE = EXAMPLES / "opencl-matmul"


def run_example(name, *options):
    return analyse(EXAMPLE / name, "-lOpenCL", options=options)


def quoted(result, finding):
    return result.profile["sources"][finding["file"]].splitlines()[finding["line"] - 1]


class Matmul(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.slow, cls.fixed, cls.tiled = (run_example(name) for name in ("slow.c", "fixed.c", "tiled.c"))

    def test_all_forms_are_right_and_free_of_faults(self):
        for result in (self.slow, self.fixed, self.tiled):
            self.assertIn(" 0 wrong entries", result.stdout)
            self.assertEqual(result.findings(severity="error"), [])

    def test_rows_blame_a_and_c_and_call_b_a_broadcast(self):
        findings = {finding["array"]: finding for finding in self.slow.findings("uncoalesced-access")}
        self.assertEqual(set(findings), {"A", "C"})
        self.assertIn("A[row * n + k]", quoted(self.slow, findings["A"]))
        self.assertIn("C[row * n + col]", quoted(self.slow, findings["C"]))
        self.assertRegex(" ".join(self.slow.stderr.split()), r"\bB\b[^.]*broadcast")

    def test_the_report_speaks_opencl(self):
        self.assertIn("get_global_id(0)", self.slow.stderr)
        self.assertNotRegex(self.slow.stderr, r"threadIdx|shared|<<<|\bthreads?\b")

    def test_columns_and_tiles_are_coalesced(self):
        self.assertEqual(self.fixed.findings("uncoalesced-access"), [])
        self.assertEqual(self.tiled.findings("uncoalesced-access") + self.tiled.findings("bank-conflict"), [])
        arrays = {line["array"] for line in self.tiled.kernel("product")["lines"]}
        self.assertLessEqual({"A", "B", "C", "tile_a", "tile_b"}, arrays)

    def test_profiling_events_give_modelled_time(self):
        for result in (self.slow, self.fixed):
            printed = float(re.search(r"in ([\d.]+) us", result.stdout)[1])
            self.assertAlmostEqual(printed, result.kernel("product")["metrics"]["duration_ns"] / 1000, delta=0.1)

    def test_sectors_equal_those_of_the_cuda_twin(self):
        twin = REPOSITORY / "validation/h100/programs/matmul.cu"
        for result, name in ((self.slow, "matmul_x_is_row"), (self.fixed, "matmul_x_is_col")):
            words = ["--kernel", f"{name}<float>", "--grid", "8,32", "--block", "32,8", "--no-fix"]
            cuda = analyse(twin, *words, *["zero:256x256"] * 3, "256", command="kernel").kernel(name)["metrics"]
            for metric in ("global_load_requests", "global_load_sectors", "global_store_sectors"):
                self.assertEqual(result.kernel("product")["metrics"][metric], cuda[metric], metric)

    def test_amd_runs_wavefronts_of_its_own_width(self):
        requests = self.fixed.kernel("product")["metrics"]["global_load_requests"]
        result = run_example("fixed.c", "--device", "mi250x", "--no-fix")
        self.assertIn(" 0 wrong entries", result.stdout)
        self.assertEqual(result.kernel("product")["metrics"]["global_load_requests"], requests / 2)
        self.assertIn("not validated", result.stderr)


class Hosts(EndToEnd):
    HOST = """#define CL_TARGET_OPENCL_VERSION 120
    #include <CL/cl.h>
    #include <stdio.h>
    #include <stdlib.h>
    int main(int count, char** words) {
      static char text[4096];
      const char* source = text;
      text[fread(text, 1, 4000, fopen(getenv("KERNEL"), "r"))] = '\\n';
      cl_platform_id platform;
      cl_device_id device;
      clGetPlatformIDs(1, &platform, 0);
      clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, 0);
      cl_context context = clCreateContext(0, 1, &device, 0, 0, 0);
      cl_program program = clCreateProgramWithSource(context, 1, &source, 0, 0);
      clBuildProgram(program, 0, 0, "", 0, 0);
      cl_kernel kernel = clCreateKernel(program, "k", 0);
      cl_mem out = clCreateBuffer(context, 0, 4096, 0, 0);
      clSetKernelArg(kernel, 0, sizeof out, &out);
      size_t global = 64, local = atoi(words[1]);
      clEnqueueNDRangeKernel(clCreateCommandQueue(context, device, 0, 0), kernel, 1, 0, &global, &local, 0, 0, 0);
    }"""
    KERNEL = "kernel void k(global int* out) {\n  out[get_global_id(0)] = 1;\n}"

    def host(self, name, kernel, local=32, **settings):
        self.write(name, kernel)
        words = [self.write("host.c", self.HOST), "-lOpenCL", "--", str(local)]
        return self.analyse(*words, environment={"KERNEL": name}, **settings)

    def test_a_kernel_from_a_file_keeps_its_name(self):
        name = 'src/größe "1"/k.cl'
        lines = self.host(name, self.KERNEL).kernel("k")["lines"]
        self.assertIn((str(self.folder / name), 2, "out"), [(e["file"], e["line"], e["array"]) for e in lines])

    def test_an_ignored_refusal_is_an_error(self):
        [refusal] = self.host("k.cl", self.KERNEL, local=48).findings("refused-launch", "error")
        self.assertIn("(48) does not divide the global size (64)", refusal["message"])

    def test_amd_takes_groups_of_over_256_only_if_the_kernel_requires_them(self):
        def refusals(attribute):
            source = self.write("k.cl", attribute + self.KERNEL)
            words = [source, "--no-fix", "--device", "mi250x", "--global", "512", "--local", "512", "zero:512"]
            return "limit is 256" in self.stridescope("kernel", *words).stderr

        self.assertTrue(refusals(""))
        self.assertFalse(refusals("__attribute__((reqd_work_group_size(512, 1, 1))) "))

    def test_images_are_named_with_their_line(self):
        reads_image = "\nkernel void i(read_only image2d_t in, global float4* out) { *out = read_imagef(in, (int2)0); }"
        result = self.host("k.cl", self.KERNEL + reads_image, status=125)
        self.assertRegex(result.stderr, r"images and samplers are not supported.*k\.cl:4")

    def test_a_choice_of_no_launch_is_not_a_clean_run(self):
        self.assertIn(
            "no launch was chosen", self.host("k.cl", self.KERNEL, options=["--kernel", "z"], status=125).stderr
        )


class Faults(EndToEnd):
    def launch(self, source, *words):
        return self.analyse(self.write("k.cl", source), "--no-fix", *words, command="kernel")

    def test_a_missing_barrier_is_a_race(self):
        source = """kernel void k(global int* out, local int* tile) {
          tile[get_local_id(0)] = get_local_id(0);
          BARRIER;
          out[get_global_id(0)] = tile[63 - get_local_id(0)];
        }"""
        words = ["--global", "64", "--local", "64", "zero:64", "local:64"]
        result = self.launch(source, *words, "-DBARRIER=")
        [race] = result.findings("data-race")
        self.assertEqual((race["rule"], race["array"], race["line"]), ("data-race", "tile", line_of(source, "63 -")))
        self.assertIn("work-item", race["message"].lower())
        self.assertIn("barrier(", race["fix"]["text"])
        self.assertEqual(
            self.launch(source, *words, "-DBARRIER=barrier(CLK_LOCAL_MEM_FENCE)").findings("data-race"), []
        )

    def test_a_global_fence_orders_a_hand_over_between_work_groups(self):
        source = """kernel void k(global int* parts, global int* done, global int* total) {
          parts[get_group_id(0)] = 1;
          mem_fence(FLAGS);
          if (atomic_inc(done) != 1) return;
          mem_fence(FLAGS);
          *total = parts[0] + parts[1];
        }"""
        words = ["--global", "2", "--local", "1", "zero:2", "zero:1", "zero:1"]
        self.assertEqual(self.launch(source, *words, "-DFLAGS=CLK_GLOBAL_MEM_FENCE").findings("data-race"), [])
        self.assertTrue(self.launch(source, *words, "-DFLAGS=CLK_LOCAL_MEM_FENCE").findings("data-race"))

    def test_a_local_argument_has_its_own_bounds(self):
        source = "kernel void k(local int* first, local int* second) { first[get_local_id(0)] = 1; }"
        [fault] = self.launch(source, "--block", "32", "local:16", "local:16").findings(severity="error")
        self.assertEqual((fault["rule"], fault["array"]), ("out-of-bounds", "first"))
        self.assertEqual(self.launch(source, "--block", "16", "local:16", "local:16").findings(severity="error"), [])

    def test_a_load_that_the_source_guards_is_no_race(self):
        source = """kernel void k(global int* out, int n) {
          local int first;
          int i = get_local_id(0), sum = 0;
          if (i == 0) first = n;
          for (int k = 0; k < n; ++k) {
            if (i == READER) sum += first * k; else sum ^= k;
          }
          out[i] = sum;
        }"""
        self.assertEqual(self.launch(source, "--block", "64", "zero:64", "5", "-DREADER=0").findings("data-race"), [])
        self.assertTrue(self.launch(source, "--block", "64", "zero:64", "5", "-DREADER=1").findings("data-race"))

    def test_built_in_functions_take_any_pointer_on_amd(self):
        source = """kernel void k(global float* data) {
          local float tile[128];
          event_t copied = async_work_group_copy(tile, data, 128, 0);
          wait_group_events(1, &copied);
          float whole, part = fract(vload4(get_local_id(0), tile).y, &whole);
          vstore2((float2)(whole, part), get_local_id(0), data + 128);
        }"""
        for version in ("CL1.2", "CL2.0"):
            result = self.launch(source, "--device", "mi250x", "--block", "32", "ramp:192", f"-cl-std={version}")
            self.assertEqual(result.findings(severity="error"), [])
            self.assertGreater(result.kernel("k")["metrics"]["registers"], 0)

    def test_every_work_item_must_reach_a_barrier(self):
        source = """kernel void k(global int* out, int n) {
          if (get_local_id(0) >= n) return;
          barrier(CLK_LOCAL_MEM_FENCE);
          out[get_local_id(0)] = 1;
        }"""
        self.assertTrue(self.launch(source, "--block", "64", "zero:64", "40").findings("barrier-divergence"))
        self.assertFalse(self.launch(source, "--block", "64", "zero:64", "64").findings("barrier-divergence"))
