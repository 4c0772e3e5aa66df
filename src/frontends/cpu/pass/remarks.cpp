#include "frontends/cpu/pass/remarks.hpp"

#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/DiagnosticInfo.h>

#include <map>

namespace stridescope::cpu {
namespace {

using namespace llvm;

constexpr StringLiteral kVectorizer = "loop-vectorize";

// By function, line and column, since blocks do not outlive the passes that follow.
using LoopKey = std::tuple<const Function*, unsigned, unsigned>;
thread_local std::map<LoopKey, VectorRemark> vector_remarks;

Obstacle obstacle_of(const DiagnosticInfoIROptimization& remark) {
  if (remark.getKind() == DK_OptimizationRemarkAnalysisFPCommute) return Obstacle::float_order;
  if (remark.getKind() == DK_OptimizationRemarkAnalysisAliasing) return Obstacle::aliasing;
  // This remark has two texts under one name, and only one of them has a cure.
  const bool sets_errno =
      remark.getRemarkName() == "CantVectorizeLibcall" && StringRef(remark.getMsg()).contains("-fno-math-errno");
  return sets_errno ? Obstacle::math_errno : Obstacle::other;
}

class Listener : public DiagnosticHandler {
 public:
  explicit Listener(std::unique_ptr<DiagnosticHandler> compiler) : compiler_(std::move(compiler)) {}

  // The reasons come first, at the instructions that they concern, and then a missed remark at the loop.
  bool handleDiagnostics(const DiagnosticInfo& diagnostic) override {
    const auto* remark = dyn_cast<DiagnosticInfoIROptimization>(&diagnostic);
    const bool is_missed = diagnostic.getKind() == DK_OptimizationRemarkMissed;
    if (remark && remark->getPassName() == kVectorizer && !remark->isPassed()) {
      StringRef words = text_ = remark->getMsg();
      words.consume_front("loop not vectorized: ");
      const bool is_verdict = is_missed && remark->getRemarkName() == "MissedDetails";
      const Obstacle obstacle = obstacle_of(*remark);
      // An obstacle without a cure outweighs one that has one.
      if (!is_verdict &&
          (pending_.reason.empty() || (obstacle == Obstacle::other && pending_.obstacle == Obstacle::float_order)))
        pending_ = {obstacle, words.take_until([](char c) { return c == '\n' || c == ';'; }).str()};
      if (is_missed && !pending_.reason.empty()) {
        const DiagnosticLocation& place = remark->getLocation();
        vector_remarks.try_emplace({&remark->getFunction(), place.getLine(), place.getColumn()}, pending_);
      }
      if (is_missed) pending_ = {};
    } else if (remark && remark->getPassName() == kVectorizer) {
      pending_ = {};
    }
    HasErrors |= diagnostic.getSeverity() == DS_Error;
    return compiler_->handleDiagnostics(diagnostic);
  }

  bool isAnalysisRemarkEnabled(StringRef pass) const override {
    return pass == kVectorizer || compiler_->isAnalysisRemarkEnabled(pass);
  }
  bool isMissedOptRemarkEnabled(StringRef pass) const override {
    return pass == kVectorizer || compiler_->isMissedOptRemarkEnabled(pass);
  }
  bool isPassedOptRemarkEnabled(StringRef pass) const override {
    return pass == kVectorizer || compiler_->isPassedOptRemarkEnabled(pass);
  }
  bool isAnyRemarkEnabled() const override { return true; }

 private:
  std::unique_ptr<DiagnosticHandler> compiler_;
  VectorRemark pending_;
  std::string text_;
};

}  // namespace

void listen_to_vectorizer(LLVMContext& context) {
  vector_remarks.clear();
  context.setDiagnosticHandler(std::make_unique<Listener>(context.getDiagnosticHandler()));
}

VectorRemark remark_on(const Loop& loop) {
  if (loop.getHeader()->getParent()->hasOptNone()) return {Obstacle::not_attempted, "optimisation is off"};
  const DebugLoc start = loop.getStartLoc();
  if (!start) return {};
  const auto found = vector_remarks.find({loop.getHeader()->getParent(), start.getLine(), start.getCol()});
  return found == vector_remarks.end() ? VectorRemark() : found->second;
}

}  // namespace stridescope::cpu
