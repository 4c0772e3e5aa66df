#include <gmock/gmock.h>

#include <random>

#include "advice/advise.hpp"
#include "advice/replayed.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace stridescope::advice {
namespace {

using profile::Finding;
using profile::Metric;
using profile::Severity;
using testing::ElementsAre;
using testing::HasSubstr;

// One kernel of 1000 ns, with a rule that returns whatever the test has found.
class Frame : public testing::Test {
 protected:
  Frame() {
    found_.clear();
    profile_.kernels = {{.symbol = "k"}};
    profile_.kernels[0].metrics.set(Metric::duration_ns, 1000);
  }

  static void find(const std::string& array, double estimate, Severity severity = Severity::warning) {
    found_.push_back(
        {Rule::bank_conflict, severity, "k", {"k.cu", 1}, array, estimate, "message", {}, {.text = "change it."}});
  }

  void replay(const std::vector<std::string>& arrays, double after) {
    profile_.trials.push_back(
        {.symbol = "k", .checked = {Metric::duration_ns, 1000, after}, .limit_after = profile::Limit::dram});
    for (const std::string& array : arrays)
      profile_.trials.back().changes.push_back({.rule = Rule::bank_conflict, .array = array});
  }

  // The arrays of the findings, in their order.
  std::vector<std::string> ranked() {
    const RuleDefinition rules[] = {{Rule::bank_conflict, "", [](const Context&) { return found_; }}};
    advise(profile_, rules);
    std::vector<std::string> arrays;
    for (const Finding& finding : profile_.findings) arrays.push_back(finding.array);
    return arrays;
  }

