#include <algorithm>
#include <stdexcept>

#include "logic/text.hpp"
#include "stridescope/kernels/logic_signals.hpp"

namespace stridescope::kernels {
namespace {

// Removes "0x", "0b" or Verilog's size and base from the front. 0 for a base that there is not.
unsigned take_base(std::string_view& digits) {
  const std::size_t quote = digits.find('\'');
  const bool is_verilog = quote != std::string_view::npos && digits.find_first_not_of("0123456789") == quote;
  if (!is_verilog && !digits.starts_with("0x") && !digits.starts_with("0b")) return 10;
  digits.remove_prefix(is_verilog ? quote + 1 : 1);
  const char letter = digits.empty() ? ' ' : digits.front();
  digits.remove_prefix(!digits.empty());
  return letter == (is_verilog ? 'h' : 'x') ? 16 : letter == 'd' ? 10 : letter == 'o' ? 8 : letter == 'b' ? 2 : 0;
}

// bits = bits * base + digit. False if that needs more bits.
bool append_digit(std::string& bits, unsigned base, unsigned digit) {
  unsigned carry = digit;
  for (char& bit : bits) {
    carry += (bit - '0') * base;
    bit = static_cast<char>('0' + carry % 2);
    carry /= 2;
  }
  return carry == 0;
}

}  // namespace

std::string parse_bus_value(std::string_view text, std::size_t width, bool x_is_zero) {
  const auto refuse = [&](const std::string& reason) { throw std::invalid_argument(logic::excerpt(text) + reason); };
  const auto too_large = [&] { refuse(" does not fit in " + std::to_string(width) + (width == 1 ? " bit" : " bits")); };
  const std::string lower = logic::lower_case(text);
  const bool negative = lower.starts_with('-');
  std::string_view digits = std::string_view(lower).substr(negative);
  const bool has_base = digits.find_first_of("'xb") != std::string_view::npos;
  const unsigned base = take_base(digits);
  if (base == 0 || digits.empty()) refuse(" is not a number");
  if (!has_base && digits.size() > 1 && digits[0] == '0')
    refuse(" could be binary or decimal: write 0b before it, or leave out the leading 0");

  std::string bits(width, '0');
  for (const char letter : digits) {
    if (letter == '_') continue;
    if (letter == 'x' && !x_is_zero) refuse(" is unknown (values are 0 and 1 only; --x-is-zero reads x as 0)");
    const std::size_t digit = letter == 'x' ? 0 : std::string_view("0123456789abcdef").find(letter);
    if (digit >= base) refuse(" is not a number such as 12, 0xff, 0b101 or 8'hff");
    if (!append_digit(bits, base, static_cast<unsigned>(digit))) too_large();
  }
  if (const std::size_t lowest = bits.find('1'); negative && lowest != std::string::npos) {
    for (std::size_t i = lowest + 1; i < width; ++i) bits[i] ^= 1;
    if (bits.back() != '1') too_large();
  }
  return bits;
}

}  // namespace stridescope::kernels
