"""Work proceeds as on a card, and what lacks an order is found by the order that the program asked for."""

import random
import re
import unittest
from pathlib import Path

from support.end_to_end import EndToEnd, analyse, line_of

PROGRAMS = Path(__file__).parent / "programs"


def run(*words, status=0):
    # One folder for all, so that each program is compiled once.
    return analyse(*words, options=["--no-fix"], status=status, folder=PROGRAMS)


def marked(program):
    lines = enumerate(program.read_text().splitlines(), 1)
    return {(match[1], number) for number, line in lines if (match := re.search(r"// expect: ([\w-]+)", line))}


def errors(result):
    return {(finding["rule"], finding["line"]) for finding in result.findings(severity="error")}


def finding_on(result, program, fragment):
    [finding] = [f for f in result.findings(severity="error") if f["line"] == line_of(program, fragment)]
    return finding


class Cuda(EndToEnd):
    program = PROGRAMS / "ordering.cu"

    def test_each_missing_wait_is_found_on_its_line(self):
        result = run(self.program)
        self.assertEqual(result.stdout, "done\n")
        self.assertEqual(errors(result), marked(self.program))

        race = finding_on(result, self.program, "cudaMemcpy(host, out, sizeof host")
        self.assertEqual((race["rule"], race["related"][0]["line"]), ("missing-synchronization", race["line"] - 2))
        self.assertIn("does not wait for a non-blocking", race["fix"]["text"])
        total = finding_on(result, self.program, "sink = *total")
        self.assertEqual(total["array"], "total")
        self.assertIn("cudaDeviceSynchronize", total["fix"]["text"])
        leak = finding_on(result, self.program, "cudaMalloc(&depth")
        self.assertEqual((leak["rule"], leak["array"]), ("memory-leak", "depth"))

    def test_the_fixed_program_is_clean(self):
        result = run(self.program, "--", "fixed")
        self.assertEqual(result.stdout, "done\n")
        self.assertEqual(errors(result), set())

    def test_statuses_are_the_cards(self):
        result = run(PROGRAMS / "statuses.cu", "-lcuda")
        self.assertEqual(result.stdout.splitlines(), (PROGRAMS / "statuses.txt").read_text().splitlines())

    def test_misuse_gets_the_cards_statuses(self):
        result = run(PROGRAMS / "misuse.cu", "-rdc=true", "-lcudadevrt", "-lcuda")
        self.assertEqual(result.stdout.splitlines(), (PROGRAMS / "misuse.txt").read_text().splitlines())

    def test_system_calls_work_on_pages_that_the_device_has(self):
        result = run(PROGRAMS / "failures.cu", "--", "system-calls")
        self.assertEqual((result.stdout, errors(result)), ("cudaSuccess\n", set()))
        self.assertIn("the system may use its memory at any time", result.profile["verdict"])


class Failures(EndToEnd):
    program = PROGRAMS / "failures.cu"

    def fail_by(self, way, status=0):
        return run(self.program, "--", way, status=status)

    def test_misuse_is_an_error_and_probing_is_not(self):
        result = self.fail_by("misuse")
        in_kernels = {
            ("failed-kernel", line_of(self.program, "assert(n > 0)")),
            ("use-after-free", line_of(self.program, "The freed memory")),
        }
        self.assertEqual(errors(result), marked(self.program) | in_kernels)
        self.assertIn("256 bytes at offset 0 do not fit", result.findings("failed-call")[0]["message"])
        self.assertIn("`n > 0`", result.findings("failed-kernel")[0]["message"])

    def test_a_trap(self):
        self.assertEqual(errors(self.fail_by("trap")), {("failed-kernel", line_of(self.program, "__trap"))})

    def test_a_kernel_waits_for_a_host_that_waits_for_it(self):
        result = self.fail_by("flag")
        self.assertEqual(result.stdout, "cudaErrorLaunchTimeout\n")
        [finding] = result.findings("deadlock")
        self.assertRegex(finding["message"], "The host, in cudaDeviceSynchronize .* wait_for .* the host never makes")

    def test_a_host_function_waits_for_a_lock_that_the_waiting_host_holds(self):
        result = self.fail_by("lock", status=1)
        [finding] = result.findings("deadlock")
        self.assertEqual(finding["line"], line_of(self.program, "cudaGetErrorName(cudaDeviceSynchronize"))
        self.assertEqual([where["line"] for where in finding["related"]], [line_of(self.program, "cudaLaunchHostFunc")])


