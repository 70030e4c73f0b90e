#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/lowering/partition.hpp>
#include <systole/config/text_file.hpp>

namespace systole::compiler::stablehlo {
namespace {

Shape index_at(std::uint64_t flat, const Shape& shape) {
  Shape index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; flat /= shape[axis]) {
    index[axis] = flat % shape[axis];
  }
  return index;
}

/// `ranks` fills a grid of that shape. Each of the tensor's axes is cut along some of the grid's, major first.
Partitioning partition_over(const Shape& grid, const Shape& ranks, const std::vector<Axes>& cuts, unsigned chips) {
  Shape sorted = ranks;
  std::ranges::sort(sorted);
  if (element_count(grid) != chips || sorted != axes_from(0, chips)) {
    throw InputError(fmt::format("its mesh of {} must have each of the {} chips once", to_text(grid), chips));
  }
  Partition partition;
  Axes used;
  for (const Axes& cut : cuts) {
    used = checked_axes(end_to_end(used, cut), grid.size());
    partition.counts.push_back(element_count(picked(grid, cut)));
  }
  const std::uint64_t blocks = element_count(partition.counts);
  if (blocks == 1) {
    return nullptr;
  }
  const Axes order = end_to_end(axes_besides(grid.size(), used), used);
  partition.groups.assign(chips / blocks, std::vector<std::uint32_t>(blocks));
  for (std::uint64_t place = 0; place < chips; ++place) {
    const Shape index = index_at(place, grid);
    std::uint64_t flat = 0;
    for (const std::size_t axis : order) {
      flat = flat * grid[axis] + index[axis];
    }
    partition.groups[flat / blocks][flat % blocks] = static_cast<std::uint32_t>(ranks[place]);
  }
  return std::make_shared<const Partition>(std::move(partition));
}

/// From <@mesh, [{"x"}, {}]>.
Partitioning manual_partition(const Module& module, const Attribute& sharding, const Attribute& manual,
                              unsigned chips) {
  require(sharding.items.size() >= 2 && sharding.find("unreduced") == nullptr, "a sharding",
          "it must have a mesh and axes, and none of them unreduced");
  const auto named = module.meshes.find(sharding.items[0].text);
  const Attribute& mesh = named == module.meshes.end() ? sharding.items[0] : named->second;
  require(!mesh.items.empty(), "a sharding", "its mesh is not defined");
  const std::vector<Attribute>& axes = mesh.items[0].items;
  std::vector<Axes> cuts;
  for (const Attribute& cut : sharding.items[1].items) {
    cuts.emplace_back();
    for (const Attribute& name : cut.items) {
      const auto axis = std::ranges::find(axes, name.text, &Attribute::name);
      require(name.text == "?" || axis != axes.end(), "a sharding", "it must name whole axes of its mesh");
      if (axis != axes.end() && manual.mentions(name.text)) {
        cuts.back().push_back(static_cast<std::size_t>(axis - axes.begin()));
      }
    }
  }
  return partition_over(mesh.items[0].sizes(), mesh.sizes_or(axes_from(0, chips), "device_ids"), cuts, chips);
}

/// Takes the numbers after the opening, if the text starts with it, and their closing bracket.
Shape take_numbers(std::string_view& text, std::string_view opening) {
  Shape numbers;
  if (!text.starts_with(opening)) {
    return numbers;
  }
  text.remove_prefix(opening.size());
  for (bool more = true; more;) {
    std::uint32_t number = 0;
    const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    const auto length = static_cast<std::size_t>(stop - text.data());
    require(error == std::errc{} && length < text.size(), "mhlo.sharding", "it is not a list of devices");
    numbers.push_back(number);
    more = *stop == ',';
    text.remove_prefix(length + 1);
  }
  return numbers;
}

/// From <=[2,4]T(1,0), or a plain list.
Shape listed_devices(std::string_view text, unsigned chips) {
  const Shape grid = take_numbers(text, "<=[");
  if (grid.empty()) {
    return take_numbers(text, "");
  }
  const Axes given = take_numbers(text, "T(");
  const Axes order = given.empty() ? axes_from(0, grid.size()) : checked_axes(given, grid.size());
  require(element_count(grid) == chips && order.size() == grid.size(), "mhlo.sharding", "it must list every chip");
  Shape devices(chips);
  for (std::uint64_t place = 0; place < chips; ++place) {
    const Shape index = picked(index_at(place, picked(grid, order)), inverse_of(order));
    for (std::size_t axis = 0; axis < grid.size(); ++axis) {
      devices[place] = devices[place] * grid[axis] + index[axis];
    }
  }
  return devices;
}

/// This chip's start along an axis.
Value own_start(Builder& builder, const Blocks& blocks, std::size_t axis) {
  Tensor table = Tensor::zeros(DataType::kI32, {blocks.starts.size()});
  for (std::size_t rank = 0; rank < blocks.starts.size(); ++rank) {
    const auto start = static_cast<std::int32_t>(blocks.starts[rank][axis]);
    std::memcpy(&table.bytes[rank * sizeof start], &start, sizeof start);
  }
  const Value starts = builder.constant(std::move(table));
  return builder.reshape(builder.dynamic_slice(starts, {builder.rank()}, {1}), {});
}

}  // namespace

