"""Runs programs.cu under stridescope, and compares its events and its predicted gains with an H100's.

python3 validation/h100-timeline/score.py build/bin/stridescope [NAME...]
"""

import csv
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parent
RULES = (
    "small-launches",
    "small-copies",
    "pageable-copy",
    "needless-copy",
    "repeated-allocation",
    "managed-migration",
    "host-memory-access",
)


def run(program: str, name: str, form: str) -> tuple[float, list[tuple[str, float]]]:
    """The microseconds between the events, and the gain of each finding about the whole program."""
    with tempfile.NamedTemporaryFile(suffix=".json") as profile:
        command = [program, "run", "--json", profile.name, str(FOLDER / "programs.cu"), "--", "1", name, form]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        findings = json.loads(Path(profile.name).read_text())["findings"]
    checked = [(f["rule"], f["fix"]["checked"]) for f in findings if f["rule"] in RULES]
    return float(output.split(",")[2]), [(rule, times["before"] / times["after"]) for rule, times in checked]


def main() -> None:
    with (FOLDER / "programs.csv").open() as file:
        card = {(name, form): float(time) for name, form, time in csv.reader(file)}
    ratios = []
    for name in sys.argv[2:] or dict.fromkeys(name for name, _ in card):
        (slow, gains), (fixed, left) = (run(sys.argv[1], name, form) for form in ("slow", "fixed"))
        ratios += [slow / card[name, "slow"], fixed / card[name, "fixed"]]
        predicted = ", ".join(f"{rule} {gain:.3g}x" for rule, gain in gains) or "no finding"
        gain = card[name, "slow"] / card[name, "fixed"]
        after = f"; then {', '.join(rule for rule, _ in left)}" if left else ""
        print(f"{name:30} {ratios[-2]:5.2f} {ratios[-1]:5.2f}  card {gain:.3g}x; {predicted}{after}", flush=True)
    mean = statistics.mean(abs(ratio - 1) for ratio in ratios)
    print(f"{len(ratios)} times: mean error {mean:.1%}, from {min(ratios):.2f} to {max(ratios):.2f} of the card's")


if __name__ == "__main__":
    main()
