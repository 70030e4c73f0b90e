#pragma once

#include <map>
#include <string>
#include <systole/host/job.hpp>
#include <vector>

// For planners that run the work of one GPU many times, on blocks that lie in other buffers.
namespace systole {

/// Kernels take stream 0. Copies go on beside them, on these.
inline constexpr unsigned kFetchStream = 1;
inline constexpr unsigned kSendStream = 2;

/// A buffer of zeros with room for several blocks, each aligned as a buffer is.
class BlockSlots {
 public:
  BlockSlots(Job& job, std::string name, DataType type, const Shape& block, std::uint64_t count);

  BufferArgument at(std::uint64_t slot, Peer peer = {}) const { return {name_, slot * pitch_.count(), peer}; }
  Bytes pitch() const { return pitch_; }

 private:
  std::string name_;
  Bytes pitch_;
};

using BlockPlaces = std::map<std::string, BufferArgument, std::less<>>;

/// A call that was planned for `planned`, with those of them that have a place moved there.
KernelCall moved_to(KernelCall call, const std::vector<Buffer>& planned, const BlockPlaces& places);

}  // namespace systole
