#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <systole/scalar/hart.hpp>
#include <systole/scalar/program.hpp>

namespace systole {

/// A hart's own memories: the program's shared, read-only code, and private data that costs nothing until touched.
class LocalMemory {
 public:
  /// Throws InputError if the memories are absurd or overlap, or the program does not fit. It must outlive this.
  LocalMemory(const Hart::Config& config, const Program& program);

  /// For a size no larger than the smallest data memory, such as a register's.
  bool is_data(Address address, std::size_t size) const { return address - data_base_ <= data_size_ - size; }
  /// Whether an access of up to 8 bytes is in data memory, and needs no more checks.
  bool is_plain_data(Address address) const { return address - data_base_ < plain_size_; }
  std::byte* data_at(Address address) { return data_.get() + (address - data_base_); }

  /// Whether any byte of the range is in that memory.
  bool touches_data(Address address, std::size_t size) const;
  bool touches_instructions(Address address, std::size_t size) const;

  /// As Hart::track_known_bytes.
  void track_known_bytes(KnownBytes* known);
  bool is_unknown(Address address, std::size_t size) const;

  /// False unless the whole range is in one memory that allows it.
  bool read(Address address, std::span<std::byte> bytes) const;
  bool write(Address address, std::span<const std::byte> bytes);

 private:
  struct Unmap {
    std::size_t size;
    void operator()(std::byte* pages) const;
  };

  Address data_base_;
  std::uint64_t data_size_;
  std::uint64_t plain_size_ = 0;
  KnownBytes* known_ = nullptr;
  std::unique_ptr<std::byte, Unmap> data_;
  Address instruction_base_;
  std::uint64_t instruction_size_;
  Program::Segment code_;
};

}  // namespace systole
