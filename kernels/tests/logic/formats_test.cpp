// The readers and writers, mostly through the command, as users meet them.
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "logic/command/simulate.hpp"
#include "reference.hpp"
#include "stridescope/kernels/logic_io.hpp"

namespace stridescope::kernels::logic {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::StartsWith;
using testing::ThrowsMessage;

// A toggle with an enable and a reset, with its gates out of order and a gap in its variables.
const std::string kAscii =
    "aag 9 2 1 2 4\n2\n4\n6 8 1\n6\n7\n8 4 18\n18 13 15\n12 2 6\n14 3 7\n"
    "i0 enable\ni1 not reset\nl0 state[0] alias\no0 q[0]\no1 q[1]\nc\nfree text\n";
const std::string kBinary = "aig 7 2 1 2 4\n14 1\n6\n7\n\x02\x04\x03\x04\x01\x02\x02\x08i0 enable\n";
const std::string kStimulus = "11\n01\n11\n10\n";
const std::string kTrace = "1 11 10 0\n0 01 01 0\n0 11 01 1\n1 10 10 0\n";

std::string read_file(const std::string& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

std::string replace_all(std::string text, const std::string& from, const std::string& to) {
  for (auto i = text.find(from); i != std::string::npos; i = text.find(from, i + to.size()))
    text.replace(i, from.size(), to);
  return text;
}

class LogicCommand : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directory(folder_);
    options.circuit = write("circuit", kAscii);
  }

  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string write(const std::string& name, const std::string& text) const {
    std::ofstream(folder_ / name, std::ios::binary) << text;
    return folder_ / name;
  }

  // The output, or "error: " and the message.
  std::string run(const std::string& input = "") {
    std::istringstream in(input);
    std::ostringstream out;
    try {
      passed = simulate(options, in, out, notes);
      return out.str();
    } catch (const std::exception& error) {
      return "error: "s + error.what();
    }
  }

  Options options;
  std::ostringstream notes;
  bool passed = false;

 private:
  std::filesystem::path folder_ = testing::TempDir() + "logic-test-" + std::to_string(getpid());
};

