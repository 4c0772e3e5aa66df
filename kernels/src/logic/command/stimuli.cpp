#include "logic/command/stimuli.hpp"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <deque>

#include "logic/command/files.hpp"
#include "logic/semantics.hpp"
#include "logic/text.hpp"
#include "stridescope/kernels/logic_io.hpp"

namespace stridescope::kernels::logic {
namespace {

// Runs the cycles that `inputs` holds rows for.
std::size_t run(LogicSimulator& simulator, std::span<const std::uint32_t> inputs, std::size_t rows, std::size_t cycles,
                std::size_t room, std::span<std::uint32_t> trace) {
  simulator.run(inputs.first(cycles * rows * simulator.words()), cycles, trace.first(trace.size() / room * cycles));
  return cycles;
}

// Files that are read in step with each other.
class FileStimuli : public Stimuli {
 public:
  FileStimuli(const Options& options, const InputTable& inputs, std::istream& in)
      : names_(options.stimulus_files), rows_(inputs.input_count()) {
    if (names_.empty()) names_.emplace_back("-");
    if (std::ranges::count(names_, "-") > 1) throw std::runtime_error("standard input can hold only one stimulus");
    for (std::string& name : names_) {
      const bool standard = name == "-";
      if (standard) name = "standard input";
      if (!standard) open(files_.emplace_back(), name);
      readers_.emplace_back(standard ? in : files_.back(), name, inputs, options.x_is_zero);
    }
  }

  std::size_t count() const override { return readers_.size(); }
  std::string name(std::size_t stimulus) const override {
    return "stimulus " + std::to_string(stimulus) + " (" + names_[stimulus] + ')';
  }
  std::size_t words_per_cycle() const override { return rows_ * words(); }

  // A pipe cannot be read twice, so what was read is kept in a temporary file.
  Feed all(bool keep) override {
    if (keep) kept_.reset(std::tmpfile());
    if (keep && !kept_) throw std::system_error(errno, std::generic_category(), "cannot make a temporary file");
    return [this](LogicSimulator& simulator, std::size_t room, std::span<std::uint32_t> trace) {
      buffer_.resize(room * words_per_cycle());
      const std::size_t cycles = read(room), size = cycles * words_per_cycle();
      if (kept_ && size > 0 && std::fwrite(buffer_.data(), sizeof buffer_[0], size, kept_.get()) != size)
        throw std::system_error(errno, std::generic_category(), "cannot keep the stimuli in a temporary file");
      return run(simulator, buffer_, rows_, cycles, room, trace);
    };
  }

  Feed one(std::size_t stimulus) override {
    std::rewind(kept_.get());
    return [this, stimulus, left = done_](LogicSimulator& simulator, std::size_t room,
                                          std::span<std::uint32_t> trace) mutable {
      const std::size_t cycles = std::min<std::uint64_t>(room, left), size = cycles * words_per_cycle();
      buffer_.resize(size);
      if (size > 0 && std::fread(buffer_.data(), sizeof buffer_[0], size, kept_.get()) != size)
        throw std::runtime_error("cannot read the stimuli back from their temporary file");
      for (std::size_t row = 0; row < cycles * rows_; ++row)
        buffer_[row] = buffer_[row * words() + stimulus / 32] >> stimulus % 32;
      left -= cycles;
      return run(simulator, buffer_, rows_, cycles, room, trace);
    };
  }

 private:
  std::size_t words() const { return (count() + 31) / 32; }

  std::size_t read(std::size_t cycles) {
    const std::size_t first = readers_[0].read(buffer_, cycles, words(), 0);
    for (std::size_t i = 1; i < count(); ++i) {
      const std::size_t other = readers_[i].read(buffer_, cycles, words(), i);
      if (other == first) continue;
      throw std::runtime_error(names_[other < first ? i : 0] + " ends after " +
                               std::to_string(done_ + std::min(first, other)) + " cycles, but " +
                               names_[other < first ? 0 : i] + " goes on; --cycles N runs only the first N of each");
    }
    done_ += first;
    return first;
  }

  std::vector<std::string> names_;
  std::size_t rows_;
  std::deque<std::ifstream> files_;
  std::vector<StimulusReader> readers_;
  std::vector<std::uint32_t> buffer_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> kept_{nullptr, std::fclose};
  std::uint64_t done_ = 0;
};

// An input that is not random: it has `value` before cycle `until`, and the other value from then on.
struct Level {
  std::size_t input;
  bool value;
  std::uint64_t until;

