#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/launch/gpu_arguments.hpp>
#include <systole/host/launch/number.hpp>

namespace systole::launch {
namespace {

std::uint64_t offset_in(Leaves item) {
  const YamlLeaf* offset = leaf_named(item, "offset");
  return offset != nullptr ? count_of(*offset) : 0;
}

Peer peer_in(Leaves item) {
  const YamlLeaf* rank = leaf_named(item, "rank");
  const YamlLeaf* shift = leaf_named(item, "shift");
  if (rank != nullptr && shift != nullptr) {
    refuse(*shift, "a peer has a rank or a shift, not both");
  }
  if (shift != nullptr) {
    const std::uint64_t bits =
        in_context(shift->origin, [&] { return parse_element(DataType::kI32, trimmed(scalar(*shift))); });
    return {Peer::Kind::kShift, static_cast<std::int32_t>(bits)};
  }
  return rank != nullptr ? Peer{Peer::Kind::kRank, static_cast<std::int64_t>(count_of(*rank, 0, INT32_MAX))} : Peer{};
}

/// With the key `buffer`, `peers` or `multicast`.
std::optional<BufferArgument> address_in(Leaves item, const Names& buffers) {
  constexpr std::uint64_t kMostAddresses = 4096;
  if (const YamlLeaf* buffer = leaf_named(item, "buffer")) {
    allow_keys(item, {"buffer", "offset", "rank", "shift"});
    return BufferArgument{buffer_named(*buffer, buffers), offset_in(item), peer_in(item)};
  }
  if (const YamlLeaf* buffer = leaf_named(item, "peers")) {
    allow_keys(item, {"peers", "offset", "length"});
    const YamlLeaf* length = leaf_named(item, "length");
    const auto count = static_cast<std::int64_t>(length != nullptr ? count_of(*length, 1, kMostAddresses) : 0);
    return BufferArgument{buffer_named(*buffer, buffers), offset_in(item), {Peer::Kind::kEach, count}};
  }
  if (const YamlLeaf* buffer = leaf_named(item, "multicast")) {
    allow_keys(item, {"multicast", "offset"});
    return BufferArgument{buffer_named(*buffer, buffers), offset_in(item), {Peer::Kind::kMulticast}};
  }
  return std::nullopt;
}

TensorMapArgument tensor_map_in(Leaves item, const YamlLeaf& named, const Names& buffers) {
  allow_keys(item, {"tensor_map", "box", "swizzle", "shape", "strides", "offset", "dtype", "rank", "shift"});
  const YamlLeaf* box = leaf_named(item, "box");
  if (box == nullptr) {
    refuse(named, "a tensor map needs its box, like {tensor_map: a, box: [64, 64], swizzle: 128}");
  }
  TensorMapArgument map{buffer_named(named, buffers), shape_of(*box, "a box is a list of sizes, like [64, 64]")};
  if (const YamlLeaf* swizzle = leaf_named(item, "swizzle")) {
    map.swizzle = static_cast<unsigned>(count_of(*swizzle, 0, 128));
  }
  if (const YamlLeaf* shape = leaf_named(item, "shape")) {
    map.shape = shape_of(*shape);
  }
  if (const YamlLeaf* strides = leaf_named(item, "strides")) {
    map.strides = shape_of(*strides, "strides are a list of bytes, for all but the innermost dimension, like [256]");
  }
  if (const YamlLeaf* type = leaf_named(item, "dtype")) {
    map.type = type_named(*type, scalar(*type));
  }
  map.offset = offset_in(item);
  map.peer = peer_in(item);
  return map;
}

NumberArgument number_in(const YamlLeaf& leaf) {
  const auto parsed = [&](auto type) {
    return NumberArgument{type, in_context(leaf.origin, [&] { return parse_element(type, trimmed(leaf.text)); })};
  };
  const std::string name = lower_case(leaf.key);
  if (const auto type = data_type_named(name)) {
    if (const std::string word = lower_case(trimmed(leaf.text)); word == "rank" || word == "ranks") {
      if (*type < DataType::kI32 || *type > DataType::kU64) {
        refuse(leaf, "a rank, and their count, is an i32, a u32, an i64 or a u64");
      }
      return {*type, 0, word == "rank" ? NumberArgument::Source::kRank : NumberArgument::Source::kRanks};
    }
    return parsed(*type);
  }
  if (const auto* found = std::ranges::find(kScalarTypeNames, name); found != kScalarTypeNames.end()) {
    return parsed(static_cast<ScalarType>(found - kScalarTypeNames.begin()));
  }
  Names names = type_names();
  names.insert(names.end(), kScalarTypeNames.begin(), kScalarTypeNames.end());
  names.insert(names.end(), {"buffer", "tensor_map", "peers", "multicast"});
  refuse_unknown(leaf, "type", leaf.key, names);
}

GpuArgument argument_in(Leaves item, const Names& buffers) {
  const YamlLeaf& first = item.front();
  if (const YamlLeaf* map = leaf_named(item, "tensor_map")) {
    return {tensor_map_in(item, *map, buffers), first.origin};
  }
  if (const std::optional<BufferArgument> address = address_in(item, buffers)) {
    return {*address, first.origin};
  }
  if (leaf_named(item, "box") != nullptr || leaf_named(item, "offset") != nullptr) {
    refuse(first, "it names no buffer; write {buffer: a, offset: 256} or {tensor_map: a, box: [64, 64]}");
  }
  if (first.key.empty() && first.form == Form::kList && !first.items.empty()) {
    return {StructArgument{read_gpu_arguments(first, buffers)}, first.origin};
  }
  if (item.size() != 1 || first.form != Form::kScalar) {
    refuse(first, kArgumentForms);
  }
  if (first.key.empty()) {
    return {BufferArgument{buffer_named(first, buffers)}, first.origin};
  }
  return {number_in(first), first.origin};
}

}  // namespace

std::vector<GpuArgument> read_gpu_arguments(const YamlLeaf& list, const Names& buffers) {
  if (list.form == Form::kScalar) {
    refuse(list, "args is a list, like [a, c, {i32: 100}]");
  }
  std::vector<GpuArgument> arguments;
  arguments.reserve(list.items.size());
  for (const std::vector<YamlLeaf>& item : list.items) {
    arguments.push_back(argument_in(item, buffers));
  }
  return arguments;
}

}  // namespace systole::launch