Shape Partition::block_of(const Shape& whole) const {
  Shape block = whole;
  for (std::size_t axis = 0; axis < counts.size(); ++axis) {
    if (whole.size() != counts.size() || whole[axis] % counts[axis] != 0) {
      throw InputError(fmt::format("{} cannot be cut into {} equal blocks", to_text(whole), to_text(counts)));
    }
    block[axis] /= counts[axis];
  }
  return block;
}

Blocks Partition::blocks_of(const Shape& whole) const {
  const Shape block = block_of(whole);
  Blocks blocks{whole, std::vector<Shape>(groups.size() * groups[0].size())};
  for (const auto& group : groups) {
    for (std::size_t place = 0; place < group.size(); ++place) {
      Shape& start = blocks.starts[group[place]] = index_at(place, counts);
      std::ranges::transform(start, block, start.begin(), std::multiplies{});
    }
  }
  return blocks;
}

std::vector<Partitioning> manual_partitions(const Module& module, const Operation& operation, std::string_view key,
                                            unsigned chips) {
  const Attribute& given = operation.attributes.at(key);
  const Attribute& list = given.text.empty() || given.items.empty() ? given : given.items[0];
  std::vector<Partitioning> partitions;
  partitions.reserve(list.items.size());
  for (const Attribute& sharding : list.items) {
    partitions.push_back(manual_partition(module, sharding, operation.attributes.at("manual_axes"), chips));
  }
  return partitions;
}

Partitioning annotated_partition(const Operation& operation, unsigned chips) {
  std::string_view text = operation.attributes.at("mhlo.sharding").text;
  const Shape grid = take_numbers(text, "{devices=[");
  if (grid.empty() || operation.results.empty()) {
    return nullptr;
  }
  std::vector<Axes> cuts;
  for (const std::size_t axis : axes_from(0, operation.results[0].shape.size())) {
    cuts.push_back({axis});
  }
  return partition_over(grid, listed_devices(text, chips), cuts, chips);
}

Shape whole_shape(const Builder& builder, const Array& x) {
  Shape shape = builder.shape(x.low);
  if (x.partition) {
    std::ranges::transform(shape, x.partition->counts, shape.begin(), std::multiplies{});
  }
  return shape;
}

Array made_whole(Builder& builder, const Array& x) {
  if (!x.partition) {
    return x;
  }
  const Shape block = builder.shape(x.low);
  Axes order;
  for (std::size_t axis = 0; axis < block.size(); ++axis) {
    order.insert(order.end(), {axis, block.size() + axis});
  }
  return each_word(x, [&](Value word) {
    const Value all =
        builder.collective({.kind = CollectiveForm::Kind::kAllGather, .groups = x.partition->groups}, word);
    const Value blocks = builder.reshape(all, end_to_end(x.partition->counts, block));
    return builder.reshape(builder.transpose(blocks, order), whole_shape(builder, x));
  });
}

Array partitioned(Builder& builder, const Array& x, const Partitioning& partition) {
  if (x.partition && partition && *x.partition == *partition) {
    return x;
  }
  Array whole = made_whole(builder, x);
  if (!partition) {
    return whole;
  }
  const Blocks blocks = partition->blocks_of(builder.shape(whole.low));
  Values starts;
  for (std::size_t axis = 0; axis < blocks.whole.size(); ++axis) {
    starts.push_back(own_start(builder, blocks, axis));
  }
  const Shape block = partition->block_of(blocks.whole);
  Array own = each_word(whole, [&](Value word) { return builder.dynamic_slice(word, starts, block); });
  own.partition = partition;
  return own;
}

}  // namespace systole::compiler::stablehlo
