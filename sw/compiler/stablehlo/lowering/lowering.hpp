#pragma once

#include <functional>
#include <set>
#include <string>
#include <systole/compiler/stablehlo/lowering/partition.hpp>
#include <unordered_map>

namespace systole::compiler::stablehlo {

/// The chips that a module was lowered for. A rank is replica · partitions + partition.
struct Devices {
  unsigned replicas = 1;
  unsigned partitions = 1;

  unsigned count() const { return replicas * partitions; }
};

/// Walks a module's operations in order, with every call inlined, and has each add its work to a graph.
class Lowering {
 public:
  static constexpr unsigned kDeepest = 128;            ///< Calls and regions, one in another.
  static constexpr std::size_t kMostWork = 2'000'000;  ///< Operations and operands, and likewise nodes.

  Lowering(const Module& its_module, Devices its_devices) : module(its_module), devices(its_devices) {}

  const Module& module;
  const Devices devices;
  Builder builder;
  std::set<std::string> notes;  ///< For the report.

  Arrays call(const Function& function, const Arrays& arguments);

  /// A region of the present function. Its results are whole.
  Arrays run(const Region& region, const Arrays& arguments);

  /// The same, for a region whose names start afresh, as a function's do.
  Arrays run_as_called(const Region& region, const Arrays& arguments);

  /// For the inside of a loop or a branch of the graph, whose values may not be kept for later.
  void enclosed(const std::function<void()>& action);

  /// A region or a function of scalars, at each element of arrays of one shape.
  Arrays apply(const Region& region, const Arrays& arguments);
  Arrays apply(const Function& function, const Arrays& arguments);

  /// Makes a constant only once, however often its function is called.
  Array once(const Operation& operation, const std::function<Array()>& make);

  /// Gives the present operation a name that no other has, so that its step has a row of its own.
  void name_apart();

  /// Puts the operation's line and name before an InputError from the action, unless it has a place.
  void at(const Operation& operation, const std::function<void()>& action) const;

  /// Throws InputError if the graph has grown too large.
  void spend(std::size_t work);

 private:
  Arrays walk(const Region& region, const Arrays& arguments);
  void lower(const Operation& operation);
  Array whole(Slot slot);
  Partitioning shared_partition(const Operation& operation) const;
  void check(const Array& array, const Type& type, std::string_view role) const;
  Arrays at_each_element(const Arrays& arguments, const std::function<Arrays()>& action);

  Arrays frame_;                ///< By slot.
  std::optional<Shape> lanes_;  ///< Inside apply(), the shape that stands for a scalar's.
  Label label_;
  std::string caller_;
  unsigned depth_ = 0;
  unsigned enclosures_ = 0;
  std::size_t work_ = 0;
  std::unordered_map<const Operation*, Array> constants_;
  std::unordered_map<std::string, unsigned> name_counts_;
};

}  // namespace systole::compiler::stablehlo
