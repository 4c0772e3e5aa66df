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
