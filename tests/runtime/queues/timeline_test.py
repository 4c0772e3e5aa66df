"""The modelled timeline: the rules that it prices, the program's own events, and how it is shown."""

import json
import unittest
from pathlib import Path

from support.end_to_end import EndToEnd, analyse, line_of

PROGRAM = Path(__file__).parent / "programs/costs.cu"


def run(*arguments, options=()):
    # One folder for all, so that the program is compiled once.
    return analyse(PROGRAM, "--", *arguments, options=options, folder=PROGRAM.parent)


class Rules(EndToEnd):
    def check(self, case, rule, array, least_gain):
        result = run(case)
        [finding] = result.findings(rule, "warning")
        self.assertEqual((finding["line"], finding["array"]), (line_of(PROGRAM, f"// expect: {case}"), array))
        checked = finding["fix"]["checked"]
        self.assertAlmostEqual(checked["before"], sum(result.profile["timeline"]["shares"].values()))
        self.assertGreater(checked["before"] / checked["after"], least_gain)

        fixed = run(case, "fixed")
        self.assertEqual(fixed.findings(rule, "warning") + fixed.findings(severity="error"), [])
        # Its first copy, from pageable memory, only sets up.
        self.assertEqual(fixed.findings("pageable-copy"), [])

    def test_small_launches(self):
        self.check("small-launches", "small-launches", "", 2)

    def test_small_copies(self):
        self.check("small-copies", "small-copies", "data", 3)

    def test_pageable_copies(self):
        self.check("pageable-copy", "pageable-copy", "data", 1.5)

    def test_a_copy_of_what_the_device_has(self):
        self.check("unchanged", "needless-copy", "data", 2)

    def test_a_copy_that_the_host_never_reads(self):
        self.check("unread", "needless-copy", "data", 2)

    def test_repeated_allocation(self):
        self.check("repeated-allocation", "repeated-allocation", "scratch", 5)

    def test_managed_migration(self):
        self.check("managed-migration", "managed-migration", "managed", 5)

    def test_host_memory_access(self):
        self.check("host-memory-access", "host-memory-access", "pinned", 1.2)

    def test_figures_repeat(self):
        first, second = (run("managed-migration", options=["--threads", threads]).profile for threads in "12")
        self.assertEqual((first["timeline"], first["findings"]), (second["timeline"], second["findings"]))


class Events(EndToEnd):
    def test_events_clocks_the_trace_and_the_page(self):
        result = run("times", options=["--trace", self.folder / "trace.json", "--html", self.folder / "page.html"])
        times = {line.split()[0]: float(line.split()[1]) for line in result.stdout.splitlines()}
        # An H100 gives 5.2 ms, 0.11 ms and 285 cycles.
        self.assertTrue(5 < times["sleep"] and 0.09 < times["spin"] and 250 < times["load"] < 350, times)
        self.assertGreater(times["host"], 19)
        self.assertGreater(times["queued"], 0.0045)  # An H100 gives 5 us for a tiny kernel, also in a busy stream.
        self.assertRegex(result.stderr, r"The program on h100: about [\d.]+ ms: \d+% kernels")

        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        ranges = {event["name"]: event for event in events if event.get("cat") == "range"}
        self.assertEqual(set(ranges), {"sleep", "spin", "streams", "host"})
        self.assertTrue(5000 < ranges["sleep"]["dur"] < 5500 and 90 < ranges["spin"]["dur"] < 140, ranges)
        self.assertLess(ranges["streams"]["dur"], 1.5 * ranges["spin"]["dur"])
        self.assertEqual(
            len({event["tid"] for event in events if event["name"] == "spin" and event["cat"] == "kernel"}), 9
        )
        self.assertRegex((self.folder / "page.html").read_text(), r"<title>sleep: 5[\d.]* ms</title>")


if __name__ == "__main__":
    unittest.main()