  static inline Findings found_;
  profile::Profile profile_;
};

TEST_F(Frame, RanksErrorsFirstAndThenByWhatTheReplaySaves) {
  find("looks bad", 0.9);
  find("is bad", 0.1);
  find("wrong", 0, Severity::error);
  replay({"looks bad"}, 900);
  replay({"is bad"}, 700);
  replay({"is bad"}, 400);
  EXPECT_THAT(ranked(), ElementsAre("wrong", "is bad", "looks bad"));
  EXPECT_DOUBLE_EQ(profile_.findings[1].cost_share, 0.6);
  EXPECT_EQ(profile_.findings[1].fix.replay, "Replayed: 1 us -> 400 ns (2.5x faster), then limited by DRAM bandwidth.");
  EXPECT_THAT(profile_.verdict, HasSubstr("1 error and 2 warnings"));
}

TEST_F(Frame, WithdrawsAFixThatDoesNotGain) {
  find("a", 0.9);
  replay({"a"}, 1100);
  ranked();
  const Finding& finding = profile_.findings.at(0);
  EXPECT_EQ(finding.severity, Severity::note);
  EXPECT_EQ(finding.fix.text, "");
  EXPECT_FALSE(finding.fix.checked);
  EXPECT_THAT(profile_.verdict, HasSubstr("Nothing is worth fixing"));
}

TEST_F(Frame, WarnsThatACleanVerdictIsForDataThatStayedInL2) {
  profile_.kernels[0].metrics.set(Metric::l2_read_sectors, 1000);
  ranked();
  EXPECT_THAT(profile_.verdict, HasSubstr("hit L2"));
  profile_.kernels[0].metrics.set(Metric::dram_read_bytes, 32000);
  ranked();
  EXPECT_EQ(profile_.verdict, "Nothing is worth fixing at these sizes.");
}

TEST(Verdict, NamesTheCacheThatHeldAllOfACpuProgramsData) {
  profile::Profile profile{.cpu = profile::Cpu{}};
  profile.cpu->metrics.set(Metric::loads, 1);
  profile.cpu->facts = {.cache_bytes = {32768, 262144}, .touched_bytes = 65536};
  EXPECT_THAT(verdict(profile), HasSubstr("The data (64 KiB) fits in L2"));
  profile.cpu->facts.touched_bytes = 1e6;
  EXPECT_EQ(verdict(profile), "Nothing is worth fixing at these sizes.");
}

TEST_F(Frame, AddsUpManySmallFixes) {
  profile_.findings.assign(100, {.severity = profile::Severity::note, .cost_share = 0.004, .fix = {.text = "Pad."}});
  EXPECT_THAT(verdict(profile_), HasSubstr("add up to 40%"));
}

TEST_F(Frame, SaysWhenAdviceWasNotReplayed) {
  find("a", 0.5);
  find("cold", 0.001);
  ranked();
  EXPECT_THAT(profile_.findings[0].fix.replay, HasSubstr("could not be replayed"));
  EXPECT_EQ(profile_.findings[0].severity, Severity::warning);
  EXPECT_EQ(profile_.findings[1].severity, Severity::note);
}

TEST_F(Frame, KeepsFixesThatOnlyPayTogether) {
  find("table", 0.5);
  find("other", 0.01);
  find("stores", 0.5);
  replay({"table"}, 995);
  replay({"stores"}, 700);
  replay({"table", "stores"}, 60);
  EXPECT_THAT(ranked(), ElementsAre("stores", "table", "other"));
  ASSERT_EQ(profile_.combined_fixes.size(), 1);
  EXPECT_THAT(profile_.combined_fixes[0].findings, ElementsAre(0, 1));
  EXPECT_EQ(profile_.findings[1].severity, Severity::warning);
  EXPECT_EQ(profile_.findings[1].fix.checked->after, 995);
  EXPECT_TRUE(need_each_other(profile_.combined_fixes[0], profile_.findings));
  EXPECT_NEAR(profile_.findings[0].cost_share + profile_.findings[1].cost_share, 0.94, 1e-9);
}

TEST_F(Frame, DoesNotCombineFixesWhenOneDoesItAll) {
  find("a", 0.5);
  find("b", 0.5);
  replay({"a"}, 300);
  replay({"b"}, 1000);
  replay({"a", "b"}, 299);
  ranked();
  EXPECT_TRUE(profile_.combined_fixes.empty());
  EXPECT_EQ(profile_.findings[1].severity, Severity::note);
}

TEST_F(Frame, DoesNotCallIndependentFixesBothNeeded) {
  find("a", 0.4);
  find("b", 0.3);
  replay({"a"}, 600);
  replay({"b"}, 700);
  replay({"a", "b"}, 300);
  ranked();
  EXPECT_FALSE(need_each_other(profile_.combined_fixes.at(0), profile_.findings));
}

TEST_F(Frame, SharesOneChangeAmongTheFindingsThatItCures) {
  find("a", 0.399);
  find("c", 0.001);
  replay({""}, 200);
  ranked();
  EXPECT_DOUBLE_EQ(profile_.findings[0].cost_share, 0.798);
  EXPECT_EQ(profile_.findings[1].severity, Severity::warning);
  EXPECT_EQ(profile_.findings[1].fix.checked->after, 200);
  EXPECT_TRUE(profile_.combined_fixes.empty());
}

TEST(Patch, IsLeftOutOrNarrowedWhereGitWouldNotTakeIt) {
  const auto patch_of = [](const std::string& source) {
    const profile::Profile profile{.sources = {{"k.cu", source}}};
    return Context(profile).patch({{{"k.cu", 3}, "new"}});
  };
  EXPECT_EQ(patch_of("a\rb\rc\rd\r"), "");
  EXPECT_EQ(patch_of("a\n// na\xefve\nc\nd\n"), "");
  EXPECT_THAT(patch_of("// na\xefve\nb\nc\nd\n"), testing::EndsWith("@@ -2,3 +2,3 @@\n b\n-c\n+new\n d\n"));
}

TEST(Patch, IsTakenByGitWhateverTheFileLooksLike) {
  std::mt19937 random(5);
  for (int round = 0; round < 48; ++round) {
    const TemporaryFolder folder;
    const std::string name = std::array{"k.cu", "my größe.cu", "a\"b.cu"}[round % 3],
                      ending = round & 1 ? "\r\n" : "\n";
    const std::string path = folder.path() / name;
    std::string before = round & 2 ? "\xef\xbb\xbf" : "", after = before;
    std::vector<Edit> edits;
    const int lines = 2 + static_cast<int>(random() % 30);
    for (int line = 1; line <= lines; ++line) {
      const std::string old = std::to_string(line), end = line == lines && (round & 4) ? "" : ending;
      const bool edited = random() % 6 == 0 || (line == lines && edits.empty());
      if (edited) edits.push_back({{path, line}, random() % 2 ? "new " + old : "two\nlines"});
      before += old + end;
      after += (edited ? replace_all(edits.back().text, "\n", ending) : old) + end;
    }
    write_file(path, before);
    const profile::Profile profile{.run = {.folder = folder.path()}, .sources = {{path, before}}};
    const std::string patch = Context(profile).patch(edits);
    const process::Output applied = process::run({{"git", "apply"}, {}, folder.path()}, patch);
    ASSERT_EQ(applied.status, 0) << patch << applied.err;
    ASSERT_EQ(read_file(path), after) << patch;
  }
}

}  // namespace
}  // namespace stridescope::advice
