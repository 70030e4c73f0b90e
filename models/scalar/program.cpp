#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <system_error>
#include <systole/common/errors.hpp>
#include <systole/scalar/elf_file.hpp>
#include <systole/scalar/isa/instruction.hpp>
#include <systole/scalar/program.hpp>
#include <systole/scalar/source_lines.hpp>
#include <utility>

namespace systole {
namespace {

constexpr Bytes kLargestFile = 512_MiB;  ///< It is held twice while it loads.
constexpr Bytes kLargestCode = 16_MiB;   ///< Decoded, it takes eight times as much.

std::vector<std::byte> read_file(const std::filesystem::path& path) {
  const auto fail = [&](const std::string& cause) {
    throw InputError(fmt::format("{}: cannot read it: {}; give the path of a RISC-V ELF file", path.string(), cause));
  };
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) {
    fail(error.message());
  }
  if (Bytes{size} > kLargestFile) {
    fail("it is larger than 512 MiB");
  }
  std::vector<std::byte> bytes(size);
  std::ifstream stream(path, std::ios::binary);
  if (!stream.read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(size))) {
    fail(std::generic_category().message(errno));
  }
  return bytes;
}

std::vector<std::byte> join(std::span<const Program::Segment> code, const std::string& name) {
  const Address first = code.front().address;
  if (Bytes{code.back().end() - first} > kLargestCode) {
    throw InputError(fmt::format("{}: its code spans {:#x} to {:#x}; link the executable segments within 16 MiB", name,
                                 first, code.back().end()));
  }
  if (first % 2 != 0) {
    throw InputError(fmt::format("{}: its code starts at the odd address {:#x}; align it to 2 bytes", name, first));
  }
  std::vector<std::byte> bytes(code.back().end() - first);
  for (const Program::Segment& segment : code) {
    std::ranges::copy(segment.contents, bytes.data() + (segment.address - first));
  }
  return bytes;
}

/// Decodes at every halfword, since only execution tells where instructions start. It leaves out one that the end of
/// the code cuts short.
std::vector<riscv::Instruction> decode_all(std::span<const std::byte> code) {
  std::vector<riscv::Instruction> decoded;
  decoded.reserve(code.size() / 2);
  for (std::size_t offset = 0; offset + 2 <= code.size(); offset += 2) {
    const std::size_t available = std::min<std::size_t>(4, code.size() - offset);
    std::uint32_t word = 0;
    std::memcpy(&word, &code[offset], available);
    if (available == 4 || riscv::is_compressed(word)) {
      decoded.push_back(riscv::decode(word));
    }
  }
  return decoded;
}

}  // namespace

struct Program::Image {
  Image(std::span<const std::byte> bytes, std::string name) : file(bytes, std::move(name)), lines(file.handle()) {
    std::vector<Segment> parts;
    for (const ElfFile::Segment& segment : file.segments()) {
      (segment.executable && !segment.writable ? parts : data).push_back(segment);
    }
    if (!parts.empty()) {
      code_bytes = join(parts, file.name());
      code = {parts.front().address, Bytes{code_bytes.size()}, code_bytes};
      decoded = decode_all(code_bytes);
    }
  }

  ElfFile file;
  SourceLines lines;
  std::vector<std::byte> code_bytes;
  Segment code;
  std::vector<riscv::Instruction> decoded;
  std::vector<Segment> data;
};

std::shared_ptr<const Program> Program::load(const std::filesystem::path& path) {
  return load(read_file(path), path.string());
}

std::shared_ptr<const Program> Program::load(std::span<const std::byte> file, std::string name) {
  return std::shared_ptr<const Program>(new Program(std::make_unique<const Image>(file, std::move(name))));
}

Program::Program(std::unique_ptr<const Image> image) : image_(std::move(image)) {}

Program::~Program() = default;

const std::string& Program::name() const { return image_->file.name(); }

Address Program::entry() const { return image_->file.entry(); }

std::optional<Address> Program::symbol(std::string_view name) const {
  const ElfFile::Symbols& symbols = image_->file.symbols();
  const auto found = symbols.find(name);
  return found != symbols.end() ? std::optional(found->second) : std::nullopt;
}

std::string Program::source_line(Address pc) const { return image_->lines.at(pc); }

std::optional<std::string> Program::string_at(Address address) const {
  for (const Segment& segment : image_->file.segments()) {
    if (address < segment.address || address >= segment.end()) {
      continue;
    }
    const auto rest = segment.contents.subspan(std::min(address - segment.address, segment.contents.size()));
    const auto length = static_cast<std::size_t>(std::ranges::find(rest, std::byte{0}) - rest.begin());
    if (address + length < segment.end()) {
      return std::string(reinterpret_cast<const char*>(rest.data()), length);
    }
  }
  return std::nullopt;
}

const Program::Segment& Program::code() const { return image_->code; }

std::span<const riscv::Instruction> Program::decoded() const { return image_->decoded; }

std::span<const Program::Segment> Program::data() const { return image_->data; }

}  // namespace systole
