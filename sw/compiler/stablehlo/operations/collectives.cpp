// What chips do together, and the regions in which each has its own block.
#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/operations/reductions.hpp>

namespace systole::compiler::stablehlo {
namespace {

using Groups = std::vector<std::vector<std::uint32_t>>;
using Exchange = CollectiveForm::Kind;

/// What the numbers in a collective's groups count.
enum class Numbering : std::uint8_t { kReplicas, kPartitions, kWholeReplicas, kRanks };

Numbering numbering_of(const Call& call, Numbering with_channel) {
  const Attribute* channel = call.attributes.find("handle");
  if (channel == nullptr || channel->integers() <= Integers{0}) {
    return Numbering::kReplicas;
  }
  return call.attributes.flag("use_global_device_ids") ? Numbering::kRanks : with_channel;
}

Groups as_ranks(const Call& call, std::string_view key, Numbering with_channel) {
  const Attribute& table = call.attributes.at(key);
  const Numbering numbering = numbering_of(call, with_channel);
  const auto [replicas, partitions] = call.lowering.devices;
  const unsigned most = numbering == Numbering::kRanks        ? replicas * partitions
                        : numbering == Numbering::kPartitions ? partitions
                                                              : replicas;
  require(table.type.shape.size() == 2, key, "it must be a table of numbers");
  const bool everyone = element_count(table.type.shape) == 0 && key == "replica_groups";
  const Shape numbers = everyone ? axes_from(0, most) : table.sizes();
  const std::size_t width = everyone ? most : table.type.shape[1];
  if (numbers.size() > std::size_t{2} * most ||
      std::ranges::any_of(numbers, [most](std::uint64_t number) { return number >= most; })) {
    throw InputError(fmt::format("{} names more devices than the module's {}", key, most));
  }
  const unsigned instances = numbering == Numbering::kReplicas     ? partitions
                             : numbering == Numbering::kPartitions ? replicas
                                                                   : 1;
  const unsigned widening = numbering == Numbering::kWholeReplicas ? partitions : 1;
  const unsigned step = numbering == Numbering::kReplicas || numbering == Numbering::kWholeReplicas ? partitions : 1;
  Groups groups;
  for (unsigned instance = 0; instance < instances; ++instance) {
    const unsigned base = instance * (numbering == Numbering::kPartitions ? partitions : 1);
    for (std::size_t first = 0; first < numbers.size(); first += width) {
      auto& group = groups.emplace_back();
      for (std::size_t i = 0; i < widening * width; ++i) {
        group.push_back(static_cast<std::uint32_t>(base + numbers[first + i % width] * step + i / width));
      }
    }
  }
  return groups;
}

Groups replica_groups(const Call& call, Numbering with_channel = Numbering::kWholeReplicas) {
  Groups groups = as_ranks(call, "replica_groups", with_channel);
  Shape ranks;
  for (const auto& group : groups) {
    ranks.insert(ranks.end(), group.begin(), group.end());
  }
  std::ranges::sort(ranks);
  require(ranks == axes_from(0, call.lowering.devices.count()), "replica_groups", "it must have every device once");
  return groups;
}

Array exchanged(Builder& builder, const Array& x, const CollectiveForm& form) {
  return each_word(x, [&](Value word) { return builder.collective(form, word); });
}

/// [group, ...x].
Array from_each(Builder& builder, const Array& x, const Groups& groups) {
  const Array row = reshaped(builder, x, end_to_end({1}, builder.shape(x.low)));
  return exchanged(builder, row, {.kind = Exchange::kAllGather, .groups = groups});
}

/// Cuts an axis into parts, which go along a new first axis.
Array parted(Builder& builder, const Array& x, std::size_t axis, std::uint64_t parts) {
  Shape shape = builder.shape(x.low);
  require(shape[checked_axis(axis, shape.size())] % parts == 0, "its axis", "the group cannot share it evenly");
  shape[axis] /= parts;
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), parts);
  return with_axis_moved(builder, reshaped(builder, x, shape), axis, 0);
}

