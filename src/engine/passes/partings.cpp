#include "engine/passes/partings.hpp"

namespace stridescope::engine {

void mark_partings(const Kernel& kernel, Code& code) {
  std::vector<std::vector<std::uint32_t>> predecessors(code.blocks.size());
  std::vector<std::uint32_t> pending;
  for (std::uint32_t block = 0; block < code.blocks.size(); ++block) {
    for (const std::uint32_t next : kernel.basic_blocks[block].successors) predecessors[next].push_back(block);
    if (code.blocks[block].exit == Exit::barrier) pending.push_back(block);
  }
  std::vector<bool> reaches_barrier(code.blocks.size());
  while (!pending.empty()) {
    const std::uint32_t block = pending.back();
    pending.pop_back();
    if (reaches_barrier[block]) continue;
    reaches_barrier[block] = true;
    pending.insert(pending.end(), predecessors[block].begin(), predecessors[block].end());
  }
  for (CodeBlock& block : code.blocks) {
    if (block.exit != Exit::branch || reaches_barrier[block.next] == reaches_barrier[block.taken]) continue;
    block.parts_from_barriers = reaches_barrier[block.next] ? Parting::if_taken : Parting::unless_taken;
  }
}

}  // namespace stridescope::engine
