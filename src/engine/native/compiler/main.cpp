// stridescope-compiler LIBRARY CPU turns the generator's LLVM text, on stdin, into a shared library, on stdout, which
// has to be a file. An empty CPU is this host's. It is a program of its own so that LLVM stays out of the user's
// process, which may bring another.
#include <llvm-c/Comdat.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Support.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <string>

#include "engine/native/compiler/widen.hpp"

namespace {

// Call as check(f(&message), message).
void check(bool failed, char* const& message) {
  if (!failed) return;
  std::fprintf(stderr, "%s\n", message != nullptr ? message : "LLVM gave no reason");
  std::exit(1);
}

LLVMModuleRef read_module(const char* path) {
  char* message = nullptr;
  LLVMMemoryBufferRef buffer = nullptr;
  check(LLVMCreateMemoryBufferWithContentsOfFile(path, &buffer, &message) != 0, message);
  LLVMModuleRef module = nullptr;
  check(LLVMParseIRInContext(LLVMGetGlobalContext(), buffer, &module, &message) != 0, message);
  return module;
}

// Only the kernel is exported, so that whatever it does not use is dropped.
void hide_library(LLVMModuleRef module) {
  const auto hide = [](LLVMValueRef value) {
    if (LLVMIsDeclaration(value) != 0) return;
    LLVMSetComdat(value, nullptr);
    LLVMSetLinkage(value, LLVMInternalLinkage);
  };
  for (LLVMValueRef value = LLVMGetFirstGlobal(module); value != nullptr; value = LLVMGetNextGlobal(value)) hide(value);
  for (LLVMValueRef value = LLVMGetFirstFunction(module); value != nullptr; value = LLVMGetNextFunction(value)) {
    if (LLVMGetVisibility(value) != LLVMProtectedVisibility) hide(value);
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) {
    std::fputs("usage: stridescope-compiler LIBRARY CPU < KERNEL > FILE\n", stderr);
    return 2;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The generator has put the code in order, and the passes that would move it cost more than they gain.
  const char* const options[] = {arguments[0],
                                 "-disable-lsr",
                                 "-disable-cgp",
                                 "-disable-machine-licm",
                                 "-disable-machine-sink",
                                 "-enable-misched=false",
                                 "-disable-early-taildup",
                                 "-enable-tail-merge=false"};
  LLVMParseCommandLineOptions(std::size(options), options, nullptr);
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  char* message = nullptr;
  const char* const triple = LLVMGetDefaultTargetTriple();
  LLVMTargetRef target = nullptr;
  check(LLVMGetTargetFromTriple(triple, &target, &message) != 0, message);
  const bool for_host = *arguments[2] == 0;
  LLVMTargetMachineRef machine = LLVMCreateTargetMachine(target, triple, for_host ? LLVMGetHostCPUName() : arguments[2],
                                                         for_host ? LLVMGetHostCPUFeatures() : "", LLVMCodeGenLevelLess,
                                                         LLVMRelocPIC, LLVMCodeModelSmall);

  LLVMModuleRef module = read_module(arguments[1]);
  check(LLVMLinkModules2(module, read_module("/dev/stdin")) != 0, message);
  stridescope::engine::native::widen_lane_calls(module);
  hide_library(module);
  LLVMErrorRef error = LLVMRunPasses(module, "globaldce,verify,function(mem2reg,early-cse,adce)", machine,
                                     LLVMCreatePassBuilderOptions());
  check(error != nullptr, error != nullptr ? LLVMGetErrorMessage(error) : nullptr);
  const std::string object = "/proc/self/fd/" + std::to_string(memfd_create("object", 0));
  check(LLVMTargetMachineEmitToFile(machine, module, object.c_str(), LLVMObjectFile, &message) != 0, message);
  execlp("ld", "ld", "-shared", "-s", "-z", "noseparate-code", "-o", "/proc/self/fd/1", object.c_str(), nullptr);
  std::perror("cannot run ld, which the package binutils has");
  return 1;
}
