#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <string_view>
#include <systole/common/errors.hpp>
#include <systole/common/known_bytes.hpp>
#include <systole/scalar/local_memory.hpp>

namespace systole {
namespace {

constexpr Bytes kSmallestMemory = 1_KiB;
constexpr Bytes kLargestMemory = 4_GiB;

bool contains(Address base, std::uint64_t length, Address address, std::uint64_t size) {
  return size <= length && address - base <= length - size;
}

bool overlaps(Address base, std::uint64_t length, Address address, std::uint64_t size) {
  return address - base < length || base - address < size;
}

void check_memory(std::string_view name, Address base, Bytes size) {
  if (size < kSmallestMemory || size > kLargestMemory) {
    throw InputError(
        fmt::format("the scalar core's {} memory is {} bytes; give it from 1 KiB to 4 GiB", name, size.count()));
  }
  if (base + size.count() < base) {
    throw InputError(fmt::format(
        "the scalar core's {} memory at {:#x} reaches the end of the address space; place it lower", name, base));
  }
}

void check_fit(const Program& program, std::string_view name, Address first, Address end, Address base, Bytes size) {
  const Address limit = base + size.count();
  const auto fail = [&](const std::string& advice) {
    throw InputError(fmt::format("{}: {:#x} to {:#x} does not fit {} memory, which is {:#x} to {:#x}: {}",
                                 program.name(), first, end, name, base, limit, advice));
  };
  if (first < base) {
    fail(fmt::format("it starts {} bytes too low; link it for that range", base - first));
  }
  if (first >= limit) {
    fail(fmt::format("it ends {} bytes too high; link it for that range", end - limit));
  }
  if (end > limit) {
    fail(fmt::format("it is {} bytes too large; shrink it, or give the memory {} bytes", end - limit, end - base));
  }
}

void check(const Hart::Config& config, const Program& program) {
  check_memory("instruction", config.instruction_base, config.instruction_size);
  check_memory("data", config.data_base, config.data_size);
  if (overlaps(config.instruction_base, config.instruction_size.count(), config.data_base, config.data_size.count())) {
    throw InputError(fmt::format(
        "the scalar core's instruction memory ({} bytes at {:#x}) overlaps its data memory "
        "({} bytes at {:#x}); move or shrink one",
        config.instruction_size.count(), config.instruction_base, config.data_size.count(), config.data_base));
  }
  if (const auto& code = program.code(); code.size != 0_B) {
    check_fit(program, "instruction", code.address, code.end(), config.instruction_base, config.instruction_size);
  }
  if (const auto data = program.data(); !data.empty()) {
    check_fit(program, "data", data.front().address, data.back().end(), config.data_base, config.data_size);
  }
}

}  // namespace

LocalMemory::LocalMemory(const Hart::Config& config, const Program& program)
    : data_base_(config.data_base),
      data_size_(config.data_size.count()),
      data_(nullptr, Unmap{data_size_}),
      instruction_base_(config.instruction_base),
      instruction_size_(config.instruction_size.count()),
      code_(program.code()) {
  check(config, program);
  track_known_bytes(nullptr);
  // The host's page tables make the memory sparse, so an access needs no look-up of ours.
  void* pages = mmap(nullptr, data_size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) {
    throw InputError(fmt::format(
        "the host cannot reserve {} bytes for a scalar core's data memory; use less, or fewer cores", data_size_));
  }
  data_.reset(static_cast<std::byte*>(pages));
#ifdef MADV_NOHUGEPAGE
  // Otherwise one touched byte may cost 2 MiB. Only advice: a refusal changes no result.
  madvise(pages, data_size_, MADV_NOHUGEPAGE);
#endif
  for (const Program::Segment& segment : program.data()) {
    std::ranges::copy(segment.contents, data_at(segment.address));
  }
}

void LocalMemory::Unmap::operator()(std::byte* pages) const { munmap(pages, size); }

void LocalMemory::track_known_bytes(KnownBytes* known) {
  known_ = known;
  plain_size_ = known == nullptr ? data_size_ - (sizeof(std::uint64_t) - 1) : 0;
}

bool LocalMemory::is_unknown(Address address, std::size_t size) const {
  return known_ != nullptr && contains(data_base_, data_size_, address, size) &&
         !known_->knows(StridedRange::contiguous(address - data_base_, Bytes{size}));
}

bool LocalMemory::touches_data(Address address, std::size_t size) const {
  return overlaps(data_base_, data_size_, address, size);
}

bool LocalMemory::touches_instructions(Address address, std::size_t size) const {
  return overlaps(instruction_base_, instruction_size_, address, size);
}

bool LocalMemory::read(Address address, std::span<std::byte> bytes) const {
  if (is_unknown(address, bytes.size())) {
    return false;
  }
  if (contains(data_base_, data_size_, address, bytes.size())) {
    std::copy_n(data_.get() + (address - data_base_), bytes.size(), bytes.begin());
    return true;
  }
  if (!contains(instruction_base_, instruction_size_, address, bytes.size())) {
    return false;
  }
  std::uint64_t offset = address - code_.address;
  for (std::byte& byte : bytes) {
    byte = offset < code_.contents.size() ? code_.contents[offset] : std::byte{0};
    ++offset;
  }
  return true;
}

bool LocalMemory::write(Address address, std::span<const std::byte> bytes) {
  if (!contains(data_base_, data_size_, address, bytes.size())) {
    return false;
  }
  std::ranges::copy(bytes, data_at(address));
  if (known_ != nullptr) {
    known_->learn(StridedRange::contiguous(address - data_base_, Bytes{bytes.size()}));
  }
  return true;
}

}  // namespace systole
