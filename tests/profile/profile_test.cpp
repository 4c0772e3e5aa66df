#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "profile/binary.hpp"
#include "profile/json.hpp"
#include "profile/merge.hpp"
#include "profile/recorder.hpp"
#include "profile/run_options.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace stridescope::profile {
namespace {

using testing::HasSubstr;

std::string sample_text() { return read_file("tests/report/sample.json"); }

Profile launch(const std::string& symbol, int line, double time) {
  Metrics metrics;
  metrics.set(Metric::duration_ns, time);
  metrics.set(Metric::registers, time);
  const Kernel kernel{
      .symbol = symbol,
      .launches = 1,
      .metrics = metrics,
      .lines = {{.where = {"k.cu", line}, .array = "a", .metrics = metrics, .example = AccessExample{.width = time}}},
      .grid = {static_cast<std::uint32_t>(time)},
      .facts = {.launch_ns = time}};
  return {.kernels = {kernel}, .launches = {{.symbol = symbol, .metrics = metrics}}};
}

Profile merged(const std::vector<Profile>& parts) {
  Merger merger;
  for (const Profile& part : parts) merger.add(part);
  return merger.total();
}

TEST(Json, WritesTheDesignedNamesAndIntegersAsIntegers) {
  const std::string json = to_json(launch("k", 3, 2000));
  EXPECT_THAT(json, testing::StartsWith(R"({"format":1,"layout":2,"devices":{"gpu":null,"cpu":null},"complete":true)"));
  EXPECT_THAT(
      json,
      HasSubstr(
          R"("launches":[{"symbol":"k","grid":[1,1,1],"block":[1,1,1],"metrics":{"registers":2000,"duration_ns":2000}}])"));
  EXPECT_THAT(json, testing::Not(HasSubstr("\"cpu\":{")));
}

TEST(Json, AndTheRecordsKeepEveryField) {
  const Profile sample = from_json(sample_text());
  EXPECT_EQ(sample.kernels.at(0).metrics[Metric::global_sectors], 9007199254740);
  EXPECT_EQ(sample.cpu->ranges.at(Metric::l1d_misses).high, 265e6);
  EXPECT_EQ(to_json(from_json(to_json(sample))), to_json(sample));

  std::string bytes;
  append_binary(bytes, sample);
  std::string_view rest = bytes;
  EXPECT_EQ(to_json(take_binary(rest)), to_json(sample));
}

TEST(Json, TakesAByteOrderMarkAndCrlf) {
  EXPECT_EQ(to_json(from_json("\xef\xbb\xbf" + replace_all(sample_text(), "\n", "\r\n"))),
            to_json(from_json(sample_text())));
}

TEST(Json, RefusesWithTheCause) {
  const auto refusal = [](const std::string& text) { return error_of([&] { from_json(text); }); };
  const std::string text = to_json(from_json(sample_text()));
  for (std::size_t size = 1; size < text.size() - 1; size += 37)
    EXPECT_THAT(refusal(text.substr(0, size)), HasSubstr("truncated")) << size;
  EXPECT_THAT(refusal(R"({"format": 1,})"), HasSubstr("invalid JSON at byte 14"));
  EXPECT_THAT(refusal(" \n"), HasSubstr("empty"));
  EXPECT_THAT(refusal("\x7f"
                      "ELF"),
              HasSubstr("not a stridescope profile"));
  EXPECT_THAT(refusal(R"({"traceEvents": []})"), HasSubstr("not a stridescope profile"));
  EXPECT_THAT(refusal(R"({"format": 2})"), HasSubstr("format 2, which is newer"));
  EXPECT_THAT(refusal(replace_all(text, "\"launches\":1", "\"launches\":-1")),
              HasSubstr(".kernels[0].launches should be a whole number"));
  EXPECT_THAT(refusal(replace_all(text, "[1,3]", "[1,30]")), HasSubstr("a finding that is not there"));
  EXPECT_THAT(
      refusal(R"({"format":1,"devices":{},"kernels":)" + std::string(100'000, '[') + std::string(100'000, ']') + "}"),
      HasSubstr(".kernels[0] should be an object"));
}

TEST(Merge, AgreesWithPlainSumsHoweverThePartsAreGrouped) {
  std::mt19937 random(7);
  std::map<std::pair<std::string, int>, std::pair<double, double>> sum_and_peak;
  std::vector<Profile> all, groups, group;
  for (int i = 0; i < 500; ++i) {
    const std::string symbol(1, static_cast<char>('a' + random() % 3));
    const int line = static_cast<int>(random() % 4);
    const auto time = static_cast<double>(1 + random() % 100'000);
    auto& [sum, peak] = sum_and_peak[{symbol, line}];
    sum += time;
    peak = std::max(peak, time);
    all.push_back(launch(symbol, line, time));
    group.push_back(all.back());
    if (random() % 20 == 0 || i == 499) groups.push_back(merged(std::exchange(group, {})));
  }
  const Profile total = merged(groups);
  EXPECT_EQ(to_json(total), to_json(merged(all)));
  for (const Kernel& kernel : total.kernels) {
    EXPECT_EQ(kernel.grid.x, kernel.metrics[Metric::registers]) << "the shape of the longest launch";
    for (const Line& line : kernel.lines) {
      EXPECT_EQ(std::pair(line.metrics[Metric::duration_ns], line.example->width),
                sum_and_peak.at({kernel.symbol, line.where.line}));
    }
  }
}

TEST(Merge, AddsFaultsTrialsAndRanges) {
  const Profile sample = from_json(sample_text());
  Profile other = sample;
  other.cpu->ranges.clear();
  other.faults.push_back({.details = Race{}, .where = {"elsewhere.cu", 1}});
  const Profile total = merged({sample, other});
  ASSERT_EQ(total.faults.size(), 2);
  EXPECT_EQ(total.faults[0].count, 62);
  ASSERT_EQ(total.trials.size(), 1);
  EXPECT_EQ(total.trials[0].checked.after, 2 * 1520000);
  EXPECT_EQ(total.cpu->ranges.at(Metric::l1d_misses).low, 168e6 + 193e6);
  EXPECT_EQ(total.notes, sample.notes);
}

TEST(Merge, RefusesAnotherDevice) {
  EXPECT_THAT(error_of([] { merged({{.gpu_device = "h100"}, {.gpu_device = "t4"}}); }), HasSubstr("h100 and for t4"));
}

TEST(Recorder, StaysSmallOverManyLaunches) {
  const TemporaryFolder folder;
  Recorder recorder(folder.path());
  const Profile part = launch("k", 3, 10);
  for (int i = 0; i < 100'000; ++i) recorder.add(part);
  const Profile profile = read_records(folder.path()).at(0);
  EXPECT_EQ(profile.kernels.at(0).launches, 100'000);
  EXPECT_EQ(profile.kernels[0].lines.at(0).metrics[Metric::duration_ns], 1e6);
  EXPECT_EQ(profile.launches.size(), kListedLaunches);
  EXPECT_TRUE(profile.complete);
  EXPECT_LT(std::filesystem::directory_iterator(folder.path())->file_size(), 2 << 20);
}

TEST(Recorder, CountsEqualPartsAsIfEachWereMerged) {
  const TemporaryFolder folder;
  Recorder recorder(folder.path());
  Merger plain;
  std::mt19937 random(1);
  for (int i = 0; i < 20'000; ++i) {
    // The rare ones fill the file several times.
    const Profile part = launch(random() % 2 == 0 ? "k" : "other", 3, random() % 4 == 0 ? i : random() % 3);
    recorder.add(part);
    plain.add(part);
  }
  EXPECT_EQ(to_json(read_records(folder.path()).at(0)), to_json(plain.total()));
}

TEST(Recorder, GivesAForkedChildARecordThatOutlivesAKill) {
  const TemporaryFolder folder;
  Recorder recorder(folder.path());
  recorder.add(launch("parent", 1, 10));
  const pid_t child = fork();
  if (child == 0) {
    recorder.add(launch("child", 1, 10));
    recorder.set_busy(true, "spin");
    raise(SIGKILL);
  }
  waitpid(child, nullptr, 0);
  const std::vector<Profile> records = read_records(folder.path());
  ASSERT_EQ(records.size(), 2);
  EXPECT_TRUE(records[0].complete);
  EXPECT_FALSE(records[1].complete);
  EXPECT_EQ(records[1].notes.at(0), "A launch of spin was still running, and is not counted.");
  EXPECT_EQ(records[0].kernels.size(), 1);
  EXPECT_EQ(records[1].kernels.at(0).symbol, "child");
}

TEST(Recorder, ReadsAScribbledRecordAsFarAsItCan) {
  const TemporaryFolder folder;
  Recorder(folder.path()).add(from_json(sample_text()));
  const std::filesystem::path path = *std::filesystem::directory_iterator(folder.path());
  const std::string whole = read_file(path).substr(0, 8192);
  std::mt19937 random(3);
  int damaged = 0;
  for (int round = 0; round < 300; ++round) {
    std::string bytes = whole;
    for (int i = 0; i < 3; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    write_file(path, bytes);
    const Profile profile = read_records(folder.path()).at(0);
    damaged += !profile.complete;
    EXPECT_THAT(to_json(profile), HasSubstr("\"kernels\""));
  }
  EXPECT_GT(damaged, 0);
}

TEST(RunOptions, TravelThroughTheEnvironment) {
  const RunOptions options{
      .folder = "/a b", .cold = true, .replay = false, .threads = 7, .kernels = {"a, b", "c"}, .launch_count = 0};
  for (const auto& [name, value] : options.to_environment()) setenv(name.c_str(), value.c_str(), 1);
  EXPECT_EQ(RunOptions::from_environment()->to_environment(), options.to_environment());
  EXPECT_EQ(RunOptions::from_environment()->kernels, options.kernels);
  unsetenv(kFolderVariable);
  EXPECT_FALSE(RunOptions::from_environment());
}

}  // namespace
}  // namespace stridescope::profile
