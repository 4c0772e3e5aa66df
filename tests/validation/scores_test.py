"""Holds the model to what the cards measured. docs/accuracy.md has the current figures."""

import sys
import unittest

from support.end_to_end import PROGRAM, REPOSITORY, analyse

VALIDATION = REPOSITORY / "validation"
sys.path.insert(0, str(VALIDATION))

import score

# The least share of launches, lines or pairs that must match.
FLOORS = {
    "stdout": 1,
    "no_false_error": 1,
    "global_load_requests": 1,
    "global_load_sectors": 1,
    "global_store_requests": 1,
    "global_store_sectors": 1,
    "global_sectors_by_line": 1,
    "registers": 1,
    "occupancy_pct": 1,
    "shared_wavefronts_ptx": 0.95,
    "shared_wavefronts": 0.9,
    "local_sectors": 0.9,
    "l2_read_sectors": 0.8,
    "dram_read_bytes": 0.8,
    "order": 0.97,
}
APPLICATION_FLOORS = {
    "stdout": 1,
    "no_false_error": 1,
    "global_load_requests": 0.9,
    "global_load_sectors": 0.95,
    "global_store_requests": 1,
    "global_store_sectors": 1,
    "global_sectors_by_line": 0.95,
    "registers": 1,
    "occupancy_pct": 1,
    "shared_wavefronts": 0.9,
    "l2_read_sectors": 0.7,
    "dram_read_bytes": 0.9,
    "order": 0.95,
}
MEAN_ERROR, WORST_ERROR = 0.10, 0.5


def shortfalls(scores, floors, samples):
    """What keeps a set from passing. A metric that has no samples does."""
    found = [f"{name}: no samples" for name in [*floors, "duration_ns"] if not scores.get(name, {}).get("of")]
    for name, result in scores.items():
        too_few = result["matched"] < floors.get(name, 0) * result["of"] or result["of"] != samples.get(
            name, result["of"]
        )
        too_far = name == "duration_ns" and (result["mean_error"] > MEAN_ERROR or result["worst_error"] > WORST_ERROR)
        if too_few or too_far:
            found.append(f"{name}: {result}")
    return found


class Scores(unittest.TestCase):
    def hold(self, name, floors, samples):
        folder = VALIDATION / name
        scores = score.score(folder, score.run_folder(PROGRAM, folder, []), worst=5)
        self.assertEqual(shortfalls(scores, floors, samples), [])

    def test_h100(self):
        self.hold("h100", FLOORS, {"stdout": 15, "duration_ns": 66})

    def test_applications(self):
        self.hold("h100-applications", APPLICATION_FLOORS, {"stdout": 4, "duration_ns": 30})

    def test_applications_that_the_model_was_not_made_on(self):
        self.hold("h100-unseen", APPLICATION_FLOORS, {"stdout": 4, "duration_ns": 28})

    def test_a_metric_without_samples_fails(self):
        scores = score.score(VALIDATION / "h100", {}, worst=5)
        self.assertEqual(len(shortfalls(scores, FLOORS, {})), len(FLOORS) + 1)
        nothing = score.score(VALIDATION / "h100", {"copy": ("", {})}, worst=5)
        self.assertIn("duration_ns", " ".join(shortfalls(nothing, {}, {})))

    def test_figures_do_not_depend_on_the_threads(self):
        # Between them: L1 and L2 reuse, scattered lanes, atomics, barriers and blocks of unequal length.
        for source in (
            "h100/programs/histogram.cu",
            "h200-applications/programs/steps.cu",
            "h200-applications/programs/sparse.cu",
        ):
            profiles = [
                analyse(VALIDATION / source, "-std=c++17", options=["--no-fix", "--threads", n]).profile for n in "127"
            ]
            for profile in profiles[1:]:
                self.assertEqual(profile["launches"], profiles[0]["launches"])
                self.assertEqual(profile["kernels"], profiles[0]["kernels"])
