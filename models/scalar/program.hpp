#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <systole/common/units.hpp>
#include <vector>

namespace systole {

namespace riscv {
struct Instruction;
}

/// A statically linked RV64IMAFC executable, decoded once. It never changes, so any number of harts may share one.
class Program {
 public:
  struct Segment {
    Address address = 0;
    Bytes size;                           ///< In memory. What lies beyond `contents` is zero.
    std::span<const std::byte> contents;  ///< Valid as long as the program.

    Address end() const { return address + size.count(); }
  };

  /// Both throw InputError if the file is not such an executable.
  static std::shared_ptr<const Program> load(const std::filesystem::path& path);
  static std::shared_ptr<const Program> load(std::span<const std::byte> file, std::string name);

  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  const std::string& name() const;
  Address entry() const;
  std::optional<Address> symbol(std::string_view name) const;

  /// Like "kernel.cpp:12" or "hal/dma.hpp:40, inlined at kernel.cpp:12". Empty without debug information.
  std::string source_line(Address pc) const;

  /// The C string at an address, as linked: what a hart writes there later does not show.
  std::optional<std::string> string_at(Address address) const;

  /// The contents of instruction memory: all read-only executable segments as one, with zeros in between.
  const Segment& code() const;
  /// The instruction that starts at each even address of `code`.
  std::span<const riscv::Instruction> decoded() const;
  /// The other segments, by address. They initialise each hart's data memory.
  std::span<const Segment> data() const;

 private:
  struct Image;
  explicit Program(std::unique_ptr<const Image> image);

  std::unique_ptr<const Image> image_;
};

}  // namespace systole
