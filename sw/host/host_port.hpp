#pragma once

#include <systole/base/platform.hpp>
#include <systole/common/sockets.hpp>
#include <systole/host/job.hpp>
#include <systole/pod/slice.hpp>

namespace systole {

/// The host's side of a platform. Only send() and fetch() take simulated time.
/// Call it once elaboration has ended.
class HostPort : public sc_core::sc_module {
 public:
  /// With a slice of several chips the platform is a Pod, and buffers and jobs concern every rank.
  HostPort(const sc_core::sc_module_name& name, Platform& platform, Slice slice = {});

  /// A buffer that starts, or ends, in the host's memory is filled, or read, there. Tensors are whole.
  void upload(const Buffer& buffer, const Tensor& tensor);
  Tensor download(const Buffer& buffer);
  void clear(const Buffer& buffer);

  /// On a pod, addresses are those of chip_address().
  void upload(Address address, std::span<const std::byte> bytes);

  /// Queues the DMA that copies the job's inputs from the host's memory, or its outputs to it. See stage_on_host().
  void send(const Job& job);
  void fetch(const Job& job);

  /// Any firmware must have been loaded.
  void launch(const Job& job);
  void launch(const CommandLaunch& commands);

  std::uint64_t read(Address address);
  void write(Address address, std::uint64_t value);

 private:
  Address on_rank(unsigned rank, Address address) const { return chip_address(slice_.chip_of(rank), address); }
  void upload_part(const Buffer& buffer, const Tensor& tensor, unsigned rank);
  Tensor download_part(const Buffer& buffer, unsigned rank);
  void queue_copy(Address from, Address to, Bytes size);
  void access(Direction direction, Address address, std::uint64_t& value);
  void copy(Direction direction, Address address, std::span<std::byte> bytes);

  InitiatorSocket socket_;
  Slice slice_;
};

}  // namespace systole
