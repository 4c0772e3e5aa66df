// stridescope-parser: reads a ParserJob on stdin, and writes the unit's Facts on stdout. It is a process of its own so
// that the command starts without loading clang, and outlives a crash of the parser.
#include <cstdio>

#include "source/parser/functions.hpp"
#include "source/parser/layouts.hpp"
#include "source/wire.hpp"
#include "support/files.hpp"

namespace stridescope::source::parser {
namespace {

CXTranslationUnit parse(const ParserJob& job) {
  std::vector<const char*> flags;
  for (const std::string& flag : job.unit.flags) flags.push_back(flag.c_str());
  std::vector<CXUnsavedFile> texts;
  for (const auto& [path, text] : job.unit.texts) texts.push_back({path.c_str(), text.data(), text.size()});
  const unsigned options =
      CXTranslationUnit_KeepGoing |
      (job.precompiled_file.empty() ? 0 : CXTranslationUnit_Incomplete | CXTranslationUnit_ForSerialization);
  CXTranslationUnit unit = clang_parseTranslationUnit(clang_createIndex(1, 0), job.unit.file.c_str(), flags.data(),
                                                      static_cast<int>(flags.size()), texts.data(),
                                                      static_cast<unsigned>(texts.size()), options);
  if (unit == nullptr) throw Error("clang cannot read {}", job.unit.file);
  return unit;
}

// nvcc has intrinsics and overloads that clang's headers lack. clang keeps such a call and its arguments in the tree.
bool lacks_intrinsic(CXDiagnostic error) {
  constexpr std::string_view kUndeclared = "use of undeclared identifier '";
  const std::string message = text_of(clang_getDiagnosticSpelling(error));
  if (message.starts_with("no matching function for call to") || message.starts_with("call to '")) return true;
  const std::string name = message.starts_with(kUndeclared) ? message.substr(kUndeclared.size()) : "";
  return name.starts_with("atomic") || (name.starts_with("__") && name[2] >= 'a' && name[2] <= 'z');
}

class Walk {
 public:
  Walk(CXTranslationUnit unit, const ParserJob& job) : files_(unit, job.follows_lines, facts_.files) {
    files_.number(job.unit.file);
    const auto add_header = [](CXFile header, CXSourceLocation* /*stack*/, unsigned /*depth*/, CXClientData headers) {
      static_cast<std::vector<CXFile>*>(headers)->push_back(header);
    };
    std::vector<CXFile> headers;
    clang_getInclusions(unit, add_header, &headers);
    for (CXFile header : headers) {
      if (const CXSourceLocation start = clang_getLocationForOffset(unit, header, 0); files_.is_users(start))
        files_.place(start);
    }
    path_ = {clang_getTranslationUnitCursor(unit)};
    for (const CXCursor cursor : children_of(path_.front())) {
      if (files_.is_users(cursor)) visit(cursor);
    }
    layouts_.finish();
    for (unsigned i = 0; i < clang_getNumDiagnostics(unit); ++i) add(clang_getDiagnostic(unit, i));
  }

  const Facts& facts() const { return facts_; }

 private:
  void visit(CXCursor cursor) {
    // A struct that is defined in a declaration is met twice.
    if (clang_isDeclaration(cursor.kind) != 0 && !seen_.try_emplace(cursor).second) return;
    path_.push_back(cursor);
    functions_.enter(path_);
    layouts_.enter(path_);
    for (const CXCursor child : children_of(cursor)) visit(child);
    layouts_.leave(cursor);
    functions_.leave(path_);
    path_.pop_back();
  }

  void add(CXDiagnostic diagnostic) {
    const CXSourceLocation location = clang_getDiagnosticLocation(diagnostic);
    if (!files_.is_users(location)) return;
    if (clang_getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error && !lacks_intrinsic(diagnostic))
      facts_.errors.push_back(files_.place(location));
    facts_.warnings +=
        text_of(clang_formatDiagnostic(diagnostic, CXDiagnostic_DisplaySourceLocation | CXDiagnostic_DisplayColumn)) +
        '\n';
  }

  Facts facts_;
  Files files_;
  Functions functions_{files_, facts_};
  Layouts layouts_{files_, facts_};
  Cursors path_;
  CursorMap<bool> seen_;
};

}  // namespace
}  // namespace stridescope::source::parser

int main() {
  using namespace stridescope;
  try {
    const auto job = source::wire::decode<source::ParserJob>(read_file("/dev/stdin"));
    CXTranslationUnit unit = source::parser::parse(job);
    if (!job.precompiled_file.empty()) return clang_saveTranslationUnit(unit, job.precompiled_file.c_str(), 0);
    const std::string bytes = source::wire::encode(source::parser::Walk(unit, job).facts());
    return std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return kFailureStatus;
  }
}
