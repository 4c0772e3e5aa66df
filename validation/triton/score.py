#!/usr/bin/env python3
"""Runs measure.py on the model, and compares its times and its best configurations with an H100's.

The python3 on PATH must have PyTorch and Triton. Arguments name the kernels to run. It fails if the mean error is
over 30%. The card ran Triton 3.6, and another version writes other code.
"""

import csv
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
STRIDESCOPE = HERE.parents[1] / "build/bin/stridescope"


def times(table: str) -> dict[tuple[str, str], float]:
    rows = csv.DictReader(line for line in table.splitlines() if not line.startswith("#"))
    return {(row["kernel"], row["configuration"]): float(row["ns"]) for row in rows}


def main() -> None:
    card = times((HERE / "h100.csv").read_text())
    command = [str(STRIDESCOPE), "run", "--no-fix", "--fail-on=error", str(HERE / "measure.py"), "--", *sys.argv[1:]]
    model = times(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout)
    errors = {key: model[key] / card[key] - 1 for key in model}
    for key, error in errors.items():
        print(f"{key[0]:<12}{key[1]:<48}{card[key] / 1000:7.1f} us on the card {error:+7.0%}")
    losses = []
    for kernel in dict.fromkeys(key[0] for key in model):
        tried = [key for key in model if key[0] == kernel]
        losses.append(card[min(tried, key=model.__getitem__)] / min(card[key] for key in tried) - 1)
        print(f"{kernel}: the model's choice is {losses[-1]:.1%} slower on the card than the card's best")
    mean = statistics.mean(map(abs, errors.values()))
    print(f"mean error {mean:.1%}")
    sys.exit(mean > 0.3)


main()
