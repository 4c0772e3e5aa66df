#version 450
// A blur that keeps to edges. It fetches every tap, then grades the pixel's own colour, and only then adds the taps up.
layout(set = 0, binding = 0) uniform sampler2D scene;
layout(set = 0, binding = 1) uniform sampler2D grading;
layout(push_constant) uniform Settings {
  vec2 step;
  int passes;
} settings;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;

const int kTaps = 24;

void main() {
  vec4 taps[kTaps];
  for (int i = 0; i < kTaps; ++i) taps[i] = texture(scene, uv + settings.step * float(i - kTaps / 2));

  vec4 tint = texture(scene, uv);
  for (int pass = 0; pass < settings.passes; ++pass) tint = textureLod(grading, tint.rg, 0.0);

  vec4 sum = vec4(0.0);
  for (int i = 0; i < kTaps; ++i) sum += taps[i] * dot(taps[i], tint);
  colour = sum / float(kTaps);
}
