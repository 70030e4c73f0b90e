#pragma once

#include <systole/base/platform.hpp>
#include <systole/common/sockets.hpp>
#include <systole/host/job.hpp>

namespace systole {

/// The host's side of a platform. Only send() and fetch() take simulated time.
/// Call it once elaboration has ended.
class HostPort : public sc_core::sc_module {
 public:
  HostPort(const sc_core::sc_module_name& name, Platform& platform);

  /// A buffer that starts, or ends, in the host's memory is filled, or read, there.
  void upload(const Buffer& buffer, const Tensor& tensor);
  Tensor download(const Buffer& buffer);
  void upload(Address address, std::span<const std::byte> bytes);

  /// Queues the DMA that copies the job's inputs from the host's memory, or its outputs to it. See stage_on_host().
  void send(const Job& job);
  void fetch(const Job& job);

  /// Any firmware must have been loaded.
  void launch(const Job& job);

  std::uint64_t read(Address address);
  void write(Address address, std::uint64_t value);

 private:
  void queue_copy(Address from, Address to, Bytes size);
  void access(Direction direction, Address address, std::uint64_t& value);
  void copy(Direction direction, Address address, std::span<std::byte> bytes);

  InitiatorSocket socket_;
};

}  // namespace systole
