"""Python imports this at its start, since `stridescope run` puts this folder on PYTHONPATH."""

import os
import sys
from importlib.machinery import PathFinder

import stridescope_hooks


def _run_the_one_that_this_hides() -> None:
    here = os.path.dirname(__file__)
    spec = PathFinder.find_spec("sitecustomize", [folder for folder in sys.path if folder != here])
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


stridescope_hooks.install()
_run_the_one_that_this_hides()
