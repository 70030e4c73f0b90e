#include <systole/scalar/elf_file.hpp>

#include "targets.hpp"

namespace systole::fuzz {

void fuzz_elf(std::string_view input) {
  const ElfFile file(std::as_bytes(std::span(input)), "input");
  Address end = 0;
  for (const ElfFile::Segment& segment : file.segments()) {
    expect(segment.address >= end && segment.contents.size() <= segment.end() - segment.address);
    end = segment.end();
    const std::vector<std::byte> copy(segment.contents.begin(), segment.contents.end());
    expect(copy.size() <= input.size());
  }
}

}  // namespace systole::fuzz
