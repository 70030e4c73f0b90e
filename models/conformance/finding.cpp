#include <algorithm>
#include <ostream>
#include <systole/conformance/finding.hpp>

namespace systole::conformance {

void add(Findings& findings, Rule rule, std::string text) {
  const auto earlier = std::ranges::find(findings, rule, &Finding::rule);
  if (earlier == findings.end()) {
    findings.push_back({rule, std::move(text)});
  } else {
    ++earlier->count;
  }
}

std::ostream& operator<<(std::ostream& out, const Finding& finding) {
  out << name_of(finding.rule) << ": " << finding.text;
  return finding.count > 1 ? out << " (and " << finding.count - 1 << " more)" : out;
}

}  // namespace systole::conformance
