#!/usr/bin/env python3
"""Runs measure.cu on the model, and compares its times with an H100's. An argument leaves out calls of more operations."""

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
    card = times((HERE / "h100.csv").read_text())
    command = [str(STRIDESCOPE), "run", "--no-fix", str(HERE / "measure.cu"), "-lcublas", "-lcufft", "-lcurand", "--"]
    model = times(
        subprocess.run([*command, *(sys.argv[1:] or ["1e30"])], stdout=subprocess.PIPE, text=True, check=True).stdout
    )
    errors: dict[str, dict[str, float]] = defaultdict(dict)
    for call, ns in model.items():
        errors[call.split()[0]][call] = errors["all"][call] = ns / card[call] - 1
    for kind, calls in errors.items():
        worst = max(calls, key=lambda call: abs(calls[call]))
        mean = statistics.mean(map(abs, calls.values()))
        print(f"{kind:<8}{len(calls):3} calls, mean error {mean:4.0%}, worst {calls[worst]:+5.0%} ({worst})")


main()
