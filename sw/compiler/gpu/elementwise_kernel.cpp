#include <array>
#include <systole/compiler/gpu/code/element_walk.hpp>
#include <systole/compiler/gpu/code/expression_code.hpp>
#include <systole/compiler/gpu/launches.hpp>
#include <systole/compiler/graph/access.hpp>

namespace systole::compiler::cuda {

void add_elementwise(Launches& launches, Shape shape, Expression expression, View result) {
  std::vector<Strides*> all{&result.strides};
  for (View& view : expression.loads) {
    all.push_back(&view.strides);
  }
  for (Strides& strides : expression.indices) {
    all.push_back(&strides);
  }
  std::array groups{shape.size()};
  coalesce(shape, groups, all);

  const ElementWalk walk(shape, reaches_of(launches.buffers(), expression, result), code_size(expression),
                         launches.gpu().sm_count);
  KernelWriter out(launches.buffers(), {walk.blocks()}, walk.threads());
  ExpressionCode code(out, expression);
  const BoundView target = out.bind(result);
  const OwnPlaces own = walk.own_places(out);
  const Registers values = code.to_store(own.places, {});
  store_elements(out, Space::kGlobal, target.type, target.addresses(own.places), values, own.guards);
  launches.add(out.finish("map"), "map, " + walk.text());
}

void add_copy(Launches& launches, const Shape& shape, const View& from, const View& to) {
  Expression load;
  append_load(load, launches.type_of(from), from);
  add_elementwise(launches, shape, std::move(load), to);
}

void add_kernels(Launches& launches, const MapStep& map) {
  if (map.reduced > 0) {
    add_reduction(launches, map);
  } else {
    add_elementwise(launches, map.shape, map.expression, map.out);
  }
}

}  // namespace systole::compiler::cuda
