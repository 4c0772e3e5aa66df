"""The wheel's entry point. The package's folder is an installation, with bin/, lib/ and share/."""

import os
import sys
from importlib.metadata import distribution
from pathlib import Path


def main() -> None:
    folders = [os.environ.get("PATH", os.defpath)]
    # Scripts run in the environment that this was installed into, unless another is active.
    if not {"VIRTUAL_ENV", "CONDA_PREFIX"} & os.environ.keys() and sys.prefix != sys.base_prefix:
        folders.insert(0, str(Path(sys.executable).parent))
    folders.append(str(distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13/bin")))
    program = str(Path(__file__).parent / "bin/stridescope")
    os.execve(program, [program, *sys.argv[1:]], {**os.environ, "PATH": os.pathsep.join(folders)})