  bool at(std::uint64_t cycle) const { return value == (cycle < until); }
};

// From --hold NAME=VALUE and --pulse NAME=VALUE[:CYCLES].
std::vector<Level> levels_of(const Options& options, const InputTable& inputs) {
  std::vector<std::string> names, values;
  std::vector<std::uint64_t> ends;
  for (const auto* list : {&options.held, &options.pulsed}) {
    const bool pulses = list == &options.pulsed;
    for (const std::string& text : *list) {
      const std::size_t equals = text.rfind('='), colon = pulses ? text.find(':', equals) : text.npos;
      std::uint64_t cycles = pulses ? 1 : UINT64_MAX;
      const char* const end = text.data() + text.size();
      if (equals == text.npos || (colon != text.npos && (std::from_chars(&text[colon + 1], end, cycles).ptr != end ||
                                                         colon + 1 == text.size()))) {
        throw std::runtime_error(std::string(pulses ? "--pulse takes NAME=VALUE[:CYCLES]" : "--hold takes NAME=VALUE") +
                                 ", not " + excerpt(text));
      }
      names.push_back(text.substr(0, equals));
      values.push_back(text.substr(0, colon).substr(equals + 1));
      ends.push_back(cycles);
    }
  }
  std::vector<Level> levels;
  for (std::size_t index = 0; const std::vector<std::size_t>& positions : inputs.find_each(names, false)) {
    const std::string bits = parse_bus_value(values[index], positions.size());
    for (std::size_t bit = 0; bit < bits.size(); ++bit)
      levels.push_back({positions[bit], bits[bit] == '1', ends[index]});
    ++index;
  }
  return levels;
}

class RandomStimuli : public Stimuli {
 public:
  RandomStimuli(const Options& options, const InputTable& inputs)
      : count_(options.stimuli.value_or(1)),
        rows_(inputs.input_count()),
        seed_(options.seed.value_or(0)),
        levels_(levels_of(options, inputs)) {}

  std::size_t count() const override { return count_; }
  std::string name(std::size_t stimulus) const override {
    return "stimulus " + std::to_string(stimulus) + " (seed " + std::to_string(seed_) + ')';
  }
  std::size_t words_per_cycle() const override { return rows_; }

  Feed all(bool /*keep*/) override {
    return [this, done = std::uint64_t{0}](LogicSimulator& simulator, std::size_t room,
                                           std::span<std::uint32_t> trace) mutable {
      std::size_t cycles = room;
      for (const Level& level : levels_) {
        simulator.hold(level.input, level.at(done));
        if (level.until > done) cycles = std::min<std::uint64_t>(cycles, level.until - done);
      }
      simulator.run_random(seed_, cycles, trace.first(trace.size() / room * cycles));
      done += cycles;
      return cycles;
    };
  }

  Feed one(std::size_t stimulus) override {
    return [this, stimulus, done = std::uint64_t{0}](LogicSimulator& simulator, std::size_t cycles,
                                                     std::span<std::uint32_t> trace) mutable {
      std::vector<std::uint32_t> inputs(cycles * rows_);
      for (std::size_t cycle = 0; cycle < cycles; ++cycle, ++done) {
        const std::uint64_t key = cycle_key(mix64(seed_), done);
        for (std::uint32_t row = 0; row < rows_; ++row)
          inputs[cycle * rows_ + row] = random_word(key, row, stimulus / 32) >> stimulus % 32;
        for (const Level& level : levels_) inputs[cycle * rows_ + level.input] = level.at(done);
      }
      return run(simulator, inputs, rows_, cycles, cycles, trace);
    };
  }

 private:
  std::size_t count_, rows_;
  std::uint64_t seed_;
  std::vector<Level> levels_;
};

}  // namespace

std::unique_ptr<Stimuli> open_stimuli(const Options& options, const InputTable& inputs, std::istream& in) {
  if (options.stimulus_files.empty() && options.cycles) return std::make_unique<RandomStimuli>(options, inputs);
  return std::make_unique<FileStimuli>(options, inputs, in);
}

}  // namespace stridescope::kernels::logic
