"""The suite of faulty kernels and their correct twins."""

import re
from pathlib import Path

SUITE = Path(__file__).resolve().parents[1] / "analysis/gpu/checks/suite"


def marked_faults(source: Path) -> dict[str, tuple[str, int]]:
    """The rule and line that each kernel's comment names."""
    faults, kernel = {}, ""
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if found := re.match(r"(?:__global__|kernel) void (?:__cluster_dims__\S+ )?(\w+)", line):
            kernel = found[1]
        if found := re.search(r"// fault: ([\w-]+)", line):
            faults[kernel] = (found[1], number)
    return faults
