"""Triton, CuPy and Numba from their wheels, and how `run` starts Python."""

import os
import shutil
from pathlib import Path

from scripts_case import PROGRAMS, ScriptsCase
from support.end_to_end import line_of

TRITON = Path(__file__).parents[2] / "validation/triton"
TIMED_ATTENTION = """
import cupy, triton, triton.language, triton.testing, tutorials, types
arrays = [cupy.zeros((8, 512, 128), "e") for _ in range(4)]
tensors = [types.SimpleNamespace(dtype=triton.language.float16, data_ptr=lambda a=a: a.data.ptr) for a in arrays]
print(triton.testing.do_bench(lambda: tutorials.attention[(8, 8)](*tensors, 512, 0.1, 128, 64, 64, num_stages=2)))
"""


class Libraries(ScriptsCase):
    def test_triton(self):
        for place in ("", "", "moved"):  # Compiled, cached, and cached under another path.
            self.folder /= place
            self.folder.mkdir(exist_ok=True)
            result = self.run_marked("with_triton.py")
            forms = {(kernel["name"], kernel["configuration"].split(",")[0]) for kernel in result.profile["kernels"]}
            self.assertLessEqual({("gather", "STRIDE=8"), ("gather", "STRIDE=1")}, forms)
            self.assertEqual(result.kernel("twice")["launches"], 1)
            [strided] = result.findings("uncoalesced-access", "warning")
            self.assertIn("tl.arange", strided["fix"]["text"])
            self.assertIn("mask=", result.findings("out-of-bounds")[0]["fix"]["text"])
            self.assertEqual(result.findings("redundant-store"), [])
            self.assertEqual([span["name"] for span in result.profile["timeline"]["spans"]].count("twice"), 1)
            self.assertNotIn("BLOCK=8192", result.stderr)

    def test_a_pipeline_of_unequal_blocks_takes_the_cards_time(self):
        shutil.copy(TRITON / "tutorials.py", self.folder)
        self.write("a.py", TIMED_ATTENTION)
        rows = (TRITON / "h100.csv").read_text().splitlines()
        [card] = [row for row in rows if row.startswith("short_attention,1,BM=64 BN=64 num_warps=4 num_stages=2")]
        self.assertAlmostEqual(float(self.run_python("a.py").stdout) * 1e6 / float(card.split(",")[3]), 1, delta=0.2)

    def test_cupy(self):
        for _ in range(2):
            result = self.run_marked("with_cupy.py")
            calls = {call["name"]: call["where"]["line"] for call in result.profile["library_calls"]}
            [second_form] = [f for f in result.findings("uncoalesced-access") if f["array"] == "input 2"]
            self.assertIn("checked", second_form["fix"])
            self.assertEqual(calls["cufftExecR2C"], line_of(PROGRAMS / "with_cupy.py", "cp.fft"))
            self.assertIn(line_of(PROGRAMS / "with_cupy.py", "small @ small"), calls.values())

    def test_fixes_for_a_scripts_own_lines(self):
        self.write(
            "a.py", "import cupy\nx = cupy.ones(64)\nfor i in range(64):\n    x[i].item()\n    (x + x + x + x) + x\n"
        )
        result = self.run_python("a.py")
        [copies], [chain] = result.findings("small-copies"), result.findings("unfused-kernels")
        self.assertIn(".item()", copies["fix"]["text"])
        self.assertEqual((copies["line"], copies["array"], chain["line"]), (4, "the array from a.py:2", 5))

    def test_numba(self):
        result = self.run_marked("with_numba.py")
        self.assertEqual(
            {kernel["name"] for kernel in result.profile["kernels"]},
            {"transpose", "reverse", "mirror_rows", "roots", "__vectorized_twice", "gpu_reduce_block_strided"},
        )
        self.assertEqual(result.findings("local-memory"), [])
        self.assertNotIn("NumbaDebugInfoWarning", result.stderr)
        self.assertIn("cuda.syncthreads()", result.findings("data-race")[0]["fix"]["text"])
        self.assertIn("transpose[(32,128), (32,8)]", result.stderr)
        self.assertEqual(list(self.folder.rglob("*.nbi")), [])

    def test_pytest(self):
        self.write(
            "test_it.py",
            "import cupy\n"
            "def test_clear():\n"
            "    clear = cupy.RawKernel('extern \"C\" __global__ void clear(int* p) { p[threadIdx.x] = 0; }', 'clear')\n"
            "    clear((1,), (5,), (cupy.empty(4, 'i'),))\n",
        )
        result = self.run_python("python3", "--", "-m", "pytest", "-q")
        self.assertIn("1 passed", result.stdout)
        self.assertEqual([finding["line"] for finding in result.findings("out-of-bounds")], [3])


class Refusals(ScriptsCase):
    def test_machine_code_in_a_wheel_is_named_with_the_scripts_line(self):
        self.write("a.py", "import cupy\n\ncupy.random.Generator(cupy.random.XORWOW(0)).random(4)\n")
        [failure] = self.run_python("a.py", status=125).profile["failures"]
        self.assertRegex(failure, r"a\.py:3: A call into _generator_api.* on the CPU")

    def test_a_hook_that_does_not_fit_refuses(self):
        self.write("triton/__init__.py", "__version__ = '9.0'\nfrom . import testing\n")
        self.write("triton/testing.py", "")
        self.write("a.py", "import triton\nprint('went on')\n")
        result = self.run_python("a.py", status=125)
        self.assertEqual(result.stdout, "")
        self.assertRegex(result.profile["failures"][0], r"triton 9\.0.*pip install 'triton==")


class Start(ScriptsCase):
    def test_arguments_and_the_users_own_start_up_file_are_kept(self):
        self.write("site/sitecustomize.py", "MARK = 'mine'\n")
        self.write("a b.py", "import sitecustomize, sys\nprint(sitecustomize.MARK, sys.argv[1:])\n")
        result = self.stridescope(
            "run", "a b.py", "--", "-x", environment={"PYTHONPATH": os.fspath(self.folder / "site")}
        )
        self.assertEqual(result.stdout, "mine ['-x']\n")
        self.assertNotIn("h100", result.stderr)
