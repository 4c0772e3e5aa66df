"""Each rule has an enumerator, a file, a page and a test, and nothing has one of these without the others."""

import re
import unittest

from support.end_to_end import REPOSITORY


def enumerators():
    text = re.sub(r"//.*", "", (REPOSITORY / "src/profile/rules.hpp").read_text())
    return set(re.findall(r"[\w-]+", re.search(r"STRIDESCOPE_ENUM\(Rule,([^)]*)\)", text)[1].replace("_", "-")))


class Rules(unittest.TestCase):
    def test_files_and_pages_are_those_of_the_enumerators(self):
        files = {file.stem.replace("_", "-"): file for file in (REPOSITORY / "src/advice/rules").glob("*/*.cpp")}
        pages = {page.stem: page for page in (REPOSITORY / "docs/rules").glob("*.md")}
        self.assertEqual(set(files), enumerators())
        self.assertEqual(set(pages), enumerators())
        for name, file in files.items():
            self.assertRegex(file.read_text(), rf"{file.stem}_rule =\s*{{\s*Rule::{file.stem},")
            self.assertTrue(pages[name].read_text().startswith(f"# {name}\n"), name)

    def test_each_rule_is_expected_by_some_test(self):
        sources = [
            file for file in (REPOSITORY / "tests").rglob("*") if file.suffix in (".py", ".c", ".cpp", ".cu", ".cl")
        ]
        text = "\n".join(file.read_text(errors="replace") for file in sources)
        named = set(re.findall(r'(?="([\w-]+)")', text)) | set(re.findall(r"(?:fault|expect[\w-]*): ([\w-]+)", text))
        self.assertEqual(enumerators() - named, set())
