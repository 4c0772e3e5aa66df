#include "toolchain/nvidia/machine_code.hpp"

#include <gmock/gmock.h>

#include "analysis/gpu/cost/schedule/flow_graph.hpp"

namespace stridescope::analysis {
namespace {

using testing::ElementsAre;

TEST(PtxasReport, KeepsACalledFunctionsFrameApartFromItsKernels) {
  const auto kernels = toolchain::parse_ptxas_report(
      "ptxas info    : Compiling entry function 'k' for 'sm_90'\n"
      "ptxas info    : Function properties for k\n"
      "    608 bytes stack frame, 936 bytes spill stores, 1156 bytes spill loads\n"
      "ptxas info    : Used 32 registers, used 2 barriers, 640 bytes cumulative stack size, 512 bytes smem\n"
      "ptxas info    : Function properties for f\n"
      "    32 bytes stack frame, 8 bytes spill stores, 8 bytes spill loads\n"
      "ptxas info    : Compiling entry function 'plain' for 'sm_90'\n"
      "ptxas info    : Used 14 registers, used 0 barriers\n");
  EXPECT_EQ(kernels.size(), 2);
  EXPECT_EQ(kernels.at("k"), (toolchain::Resources{32, 0, 512, 2, 640, 936, 1156}));
  EXPECT_EQ(kernels.at("plain"), toolchain::Resources{14});
}

TEST(Listing, GivesEachInstructionItsLineAndSchedule) {
  const auto sections = toolchain::parse_listing(R"(
	.section	.text.k,"ax",@progbits
	.sectioninfo	@"SHI_REGISTERS=8"
k:
	//## File ".nv_debug_ptx_txt", line 57
        /*0000*/                   S2R R5, SR_CTAID.X ;      /* 0x0000000000057919 */
                                                             /* 0x000e220000002500 */
.L_x_0:
        /*0010*/              @!P0 IMAD.WIDE R12, R5, UR40, R0 ;  /* 0x0000000405057c24 */
                                                             /* 0x001fda000f8e0200 */
)");
  const toolchain::CodeSection& code = sections.at("k");
  ASSERT_EQ(code.instructions.size(), 2);
  EXPECT_EQ(code.instructions[0].result_scoreboard, 0);
  const toolchain::Instruction& second = code.instructions[1];
  EXPECT_EQ(std::tuple(second.opcode, second.predicated, second.ptx_line, second.stall, second.waits),
            std::tuple("IMAD.WIDE", true, 57, 13, 1));
  EXPECT_EQ(code.labels.at(".L_x_0"), 1);
  EXPECT_EQ(code.registers_named(), 13);
}

TEST(FlowGraph, FindsLoopsAndLeavesOutSlowPaths) {
  std::string listing = ".section .text.k,\"ax\"\n";
  for (const std::string line :
       {"MOV R0, RZ", ".L_x_0:", "MOV R1, RZ", ".L_x_1:", "@P0 BRA `(.L_x_1)", "@!P1 BRA `(.L_x_2)",
        "CALL.REL.NOINC `($__internal_0_$__cuda_sm20_sqrt_rn_f32_slowpath)", ".L_x_2:", "BRA.DIV UR4, `(.L_x_3)",
        "@P2 BRA `(.L_x_0)", "EXIT", ".L_x_3:", "SHFL.BFLY PT, R0, R0, 0x1, 0x1f", "BRA `(.L_x_2)"}) {
    listing += line.ends_with(':') ? line + "\n" : "/*0000*/ " + line + " ;\n";
  }
  const FlowGraph graph = flow_graph(toolchain::parse_listing(listing).at("k"), 0);
  std::vector<std::uint32_t> firsts, loops;
  for (const FlowNode& node : graph.nodes) {
    firsts.push_back(node.first);
    loops.push_back(node.loop);
  }
  EXPECT_THAT(firsts, ElementsAre(0, 1, 2, 3, 5, 7));
  EXPECT_THAT(loops, ElementsAre(kNone, 0, 1, 0, 0, kNone));
  EXPECT_EQ(graph.loops[1].parent, 0);
}

}  // namespace
}  // namespace stridescope::analysis
