#include <fmt/format.h>
#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <systole/common/errors.hpp>
#include <systole/scalar/elf_file.hpp>
#include <utility>

namespace systole {
namespace {

constexpr const char* kHowToBuild =
    "build it with --target=riscv64-unknown-elf -march=rv64imafc_zicsr -mabi=lp64f and link it statically";
constexpr Bytes kLargestSegment = 4_GiB;

constexpr std::size_t kMostSymbols = 1'000'000;
constexpr Bytes kMostSymbolText = 64_MiB;

/// Names may overlap in the file, and tables too, so the file's size does not bound these.
struct SymbolsRead {
  std::size_t count = 0;
  Bytes text;

  bool within_limits() const { return count <= kMostSymbols && text <= kMostSymbolText; }
};

void read_symbols(Elf* elf, Elf_Scn* table, std::size_t names, ElfFile::Symbols& symbols, SymbolsRead& read) {
  Elf_Data* data = elf_getdata(table, nullptr);
  GElf_Sym symbol;
  for (int index = 0; read.within_limits() && gelf_getsym(data, index, &symbol) != nullptr; ++index) {
    const char* name = elf_strptr(elf, names, symbol.st_name);
    ++read.count;
    read.text += Bytes{name == nullptr ? 0 : std::strlen(name)};
    if (name != nullptr && *name != '\0' && symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) != STT_FILE) {
      // Global symbols come last in the table, so they win over local ones.
      symbols.insert_or_assign(name, symbol.st_value);
    }
  }
}

}  // namespace

ElfFile::ElfFile(std::span<const std::byte> bytes, std::string name)
    : name_(std::move(name)), bytes_(bytes.begin(), bytes.end()), elf_(nullptr, elf_end) {
  check_identity();
  read_header();
  elf_version(EV_CURRENT);
  elf_.reset(elf_memory(reinterpret_cast<char*>(bytes_.data()), bytes_.size()));
  if (!elf_ || elf_kind(elf_.get()) != ELF_K_ELF) {
    reject("the ELF header is damaged; build the file again");
  }
  read_segments();
  check_layout();
  read_sections();
}

void ElfFile::reject(const std::string& problem) const { throw InputError(fmt::format("{}: {}", name_, problem)); }

void ElfFile::require_in_file(const char* part, std::uint64_t offset, std::uint64_t size) const {
  if (size != 0 && (offset > bytes_.size() || size > bytes_.size() - offset)) {
    reject(fmt::format("truncated: it has {} bytes, but {} takes {} from offset {}; copy or build the file again",
                       bytes_.size(), part, size, offset));
  }
}

void ElfFile::check_identity() const {
  if (!bytes_.empty() && std::memcmp(bytes_.data(), ELFMAG, std::min<std::size_t>(bytes_.size(), SELFMAG)) != 0) {
    reject(fmt::format("not an ELF file; {}", kHowToBuild));
  }
  require_in_file("the ELF header", 0, sizeof(Elf64_Ehdr));
  if (bytes_[EI_CLASS] != std::byte{ELFCLASS64}) {
    reject(fmt::format("not a 64-bit ELF file; {}", kHowToBuild));
  }
  if (bytes_[EI_DATA] != std::byte{ELFDATA2LSB}) {
    reject(fmt::format("not a little-endian ELF file; {}", kHowToBuild));
  }
}

// This comes before libelf, which takes tables that the file cuts short for absent ones.
void ElfFile::read_header() {
  Elf64_Ehdr header;
  std::memcpy(&header, bytes_.data(), sizeof header);
  if (header.e_machine != EM_RISCV) {
    reject(fmt::format("built for ELF machine {}, not RISC-V; {}", header.e_machine, kHowToBuild));
  }
  if (header.e_type != ET_EXEC) {
    reject(fmt::format("{}, not an executable with fixed addresses; {}",
                       header.e_type == ET_REL ? "an object file" : "a shared library or the like", kHowToBuild));
  }
  if ((header.e_flags & EF_RISCV_FLOAT_ABI) >= EF_RISCV_FLOAT_ABI_DOUBLE) {
    reject(fmt::format("uses a double-float or wider ABI, but the core has single precision only; {}", kHowToBuild));
  }
  require_in_file("the segment table", header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  require_in_file("the section table", header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  entry_ = header.e_entry;
}

void ElfFile::read_segments() {
  std::size_t count = 0;
  if (elf_getphdrnum(elf_.get(), &count) != 0) {
    reject(fmt::format("the segment table is damaged ({}); build the file again", elf_errmsg(-1)));
  }
  for (std::size_t index = 0; index < count; ++index) {
    GElf_Phdr header;
    if (gelf_getphdr(elf_.get(), static_cast<int>(index), &header) == nullptr) {
      reject(fmt::format("segment {} is damaged ({}); build the file again", index, elf_errmsg(-1)));
    }
    if (header.p_type == PT_INTERP || header.p_type == PT_DYNAMIC) {
      reject(fmt::format("dynamically linked; {}", kHowToBuild));
    }
    if (header.p_type != PT_LOAD || (header.p_memsz == 0 && header.p_filesz == 0)) {
      continue;
    }
    if (header.p_filesz > header.p_memsz || Bytes{header.p_memsz} > kLargestSegment ||
        header.p_vaddr + header.p_memsz < header.p_vaddr) {
      reject(
          fmt::format("segment {} is absurd: {} bytes at {:#x}, {} of them from the file; a segment must hold its "
                      "contents, be at most 4 GiB and end within the address space",
                      index, header.p_memsz, header.p_vaddr, header.p_filesz));
    }
    require_in_file("a segment", header.p_offset, header.p_filesz);
    const auto contents = std::span(bytes_).subspan(header.p_filesz == 0 ? 0 : header.p_offset, header.p_filesz);
    segments_.push_back({{header.p_vaddr, Bytes{header.p_memsz}, contents},
                         (header.p_flags & PF_X) != 0,
                         (header.p_flags & PF_W) != 0});
  }
  std::ranges::sort(segments_, {}, &Segment::address);
}

void ElfFile::check_layout() const {
  const auto overlap =
      std::ranges::adjacent_find(segments_, [](const Segment& a, const Segment& b) { return a.end() > b.address; });
  if (overlap != segments_.end()) {
    reject(fmt::format("the segment from {:#x} to {:#x} overlaps the one at {:#x}; link them apart", overlap->address,
                       overlap->end(), std::next(overlap)->address));
  }
  for (const Segment& segment : segments_) {
    if (segment.executable && entry_ % 2 == 0 && entry_ >= segment.address && entry_ < segment.end()) {
      return;
    }
  }
  reject(fmt::format("the entry point {:#x} is not an instruction in an executable segment; define _start", entry_));
}

void ElfFile::read_sections() {
  SymbolsRead read;
  for (Elf_Scn* section = elf_nextscn(elf_.get(), nullptr); section != nullptr;
       section = elf_nextscn(elf_.get(), section)) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) {
      reject(fmt::format("the section table is damaged ({}); build the file again", elf_errmsg(-1)));
    }
    require_in_file("a section", header.sh_offset, header.sh_type == SHT_NOBITS ? 0 : header.sh_size);
    if (header.sh_type == SHT_SYMTAB) {
      read_symbols(elf_.get(), section, header.sh_link, symbols_, read);
    }
    if (!read.within_limits()) {
      reject("too many symbols; the limit is a million, with 64 MiB of names");
    }
  }
}

}  // namespace systole
