"""`stridescope build`, on projects that know nothing of it."""

import subprocess

from support.end_to_end import EndToEnd

FILL = "void fill(int* data, int count) { for (int i = 0; i < count; ++i) data[i] = i; }\n"
MAIN = """#include <iostream>
#include <vector>
extern "C" void fill(int*, int);
int main() { std::vector<int> data(9000); fill(data.data(), 9000); std::cout << data[42] << '\\n'; }
"""
KERNEL = """#include <cstdio>
__global__ void number(int* out) { out[threadIdx.x] = threadIdx.x; }
int main() {
  int* out;
  cudaMallocManaged(&out, 256);
  number<<<1, 64>>>(out);
  cudaDeviceSynchronize();
  printf("%d\\n", out[42]);
}
"""


class Projects(EndToEnd):
    def build(self, *command):
        result = self.stridescope("build", "--", *command)
        self.assertEqual(result.status, 0, result.stdout + result.stderr)

    def test_a_makefile_written_for_gcc_and_many_processes(self):
        self.write("fill.c", FILL)
        self.write("main.cpp", MAIN)
        self.write(
            "Makefile",
            "CC = gcc\nCFLAGS = -O2 -Werror -fconserve-stack -Wno-stringop-truncation -flto\n"
            "app: main.cpp libfill.a\n\t$(CXX) -O2 main.cpp -L. -lfill -o app\nlibfill.a: fill.o\n\tar rc $@ $^\n",
        )
        self.build("make")
        self.assertEqual(subprocess.check_output([self.folder / "app"], text=True), "42\n")

        def stores(result):
            return sum(line["metrics"]["stores"] for line in result.profile["cpu"]["lines"] if "fill.c" in line["file"])

        one = self.analyse("./app")
        three = self.analyse(self.write("all.sh", "#!/bin/sh\n./app & ./app & ./app; wait", executable=True))
        self.assertGreater(stores(one), 0)
        self.assertEqual((stores(three), three.profile["run"]["processes"]), (3 * stores(one), 3))

    def test_openmp_that_links_gccs_library(self):
        self.write(
            "p.c",
            "int cells[64];\nint main(void) {\n#pragma omp parallel for\nfor (int i = 0; i < 64; i++) cells[i] = i; }",
        )
        self.build("sh", "-c", "gcc -fopenmp -c p.c && gcc p.o -lgomp -o p")
        self.assertIn("cells", {line["array"] for line in self.analyse("./p").profile["cpu"]["lines"]})

    def check_kernel(self, program):
        result = self.analyse(program)
        self.assertEqual((result.stdout, result.profile.get("cpu")), ("42\n", None))
        self.assertIn(2, [line["line"] for line in result.kernel("number")["lines"]])

    def test_a_static_cudart_is_recognised_and_the_advice_cures_it(self):
        self.write("k.cu", KERNEL)
        self.write("Makefile", "app: k.cu\n\tnvcc -gencode arch=compute_80,code=sm_80 k.cu -o app\n")
        subprocess.run(["make", "-s"], cwd=self.folder, check=True)
        self.assertIn("stridescope build -- make", self.analyse("./app", status=125).stderr)
        self.build("make", "-B")
        self.check_kernel("./app")

    def test_an_old_architecture_for_an_nvcc_that_is_named_by_its_path(self):
        self.write("k.cu", KERNEL)
        self.write("Makefile", "app: k.cu\n\t$(realpath $(shell command -v nvcc)) -arch sm_35 k.cu -o app\n")
        self.build("make")
        self.check_kernel("./app")

    def test_cmake_with_the_old_find_module(self):
        self.write("src/k.cu", KERNEL)
        self.write(
            "src/CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.19)\nproject(app CXX CUDA)\nfind_package(CUDA REQUIRED)\n"
            "add_executable(app k.cu)\ntarget_link_libraries(app ${CUDA_LIBRARIES})\n",
        )
        # For make, CMake names the libraries in a response file.
        self.build("cmake", "-S", "src", "-B", "out", "-G", "Unix Makefiles")
        self.build("cmake", "--build", "out")
        self.check_kernel("out/app")

    def test_cmake_with_cuda(self):
        self.write("src/k.cu", KERNEL)
        self.write(
            "src/CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.20)\nset(CMAKE_CUDA_ARCHITECTURES 80-real)\nproject(app CUDA)\n"
            "add_executable(app k.cu)\nset_target_properties(app PROPERTIES CUDA_SEPARABLE_COMPILATION ON)\n",
        )
        self.build("cmake", "-S", "src", "-B", "out", "-G", "Ninja")
        self.build("cmake", "--build", "out")
        self.check_kernel("out/app")
