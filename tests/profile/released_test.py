"""What a released version saved opens whole. released/COMMIT.tar.xz holds profiles and device files of that commit."""

import json
import tarfile
from pathlib import Path

import tomllib
from support.end_to_end import EndToEnd

RELEASES = sorted(Path(__file__).with_name("released").glob("*.tar.xz"))


def flat_pictures(finding):
    """Each field of each picture, under a name such as "sectors.before", whichever layout holds them."""
    fields = {name: value for kind in finding.get("picture", {}).values() for name, value in kind.items()}
    for kind, picture in finding.get("pictures", {}).items():
        fields |= {f"{kind}.{name}": value for name, value in picture.items()}
    return {name: value for name, value in fields.items() if value != []}


def as_shown(finding):
    return {name: value for name, value in finding.items() if not name.startswith("picture")} | flat_pictures(finding)


def causes(profile):
    """The pictures of findings that rest on a fault or a replay. One finding may stand for all an array's lines."""
    pictures = {}
    for f in profile["findings"]:
        if f["severity"] == "error" or "checked" in f["fix"]:
            pictures.setdefault((f["rule"], f["symbol"], f["array"]), []).append(flat_pictures(f))
    return pictures


def leaves(table, prefix=""):
    for name, value in table.items() if isinstance(table, dict) else enumerate(table):
        if isinstance(value, dict | list):
            yield from leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


class Released(EndToEnd):
    def saved(self, pattern):
        for release in RELEASES:
            with tarfile.open(release) as archive:
                archive.extractall(self.folder / release.name)
        files = sorted(self.folder.glob(f"*/{pattern}"))
        self.assertGreater(len(files), 10)
        return files

    def report(self, *files):
        result = self.stridescope("report", *files, "--json", "new.json", "--html", "new.html")
        self.assertEqual(result.status, 0, result.stderr)
        return json.loads((self.folder / "new.json").read_text())

    def test_a_profile_keeps_its_findings_fixes_pictures_and_figures(self):
        for file in self.saved("profiles/*.json"):
            with self.subTest(file.name):
                old, new = json.loads(file.read_text()), self.report(file)
                self.assertEqual([as_shown(f) for f in new["findings"]], [as_shown(f) for f in old["findings"]])
                for field in ("verdict", "combined_fixes", "launches", "sources"):
                    self.assertEqual(new.get(field), old.get(field))
                self.assertEqual([k["metrics"] for k in new["kernels"]], [k["metrics"] for k in old["kernels"]])
                if any(map(flat_pictures, old["findings"])):
                    self.assertIn('class="picture"', (self.folder / "new.html").read_text())

    def test_a_profile_can_be_advised_again(self):
        for file in self.saved("profiles/*.json"):
            with self.subTest(file.name):
                old = json.loads(file.read_text())
                empty = self.write("empty.json", json.dumps({"format": 1, "devices": old["devices"]}))
                self.assertTrue(causes(old))
                new = causes(self.report(file, empty))
                for cause, pictures in causes(old).items():
                    self.assertIn(new[cause][0], pictures)

    def test_a_device_file_keeps_every_field(self):
        for file in self.saved("devices/*.toml"):
            if file.stem == "host":  # It is only completed by what this machine says.
                continue
            with self.subTest(file.name):
                result = self.stridescope("devices", file)
                self.assertEqual(result.status, 0, result.stderr)
                old, new = dict(leaves(tomllib.loads(file.read_text()))), dict(leaves(tomllib.loads(result.stdout)))
                old.pop("validated", None)  # It holds only while the file equals today's bundled one.
                self.assertEqual({name: new.get(name) for name in old}, old)
