"""A cached program is the one that the compiler would make now."""

import subprocess

from support.end_to_end import EndToEnd, stridescope

MAIN = '#include <stdio.h>\nvolatile int x; int f(void);\nint main(void) { x = 1; printf("%d", V); }\n'


class Staleness(EndToEnd):
    def check(self, words, change):
        self.assertEqual(self.stridescope("run", *words).stdout, "1")
        change()
        self.assertEqual(self.stridescope("run", *words).stdout, "2")

    def test_an_unchanged_program_is_not_compiled_again(self):
        def entries():
            self.stridescope("run", "a.c", "-DV=1", environment={"STRIDESCOPE_CACHE": str(self.folder / "cache")})
            return {path: path.stat().st_ino for path in (self.folder / "cache").glob("traced-*")}

        self.write("a.c", MAIN)
        first = entries()
        self.assertEqual((len(first), entries()), (4, first))

    def test_nor_from_another_folder(self):
        source, cache = self.write("src/a.cu", MAIN), self.folder / "cache"
        entries = []
        for name in ("first", "second"):
            folder = self.folder / name
            folder.mkdir()
            stridescope("run", source, "-DV=1", folder=folder, environment={"STRIDESCOPE_CACHE": str(cache)})
            folder.rmdir()
            entries.append({path: path.stat().st_ino for path in cache.glob("*.entry")})
        self.assertEqual(entries[0], entries[1])

    def test_a_new_header_earlier_on_the_path(self):
        self.write("a.c", '#include "config.h"\n' + MAIN)
        self.write("second/config.h", "#define V 1")
        self.check(["a.c", "-Ifirst", "-Isecond"], lambda: self.write("first/config.h", "#define V 2"))

    def test_has_include(self):
        self.write("a.c", '#define NAME "local.h"\n#define V 1\n#if __has_include(NAME)\n#define V 2\n#endif\n' + MAIN)
        self.check(["a.c"], lambda: self.write("local.h", ""))

    def test_an_options_file_of_nvcc(self):
        self.write("a.cu", MAIN)
        self.write("flags.txt", "-DV=1")
        self.check(["a.cu", "--options-file", "flags.txt"], lambda: self.write("flags.txt", "-DV=2"))

    def test_a_new_library_earlier_on_the_path(self):
        def library(folder, value):
            self.write(f"{folder}/f.c", f"int f(void) {{ return {value}; }}")
            subprocess.run("cc -c f.c && ar rc libf.a f.o", shell=True, cwd=self.folder / folder, check=True)

        self.write("a.c", MAIN)
        library("second", 1)
        self.check(["a.c", "-DV=f()", "-Lfirst", "-Lsecond", "-lf"], lambda: library("first", 2))

    def test_incbin(self):
        self.write("a.c", '__asm__(".data\\nblob: .incbin \\"blob\\"\\n.text");\nextern char blob;\n' + MAIN)
        self.write("blob", "1")
        self.check(["a.c", "-DV=blob-48"], lambda: self.write("blob", "2"))
