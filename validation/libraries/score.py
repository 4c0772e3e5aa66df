#!/usr/bin/env python3
"""Runs measure.cu on the model, and compares its times with an H100's. A number leaves out calls of more operations.

With `pytorch` it runs measure_pytorch.py instead, for which the python3 on PATH must have PyTorch.
"""

import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
STRIDESCOPE = HERE.parents[1] / "build/bin/stridescope"


def times(table: str) -> dict[str, float]:
    return {call: float(ns) for call, ns in (line.split(",") for line in table.splitlines()[1:])}


def main() -> None:
    if sys.argv[1:] == ["pytorch"]:
        table, program = "h100-pytorch.csv", ["measure_pytorch.py", "--", "model"]
    else:
        table, program = (
            "h100.csv",
            ["measure.cu", "-lcublas", "-lcufft", "-lcurand", "--", *(sys.argv[1:] or ["1e30"])],
        )
    card = times((HERE / table).read_text())
    command = [str(STRIDESCOPE), "run", "--no-fix", *program]
    model = times(subprocess.run(command, cwd=HERE, stdout=subprocess.PIPE, text=True, check=True).stdout)
    errors: dict[str, dict[str, float]] = defaultdict(dict)
    for call, ns in model.items():
        errors[call.split()[0]][call] = errors["all"][call] = ns / card[call] - 1
        if card[call] > 20_000:
            errors["over 20 us"][call] = errors["all"][call]
    for kind, calls in errors.items():
        worst = max(calls, key=lambda call: abs(calls[call]))
        mean = statistics.mean(map(abs, calls.values()))
        print(f"{kind:<12}{len(calls):3} calls, mean error {mean:4.0%}, worst {calls[worst]:+5.0%} ({worst})")


main()
