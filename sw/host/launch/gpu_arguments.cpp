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

TensorMapArgument tensor_map_in(Leaves item, const YamlLeaf& named, const Names& buffers) {
  allow_keys(item, {"tensor_map", "box", "swizzle", "shape", "strides", "offset"});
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
  map.offset = offset_in(item);
  return map;
}

NumberArgument number_in(const YamlLeaf& leaf) {
  const auto parsed = [&](auto type) {
    return NumberArgument{type, in_context(leaf.origin, [&] { return parse_element(type, trimmed(leaf.text)); })};
  };
  const std::string name = lower_case(leaf.key);
  if (const auto type = data_type_named(name)) {
    return parsed(*type);
  }
  if (const auto* found = std::ranges::find(kScalarTypeNames, name); found != kScalarTypeNames.end()) {
    return parsed(static_cast<ScalarType>(found - kScalarTypeNames.begin()));
  }
  Names names = type_names();
  names.insert(names.end(), kScalarTypeNames.begin(), kScalarTypeNames.end());
  names.insert(names.end(), {"buffer", "tensor_map"});
  refuse_unknown(leaf, "type", leaf.key, names);
}

GpuArgument argument_in(Leaves item, const Names& buffers) {
  const YamlLeaf& first = item.front();
  if (const YamlLeaf* map = leaf_named(item, "tensor_map")) {
    return {tensor_map_in(item, *map, buffers), first.origin};
  }
  if (const YamlLeaf* buffer = leaf_named(item, "buffer")) {
    allow_keys(item, {"buffer", "offset"});
    return {BufferArgument{buffer_named(*buffer, buffers), offset_in(item)}, first.origin};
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
