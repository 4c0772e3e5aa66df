// The two kinds of function in a generated library. A jump passes on any arguments, and the caller's return address.
// First it tells stridescope_enter its own name and its library's version, since many names share an entry point.
#pragma once

#if defined(__x86_64__)
#define STRIDESCOPE_JUMP_TO(entry)                                                                  \
  "endbr64\n push %rdi\n push %rsi\n push %rdx\n push %rcx\n push %r8\n push %r9\n sub $40, %rsp\n" \
  "movups %xmm0, (%rsp)\n movups %xmm1, 16(%rsp)\n"                                                 \
  "lea 1f(%rip), %rdi\n mov $" STRIDESCOPE_MAJOR                                                    \
  ", %esi\n call stridescope_enter@PLT\n"                                                           \
  "movups (%rsp), %xmm0\n movups 16(%rsp), %xmm1\n"                                                 \
  "add $40, %rsp\n pop %r9\n pop %r8\n pop %rcx\n pop %rdx\n pop %rsi\n pop %rdi\n jmp " #entry "@PLT\n"
#elif defined(__aarch64__)
#define STRIDESCOPE_JUMP_TO(entry)                                                                          \
  "hint 34\n stp x0, x1, [sp, -96]!\n stp x2, x3, [sp, 16]\n stp x4, x5, [sp, 32]\n stp x6, x7, [sp, 48]\n" \
  "stp x8, x30, [sp, 64]\n stp d0, d1, [sp, 80]\n"                                                          \
  "adr x0, 1f\n mov w1, " STRIDESCOPE_MAJOR                                                                 \
  "\n bl stridescope_enter\n"                                                                               \
  "ldp d0, d1, [sp, 80]\n ldp x8, x30, [sp, 64]\n"                                                          \
  "ldp x6, x7, [sp, 48]\n ldp x4, x5, [sp, 32]\n ldp x2, x3, [sp, 16]\n ldp x0, x1, [sp], 96\n b " #entry "\n"
#else
#error "CUDA programs run on x86-64 and AArch64 only"
#endif

#define STRIDESCOPE_JUMP(name, entry)                                                               \
  __asm__(".pushsection .text\n .balign 16\n .globl " #name "\n .type " #name ", %function\n" #name \
          ":\n" STRIDESCOPE_JUMP_TO(entry) ".size " #name ", . - " #name "\n 1: .asciz \"" #name    \
                                           "\"\n .balign 4\n .popsection\n");

void stridescope_unimplemented(const char* name);
#define STRIDESCOPE_UNIMPLEMENTED(name) \
  __attribute__((visibility("default"))) void name(void) { stridescope_unimplemented(#name); }
