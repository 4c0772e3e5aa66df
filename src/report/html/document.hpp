#pragma once

#include <string>
#include <string_view>

#include "report/html/markup.hpp"

namespace stridescope::report {

// One self-contained page, with the style sheet.
std::string document(std::string_view title, const Markup& body);

// Empty if its content is.
Markup section(std::string_view id, std::string_view title, const Markup& content);

}  // namespace stridescope::report
