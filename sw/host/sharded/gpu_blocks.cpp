#include <systole/host/gpu/parameters.hpp>
#include <systole/host/sharded/gpu_blocks.hpp>

namespace systole {
namespace {

void move_argument(GpuArgument& argument, const std::vector<Buffer>& planned, const BlockPlaces& places) {
  const auto move = [&](auto& address) {
    if (const auto place = places.find(address.buffer); place != places.end()) {
      address.buffer = place->second.buffer;
      address.offset += place->second.offset;
    }
  };
  if (auto* address = std::get_if<BufferArgument>(&argument.value)) {
    move(*address);
  } else if (auto* map = std::get_if<TensorMapArgument>(&argument.value)) {
    map->shape = map->shape.empty() ? buffer_named(planned, map->buffer).shape : map->shape;
    move(*map);
  } else if (auto* whole = std::get_if<StructArgument>(&argument.value)) {
    for (GpuArgument& member : whole->members) {
      move_argument(member, planned, places);
    }
  }
}

}  // namespace

BlockSlots::BlockSlots(Job& job, std::string name, DataType type, const Shape& block, std::uint64_t count)
    : name_(std::move(name)), pitch_(round_up(dense_size(type, block).count(), 256)) {
  if (count != 0) {
    job.buffers.push_back({name_, type, {count, pitch_.count() / hal::size_of(type)}, Buffer::Role::kOutput});
  }
}

KernelCall moved_to(KernelCall call, const std::vector<Buffer>& planned, const BlockPlaces& places) {
  for (GpuArgument& argument : call.arguments) {
    move_argument(argument, planned, places);
  }
  return call;
}

}  // namespace systole
