"""An installation works wherever it is moved, and owes nothing to the checkout or the build folder."""

import os
import subprocess

from support.end_to_end import BUILD, REPOSITORY, EndToEnd

C_PROGRAM = "int data[9000];\nint main(int n, char** v) { for (int i = 0; i < 9000; ++i) data[i] = i * n; }\n"
CUDA_PROGRAM = "__global__ void idle() {}\nint main() { idle<<<1, 32>>>(); return cudaDeviceSynchronize(); }\n"
OPENCL_PROGRAM = """#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
int main(void) {
  const char* source = "kernel void idle() {}";
  const size_t size = 32;
  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, 0);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, 0);
  cl_context context = clCreateContext(0, 1, &device, 0, 0, 0);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, 0);
  cl_program program = clCreateProgramWithSource(context, 1, &source, 0, 0);
  clBuildProgram(program, 1, &device, "", 0, 0);
  clEnqueueNDRangeKernel(queue, clCreateKernel(program, "idle", 0), 1, 0, &size, 0, 0, 0, 0);
  return clFinish(queue);
}
"""


class Installation(EndToEnd):
    def test_analyses_each_kind_of_program_from_a_path_with_spaces(self):
        subprocess.run(
            ["cmake", "--install", BUILD, "--prefix", self.folder / "first"], check=True, capture_output=True
        )
        root = (self.folder / "first").rename(self.folder / "my tools")
        self.assertIn(".TH STRIDESCOPE", (root / "share/man/man1/stridescope.1").read_text())

        # Other tests are using the checkout, so it cannot be removed. No installed file may name it instead.
        for part in ("bin", "lib/stridescope", "share/stridescope"):
            for path in filter(os.path.isfile, (root / part).rglob("*")):
                for place in (BUILD / "lib", BUILD / "share", REPOSITORY / "devices", REPOSITORY / "scripts"):
                    self.assertFalse(bytes(place) in path.read_bytes(), f"{path} names {place}")

        work = self.write("my work/plain.c", C_PROGRAM).parent
        self.write("my work/kernel.cu", CUDA_PROGRAM)
        self.write("my work/host.c", OPENCL_PROGRAM)
        # The installation has its own copy of the NVIDIA tools that the build had to fetch.
        path = ":".join(folder for folder in os.environ["PATH"].split(":") if not folder.startswith(str(BUILD)))
        for words, expected in [
            (["run", "plain.c"], "CPU code on host"),
            (["run", "kernel.cu"], "idle<<<1,32>>> on h100"),
            (["run", "host.c", "-lOpenCL"], "idle [global 32"),
            (["build", "--", "nvcc", "kernel.cu", "-o", "built"], ""),
            (["run", "./built"], "idle<<<1,32>>> on h100"),
            (["build", "--device", "pi4", "--", "cc", "plain.c", "-o", "built"], ""),
            (["run", "./built"], "CPU code on host"),
        ]:
            environment = {**os.environ, "PATH": path, "STRIDESCOPE_CACHE": str(self.folder / "my cache")}
            done = subprocess.run(
                [root / "bin/stridescope", *words],
                cwd=work,
                env=environment,
                capture_output=True,
                text=True,
                check=False,
            )
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertIn(expected, done.stderr)
