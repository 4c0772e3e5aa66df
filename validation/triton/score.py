#!/usr/bin/env python3
"""Runs measure.py on the model, and compares its times and its best configurations with an H100's.

The python3 on PATH must have PyTorch and Triton. Arguments name the cases to run. It fails if a mean error is over 15%.
The card ran Triton 3.6, and another version writes other code.
"""

import csv
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
STRIDESCOPE = HERE.parents[1] / "build/bin/stridescope"

Key = tuple[str, str, str]  # A case, whether it is studied, and a configuration.


def times(table: str) -> dict[Key, float]:
    rows = csv.DictReader(line for line in table.splitlines() if not line.startswith("#"))
    return {(row["case"], row["is_studied"], row["configuration"]): float(row["ns"]) for row in rows}


def main() -> None:
    card = times((HERE / "h100.csv").read_text())
    command = [str(STRIDESCOPE), "run", "--no-fix", str(HERE / "measure.py"), "--", *sys.argv[1:]]
    model = times(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout)
    errors = {key: model[key] / card[key] - 1 for key in model}
    for key, error in errors.items():
        print(f"{key[0]:<18}{key[2]:<48}{card[key] / 1000:7.1f} us on the card {error:+7.0%}")
    for case in dict.fromkeys(key[0] for key in model):
        tried = [key for key in model if key[0] == case]
        loss = card[min(tried, key=model.__getitem__)] / min(card[key] for key in tried) - 1
        print(f"{case}: the model's choice is {loss:.1%} slower on the card than the card's best")
    means = []
    for is_studied, name in (("1", "studied"), ("0", "unseen")):
        if sizes := [abs(error) for key, error in errors.items() if key[1] == is_studied]:
            means.append(statistics.mean(sizes))
            print(f"{len(sizes)} {name} times: mean error {means[-1]:.1%}, worst {max(sizes):.0%}")
    sys.exit(max(means) > 0.15)


main()
