#pragma once

#include <span>
#include <string>
#include <systole/catalog/platform_config.hpp>
#include <systole/common/strided_range.hpp>
#include <systole/host/job.hpp>
#include <vector>

namespace systole {

/// What lies where, as a TensorCore's units see it, for diagnoses to name.
class AddressBook {
 public:
  struct Region {
    std::string name;  ///< Like "VMEM" or "buffer x".
    Address base;
    Bytes size;

    Address end() const { return base + size.count(); }
  };

  AddressBook(const PlatformConfig& platform, std::span<const Buffer> buffers);

  /// Null if no buffer holds the address.
  const Region* buffer_at(Address address) const;

  /// Whether a range runs out of the memory it starts in, or lies in device memory but not within one buffer.
  bool strays(const StridedRange& range) const;

  /// Like "it runs 64 bytes past the end of VMEM (16 MiB at 0x20000000)".
  std::string locate(const StridedRange& range) const;

 private:
  std::vector<Region> buffers_;
  std::vector<Region> memories_;
};

}  // namespace systole
