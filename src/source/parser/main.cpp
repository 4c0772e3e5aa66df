// stridescope-parser: reads a ParserJob on stdin, and writes the unit's Facts on stdout. It is a process of its own so
// that the command starts without loading clang, and outlives a crash of the parser.
#include <cstdio>
#include <filesystem>
#include <map>
#include <optional>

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

// nvcc accepts a __shared__ object with a constructor, such as cuda::barrier. For clang it is an error, after which it
// no longer follows values. Gives the job with that word blanked out, if there is such an object.
std::optional<ParserJob> without_constructed_shared(CXTranslationUnit unit, ParserJob job) {
  constexpr std::string_view kWord = "__shared__";
  std::map<std::string, std::string> changed;
  for (unsigned i = 0; i < clang_getNumDiagnostics(unit); ++i) {
    CXDiagnostic error = clang_getDiagnostic(unit, i);
    if (text_of(clang_getDiagnosticSpelling(error)) != "initialization is not supported for __shared__ variables")
      continue;
    CXFile file = nullptr;
    unsigned offset = 0;
    std::size_t size = 0;
    clang_getFileLocation(clang_getDiagnosticLocation(error), &file, nullptr, nullptr, &offset);
    const char* const contents = clang_getFileContents(unit, file, &size);
    if (contents == nullptr) continue;
    std::string& text = changed.try_emplace(text_of(clang_getFileName(file)), contents, size).first->second;
    const std::size_t word = text.rfind(kWord, offset);
    if (word != text.npos && text.find(';', word) > offset) text.replace(word, kWord.size(), kWord.size(), ' ');
  }
  if (changed.empty()) return std::nullopt;
  for (auto& [path, text] : changed)
    job.unit.texts[std::filesystem::absolute(path).lexically_normal()] = std::move(text);
  return job;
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
    source::Facts facts = source::parser::Walk(unit, job).facts();
    if (const auto eased = source::parser::without_constructed_shared(unit, job))
      facts.warnings = source::parser::Walk(source::parser::parse(*eased), *eased).facts().warnings;
    const std::string bytes = source::wire::encode(facts);
    return std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return kFailureStatus;
  }
}
