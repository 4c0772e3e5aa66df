#include "frontends/cuda/python/embedded_source.hpp"

#include <gmock/gmock.h>

#include <string>
#include <string_view>
#include <vector>

#include "support/text.hpp"
#include "toolchain/nvidia/cubin_lines.hpp"

namespace stridescope::cuda::python {
namespace {

using testing::ElementsAre;

std::vector<int> lines_of(std::string_view text, const std::string& script) {
  std::vector<int> lines;
  for (const SourceLine& place :
       find_embedded_lines(text, {{"other.py", "import numpy\n}\n"}, {"script.py", script}})) {
    EXPECT_EQ(place.file, place.line == 0 ? "" : "script.py");
    lines.push_back(place.line);
  }
  return lines;
}

const std::string kScript = R"py(import cupy
HELPER = r'''__device__ float twice(float x) {
    return 2 * x;
}'''
KERNEL = f"""
    __global__ void scale(float* data) {{
        data[threadIdx.x] *= {factor};
        printf("%d\\n", threadIdx.x);
    }}
"""
short = cupy.RawKernel('__global__ void clear(int* p) { *p = 0; }', "clear")
)py";

TEST(EmbeddedSource, JoinedStringsKeepTheirOwnLines) {
  const char* const text = R"(extern "C" {
__device__ float twice(float x) {
    return 2 * x;
}
__global__ void scale(float* data) {
    data[threadIdx.x] *= 3;
    printf("%d\n", threadIdx.x);
})";
  EXPECT_THAT(lines_of(text, kScript), ElementsAre(0, 2, 3, 4, 6, 7, 8, 9));
  EXPECT_THAT(lines_of(text, "\xEF\xBB\xBF" + replace_all(kScript, "\n", "\r\n")), ElementsAre(0, 2, 3, 4, 6, 7, 8, 9));
}

TEST(EmbeddedSource, AShortStringIsFoundAmongOtherCode) {
  EXPECT_THAT(lines_of("__global__ void clear(int* p) { *p = 0; }", kScript), ElementsAre(11));
}

TEST(EmbeddedSource, AChanceAgreementPlacesNothing) {
  EXPECT_THAT(lines_of("__device__ int other(int x) {\n  return 2 * x;\n}", kScript), ElementsAre(0, 0, 0));
}

TEST(EmbeddedSource, ParametersAreNamedByTheDefinition) {
  const char* const text = R"(__device__ void scale(int other, int names, int here);
__global__ void scale(float*, Pair<int, 2>, int);
__global__ void rescale(int a, int b, int c) {}
__global__ void __launch_bounds__(64) scale(const float* __restrict__ data,  // In, and out (both).
                                            Pair<int, 2> shape /* rows, columns */, int steps[3] = nullptr) {}
__global__ void either(int a,
#ifdef WIDE
    double b
#endif
) {})";
  EXPECT_THAT(parameter_names_in(text, "scale", 3), ElementsAre("data", "shape", "steps"));
  EXPECT_THAT(parameter_names_in(text, "scale", 2), ElementsAre());
  EXPECT_THAT(parameter_names_in(text, "either", 2), ElementsAre());
}

TEST(CubinLines, ALibrarysInlinedCodeGoesToItsCaller) {
  const char* const ptx = ".entry k(\n)\n{\nld.global.f32 %f1, [%rd1];\ncall.uni\nf, ();\nret;\n}\n";
  const char* const listing = R"(
	//## File "k.cu", line 1
	//## File ".nv_debug_ptx_txt", line 1
        /*0000*/ LDC R1, c[0x0][0x28] ;
	//## File "library.h", line 90 inlined at "k.cu", line 2
	//## File "k.cu", line 2 inlined at "k.cu", line 7
	//## File "k.cu", line 7
	//## File ".nv_debug_ptx_txt", line 5
        /*0010*/ CALL.REL f ;
)";
  EXPECT_EQ(toolchain::with_lines_of_listing(ptx, listing, [](std::string_view file) { return file == "library.h"; }),
            ".entry k(\n)\n{\n.loc 1 1 0\nld.global.f32 %f1, [%rd1];\n.loc 1 2 0\ncall.uni\nf, ();\nret;\n}\n.file 1 "
            "\"k.cu\"\n");
}

}  // namespace
}  // namespace stridescope::cuda::python
