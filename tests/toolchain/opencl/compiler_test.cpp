#include "toolchain/opencl/compiler.hpp"

#include <gmock/gmock.h>

#include "support/files.hpp"
#include "toolchain/opencl/options.hpp"

namespace stridescope::toolchain {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;
using Space = OpenclArgument::Space;

std::vector<std::string> options(std::string_view text) { return parse_opencl_options(split_opencl_options(text)); }

OpenclBuild build(std::string_view text, std::string_view flags = "") {
  const OpenclUnit unit = make_opencl_unit("test.cl", text, options(flags));
  return build_opencl({&unit, 1}, "sm_90");
}

TEST(OpenclOptions, JoinsValuesAndKeepsQuotedText) {
  EXPECT_THAT(options(" -D N=4\t-DNAME=\"a b\"\n-I \"/a b\" -g -cl-mad-enable"),
              ElementsAre("-DN=4", "-DNAME=\"a b\"", "-I/a b", "-cl-mad-enable"));
  EXPECT_THAT(ptxas_options_of(options("-cl-nv-maxrregcount=32")), ElementsAre("-maxrregcount=32"));
}

TEST(OpenclOptions, RefusesWhatOpenclDoesNotHave) {
  for (const char* text : {"-o x", "-D", "-cl-std=CL9", "-DA=\"b", "-cl-nv-maxrregcount=x", "file.cl"}) {
    EXPECT_THROW(options(text), Error) << text;
  }
}

TEST(OpenclCompiler, DescribesArguments) {
  const OpenclBuild built = build(R"(
    typedef float real;
    typedef struct { char a; double b; } Pair;
    __attribute__((reqd_work_group_size(8, 4, 1)))
    kernel void k(global const real* restrict in, constant int* table, local float16* tile, float3 v, Pair p) {})");
  ASSERT_EQ(built.kernels.size(), 1U);
  EXPECT_THAT(built.kernels[0].required_size, ElementsAre(8, 4, 1));
  EXPECT_THAT(built.ptx, HasSubstr(".reqntid 8, 4, 1"));
  const std::vector<OpenclArgument>& arguments = built.kernels[0].arguments;
  ASSERT_EQ(arguments.size(), 5U);
  EXPECT_EQ(arguments[0].name, "in");
  EXPECT_EQ(arguments[0].type, "real*");
  EXPECT_EQ(arguments[0].base_type, "float*");
  EXPECT_EQ(arguments[0].qualifiers, "restrict const");
  EXPECT_EQ(arguments[0].space, Space::global);
  EXPECT_EQ(arguments[1].space, Space::constant);
  EXPECT_EQ(arguments[2].space, Space::local);
  EXPECT_EQ(arguments[2].pointee_alignment, 64U);
  EXPECT_EQ(arguments[3].size, 16U);
  EXPECT_EQ(arguments[4].size, 16U);
}

TEST(OpenclCompiler, GivesClangsLogUnderTheSourcesName) {
  EXPECT_THAT([] { build("\xEF\xBB\xBFkernel void k() {\r\n  missing = 1;\r\n}"); },
              ThrowsMessage<OpenclBuildError>(ContainsRegex("test.cl:2:3: error: .*'missing'")));
  EXPECT_THAT([] { build("int f(int); kernel void k(global int* p) { *p = f(1); }"); },
              ThrowsMessage<OpenclBuildError>(HasSubstr("undefined function 'f'")));
}

TEST(OpenclCompiler, SeesAChangedHeader) {
  const TemporaryFolder folder;
  const std::string text = "#include \"value.h\"\nkernel void k(global int* p) { *p = VALUE; }";
  for (const std::string value : {"4711", "4712"}) {
    write_file(folder.path() / "value.h", "#define VALUE " + value);
    const std::string ptx = build(text, "-I " + folder.path().string()).ptx;
    EXPECT_THAT(ptx, HasSubstr(value));
    EXPECT_THAT(ptx, ContainsRegex("\\.loc\t1 2 "));
    EXPECT_THAT(ptx, ContainsRegex("\\.file\t1 \"test.cl\""));
  }
}

// The race checker reads the ordering from the PTX.
TEST(OpenclCompiler, OrdersMemoryAsTheSourceDoes) {
  const auto body = [](const std::string& statement) {
    return build("kernel void k(global atomic_int* a, global long* l) { " + statement + "; }", "-cl-std=CL3.0").ptx;
  };
  // The barrier's number tells the race checker its flags.
  EXPECT_THAT(body("barrier(CLK_LOCAL_MEM_FENCE)"), ContainsRegex("bar.sync[ \t]+1"));
  EXPECT_THAT(body("barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)"), ContainsRegex("bar.sync[ \t]+0"));
  EXPECT_THAT(body("mem_fence(CLK_LOCAL_MEM_FENCE)"), HasSubstr("membar.cta"));
  EXPECT_THAT(body("mem_fence(CLK_GLOBAL_MEM_FENCE)"), HasSubstr("membar.gl"));
  EXPECT_THAT(body("atom_add(l, 2L)"), testing::AllOf(HasSubstr("atom.global.add.u64"), Not(HasSubstr("membar"))));
  EXPECT_THAT(body("atomic_store_explicit(a, 1, memory_order_release, memory_scope_device)"),
              ContainsRegex("membar.gl.*st.relaxed.gpu.global"));
  EXPECT_THAT(body("atomic_load_explicit(a, memory_order_acquire, memory_scope_work_group)"),
              ContainsRegex("ld.relaxed.cta.global.*membar.cta"));
}

TEST(OpenclCompiler, MathMakesNoAccessesOfItsOwn) {
  const std::string ptx =
      build("kernel void k(global float* p, global double* q) { *p = log(*p) + native_sin(*p); *q = exp(*q); }").ptx;
  EXPECT_THAT(ptx, HasSubstr("sin.approx"));
  EXPECT_THAT(ptx, Not(HasSubstr("ld.const")));
}

TEST(AmdgpuResources, ComeFromTheBackEnd) {
  const OpenclUnit unit = make_opencl_unit("test.cl", R"(
    kernel void small(global float* p) { p[get_global_id(0)] = 1; printf("%d", 1); }
    kernel void large(global float16* p) {
      local float tile[1000];
      float16 v[6];
      for (int i = 0; i < 6; ++i) v[i] = p[get_global_id(0) * 6 + i];
      tile[get_local_id(0)] = v[0].x;
      barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
      for (int i = 0; i < 6; ++i) p[get_global_id(0) * 7 + i] = v[i] * tile[i];
    })",
                                           {});
  for (const auto& [target, most_waves] : {std::pair{"gfx90a", 8U}, std::pair{"gfx1030", 16U}}) {
    const std::map<std::string, AmdgpuKernel> kernels = amdgpu_resources({&unit, 1}, target);
    ASSERT_EQ(kernels.size(), 2U);
    EXPECT_THAT(kernels.at("small").resources.registers, testing::AllOf(testing::Gt(0U), testing::Lt(16U)));
    EXPECT_GT(kernels.at("small").resources.scalar_registers, 0U);
    EXPECT_EQ(kernels.at("small").waves_per_simd, most_waves);
    EXPECT_GE(kernels.at("large").resources.registers, 96U);
    EXPECT_EQ(kernels.at("large").resources.shared_bytes, 4000U);
    EXPECT_LT(kernels.at("large").waves_per_simd, most_waves);
  }
}

}  // namespace
}  // namespace stridescope::toolchain
