#include <gmock/gmock.h>

#include "source/early_exits.hpp"
#include "source/host_patches.hpp"
#include "source/names.hpp"
#include "source/parse.hpp"
#include "source/rewrite.hpp"
#include "support/text.hpp"

namespace stridescope::source {
namespace {

using testing::HasSubstr;

Parsed parsed(const std::string& text, const std::string& file = "/k.cu") {
  const Unit unit{file, "/", {}, {{file, text}}};
  return {unit, parse(unit, 90).value()};
}

SourceLine line_of(const Parsed& unit, std::string_view fragment) {
  const std::string& text = unit.unit.texts.begin()->second;
  return {unit.unit.file, 1 + static_cast<int>(std::ranges::count(text.substr(0, text.find(fragment)), '\n'))};
}

// Gives "name@parameter+offset ..." for the kernel whose line holds the fragment.
std::string names(const Parsed& unit, std::string_view fragment, std::string_view kernel,
                  const std::vector<std::uint32_t>& sizes) {
  std::string text;
  for (const ParameterName& name : parameter_names(unit, line_of(unit, fragment), kernel, sizes))
    text += fmt::format("{}{}@{}+{}", text.empty() ? "" : " ", name.name, name.parameter, name.offset);
  return text;
}

const std::string kKernels = R"(__global__ void first(int* a) {}
// __global__ void scale(int wrong) {
template <class T, int N = (2 > 1)>
__global__ void __launch_bounds__(256, 2)
scale(const T* __restrict__ in, /* the ), result */ T (*rows)[8], unsigned long, int n = 1) {}
__global__ void first(float* b) {}
#define MAKE(op) __global__ void k_##op(float* x, float* y) {}
MAKE(add)
template <class... A> __global__ void pack(int n, A... args) {}
struct Span { float *x, *y; };
class Grid { static const int kMost = 3; char tag; Span s; int* rows[2]; };
__global__ void grid(Grid g) {}
template <class T> struct P { T* a; T scale; T* b; };
template <class T> __global__ void generic(P<T> p) {}
void host() { generic<<<1, 1>>>(P<double>()); }
)";

TEST(ParameterNames, ComeFromTheDefinition) {
  for (const std::string& text : {kKernels, "\xEF\xBB\xBF" + replace_all(kKernels, "\n", "\r\n")}) {
    const Parsed unit = parsed(text);
    EXPECT_THAT(unit.facts.errors, testing::IsEmpty()) << unit.facts.warnings;
    EXPECT_EQ(names(unit, "scale(const", "ns::scale<float, 1>", {8, 8, 8, 4}), "in@0+0 rows@1+0 n@3+0");
    EXPECT_EQ(names(unit, "int* a", "first", {8}), "a@0+0");
    EXPECT_EQ(names(unit, "float* b", "first", {8}), "b@0+0");
    EXPECT_EQ(names(unit, "float* b", "first", {8, 8}), "");
    EXPECT_EQ(names(unit, "MAKE(add)", "k_add", {8, 8}), "x@0+0 y@1+0");
    EXPECT_EQ(names(unit, "void pack", "pack<int*, int*>", {4, 8, 8}), "n@0+0 args...[0]@1+0 args...[1]@2+0");
    EXPECT_EQ(names(unit, "void grid", "grid", {40}),
              "g@0+0 g.tag@0+0 g.s.x@0+8 g.s.y@0+16 g.rows[0]@0+24 g.rows[1]@0+32");
    EXPECT_EQ(names(unit, "void grid", "grid", {48}), "g@0+0");
    EXPECT_EQ(names(unit, "void generic", "generic<double>", {24}), "p@0+0 p.a@0+0 p.scale@0+8 p.b@0+16");
  }
}

TEST(ParameterNames, SurviveAHeaderThatIsMissing) {
  const Parsed unit = parsed("#include \"absent.h\"\n__global__ void k(const real* in, real* out) { out[0] = in[N]; }");
  EXPECT_EQ(names(unit, "void k", "k", {8, 8}), "in@0+0 out@1+0");
}

TEST(HostNames, AreTheVariableThatALineAllocates) {
  const Parsed unit = parsed(R"(#define CHECK(call) do { if (call) return; } while (0)
#define MAKE(p) cudaMalloc(&p, 4)
struct Grid { int* cells; };
void* clCreateBuffer(int);
namespace thrust { template <class T> struct device_vector { device_vector(int); }; }
template <class T> void f(Grid grid, T** rows, int* a, int* b, int* c, int** out) {
  CHECK(cudaMalloc((void**)&grid.cells,
                   4));
  cudaMallocManaged(reinterpret_cast<void**>(&rows[1 + 1]), 4);
  MAKE(c);
  void* in = clCreateBuffer(0);
  thrust::device_vector<int> keys(4);
  cudaMalloc(&a, 4); cudaMalloc(&b, 4);
  cudaMalloc(out, 4);
})");
  for (const auto& [fragment, name] : {std::pair{"CHECK(cudaM", "grid.cells"},
                                       {"     4));", "grid.cells"},
                                       {"Managed", "rows[1+1]"},
                                       {"MAKE(c)", "c"},
                                       {"* in =", "in"},
                                       {"keys", "keys"},
                                       {"&a,", ""},
                                       {"(out,", ""}}) {
    EXPECT_EQ(allocated_variable(unit, line_of(unit, fragment)), name) << fragment;
  }
}

TEST(EarlyExits, AreOnlyThoseOnTheWayToTheBarrier) {
  const Parsed unit = parsed(R"(#define LEAVE_IF(x) if (x) return
__device__ int value() { return 1; }
__device__ void wait() { __syncthreads(); /* 1 */ }
__device__ void guarded(int n) { if (threadIdx.x > n) return;
  __syncthreads(); /* 2 */ }
__global__ void lambda() { auto one = [] { return 1; }; if (threadIdx.x < value()) __syncthreads(); }
__global__ void macro(int n) { LEAVE_IF(threadIdx.x > n);
  __syncthreads(); /* 3 */ }
__global__ void later(int n) { if (threadIdx.x < n) __syncthreads(); /* 4 */
  if (n) return; }
__global__ void loop(int n) { for (;;) { __syncthreads(); /* 5 */
  if (threadIdx.x > n--) return; } }
__global__ void calls(int n) { if (threadIdx.x < n) wait(); }
__global__ void callee_returns(int n) { guarded(n); }
__global__ void intrinsic(float* p) { if (__ldcs(p) > __nvcc_only(p)) return;
  __syncthreads(); /* 7 */ }
__global__ void streams(float* p) { if (__ldcs(p)) __syncthreads(); /* 8 */ }
__global__ void damaged() { if (UNKNOWN) __syncthreads(); /* 6 */ }
)");
  using enum EarlyExit;
  for (const auto& [name, barrier, expected] : {std::tuple{"lambda", "void lambda", impossible},
                                                {"macro", "/* 3", possible},
                                                {"later", "/* 4", impossible},
                                                {"loop", "/* 5", possible},
                                                {"calls", "/* 1", impossible},
                                                {"callee_returns", "/* 2", possible},
                                                {"intrinsic", "/* 7", possible},
                                                {"streams", "/* 8", impossible},
                                                {"damaged", "/* 6", unknown}}) {
    const Function* kernel = unit.kernel_at(line_of(unit, fmt::format("void {}(", name)), name);
    ASSERT_NE(kernel, nullptr) << name;
    EXPECT_EQ(early_exit_before(unit, *kernel, line_of(unit, barrier)), expected) << name;
  }
}

TEST(Arrays, KnowWhetherAUseCanSeeTheirRows) {
  using enum RowUse;
  const std::vector<std::pair<std::string, RowUse>> cases = {
      {"for (int i = 0; i < 8; ++i) for (int j = 0; j < 16; j++) A[i][j] += 1;", within_rows},
      {"for (int j = 15; j >= 1; --j) A[n][j - 1] = A[n][n & 15];", within_rows},
      {"for (int t = 0; t < 16; t += 4) for (int j = t; j < t + 1; ++j) A[n][j] = 0;", within_rows},
      {"for (int i = 0; i < 8; ++i) A[i][n] = std::max(A[i][1], 0);", subscripted},
      {"for (int k = 0; k < 128; ++k) A[0][k] = 0;", flat},
      {"for (int k = 0; k < n; ++k) A[0][k] = 0;", flat},
      {"A[n][n * 16 + n] = 0;", flat},
      {"A[0][20] = 0;", flat},
      {"for (int j = 0; j < 16; ++j) A[n][j - 1] = 0;", flat},
      {"int* p = &A[0][0]; p[n] = 0;", flat},
      {"int* row = A[n]; row[n] = 0;", flat},
      {"int& first = A[0][0]; (&first)[n] = 0;", flat},
      {"by_reference(A[0][0]);", flat},
      {"by_const_reference(A[0][0]);", flat},
      {"by_value(A[0][0]);", within_rows},
      {"fwrite(A, 4, 128, stdout);", flat},
      {"n = sizeof A;", flat},
      {"FLAT(A)[n] = 0;", flat},
      {"reinterpret_cast<long&>(A[0][0]) = 0;", flat},
      {"for (auto& row : A) row[n] = 0;", flat},
  };
  std::string text =
      "#include <algorithm>\n#include <cstdio>\n#define FLAT(a) ((int*)(a))\n"
      "void by_reference(int&); void by_const_reference(const int&); void by_value(int);\n";
  for (std::size_t i = 0; i < cases.size(); ++i)
    text += fmt::format("int a{0}[8][16]; void f{0}(int n) {{ {1} }}\n", i,
                        replace_all(replace_all(cases[i].first, "FLAT", "@"), "A", fmt::format("a{}", i)));
  const Parsed unit = parsed(replace_all(text, "@", "FLAT"), "/a.cpp");
  EXPECT_THAT(unit.facts.errors, testing::IsEmpty()) << unit.facts.warnings;
  for (std::size_t i = 0; i < cases.size(); ++i)
    EXPECT_EQ(find_array(unit, fmt::format("a{}", i), {})->row_use, cases[i].second) << cases[i].first;
}

TEST(Arrays, ArePaddedInATemplate) {
  const Parsed unit = parsed(R"(#define COPY(tile, store) store; out[x] = tile[x][y]
template <class T, int N> __global__ void k(T* out) {
  __shared__ T tile[N][N];
  const int x = threadIdx.x, y = threadIdx.y;
  COPY(tile, tile[y][x] = out[y]);
  out[y] = tile[x][y] * 2 + max(tile[x][0], out[0]);
}
void host(float* out) { k<float, 32><<<1, 1>>>(out); })");
  const Variable* tile = find_array(unit, "tile", line_of(unit, "out[y]"));
  ASSERT_NE(tile, nullptr);
  EXPECT_EQ(tile->storage, Storage::shared);
  EXPECT_EQ(tile->row_use, RowUse::subscripted);
  EXPECT_EQ(tile->shape.extents.size(), 2U);
  EXPECT_THAT(replaced(unit.unit.texts.begin()->second, pad_rows(*tile, {"tile", 128, 4, 4})).value(),
              HasSubstr("tile[N][N + 1];"));
}

class HostPatches : public testing::Test {
 protected:
  std::string patch(const std::vector<std::string>& texts, const HostEdit& edit, bool is_whole = true) {
    std::vector<Unit> units;
    for (const std::string& text : texts) {
      units.push_back({file(units.size()), folder_.path()});
      write_file(units.back().file, text);
    }
    Reader reader(90);
    reader.add_program(units, is_whole);
    return prove_host_edit(reader, edit).diff;
  }
  std::string file(std::size_t index) const { return folder_.path() / fmt::format("{}.c", index); }

