#pragma once

#include <map>
#include <string>
#include <vector>

#include "advice/context.hpp"
#include "report/html/markup.hpp"

namespace stridescope::report {

// The source files, with each line's share of the time, its counters and its findings.
class Listing {
 public:
  explicit Listing(const advice::Context& context);

  // "matmul.cu:12", as a link to that line where it is listed.
  Markup link(const SourceLine& where) const;
  Markup html() const;

 private:
  struct ListedLine {
    double share = 0;
    std::vector<std::pair<std::string, const profile::Line*>> lines;  // With the name of their kernel.
    std::vector<std::size_t> findings;
  };
  struct File {
    std::size_t number = 0;
    double share = 0;
    std::map<int, ListedLine> rows;
  };

  ListedLine& row(const SourceLine& where);
  Markup row_html(const SourceLine& where, const File& file) const;
  Markup file_html(const std::string& name, const File& file) const;

  const advice::Context& context_;
  std::map<std::string, File> files_;
  std::size_t rows_ = 0;
};

// The metrics that are not zero, as a list of names and figures.
Markup metrics_html(const profile::Metrics& metrics);

}  // namespace stridescope::report
