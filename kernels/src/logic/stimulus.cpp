#include <algorithm>
#include <istream>
#include <limits>
#include <utility>

#include "logic/text.hpp"
#include "stridescope/kernels/logic_io.hpp"

namespace stridescope::kernels {
namespace {

// How much longer than the circuit's inputs a line may be. It bounds the memory that a wrong file can take.
constexpr std::size_t kLineSlack = 1024;

constexpr std::string_view kSeparators = " \t,;";

// The words of a line of names or values, as people type them and as spreadsheets save them.
std::vector<std::string> cells_of(std::string_view line) {
  std::vector<std::string> cells;
  for (line = line.substr(0, line.find('#')); !line.empty();) {
    std::string cell(line.substr(0, line.find_first_of(kSeparators)));
    line.remove_prefix(std::min(cell.size() + 1, line.size()));
    std::erase(cell, '"');
    if (!cell.empty()) cells.push_back(std::move(cell));
  }
  return cells;
}

bool starts_with_value(std::string_view line) {
  const std::vector<std::string> cells = cells_of(line);
  return cells.empty() || cells[0].find_first_of("0123456789-'") == 0 ||
         cells[0].find_first_not_of("01xX") == std::string::npos;
}

// Room for a column of its own for each bit.
std::size_t longest_line(const InputTable& inputs) {
  std::size_t size = kLineSlack;
  for (const Bus& bus : inputs.buses()) size += bus.bits.size() * (bus.name.size() + 16);
  return size;
}

}  // namespace

StimulusReader::StimulusReader(std::istream& stream, std::string name, const InputTable& inputs, bool x_is_zero)
    : StimulusReader(stream, std::move(name), inputs.input_count(), x_is_zero) {
  inputs_ = &inputs;
  buffer_.resize(longest_line(inputs));
}

StimulusReader::StimulusReader(std::istream& stream, std::string name, std::size_t input_count, bool x_is_zero)
    : stream_(&stream),
      name_(std::move(name)),
      buffer_(input_count + kLineSlack, '\0'),
      input_count_(input_count),
      x_is_zero_(x_is_zero) {}

std::size_t StimulusReader::read(std::span<std::uint32_t> inputs, std::size_t cycles, std::size_t words,
                                 std::size_t stimulus) {
  if (stimulus / 32 >= words || (input_count_ > 0 && inputs.size() / words / input_count_ < cycles)) {
    throw std::invalid_argument("StimulusReader: the input buffer is too small");
  }
  const std::uint32_t bit = 1U << stimulus % 32;
  std::size_t cycle = 0, index = stimulus / 32;
  for (std::string_view vector; cycle < cycles && next_vector(vector); ++cycle) {
    for (char value : vector) {
      inputs[index] = (inputs[index] & ~bit) | (value == '1' ? bit : 0);
      index += words;
    }
  }
  return cycle;
}

bool StimulusReader::next_line(std::string_view& line) {
  if (ended_) return false;
  ++line_;
  stream_->getline(buffer_.data(), static_cast<std::streamsize>(buffer_.size()));
  if (stream_->bad()) fail("the file cannot be read");
  ended_ = stream_->gcount() == 0;
  if (ended_) return false;
  line = {buffer_.data(), static_cast<std::size_t>(stream_->gcount()) - stream_->good()};
  line = logic::trim(line.substr(line_ == 1 ? logic::byte_order_mark_size(line) : 0));
  if (stream_->fail()) skip_long_comment(line);
  ended_ = line == ".";
  return !ended_;
}

bool StimulusReader::next_vector(std::string_view& vector) {
  for (std::string_view line; next_line(line);) {
    if (line.starts_with('c') && inputs_ != nullptr && !started_) consider_as_header(line);
    // For a circuit without inputs, an empty line is a cycle.
    const bool is_blank = line.find_first_not_of(kSeparators) == std::string_view::npos;
    // Among columns, a value such as c3 or a spreadsheet's #N/A must not pass for a comment.
    const bool is_comment =
        line.find_first_of("c#") == 0 && (columns_.empty() || line.size() == 1 || line.find_first_of(" \t#", 1) == 1);
    if (is_comment || (is_blank && input_count_ > 0)) continue;
    if (inputs_ != nullptr && !std::exchange(started_, true) && choose_columns(line)) continue;
    vector = columns_.empty() ? checked_vector(line) : vector_of_columns(line);
    return true;
  }
  return false;
}

// A header may start with c, as a comment does. The line that names the most inputs is the likeliest.
void StimulusReader::consider_as_header(std::string_view line) {
  std::vector<std::string> names = cells_of(line);
  const auto known = static_cast<std::size_t>(
      std::ranges::count_if(names, [&](const auto& name) { return inputs_->find(name).has_value(); }));
  if (known > header_.known) header_ = {std::move(names), known, line_};
}

// Returns whether this line, the first that is no comment, is the header.
bool StimulusReader::choose_columns(std::string_view line) {
  if (!logic::encoding_hint(line).empty()) return false;
  const std::vector<std::string> cells = cells_of(line);
  const bool is_header = !starts_with_value(line) || (!cells.empty() && inputs_->find(cells[0]));
  if (is_header) header_ = {cells, 0, line_};
  const bool is_plain = line.size() == input_count_ && line.find_first_not_of("01xX") == std::string_view::npos;
  if (header_.names.empty() || (!is_header && header_.known < header_.names.size() && (is_plain || cells.size() == 1)))
    return false;
  try {
    columns_ = inputs_->find_each(header_.names, true);
  } catch (const std::invalid_argument& error) {
    line_ = header_.line;
    fail(std::string(error.what()) + " (--list shows the inputs)");
  }
  vector_.assign(input_count_, '0');
  return is_header;
}

std::string_view StimulusReader::vector_of_columns(std::string_view line) {
  const std::vector<std::string> cells = cells_of(line);
  if (cells.size() < columns_.size())
    fail("the line has no value for the column " + logic::excerpt(header_.names[cells.size()]));
  if (cells.size() > columns_.size()) {
    fail("the line has " + std::to_string(cells.size()) + " values, but line " + std::to_string(header_.line) +
         " names " + std::to_string(columns_.size()) + " columns");
  }
  for (std::size_t column = 0; column < cells.size(); ++column) {
    try {
      const std::string bits = parse_bus_value(cells[column], columns_[column].size(), x_is_zero_);
      for (std::size_t bit = 0; bit < bits.size(); ++bit) vector_[columns_[column][bit]] = bits[bit];
    } catch (const std::invalid_argument& error) {
      fail("column " + logic::excerpt(header_.names[column]) + ": " + error.what());
    }
  }
  return vector_;
}

std::string_view StimulusReader::checked_vector(std::string_view line) const {
  for (const char& value : line) {
    if (value == '0' || value == '1') continue;
    const bool unknown = value == 'x' || value == 'X';
    if (unknown && x_is_zero_) continue;
    const bool has_columns = kSeparators.find(value) != std::string_view::npos;
    fail("column " + std::to_string(&value - line.data() + 1) + ": expected 0 or 1, found " +
         logic::excerpt({&value, 1}) +
         (unknown       ? " (values are 0 and 1 only; --x-is-zero reads x as 0)"
          : has_columns ? " (columns need a first line that names them; --list shows one)"
                        : logic::encoding_hint(line)));
  }
  if (line.size() == input_count_) return line;
  fail("the line has " + std::to_string(line.size()) + " values, but the circuit has " + std::to_string(input_count_) +
       " inputs");
}

void StimulusReader::skip_long_comment(std::string_view start) {
  if (!start.starts_with('c') && !start.starts_with('#')) {
    fail("the line is far too long for " + std::to_string(input_count_) + " inputs" + logic::encoding_hint(start));
  }
  stream_->clear();
  stream_->ignore(std::numeric_limits<std::streamsize>::max(), '\n');
}

void StimulusReader::fail(const std::string& message) const {
  throw LogicFormatError(name_ + ": line " + std::to_string(line_) + ": " + message);
}

}  // namespace stridescope::kernels
