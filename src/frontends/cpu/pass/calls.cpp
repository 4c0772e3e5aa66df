#include "frontends/cpu/pass/calls.hpp"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <sys/mman.h>

#include "frontends/cpu/pass/hooks.hpp"
#include "frontends/cpu/pass/names.hpp"
#include "frontends/cpu/pass/traits.hpp"
#include "frontends/cpu/pass/vectors.hpp"

namespace stridescope::cpu {
namespace {

using namespace llvm;

constexpr int kNone = -1;
// A smaller variable on the stack is named by the code that uses it, and is not worth a record on every call.
constexpr std::uint64_t kSmallestLocal = 256;

// A name that ends in * is a prefix. The other fields are positions of arguments.
struct Allocator {
  StringLiteral name;
  int size = kNone, count = kNone, freed = kNone, result = kNone;
};
constexpr Allocator kAllocators[] = {
    {"malloc", 0},
    {"calloc", 1, 0},
    {"realloc", 1, kNone, 0},
    {"reallocarray", 2, 1, 0},
    {"aligned_alloc", 1},
    {"memalign", 1},
    {"valloc", 0},
    {"posix_memalign", 2, kNone, kNone, 0},
    {"mmap", 1},
    {"mmap64", 1},
    {"_Znwm*", 0},
    {"_Znam*", 0},
    {"free", kNone, kNone, 0},
    {"munmap", kNone, kNone, 0},
    {"_ZdlPv*", kNone, kNone, 0},
    {"_ZdaPv*", kNone, kNone, 0},
};

struct Copier {
  StringLiteral name;
  int bytes, written, read = kNone;
};
constexpr Copier kCopiers[] = {
    {"llvm.memcpy*", 2, 0, 1}, {"llvm.memmove*", 2, 0, 1}, {"llvm.memset*", 2, 0}, {"memcpy", 2, 0, 1},
    {"memmove", 2, 0, 1},      {"mempcpy", 2, 0, 1},       {"memset", 2, 0},       {"bzero", 1, 0},
    {"__memcpy_chk", 2, 0, 1}, {"__memmove_chk", 2, 0, 1}, {"__memset_chk", 2, 0},
};

struct Synchroniser {
  StringLiteral name;
  Sync before, after;
  int object = kNone;
};
constexpr Synchroniser kSynchronisers[] = {
    {"pthread_create", Sync::thread_create, Sync::none},
    {"thrd_create", Sync::thread_create, Sync::none},
    {"_ZNSt6thread15_M_start_thread*", Sync::thread_create, Sync::none},
    {"pthread_join", Sync::none, Sync::thread_join},
    {"thrd_join", Sync::none, Sync::thread_join},
    {"_ZNSt6thread4joinEv", Sync::none, Sync::thread_join},
    {"_ZNSt3__16thread4joinEv", Sync::none, Sync::thread_join},
    {"pthread_mutex_lock", Sync::none, Sync::lock, 0},
    {"pthread_mutex_trylock", Sync::none, Sync::lock, 0},
    {"pthread_mutex_unlock", Sync::unlock, Sync::none, 0},
    {"pthread_spin_lock", Sync::none, Sync::lock, 0},
    {"pthread_spin_unlock", Sync::unlock, Sync::none, 0},
    {"pthread_rwlock_rdlock", Sync::none, Sync::lock, 0},
    {"pthread_rwlock_wrlock", Sync::none, Sync::lock, 0},
    {"pthread_rwlock_unlock", Sync::unlock, Sync::none, 0},
    {"pthread_cond_wait", Sync::unlock, Sync::lock, 1},
    {"pthread_cond_timedwait", Sync::unlock, Sync::lock, 1},
    {"pthread_cond_clockwait", Sync::unlock, Sync::lock, 1},
    {"pthread_barrier_wait", Sync::barrier_arrive, Sync::barrier_leave, 0},
    {"mtx_lock", Sync::none, Sync::lock, 0},
    {"mtx_unlock", Sync::unlock, Sync::none, 0},
    {"cnd_wait", Sync::unlock, Sync::lock, 1},
    {"__kmpc_omp_task", Sync::unlock, Sync::none, 2},
    {"__kmpc_omp_task_with_deps", Sync::unlock, Sync::none, 2},
    {"__kmpc_omp_taskwait", Sync::none, Sync::lock},
    {"__kmpc_end_taskgroup", Sync::none, Sync::lock},
    {"sem_wait", Sync::none, Sync::lock, 0},
    {"sem_post", Sync::unlock, Sync::none, 0},
    {"_ZNSt3__15mutex4lockEv", Sync::none, Sync::lock, 0},
    {"_ZNSt3__15mutex6unlockEv", Sync::unlock, Sync::none, 0},
    {"__kmpc_fork_call*", Sync::parallel_start, Sync::parallel_end},
    {"__kmpc_barrier", Sync::barrier_arrive, Sync::barrier_leave},
    {"__kmpc_critical*", Sync::none, Sync::lock, 2},
    {"__kmpc_end_critical", Sync::unlock, Sync::none, 2},
    {"omp_set_lock", Sync::none, Sync::lock, 0},
    {"omp_unset_lock", Sync::unlock, Sync::none, 0},
};

template <class Entry, std::size_t kCount>
const Entry* look_up(const Entry (&table)[kCount], const CallBase& call) {
  const Function* callee = call.getCalledFunction();
  if (!callee) return nullptr;
  const Entry* entry = find_if(table, [&](const Entry& candidate) {
    StringRef name = candidate.name;
    return name.consume_back("*") ? callee->getName().starts_with(name) : callee->getName() == name;
  });
  return entry == std::end(table) ? nullptr : entry;
}

// Null where a program's own function merely shares a name with the C library's.
Value* argument(CallBase& call, int position, Type::TypeID type) {
  if (position < 0 || static_cast<unsigned>(position) >= call.arg_size()) return nullptr;
  return call.getArgOperand(position)->getType()->getTypeID() == type ? call.getArgOperand(position) : nullptr;
}

// Null after a call that must stay last.
Instruction* point_after(CallBase& call) {
  auto* invoke = dyn_cast<InvokeInst>(&call);
  if (!invoke) return call.isMustTailCall() ? nullptr : call.getNextNode();
  BasicBlock* next = invoke->getNormalDest();
  if (!next->getSinglePredecessor()) next = SplitEdge(invoke->getParent(), next);
  return &*next->getFirstInsertionPt();
}

void record_object(IRBuilder<>& builder, Value* address, Value* bytes, const Site& site, Writer& writer) {
  writer.control(builder, Op::allocate, address, writer.site_number(builder, site));
  writer.keep_together(1);
  writer.control(builder, Op::operand, bytes);
}

void record_huge_pages(IRBuilder<>& builder, Value* wanted, Value* address, Value* bytes, Writer& writer) {
  writer.control(builder, Op::huge_pages,
                 builder.CreateSelect(wanted, address, Constant::getNullValue(builder.getPtrTy())));
  writer.keep_together(1);
  writer.control(builder, Op::operand, bytes);
  writer.keep_in_plain_form(2);
}

bool record_advice(CallBase& call, Writer& writer) {
  if (!call.getCalledFunction() || call.getCalledFunction()->getName() != "madvise") return false;
  Value* address = argument(call, 0, Type::PointerTyID);
  Value* bytes = argument(call, 1, Type::IntegerTyID);
  Value* advice = argument(call, 2, Type::IntegerTyID);
  if (!address || !bytes || !advice) return false;
  IRBuilder<> builder(&call);
  Value* wanted = builder.CreateICmpEQ(advice, ConstantInt::get(advice->getType(), MADV_HUGEPAGE));
  record_huge_pages(builder, wanted, address, bytes, writer);
  return true;
}

void record_allocator(CallBase& call, const Allocator& allocator, Writer& writer) {
  IRBuilder<> builder(&call);
  if (Value* freed = argument(call, allocator.freed, Type::PointerTyID))
    call_hook(builder, "__stridescope_freeing", {freed});
  Value* bytes = argument(call, allocator.size, Type::IntegerTyID);
  Value* slot = argument(call, allocator.result, Type::PointerTyID);
  if (!bytes || (!slot && !call.getType()->isPointerTy())) return;
  Site site{SiteKind::heap, place_of(call), slot ? name_of_slot(slot) : name_of_result(&call)};
  if (site.name.empty()) site.name = name_of_container(call);
  Instruction* after = point_after(call);
  if (!after) return;
  builder.SetInsertPoint(after);
  if (Value* count = argument(call, allocator.count, Type::IntegerTyID)) {
    bytes = builder.CreateMul(bytes, builder.CreateZExtOrTrunc(count, bytes->getType()));
  }
  Value* address = &call;
  if (slot) {
    address = builder.CreateSelect(builder.CreateIsNull(&call), builder.CreateLoad(builder.getPtrTy(), slot),
                                   Constant::getNullValue(builder.getPtrTy()));
  }
  call_hook(builder, "__stridescope_allocated",
            {address, builder.CreateZExtOrTrunc(bytes, builder.getInt64Ty()), writer.site_number(builder, site)});
  if (Value* flags = allocator.name.starts_with("mmap") ? argument(call, 3, Type::IntegerTyID) : nullptr) {
    record_huge_pages(builder, builder.CreateIsNotNull(builder.CreateAnd(flags, MAP_HUGETLB)), address, bytes, writer);
  }
}

void record_copy(CallBase& call, const Copier& copier, Writer& writer) {
  Value* bytes = argument(call, copier.bytes, Type::IntegerTyID);
  Value* source = argument(call, copier.read, Type::PointerTyID);
  Value* destination = argument(call, copier.written, Type::PointerTyID);
  if (!bytes || !destination) return;
  IRBuilder<> builder(&call);
  const auto* known = dyn_cast<ConstantInt>(bytes);
  std::uint32_t point = Site::kPointOfBlock;
  if (!known || known->isZero() || known->getZExtValue() > Record::kLargestSize) {
    Value* lines = builder.CreateLShr(builder.CreateZExtOrTrunc(bytes, builder.getInt64Ty()), source ? 5 : 6);
    if (!call.isMustTailCall())
      point = writer.points().add_at(builder, builder.CreateAdd(lines, builder.getInt64(1)), true);
    Value* is_long =
        builder.CreateICmpUGE(builder.CreateZExtOrTrunc(bytes, builder.getInt64Ty()), builder.getInt64(kLongLoop * 64));
    writer.control(builder, Op::range, bytes, builder.getInt32(source ? 2 : 1));
    writer.keep_together(2, is_long);
    bytes = builder.getInt32(1);
  }
  for (const auto& [pointer, writes] : {std::pair(source, false), std::pair(destination, true)}) {
    if (!pointer) continue;
    Site site{SiteKind::access, place_of(call), name_of_pointee(pointer)};
    (writes ? site.stores : site.loads) = 1;
    site.traits.copies = true;
    site.point = point;
    writer.access(builder, pointer, writer.tag(builder, site, bytes, writes));
  }
}

void record_sync(Instruction* point, Sync event, Value* object = nullptr) {
  if (!point || event == Sync::none) return;
  IRBuilder<> builder(point);
  call_hook(builder, "__stridescope_sync",
            {builder.getInt32(static_cast<std::uint32_t>(event)),
             object ? object : Constant::getNullValue(builder.getPtrTy())});
}

// libstdc++ waits on a condition variable in its own compiled code, given a unique_lock that begins with the mutex.
bool record_condition_wait(CallBase& call) {
  const Function* callee = call.getCalledFunction();
  if (!callee || !callee->getName().starts_with("_ZNSt18condition_variable4wait")) return false;
  IRBuilder<> builder(&call);
  Value* mutex = builder.CreateLoad(builder.getPtrTy(), call.getArgOperand(1));
  record_sync(&call, Sync::unlock, mutex);
  record_sync(point_after(call), Sync::lock, mutex);
  return true;
}

// Whether a call may return fresh memory, as a wrapper around malloc does.
bool may_allocate(const CallBase& call) {
  const Function* callee = call.getCalledFunction();
  if (!callee || !call.getType()->isPointerTy()) return false;
  if (callee->isDeclaration()) return !callee->onlyReadsMemory();
  return any_of(instructions(callee), [](const Instruction& instruction) {
    const auto* inner = dyn_cast<CallBase>(&instruction);
    return inner && !isa<IntrinsicInst>(inner) && (inner->getType()->isPointerTy() || look_up(kAllocators, *inner));
  });
}

void record_other_call(CallBase& call, Writer& writer) {
  const Function* callee = call.getCalledFunction();
  if (callee && is_library_function(*callee)) {
    if (const Place place = place_of(call); !place.file.empty()) {
      IRBuilder<> builder(&call);
      const Site site{SiteKind::call, place, name_of_container(call)};
      Value* number = writer.site_number(builder, site);
      builder.CreateStore(number, thread_variable(builder, "__stridescope_library_caller", number->getType()));
      writer.control(builder, Op::call_library, nullptr, number);
    }
  }
  // A region may start or end in the middle of a loop's turn.
  if (callee && (callee->getName() == "stridescope_begin" || callee->getName() == "stridescope_end")) {
    Instruction* after = point_after(call);
    if (!after) return;
    IRBuilder<> builder(after);
    writer.points().add_at(builder, builder.getInt64(1), false);
  }
  if (!may_allocate(call)) return;
  const Site site{SiteKind::heap, place_of(call), name_of_result(&call)};
  if (Instruction* after = site.name.empty() ? nullptr : point_after(call)) {
    IRBuilder<> builder(after);
    call_hook(builder, "__stridescope_returned", {&call, writer.site_number(builder, site)});
  }
}

bool touches_memory_unseen(const CallBase& call) {
  if (const auto* intrinsic = dyn_cast<IntrinsicInst>(&call)) {
    if (!intrinsic->getCalledFunction()->isTargetIntrinsic() &&
        !intrinsic->getCalledFunction()->getName().starts_with("llvm.masked")) {
      return false;
    }
  } else if (cast<InlineAsm>(call.getCalledOperand())->getAsmString().empty()) {
    return false;
  }
  return !call.doesNotAccessMemory() &&
         any_of(call.args(), [](const Use& use) { return use->getType()->isPtrOrPtrVectorTy(); });
}

bool is_parallel_body(const Function& function) {
  return any_of(function.users(), [](const User* user) {
    const auto* call = dyn_cast<CallBase>(user);
    const Synchroniser* entry = call ? look_up(kSynchronisers, *call) : nullptr;
    return entry && entry->before == Sync::parallel_start;
  });
}

bool is_task_body(const Function& function) {
  return function.arg_size() == 2 && any_of(function.users(), [](const User* user) {
           const auto* call = dyn_cast<CallBase>(user);
           return call && call->getCalledOperand()->getName() == "__kmpc_omp_task_alloc";
         });
}

// A task follows its creation. Where tasks have dependencies, it also follows those that had ended when it began.
void record_task(Function& function, ArrayRef<Instruction*> exits) {
  Instruction* entry = &*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca();
  record_sync(entry, Sync::lock, function.getArg(1));
  if (function.getParent()->getFunction("__kmpc_omp_task_with_deps")) record_sync(entry, Sync::lock);
  for (Instruction* exit : exits) record_sync(exit, Sync::unlock);
}

bool only_waits(const Loop& loop) {
  return all_of(loop.blocks(), [](const BasicBlock* block) {
    return none_of(*block,
                   [](const Instruction& some) { return isa<StoreInst, AtomicRMWInst, AtomicCmpXchgInst>(some); });
  });
}

}  // namespace

// The atomics of an innermost loop that does work are that work, and the guard of a static variable is no signal.
void record_hand_over(Instruction& instruction, const LoopInfo& loops) {
  const Loop* loop = loops.getLoopFor(instruction.getParent());
  const bool is_innermost = loop && loop->isInnermost();
  if (auto* load = dyn_cast<LoadInst>(&instruction); load && isAcquireOrStronger(load->getOrdering())) {
    Value* flag = load->getPointerOperand();
    if (!flag->getName().starts_with("_ZGV") && (!is_innermost || (loop->isLoopInvariant(flag) && only_waits(*loop))))
      record_sync(load->getNextNode(), Sync::lock, flag);
  }
  if (is_innermost) return;
  if (auto* store = dyn_cast<StoreInst>(&instruction); store && isReleaseOrStronger(store->getOrdering()))
    record_sync(store, Sync::unlock, store->getPointerOperand());
  if (auto* update = dyn_cast<AtomicRMWInst>(&instruction); update && isReleaseOrStronger(update->getOrdering()))
    record_sync(update, Sync::unlock, update->getPointerOperand());
}

void announce_call(CallBase& call, const LoopInfo& loops, Writer& writer) {
  const Function* callee = call.getCalledFunction();
  if (!isa<CallInst>(call) || call.isMustTailCall() || isa<IntrinsicInst>(call) || call.isInlineAsm() ||
      !loops.getLoopFor(call.getParent()) || call.arg_empty() || call.doesNotAccessMemory() ||
      (callee && (callee->getName().starts_with("__stridescope") || is_library_function(*callee)))) {
    return;
  }
  Site site{SiteKind::call, place_of(call)};
  if (site.place.file.empty()) return;
  site.traits.chained = is_chained_call(call, loops);
  IRBuilder<> builder(&call);
  Value* number = writer.site_number(builder, site);
  builder.CreateStore(number, thread_variable(builder, "__stridescope_caller", number->getType()));
  builder.SetInsertPoint(call.getNextNode());
  builder.CreateStore(builder.getInt32(0), thread_variable(builder, "__stridescope_caller", number->getType()));
}

void record_call(CallBase& call, Writer& writer, SiteTable& sites) {
  if (const Copier* copier = look_up(kCopiers, call)) return record_copy(call, *copier, writer);
  if (const Allocator* allocator = look_up(kAllocators, call)) return record_allocator(call, *allocator, writer);
  if (const Synchroniser* entry = look_up(kSynchronisers, call)) {
    Value* object = argument(call, entry->object, Type::PointerTyID);
    record_sync(&call, entry->before, object);
    if (entry->after != Sync::none) record_sync(point_after(call), entry->after, object);
    return;
  }
  auto* intrinsic = dyn_cast<IntrinsicInst>(&call);
  if (intrinsic && record_vector_access(*intrinsic, writer)) return;
  if (intrinsic || call.isInlineAsm()) {
    if (touches_memory_unseen(call))
      sites.add_unseen(intrinsic ? call.getCalledFunction()->getName() : "inline assembly");
    return;
  }
  if (!record_condition_wait(call) && !record_advice(call, writer)) record_other_call(call, writer);
}

void record_frame(Function& function, ArrayRef<Instruction*> instructions, Writer& writer) {
  Instruction* entry = &*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca();
  SmallVector<Instruction*> exits;
  for (Instruction* instruction : instructions) {
    if (isa<ReturnInst>(instruction) && !instruction->getParent()->getTerminatingMustTailCall())
      exits.push_back(instruction);
  }

  for (Instruction* instruction : instructions) {
    auto* local = dyn_cast<AllocaInst>(instruction);
    if (!local) continue;
    const std::uint64_t unit = function.getDataLayout().getTypeAllocSize(local->getAllocatedType()).getKnownMinValue();
    if (!local->isArrayAllocation() && unit < kSmallestLocal) continue;
    const std::optional<Site> site = describe(*local);
    if (!site) continue;
    // Variables whose lifetimes do not overlap may share their place in the frame.
    SmallVector<Instruction*> births;
    for (User* user : local->users()) {
      auto* marker = dyn_cast<IntrinsicInst>(user);
      if (marker && marker->getIntrinsicID() == Intrinsic::lifetime_start) births.push_back(marker->getNextNode());
    }
    if (births.empty())
      births.push_back(local->isStaticAlloca() && local->comesBefore(entry) ? entry : local->getNextNode());
    const bool lasts = local->isArrayAllocation() || unit >= kSmallestLastingLocal;
    for (Instruction* birth : births) {
      IRBuilder<> builder(birth);
      Value* count = builder.CreateZExtOrTrunc(local->getArraySize(), builder.getInt64Ty());
      record_object(builder, local, builder.CreateMul(count, builder.getInt64(unit)), *site, writer);
      if (lasts) writer.keep_in_plain_form(2);
    }
    for (Instruction* exit : local->isStaticAlloca() ? exits : SmallVector<Instruction*>()) {
      IRBuilder<> builder(exit);
      writer.control(builder, Op::free, local);
      if (lasts) writer.keep_in_plain_form(1);
    }
  }

  if (writer.has_sites_by_caller()) {
    IRBuilder<> builder(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    Type* word = builder.getInt32Ty();
    writer.control(builder, Op::call, nullptr,
                   builder.CreateLoad(word, thread_variable(builder, "__stridescope_caller", word)));
  }

  if (is_task_body(function)) return record_task(function, exits);
  if (!is_parallel_body(function)) return;
  record_sync(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca(), Sync::parallel_enter);
  for (Instruction* exit : exits) record_sync(exit, Sync::parallel_leave);
}

}  // namespace stridescope::cpu
