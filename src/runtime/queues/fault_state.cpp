#include "runtime/queues/fault_state.hpp"

namespace stridescope::runtime {

#if defined(__x86_64__)
namespace {

enum class Prefix : std::uint8_t { none, operand_size, rep, repne };  // In the order of VEX's field.

// Of the opcodes that follow 0F.
std::uint64_t vector_store_width(std::uint8_t opcode, Prefix prefix, std::uint64_t whole, bool is_wide) {
  switch (opcode) {
    case 0x11: return prefix == Prefix::rep ? 4 : prefix == Prefix::repne ? 8 : whole;  // movups, movss, movsd
    case 0x29:                                                                          // movaps
    case 0x2B:                                                                          // movntps
    case 0x7F:                                                                          // movdqa, movdqu
    case 0xE7: return whole;                                                            // movntdq
    case 0x13:                                                                          // movlps
    case 0x17:                                                                          // movhps
    case 0xD6: return 8;                                                                // movq
    case 0x7E: return is_wide ? 8 : 4;                                                  // movd
    default: return 0;
  }
}

}  // namespace

void* instruction_of(const ucontext_t& state) { return reinterpret_cast<void*>(state.uc_mcontext.gregs[REG_RIP]); }
bool is_write(const ucontext_t& state) { return (state.uc_mcontext.gregs[REG_ERR] & 2) != 0; }
bool set_stepping(ucontext_t& state, bool steps) {
  constexpr greg_t kTrapFlag = 0x100;
  greg_t& flags = state.uc_mcontext.gregs[REG_EFL];
  flags = steps ? flags | kTrapFlag : flags & ~kTrapFlag;
  return true;
}

std::uint64_t store_width(const ucontext_t& state) {
  const auto* code = reinterpret_cast<const std::uint8_t*>(state.uc_mcontext.gregs[REG_RIP]);
  Prefix prefix = Prefix::none;
  if (*code == 0x66 || *code == 0xF3 || *code == 0xF2) {
    prefix = *code == 0x66 ? Prefix::operand_size : *code == 0xF3 ? Prefix::rep : Prefix::repne;
    ++code;
  }
  const bool has_rex = *code >> 4 == 4, is_wide = has_rex && (*code & 8) != 0;
  code += has_rex ? 1 : 0;
  const std::uint64_t word = is_wide ? 8 : prefix == Prefix::operand_size ? 2 : 4;
  const std::uint64_t count = prefix == Prefix::rep ? state.uc_mcontext.gregs[REG_RCX] : 1;
  const auto prefix_in = [](std::uint8_t byte) { return static_cast<Prefix>(byte & 3); };
  switch (*code) {
    case 0x88:  // mov
    case 0xC6: return 1;
    case 0x89:
    case 0xC7: return word;
    case 0xA4:  // movs, stos
    case 0xAA: return count;
    case 0xA5:
    case 0xAB: return count * word;
    case 0x0F: return vector_store_width(code[1], prefix, 16, is_wide);
    case 0xC5: return vector_store_width(code[2], prefix_in(code[1]), 16 << (code[1] >> 2 & 1), false);
    case 0xC4:
      if ((code[1] & 31) != 1) return 0;
      return vector_store_width(code[3], prefix_in(code[2]), 16 << (code[2] >> 2 & 1), code[2] >> 7 != 0);
    case 0x62:
      if ((code[1] & 7) != 1) return 0;
      return vector_store_width(code[4], prefix_in(code[2]), 16 << (code[3] >> 5 & 3), code[2] >> 7 != 0);
    default: return 0;
  }
}
#else
void* instruction_of(const ucontext_t& state) { return reinterpret_cast<void*>(state.uc_mcontext.pc); }
bool is_write(const ucontext_t& state) {
  constexpr std::uint64_t kWriteNotRead = 1 << 6;
  for (const auto* record = reinterpret_cast<const _aarch64_ctx*>(state.uc_mcontext.__reserved); record->magic != 0;
       record = reinterpret_cast<const _aarch64_ctx*>(reinterpret_cast<const char*>(record) + record->size)) {
    if (record->magic == ESR_MAGIC) return (reinterpret_cast<const esr_context*>(record)->esr & kWriteNotRead) != 0;
  }
  return false;
}
bool set_stepping(ucontext_t& /*state*/, bool /*steps*/) { return false; }
std::uint64_t store_width(const ucontext_t& /*state*/) { return 0; }
#endif

}  // namespace stridescope::runtime
