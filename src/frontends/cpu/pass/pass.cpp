// The LLVM plugin. It runs after every optimisation, so it sees the accesses that the program really makes and cannot
// change which ones those are.
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Passes/PassPlugin.h>
#include <llvm/TargetParser/Triple.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>

#include "frontends/cpu/pass/accesses.hpp"
#include "frontends/cpu/pass/calls.hpp"
#include "frontends/cpu/pass/forms.hpp"
#include "frontends/cpu/pass/names.hpp"
#include "frontends/cpu/pass/remarks.hpp"

namespace stridescope::cpu {
namespace {

using namespace llvm;

// The resolver of an indirect function runs before the runtime is loaded.
bool can_instrument(const Function& function) {
  return !function.isDeclarationForLinker() && !function.hasFnAttribute(Attribute::Naked) &&
         none_of(function.users(), [](const User* user) { return isa<GlobalIFunc>(user); });
}

// Checking for room splits the entry block, and only allocas that stay in it keep their fixed place in the frame.
void gather_allocas(Function& function) {
  Instruction* first = &*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca();
  for (Instruction& instruction :
       make_early_inc_range(make_range(first->getIterator(), function.getEntryBlock().end()))) {
    if (auto* local = dyn_cast<AllocaInst>(&instruction); local && local->isStaticAlloca()) local->moveBefore(first);
  }
}

void instrument(Function& function, FunctionAnalysisManager& manager, SiteTable& sites) {
  removeUnreachableBlocks(function);
  manager.invalidate(function, PreservedAnalyses::none());
  LoopInfo& loops = manager.getResult<LoopAnalysis>(function);
  DominatorTree& dominators = manager.getResult<DominatorTreeAnalysis>(function);
  for (Loop* loop : SmallVector<Loop*>(loops.begin(), loops.end()))
    simplifyLoop(loop, &dominators, &loops, nullptr, nullptr, nullptr, false);
  const Analyses analyses{loops, dominators, manager.getResult<ScalarEvolutionAnalysis>(function),
                          manager.getResult<BlockFrequencyAnalysis>(function),
                          manager.getResult<TargetIRAnalysis>(function)};
  const SmallVector<Instruction*> own(make_pointer_range(instructions(function)));
  SmallVector<CallBase*> calls;
  for (Instruction* instruction : own) {
    if (auto* call = dyn_cast<CallBase>(instruction)) calls.push_back(call);
  }

  for (Instruction* instruction : own) record_hand_over(*instruction, loops);
  Points points(function, analyses, sites);
  Writer writer(sites, points);
  record_accesses(own, analyses, writer);
  gather_allocas(function);
  for (CallBase* call : calls) announce_call(*call, loops, writer);
  manager.invalidate(function, PreservedAnalyses::none());
  for (CallBase* call : calls) record_call(*call, writer, sites);
  record_frame(function, own, writer);
  if (!writer.is_empty() || points.all().size() > 1) add_plain_form(function, points, writer, sites);
  writer.finish(function);
  // The recording form of a loop never goes round by its inner head.
  for (BasicBlock& block : function) ConstantFoldTerminator(&block);
  for (BasicBlock& block : function) DeleteDeadPHIs(&block);
  function.removeFnAttr(Attribute::Memory);
}

struct ListenToVectorizer : PassInfoMixin<ListenToVectorizer> {
  static PreservedAnalyses run(Module& module, ModuleAnalysisManager& /*manager*/) {
    listen_to_vectorizer(module.getContext());
    return PreservedAnalyses::all();
  }
};

struct RecordAccesses : PassInfoMixin<RecordAccesses> {
  static bool isRequired() { return true; }

  static PreservedAnalyses run(Module& module, ModuleAnalysisManager& manager) {
    const Triple triple(module.getTargetTriple());
    const bool has_runtime = triple.isOSLinux() && triple.isArch64Bit();
    if (!has_runtime || module.getNamedGlobal("__stridescope_numbers")) return PreservedAnalyses::all();

    const SmallVector<GlobalVariable*> globals(make_pointer_range(module.globals()));
    const SmallVector<Function*> functions(make_pointer_range(make_filter_range(module, can_instrument)));
    SiteTable sites(module);
    for (GlobalVariable* global : globals) {
      if (global->isDeclarationForLinker() || global->isThreadLocal() || global->getName().starts_with("llvm.") ||
          global->getAddressSpace() != 0 || (global->hasComdat() && global->hasLocalLinkage())) {
        continue;
      }
      if (const std::optional<Site> site = describe(*global)) sites.add_global(*global, *site);
    }
    auto& function_manager = manager.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager();
    for (Function* function : functions) instrument(*function, function_manager, sites);
    sites.store();
    return PreservedAnalyses::none();
  }
};

}  // namespace
}  // namespace stridescope::cpu

extern "C" [[gnu::visibility("default")]] llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "stridescope", "1", [](llvm::PassBuilder& builder) {
            builder.registerPipelineStartEPCallback([](llvm::ModulePassManager& passes, llvm::OptimizationLevel) {
              passes.addPass(stridescope::cpu::ListenToVectorizer());
            });
            builder.registerOptimizerLastEPCallback([](llvm::ModulePassManager& passes, llvm::OptimizationLevel) {
              passes.addPass(stridescope::cpu::RecordAccesses());
            });
          }};
}
