#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <systole/common/units.hpp>

struct Dwarf;
struct Elf;

namespace systole {

/// Maps addresses to source lines. The debug information is opened on first use, which most runs never reach.
class SourceLines {
 public:
  /// The file must outlive this.
  explicit SourceLines(Elf* elf);

  /// As Program::source_line.
  std::string at(Address pc) const;

 private:
  Elf* elf_;
  mutable std::mutex mutex_;  ///< libdw fills caches as it looks up.
  mutable bool opened_ = false;
  mutable std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
};

}  // namespace systole
