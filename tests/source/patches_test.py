"""A GPU patch is offered only once the patched kernel has been compiled, and has stored what the original does."""

import subprocess

from support.end_to_end import EndToEnd

TRANSPOSES = """#include <cstdio>
__device__ void put(float& first, int i, float v) { (&first)[i] = v; }
#define TRANSPOSE(tile, store) \\
  const int x = threadIdx.x, y = threadIdx.y; \\
  const float value = in[(blockIdx.y * 32 + y) * 256 + blockIdx.x * 32 + x]; \\
  store; \\
  __syncthreads(); \\
  out[(blockIdx.x * 32 + y) * 256 + blockIdx.y * 32 + x] = tile[x][y]
template <class T, int N>
__global__ void plain(T* out, const T* in) {
  __shared__ T safe[N][N];
  TRANSPOSE(safe, safe[y][x] = value);
}
__global__ void by_reference(float* out, const float* in) {
  __shared__ float referred[32][32];
  TRANSPOSE(referred, put(referred[0][0], y * 32 + x, value));
}
// Only a run shows that this index leaves its row.
__device__ int flat(int y, int x) { return y * 32 + x; }
__global__ void by_flat_index(float* out, const float* in, int row) {
  __shared__ float indexed[32][32];
  TRANSPOSE(indexed, indexed[row][flat(y, x)] = value);
}
int main() {
  float *in, *out;
  cudaMallocManaged(&in, 4 << 16);
  cudaMallocManaged(&out, 4 << 16);
  for (int i = 0; i < 1 << 16; i++) in[i] = i;
  const dim3 grid(8, 8), block(32, 32);
  for (int kernel = 0; kernel < 3; ++kernel) {
    if (kernel == 0) plain<float, 32><<<grid, block>>>(out, in);
    if (kernel == 1) by_reference<<<grid, block>>>(out, in);
    if (kernel == 2) by_flat_index<<<grid, block>>>(out, in, 0);
    cudaDeviceSynchronize();
    int wrong = 0;
    for (int i = 0; i < 1 << 16; i++) wrong += out[i] != in[i % 256 * 256 + i / 256];
    printf("%d", wrong);
  }
}
"""
OPENCL = """__kernel void transpose(__global float* out, __global const float* in) {
  __local float tile[SIDE][SIDE];
  const int x = get_local_id(0), y = get_local_id(1);
  tile[y][x] = in[get_global_id(1) * 256 + get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[(get_group_id(0) * 32 + y) * 256 + get_group_id(1) * 32 + x] = tile[x][y];
}
"""


class Patches(EndToEnd):
    def fixes(self, result):
        return {finding["array"]: finding["fix"] for finding in result.findings("bank-conflict")}

    def apply(self, fix):
        self.assertIn("did not change", fix["patch_proof"])
        subprocess.run(["git", "apply"], input=fix["patch"].encode(), cwd=self.folder, check=True)

    def test_only_the_safe_padding_is_a_patch(self):
        self.write("k.cu", TRANSPOSES)
        fixes = self.fixes(self.analyse("k.cu"))
        offered = {array: bool(fix.get("patch")) for array, fix in fixes.items()}
        self.assertEqual(offered, {"safe": True, "referred": False, "indexed": False})
        self.apply(fixes["safe"])
        mended = self.analyse("k.cu", options=["--no-fix"])
        self.assertEqual((mended.stdout, set(self.fixes(mended))), ("000", {"referred", "indexed"}))

    def test_opencl_with_a_byte_order_mark_and_crlf(self):
        self.write("k.cl", "\ufeff" + OPENCL.replace("\n", "\r\n"))
        words = ["k.cl", "-DSIDE=32", "--global", "256,256", "--local", "32,32", "zero:65536", "random:65536"]
        self.apply(self.fixes(self.analyse(*words, command="kernel"))["tile"])
        self.assertEqual(self.fixes(self.analyse(*words, command="kernel")), {})
