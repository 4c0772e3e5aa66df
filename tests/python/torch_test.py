"""PyTorch from its wheel. It is a large download, so scripts/checks/pytorch runs this."""

from scripts_case import PROGRAMS, ScriptsCase
from support.end_to_end import line_of


class PyTorch(ScriptsCase):
    environment_name = "torch"

    def test_operators_training_compile_and_extensions(self):
        script = PROGRAMS / "with_torch.py"
        for _ in range(2):
            result = self.run_marked(script.name)
            calls = {(call["name"], call["where"]["line"]) for call in result.profile["library_calls"]}
            self.assertIn(("aten::convolution_backward", line_of(script, "loss.backward()")), calls)
            [fused] = [kernel for kernel in result.profile["kernels"] if kernel.get("language") == "generated"]
            self.assertEqual(fused["line"], line_of(script, "torch.compile(norm"))

    def test_operators_that_differ_from_the_cpus_and_graphs(self):
        result = self.run_marked("with_torch_operators.py")
        self.assertIn("aten::scaled_dot_product_attention", [call["name"] for call in result.profile["library_calls"]])

    def test_a_compiled_function_keeps_its_triton_kernels_lines(self):
        for _ in range(2):
            result = self.run_marked("with_compiled_triton.py")
            self.assertIn("mask=", result.findings("out-of-bounds")[0]["fix"]["text"])

    def test_inductors_trials_are_left_out(self):
        self.write(
            "a.py",
            "import torch\nx = torch.ones(16, 16, device='cuda')\n"
            "print(torch.compile(lambda x: (x @ x).relu(), mode='max-autotune')(x)[0, 0].item())\n",
        )
        result = self.run_python("a.py")
        self.assertEqual((result.stdout, len(result.profile["kernels"])), ("16.0\n", 1))
        self.assertEqual([call["name"] for call in result.profile["library_calls"]], ["aten::fill_"])