/// The reverse.
Array rejoined(Builder& builder, const Array& parts, std::size_t axis) {
  const Shape each = builder.shape(parts.low);
  Shape shape(each.begin() + 1, each.end());
  shape[checked_axis(axis, shape.size())] *= each[0];
  return reshaped(builder, with_axis_moved(builder, parts, 0, axis), shape);
}

/// Whether the chips can reduce it as it travels. Otherwise they exchange it first.
bool reduces_in_transit(const Reducer& reducer, Element element) {
  return reducer.op && reducer.op != ScalarOp::kXor && element.type != DataType::kBool &&
         (element.is_native() || element.is_float());
}

Array in_regions_type(const Call& call, const Array& x) {
  require(call.region(0).types.size() == 2, "its region", "it must take two scalars");
  return converted(call.builder, x, call.region(0).types[0].element);
}

Arrays lower_all_reduce(const Call& call) {
  const Groups groups = replica_groups(call);
  const Reducer reducer = reducer_of(call, 0);
  return each_array(call.operands, [&](const Array& operand) {
    const Array x = in_regions_type(call, operand);
    return reduces_in_transit(reducer, x.element)
               ? exchanged(call.builder, x, {Exchange::kAllReduce, *reducer.op, groups})
               : reduced(call.builder, {from_each(call.builder, x, groups)}, {0}, reducer)[0];
  });
}

Arrays lower_reduce_scatter(const Call& call) {
  Builder& builder = call.builder;
  const Groups groups = replica_groups(call);
  const Reducer reducer = reducer_of(call, 0);
  const std::size_t axis = call.attributes.at("scatter_dimension").size();
  const Array parts = parted(builder, in_regions_type(call, call.operands[0]), axis, groups[0].size());
  if (reduces_in_transit(reducer, parts.element)) {
    return {rejoined(builder, exchanged(builder, parts, {Exchange::kReduceScatter, *reducer.op, groups}), axis)};
  }
  return reduced(builder, {exchanged(builder, parts, {.kind = Exchange::kAllToAll, .groups = groups})}, {0}, reducer);
}

Arrays lower_all_gather(const Call& call) {
  const Groups groups = replica_groups(call);
  const std::size_t axis = call.attributes.at("all_gather_dim").size();
  return each_array(call.operands,
                    [&](const Array& x) { return rejoined(call.builder, from_each(call.builder, x, groups), axis); });
}

Arrays lower_all_to_all(const Call& call) {
  Builder& builder = call.builder;
  const Groups groups = replica_groups(call, Numbering::kPartitions);
  require(call.attributes.at("split_count").size() == groups[0].size(), "split_count",
          "it must be the size of a group");
  return each_array(call.operands, [&](const Array& x) {
    const Array parts = parted(builder, x, call.attributes.at("split_dimension").size(), groups[0].size());
    return rejoined(builder, exchanged(builder, parts, {.kind = Exchange::kAllToAll, .groups = groups}),
                    call.attributes.at("concat_dimension").size());
  });
}

Array permuted(const Call& call, const Groups& pairs) {
  std::vector<bool> sends(call.lowering.devices.count());
  std::vector<bool> receives(sends.size());
  for (const auto& pair : pairs) {
    require(pair.size() == 2 && !sends[pair[0]] && !receives[pair[1]], "its pairs",
            "a device may send once, and receive once");
    sends[pair[0]] = true;
    receives[pair[1]] = true;
  }
  if (pairs.empty() || sends.size() == 1) {
    return pairs.empty() ? emitted(call.builder, Number::constant(call.operands[0].element, 0), call.shape_of(0))
                         : call.operands[0];
  }
  return exchanged(call.builder, call.operands[0], {.kind = Exchange::kPermute, .groups = pairs});
}

Arrays lower_permute(const Call& call) {
  return {permuted(call, as_ranks(call, "source_target_pairs", Numbering::kPartitions))};
}

