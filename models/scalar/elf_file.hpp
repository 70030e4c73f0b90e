#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <systole/scalar/program.hpp>
#include <vector>

struct Elf;

namespace systole {

/// The bytes of an RV64 executable, checked against what a hart can run.
class ElfFile {
 public:
  struct Segment : Program::Segment {
    bool executable = false;
    bool writable = false;
  };
  using Symbols = std::map<std::string, Address, std::less<>>;

  /// Throws InputError, with a message that starts with the name.
  ElfFile(std::span<const std::byte> bytes, std::string name);

  const std::string& name() const { return name_; }
  Address entry() const { return entry_; }
  /// By address. None is empty, and none overlaps another.
  std::span<const Segment> segments() const { return segments_; }
  const Symbols& symbols() const { return symbols_; }
  Elf* handle() const { return elf_.get(); }

 private:
  [[noreturn]] void reject(const std::string& problem) const;
  void require_in_file(const char* part, std::uint64_t offset, std::uint64_t size) const;
  void check_identity() const;
  void read_header();
  void read_segments();
  void check_layout() const;
  void read_sections();

  std::string name_;
  std::vector<std::byte> bytes_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
  Address entry_ = 0;
  std::vector<Segment> segments_;
  Symbols symbols_;
};

}  // namespace systole
