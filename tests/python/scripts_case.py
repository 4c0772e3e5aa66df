"""Runs the scripts of programs/ in a Python environment that scripts/install-tools has filled."""

import os
import re
import shutil
from pathlib import Path

from support.end_to_end import BUILD, EndToEnd

PROGRAMS = Path(__file__).parent / "programs"


class ScriptsCase(EndToEnd):
    environment_name = "python"

    def run_python(self, *words, **settings):
        folder = BUILD / "env" / self.environment_name
        self.assertTrue(folder.exists(), f"run scripts/install-tools build/env {self.environment_name}")
        # The libraries' own caches, which must stay empty.
        caches = {name: str(self.folder / "own") for name in ("CUPY_CACHE_DIR", "TRITON_CACHE_DIR", "NUMBA_CACHE_DIR")}
        result = self.analyse(*words, environment={"PATH": f"{folder}/bin:{os.environ['PATH']}", **caches}, **settings)
        self.assertEqual(list((self.folder / "own").rglob("*")), [])
        return result

    def run_marked(self, name):
        """Checks that a script prints ok, that each `expect: RULE [ARRAY]` has its finding, and that no other errs."""
        script = Path(shutil.copy(PROGRAMS / name, self.folder))
        result = self.run_python(name)
        self.assertEqual(result.stdout, "ok\n", result.stderr)
        marked = set()
        for number, text in enumerate(script.read_text().splitlines(), 1):
            if mark := re.search(r"expect: (\S+) ?([\w ]*)", text):
                marked.add(number)
                found = [
                    f["array"] for f in result.findings(mark[1]) if (f["file"], f["line"]) == (str(script), number)
                ]
                self.assertTrue(mark[2] in found if mark[2] else found, f"{text}\n{result.stderr}")
        for finding in result.findings(severity="error") + result.findings("uncoalesced-access", "warning"):
            self.assertIn(finding["line"], marked, result.stderr)
        for kernel in result.profile["kernels"]:
            self.assertEqual({line["file"] for line in kernel["lines"]}, {str(script)} if kernel["launches"] else set())
        return result