/// The first of each group adds its own to the zeros of the others.
Arrays lower_collective_broadcast(const Call& call) {
  Builder& builder = call.builder;
  const Groups groups = replica_groups(call, Numbering::kPartitions);
  Tensor leaders = Tensor::zeros(DataType::kBool, {call.lowering.devices.count()});
  for (const auto& group : groups) {
    leaders.bytes[group[0]] = std::byte{1};
  }
  const Value table = builder.constant(std::move(leaders));
  const Lanes leads(builder, builder.reshape(builder.dynamic_slice(table, {builder.rank()}, {1}), {}));
  return {each_word(call.operands[0], [&](Value word) {
    const DataType type = builder.type(word);
    const Lanes own = Lanes(builder, word).to(hal::is_float(type) ? type : DataType::kI32);
    const Value share = emitted(builder, where(leads, own, -0.0), call.shape_of(0));
    return builder.convert(builder.collective({Exchange::kAllReduce, ScalarOp::kAdd, groups}, share), type);
  })};
}

/// The rank's digit of that weight and base.
Arrays own_number(const Call& call, unsigned weight, unsigned base) {
  const Lanes rank = base == 1 ? Lanes(DataType::kI32, 0) : Lanes(call.builder, call.builder.rank()) / weight;
  const Lanes digit = weight * base == call.lowering.devices.count() ? rank : lanes_of(ScalarOp::kRem, rank, base);
  return {array_of(call.builder, digit.to(DataType::kU32).emit(call.builder))};
}

Array as_block(Array x) {
  x.partition = nullptr;
  return x;
}

Array as_part_of(const Builder& builder, Array x, Partitioning partition) {
  require(!partition || partition->counts.size() == builder.shape(x.low).size(), "a sharding",
          "it must list every axis");
  x.partition = std::move(partition);
  return x;
}

Arrays lower_manual_computation(const Call& call) {
  Lowering& lowering = call.lowering;
  const auto ins = manual_partitions(lowering.module, call.operation, "in_shardings", lowering.devices.count());
  const auto outs = manual_partitions(lowering.module, call.operation, "out_shardings", lowering.devices.count());
  require(ins.size() == call.operands.size(), "in_shardings", "it needs one for each operand");
  Arrays blocks;
  for (std::size_t i = 0; i < ins.size(); ++i) {
    blocks.push_back(as_block(partitioned(call.builder, call.operands[i], ins[i])));
  }
  Arrays results = lowering.run_as_called(call.region(0), blocks);
  require(outs.size() == results.size(), "out_shardings", "it needs one for each result");
  for (std::size_t i = 0; i < outs.size(); ++i) {
    results[i] = as_part_of(call.builder, results[i], outs[i]);
  }
  return results;
}

Partitioning annotation_of(const Call& call) {
  return annotated_partition(call.operation, call.lowering.devices.count());
}

}  // namespace

Rules collective_rules() {
  constexpr Rule::Kind kPassing = Rule::Kind::kPassing;
  return {
      {"stablehlo.all_reduce", Rule::kOneOrMore, lower_all_reduce},
      {"stablehlo.all_gather", Rule::kOneOrMore, lower_all_gather},
      {"stablehlo.all_to_all", Rule::kOneOrMore, lower_all_to_all},
      {"stablehlo.reduce_scatter", 1, lower_reduce_scatter},
      {"stablehlo.collective_permute", 1, lower_permute},
      {"stablehlo.collective_broadcast", 1, lower_collective_broadcast},
      {"stablehlo.partition_id", 0,
       [](const Call& call) { return own_number(call, 1, call.lowering.devices.partitions); }},
      {"stablehlo.replica_id", 0,
       [](const Call& call) {
         return own_number(call, call.lowering.devices.partitions, call.lowering.devices.replicas);
       }},
      {"sdy.manual_computation", Rule::kAnyNumber, lower_manual_computation, kPassing},

      // Without Shardy, these three stand at the edges of a shard_map.
      {"@Sharding", 1,
       [](const Call& call) { return Arrays{partitioned(call.builder, call.operands[0], annotation_of(call))}; },
       kPassing},
      {"@SPMDFullToShardShape", 1, [](const Call& call) { return Arrays{as_block(call.operands[0])}; }, kPassing},
      {"@SPMDShardToFullShape", 1,
       [](const Call& call) { return Arrays{as_part_of(call.builder, call.operands[0], annotation_of(call))}; }},
  };
}

}  // namespace systole::compiler::stablehlo
