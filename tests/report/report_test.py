"""`report` and `diff`, on a saved profile."""

import json
from pathlib import Path

from support.end_to_end import EndToEnd

SAMPLE = Path(__file__).with_name("sample.json").resolve()


class WithSample(EndToEnd):
    def variant(self, change, name="variant.json"):
        profile = json.loads(SAMPLE.read_text())
        change(profile)
        return self.write(name, json.dumps(profile))


class Report(WithSample):
    def test_terminal_reads_as_designed(self):
        text = self.stridescope("report", SAMPLE).stdout
        self.assertIn("h100 (validated against the hardware), warm caches", text)
        self.assertIn("pi3b+ (not validated against the hardware)", text)
        self.assertIn("product<<<(24,96),(32,8)>>> on h100: about 1.9 ms, limited by L2 reads", text)
        self.assertIn(
            "\nsrc/k.cu:5: warning: 2. uncoalesced-access  a  (60% of the time)\n      5 |  float sum = a[", text
        )
        self.assertIn("193 M L1 misses (168 M to 265 M", text)
        self.assertIn("Fixes 2 and 4 are both needed. Replayed together: 1.9 ms -> 150 us (12.7x faster)", text)
        self.assertIn(r"\x1b]0;title\x07", text)

    def test_a_line_is_shown_with_its_machine_code(self):
        self.assertIn("LDG.E R0", self.stridescope("report", SAMPLE, "--line", "k.cu:5").stdout)
        self.assertEqual(self.stridescope("report", SAMPLE, "--line", "k.cu:1").status, 125)

    def test_fail_on(self):
        warnings = self.variant(lambda p: p["findings"][0].update(severity="note"))
        for profile, level, status in [(SAMPLE, "error", 1), (warnings, "error", 0), (warnings, "warning", 1)]:
            self.assertEqual(self.stridescope("report", profile, "--fail-on", level).status, status)
        self.assertEqual(self.stridescope("report", SAMPLE, "--fail-on", "note").status, 125)

    def test_merges_several(self):
        merged = self.analyse(SAMPLE, SAMPLE, command="report")
        self.assertEqual(merged.kernel("product")["launches"], 2)
        self.assertEqual(merged.profile["cpu"]["ranges"]["l1d_misses"], [336000000, 530000000])
        other = self.variant(lambda p: p["devices"].update(gpu="t4"))
        self.assertIn("variant.json: profiles for h100 and for t4", self.stridescope("report", SAMPLE, other).stderr)

    def test_a_refused_profile_keeps_the_previous_report(self):
        page = self.write("page.html", "previous")
        result = self.stridescope("report", self.write("cut.json", SAMPLE.read_text()[:900]), "--html", page)
        self.assertEqual((result.status, page.read_text()), (125, "previous"))
        self.assertIn("cut.json: the profile is truncated", result.stderr)

    def test_an_output_never_replaces_an_input(self):
        first = self.variant(lambda p: None)
        result = self.stridescope("report", "--html", first, SAMPLE)
        self.assertEqual((result.status, json.loads(first.read_text())["format"]), (125, 1))

    def test_a_dash_is_stdout(self):
        result = self.stridescope("report", SAMPLE, "--sarif", "-")
        self.assertEqual(json.loads(result.stdout)["version"], "2.1.0")
        self.assertIn("data-race", result.stderr)

    def test_a_lesson_is_taught_once(self):
        def repeat(profile):
            for number, finding in enumerate(profile["findings"][:2]):
                finding["message"] = f"Fact {number}. A lesson. Detail {number}."

        text = self.stridescope("report", self.variant(repeat)).stdout
        self.assertRegex(text, r"(?s)Fact 0\. A lesson\. Detail 0\.\n.*Fact 1\. Detail 1\.\n")

    def test_sarif(self):
        profile = self.variant(lambda p: p["findings"][2].update(file="/else where/ü.c", line=0))
        self.stridescope("report", profile, "--sarif", "out.sarif")
        log = json.loads((self.folder / "out.sarif").read_text())
        [run] = log["runs"]
        race, _, conflict, *_ = run["results"]
        self.assertEqual(log["version"], "2.1.0")
        self.assertEqual({r["id"] for r in run["tool"]["driver"]["rules"]}, {r["ruleId"] for r in run["results"]})
        self.assertEqual((race["ruleId"], race["level"]), ("data-race", "error"))
        place = race["locations"][0]["physicalLocation"]
        self.assertEqual(place["artifactLocation"], {"uri": "src/k.cu", "uriBaseId": "SRCROOT"})
        self.assertEqual(place["region"]["startLine"], 7)
        self.assertEqual(race["relatedLocations"][0]["physicalLocation"]["region"]["startLine"], 6)
        self.assertIn(r"\[here\](elsewhere) and {{0}}", race["message"]["text"])
        self.assertEqual(
            conflict["locations"][0]["physicalLocation"], {"artifactLocation": {"uri": "file:///else%20where/%C3%BC.c"}}
        )


def slower_by(factor):
    return lambda profile: profile["kernels"][0]["metrics"].update(duration_ns=1900000 * factor)


class Diff(WithSample):
    def diff(self, change, *options):
        return self.stridescope("diff", SAMPLE, self.variant(change), *options)

    def test_moved_lines_do_not_matter(self):
        def move(profile):
            for finding in profile["findings"]:
                finding["line"] += 40

        result = self.diff(move, "--fail-on", "warning")
        self.assertEqual(result.status, 0)
        self.assertNotIn("new", result.stdout)

    def test_only_worse_fails_and_only_past_the_threshold(self):
        self.assertEqual([self.diff(slower_by(factor)).status for factor in (0.5, 1.04, 1.06)], [0, 0, 1])
        self.assertEqual(self.diff(slower_by(1.2), "--threshold", "25%").status, 0)
        self.assertIn("WORSE   product: 1.9 ms -> 2.28 ms (+20.0%)", self.diff(slower_by(1.2)).stdout)
        self.assertEqual(self.diff(lambda p: p["cpu"]["metrics"].update(stall_cycles=3e9)).status, 1)

    def test_a_renamed_kernel_cannot_hide_a_slowdown(self):
        def rename(profile):
            slower_by(2)(profile)
            profile["kernels"][0]["name"] = "renamed"
            profile["findings"][0]["severity"] = "note"

        self.assertIn("all kernels got slower", self.diff(rename).stdout)

    def test_new_findings(self):
        self.assertEqual(self.diff(lambda p: p["findings"][0].update(array="other")).status, 1)
        self.assertEqual(self.diff(lambda p: p["findings"].append({**p["findings"][0], "line": 2})).status, 1)
        self.assertEqual(self.diff(lambda p: p["findings"][1].update(array="other")).status, 0)
        self.assertEqual(self.diff(lambda p: p["findings"][1].update(array="other"), "--fail-on", "warning").status, 1)

    def test_a_new_error_is_a_verdict_even_if_it_ended_the_run(self):
        def crash(profile):
            profile["findings"][0]["array"] = "other"
            profile["complete"] = False

        result = self.diff(crash)
        self.assertEqual((result.status, result.stdout.split()[:3]), (1, ["new", "error", "data-race"]))

    def test_declines_to_compare_unlike_runs(self):
        for change in [lambda p: p["devices"].update(gpu="t4"), lambda p: p.update(complete=False)]:
            self.assertEqual(self.diff(change).status, 125)
