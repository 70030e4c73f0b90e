#include "warnings.hpp"

#include <iostream>
#include <set>

namespace systole::cli {

void warn_once(std::span<const std::string> warnings) {
  static std::set<std::string> printed;
  for (const std::string& warning : warnings) {
    if (printed.insert(warning).second) {
      std::cerr << "systole: warning: " << warning << '\n';
    }
  }
}

}  // namespace systole::cli
