#include "report/html/document.hpp"

namespace stridescope::report {
namespace {

constexpr char kStyle[] =
#include "page.css.inc"
    ;

}  // namespace

std::string document(std::string_view title, const Markup& body) {
  const Markup head(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>stridescope: {}</title>
)",
                    title);
  return fmt::format("{}<style>{}</style></head>\n<body>{}</body></html>\n", head.html(), kStyle, body.html());
}

Markup section(std::string_view id, std::string_view title, const Markup& content) {
  return content.empty() ? content : Markup("<section id=\"{}\"><h2>{}</h2>\n{}</section>\n", id, title, content);
}

}  // namespace stridescope::report
