"""Hopper's own instructions give what an H100 gave: each program's text file is its output there."""

import unittest
from pathlib import Path

from support.end_to_end import analyse

HERE = Path(__file__).resolve().parent
VALIDATION = HERE.parents[2] / "validation/h100-hopper"
FLAGS = ["-gencode=arch=compute_90a,code=sm_90a", "-lcuda"]


def run(source, *arguments):
    return analyse(HERE / source, *FLAGS, "--", *arguments, options=["--no-fix"], folder=HERE)


class Recordings(unittest.TestCase):
    def check(self, recording, source, *arguments):
        result = run(source, *arguments)
        expected = (HERE / recording).read_text().splitlines()
        self.assertEqual(len(result.stdout.splitlines()), len(expected))
        self.assertEqual([line for line in result.stdout.splitlines() if line not in expected], [])
        return result.findings(severity="error")

    def test_products(self):
        self.assertEqual(self.check("products.txt", "products.cu"), [])

    def test_tensor_copies(self):
        self.assertEqual(self.check("tensor_copies.txt", "tensor_copies.cu"), [])

    def test_clusters(self):
        self.assertEqual(self.check("clusters.txt", "clusters.cu"), [])

    def test_refused_maps(self):
        self.assertIn("tensorRank", str(self.check("refused_maps.txt", "tensor_copies.cu", "refusals")))

    def test_refused_clusters(self):
        self.assertIn("clusterDim", str(self.check("refused_clusters.txt", "clusters.cu", "refusals")))

    def test_invalid_operands_end_the_launch_and_are_named(self):
        for name, status, words in [
            ("tile", "MisalignedAddress", "multiple of 128"),
            ("column", "IllegalInstruction", "first coordinate of 3"),
            ("rank", "IllegalInstruction", "tensorRank of 2"),
            ("negative-store", "IllegalInstruction", "coordinate of -1"),
            ("mode", "IllegalInstruction", "tiled"),
            ("reduction", "IllegalInstruction", "tensorDataType"),
        ]:
            with self.subTest(name):
                result = run("tensor_copies.cu", name)
                self.assertEqual(result.stdout.split()[0], "cudaError" + status)
                [finding] = result.findings("invalid-operand")
                self.assertIn(words, finding["message"])


class Products(unittest.TestCase):
    def check(self, name, *rules):
        rows = [line.split(",") for line in (VALIDATION / "products.csv").read_text().splitlines()]
        [card] = [row for row in rows if row[:2] == [name, "1024"]]
        result = run(VALIDATION / "products.cu", "1024", "3", name)
        model = result.stdout.strip().split(",")
        self.assertEqual(model[3:], card[3:])
        self.assertAlmostEqual(float(model[2]) / float(card[2]), 1, delta=0.2)  # docs/accuracy.md has the worst case.
        self.assertEqual(result.findings(severity="error"), [])
        found = [rule for rule in ("shallow-pipeline", "missing-swizzle") if result.findings(rule)]
        self.assertEqual(found, list(rules))

    def test_one_stage(self):
        self.check("small-alone", "shallow-pipeline")

    def test_no_swizzle(self):
        self.check("unswizzled", "missing-swizzle")

    def test_specialised_warps(self):
        self.check("specialised")

    def test_multicast_in_a_cluster(self):
        self.check("wide-paired")
