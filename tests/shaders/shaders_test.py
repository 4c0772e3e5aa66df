"""`stridescope occupancy` on shaders."""

import json
import shutil

from support.end_to_end import EXAMPLES, EndToEnd, line_of

SLOW, FIXED = EXAMPLES / "latency-hiding/slow.frag", EXAMPLES / "latency-hiding/fixed.frag"
COMPUTE = """#version 450
#include "sizes.glsl"
layout(local_size_x = THREADS) in;
layout(binding = 0) buffer Data { float cells[]; };
shared float tile[WORDS];
void main() {
  tile[gl_LocalInvocationIndex] = cells[gl_GlobalInvocationID.x];
  barrier();
  cells[gl_GlobalInvocationID.x] = tile[uint(cells[gl_LocalInvocationIndex])];
}
"""
HLSL = """Texture2D picture : register(t0);
SamplerState linear_filter : register(s0);
cbuffer Camera : register(b0) { float4x4 view; };
float4 place(float3 position : POSITION) : SV_Position { return mul(view, float4(position, 1)); }
float4 shade(float2 uv : TEXCOORD0) : SV_Target {
  float4 first = picture.Sample(linear_filter, uv);
  return picture.Sample(linear_filter, first.xy) * view[0];
}
"""
# `kept` is made before a chain of fetches or, with -DSHORT, after it.
LIFE = """#version 450
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1) buffer Data { vec4 cells[]; };
layout(push_constant) uniform Settings { int turns; };
struct Light { vec4 place, colour, cone, shadow; };
vec4 at(vec2 p, int i) { return textureLod(picture, p + float(i), 0.0); }
mat4 four(vec2 p, int i) { return mat4(at(p, i), at(p, i + 1), at(p, i + 2), at(p, i + 3)); }
void main() {
  vec2 p = START;
#ifndef SHORT
  MAKE
#endif
  vec4 tint = at(p, -1);
  for (int turn = 0; turn < turns; ++turn) tint = at(tint.xy, 0);
  vec4 sum = tint;
#ifdef SHORT
  for (int part = 0; part < turns; ++part) sum += at(p, part) * sum;
#else
  USE
#endif
  cells[int(p.x)] = sum;
}
"""
VALUES = [
    (
        "vec4 kept[12]; for (int i = 0; i < 12; ++i) kept[i] = at(p, i);",
        "for (int i = 0; i < 12; ++i) sum += kept[i] * sum;",
    ),
    ("mat4 kept[3] = mat4[](four(p, 0), four(p, 4), four(p, 8));", "sum = kept[0] * (kept[1] * (kept[2] * sum));"),
    (
        "Light kept = Light(at(p, 0), at(p, 1), at(p, 2), at(p, 3));",
        "sum = ((sum * kept.place + kept.colour) * sum + kept.cone) * sum + kept.shadow;",
    ),
]
STARTS = {"frag": "gl_FragCoord.xy", "vert": "vec2(gl_VertexIndex)", "comp": "vec2(gl_GlobalInvocationID.xy)"}


