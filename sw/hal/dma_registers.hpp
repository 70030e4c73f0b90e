#pragma once

#include <systole/hal/queue_registers.hpp>

namespace systole::hal {

/// Copies runs of `width` bytes, repeated along up to three more dimensions, the first changing fastest.
struct DmaCommand {
  Address source = 0;
  Address destination = 0;
  uint64_t width = 0;
  uint64_t count[3]{1, 1, 1};
  uint64_t source_stride[3]{};
  uint64_t destination_stride[3]{};
};

namespace dma {

inline constexpr Register kFields[] = {
    queue::field("source", offsetof(DmaCommand, source), "Address of the first byte to read."),
    queue::field("destination", offsetof(DmaCommand, destination), "Address of the first byte to write."),
    queue::field("width", offsetof(DmaCommand, width), "Bytes in each contiguous run."),
    queue::field("count", offsetof(DmaCommand, count), "Repeats in each outer dimension; 1 if unused.", 3),
    queue::field("source_stride", offsetof(DmaCommand, source_stride), "Bytes between repeats, as read.", 3),
    queue::field("destination_stride", offsetof(DmaCommand, destination_stride), "Likewise, as written.", 3),
};

}  // namespace dma
}  // namespace systole::hal
