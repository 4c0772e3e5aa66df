// The logic simulator's file formats: AIGER circuits and stimuli in, text traces and VCD out.
#pragma once

#include <iosfwd>
#include <stdexcept>
#include <string_view>

#include "stridescope/kernels/logic_signals.hpp"

namespace stridescope::kernels {

// Bad input. The message starts with the file's name and the line or byte offset.
class LogicFormatError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Reads AIGER 1.9, ASCII or binary. `name` is for messages.
Circuit parse_aiger(std::string_view bytes, const std::string& name);

// Reads a stimulus: a line of 0s and 1s for each cycle, up to the end of the stream or a line that holds ".".
class StimulusReader {
 public:
  // The stream must outlive the reader. An unknown value, x, is refused unless `x_is_zero`.
  StimulusReader(std::istream& stream, std::string name, std::size_t input_count, bool x_is_zero = false);
  // Also reads a stimulus whose first line names its columns. The table must outlive the reader too.
  StimulusReader(std::istream& stream, std::string name, const InputTable& inputs, bool x_is_zero = false);

  // Reads up to `cycles` cycles into one stimulus of an input buffer, and returns how many it read.
  std::size_t read(std::span<std::uint32_t> inputs, std::size_t cycles, std::size_t words, std::size_t stimulus);

 private:
  struct Header {
    std::vector<std::string> names;
    std::size_t known = 0, line = 0;
  };

  bool next_line(std::string_view& line);
  bool next_vector(std::string_view& vector);
  void consider_as_header(std::string_view line);
  bool choose_columns(std::string_view line);
  std::string_view vector_of_columns(std::string_view line);
  std::string_view checked_vector(std::string_view line) const;
  void skip_long_comment(std::string_view start);
  [[noreturn]] void fail(const std::string& message) const;

  std::istream* stream_;
  std::string name_, buffer_, vector_;
  const InputTable* inputs_ = nullptr;
  Header header_;
  std::vector<std::vector<std::size_t>> columns_;  // The inputs of each; none for lines of 0s and 1s.
  std::size_t input_count_, line_ = 0;
  bool x_is_zero_, started_ = false, ended_ = false;
};

// One stimulus's values of consecutive probes in one cycle of a trace.
struct ProbeValues {
  const std::uint32_t* first_row;
  std::size_t words, stimulus;

  bool operator[](std::size_t probe) const { return first_row[probe * words + stimulus / 32] >> stimulus % 32 & 1; }
};

// Turns probed values into a file, a cycle at a time.
class TraceWriter {
 public:
  virtual ~TraceWriter() = default;
  virtual std::vector<Literal> probes() const = 0;
  virtual void write_cycle(ProbeValues values) = 0;
  virtual void finish() {}
};

// Writes a line a cycle: latches, inputs, outputs, next latches.
std::unique_ptr<TraceWriter> make_text_writer(std::ostream& stream, const Circuit& circuit);

// Writes a value change dump of the signals chosen by name ("count[3]"), bus ("count") or position ("l3"), or of
// every signal if none is chosen. Bits that follow each other are one bus. An unknown name throws
// std::invalid_argument. The stream is first used by write_cycle() or finish().
std::unique_ptr<TraceWriter> make_vcd_writer(std::ostream& stream, const Circuit& circuit,
                                             std::span<const std::string> chosen = {});

}  // namespace stridescope::kernels
