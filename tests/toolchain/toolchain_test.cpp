#include <gmock/gmock.h>

#include <chrono>
#include <thread>

#include "support/elf.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "toolchain/cache.hpp"
#include "toolchain/nvidia/machine_code.hpp"
#include "toolchain/sources.hpp"

namespace stridescope::toolchain {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(MachineCode, OtherKernelsAreEmptiedAndLinesStayInPlace) {
  const std::string kept = ".extern .entry k2();\n.func f() { ret; }\n.entry k(.param .u32 p)\n{\ncall f;\n}\n";
  EXPECT_EQ(without_other_kernels(".entry k1()\n{\n{ // }\ntrap;\n}\n}\n" + kept, "k"),
            ".entry k1()\n{ ret;\n\n\n\n}\n" + kept);
}

TEST(Process, CarriesLargeStreamsTheEnvironmentAndTheStatus) {
  const std::string input(1 << 20, 'x');
  const process::Output output =
      process::run({{"sh", "-c", "cat; echo \"$WORD $PWD\" >&2; exit 3"}, {{"WORD", "a $b"}}, "/usr"}, input);
  EXPECT_EQ(output.status, 3);
  EXPECT_EQ(output.out, input);
  EXPECT_EQ(output.err, "a $b /usr\n");
  EXPECT_EQ(process::run({{"sh", "-c", "kill -9 $$"}}).status, 137);
  EXPECT_THAT(error_of([] { process::run({{"no-such-tool"}}); }), HasSubstr("cannot run no-such-tool"));
  EXPECT_THAT(error_of([] { process::run_checked({{"sh", "-c", "echo why >&2; false"}}); }), HasSubstr("why"));
}

class Cache : public testing::Test {
 protected:
  Cache() { setenv("STRIDESCOPE_CACHE", (folder_.path() / "cache").c_str(), 1); }

  fs::path file_of(const CacheKey& key) const { return cache_folder() / (key.name() + ".entry"); }

  TemporaryFolder folder_;
};

TEST_F(Cache, KeysTellPartsApart) {
  EXPECT_NE(CacheKey("k").add("ab").add("c").name(), CacheKey("k").add("a").add("bc").name());
  EXPECT_NE(CacheKey("k").add("").name(), CacheKey("k").name());
}

TEST_F(Cache, MakesADamagedEntryAgain) {
  const CacheKey key("k");
  EXPECT_EQ(cached_text(key, [] { return "first"; }), "first");
  EXPECT_EQ(cached_text(key, [] { return "second"; }), "first");
  write_file(file_of(key), "x" + read_file(file_of(key)));
  EXPECT_EQ(cached_text(key, [] { return "third"; }), "third");
}

TEST_F(Cache, NeverShowsHalfAnEntry) {
  const std::string whole(200'000, 'w');
  const auto use = [&] {
    for (int i = 0; i < 30; ++i) {
      EXPECT_EQ(cached_text(CacheKey("k"), [&] { return whole; }).size(), whole.size());
      if (i % 3 == 0) trim_cache(0);
    }
  };
  const std::jthread first(use), second(use), third(use);
}

TEST_F(Cache, FollowsTheContentOfHeaders) {
  const fs::path header = folder_.path() / "a.h";
  int compilations = 0;
  const auto compile = [&](const std::string& text) {
    write_file(header, text);
    return cached_compilation(CacheKey("k"), [&] {
      ++compilations;
      return Compiled{read_file(header), {{header}}};
    });
  };
  for (const char* text : {"1", "1", "2", "1"}) EXPECT_EQ(compile(text), text);
  EXPECT_EQ(compilations, 2);
}

TEST_F(Cache, IsPrivateWhateverFolderIsNamed) {
  const auto others = fs::perms::group_all | fs::perms::others_all;
  const auto is_private = [&](const fs::path& path) {
    return (fs::status(path).permissions() & others) == fs::perms::none;
  };
  const fs::path named = folder_.path() / "cache";
  EXPECT_EQ(cache_folder(), named);
  EXPECT_TRUE(is_private(named));

  fs::permissions(named, fs::perms::all);
  EXPECT_EQ(cache_folder(), named);
  EXPECT_TRUE(is_private(named));

  write_file(named / "notes.txt", "");
  fs::permissions(named, fs::perms::all);
  EXPECT_EQ(cache_folder().parent_path(), named);
  EXPECT_TRUE(is_private(cache_folder()));
  EXPECT_FALSE(is_private(named)) << "a folder with other files is left as it is";
}

TEST_F(Cache, DropsWhatWasUsedLongestAgoAndNothingElse) {
  const CacheKey used("used"), unused("unused");
  for (const CacheKey& key : {used, unused}) store_cached(key, std::string(1000, 'x'));
  fs::last_write_time(file_of(used), fs::last_write_time(file_of(used)) - 2h);
  fs::last_write_time(file_of(unused), fs::last_write_time(file_of(unused)) - 1h);
  write_file(cache_folder() / "notes.txt", std::string(5000, 'x'));
  load_cached(used);
  trim_cache(1500);
  EXPECT_TRUE(load_cached(used));
  EXPECT_FALSE(load_cached(unused));
  EXPECT_TRUE(fs::exists(cache_folder() / "notes.txt"));
}

TEST(Sources, AreToldFromFlagsAndLibraries) {
  const Sources sources(
      {"a.c", "-include", "b.c", "-o", "out", "-lOpenCL", "x.o", "-Xlinker", "-O1", "B.CPP", "-DF=f.c"});
  EXPECT_THAT(sources.files, ElementsAre("a.c", "B.CPP"));
  EXPECT_THAT(sources.flags, ElementsAre("-include", "b.c", "-Xlinker", "-O1", "-DF=f.c"));
  EXPECT_THAT(sources.libraries, ElementsAre("-lOpenCL", "x.o"));
  EXPECT_EQ(sources.kind, ProgramKind::opencl);
  EXPECT_FALSE(sources.has_flag({"-O"}));
  EXPECT_EQ(Sources({"a.cpp", "-x", "cu"}).kind, ProgramKind::cuda);
  EXPECT_EQ(Sources({"a.cpp"}).kind, ProgramKind::cpu);
}

TEST(Sources, GetTheArchitectureThatTheDeviceWouldRun) {
  const auto chosen = [](Words flags, int capability) {
    return choose_architecture(take_architectures(flags), capability);
  };
  EXPECT_EQ(chosen({}, 89), "89");
  EXPECT_EQ(chosen({"-arch=sm_35"}, 90), "90");
  EXPECT_EQ(chosen({"-arch", "native"}, 90), "90");
  EXPECT_EQ(chosen({"-arch", "sm_90a"}, 90), "90a");
  EXPECT_EQ(chosen({"-gencode", "arch=compute_80,code=sm_80", "--generate-code=arch=compute_90,code=[sm_90]"}, 86),
            "80");
}

TEST(Elf, ReadsSectionsAndPassesOverOtherFiles) {
  EXPECT_THAT(elf_section("/proc/self/exe", ".dynstr").value(), HasSubstr("libc.so"));
  EXPECT_FALSE(elf_section("/proc/self/exe", ".absent"));
  const TemporaryFolder folder;
  for (const std::size_t size : {0, 10, 70, 5000}) {
    write_file(folder.path() / "cut", read_file("/proc/self/exe").substr(0, size));
    EXPECT_FALSE(elf_section(folder.path() / "cut", ".dynstr"));
  }
}

}  // namespace
}  // namespace stridescope::toolchain
