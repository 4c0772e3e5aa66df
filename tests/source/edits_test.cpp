#include <gmock/gmock.h>

#include "source/kernel_patches.hpp"

namespace stridescope::source {
namespace {

using testing::HasSubstr;

constexpr const char* kSource = R"(#define PI 3.14159
__constant__ float table[64];
__constant__ float first[4], second[4];
__host__ __device__ float both(float x) { return x * 0.1; }
__global__ void k(const float* in, float* out, int n) {
  float sum = both(table[n] + first[n] + second[n]);
  for (int i = 0; i < n; ++i) sum += in[i] * 0.3 + std::pow(sum, 1.5) * PI;
  out[n] = expf(sum) + sin(sum);
}
)";

class KernelEdits : public testing::Test {
 protected:
  KernelEdits() {
    write_file(file_, kSource);
    reader_.add_program({{file_, folder_.path()}}, true);
  }

  PatchedKernel compiled(const Edit& edit) { return compile_edit(reader_, {{{file_, 5}, "k"}, edit, "sm_90"}); }

  TemporaryFolder folder_;
  std::string file_ = folder_.path() / "k.cu";
  Reader reader_{90};
};

TEST_F(KernelEdits, ChangeTheSourceAndTheCode) {
  const std::tuple<Edit, std::string, std::string> cases[] = {
      {SinglePrecision{{{file_, 7}}}, "sum += in[i] * 0.3f + powf(sum, 1.5f) * (float)PI;", "0f3E99999A"},
      {FastFunctions{{{file_, 8}}}, "+  out[n] = __expf(sum) + __sinf(sum);", "sin.approx"},
      {RestrictPointers{}, "(const float* __restrict__ in, float* __restrict__ out, int n)", "ld.global.nc"},
      {UnrollLoop{{file_, 7}, 1}, "+#pragma unroll 1\n+  for", "nounroll"},
      {LaunchBounds{128, 4}, "void __launch_bounds__(128, 4) k(", ".minnctapersm 4"},
      {IntoGlobal{"table"}, "+__device__ float table[64];", ".global .align 4 .b8 table"},
  };
  for (const auto& [edit, source, code] : cases) {
    const PatchedKernel patched = compiled(edit);
    EXPECT_THAT(patched.patch.diff, HasSubstr(source));
    EXPECT_NE(patched.ptx.find(code), std::string::npos) << code;
  }
  EXPECT_EQ(read_file(file_), kSource);
}

TEST_F(KernelEdits, LeaveAloneWhatOtherCodeShares) {
  EXPECT_EQ(compiled(SinglePrecision{{{file_, 4}}}).ptx, "");
  EXPECT_EQ(compiled(IntoGlobal{"first"}).ptx, "");
}

}  // namespace
}  // namespace stridescope::source
