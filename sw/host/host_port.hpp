#pragma once

#include <systole/base/platform.hpp>
#include <systole/common/sockets.hpp>
#include <systole/host/job.hpp>

namespace systole {

/// The host's side of a platform. It takes no simulated time: a run starts with its operands in device memory.
/// Call it once elaboration has ended.
class HostPort : public sc_core::sc_module {
 public:
  HostPort(const sc_core::sc_module_name& name, Platform& platform);

  void upload(const Buffer& buffer, const Tensor& tensor);
  Tensor download(const Buffer& buffer);

  /// Any firmware must have been loaded.
  void launch(const Job& job);

  std::uint64_t read(Address address);
  void write(Address address, std::uint64_t value);

 private:
  void access(Direction direction, Address address, std::uint64_t& value);
  void copy(Direction direction, Address address, std::span<std::byte> bytes);

  InitiatorSocket socket_;
};

}  // namespace systole