class Shaders(EndToEnd):
    def occupancy(self, *words, device="rx580", status=0):
        return self.analyse(*words, "--device", device, command="occupancy", status=status)

    def shader(self, *words, **settings):
        [shader] = self.occupancy(*words, **settings).profile["kernels"]
        return shader

    def test_the_example_is_told_its_limit_and_its_fix_is_clean(self):
        for device, lanes in [("rx6900xt", 32), ("rx580", 64)]:
            slow, fixed = self.shader(SLOW, device=device), self.shader(FIXED, device=device)
            self.assertEqual((slow["lanes"], slow["limit"], slow["more_waves_help"]), (lanes, "registers", True))
            self.assertGreaterEqual(slow["registers"], 24 * 4)
            [finding] = slow["findings"]
            self.assertIn("Shorten the life of taps", finding["fix"]["text"])
            held = slow["live_registers"]["held"][0]
            self.assertEqual((held["name"], held["registers"], held["line"]), ("taps", 96, line_of(SLOW, "taps[i] =")))
            self.assertEqual((fixed["occupancy_pct"], fixed["findings"]), (100, []))
        self.assertEqual(self.shader(SLOW)["warps_per_sm"], 4 * self.shader(SLOW)["compiler_waves_per_simd"])

    def test_shortening_the_life_of_the_named_value_lowers_the_count(self):
        for stage, start in STARTS.items():
            for index, (make, use) in enumerate(VALUES):
                text = LIFE.replace("START", start).replace("MAKE", make).replace("USE", use)
                group = "layout(local_size_x = 64) in;\n" if stage == "comp" else ""
                self.write(f"lives/{index}.{stage}", text.replace("struct", group + "struct"))
        long, short = (self.occupancy("lives", *flags) for flags in ([], ["-DSHORT"]))
        self.assertEqual(len(long.profile["kernels"]), 9)
        for shader in long.profile["kernels"]:
            self.assertEqual(shader["live_registers"]["held"][0]["name"], "kept", shader["name"])
            self.assertLess(short.kernel(shader["name"])["registers"], shader["registers"], shader["name"])

    def test_includes_and_defines_however_the_files_were_saved(self):
        figures = []
        for start, newline in [("", "\n"), ("\ufeff", "\r\n")]:
            self.write("a.comp", start + COMPUTE.replace("\n", newline))
            self.write("common/sizes.glsl", f"{start}#define THREADS 128{newline}")
            figures.append(self.shader("a.comp", "-Icommon", "-DWORDS=4096"))
        self.assertEqual(figures[0], figures[1])
        self.assertEqual([figures[0][key] for key in ("threads", "shared_bytes", "warps_per_sm")], [128, 16384, 8])

    def test_hlsl_with_entry_points(self):
        self.write("a.hlsl", HLSL)
        pixel = self.shader("a.hlsl", "--stage", "fragment", "--entry", "shade")
        self.assertEqual((pixel["fetches"], pixel["waits"]), (2, 2))
        self.assertEqual(self.shader("a.hlsl", "--stage", "vertex", "--entry", "place")["stage"], "vertex")
        self.assertIn("--entry", self.occupancy("a.hlsl", "--stage", "vertex", status=125).stderr)
        self.assertIn("--stage", self.occupancy("a.hlsl", status=125).stderr)

    def test_bad_input(self):
        self.write("bad.frag", "#version 450\nvoid main() {\n  absent = 1;\n}\n")
        self.assertIn("bad.frag:3: 'absent'", self.occupancy("bad.frag", status=125).stderr)
        (self.folder / "bad.spv").write_bytes(bytes.fromhex("03022307000001000000000005000000000000001100020001000000"))
        self.assertIn("is not valid SPIR-V", self.occupancy("bad.spv", status=125).stderr)
        self.assertIn("needs a card", self.occupancy(SLOW, device="h100", status=125).stderr)
        self.assertIn("no graphics card", self.occupancy(SLOW, device="mi250x", status=125).stderr)

    def test_a_folder_is_ranked_and_a_lost_step_fails(self):
        for side, blur in [("before", FIXED), ("after", SLOW)]:
            self.write(f"{side}/header.glsl", "")
            shutil.copy(FIXED, self.folder / side / "a.frag")
            shutil.copy(blur, self.folder / side / "blur.frag")
            outputs = ["--json", f"{side}.json", "--sarif", f"{side}.sarif", "--fail-on", "warning"]
            result = self.stridescope("occupancy", side, "--device", "rx6900xt", *outputs)
            self.assertEqual(result.status, side == "after", result.stderr)
        self.assertLess(result.stdout.index("blur.frag"), result.stdout.index(" a.frag"))
        [found] = json.loads((self.folder / "after.sarif").read_text())["runs"][0]["results"]
        self.assertEqual(found["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "after/blur.frag")
        self.assertEqual(self.stridescope("diff", "before.json", "after.json").status, 1)
        self.assertEqual(self.stridescope("diff", "after.json", "before.json").status, 0)

        self.write("after/bad.frag", "?")
        self.assertEqual(len(self.occupancy("after", status=125).profile["kernels"]), 2)