class Opencl(EndToEnd):
    program = PROGRAMS / "ordering.c"

    def test_missing_waits_and_unmaps(self):
        result = run(self.program, "-lOpenCL")
        self.assertEqual(errors(result), marked(self.program))
        self.assertEqual(result.stdout, "1 0 2\n")

    def test_the_fixed_program_is_clean(self):
        result = run(self.program, "-lOpenCL", "--", "fixed")
        self.assertEqual((errors(result), result.stdout), (set(), "1 1 11\n"))

    def test_an_event_that_is_never_set(self):
        [finding] = run(self.program, "-lOpenCL", "--", "stuck", status=1).findings("deadlock")
        self.assertEqual(finding["line"], line_of(self.program, "The stuck program"))
        self.assertRegex(finding["message"], "clFinish .* the launch of next .* user event")


HEAD = """__global__ void write(char* bytes, int stride) { bytes[threadIdx.x * stride] = 1; }
__global__ void read(const char* bytes, int stride) { if (bytes[threadIdx.x * stride] == 9) __trap(); }
int main() {
cudaStream_t s[5] = {}; cudaEvent_t e[3]; char *d, *h; volatile char sink;
for (int i = 1; i < 5; ++i) cudaStreamCreateWithFlags(&s[i], i > 2 ? cudaStreamNonBlocking : 0);
for (auto& event : e) cudaEventCreate(&event);
cudaMalloc(&d, 64); cudaMemset(d, 0, 64); cudaMallocHost(&h, 64); cudaMemset(h, 0, 64);"""


class RandomProgram:
    """A program of one call on each line, beside a plain model: the set of earlier lines that each line follows."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = HEAD.splitlines()
        self.races = {}
        for _ in range(40):
            self.lines.append("cudaDeviceSynchronize();")
            self.host, self.uses = set(), {}
            self.streams, self.events = [set() for _ in range(5)], [set() for _ in range(3)]
            for _ in range(16):
                self.step()
            self.host_access()

    def add(self, text, follows, uses):
        self.lines.append(text)
        line = len(self.lines)
        for earlier, theirs in self.uses.items():
            conflicts = any(a == b and x & y and (v or w) for a, x, v in uses for b, y, w in theirs)
            if conflicts and earlier not in follows:
                self.races.setdefault(line, set()).add(earlier)
        self.uses[line] = uses
        return line

    def before(self, stream):
        others = {0: (1, 2), 1: (0,), 2: (0,)}.get(stream, ())
        return self.host.union(self.streams[stream], *(self.streams[other] for other in others))

    def queue(self, stream, text, uses=(), also=frozenset()):
        follows = self.before(stream) | also
        self.streams[stream] = follows | {self.add(text, follows, uses)}

    def step(self):
        pick = self.random.randrange
        s, e, start, count, stride = pick(5), pick(3), pick(24), 1 + pick(6), 1 + pick(3)
        solid, spread = set(range(start, start + count)), set(range(start, start + count * stride, stride))
        kind = pick(12)
        if kind < 3:
            name, array = self.random.choice(["read", "write"]), self.random.choice("ddh")
            call = f"{name}<<<1, {count}, 0, s[{s}]>>>({array} + {start}, {stride});"
            self.queue(s, call, [(array, spread, name == "write")])
        elif kind == 3:
            self.queue(s, f"cudaMemsetAsync(d + {start}, 0, {count}, s[{s}]);", [("d", solid, True)])
        elif kind == 4:
            to, source = self.random.sample("dh", 2)
            call = f"cudaMemcpyAsync({to} + {start}, {source} + {start}, {count}, cudaMemcpyDefault, s[{s}]);"
            self.queue(s, call, [(to, solid, True), (source, solid, False)])
        elif kind < 8:
            self.queue(s, f"cudaEventRecord(e[{e}], s[{s}]);")
            self.events[e] = self.streams[s]
        elif kind < 11 and self.events[e]:
            self.queue(s, f"cudaStreamWaitEvent(s[{s}], e[{e}]);", also=self.events[e])
        elif pick(2):
            self.lines.append(f"cudaEventSynchronize(e[{e}]);")
            self.host = self.host | self.events[e]
        else:
            self.lines.append(f"cudaStreamSynchronize(s[{s}]);")
            self.host = self.before(0) if s == 0 else self.host | self.streams[s]

    def host_access(self):
        at, writes = self.random.randrange(24), self.random.random() < 0.5
        self.add(f"h[{at}] = 0;" if writes else f"sink = h[{at}];", self.host, [("h", {at}, writes)])


class AgainstAPlainModel(EndToEnd):
    def test_random_streams_and_events(self):
        program = RandomProgram(seed=1)
        result = run(self.write("random.cu", "\n".join(program.lines) + "\n}\n"))
        found = {}
        for finding in result.findings(severity="error"):
            found.setdefault(finding["line"], set()).add(finding["related"][0]["line"])
        self.assertGreater(len(program.races), 20)
        self.assertEqual(set(found), set(program.races))
        for line, earlier in found.items():
            self.assertLessEqual(earlier, program.races[line], line)


if __name__ == "__main__":
    unittest.main()
