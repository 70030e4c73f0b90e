#pragma once

#include <elf.h>

#include <cstdint>
#include <span>
#include <string>
#include <systole/scalar/hart.hpp>
#include <vector>

namespace systole::assembler {

inline constexpr Address kCode = 0x10000;
inline constexpr Address kData = 0x100000;
inline constexpr Address kOutside = 0x40000000;
inline constexpr Hart::Config kTestHart{kCode, 4_KiB, kData, 16_KiB, 0, {}};

template <class... T>
std::string bytes_of(const T&... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof values) + ...);
}

/// An ELF executable, laid out as a linker would: header, segment table, contents, section table.
struct TestImage {
  struct Segment {
    Address address;
    std::uint32_t flags;
    std::string contents;
    std::uint64_t size;
  };
  struct Section {
    std::string name;
    std::uint32_t type;
    std::string contents;
    std::uint32_t link = 0;  ///< The first section is number 1.
  };

  explicit TestImage(const std::vector<std::uint32_t>& code) {
    const std::string text(reinterpret_cast<const char*>(code.data()), 4 * code.size());
    segments.push_back({kCode, PF_R | PF_X, text, text.size()});
  }

  std::string file() const {
    const std::size_t start = sizeof(Elf64_Ehdr) + segments.size() * sizeof(Elf64_Phdr);
    std::string body;
    const auto append = [&](const std::string& contents) {
      const std::size_t offset = start + body.size();
      body += contents;
      body.resize(round_up(body.size(), 8));
      return offset;
    };
    std::string segment_table;
    for (const Segment& s : segments) {
      segment_table += bytes_of(
          Elf64_Phdr{PT_LOAD, s.flags, append(s.contents), s.address, s.address, s.contents.size(), s.size, 1});
    }
    std::string section_table = bytes_of(Elf64_Shdr{});
    std::string names(1, '\0');
    for (const Section& s : sections) {
      const auto name = static_cast<Elf64_Word>(names.size());
      names += s.name + '\0';
      section_table += bytes_of(Elf64_Shdr{name, s.type, 0, 0, append(s.contents), s.contents.size(), s.link, 0, 1, 0});
    }
    section_table += bytes_of(Elf64_Shdr{0, SHT_STRTAB, 0, 0, append(names), names.size(), 0, 0, 1, 0});
    Elf64_Ehdr finished = header;
    finished.e_phnum = static_cast<Elf64_Half>(segments.size());
    finished.e_shoff = start + body.size();
    finished.e_shnum = static_cast<Elf64_Half>(sections.size() + 2);
    finished.e_shstrndx = static_cast<Elf64_Half>(sections.size() + 1);
    return bytes_of(finished) + segment_table + body + section_table;
  }

  std::shared_ptr<const Program> load() const {
    const std::string bytes = file();
    return Program::load(std::as_bytes(std::span(bytes)), "test.elf");
  }

  Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                    .e_type = ET_EXEC,
                    .e_machine = EM_RISCV,
                    .e_version = EV_CURRENT,
                    .e_entry = kCode,
                    .e_phoff = sizeof(Elf64_Ehdr),
                    .e_shoff = 0,
                    .e_flags = EF_RISCV_RVC | EF_RISCV_FLOAT_ABI_SINGLE,
                    .e_ehsize = sizeof(Elf64_Ehdr),
                    .e_phentsize = sizeof(Elf64_Phdr),
                    .e_phnum = 0,
                    .e_shentsize = sizeof(Elf64_Shdr),
                    .e_shnum = 0,
                    .e_shstrndx = 0};
  std::vector<Segment> segments;
  std::vector<Section> sections;
};

inline Hart hart_with(const std::vector<std::uint32_t>& code, const Hart::Config& config = kTestHart) {
  return {config, TestImage(code).load()};
}

inline Hart::Stop step(Hart& hart, std::uint64_t cycles = 1) { return hart.run(hart.now() + Cycles{cycles}); }

}  // namespace systole::assembler
