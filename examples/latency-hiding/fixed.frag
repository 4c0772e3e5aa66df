#version 450
#extension GL_EXT_control_flow_attributes : require
// A blur that keeps to edges. It grades the pixel's own colour first, and adds each tap as it arrives.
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
  vec4 tint = texture(scene, uv);
  for (int pass = 0; pass < settings.passes; ++pass) tint = textureLod(grading, tint.rg, 0.0);

  vec4 sum = vec4(0.0);
  // The loop stays a loop, so that the compiler does not fetch every tap at once again.
  [[dont_unroll]] for (int i = 0; i < kTaps; ++i) {
    const vec4 tap = texture(scene, uv + settings.step * float(i - kTaps / 2));
    sum += tap * dot(tap, tint);
  }
  colour = sum / float(kTaps);
}
