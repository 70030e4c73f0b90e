// The main function's arguments and results, as ports.
#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/import.hpp>
#include <systole/compiler/stablehlo/operations/rules.hpp>
#include <systole/compiler/stablehlo/survey.hpp>

namespace systole::compiler::stablehlo {
namespace {

Devices devices_of(const Module& module, unsigned chips) {
  const auto count = [&](std::string_view key) {
    const Attribute* given = module.attributes.find(key);
    return given == nullptr ? std::nullopt : std::optional(in_context(module.path, [&] { return given->size(); }));
  };
  const std::uint64_t partitions = count("mhlo.num_partitions").value_or(module.meshes.empty() ? 1 : chips);
  const std::uint64_t replicas =
      count("mhlo.num_replicas").value_or(count("mhlo.num_partitions") ? 1 : chips / partitions);
  if (replicas * partitions != chips) {
    throw InputError(fmt::format("{}: it was lowered for {} device{}, but the slice has {}; give --slice {}",
                                 module.path, replicas * partitions, replicas * partitions == 1 ? "" : "s", chips,
                                 replicas * partitions));
  }
  return {static_cast<unsigned>(replicas), static_cast<unsigned>(partitions)};
}

/// How the first shard_map that takes each of a function's arguments cuts it.
class ArgumentPartitions {
 public:
  explicit ArgumentPartitions(const Lowering& lowering) : lowering_(lowering) {}

  std::vector<Partitioning> of(const Function& function, unsigned depth = 0) {
    const Region& body = function.definition.regions[0];
    const auto [entry, is_new] = found_.try_emplace(&function, body.arguments.size());
    std::vector<Partitioning>& partitions = entry->second;
    if (!is_new || partitions.empty() || depth == Lowering::kDeepest) {
      return partitions;
    }
    for (const Operation& operation : body.operations) {
      std::vector<Partitioning> wanted;
      lowering_.at(operation, [&] { wanted = wanted_by(operation, depth); });
      for (std::size_t i = 0; i < std::min(wanted.size(), operation.operands.size()); ++i) {
        const Slot argument = operation.operands[i] - body.arguments[0];
        if (argument < partitions.size() && !partitions[argument]) {
          partitions[argument] = wanted[i];
        }
      }
    }
    return partitions;
  }

 private:
  std::vector<Partitioning> wanted_by(const Operation& operation, unsigned depth) {
    const unsigned chips = lowering_.devices.count();
    if (operation.name == "sdy.manual_computation") {
      return manual_partitions(lowering_.module, operation, "in_shardings", chips);
    }
    if (operation.name == "func.call") {
      return of(lowering_.module.function(operation.callee()), depth + 1);
    }
    return {operation.callee() == "Sharding" ? annotated_partition(operation, chips) : nullptr};
  }

  const Lowering& lowering_;
  std::map<const Function*, std::vector<Partitioning>> found_;
};

class Importer {
 public:
  Importer(const Module& module, unsigned chips)
      : lowering_(module, devices_of(module, chips)), builder_(lowering_.builder) {}

  Imported finish(std::vector<std::string> notes) && {
    const Function& main = lowering_.module.entry();
    lowering_.at(main.definition, [&] {
      const Arrays results = lowering_.call(main, arguments(main));
      builder_.set_label({"", main.definition.regions[0].operations.back().line});
      for (std::size_t i = 0; i < results.size(); ++i) {
        add_result(fmt::format("result{}", i), results[i]);
      }
    });
    if (lowering_.devices.partitions > 1) {
      notes.emplace_back("only shard_map divides work among the chips; outside it, every chip does all of it");
    }
    notes.insert(notes.end(), lowering_.notes.begin(), lowering_.notes.end());
    return {std::move(builder_).finish(), std::move(notes), std::move(long_ports_)};
  }

 private:
  /// Gives the port its blocks, and says what shape it has on one chip. Each replica has a row of the whole.
  Shape lay_out(Port& port, Element element, const Shape& whole, const Partitioning& partition) {
    Shape shape = whole;
    if (const unsigned replicas = lowering_.devices.replicas; replicas > 1) {
      port.blocks = {end_to_end({replicas}, whole), {}};
      for (unsigned rank = 0; rank < lowering_.devices.count(); ++rank) {
        port.blocks->starts.push_back(end_to_end({rank / lowering_.devices.partitions}, Shape(whole.size())));
      }
      shape.insert(shape.begin(), 1);
    } else if (partition) {
      port.blocks = partition->blocks_of(whole);
      shape = partition->block_of(whole);
    }
    if (element.is_long()) {
      long_ports_[port.name] = element.type;
      shape.push_back(2);
    }
    if (element.is_long() && port.blocks) {
      port.blocks->whole.push_back(2);
      std::ranges::for_each(port.blocks->starts, [](Shape& start) { start.push_back(0); });
    }
    return shape;
  }

  Array add_argument(Port port, const Type& type, const Partitioning& partition) {
    const Element element = type.element;
    const Shape stored = lay_out(port, element, type.shape, partition);
    const Array words =
        array_of(builder_, builder_.input(std::move(port), element.is_long() ? DataType::kU32 : element.type, stored));
    Array array = words;
    if (element.is_long()) {
      array = {element, sliced(builder_, words, stored.size() - 1, 0, 1).low,
               sliced(builder_, words, stored.size() - 1, 1, 1).low};
    }
    array = converted(builder_, reshaped(builder_, array, partition ? partition->block_of(type.shape) : type.shape),
                      element);
    array.partition = partition;
    return array;
  }

  Arrays arguments(const Function& main) {
    const std::vector<Type>& types = main.definition.regions[0].types;
    const Attribute* attributes = main.definition.attributes.find("arg_attrs");
    const bool may_cut = lowering_.devices.partitions > 1 && lowering_.devices.replicas == 1;
    const auto partitions = may_cut ? ArgumentPartitions(lowering_).of(main) : std::vector<Partitioning>(types.size());
    builder_.set_label({"", main.definition.line});
    Arrays arrays;
    for (std::size_t i = 0; i < types.size(); ++i) {
      const Attribute* own = attributes != nullptr && i < attributes->items.size() ? &attributes->items[i] : nullptr;
      const bool donated = own != nullptr && (own->flag("tf.aliasing_output") || own->flag("jax.buffer_donor"));
      arrays.push_back(add_argument({.name = fmt::format("arg{}", i), .donated = donated}, types[i], partitions[i]));
    }
    return arrays;
  }

  void add_result(std::string name, Array result) {
    result = lowering_.devices.replicas > 1 ? made_whole(builder_, result) : result;
    Port port{std::move(name)};
    const Shape stored = lay_out(port, result.element, whole_shape(builder_, result), result.partition);
    port.value = result.low;
    if (result.high) {
      const Shape column = end_to_end(builder_.shape(result.low), {1});
      const Array words = reshaped(builder_, result, column);
      port.value = builder_.concatenate({words.low, *words.high}, column.size() - 1);
    }
    port.value = builder_.reshape(port.value, stored);
    builder_.output(std::move(port));
  }

  Lowering lowering_;
  Builder& builder_;
  std::map<std::string, DataType, std::less<>> long_ports_;
};

}  // namespace

Module read_module(std::string_view text, std::string path) {
  return parse_module(text, std::move(path), is_known_operation);
}

Imported import_module(const Module& module, unsigned chips) {
  std::vector<std::string> notes = survey(module);
  return Importer(module, chips).finish(std::move(notes));
}

}  // namespace systole::compiler::stablehlo