  TemporaryFolder folder_;
};

TEST_F(HostPatches, PadOnlyWhatNoOtherCodeDeclares) {
  const PadRows pad{.array = "a", .row_bytes = 64, .padding_bytes = 8, .use = {file(0), 2}};
  const std::string text = "#define N 1 << 4\nint a[8][N];\nint f(int i) { return a[i][3]; }\n";
  EXPECT_THAT(patch({text}, pad), HasSubstr("+int a[8][(N) + 2];"));
  EXPECT_EQ(patch({text, "extern int a[8][16];"}, pad), "");
  EXPECT_EQ(patch({text, "extern int a[];"}, pad), "");
  EXPECT_EQ(patch({text}, pad, false), "");
  EXPECT_THAT(patch({"\nstatic int a[8][16];\n"}, pad, false), HasSubstr("+static int a[8][16 + 2];"));
  EXPECT_EQ(patch({"\nint a[8][16] = {1, 2};\n"}, pad), "");
}

TEST_F(HostPatches, AlignOnlyMembersWhoseLayoutIsUnseen) {
  const Align align{{{"head", {file(0), 1}}}, 64};
  const std::string text =
      "struct Q { long tail, head; } q;\nvoid use(const void*); void* get(void); void step(long*);\n";
  EXPECT_THAT(patch({text + "void f(void) { step(&q.head); }"}, align),
              HasSubstr("head __attribute__((aligned(64)));"));
  for (const char* use : {"use(&q);", "struct Q* p = get();", "(&q.tail)[1] = 0;", "int n = sizeof q;",
                          "struct Outer { struct Q in; } o; use(&o);"})
    EXPECT_EQ(patch({fmt::format("{}void f(void) {{ {} }}", text, use)}, align), "") << use;
}

TEST(Opencl, IsReadUnderItsOwnLines) {
  const Facts facts =
      parse(OpenclText{"#line 7 \"k.cl\"\nvoid helper() {}\nKERNEL void scale() { __local int t[4][4]; int own[2]; }",
                       {"-DKERNEL=__kernel"}})
          .value();
  ASSERT_EQ(facts.functions.size(), 2U);
  EXPECT_FALSE(facts.functions[0].is_kernel);
  EXPECT_TRUE(facts.functions[1].is_kernel);
  EXPECT_EQ(facts.files[facts.functions[1].place.file], "k.cl");
  EXPECT_EQ(facts.functions[1].place.line, 8);
  EXPECT_EQ(facts.variables.at(0).storage, Storage::shared);
  EXPECT_EQ(facts.variables.at(1).storage, Storage::automatic);
}

}  // namespace
}  // namespace stridescope::source
