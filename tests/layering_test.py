"""Data flows one way: a folder of src/ includes only the folders before it in the build's list."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "src"


def layers():
    listed = re.search(r"foreach\(folder ([^)]*)\)", (ROOT / "CMakeLists.txt").read_text())
    return listed[1].split()


def includes():
    for file in sorted(SOURCE.rglob("*.[ch]pp")):
        for header in re.findall(r'^#include "(\w+/[^"]+)"', file.read_text(), re.MULTILINE):
            if (SOURCE / header).exists():
                yield str(file.relative_to(SOURCE)), header


def layer_of(path, order):
    return next(index for index, folder in enumerate(order) if path.startswith(folder + "/"))


class Layering(unittest.TestCase):
    def test_includes_point_down(self):
        order = layers()
        pairs = list(includes())
        self.assertGreater(len(pairs), 500)
        self.assertEqual([pair for pair in pairs if layer_of(pair[1], order) > layer_of(pair[0], order)], [])

    def test_the_cpu_and_gpu_sides_are_apart(self):
        def side(path):
            return re.search(r"^(?:memory|analysis|replay|advice/rules)/(cpu|gpu)/", path)

        sided = [(file, header) for file, header in includes() if side(file) and side(header)]
        self.assertGreater(len(sided), 50)
        self.assertEqual([pair for pair in sided if side(pair[0])[1] != side(pair[1])[1]], [])

    def test_front_ends_are_apart(self):
        between = [pair for pair in includes() if all(path.startswith("frontends/") for path in pair)]
        self.assertGreater(len(between), 50)
        self.assertEqual([pair for pair in between if pair[0].split("/")[1] != pair[1].split("/")[1]], [])

    def test_the_manual_lists_the_folders_in_the_same_order(self):
        documented = re.findall(r"^\| `src/(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
        self.assertEqual(documented, list(dict.fromkeys(folder.split("/")[0] for folder in layers())))
