"""What a command costs with all its processes. The CPU model runs as an orphan, which a plain wait would miss."""

import contextlib
import ctypes
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

PR_SET_CHILD_SUBREAPER = 36


class Usage(NamedTuple):
    seconds: float  # Of processor time, over all processes.
    peak_bytes: int  # Of the largest process.
    orphan_peak_bytes: int  # Of the largest that outlived its parent.
    stdout: str


def usage_of(command: Sequence[str | Path], *, one_core: bool = False) -> Usage:
    """Runs the command and adopts its orphans. This process must have no other children."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    pin = ["taskset", "-c", str(max(os.sched_getaffinity(0)))] if one_core else []
    seconds, peak, orphan_peak = 0.0, 0, 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        process = subprocess.Popen([*pin, *command], stdout=out, stderr=err)
        with contextlib.suppress(ChildProcessError):
            while True:
                child, status, usage = os.wait4(-1, 0)
                seconds, peak = seconds + usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss * 1024)
                if child == process.pid:
                    process.returncode = os.waitstatus_to_exitcode(status)
                else:
                    orphan_peak = max(orphan_peak, usage.ru_maxrss * 1024)
        out.seek(0)
        err.seek(0)
        if process.returncode != 0:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{err.read()}")
        return Usage(seconds, peak, orphan_peak, out.read())
