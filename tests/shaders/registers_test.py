"""Live registers by line, for kernels."""

from support.end_to_end import EndToEnd, line_of

BODY = """(GLOBAL const float* in, GLOBAL float* out, int n) {
  const int i = INDEX;
  float sum = 0;
#ifndef SHORT
  float kept[40];
  _Pragma("unroll") for (int j = 0; j < 40; ++j) kept[j] = in[i + j * 1024];
#endif
  _Pragma("unroll 1") for (int turn = 0; turn < n; ++turn) {
#ifdef SHORT
    _Pragma("unroll 1") for (int j = 0; j < 40; ++j) sum = sum * sum + in[i + j * 1024];
#else
    _Pragma("unroll") for (int j = 0; j < 40; ++j) sum = sum * sum + kept[j];
#endif
  }
  out[i] = sum;
}
"""
CUDA = "__global__ void k" + BODY.replace("GLOBAL ", "").replace("INDEX", "blockIdx.x * 256 + threadIdx.x")
OPENCL = "__kernel void k" + BODY.replace("GLOBAL", "__global").replace("INDEX", "get_global_id(0)")


class Registers(EndToEnd):
    def test_the_peak_names_what_it_holds_and_a_shorter_life_lowers_it(self):
        for name, text, device in [("k.cu", CUDA, "h100"), ("k.cl", OPENCL, "h100"), ("k.cl", OPENCL, "rx580")]:
            with self.subTest(name=name, device=device):
                self.write(name, text)
                long, short = (
                    self.analyse(name, *flags, "--device", device, command="occupancy").kernel("k")
                    for flags in ([], ["-DSHORT"])
                )
                use = long["live_registers"]
                self.assertEqual(use["estimated"], device == "rx580")
                self.assertEqual((use["held"][0]["name"], use["held"][0]["line"]), ("kept", line_of(text, "kept[j] =")))
                self.assertGreaterEqual(use["peak"], 40)
                self.assertEqual(use["peak"], max(line["live"] for line in use["lines"]))
                self.assertLess(short["live_registers"]["peak"], use["peak"] - 25)
                self.assertLess(short["registers"], long["registers"])

    def test_a_kernel_with_every_register(self):
        self.write("k.cu", CUDA.replace("40", "260"))
        kernel = self.analyse("k.cu", command="occupancy").kernel("k")
        self.assertEqual(kernel["registers"], 255)
        self.assertGreater(kernel["live_registers"]["peak"], 240)

    def test_a_spill_names_the_values(self):
        self.write("k.cu", CUDA)
        words = ["k.cu", "-maxrregcount=24", "--grid", "64", "--block", "256", "zero:65536", "zero:16384", "4"]
        finding = self.analyse(*words, options=["--no-fix"], command="kernel").findings("local-memory")[0]
        self.assertIn("They hold kept", finding["message"])