TEST_F(LogicCommand, TheExampleToggles) {
  options.circuit = EXAMPLES "/toggle.aag";
  EXPECT_EQ(run("\n\n"), "0  0 1\n1  1 0\n");
  options.cycles = 3;
  EXPECT_EQ(run(), "0  0 1\n1  1 0\n0  0 1\n");
  options.cycles = 200'001;  // Several buffers.
  const std::string trace = run();
  EXPECT_EQ(trace.size(), 7U * 200'001);
  EXPECT_EQ(replace_all(trace, "0  0 1\n1  1 0\n", "--------------").substr(7 * 200'000), "0  0 1\n");
}

// benchmarks/logic/compare.py computes these from Verilator's outputs.
TEST_F(LogicCommand, TheExamplesHaveVerilatorsSignatures) {
  options.cycles = 10'000;
  options.signatures = true;
  for (const auto& [name, signature] : {std::pair{"counter", "4dd1ba0767f353f0\n"},
                                        {"lfsr", "7fd5b39e3d2a1250\n"},
                                        {"multiplier", "7f49d212abe9a773\n"},
                                        {"core", "2628715effa84ee3\n"}}) {
    options.circuit = EXAMPLES "/"s + name + ".aig";
    EXPECT_EQ(run(), signature) << name;
  }
}

TEST_F(LogicCommand, ReadsFilesAsPeopleSaveThem) {
  const auto variants = [](const std::string& text) {
    return std::vector{text,
                       replace_all(text, "\n", "\r\n"),
                       text + "\n\r\n \n",
                       "\xef\xbb\xbf" + text,
                       "\n" + replace_all(text, "\n", " \t\n\n"),
                       replace_all(text, " ", " \t"),
                       text.substr(0, text.size() - 1)};
  };
  for (const std::string& stimulus : variants(kStimulus)) EXPECT_EQ(run(stimulus), kTrace);
  EXPECT_EQ(run("c a comment\n" + kStimulus + ".\nignored\n"), kTrace);
  for (const std::string& circuit : variants(kAscii)) {
    write("circuit", circuit);
    EXPECT_EQ(run(kStimulus), kTrace) << circuit;
  }
  write("circuit", kBinary + "\n\n");
  EXPECT_EQ(run(kStimulus), kTrace);
  EXPECT_EQ(notes.str(), "");
}

TEST_F(LogicCommand, RefusesBadStimuliWithTheirLine) {
  EXPECT_EQ(run("11\n\n1\n"), "error: standard input: line 3: the line has 1 values, but the circuit has 2 inputs");
  EXPECT_THAT(run("111\n"), HasSubstr("line 1: the line has 3 values"));
  EXPECT_THAT(run("11\n1\x1b\n"), HasSubstr("line 2: column 2: expected 0 or 1, found '?'"));
  EXPECT_THAT(run(std::string(100'000, '1')), HasSubstr("line 1: the line is far too long"));
  EXPECT_EQ(run("c" + std::string(100'000, '1') + "\n" + kStimulus), kTrace);
  EXPECT_THAT(run("x1\n"), HasSubstr("--x-is-zero"));
  options.x_is_zero = true;
  EXPECT_EQ(run("11\nx1\n11\n1X\n"), kTrace);
}

TEST_F(LogicCommand, RunsManyStimulusFilesAtOnce) {
  const auto stimulus = [](int i) { return i == 34 ? kStimulus : "01\n01\n01\n01\n"; };
  for (int i = 0; i < 40; ++i) options.stimulus_files.push_back(write("s" + std::to_string(i), stimulus(i)));
  options.shown = 34;
  EXPECT_EQ(run(), kTrace);
  options.signatures = true;
  EXPECT_EQ(run().substr(17 * 33, 17 * 2), "00000000000000aa\n0000000000000096\n");
  write("s7", "01\n01\n");
  EXPECT_THAT(run(), HasSubstr("s7 ends after 2 cycles"));
  options.cycles = 2;
  EXPECT_THAT(run(), StartsWith("000000000000000a\n"));
  options.shown = 40;
  EXPECT_THAT(run(), HasSubstr("numbered from 0 to 39"));
}

TEST_F(LogicCommand, NamesWhatItAssumes) {
  write("circuit", "aag 1 0 1 0 0 1 1 1 1\n2 3 2\n3\n2\n2\n2\n3\n1\nb0 broken\nc0 held\nj0 live\nf0 fair\n");
  EXPECT_EQ(run("\n"), "0   1\n");
  EXPECT_THAT(notes.str(), HasSubstr("without a reset value start at 0"));
  EXPECT_THAT(notes.str(), HasSubstr("1 of 1 stimuli broke a constraint"));
  EXPECT_EQ(run(""), "");
  EXPECT_THAT(notes.str(), HasSubstr("no cycle was read"));
}

TEST_F(LogicCommand, WritesAVcdOfTheChosenSignals) {
  options.vcd = write("dump.vcd", "");
  options.signals = {"i1", "alias", "q"};
  EXPECT_EQ(run(kStimulus), kTrace);
  EXPECT_EQ(read_file(options.vcd),
            "$timescale 1 ns $end\n$scope module circuit $end\n"
            "$scope module inputs $end\n$var wire 1 % not_reset $end\n$upscope $end\n"
            "$scope module latches $end\n$var wire 1 & state [0] $end\n$upscope $end\n"
            "$scope module outputs $end\n$var wire 2 ' q [1:0] $end\n$upscope $end\n"
            "$upscope $end\n$enddefinitions $end\n"
            "#0\n$dumpvars\n1%\n1&\nb01 '\n$end\n#1\n0&\nb10 '\n#3\n0%\n1&\nb01 '\n#4\n");
  write("circuit", "aag 1 1 0 0 0\n2\ni0 $end \x1b[2J\n");
  options.signals.clear();
  run("1\n");
  EXPECT_THAT(read_file(options.vcd), HasSubstr("$var wire 1 % _$end__[2J $end\n"));
}

// Three pushes after a reset fill the FIFO to the level that its assertion forbids.
const std::string kPushes =
    "rst_n push pop din\n0 0 0 0\n1 1 0 0xa5\n1 1 0 8'h0f\n1 0 0 0b11\n1 1 0 -1\n1 0 1 7\n1 0 1 7\n";

class Fifo : public LogicCommand {
 protected:
  void SetUp() override {
    LogicCommand::SetUp();
    options.circuit = EXAMPLES "/fifo.aig";
  }

  static long lines(const std::string& text) { return std::ranges::count(text, '\n'); }
};

TEST_F(Fifo, ListsItsSignalsAsAStimulusCanStart) {
  options.list = true;
  const std::string list = run();
  EXPECT_THAT(list, StartsWith("# input      clk (not read"));
  EXPECT_THAT(list, HasSubstr("# input      din[7:0]\n"));
  EXPECT_THAT(list, testing::EndsWith("\nrst_n push pop din\n"));
  options.list = false;
  EXPECT_EQ(lines(run(list + "1 1 0 5\n")), 1);
}

// Icarus Verilog stops in the same cycle: see scripts/checks/logic-icarus.
TEST_F(Fifo, StopsAtTheFailingAssertionWithBusesInItsWaveform) {
  options.vcd = write("dump.vcd", "");
  options.signals = {"din", "dout", "wp", "crc"};
  EXPECT_EQ(lines(run(kPushes)), 6);
  EXPECT_FALSE(passed);
  EXPECT_THAT(notes.str(), HasSubstr("assertion b0 fails in cycle 5 of stimulus 0 (standard input)"));
  const std::string dump = read_file(options.vcd);
  for (const char* part : {"wire 8 % din [7:0]", "wire 8 & dout [7:0]", "wire 16 ' crc [15:0]", "wire 3 ( wp [2:0]",
                           "#2\nb00001111 %\nb10100101 &\nb001 (\n", "#4\nb11111111 %\n"})
    EXPECT_THAT(dump, HasSubstr(part));
  EXPECT_THAT(dump, testing::EndsWith("b011 (\n#6\n"));
  options.no_assertions = true;
  EXPECT_EQ(lines(run(kPushes)), 7);
  EXPECT_TRUE(passed);
}

TEST_F(Fifo, ReadsColumnsAsPeopleSaveThem) {
  const std::string trace = run(kPushes);
  for (const std::string& text :
       {replace_all(kPushes, " ", ","), replace_all(kPushes, " ", ";"), replace_all(kPushes, " ", " \t"),
        "\xef\xbb\xbf" + replace_all(kPushes, "\n", "\r\n\r\n"),
        "c push three\n# values\n" + replace_all(kPushes, "\n1 0", " # idle\n,,,\n1 0"),
        replace_all(kPushes, "rst_n push pop din", "\"RST_N\",\"Push\",\"pop\",\"din[7:0]\""),
        "clk " + replace_all(replace_all(kPushes, "\n", "\n0 ") + "\n", "\n0 \n", "\n")})
    EXPECT_EQ(run(text), trace) << text;
}

TEST_F(Fifo, NamesAnUnknownOrMissingColumn) {
  EXPECT_THAT(run("rst_n push pop data\n"), HasSubstr("line 1: the circuit has no input named 'data'"));
  EXPECT_THAT(run("clock rst_n push pop din\n\n0 1 0 0 0\n"),
              HasSubstr("line 1: the circuit has no input named 'clock'"));
  EXPECT_THAT(run("rst_n push\n"), HasSubstr("no values are given for the input 'pop', 'din'"));
  EXPECT_THAT(run("rst_n push pop din[0]\n"), HasSubstr("the input 'din[1]'"));
  EXPECT_THAT(run("rst_n push pop din din[2]\n"), HasSubstr("'din[2]' is given twice"));
  EXPECT_THAT(run("rst_n push pop din\n1 0 0\n"), HasSubstr("line 2: the line has no value for the column 'din'"));
  EXPECT_THAT(run("rst_n push pop din\n1 0 0 256\n"), HasSubstr("column 'din': '256' does not fit in 8 bits"));
  EXPECT_THAT(run("rst_n push pop din\n1 0 0 0011\n"), HasSubstr("could be binary or decimal"));
  EXPECT_THAT(run("din,rst_n,push,pop\nc3,1,0,0\n"), HasSubstr("'c3' is not a number"));
  EXPECT_THAT(run("din,rst_n,push,pop\n#N/A,1,0,0\n"), HasSubstr("no value for the column 'din'"));
  EXPECT_THAT(run("1 0 0 3\n"), HasSubstr("columns need a first line"));
}

TEST_F(Fifo, TracesTheStimulusThatFailsFirst) {
  const std::string trace = run(kPushes), idle = replace_all(kPushes, "\n1 1", "\n1 0");
  for (int i = 0; i < 40; ++i) options.stimulus_files.push_back(i == 35 ? "-" : write("s" + std::to_string(i), idle));
  options.signatures = true;
  EXPECT_EQ(run(kPushes), trace);
  EXPECT_THAT(notes.str(), HasSubstr("cycle 5 of stimulus 35 (standard input)"));
  EXPECT_EQ(lines(run(idle)), 40);
  EXPECT_TRUE(passed);
}

TEST_F(Fifo, HoldsAndPulsesInputsAmongRandomOnes) {
  options.cycles = 50;
  options.stimuli = 3000;
  options.pulsed = {"rst_n=0:4"};
  options.held = {"din=0x81"};
  const std::string trace = run();
  EXPECT_FALSE(passed);
  const std::string said = notes.str(), start = "fails in cycle 7 of stimulus ";
  ASSERT_THAT(said, HasSubstr(start));
  std::istringstream cycles(trace);
  int cycle = 0;
  for (std::string latches, inputs, rest; std::getline(cycles >> latches >> inputs, rest); ++cycle)
    EXPECT_EQ(inputs[1] + inputs.substr(4), (cycle < 4 ? "0"s : "1"s) + "10000001");
  EXPECT_EQ(cycle, 8);

  options.no_assertions = true;
  options.shown = std::stoul(said.substr(said.find(start) + start.size()));
  EXPECT_THAT(run(), StartsWith(trace));
  options.no_assertions = false;
  options.held = {"push=0"};
  EXPECT_EQ(lines(run()), 50);
  EXPECT_TRUE(passed);
  options.held = {"reset=0"};
  EXPECT_THAT(run(), HasSubstr("no input named 'reset'"));
}

TEST(BusValue, AgreesWithPlainArithmetic) {
  std::mt19937_64 random(2);
  for (int trial = 0; trial < 2000; ++trial) {
    const std::size_t width = 1 + random() % 63;
    const std::int64_t value = static_cast<std::int64_t>(random()) >> random() % 64;
    const std::string text =
        trial % 2 == 0 || value < 0 ? std::to_string(value) : (std::ostringstream() << "0x" << std::hex << value).str();
    if (value >> width > 0 || value >> (width - 1) < -1) {
      EXPECT_THROW(parse_bus_value(text, width), std::invalid_argument) << text << " in " << width;
      continue;
    }
    std::string bits;
    for (std::size_t bit = 0; bit < width; ++bit) bits += static_cast<char>('0' + (value >> bit & 1));
    EXPECT_EQ(parse_bus_value(text, width), bits) << text;
  }
}

TEST_F(LogicCommand, LosesNoFileAndNoWriteError) {
  options.vcd = options.circuit;
  EXPECT_THAT(run(kStimulus), HasSubstr("would overwrite"));
  EXPECT_EQ(read_file(options.circuit), kAscii);
  options.vcd = write("dump.vcd", "earlier");
  EXPECT_THAT(run("1\n"), StartsWith("error"));
  options.signals = {"typo"};
  EXPECT_EQ(run(kStimulus), "error: the circuit has no signal named 'typo'");
  EXPECT_EQ(read_file(options.vcd), "earlier");
  options.signals.clear();
  options.vcd = "/dev/full";
  EXPECT_EQ(run(kStimulus), "error: cannot write to /dev/full");
  options.circuit += "-missing";
  EXPECT_THAT(run(), HasSubstr("No such file"));
}

TEST(AigerReader, RefusesBadCircuitsWithTheirPlace) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "line 1: the file is empty"},
      {"module top;\n", "line 1: expected an AIGER header"},
      {"\xff\xfe"s + "a\0a\0g\0"s, "UTF-16"},
      {"aag 1 1 0 0 0\r2\r", "not CR"},
      {"aag 1 1 0 0\n", "line 1: expected an AIGER header"},
      {"aag 1 1 1 0 0\n", "line 1: the header's largest variable is 1"},
      {"aig 2 1 0 0 0\n", "line 1: the header's largest variable is 2"},
      {"aag 99999999999 0 0 0 0\n", "line 1: the number '99999999999' is too large"},
      {"aig 4000000000 0 0 0 4000000000\n", "the limit is 8000000"},
      {"aag 2000000000 0 0 4000000000 0\n0\n", "line 2: the file ends before an output"},
      {"aig 8000000 0 0 0 8000000\n", "offset 26: the file ends before its last AND gate"},
      {"aag 0 0 0 0 0 0 0 1\n4000000000\n", "the file ends before a justice property's literal"},
      {"aag 1 1 0 0 0\n3\n", "line 2: literal 3 cannot be defined"},
      {"aag 1 1 0 0 0\n-2\n", "line 2: expected an input"},
      {"aag 1 1 0 1 0\n2\n4\n", "line 3: literal 4 is past the header's largest variable"},
      {"aag 2 1 0 1 0\n2\n5\n", "line 3: literal 5 is never defined"},
      {"aag 2 1 0 0 1\n2\n2 0 1\n", "line 3: literal 2 is already defined on line 2"},
      {"aag 2 1 1 0 0\n2\n4 2 2\n", "line 3: a latch's reset value must be"},
      {"aag 2 1 0 0 1\n2\n4 2\n", "line 3: expected an AND gate"},
      {"aag 10 1 0 0 1\n2\n4 2 2", "line 3: the file ends inside this line"},
      {"aag 1 0 0 0 1\n2 3 1\n", "line 2: combinational loop"},
      {"aag 3 0 0 0 3\n2 4 1\n4 1 6\n6 5 5\n", "line 3: combinational loop: AND gate 4"},
      {"aig 1 0 0 0 1\n\0\0"s, "offset 14: combinational loop"},
      {"aig 1 0 0 0 1\n\x03\x01", "offset 14: AND gate 2 has a negative operand"},
      {"aig 1 0 0 0 1\n\x01\x02", "offset 15: AND gate 2 has a negative operand"},
      {"aig 1 0 0 0 1\n\xff\xff\xff\xff\x7f\x01", "offset 14: an AND gate's operand is longer than 32 bits"},
      {"aag 1 1 0 0 0\n2\ni1 a\n", "line 3: the symbol 'i1' names a signal that does not exist"},
      {"aag 1 1 0 0 0\n2\ni0 a\ni00 b\n", "line 4: 'i00' already has a symbol"},
      {"aag 2 1 0 0 0\n2\n4 2 2\n", "line 3: expected a symbol"},
  };
  for (const auto& test : cases) {
    EXPECT_THAT([&] { parse_aiger(test.first, "f"); }, ThrowsMessage<LogicFormatError>(HasSubstr(test.second)));
  }
}

TEST(AigerReader, SortsALongChainThatIsListedBackwards) {
  constexpr std::size_t kGates = 300'000;
  std::string text = "aag 2000000000 1 0 1 " + std::to_string(kGates) + "\n2\n" + std::to_string(2 * kGates + 2) + "\n";
  for (std::size_t i = kGates; i > 0; --i) text += std::to_string(2 * i + 2) + " " + std::to_string(2 * i) + " 1\n";
  const Circuit circuit = parse_aiger(text, "f");
  for (std::size_t i = 0; i < kGates; ++i) ASSERT_EQ(circuit.gates[i].left, 2 * i + 2);
}

TEST(AigerReader, RefusesEveryTruncationBeforeTheSymbols) {
  for (const std::string& text : {kAscii, kBinary}) {
    for (std::size_t size = 0; size < text.find("i0"); ++size) {
      EXPECT_THROW(parse_aiger(text.substr(0, size), "f"), LogicFormatError) << size;
    }
  }
}

std::string mutate(std::string text, std::mt19937& random) {
  const std::string tokens[] = {"0",    "1",    "9", " ",          "\n",         "\r",
                                "\x80", "\xff", "c", "4294967295", "2147483647", "0 0 1"};
  for (auto edits = 1 + random() % 3; edits > 0; --edits) {
    const std::size_t at = random() % (text.size() + 1);
    switch (random() % 5) {
      case 0: text.erase(at, random() % 8); break;
      case 1: text.replace(at, 1, 1, static_cast<char>(random())); break;
      case 2: text.replace(at, 1, 1, static_cast<char>('0' + random() % 10)); break;
      case 3: text.insert(at, text.substr(random() % (text.size() + 1), random() % 16)); break;
      default: text.replace(at, random() % 2, tokens[random() % std::size(tokens)]);
    }
  }
  return text;
}

// A damaged file is either refused with its place, in printable words, or is a circuit that simulates correctly.
TEST(AigerReader, SurvivesFuzzing) {
  const std::string seeds[] = {kAscii, kBinary, read_file(EXAMPLES "/lfsr.aig"),
                               "aag 3 1 1 0 1 1 1 1 1\n2\n4 6 4\n6\n3\n2\n2\n5\n1\n6 2 5\nb0 a\n"};
  const char* rounds = std::getenv("STRIDESCOPE_FUZZ_ROUNDS");
  std::mt19937 random(3);
  int accepted = 0, refused = 0;
  for (int round = rounds ? std::stoi(rounds) : 40'000; round > 0; --round) {
    const std::string text = mutate(seeds[round % std::size(seeds)], random);
    try {
      const Circuit circuit = parse_aiger(text, "f");
      const std::vector<std::uint32_t> inputs(3 * circuit.input_count, random());
      const auto simulator = make_logic_simulator(circuit, 32);
      simulator->run(inputs, 3);
      ASSERT_EQ(simulator->signatures(), simulate_plainly(circuit, {}, inputs, 3, 1).signatures) << text;
      ++accepted;
    } catch (const LogicFormatError& error) {
      const std::string_view message = error.what();
      ASSERT_TRUE(message.starts_with("f: line ") || message.starts_with("f: offset ")) << message;
      ASSERT_TRUE(std::ranges::all_of(message, [](char c) { return c >= ' ' && c <= '~'; })) << message;
      ++refused;
    }
  }
  EXPECT_GT(accepted, 1000);
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace stridescope::kernels::logic
